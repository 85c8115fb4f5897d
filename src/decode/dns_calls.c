#include "decode/dns_calls.h"

#include <netinet/in.h>

struct dns_search {
    struct type_walk *walk;
    bool is_stream;
    struct dns_message **end;
};

/* All that was captured of a buffer, of which its value has only what the string limit allows. */
static struct value_bytes whole_buffer(struct type_walk *walk, const struct value *buffer)
{
    for (int phase = PHASE_EXIT; phase >= PHASE_ENTRY && buffer->flags & VALUE_CUT; phase--) {
        struct value_bytes place = {.address = buffer->address};

        walk->public.phase = (enum chunk_phase)phase;
        if (walk_fetch(walk, &place, UINT16_MAX, buffer->count) &&
            memcmp(place.bytes, buffer->bytes, buffer->count) == 0)
            return place;
    }
    return (struct value_bytes){.bytes = buffer->bytes, .length = buffer->count};
}

static bool add_message(struct dns_search *search, const uint8_t *bytes, size_t length)
{
    struct dns_message *message = dns_parse(&search->walk->public.arena, bytes, length);

    if (message) {
        *search->end = message;
        search->end = &message->next;
    }
    return message;
}

/* In a stream, each message follows its length, unless that has a buffer of its own. */
static void read_buffer(struct dns_search *search, const struct value *buffer)
{
    struct value_bytes whole = whole_buffer(search->walk, buffer);
    size_t at = 0;

    while (search->is_stream && at + 2 <= whole.length) {
        size_t length = (size_t)whole.bytes[at] << 8 | whole.bytes[at + 1];

        if (!add_message(search, whole.bytes + at + 2, MIN(length, whole.length - at - 2)))
            break;
        at += 2 + length;
    }
    if (at == 0)
        add_message(search, whole.bytes, whole.length);
}

static bool has_dns_address(const struct value *members)
{
    FOR_EACH_VALUE(member, members)
        FOR_EACH_VALUE(field, member->kind == VALUE_STRUCT ? member->children : NULL)
            if (field->kind == VALUE_PORT && field->raw == DNS_PORT)
                return true;
    return false;
}

static void search_members(struct dns_search *search, const struct value *members, bool is_dns)
{
    is_dns = is_dns || has_dns_address(members);
    FOR_EACH_VALUE(member, members) {
        if (member->kind == VALUE_STRUCT || member->kind == VALUE_ARRAY)
            search_members(search, member->children, is_dns);
        else if (is_dns && member->kind == VALUE_STRING && member->flags & VALUE_INDIRECT)
            read_buffer(search, member);
    }
}

const struct dns_message *dns_find(struct type_walk *walk, const struct value *arguments)
{
    /* socketcall has the arguments in a struct, after its own. */
    if (arguments->kind != VALUE_DESCRIPTOR && arguments->next &&
        arguments->next->kind == VALUE_STRUCT && arguments->next->children)
        arguments = arguments->next->children;

    const struct socket_info *socket = arguments->kind == VALUE_DESCRIPTOR && arguments->descriptor
                                           ? arguments->descriptor->socket
                                           : NULL;
    bool is_stream = socket && strncmp(socket->protocol_name, "TCP", 3) == 0;
    struct dns_message *first = NULL;

    if (is_stream ? socket_is_on_dns_port(socket)
                  : socket && strncmp(socket->protocol_name, "UDP", 3) == 0)
        search_members(&(struct dns_search){walk, is_stream, &first}, arguments,
                       socket_is_on_dns_port(socket));
    return first;
}

/* For a member that is only there to have its memory copied. */
DECODER(only_captured)
{
    return NULL;
}
