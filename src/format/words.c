#include "format/words.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "abi/table.h"
#include "base/escape.h"
#include "record/injected.h"

void format_signal(struct text *text, int number)
{
    const char *name = signal_name(number);

    if (name)
        text_add(text, name);
    else
        text_add_signed(text, number);
}

void format_errno(struct text *text, int number)
{
    const char *name = errno_name(number);
    const char *meaning = errno_text(number);

    if (name && meaning) {
        text_add(text, name);
        text_add(text, " (");
        text_add(text, meaning);
    } else {
        text_add(text, "(errno ");
        text_add_signed(text, number);
    }
    text_add_char(text, ')');
}

void format_injected(struct text *text, unsigned marks)
{
    if (marks & INJECTED_POKE)
        text_add(text, marks & INJECTED_RESULT ? " (INJECTED: args, retval)" : " (INJECTED: args)");
    else if (marks & INJECTED_RESULT)
        text_add(text, " (INJECTED)");
    if (marks & INJECTED_DELAY)
        text_add(text, " (DELAYED)");
}

void format_exit_status(struct text *text, int status)
{
    if (WIFSIGNALED(status)) {
        text_add(text, "killed by ");
        format_signal(text, WTERMSIG(status));
        if (WCOREDUMP(status))
            text_add(text, " (core dumped)");
    } else {
        text_add(text, "exited with ");
        text_add_signed(text, WEXITSTATUS(status));
    }
}

const char *file_type_name(uint64_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "S_IFREG";
    case S_IFDIR:
        return "S_IFDIR";
    case S_IFLNK:
        return "S_IFLNK";
    case S_IFCHR:
        return "S_IFCHR";
    case S_IFBLK:
        return "S_IFBLK";
    case S_IFIFO:
        return "S_IFIFO";
    case S_IFSOCK:
        return "S_IFSOCK";
    default:
        return NULL;
    }
}

static void add_fraction(struct text *text, uint64_t nanoseconds, unsigned digits)
{
    uint64_t fraction = nanoseconds % NS_PER_SECOND;

    if (digits == 0)
        return;
    if (digits < 9)
        fraction /= digits == 6 ? NS_PER_US : NS_PER_MS;
    text_add_char(text, '.');
    text_add_padded(text, fraction, digits, '0');
}

void format_seconds(struct text *text, uint64_t nanoseconds, size_t width, unsigned digits)
{
    text_add_padded(text, nanoseconds / NS_PER_SECOND, width, ' ');
    add_fraction(text, nanoseconds, digits);
}

void format_time_of_day(struct text *text, struct day_clock *clock, uint64_t nanoseconds,
                        unsigned digits)
{
    time_t second = (time_t)(nanoseconds / NS_PER_SECOND);

    if (second != clock->second || !clock->text[0]) {
        struct tm local = {0};

        localtime_r(&second, &local);
        strftime(clock->text, sizeof(clock->text), "%H:%M:%S", &local);
        clock->second = second;
    }
    text_add_bytes(text, clock->text, sizeof(clock->text) - 1);
    add_fraction(text, nanoseconds, digits);
}

bool text_take_unless_plain(struct text *text, size_t start, struct text *taken)
{
    if (start == text->length ||
        is_plain_between_brackets(text->data + start, text->length - start))
        return false;
    *taken = (struct text){0};
    text_add_bytes(taken, text->data + start, text->length - start);
    text->length = start;
    return true;
}

void format_place(struct text *text, const struct stream *stream, const struct record *record,
                  bool show_cpu)
{
    if (stream_is_among_hosts(stream)) {
        escape_plain(text, stream->session.host, strlen(stream->session.host));
        text_add_char(text, ' ');
    }
    if (!show_cpu)
        return;
    text_add_char(text, '[');
    if (record->cpu == CPU_UNKNOWN)
        text_add(text, "???");
    else
        text_add_padded(text, record->cpu, 3, '0');
    text_add(text, "] ");
}

bool format_float(struct text *text, const struct value *value)
{
    bool is_single = value->size == sizeof(float);
    char digits[32];
    union {
        uint64_t bits;
        float single;
        double number;
    } as = {value->raw};
    double number = is_single ? as.single : as.number;

    for (int precision = is_single ? FLT_DIG : DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof(digits), "%.*g", precision, number);
        if ((is_single ? strtof(digits, NULL) : strtod(digits, NULL)) == number)
            break;
    }
    text_add(text, isnan(number) ? "nan" : digits);
    return isfinite(number);
}
