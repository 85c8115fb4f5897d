/* The DNS messages that a call sent or received on port 53. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"

/* Names are printable ASCII, with a zone file's escapes and no final dot; the root is ".". */
struct dns_answer {
    const char *name;
    uint16_t type;
    uint32_t ttl;
    const uint8_t *address; /* of an A or AAAA record; else NULL */
    size_t address_length;
    const char *data; /* as a zone file has it, but a TXT's bytes as they are; or NULL */
    size_t data_length;
    const struct dns_answer *next;
};

struct dns_message {
    uint16_t id;
    bool is_response;
    bool is_cut; /* it has more answers than were captured, or than fitted its datagram */
    uint8_t status;
    const char *name; /* of its one question */
    uint16_t type;
    const struct dns_answer *answers;
    struct dns_message *next;
};

/* NULL unless the bytes start as a standard query or its response does. Any bytes are safe. */
struct dns_message *dns_parse(struct arena *arena, const uint8_t *bytes, size_t length);

/* "AAAA" and "NXDOMAIN"; or else "TYPE99" and "RCODE12", which are written to `room`. */
const char *dns_type_name(uint16_t type, char room[16]);
const char *dns_status_name(uint8_t status, char room[16]);
