/* Failures that a call delivers as a success: a socket's pending error, and netlink's replies. */
#include <errno.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "why/inquiry.h"

/* An attachment: a task's latest netlink request, which the kernel serves as it is sent. */
struct request {
    unsigned protocol; /* plus 1; or 0 if there is none */
    uint64_t sequence;
    struct kernel_reasons reasons;
};

static struct request *latest_request(struct inquiry *inquiry)
{
    return attachment_get(&inquiry->item->task->attachments, inquiry, sizeof(struct request), NULL);
}

static void deliver(struct inquiry *inquiry, int64_t error, const char *by)
{
    if (error <= 0 || error > LARGEST_ERRNO)
        return;
    inquiry->error = inquiry->error ?: (int)error;
    inquiry_note(inquiry, NOTE_DELIVERED, NOTE_OBSERVED, NUMBERS((uint64_t)error), TEXTS(by));
}

static void note_message(struct inquiry *inquiry, const char *message)
{
    if (*message)
        inquiry_note(inquiry, NOTE_MESSAGE, NOTE_OBSERVED, NO_NUMBERS, TEXTS(message, "netlink"));
}

/* The decoder takes what read and write carry for plain bytes. This is its start; or NULL. */
static const struct nlmsghdr *plain_message(const struct inquiry *inquiry,
                                            const struct record *record)
{
    const struct syscall *syscall = inquiry->call->syscall;

    FOR_EACH_CHUNK(chunk, record)
        if (chunk->kind == CHUNK_MEMORY && syscall->buffer != NO_ARGUMENT &&
            syscall->count != NO_ARGUMENT &&
            chunk->address == inquiry->call->enter->args[syscall->buffer] &&
            chunk->length >= NLMSG_LENGTH(sizeof(int32_t)))
            return chunk_data(chunk);
    return NULL;
}

/* Of several requests in one call, it is not known which one the reasons are about. */
static void examine_request(struct inquiry *inquiry, const struct socket_info *socket)
{
    const struct chunk *fact = inquiry_fact(inquiry, FACT_REASONS, sizeof(struct kernel_reasons));
    const struct value *length = fact ? inquiry_value(inquiry, "nlmsg_len") : NULL;
    const struct value *sequence = find_value(length, "nlmsg_seq");
    struct request *request = latest_request(inquiry);

    *request = (struct request){0};
    if (!fact)
        return;
    request->reasons = *(const struct kernel_reasons *)chunk_data(fact);
    if (request->reasons.is_logged)
        request->reasons.message[0] = '\0';
    note_message(inquiry, request->reasons.message);

    const struct nlmsghdr *plain = plain_message(inquiry, &inquiry->call->enter->header);

    if ((plain || sequence) && NLMSG_ALIGN(plain ? plain->nlmsg_len : length->raw) >=
                                   (uint64_t)inquiry->call->exit->result) {
        request->protocol = socket->protocol + 1U;
        request->sequence = plain ? plain->nlmsg_seq : sequence->raw;
    }
}

/* For the caller to free; or NULL. */
static char *message_in(const struct value *error)
{
    for (; error; error = error->next) {
        if (!error->name || strcmp(error->name, "attributes") != 0 || error->kind != VALUE_ARRAY)
            continue;
        FOR_EACH_VALUE(attribute, error->children) {
            const struct value *first =
                attribute->kind == VALUE_STRUCT ? attribute->children : NULL;
            const struct value *type = find_value(first, "nla_type");
            const struct value *text = find_value(first, "value");

            if (type && type->raw == NLMSGERR_ATTR_MSG && text && text->kind == VALUE_STRING)
                return xstrndup((const char *)text->bytes, text->count);
        }
    }
    return NULL;
}

/* The errno in a message, from its type on. A dump that fails ends with one too. */
static int64_t error_in(const struct value *type, const struct value *body)
{
    const struct value *flags = find_value(type, "nlmsg_flags"), *data = find_value(type, "data");
    int32_t code = 0;

    if (type->raw != NLMSG_ERROR && type->raw != NLMSG_DONE)
        return 0;
    if (body && body->kind == VALUE_CONSTANTS)
        return (int32_t)body->raw; /* one with a name is decoded without its sign */
    if (body && body->kind == VALUE_SIGNED)
        code = (int32_t)body->raw;
    else if (flags && flags->raw & NLM_F_ACK_TLVS && data && data->count >= sizeof(code))
        memcpy(&code, data->bytes, sizeof(code));
    return -(int64_t)code;
}

/* `message` is the reply's own; or NULL. */
static void note_reply(struct inquiry *inquiry, int64_t error, uint64_t sequence,
                       const char *message)
{
    const struct request *request = latest_request(inquiry);
    bool is_its_reply = request->protocol == inquiry_socket(inquiry)->protocol + 1U &&
                        request->sequence == sequence;

    if (error <= 0 || error > LARGEST_ERRNO)
        return;
    deliver(inquiry, error, "netlink");
    note_message(inquiry, message ?: is_its_reply ? request->reasons.message : "");
    if (is_its_reply && (error == EPERM || error == EACCES))
        note_capabilities(inquiry, request->reasons.lacked);
}

/* A message's own members are not searched: an error holds a copy of the request. */
static void examine_replies(struct inquiry *inquiry, const struct value *first)
{
    FOR_EACH_VALUE(value, first) {
        if (value->kind >= VALUE_STRUCT)
            examine_replies(inquiry, value->children);
        if (!value->name || strcmp(value->name, "nlmsg_type") != 0)
            continue;

        const struct value *sequence = find_value(value, "nlmsg_seq"),
                           *body = find_value(value, "value");

        if (body && body->kind == VALUE_STRUCT)
            body = body->children;

        int64_t error = error_in(value, body);
        AUTO_FREE char *message = error ? message_in(body) : NULL;

        return note_reply(inquiry, error, sequence ? sequence->raw : 0, message);
    }
}

void examine_success(struct inquiry *inquiry)
{
    const struct socket_info *socket = inquiry_socket(inquiry);

    if (socket && socket->family == AF_NETLINK) {
        if (operation_has_role(inquiry->call, ROLE_WRITES | ROLE_SENDS_MESSAGES))
            return examine_request(inquiry, socket);

        const struct nlmsghdr *plain = plain_message(inquiry, &inquiry->call->exit->header);

        if (plain && plain->nlmsg_type == NLMSG_ERROR && !inquiry_value(inquiry, "nlmsg_type"))
            return note_reply(inquiry, -(int64_t) * (const int32_t *)(plain + 1), plain->nlmsg_seq,
                              NULL);
        examine_replies(inquiry, decode_call(inquiry->decoder, inquiry->item)->arguments);
    }
    if (inquiry->call->syscall->delivers_error && inquiry_has_constant(inquiry, "SO_ERROR")) {
        const struct value *error = inquiry_value(inquiry, "optval");

        if (error && (error->kind == VALUE_CONSTANTS || error->kind == VALUE_SIGNED))
            deliver(inquiry, (int32_t)error->raw, "SO_ERROR");
    }
}
