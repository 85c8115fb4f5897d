/*
 * Ties a socket's error to a packet of its own that this machine dropped, or to a reset that it
 * sent. Both happen in any task, and in either order, so they meet by the connection's addresses.
 */
#pragma once

#include "descriptors.h"
#include "record/failure.h"
#include "scope.h"

#define SAME_INCIDENT UINT64_C(1000000000) /* nanoseconds */
#define ETH_P_IP 0x0800
#define ETH_P_IPV6 0x86dd
#define IPV6_HEADER_SIZE 40

/* As the socket that gets the error sees it, in network order. */
struct flow {
    uint32_t remote; /* of an IPv6 address, the last bytes */
    uint16_t local_port, remote_port;
};

struct drop {
    uint64_t time;
    uint32_t reason, is_reset;
};

struct socket_error {
    uint64_t time, error;
    struct flow flow;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, struct flow);
    __type(value, struct drop);
} drops SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, uint64_t); /* a struct sock */
    __type(value, struct socket_error);
} socket_errors SEC(".maps");

INLINE int keep_drop(struct flow flow, uint64_t reason, bool is_reset)
{
    bpf_map_update_elem(&drops, &flow,
                        &(struct drop){bpf_ktime_get_ns(), (uint32_t)reason, is_reset}, BPF_ANY);
    return 0;
}

SEC(HOOK_SECTION "kfree_skb")
int why_drop(uint64_t *context)
{
    uint64_t packet = address_of((const void *)context[0]);
    uint16_t protocol = __builtin_bswap16((uint16_t)READ_FIELD(sk_buff, packet, protocol));
    uint64_t ip =
        READ_FIELD(sk_buff, packet, head) + (uint16_t)READ_FIELD(sk_buff, packet, network_header);

    if (protocol != ETH_P_IP && protocol != ETH_P_IPV6)
        return 0;

    uint64_t ports =
        read_word(ip + (protocol == ETH_P_IP ? (read_word(ip) & 0xf) * 4 : IPV6_HEADER_SIZE));
    uint64_t destination = read_word(ip + (protocol == ETH_P_IP ? 16 : 36));

    return keep_drop((struct flow){(uint32_t)destination, (uint16_t)ports, (uint16_t)(ports >> 16)},
                     context[2], false);
}

INLINE bool has_ipv6_addresses(uint64_t sock)
{
    return bpf_core_field_exists(((struct sock *)0)->__sk_common.skc_v6_daddr) &&
           (uint16_t)READ_FIELD(sock, sock, __sk_common.skc_family) == AF_INET6;
}

#define ADDRESS_OF_END(sock_address, ipv4, ipv6)                                               \
    (uint32_t)(has_ipv6_addresses(sock_address)                                                \
                   ? read_word((sock_address) + OFFSET_OF(struct sock, __sk_common.ipv6) + 12) \
                   : READ_FIELD(sock, sock_address, __sk_common.ipv4))

/* Only a reset that answers no packet. The drop of such a packet says more. */
SEC(HOOK_SECTION "tcp_send_reset")
int why_reset(uint64_t *context)
{
    uint64_t peer = address_of((const void *)context[0]);

    if (address_of((const void *)context[1]))
        return 0;
    return keep_drop((struct flow){ADDRESS_OF_END(peer, skc_rcv_saddr, skc_v6_rcv_saddr),
                                   (uint16_t)READ_FIELD(sock, peer, __sk_common.skc_dport),
                                   (uint16_t)READ_FIELD(inet_sock, peer, inet_sport)},
                     context[2], true);
}

/* By the time that a call returns the error, the socket may have lost its addresses. */
SEC(HOOK_SECTION "inet_sk_error_report")
int why_socket_error(uint64_t *context)
{
    uint64_t sock = address_of((const void *)context[0]);
    struct socket_error error = {bpf_ktime_get_ns(),
                                 (uint32_t)READ_FIELD(sock, sock, sk_err),
                                 {ADDRESS_OF_END(sock, skc_daddr, skc_v6_daddr),
                                  (uint16_t)READ_FIELD(inet_sock, sock, inet_sport),
                                  (uint16_t)READ_FIELD(sock, sock, __sk_common.skc_dport)}};

    if (error.error)
        bpf_map_update_elem(&socket_errors, &sock, &error, BPF_ANY);
    return 0;
}

/* Another socket may have had the same address, but hardly with the same port. */
INLINE bool find_socket_failure(uint64_t sock, struct socket_failure *failure)
{
    const struct socket_error *error = bpf_map_lookup_elem(&socket_errors, &sock);
    const struct drop *drop = error ? bpf_map_lookup_elem(&drops, &error->flow) : NULL;

    if (!drop || drop->time - error->time + SAME_INCIDENT > 2 * SAME_INCIDENT ||
        error->flow.local_port != (uint16_t)READ_FIELD(inet_sock, sock, inet_sport))
        return false;
    *failure = (struct socket_failure){(uint32_t)error->error, drop->reason, drop->is_reset};
    return true;
}
