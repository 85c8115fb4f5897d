/* The hand-written decoders of beautifiers/netlink*.desc. */
#include <inttypes.h>
#include <linux/netlink.h>
#include <stdio.h>

#include "abi/trapped.h"
#include "decode/decoding.h"

enum {
    UDEV_HEADER_SIZE = 40
};

static const char *messages_type(int protocol)
{
    static const char *const types[] = {
        [NETLINK_ROUTE] = "route_messages",     [NETLINK_SOCK_DIAG] = "diagnosis_messages",
        [NETLINK_XFRM] = "xfrm_messages",       [NETLINK_SELINUX] = "selinux_messages",
        [NETLINK_AUDIT] = "audit_messages",     [NETLINK_NETFILTER] = "netfilter_messages",
        [NETLINK_GENERIC] = "generic_messages", [NETLINK_CRYPTO] = "crypto_messages",
    };

    return (size_t)protocol < ARRAY_SIZE(types) && types[protocol] ? types[protocol]
                                                                   : "other_messages";
}

/* NULL if memory ends before the string limit is passed. */
static struct value *readable_text(struct decoding *decoding, const struct value *buffer)
{
    if (buffer->flags & VALUE_UNREADABLE && buffer->count <= decoding->options.string_limit)
        return NULL;
    return decoding_buffer(decoding, buffer->bytes, value_stated_length(buffer));
}

DECODER(netlink_data)
{
    int protocol = decoding_netlink_protocol(decoding, (int32_t)operands[0]);
    size_t length = value_stated_length(value);
    struct value *shown;

    if (decoding->options.plain_data)
        return value;
    if (protocol != NETLINK_KOBJECT_UEVENT)
        shown = decode_payload_as(decoding, messages_type(protocol), value, 0, length);
    else if (value->count >= UDEV_HEADER_SIZE && memcmp(value->bytes, "libudev", 8) == 0)
        shown = decode_payload_as(decoding, "udev_event", value, 0, length);
    else
        shown = readable_text(decoding, value);
    if (!length)
        return value;
    if (!shown || shown->kind == VALUE_ADDRESS)
        return NULL;
    if (!(value->flags & VALUE_UNREADABLE))
        shown->flags |= value->flags & VALUE_CUT;
    return shown;
}

static struct value *error_code(struct decoding *decoding, int32_t code)
{
    struct value *error = decode_number_as(decoding, "netlink_error_code", -(uint64_t)code);

    if (!error || code > 0 || !error->count || code == -ESECCOMP)
        return decoding_value(decoding, VALUE_SIGNED, (uint64_t)code);
    error->form = FORM_negated;
    return error;
}

/* An error code, the request or only its header, and what the kernel has to say about it. */
DECODER(netlink_error)
{
    struct nlmsgerr error;
    size_t start = offsetof(struct nlmsgerr, msg), total = value_stated_length(value);

    if (value->count < sizeof(error))
        return total < sizeof(error) ? NULL : decoding_unreadable(decoding, value->address);
    memcpy(&error, value->bytes, sizeof(error));

    size_t length = operands[1] & NLM_F_CAPPED ? 0 : MIN(error.msg.nlmsg_len, total - start);
    size_t end = start + MAX(length, sizeof(error.msg));
    struct value *reply = decoding_value(decoding, VALUE_STRUCT, 0);

    reply->form = FORM_netlink_error;
    value_append(reply, "error", error_code(decoding, error.error));
    value_append(
        reply, "msg",
        decode_payload_as(decoding, messages_type((int)operands[0]), value, start, end - start));
    end = decoding->options.for_strace ? end : NLMSG_ALIGN(end);
    if (end < total)
        value_append(reply, "attributes",
                     decode_payload_as(decoding, "error_explanation", value, end, total - end));
    return reply;
}

/* The first byte of a header. The operand says that the others are there, but unreadable. */
DECODER(family_alone)
{
    if (operands[0]) {
        value->flags |= VALUE_UNREADABLE;
        value->unnamed = value->address + 1;
        value->form = FORM_cut_header;
    }
    return value;
}

/* Text that lacks its terminator counts as cut. With an operand, it ends at the first. */
DECODER(attribute_text)
{
    struct value *text = readable_text(decoding, value);

    if (!text)
        return NULL;

    const uint8_t *end = memchr(value->bytes, 0, MIN(value->count, text->count + 1));
    bool is_last = text->count && !text->bytes[text->count - 1];

    if (end && (operands[0] ||
                (!decoding->options.for_strace && end == value->bytes + value->count - 1))) {
        text->count = (uint32_t)(end - value->bytes);
        text->flags = 0;
        return text;
    }
    text->count -= is_last;
    text->flags = is_last && (decoding->options.for_strace || !text->flags) ? 0 : VALUE_CUT;
    return text;
}

/* The struct's `raw` is the number of the first name. */
DECODER(named_elements)
{
    static const char *const sets[] = {
        "inet_setting", "inet6_setting",         "icmp6_counter",       "newer_icmp6_counter",
        "ip_counter",   "socket_memory_counter", "multicast_direction",
    };
    const struct constant_set *set = constant_set_find(decoding->abi, sets[operands[0]]);
    uint64_t index = operands[0] == 0; /* IPv4's settings count from 1 */
    struct value *fields = decoding_value(decoding, VALUE_STRUCT, index);

    fields->flags = value->flags & (VALUE_CUT | VALUE_UNREADABLE);
    fields->unnamed = value->unnamed;
    fields->family = set->family;
    for (struct value *element = value->children; element; element = element->next, index++) {
        const struct constant *key = constant_set_choose(set, index);
        char *number = key ? NULL : arena_alloc(&decoding->arena, 24);

        if (number)
            snprintf(number, 24, "%" PRIu64, index);
        element->name = key ? key->name : number;
    }
    fields->children = value->children;
    fields->count = value->count;
    return fields;
}

DECODER(own_address)
{
    return decoding_value(decoding, VALUE_ADDRESS, value->address);
}

DECODER(generic_family)
{
    const char *name = decoding_generic_family(decoding, value->raw);
    struct constant *family = arena_alloc(&decoding->arena, sizeof(*family));

    *family = (struct constant){.name = name, .value = value->raw};
    value->kind = VALUE_CONSTANTS;
    value->constants = (const void *)arena_copy(&decoding->arena, &family, sizeof(family));
    value->count = name != NULL;
    value->family = "GENERIC_FAMILY_";
    return value;
}

/* Puts the subsystem's name before that of its message. */
DECODER(netfilter_type)
{
    decoding_prefix_names(decoding, value,
                          decode_number_as(decoding, "netfilter_subsystem", operands[0] >> 8),
                          operands[0]);
    value->size = sizeof(uint16_t);
    return value;
}

/* A description cannot hold itself. */
DECODER(devlink_nest)
{
    return decode_payload_as(decoding, "devlink_list", value, 0, value_stated_length(value));
}

DECODER(signed_32)
{
    value->kind = VALUE_SIGNED;
    value->raw = (uint64_t)(int32_t)value->raw;
    return value;
}
