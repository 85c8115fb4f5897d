/* The hex dumps of -e read= and -e write=. */
#include "view/strace/log.h"

#include <inttypes.h>

enum {
    ROW = 16,
    PIECE =
        1 << 16, /* strace reads this much at a time, and shows each piece whole or not at all */
};

static bool is_asked_for(const struct id_set *set, const struct operation *call, uint32_t roles)
{
    if (!syscall_has_role(call->syscall, roles) || call->syscall->buffer == NO_ARGUMENT)
        return false;

    uint32_t fd = (uint32_t)call->enter->args[call->syscall->file];

    return fd <= INT32_MAX && id_set_has(set, fd);
}

static void add_row(struct text *text, const uint8_t *bytes, size_t length, size_t offset,
                    int digits)
{
    text_printf(text, " | %0*zx", digits, offset);
    for (size_t i = 0; i < ROW; i++) {
        text_add(text, i % 8 ? " " : "  ");
        if (i < length)
            text_add_hex_bytes(text, bytes + i, 1);
        else
            text_add(text, "  ");
    }
    text_add(text, "  ");
    for (size_t i = 0; i < ROW; i++)
        text_add_char(text, (char)(i >= length                        ? ' '
                                   : bytes[i] < ' ' || bytes[i] > '~' ? '.'
                                                                      : bytes[i]));
    text_add(text, " |\n");
}

/* The first `length` bytes of a buffer. */
static void add_buffer(const struct strace_log *log, const struct value *buffer, uint64_t length)
{
    if (buffer->kind != VALUE_STRING || !length)
        return;

    struct text *text = log->output->text;
    size_t shown = MIN(buffer->count, length);
    bool has_fault = shown < length && buffer->flags & VALUE_UNREADABLE;
    int digits = (67 - __builtin_clzll((length - 1) | 1 << 16)) / 4;

    shown -= has_fault ? shown % PIECE : 0;
    for (size_t at = 0; at < shown; at += ROW)
        add_row(text, buffer->bytes + at, MIN(shown - at, (size_t)ROW), at, digits);
    if (has_fault && shown)
        text_printf(text, " | <Cannot fetch %" PRIu64 " byte%s from pid %u @%#" PRIx64 ">\n",
                    MIN(length - shown, (uint64_t)PIECE), length - shown == 1 ? "" : "s",
                    log->task->tid, buffer->address + shown);
    else if (shown < length && !has_fault)
        text_printf(text, " | <cut after %zu bytes>\n", shown);
}

/* Up to the first buffer that has none of the `total` bytes. */
static void add_vector(const struct strace_log *log, const struct value *vector, uint64_t total)
{
    unsigned index = 0;

    if (!vector || vector->kind != VALUE_ARRAY || vector->flags & VALUE_UNREADABLE)
        return;
    FOR_EACH_VALUE(element, vector->children) {
        const struct value *buffer = strace_find_field(element, "iov_base");
        const struct value *size = strace_find_field(element, "iov_len");
        uint64_t length = buffer && size ? MIN(size->raw, total) : 0;

        if (!length)
            return;
        text_printf(log->output->text, " * %" PRIu64 " bytes in buffer %u\n", length, index++);
        add_buffer(log, buffer, length);
        total -= length;
    }
}

static void add_messages(const struct strace_log *log, const struct value *messages, uint64_t count)
{
    unsigned index = 0;

    FOR_EACH_VALUE(message, messages->children) {
        const struct value *header = strace_find_field(message, "msg_hdr");
        const struct value *length = strace_find_field(message, "msg_len");
        const struct value *buffers = header ? strace_find_field(header, "msg_iovlen") : NULL;

        if (!buffers || index == count)
            return;
        text_printf(log->output->text, " = %" PRIu64 " buffers in vector %u\n", buffers->raw,
                    index++);
        add_vector(log, strace_find_field(header, "msg_iov"), length ? length->raw : 0);
    }
}

void strace_print_dumps(struct strace_log *log, const struct item *item)
{
    const struct operation *call = item->operation;
    bool writes = is_asked_for(&log->options.write_dumps, call, ROLE_WRITES | ROLE_SENDS_MESSAGES);
    uint64_t result = (uint64_t)call->exit->result;

    if (!writes && (call->exit->result < 0 || !is_asked_for(&log->options.read_dumps, call,
                                                            ROLE_READS | ROLE_RECEIVES_MESSAGES)))
        return;

    const struct value *first = decode_call(log->dumping, item)->arguments;
    const struct value *data = first ? first->next : NULL;

    if (!data || (data->kind == VALUE_STRUCT && data->flags & VALUE_UNREADABLE))
        return;
    if (call->syscall->count != NO_ARGUMENT)
        add_buffer(log, data, writes ? call->enter->args[call->syscall->count] : result);
    else if (data->kind == VALUE_STRUCT)
        add_vector(log, strace_find_field(data, "msg_iov"), writes ? UINT64_MAX : result);
    else if (data->kind == VALUE_ARRAY && !(call->syscall->roles & (ROLE_READS | ROLE_WRITES)))
        add_messages(log, data, result);
    else
        add_vector(log, data, writes ? UINT64_MAX : result);
}
