/* The hex dumps of -e read= and -e write=. */
#include "view/strace/log.h"

#include <inttypes.h>

enum {
    ROW = 16,
};

static bool is_asked_for(const struct id_set *set, const struct operation *call, uint32_t roles)
{
    if (!syscall_has_role(call->syscall, roles) || call->syscall->buffer == NO_ARGUMENT)
        return false;

    uint32_t fd = (uint32_t)call->enter->args[call->syscall->file];

    return fd <= INT32_MAX && id_set_has(set, fd);
}

static void add_row(struct text *text, const uint8_t *bytes, size_t length, size_t offset)
{
    text_add(text, " | ");
    text_add_char(text, "0123456789abcdef"[offset >> 16 & 15]);
    text_add_hex_bytes(text, (uint8_t[]){(uint8_t)(offset >> 8), (uint8_t)offset}, 2);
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

static void add_buffer(struct text *text, const struct value *buffer)
{
    for (size_t at = 0; at < buffer->count; at += ROW)
        add_row(text, buffer->bytes + at, MIN(buffer->count - at, (size_t)ROW), at);
    if (buffer->flags & VALUE_CUT)
        text_printf(text, " | <cut after %" PRIu32 " bytes>\n", buffer->count);
}

static void add_vector(struct text *text, const struct value *vector)
{
    unsigned index = 0;

    FOR_EACH_VALUE(element, vector && vector->kind == VALUE_ARRAY ? vector->children : NULL) {
        const struct value *buffer = strace_find_field(element, "iov_base");

        if (buffer && buffer->kind == VALUE_STRING && buffer->count) {
            text_printf(text, " * %" PRIu32 " bytes in buffer %u\n", buffer->count, index);
            add_buffer(text, buffer);
        }
        index++;
    }
}

static void add_messages(struct text *text, const struct value *messages)
{
    unsigned index = 0;

    FOR_EACH_VALUE(message, messages->children) {
        const struct value *header = strace_find_field(message, "msg_hdr");
        const struct value *count = header ? strace_find_field(header, "msg_iovlen") : NULL;

        if (!count)
            return;
        text_printf(text, " = %" PRIu64 " buffers in vector %u\n", count->raw, index++);
        add_vector(text, strace_find_field(header, "msg_iov"));
    }
}

void strace_print_dumps(struct strace_log *log, const struct item *item)
{
    const struct operation *call = item->operation;
    struct text *text = log->output->text;

    if (!is_asked_for(&log->options.write_dumps, call, ROLE_WRITES | ROLE_SENDS_MESSAGES) &&
        !is_asked_for(&log->options.read_dumps, call, ROLE_READS | ROLE_RECEIVES_MESSAGES))
        return;

    const struct value *first = decode_call(log->dumping, item)->arguments;
    const struct value *data = first ? first->next : NULL;

    if (!data)
        return;
    if (data->kind == VALUE_STRING)
        add_buffer(text, data);
    else if (data->kind == VALUE_STRUCT)
        add_vector(text, strace_find_field(data, "msg_iov"));
    else if (data->kind == VALUE_ARRAY && !(call->syscall->roles & (ROLE_READS | ROLE_WRITES)))
        add_messages(text, data);
    else
        add_vector(text, data);
}
