/* The wire format of RFC 1035. */
#include "decode/dns.h"

#include <arpa/inet.h>
#include <resolv.h>
#include <stdio.h>

enum {
    HEADER_SIZE = 12,
    QUESTION_SIZE = 4, /* after its name */
    RECORD_SIZE = 10,  /* between its name and its data */
    IS_RESPONSE = 0x8000,
    OPCODE_BITS = 0x7800,
    IS_TRUNCATED = 0x200,
    STATUS_BITS = 0xf,
    TYPE_SVCB = 64,
    TYPE_HTTPS = 65,
};

struct dns_reader {
    struct arena *arena;
    const uint8_t *start, *at, *end;
};

static uint16_t number_at(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

/* NULL if fewer are left. */
static const uint8_t *take_bytes(struct dns_reader *reader, size_t count)
{
    if (count > (size_t)(reader->end - reader->at))
        return NULL;
    reader->at += count;
    return reader->at - count;
}

static const char *take_name(struct dns_reader *reader)
{
    char name[NS_MAXDNAME];
    int length = dn_expand(reader->start, reader->end, reader->at, name, sizeof(name));

    if (length < 0)
        return NULL;
    reader->at += length;
    return name[0] ? arena_copy(reader->arena, name, strlen(name)) : ".";
}

/* The data of most types is some 16-bit numbers and then a name. -1 for any other. */
static int numbers_before_name(uint16_t type)
{
    switch (type) {
    case ns_t_ns:
    case ns_t_cname:
    case ns_t_ptr:
    case ns_t_dname:
    case ns_t_soa:
        return 0;
    case ns_t_mx:
    case TYPE_SVCB:
    case TYPE_HTTPS:
        return 1;
    case ns_t_srv:
        return 3;
    default:
        return -1;
    }
}

static void read_target(struct dns_reader reader, int numbers, struct dns_answer *answer)
{
    char text[3 * sizeof("65535") + NS_MAXDNAME];
    const uint8_t *number;
    int length = 0;

    for (; numbers && (number = take_bytes(&reader, 2)); numbers--)
        length += sprintf(text + length, "%u ", number_at(number));

    const char *name = numbers ? NULL : take_name(&reader);

    if (!name)
        return;
    answer->data_length = (size_t)(stpcpy(text + length, name) - text);
    answer->data = arena_copy(reader.arena, text, answer->data_length);
}

static void read_texts(struct dns_reader reader, struct dns_answer *answer)
{
    char *joined = arena_alloc(reader.arena, (size_t)(reader.end - reader.at) + 1), *end = joined;
    const uint8_t *length, *text;

    while ((length = take_bytes(&reader, 1)) && (text = take_bytes(&reader, *length)))
        end = mempcpy(end, text, *length);
    answer->data = joined;
    answer->data_length = (size_t)(end - joined);
}

/* The reader ends where the record's data does. */
static void read_data(struct dns_reader reader, struct dns_answer *answer)
{
    size_t length = (size_t)(reader.end - reader.at);
    int numbers = numbers_before_name(answer->type);

    if ((answer->type == ns_t_a && length == NS_INADDRSZ) ||
        (answer->type == ns_t_aaaa && length == NS_IN6ADDRSZ)) {
        char *text = arena_alloc(reader.arena, INET6_ADDRSTRLEN);

        answer->address = reader.at;
        answer->address_length = length;
        answer->data = inet_ntop(answer->type == ns_t_a ? AF_INET : AF_INET6, reader.at, text,
                                 INET6_ADDRSTRLEN);
        answer->data_length = strlen(text);
    } else if (answer->type == ns_t_txt) {
        read_texts(reader, answer);
    } else if (numbers >= 0) {
        read_target(reader, numbers, answer);
    }
}

static struct dns_answer *take_answer(struct dns_reader *reader)
{
    const char *name = take_name(reader);
    const uint8_t *fixed = name ? take_bytes(reader, RECORD_SIZE) : NULL;
    const uint8_t *data = fixed ? take_bytes(reader, number_at(fixed + 8)) : NULL;

    if (!data)
        return NULL;

    struct dns_answer *answer = arena_alloc(reader->arena, sizeof(*answer));

    answer->name = name;
    answer->type = number_at(fixed);
    answer->ttl = (uint32_t)number_at(fixed + 4) << 16 | number_at(fixed + 6);
    read_data((struct dns_reader){reader->arena, reader->start, data, reader->at}, answer);
    return answer;
}

struct dns_message *dns_parse(struct arena *arena, const uint8_t *bytes, size_t length)
{
    struct dns_reader reader = {arena, bytes, bytes, bytes + length};
    const uint8_t *header = take_bytes(&reader, HEADER_SIZE);

    if (!header || number_at(header + 2) & OPCODE_BITS || number_at(header + 4) != 1)
        return NULL;

    const char *name = take_name(&reader);
    const uint8_t *question = name ? take_bytes(&reader, QUESTION_SIZE) : NULL;
    uint16_t flags = number_at(header + 2), class = question ? number_at(question + 2) : 0;

    if (class != ns_c_in && class != ns_c_chaos && class != ns_c_any)
        return NULL;

    struct dns_message *message = arena_alloc(arena, sizeof(*message));
    const struct dns_answer **end = &message->answers;
    unsigned left = number_at(header + 6);

    message->id = number_at(header);
    message->is_response = flags & IS_RESPONSE;
    message->status = flags & STATUS_BITS;
    message->name = name;
    message->type = number_at(question);
    for (struct dns_answer *answer; left && (answer = take_answer(&reader)); left--) {
        *end = answer;
        end = &answer->next;
    }
    message->is_cut = left || flags & IS_TRUNCATED;
    return message;
}

const char *dns_type_name(uint16_t type, char room[16])
{
    static const struct {
        uint16_t type;
        char name[8];
    } types[] = {
        {1, "A"},     {2, "NS"},     {5, "CNAME"},  {6, "SOA"},    {12, "PTR"},    {13, "HINFO"},
        {15, "MX"},   {16, "TXT"},   {28, "AAAA"},  {33, "SRV"},   {35, "NAPTR"},  {39, "DNAME"},
        {43, "DS"},   {44, "SSHFP"}, {46, "RRSIG"}, {47, "NSEC"},  {48, "DNSKEY"}, {50, "NSEC3"},
        {52, "TLSA"}, {64, "SVCB"},  {65, "HTTPS"}, {251, "IXFR"}, {252, "AXFR"},  {255, "ANY"},
        {256, "URI"}, {257, "CAA"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (types[i].type == type)
            return types[i].name;
    snprintf(room, 16, "TYPE%u", type);
    return room;
}

const char *dns_status_name(uint8_t status, char room[16])
{
    static const char names[][10] = {"NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN",
                                     "NOTIMP",  "REFUSED", "YXDOMAIN", "YXRRSET",
                                     "NXRRSET", "NOTAUTH", "NOTZONE"};

    if (status < ARRAY_SIZE(names))
        return names[status];
    snprintf(room, 16, "RCODE%u", status);
    return room;
}
