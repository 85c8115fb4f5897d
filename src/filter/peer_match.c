#include "filter/peer_match.h"

#include <arpa/inet.h>
#include <errno.h>

#include "base/alloc.h"
#include "decode/uses.h"

static bool parse_peer(char *text, struct wanted_peer *peer)
{
    char *colon = strrchr(text, ':'), *bracket = strrchr(text, ']');
    bool has_port = colon && (bracket ? colon == bracket + 1 : colon == strchr(text, ':'));
    struct socket_address address;
    uint64_t port = 0;
    uint8_t host[16];

    if (has_port && (!parse_count(colon + 1, &port) || !port || port > UINT16_MAX))
        return false;
    if (has_port)
        *colon = '\0';
    if (text[0] == '[' && bracket && !bracket[1]) {
        *bracket = '\0';
        text++;
    }
    peer->port = (uint16_t)port;
    if (!*text || strcmp(text, "*") == 0)
        return has_port;

    uint16_t family = strchr(text, ':') ? AF_INET6 : AF_INET;

    if (inet_pton(family, text, host) != 1)
        return false;
    socket_address_set(&address, family, host, 0);
    peer->family = address.family;
    memcpy(peer->host, address.host, sizeof(peer->host));
    return true;
}

int filter_add_peers(struct filter_options *options, const char *list, size_t rules_before,
                     struct error *error)
{
    bool is_valid = !typed_is_empty(list);

    FOR_EACH_WORD(word, list) {
        struct wanted_peer *peer = ARRAY_PUSH(options->peers, options->peer_count);

        peer->rules_before = rules_before;
        is_valid &= parse_peer(word, peer);
    }
    if (is_valid)
        return 0;
    return error_set(error, EINVAL,
                     "--peer takes an IP address, a port or both, as in 10.0.0.1, :443 or "
                     "[::1]:53; not '%s'. It looks up no names, and -P takes a unix socket's path",
                     list);
}

static bool is_wanted(const struct filter_options *options, const struct socket_address *address)
{
    for (size_t i = 0; i < options->peer_count; i++) {
        const struct wanted_peer *peer = &options->peers[i];

        if ((!peer->port || peer->port == address->port) &&
            (!peer->family || (peer->family == address->family &&
                               memcmp(peer->host, address->host, sizeof(peer->host)) == 0)))
            return true;
    }
    return false;
}

bool peer_matches_descriptor(const struct filter_options *options, const struct chunk *chunk)
{
    struct decoded_descriptor descriptor;
    struct socket_address local, remote;

    if (!descriptor_unpack(chunk_data(chunk), chunk->length, &descriptor) ||
        !socket_is_ip(descriptor.socket))
        return false;

    const struct socket_info *socket = descriptor.socket;

    socket_address_set(&local, socket->family, socket->local_address, socket->local_port);
    socket_address_set(&remote, socket->family, socket->remote_address, socket->remote_port);
    return (local.port && is_wanted(options, &local)) ||
           (remote.port && is_wanted(options, &remote));
}

bool peer_matches_value(const struct filter_options *options, const struct value *value)
{
    struct socket_address address;

    return options->peer_count && socket_address_of(value, &address) && address.family != AF_UNIX &&
           is_wanted(options, &address);
}
