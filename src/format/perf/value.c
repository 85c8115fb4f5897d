#include "format/perf.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "abi/table.h"
#include "base/escape.h"
#include "format/words.h"

enum {
    MAX_SORTED = 64,
};

static void separate(struct text *text, size_t start)
{
    if (text->length != start)
        text_add_char(text, '|');
}

/* R_OK and its kin have a suffix for a prefix, and run together: "RW". */
static bool add_access_mode(struct text *text, const struct value *value)
{
    const char *first = value->constants[0]->name;

    if (!first[0] || first[1] != '_' || strcmp(first + 1, "_OK") != 0)
        return false;
    for (uint32_t i = 0; i < value->count; i++)
        escape_plain(text, value->constants[i]->name, 1);
    return true;
}

static void add_lowest_first(struct text *text, const struct value *value, struct perf_style style)
{
    const struct constant *sorted[MAX_SORTED];
    const struct constant *const *constants = value->constants;

    if (value->flags & VALUE_IS_FLAGS && !(value->flags & VALUE_KEEPS_ORDER) &&
        value->count <= MAX_SORTED) {
        for (uint32_t i = 0, place; i < value->count; i++) {
            for (place = i; place && sorted[place - 1]->value > constants[i]->value; place--)
                sorted[place] = sorted[place - 1];
            sorted[place] = constants[i];
        }
        constants = sorted;
    }
    for (uint32_t i = 0; i < value->count; i++) {
        if (i)
            text_add_char(text, '|');
        perf_add_name(text,
                      constants[i]->name + (style.show_prefix ? 0 : constants[i]->prefix_length),
                      style);
    }
}

static NOINLINE void add_constants(struct text *text, const struct value *value,
                                   struct perf_style style)
{
    if (value->count == 0) {
        text_add_hex(text, value->raw);
        return;
    }
    if (style.show_prefix || !add_access_mode(text, value))
        add_lowest_first(text, value, style);
    if (value->unnamed) {
        text_add_char(text, '|');
        text_add_hex(text, value->unnamed);
    }
}

static bool is_bare_path(const uint8_t *bytes, size_t length)
{
    /* Letters, digits and / . _ - + @ = ~, a bit for each character. */
    static const uint64_t allowed[4] = {0x23ffe80000000000, 0x47fffffe87ffffff};

    if (!(length >= 1 && bytes[0] == '/') && !(length >= 2 && bytes[0] == '.' && bytes[1] == '/'))
        return false;
    for (size_t i = 0; i < length; i++)
        if (!(allowed[bytes[i] / 64] >> bytes[i] % 64 & 1))
            return false;
    return true;
}

static NOINLINE void add_string(struct text *text, const struct value *value)
{
    bool is_cut = value->flags & VALUE_CUT;

    if (value->kind == VALUE_STRING)
        escape_buffer(text, value->bytes, value->count, value->flags & VALUE_BINARY);
    else if (!is_cut && is_bare_path(value->bytes, value->count))
        text_add_bytes(text, value->bytes, value->count);
    else
        escape_quoted(text, value->bytes, value->count);
    if (is_cut)
        text_add(text, "...");
    perf_add_unreadable(text, value);
}

/* A file's name must not be able to close the brackets around it. */
static void add_bracketed_name(struct text *text, const struct text *name, bool keep_arrows)
{
    size_t start = 0;

    for (size_t at = 0; at < name->length; at++) {
        char byte = name->data[at];

        if (byte != '\\' && byte != '<' && byte != '>')
            continue;
        if (byte == '>' && keep_arrows && at && name->data[at - 1] == '-')
            continue;
        escape_plain(text, name->data + start, at - start);
        text_add(text, byte == '\\' ? "\\\\" : byte == '<' ? "\\074" : "\\076");
        start = at + 1;
    }
    escape_plain(text, name->data + start, name->length - start);
}

static NOINLINE void add_descriptor(struct text *text, const struct value *value,
                                    struct perf_style style)
{
    struct text name;

    if (value->constants) {
        const char *full = value->constants[0]->name;

        text_add(text, !style.show_prefix && (int64_t)value->raw == AT_FDCWD ? "CWD" : full);
        return;
    }
    format_descriptor_number(text, value);
    if (!value->descriptor)
        return;
    text_add_char(text, '<');

    size_t start = text->length;

    format_descriptor(text, value->descriptor);
    if (text_take_unless_plain(text, start, &name)) {
        add_bracketed_name(text, &name, value->descriptor->text_length == 0);
        text_free(&name);
    }
    text_add_char(text, '>');
}

static void add_permissions(struct text *text, uint64_t mode, struct perf_style style)
{
    static const struct {
        const char *name;
        uint64_t bits;
    } names[] = {
        {"S_IALLUGO", 07777}, {"S_IRWXUGO", 0777}, {"S_IRUGO", 0444},  {"S_IWUGO", 0222},
        {"S_IXUGO", 0111},    {"S_ISUID", 04000},  {"S_ISGID", 02000}, {"S_ISVTX", 01000},
        {"S_IRWXU", 0700},    {"S_IRUSR", 0400},   {"S_IWUSR", 0200},  {"S_IXUSR", 0100},
        {"S_IRWXG", 070},     {"S_IRGRP", 040},    {"S_IWGRP", 020},   {"S_IXGRP", 010},
        {"S_IRWXO", 07},      {"S_IROTH", 04},     {"S_IWOTH", 02},    {"S_IXOTH", 01},
    };
    size_t start = text->length;

    for (size_t i = 0; mode && i < ARRAY_SIZE(names); i++) {
        if ((mode & names[i].bits) != names[i].bits)
            continue;
        separate(text, start);
        text_add(text, names[i].name + (style.show_prefix ? 0 : strlen("S_")));
        mode &= ~names[i].bits;
    }
    if (mode || text->length == start) {
        separate(text, start);
        text_add_hex(text, mode);
    }
}

static NOINLINE void add_mode(struct text *text, uint64_t mode, struct perf_style style)
{
    const char *type = file_type_name(mode);

    if (!type) {
        add_permissions(text, mode, style);
        return;
    }
    text_add(text, style.show_prefix ? type : S_ISFIFO(mode) ? "FIFO" : type + strlen("S_IF"));
    text_add_char(text, '|');
    text_add_octal(text, mode & ~(uint64_t)S_IFMT);
}

static NOINLINE void add_signal(struct text *text, int number, struct perf_style style)
{
    const char *name = signal_name(number);

    if (name)
        text_add(text, name + (style.show_prefix ? 0 : strlen("SIG")));
    else
        text_add_signed(text, number);
}

static NOINLINE void add_signal_set(struct text *text, uint64_t set, struct perf_style style)
{
    if (__builtin_popcountll(set) > 32) {
        text_add_char(text, '~');
        set = ~set;
    }
    text_add_char(text, '[');
    for (; set; set &= set - 1) {
        add_signal(text, __builtin_ctzll(set) + 1, style);
        if (set & (set - 1))
            text_add(text, ", ");
    }
    text_add_char(text, ']');
}

static NOINLINE void add_address(struct text *text, const struct value *value)
{
    struct frame frame;
    size_t position = 0;

    if (value->symbol && frame_next(value->symbol, &position, &frame))
        perf_add_location(text, &frame);
    else if (value->raw)
        text_add_hex(text, value->raw);
    else
        text_add(text, value->flags & VALUE_CUT ? "?" : "NULL");
}

static NOINLINE void add_device(struct text *text, uint64_t device)
{
    text_add_unsigned(text, device >> 32);
    text_add_char(text, ':');
    text_add_unsigned(text, (uint32_t)device);
}

static NOINLINE void add_change(struct text *text, const struct value *change,
                                struct perf_style style)
{
    perf_add_value(text, change->children, style);
    text_add(text, change->raw == CHANGE_OF_STATE ? " -> " : " => ");
    perf_add_value(text, change->children->next, style);
}

static NOINLINE void add_joined(struct text *text, const struct join *join)
{
    text_add_signed(text, join->id);
    text_add_char(text, '<');
    add_bracketed_name(
        text, &(struct text){.data = (char *)join->comm, .length = strlen(join->comm)}, false);
    text_add_char(text, '/');
    text_add_unsigned(text, join->tid);
    text_add_char(text, '>');
}

/* Each case only jumps, so this needs no frame. */
void perf_add_value(struct text *text, const struct value *value, struct perf_style style)
{
    switch (value->kind) {
    case VALUE_SIGNED:
        if (UNLIKELY(value->flags & VALUE_JOINED))
            add_joined(text, value->join);
        else
            text_add_signed(text, (int64_t)value->raw);
        break;
    case VALUE_UNSIGNED:
    case VALUE_PORT:
        text_add_unsigned(text, value->raw);
        break;
    case VALUE_ADDRESS:
        add_address(text, value);
        break;
    case VALUE_CONSTANTS:
        add_constants(text, value, style);
        break;
    case VALUE_STRING:
    case VALUE_PATH:
        add_string(text, value);
        break;
    case VALUE_DESCRIPTOR:
        add_descriptor(text, value, style);
        break;
    case VALUE_MODE:
        add_mode(text, value->raw, style);
        break;
    case VALUE_DEVICE:
        add_device(text, value->raw);
        break;
    case VALUE_FLOAT:
        format_float(text, value);
        break;
    case VALUE_SIGNAL:
        add_signal(text, (int)value->raw, style);
        break;
    case VALUE_SIGNAL_SET:
        add_signal_set(text, value->raw, style);
        break;
    case VALUE_IP_ADDRESS:
        format_ip_address(text, value->bytes, value->count);
        break;
    case VALUE_STRUCT:
    case VALUE_ARRAY:
        perf_add_children(text, value, style);
        break;
    case VALUE_CHANGE:
        add_change(text, value, style);
        break;
    default:
        text_add_hex(text, value->raw);
    }
}
