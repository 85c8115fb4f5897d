/* Formats a value as strace does: by its form if it has one, and else by its kind. */
#include "format/strace/printer.h"

#include <time.h>

#include "base/escape.h"
#include "format/perf.h"
#include "format/words.h"

const struct value *strace_find_field(const struct value *parent, const char *name)
{
    if (parent->kind != VALUE_STRUCT)
        return NULL;
    FOR_EACH_VALUE(field, parent->children)
        if (field->name && strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

void strace_take_back(struct strace_printer *printer, const char *literal)
{
    struct text *text = printer->text;
    size_t length = strlen(literal);

    if (text->length >= length && memcmp(text->data + text->length - length, literal, length) == 0)
        text->length -= length;
}

void strace_add_address(struct strace_printer *printer, uint64_t address)
{
    if (address)
        text_add_hex(printer->text, address);
    else
        strace_add(printer, "NULL");
}

void strace_add_date(struct strace_printer *printer, int64_t seconds, uint64_t fraction,
                     unsigned digits)
{
    uint64_t unit = digits == 6 ? NS_PER_SECOND / NS_PER_US : NS_PER_SECOND;
    time_t time = (time_t)seconds;
    struct tm local;
    char part[64];

    if ((!seconds && !fraction) || fraction >= unit || !localtime_r(&time, &local))
        return;
    strace_add(printer, " /* ");
    text_add_bytes(printer->text, part, strftime(part, sizeof(part), "%FT%T", &local));
    if (fraction) {
        strace_add(printer, ".");
        text_add_padded(printer->text, fraction, digits, '0');
    }
    text_add_bytes(printer->text, part, strftime(part, sizeof(part), "%z */", &local));
}

/* The fraction is the field after the seconds: "st_atime_nsec", "tv_usec". */
static void add_date_of(struct strace_printer *printer, const struct value *seconds)
{
    const char *next = seconds->next ? seconds->next->name : NULL;
    const char *unit = next && strlen(next) >= 4 ? next + strlen(next) - 4 : NULL;
    unsigned digits = !unit ? 0 : strcmp(unit, "nsec") == 0 ? 9 : strcmp(unit, "usec") == 0 ? 6 : 0;

    strace_add_date(printer, (int64_t)seconds->raw, digits ? seconds->next->raw : 0, digits);
}

/* Under -X, a value in network order is shown as its bytes. Returns whether a name follows. */
static bool begin_network_order(struct strace_printer *printer, const void *bytes, size_t length)
{
    if (printer->style->constants == CONSTANTS_NAMED)
        return true;
    strace_add_string(printer, bytes, length, true);
    if (printer->style->constants == CONSTANTS_RAW)
        return false;
    strace_add(printer, " /* ");
    return true;
}

static void add_port(struct strace_printer *printer, uint64_t port)
{
    if (!begin_network_order(printer, (uint8_t[]){(uint8_t)(port >> 8), (uint8_t)port}, 2))
        return;
    strace_add(printer, "htons(");
    text_add_unsigned(printer->text, port);
    strace_add(printer, ")");
    strace_end_name(printer);
}

static void add_ip_address(struct strace_printer *printer, const struct value *value)
{
    bool is_ipv4 = value->count == 4;

    if (!begin_network_order(printer, value->bytes, value->count))
        return;
    strace_add(printer, is_ipv4 ? "inet_addr(\"" : "inet_pton(AF_INET6, \"");
    format_ip_address(printer->text, value->bytes, value->count);
    strace_add(printer, "\"");
    if (!is_ipv4 && value->name && printer->style->constants == CONSTANTS_NAMED) {
        strace_add(printer, ", &");
        escape_plain(printer->text, value->name, strlen(value->name));
    }
    strace_add(printer, ")");
    strace_end_name(printer);
}

static void add_device(struct strace_printer *printer, uint64_t device)
{
    uint64_t major = device >> 32;
    uint64_t minor = (uint32_t)device;
    uint64_t encoded =
        (major & 0xfff) << 8 | (major >> 12) << 44 | (minor & 0xff) | minor >> 8 << 20;

    if (!strace_begin_name(printer, encoded, IN_HEX))
        return;
    strace_add(printer, "makedev(");
    text_add_hex(printer->text, major);
    strace_add(printer, ", ");
    text_add_hex(printer->text, minor);
    strace_add(printer, ")");
    strace_end_name(printer);
}

void strace_add_field(struct strace_printer *printer, const struct value *value)
{
    bool names_itself = value->kind == VALUE_IP_ADDRESS && value->count != 4 &&
                        printer->style->constants == CONSTANTS_NAMED;

    if (value->name && !names_itself) {
        if (printer->call)
            strace_add(printer, value->name);
        else
            escape_plain(printer->text, value->name, strlen(value->name));
        strace_add(printer, "=");
    }
    strace_add_value(printer, value);
}

void strace_add_fields(struct strace_printer *printer, const struct value *first)
{
    printer->depth++;
    FOR_EACH_VALUE(field, first) {
        if (field != first)
            strace_add(printer, ", ");
        strace_add_field(printer, field);
    }
    printer->depth--;
}

void strace_add_elements(struct strace_printer *printer, const struct value *array,
                         const char *separator)
{
    printer->depth++;
    strace_add(printer, "[");
    FOR_EACH_VALUE(element, array->children) {
        strace_add_value(printer, element);
        if (element->next || array->flags & VALUE_CUT)
            strace_add(printer, separator);
    }
    if (array->flags & VALUE_CUT)
        strace_add(printer, "...");
    if (array->flags & VALUE_UNREADABLE) {
        strace_add(printer, " /* ");
        text_add_hex(printer->text, array->unnamed);
        strace_add(printer, " */");
    }
    strace_add(printer, "]");
    printer->depth--;
}

static void add_struct(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, "{");
    strace_add_fields(printer, value->children);
    if (value->flags & VALUE_UNREADABLE)
        strace_add(printer, value->children ? ", ???" : "???");
    else if (value->flags & VALUE_CUT)
        strace_add(printer, value->children ? ", ..." : "...");
    strace_add(printer, "}");
    if (value->flags & VALUE_IS_DATE && value->children)
        add_date_of(printer, value->children);
}

static bool is_number(const struct value *value)
{
    return value->kind != VALUE_STRING && value->kind != VALUE_PATH &&
           value->kind != VALUE_SIGNAL_SET && value->kind != VALUE_STRUCT &&
           value->kind != VALUE_ARRAY && value->kind != VALUE_CHANGE &&
           !(value->flags & VALUE_UNREADABLE);
}

static void add_change(struct strace_printer *printer, const struct value *before)
{
    const struct value *after = before->next;

    if (!is_number(before) || !is_number(after)) {
        strace_add_value(printer, before);
        strace_add(printer, " => ");
        strace_add_value(printer, after);
        return;
    }
    bool indirect = before->flags & VALUE_INDIRECT || printer->depth == 0;

    strace_add(printer, indirect ? "[" : "");
    strace_add_bare(printer, before);
    if (after->raw != before->raw) {
        strace_add(printer, " => ");
        strace_add_bare(printer, after);
    }
    strace_add(printer, indirect ? "]" : "");
}

static void add_integer(struct strace_printer *printer, const struct value *value)
{
    if (value->flags & VALUE_IS_PROCESS)
        strace_add_process(printer, value);
    else if (value->kind == VALUE_SIGNED)
        text_add_signed(printer->text, (int64_t)value->raw);
    else
        text_add_unsigned(printer->text, value->raw);
    if (UNLIKELY(value->flags & VALUE_IS_DATE))
        add_date_of(printer, value);
}

void strace_add_bare(struct strace_printer *printer, const struct value *value)
{
    switch (value->kind) {
    case VALUE_SIGNED:
    case VALUE_UNSIGNED:
        add_integer(printer, value);
        break;
    case VALUE_ADDRESS:
        if (value->symbol && !printer->call)
            perf_add_value(printer->text, value, (struct perf_style){0});
        else
            strace_add_address(printer, value->raw);
        break;
    case VALUE_CONSTANTS:
        strace_add_constants(printer, value);
        break;
    case VALUE_STRING:
    case VALUE_PATH:
        strace_add_string(printer, value->bytes, value->count, value->flags & VALUE_BINARY);
        if (value->flags & VALUE_CUT)
            strace_add(printer, "...");
        if (UNLIKELY(printer->style->contexts) && value->kind == VALUE_PATH)
            strace_add_file_context(printer, value->address);
        break;
    case VALUE_DESCRIPTOR:
        strace_add_descriptor(printer, value);
        break;
    case VALUE_MODE:
        strace_add_mode(printer, value->raw, printer->depth > 0);
        break;
    case VALUE_DEVICE:
        add_device(printer, value->raw);
        break;
    case VALUE_FLOAT:
        format_float(printer->text, value);
        break;
    case VALUE_SIGNAL:
        strace_add_signal(printer, (int)value->raw);
        break;
    case VALUE_SIGNAL_SET:
        strace_add_signal_set(printer, value->raw);
        break;
    case VALUE_PORT:
        add_port(printer, value->raw);
        break;
    case VALUE_IP_ADDRESS:
        add_ip_address(printer, value);
        break;
    case VALUE_STRUCT:
        add_struct(printer, value);
        break;
    case VALUE_ARRAY:
        strace_add_elements(printer, value, ", ");
        break;
    case VALUE_CHANGE:
        add_change(printer, value->children);
        break;
    default:
        text_add_hex(printer->text, value->raw);
    }
}

void strace_add_plain(struct strace_printer *printer, const struct value *value)
{
    bool in_brackets = value->flags & VALUE_INDIRECT && is_number(value);

    if (in_brackets)
        strace_add(printer, "[");
    strace_add_bare(printer, value);
    if (in_brackets)
        strace_add(printer, "]");
}

#define FORM_ENTRY(name) [FORM_##name] = strace_form_##name,

void strace_add_value(struct strace_printer *printer, const struct value *value)
{
    static void (*const forms[])(struct strace_printer *, const struct value *) = {
        strace_add_plain, FOR_EACH_FORM(FORM_ENTRY)};

    forms[value->form](printer, value);
}
