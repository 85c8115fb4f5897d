/* Turns a call's captured bytes into typed values. It never reads a live process. */
#pragma once

#include "decode/dns.h"
#include "decode/value.h"
#include "model/view.h"

struct decode_options {
    bool verbose;    /* every field of big structs, and the environment */
    bool no_deref;   /* leave structs and buffers as addresses; paths still show */
    bool for_strace; /* show what strace does, where that is less or more */
    bool plain_data; /* leave what a netlink socket moves as bytes */
    uint32_t string_limit;
    uint32_t array_limit;
};

struct decoded_call {
    const char *name;
    /* In order. Before the call has returned, an output is a VALUE_ADDRESS with VALUE_AT_EXIT. */
    const struct value *arguments;
    const struct value *result; /* NULL if the call has not returned */
    const struct value *detail; /* what the result means, such as the ready descriptors; or NULL */
    const struct dns_message *dns; /* that it has sent or received; or NULL */
    int error;                     /* an errno, or 0 */
};

struct call_decoder;

struct call_decoder *call_decoder_new(const struct decode_options *options);
void call_decoder_free(struct call_decoder *decoder);
bool call_decoder_has_options(const struct call_decoder *decoder,
                              const struct decode_options *options);

/* For ITEM_ENTERED or ITEM_FINISHED. Any captured bytes are safe. Asking again costs nothing. */
const struct decoded_call *decode_call(struct call_decoder *decoder, const struct item *item);

/* Those of the latest call or signal, in the order of its values; an id can come twice. */
const struct join *decoded_joins(const struct call_decoder *decoder);

/* False if no call of this kind has a pid among its values. `syscall` may be NULL. Slow. */
bool syscall_may_have_joins(const struct syscall *syscall);

/* The siginfo of an ITEM_SIGNAL, as a struct with si_signo first. */
const struct value *decode_signal(struct call_decoder *decoder, const struct item *item);
