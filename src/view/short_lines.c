/* --format short: lines for reading at 100 columns. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "view/text_lines.h"

enum {
    DURATION_WIDTH = 6,
};

/* Three digits at most, and a unit: "12µs", "1.5s". Returns the columns that it takes. */
static size_t add_time(struct text *text, uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    size_t start = text->length, unit = 0;
    uint64_t scale = 1;

    for (; unit + 1 < ARRAY_SIZE(units) && nanoseconds >= 1000 * scale - scale / 2; unit++)
        scale *= 1000;

    uint64_t tenths = unit ? (nanoseconds + scale / 20) / (scale / 10) : 100;

    text_add_unsigned(text, tenths < 100 ? tenths / 10 : (nanoseconds + scale / 2) / scale);
    if (tenths < 100 && tenths % 10) {
        text_add_char(text, '.');
        text_add_unsigned(text, tenths % 10);
    }
    text_add(text, units[unit]);
    return text->length - start - (unit == 1);
}

static void add_duration(struct columns *columns, const uint64_t *duration)
{
    struct text *text = columns->text;

    columns_paint(columns, duration && *duration >= NS_PER_MS ? YELLOW : FAINT);

    size_t start = text->length;
    size_t padding = DURATION_WIDTH;

    if (duration) {
        size_t width = add_time(text, *duration);

        padding -= MIN(width, padding);
    }
    text_add_repeated(text, ' ', padding);
    memmove(text->data + start + padding, text->data + start, text->length - padding - start);
    memset(text->data + start, ' ', padding);
    columns_paint(columns, PLAIN);
    text_add_char(text, ' ');
}

static const struct value *find_member(const struct value *parent, const char *name)
{
    FOR_EACH_VALUE(member, parent->kind == VALUE_STRUCT ? parent->children : NULL)
        if (member->name && strcmp(member->name, name) == 0)
            return member;
    return NULL;
}

/* "127.0.0.1:53", "[fe80::1]:53" or a unix socket's path. */
static bool add_socket_address(struct text *text, const struct value *value,
                               struct perf_style style)
{
    const struct value *path = find_member(value, "sun_path");
    const struct value *port = find_member(value, "sin_port") ?: find_member(value, "sin6_port");
    const struct value *host = find_member(value, "sin_addr") ?: find_member(value, "sin6_addr");

    if (path)
        perf_add_value(text, path, style);
    else if (port && host && host->kind == VALUE_IP_ADDRESS)
        format_endpoint(text, host->count == 4 ? AF_INET : AF_INET6, host->bytes,
                        (uint16_t)port->raw);
    else
        return false;
    return true;
}

/* A timespec or timeval as "1.5s", if that is exact. */
static bool add_interval(struct text *text, const struct value *value)
{
    const struct value *seconds = find_member(value, "tv_sec");
    const struct value *nanoseconds = find_member(value, "tv_nsec");
    const struct value *fraction = nanoseconds ?: find_member(value, "tv_usec");
    uint64_t scale = nanoseconds ? 1 : NS_PER_US;

    if (!seconds || !fraction || value->count != 2 || seconds->raw > UINT16_MAX ||
        fraction->raw >= NS_PER_SECOND / scale)
        return false;

    uint64_t time = seconds->raw * NS_PER_SECOND + fraction->raw * scale;
    uint64_t unit = 1;

    while (unit < NS_PER_SECOND && time >= 1000 * unit)
        unit *= 1000;
    /* add_time() rounds to a tenth of its unit below 10, and to a whole one above. */
    if (time % (unit > 1 && time < 10 * unit ? unit / 10 : unit) == 0) {
        add_time(text, time);
    } else {
        format_seconds(text, time, 0, nanoseconds ? 9 : 6);
        text_add_char(text, 's');
    }
    return true;
}

/* A bare number or address says nothing without its name, and neither does an unknown constant. */
static bool needs_name(const struct value *value)
{
    if (value->kind == VALUE_CHANGE)
        return needs_name(value->children);
    return value->kind <= VALUE_ADDRESS || value->kind == VALUE_DEVICE ||
           value->kind == VALUE_PORT || value->kind == VALUE_FLOAT ||
           (value->kind == VALUE_CONSTANTS && !value->count) ||
           (value->kind == VALUE_DESCRIPTOR && !value->descriptor && !value->constants);
}

static void add_value(struct text *text, const struct value *value, struct perf_style style);

static void add_members(struct text *text, const struct value *parent, struct perf_style style)
{
    text_add_char(text, parent->kind == VALUE_STRUCT ? '{' : '[');

    size_t start = text->length;

    FOR_EACH_VALUE(member, parent->children) {
        if (parent->flags & VALUE_CUT && perf_is_detail(member->name))
            continue;
        text_add(text, text->length == start ? "" : ", ");
        if (member->name) {
            perf_add_name(text, perf_member_name(member->name, style), style);
            text_add(text, ": ");
        }
        add_value(text, member, style);
    }
    if (parent->flags & VALUE_CUT)
        text_add(text, text->length == start ? "..." : ", ...");
    perf_add_unreadable(text, parent);
    text_add_char(text, parent->kind == VALUE_STRUCT ? '}' : ']');
}

static void add_value(struct text *text, const struct value *value, struct perf_style style)
{
    if (value->kind == VALUE_MODE && !(value->raw & S_IFMT)) {
        text_add_octal(text, value->raw);
    } else if (value->kind == VALUE_CHANGE) {
        add_value(text, value->children, style);
        text_add(text, " => ");
        add_value(text, value->children->next, style);
    } else if (value->kind != VALUE_STRUCT && value->kind != VALUE_ARRAY) {
        perf_add_value(text, value, style);
    } else if (value->flags & VALUE_UNREADABLE ||
               (!add_socket_address(text, value, style) && !add_interval(text, value))) {
        add_members(text, value, style);
    }
}

/* The working directory before a path, and the length after a socket address. */
static bool goes_without_saying(const struct value *value, const struct value *previous)
{
    if (value->kind == VALUE_DESCRIPTOR)
        return (int64_t)value->raw == AT_FDCWD && value->next && value->next->kind == VALUE_PATH &&
               value->next->count;
    return previous && find_member(previous, "sa_family") && value->name &&
           strstr(value->name, "len");
}

static void add_arguments(struct text *text, const struct value *first, enum perf_part part,
                          struct perf_style style)
{
    const struct value *previous = NULL;
    size_t start = text->length;

    for (const struct value *value = first; value; previous = value, value = value->next) {
        if (!perf_shows_field(value, first, part, style) ||
            (!style.show_zeros && goes_without_saying(value, previous)))
            continue;
        text_add(text, text->length == start ? "" : ", ");
        if (value->name && needs_name(value)) {
            perf_add_name(text, value->name, style);
            text_add(text, ": ");
        }
        add_value(text, value, style);
    }
}

static void add_error(struct text *text, int number)
{
    if (errno_name(number))
        text_add(text, errno_name(number));
    else
        format_errno(text, number);
}

static struct view *open_lines(const struct view_context *context)
{
    static const struct text_style style = {add_duration, add_arguments, add_error, "... ",
                                            .whole_arguments = true};

    return text_lines_new(context, &style);
}

const struct line_format short_line_format = {.open = open_lines};
