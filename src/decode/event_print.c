/*
 * Prints an event by its own print format. libtraceevent trusts both the format and the event, so
 * each is checked first, and the event is copied to where no field can lead outside.
 */
#include <errno.h>
#include <event-parse.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "decode/event_parts.h"
#include "record/chunks.h"
#include "tracefs/field_names.h"
#include "tracefs/print_tokens.h"

enum {
    LARGEST_EVENT = 64 << 10,
    SCRATCH_SIZE = 5 * LARGEST_EVENT, /* past any offset, place and length together */
    LARGEST_COUNT = 4096,
    MAX_COUNT_FIELDS = 8,
    TRIAL_SECONDS = 2,
};

struct event_printer {
    struct tep_handle *parser;
    struct trace_seq line;
    const struct record *record; /* being printed */
    const struct event_field *counts[MAX_COUNT_FIELDS];
    size_t count_fields;
};

static bool is_small_constant(struct tokens run)
{
    uint64_t value;

    return tokens_evaluate(run, &value) && value <= LARGEST_COUNT;
}

/* The length of an array to print. One that is a field is checked for each event. */
static bool accept_count(struct event_printer *printer, const struct event_format *format,
                         struct tokens count)
{
    count = tokens_unwrap(count);
    if (tokens_have(count, 0, "__get_dynamic_array_len") && tokens_have(count, 1, "(")) {
        count.first += 1 + count.first[1].span;
        return count.first == count.end ||
               (tokens_have(count, 0, "/") && count.first + 2 == count.end);
    }
    if (count.end - count.first != 3 || !tokens_have(count, 0, "REC"))
        return is_small_constant(count);
    for (size_t i = 0; i < format->field_count && printer->count_fields < MAX_COUNT_FIELDS; i++) {
        if (tokens_have(count, 2, format->fields[i].name)) {
            printer->counts[printer->count_fields++] = &format->fields[i];
            return format->fields[i].shape == FIELD_NUMBER;
        }
    }
    return false;
}

static bool accept_construct(struct event_printer *printer, const struct event_format *format,
                             struct tokens run)
{
    uint64_t divisor;

    if (tokens_have(run, 0, "/") || tokens_have(run, 0, "%"))
        return run.first + 1 < run.end &&
               tokens_evaluate((struct tokens){run.first + 1, run.first + 1 + run.first[1].span},
                               &divisor) &&
               (uint8_t)divisor != UINT8_MAX && (uint32_t)divisor;
    if (tokens_have(run, 0, "["))
        return is_small_constant(tokens_inside(run.first));
    if (run.first->kind == TOKEN_STRING)
        return !memmem(run.first->text, run.first->length, "%*", 2) &&
               !memmem(run.first->text, run.first->length, "-*", 2) &&
               !memmem(run.first->text, run.first->length, "0*", 2);
    if (!tokens_have(run, 1, "(") ||
        !(tokens_have(run, 0, "__print_hex") || tokens_have(run, 0, "__print_hex_str") ||
          tokens_have(run, 0, "__print_array")))
        return true;

    struct tokens arguments = tokens_inside(run.first + 1);

    tokens_take_item(&arguments);
    return accept_count(printer, format, tokens_take_item(&arguments));
}

static bool accept_print_format(struct event_printer *printer, const struct event_format *format,
                                const char *text)
{
    const char *print = strstr(text, "\nprint fmt:");
    size_t count = 0;
    struct token *tokens = print ? tokens_split(print, strlen(print), &count) : NULL;
    bool is_safe = tokens != NULL;

    for (size_t i = 0; is_safe && i < count; i++)
        is_safe = accept_construct(printer, format, (struct tokens){tokens + i, tokens + count});
    free(tokens);
    return is_safe;
}

static char *name_function(void *context, unsigned long long *address, char **module)
{
    const struct event_printer *printer = context;
    struct frame frame;

    FOR_EACH_CHUNK(chunk, printer->record) {
        if (chunk->kind == CHUNK_SYMBOL && chunk->address == *address &&
            frame_next(chunk, &(size_t){0}, &frame) && *frame.symbol) {
            *address -= frame.symbol_offset;
            *module = NULL;
            return (char *)frame.symbol;
        }
    }
    return NULL;
}

static size_t count_fields(const struct tep_format_field *field)
{
    return field ? 1 + count_fields(field->next) : 0;
}

static bool parse(struct event_printer *printer, const struct event_format *format,
                  const char *text)
{
    struct tep_event *event = NULL;

    tep_set_long_size(printer->parser, sizeof(long));
    if (tep_parse_format(printer->parser, &event, text, strlen(text), "weft") != 0 || !event ||
        (unsigned)event->flags & TEP_EVENT_FL_FAILED ||
        count_fields(event->format.common_fields) + count_fields(event->format.fields) !=
            format->field_count)
        return false;
    tep_set_function_resolver(printer->parser, name_function, printer);
    for (size_t i = 0; i < format->field_count; i++)
        for (size_t j = 0;
             format->fields[i].meaning == MEANS_TEXT && j < format->fields[i].name_count; j++)
            tep_register_print_string(printer->parser, format->fields[i].names[j].name,
                                      format->fields[i].names[j].value);
    return true;
}

static void try_and_exit(struct event_printer *printer, const struct event_format *format,
                         const char *text, int report)
{
    struct record_event bare = {.header = {.size = sizeof(bare), .type = RECORD_EVENT}};
    uint16_t raw[512] = {(uint16_t)format->id};
    struct event_bytes event = {.record = &bare.header, .raw = (void *)raw, .size = sizeof(raw)};
    sigset_t none;

    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    close(STDERR_FILENO);
    alarm(TRIAL_SECONDS);
    if (!parse(printer, format, text))
        _exit(1);
    event_printer_run(printer, &event, &(struct text){0});
    event_printer_free(printer);
    _exit(write(report, "", 1) != 1);
}

/* Some damaged formats crash the parser, so a child goes first. */
static bool survives_trial(struct event_printer *printer, const struct event_format *format,
                           const char *text)
{
    int ends[2];
    char byte;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;

    pid_t child = fork();

    if (child == 0)
        try_and_exit(printer, format, text, ends[1]);
    close(ends[1]);

    bool survived = TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) == 1;

    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return survived;
}

struct event_printer *event_printer_new(const struct event_format *format, const char *text,
                                        bool is_trusted)
{
    struct event_printer *printer = xcalloc(1, sizeof(*printer));
    const char *names = strstr(text, FIELD_NAMES_MARK);
    char *bare = xstrndup(text, names ? (size_t)(names - text) : strlen(text));

    printer->parser = tep_alloc();
    trace_seq_init(&printer->line);
    if (!printer->parser || !accept_print_format(printer, format, bare) ||
        (!is_trusted && !survives_trial(printer, format, bare)) || !parse(printer, format, bare)) {
        event_printer_free(printer);
        printer = NULL;
    }
    free(bare);
    return printer;
}

void event_printer_free(struct event_printer *printer)
{
    if (!printer)
        return;
    trace_seq_destroy(&printer->line);
    if (printer->parser)
        tep_reset_function_resolver(printer->parser);
    tep_free(printer->parser);
    free(printer);
}

const char *event_printer_run(struct event_printer *printer, const struct event_bytes *event,
                              struct text *scratch)
{
    if (!event->raw || event->size > LARGEST_EVENT)
        return NULL;
    for (size_t i = 0; i < printer->count_fields; i++)
        if (printer->counts[i]->offset + printer->counts[i]->size > event->size ||
            event_field_number(printer->counts[i], event->raw, event->size) > LARGEST_COUNT)
            return NULL;
    if (!scratch->length)
        text_add_repeated(scratch, 0, SCRATCH_SIZE);

    struct tep_record record = {.data = memcpy(scratch->data, event->raw, event->size),
                                .size = (int)event->size};
    bool is_its_own = tep_find_event_by_record(printer->parser, &record) != NULL;

    printer->record = event->record;
    trace_seq_reset(&printer->line);
    if (is_its_own)
        tep_print_event(printer->parser, &printer->line, &record, "%s", TEP_PRINT_INFO);
    trace_seq_terminate(&printer->line);
    memset(scratch->data, 0, event->size);
    return is_its_own && printer->line.state == TRACE_SEQ__GOOD ? printer->line.buffer : NULL;
}
