/*
 * Who is at the other end of a socket or a pipe. That often shows only later, as when a client
 * writes before the server accepts. So calls count for a channel, which learns of its other end,
 * and becomes a peer only when it is listed or has gone idle.
 */
#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/escape.h"
#include "format/json.h"
#include "format/words.h"
#include "proc/namespaces.h"
#include "proc/open_files.h"
#include "proc/socket.h"
#include "proc/task.h"
#include "view/ledger.h"

enum {
    REMEMBERED = 8, /* sweeps that an unused port or host name outlasts */
};

/* The links of a channel, a port and a peer begin with the processes that use it. */
enum {
    MAX_USERS = 3,
    LINK_NAME = MAX_USERS, /* a LABEL_NAME, from DNS; also of a LABEL_HOST */
    LINK_FAR,              /* the channel of the other end; of a peer, what /proc made of it */
    LINK_OWN,              /* between a channel and its LABEL_END */
};

struct end_users {
    bool has_more;
    bool have_moved; /* data; those who only hold it then do not count */
};

/* The key of a BY_PEER, and without `address` that of a LABEL_END. It has no padding. */
struct peer_key {
    uint32_t stream, net; /* the latter is the namespace of a local address */
    uint64_t inode;       /* of the pipe or of the other socket, where nothing else tells it */
    struct label *links[LINK_NAME + 1];
    char protocol[16];
    uint16_t local_port; /* which a client came to, from a port that is left out */
    bool is_local, is_inbound, is_written, has_more;
    struct socket_address address;
};

struct channel_key {
    uint64_t inode;
    uint32_t stream, is_written;
    struct socket_address address; /* only as much as its family needs */
};

struct channel {
    struct end_users users;
    struct peer_key peer; /* as far as this end tells */
    struct socket_address local;
};

struct end_key {
    uint32_t stream, net;
    uint64_t id, protocol;
};

struct port_key {
    uint32_t stream, net, is_tcp;
    struct socket_address address;
};

/* The data of a LABEL_PORT: a socket that has an address, and no other end of its own. */
struct local_port {
    struct end_users users;
    bool accepts;
};

static const struct peer_key *key_of_peer(const struct label *peer)
{
    return (const void *)peer->key;
}

static void add_user(struct label **links, struct end_users *users, struct label *process,
                     bool moves)
{
    if (users->have_moved && !moves)
        return;
    if (moves && !users->have_moved) {
        memset(links, 0, MAX_USERS * sizeof(struct label *));
        *users = (struct end_users){.have_moved = true};
    }
    for (size_t i = 0; i < MAX_USERS; i++)
        if ((links[i] = links[i] ?: process) == process)
            return;
    users->has_more = true;
}

static size_t used_size(const struct socket_address *address)
{
    return offsetof(struct socket_address, path) + address->path_length;
}

static bool is_tcp(const char *protocol)
{
    return strstr(protocol, "TCP") != NULL;
}

static struct label *get_port(struct labels *labels, const struct peer_key *place,
                              const struct socket_address *address, bool makes)
{
    struct port_key key = {place->stream, place->net, is_tcp(place->protocol), *address};
    size_t length = offsetof(struct port_key, address) + used_size(address);

    return makes ? labels_get(labels, LABEL_PORT, &key, length, sizeof(struct local_port))
                 : labels_find(labels, LABEL_PORT, &key, length);
}

/* A socket that is bound to no address in particular serves all, and one of IPv6 both families. */
static struct label *find_port(struct labels *labels, const struct peer_key *place,
                               const struct socket_address *address)
{
    struct socket_address any = {.family = address->family, .port = address->port};
    struct label *port = get_port(labels, place, address, false);

    if (port || !address->port)
        return port;
    port = get_port(labels, place, &any, false);
    any.family = AF_INET6;
    return port ?: get_port(labels, place, &any, false);
}

/* Makes `id` find the channel, and joins it with the one that `far_id` finds. */
static void join_ends(struct labels *labels, struct label *label, uint64_t id, uint64_t far_id,
                      bool is_exclusive)
{
    const struct peer_key *place = &LABEL_DATA(channel, label)->peer;
    bool is_port = place->address.port;
    struct end_key key = {place->stream, is_port ? place->net : 0, id,
                          (uint64_t)place->protocol[0] << 1 | is_port};

    if (!label->links[LINK_OWN]) {
        label->links[LINK_OWN] = labels_get(labels, LABEL_END, &key, sizeof(key), 0);
        label->links[LINK_OWN]->links[LINK_OWN] = label;
    }
    key.id = far_id;

    const struct label *end = labels_find(labels, LABEL_END, &key, sizeof(key));
    struct label *far = end ? end->links[LINK_OWN] : NULL;

    /* One that has another is of an earlier connection between the same ports. */
    if (!far || (is_exclusive && far->links[LINK_FAR] && far->links[LINK_FAR] != label))
        return;
    label->links[LINK_FAR] = far;
    if (is_exclusive)
        far->links[LINK_FAR] = label;
}

static bool is_local(const struct socket_address *remote, const struct socket_address *local)
{
    static const uint8_t any[16];

    return (remote->family == AF_INET ? remote->host[0] == IN_LOOPBACKNET
                                      : !memcmp(remote->host, &in6addr_loopback, sizeof(any))) ||
           !memcmp(remote->host, any, sizeof(any)) ||
           !memcmp(remote->host, local->host, sizeof(any));
}

/* Fills in the protocol and the own address. */
static void describe(struct channel *channel, const struct item *item, const struct call_use *use)
{
    const struct socket_info *socket = use->descriptor.socket;
    struct peer_key *peer = &channel->peer;

    peer->stream = item->stream->index;
    snprintf(peer->protocol, sizeof(peer->protocol), "%s",
             !socket                     ? "pipe"
             : socket->family == AF_UNIX ? "UNIX"
             : *socket->protocol_name    ? socket->protocol_name
                                         : "socket");
    if (ends_with(peer->protocol, "v6"))
        memset(peer->protocol + strlen(peer->protocol) - 2, 0, 2);
    if (!socket)
        return;
    peer->net = item->task->namespaces[NAMESPACE_NET];
    if (socket_is_ip(socket)) {
        socket_address_set(&channel->local, socket->family, socket->local_address,
                           socket->local_port);
    } else if (use->descriptor.text_length) {
        socket_address_set_path(&channel->local, use->descriptor.text, use->descriptor.text_length);
    }
}

static void note_port(struct ledger *ledger, const struct item *item, const struct call_use *use)
{
    struct channel channel = {0};

    describe(&channel, item, use);

    struct label *label = get_port(&ledger->labels, &channel.peer, &channel.local, true);
    struct local_port *port = LABEL_DATA(local_port, label);
    bool accepts = ledger->uses.accepts;

    label->expires = ledger->labels.generation + REMEMBERED;
    port->accepts |= accepts;
    add_user(label->links, &port->users, key_of_call(ledger, BY_PROCESS, item, NULL),
             accepts || use->reads || use->writes);
}

/* An address gets the name that was asked for, and not that of an alias on the way. */
static void note_names(struct ledger *ledger, const struct item *item)
{
    struct labels *labels = &ledger->labels;
    struct socket_address address;

    for (const struct dns_message *message = decode_call(ledger->uses.decoder, item)->dns; message;
         message = message->next) {
        for (const struct dns_answer *answer = message->answers; answer; answer = answer->next) {
            if (!answer->address)
                continue;
            socket_address_set(&address, answer->address_length == 4 ? AF_INET : AF_INET6,
                               answer->address, 0);

            struct label *host = labels_get(labels, LABEL_HOST, &address, used_size(&address), 0);

            host->expires = labels->generation + REMEMBERED;
            host->links[LINK_NAME] =
                labels_get(labels, LABEL_NAME, message->name, strlen(message->name), 0);
        }
    }
}

static struct label *find_name(const struct labels *labels, const struct socket_address *address)
{
    struct socket_address key = *address;

    key.port = 0;

    const struct label *host = labels_find(labels, LABEL_HOST, &key, used_size(&key));

    return host ? host->links[LINK_NAME] : NULL;
}

/* For a channel that is new, or does not know its other end yet. */
static void learn(struct ledger *ledger, struct label *label, const struct item *item,
                  const struct call_use *use, const struct socket_address *remote)
{
    struct channel *channel = LABEL_DATA(channel, label);
    struct peer_key *peer = &channel->peer;
    const struct socket_info *socket = use->descriptor.socket;
    uint64_t inode = use->descriptor.info.inode;
    bool is_new = !peer->protocol[0];

    if (is_new || (socket && socket->local_port != channel->local.port))
        describe(channel, item, use);
    if (remote->family)
        peer->address = *remote;
    if (!socket) {
        peer->is_local = true;
        peer->is_written = use->writes;
        peer->inode = inode;
        join_ends(&ledger->labels, label, inode << 1 | use->writes, inode << 1 | use->reads, true);
    } else if (socket->family == AF_UNIX) {
        peer->is_local = true;
        peer->inode = socket->peer ?: peer->inode;
        join_ends(&ledger->labels, label, inode, socket->peer,
                  strcmp(socket->protocol_name, "UNIX-STREAM") == 0);
    } else if (socket_is_ip(socket)) {
        uint64_t own = socket->local_port, far = remote->port;

        /* Without connections, a client is one that speaks first, and from a higher port. */
        if (is_new) {
            peer->is_inbound = is_tcp(peer->protocol) ? use->is_new : use->reads && far > own;
            label->links[LINK_NAME] = find_name(&ledger->labels, remote);
        }
        peer->is_local = is_local(remote, &channel->local);
        if (peer->is_local && own)
            join_ends(&ledger->labels, label, own << 16 | far, far << 16 | own, true);
    }
}

struct label *channel_of_use(struct ledger *ledger, const struct item *item,
                             const struct call_use *use)
{
    const struct socket_info *socket = use->descriptor.socket;
    const struct record_exit *exit = item->operation->exit;
    struct labels *labels = &ledger->labels;
    bool moves = use->reads || use->writes;

    if (!use->is_named)
        return use->bytes
                   ? labels_get(labels, BY_PEER, &(struct peer_key){0}, sizeof(struct peer_key), 0)
                   : NULL;
    if (!socket && (use->descriptor.info.kind != DESCRIPTOR_PIPE || !moves))
        return NULL;

    struct channel_key key = {use->descriptor.info.inode, item->stream->index,
                              .is_written = !socket && use->writes};
    struct socket_address *remote = &key.address;
    size_t length = offsetof(struct channel_key, address);

    if (!socket_address_of(use->address, remote) && socket && socket->remote_port &&
        socket_is_ip(socket))
        socket_address_set(remote, socket->family, socket->remote_address, socket->remote_port);
    if (socket && !socket->remote_port && !socket->peer &&
        (socket->local_port || use->descriptor.text_length))
        note_port(ledger, item, use);
    if (socket_is_ip(socket) && !remote->family)
        return NULL;
    if (remote->port == DNS_PORT && use->reads && use->bytes)
        note_names(ledger, item);
    /* The later calls on a unix socket do not tell the path that it has connected to. */
    if (remote->family && (socket_is_ip(socket) || moves || (exit && exit->result < 0)))
        length += used_size(remote);

    struct label *label =
        moves || remote->family || use->is_new || socket->peer
            ? labels_get(labels, LABEL_CHANNEL, &key, length, sizeof(struct channel))
            : labels_find(labels, LABEL_CHANNEL, &key, length);

    if (!label)
        return NULL;

    struct channel *channel = LABEL_DATA(channel, label);

    label->expires = labels->generation + 1;
    if (!label->links[LINK_FAR] && (channel->peer.is_local || !channel->local.port))
        learn(ledger, label, item, use, remote);
    if (channel->peer.is_local)
        add_user(label->links, &channel->users, key_of_call(ledger, BY_PROCESS, item, NULL), moves);
    return label;
}

static struct label *get_peer(struct labels *labels, struct peer_key key)
{
    if (key.links[0] || key.address.family)
        key.inode = key.is_written = false;
    if (key.links[0] || !key.is_local)
        key.net = 0;

    struct label *peer = labels_get(labels, BY_PEER, &key, sizeof(key), sizeof(bool));

    memcpy(peer->links, key.links, sizeof(key.links));
    return peer;
}

static struct label *resolve(struct labels *labels, const struct label *label)
{
    const struct channel *channel = LABEL_DATA(channel, label);
    const struct label *far = label->links[LINK_FAR];
    struct peer_key key = channel->peer;

    if (key.address.port) {
        const struct label *own = find_port(labels, &key, &channel->local);

        key.is_inbound |= own && LABEL_DATA(local_port, own)->accepts;
        key.links[LINK_NAME] = label->links[LINK_NAME];
    } else if (!key.address.family && far && LABEL_DATA(channel, far)->local.path_length) {
        key.address = LABEL_DATA(channel, far)->local;
    } else if (!key.address.family && channel->local.path_length) {
        key.address = channel->local;
        key.is_inbound = true;
    }
    /* A client's port says little: the next may have it too. */
    if (!far && key.is_local && key.address.family &&
        (!key.is_inbound || (key.address.port && !is_tcp(key.protocol))))
        far = find_port(labels, &key, &key.address);
    if (far) {
        memcpy(key.links, far->links, MAX_USERS * sizeof(struct label *));
        key.has_more = LABEL_DATA(end_users, far)->has_more;
    }
    if (key.is_inbound) {
        key.local_port = channel->local.port;
        key.address.port = 0;
    }
    return get_peer(labels, key);
}

/* The inode of the socket that is bound to the peer's address now; or 0. */
static uint64_t find_server(const struct peer_key *key)
{
    struct socket_details wanted = {
        .info = {.family = key->address.family, .local_port = key->address.port},
        .path_length = key->address.path_length};
    uint32_t namespaces[NAMESPACE_KINDS];
    struct socket_holder holder;

    proc_read_namespaces((uint32_t)getpid(), namespaces);
    memcpy(wanted.info.protocol_name, key->protocol, sizeof(key->protocol));
    memcpy(wanted.info.local_address, key->address.host, sizeof(key->address.host));
    memcpy(wanted.path, key->address.path, sizeof(wanted.path));
    /* A relative path may mean another socket here. */
    bool is_plain =
        key->address.port || (key->address.path_length && strchr("/", *key->address.path));

    return is_plain && !key->is_inbound && key->net == namespaces[NAMESPACE_NET] &&
                   socket_find_holder((uint32_t)getpid(), &wanted, &holder)
               ? holder.inode
               : 0;
}

static struct label *ask_proc(struct labels *labels, struct peer_key key,
                              struct open_files *holders)
{
    uint64_t inode = key.inode ?: find_server(&key);
    bool is_pipe = strcmp(key.protocol, "pipe") == 0;
    struct end_users users = {0};

    if (inode && !holders->files)
        open_files_scan(holders);
    for (size_t i = 0; inode && i < holders->count; i++) {
        const struct open_file *file = &holders->files[i];

        if (file->id != inode || file->kind != (is_pipe ? CHANNEL_PIPE : CHANNEL_SOCKET) ||
            file->pid == (uint32_t)getpid() ||
            (is_pipe && !(key.is_written ? file->is_readable : file->is_writable)))
            continue;

        struct label *process =
            labels_get(labels, BY_PROCESS, &(struct process_key){.pid = file->pid},
                       sizeof(struct process_key), sizeof(struct process_facts));

        proc_read_comm(file->pid, LABEL_DATA(process_facts, process)->name.comm);
        add_user(key.links, &users, process, true);
    }
    key.has_more = users.has_more;
    return key.links[0] ? get_peer(labels, key) : NULL;
}

struct label *channel_peer(struct ledger *ledger, struct label *channel, struct open_files *holders)
{
    struct label *peer = channel->kind == BY_PEER ? channel : resolve(&ledger->labels, channel);

    if (holders && key_of_peer(peer)->is_local && !peer->links[0] && !peer->data[0] &&
        proc_is_ours()) {
        peer->data[0] = true;
        peer->links[LINK_FAR] = ask_proc(&ledger->labels, *key_of_peer(peer), holders);
    }
    return peer->links[LINK_FAR] ?: peer;
}

bool channel_may_reach(struct ledger *ledger, struct label *channel, const struct label *peer)
{
    const struct label *own = channel_peer(ledger, channel, NULL);
    const struct peer_key *a = key_of_peer(own), *b = key_of_peer(peer);

    return own == peer || (!a->links[0] && a->address.family && !a->is_inbound && !b->is_inbound &&
                           !strcmp(a->protocol, b->protocol) &&
                           !memcmp(&a->address, &b->address, sizeof(a->address)));
}

static void add_path(struct text *text, struct socket_address address, bool json)
{
    if (!address.path[0])
        address.path[0] = '@';
    (json ? json_add_bytes : escape_plain)(text, address.path, address.path_length);
}

static void add_host(struct text *text, const struct socket_address *address)
{
    format_ip_address(text, address->host, address->family == AF_INET ? 4 : 16);
}

static void add_peer_json(struct text *text, const struct peer_key *key)
{
    const struct socket_address *address = &key->address;

    text_add(text, ",\"peer\":{\"protocol\":");
    json_add_string(text, key->protocol);
    if (address->family == AF_UNIX) {
        json_add_key(text, "path");
        add_path(text, *address, true);
    } else if (address->family) {
        text_add(text, ",\"address\":\"");
        add_host(text, address);
        text_printf(text, "\",\"%s\":%u", key->is_inbound ? "local_port" : "port",
                    key->is_inbound ? key->local_port : address->port);
    }
    if (key->inode) {
        json_add_key(text, "inode");
        json_add_unsigned(text, key->inode);
    }
    if (key->links[LINK_NAME]) {
        json_add_key(text, "name");
        json_add_string(text, key->links[LINK_NAME]->key);
    }
    for (size_t i = 0; i < MAX_USERS && key->links[i]; i++) {
        text_add(text, i ? "},{" : ",\"processes\":[{");
        key_add(text, key->links[i], true);
    }
    text_add(text, key->links[0] ? "}]" : "");
    text_add(text, key->has_more ? ",\"more_processes\":true}" : "}");
}

void peer_add(struct text *text, const struct label *peer, bool json)
{
    const struct peer_key *key = key_of_peer(peer);
    const struct socket_address *address = &key->address;

    if (!key->protocol[0])
        return text_add(text, json ? ",\"unnamed_peer\":true" : "(unnamed)");
    if (json)
        return add_peer_json(text, key);
    escape_plain(text, key->protocol, strlen(key->protocol));
    text_add(text, address->family ? " " : key->inode ? ":" : "");
    if (address->family == AF_UNIX) {
        add_path(text, *address, false);
    } else if (key->is_inbound) {
        add_host(text, address);
        text_printf(text, "->:%u", key->local_port);
    } else if (address->family) {
        format_endpoint(text, address->family, address->host, address->port);
    } else if (key->inode) {
        text_add_unsigned(text, key->inode);
    }
    if (key->links[LINK_NAME]) {
        text_add_char(text, ' ');
        escape_plain(text, key->links[LINK_NAME]->key, key->links[LINK_NAME]->length);
    }
    for (size_t i = 0; i < MAX_USERS && key->links[i]; i++) {
        text_add(text, i ? ", " : " ");
        key_add(text, key->links[i], false);
    }
    text_add(text, key->has_more ? " and more" : "");
}
