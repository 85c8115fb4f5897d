/*
 * Any registers and captured bytes, through the decoder and the formats that spell its values.
 * The input is a struct setting, and then the memory that small addresses point into.
 */
#include <linux/netlink.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "abi/nodes.h"
#include "abi/table.h"
#include "decode/call.h"
#include "format/dns.h"
#include "format/perf.h"
#include "format/strace/printer.h"
#include "record/chunks.h"
#include "record/netlink.h"

enum {
    CALLS_PER_INPUT = 16,
    NARROW_MASK = 0x3ff,
    WITH_REQUESTS = 0x80, /* in `wide`: the calls are ioctl, with requests that have names */
};

struct setting {
    uint8_t abi, verbose, no_deref, string_limit, array_limit, wide, status, split;
    uint16_t number;
    uint64_t values[SYSCALL_ARGS + 1]; /* the result is last */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint64_t value_of(const struct setting *setting, int index)
{
    return setting->values[index] & (setting->wide >> index & 1 ? UINT64_MAX : NARROW_MASK);
}

static void add_chunks(struct text *record, const struct setting *setting, uint8_t phase,
                       const uint8_t *memory, uint32_t size)
{
    uint32_t split = MIN(setting->split, size);
    uint8_t status = setting->status % 3;

    record_add_chunk(record, (struct chunk){CHUNK_MEMORY, phase, CHUNK_CUT, 0, split, 0}, memory);
    record_add_chunk(record, (struct chunk){CHUNK_MEMORY, phase, status, 0, size - split, split},
                     memory + split);
    record_add_chunk(record, (struct chunk){CHUNK_OPERATION, .length = split}, memory);
    for (int i = 0; i <= SYSCALL_ARGS; i++) {
        uint64_t address = value_of(setting, i);

        record_add_chunk(record, (struct chunk){CHUNK_STRING, phase, status, 0, split, address},
                         memory);
        record_add_chunk(record, (struct chunk){CHUNK_DESCRIPTOR, phase, 0, 0, split, address},
                         memory);
    }
}

static void spell(const struct decoded_call *call, const struct value *first,
                  const struct setting *setting, struct text *text)
{
    struct strace_printer printer = {
        .text = text,
        .style =
            &(struct strace_style){.constants = setting->verbose / 4 % 3, .descriptors = UINT8_MAX},
        .call = call,
        .abi = setting->abi,
        .verbose = setting->verbose & 1};

    FOR_EACH_VALUE(value, first) {
        text->length = 0;
        strace_add_value(&printer, value);
        perf_add_value(text, value, (struct perf_style){0});
    }
}

/* No mutation would find the numbers of most requests. */
static void make_request(struct operation *call, struct record_enter *enter, unsigned index)
{
    const struct constant_set *requests = constant_set_find(enter->abi, "ioctl_request");

    if (!requests)
        return;
    for (int number = 0; !syscall_has_role(call->syscall, ROLE_CONTROLS_DEVICE); number++)
        call->syscall = syscall_find(enter->abi, number);
    enter->args[1] =
        catalog_entries[requests->catalog_first + index % requests->catalog_count].value;
}

static void decode_calls(struct call_decoder *decoder, const struct setting *setting,
                         const uint8_t *memory, uint32_t size)
{
    struct text enter = {0}, exit = {0}, text = {0};
    struct record_enter *entered = record_begin(&enter, RECORD_ENTER);
    struct record_exit *exited = record_begin(&exit, RECORD_EXIT);

    entered->abi = setting->abi;
    for (int i = 0; i < SYSCALL_ARGS; i++)
        entered->args[i] = value_of(setting, i);
    exited->result = (int64_t)value_of(setting, SYSCALL_ARGS);
    add_chunks(&enter, setting, PHASE_ENTRY, memory, size);
    add_chunks(&exit, setting, PHASE_EXIT, memory + (size > 0), size - (size > 0));
    for (int i = 0; i < 2 * CALLS_PER_INPUT; i++) {
        int32_t number = (setting->number + i / 2) % (SYSCALL_NUMBERS + REQUEST_CODES);
        struct operation call = {
            .syscall = syscall_find(setting->abi, number < SYSCALL_NUMBERS
                                                      ? number
                                                      : number - SYSCALL_NUMBERS + FIRST_REQUEST),
            .enter = RECORD_AS(enter, enter.data),
            .exit = i % 2 ? RECORD_AS(exit, exit.data) : NULL,
        };

        if (setting->wide & WITH_REQUESTS)
            make_request(&call, (struct record_enter *)call.enter,
                         setting->number + (unsigned)i / 2);

        const struct decoded_call *decoded =
            decode_call(decoder, &(struct item){.operation = &call});

        if (!decoded->name || !decoded->result != !call.exit)
            abort();
        spell(decoded, decoded->arguments, setting, &text);
        spell(decoded, decoded->result, setting, &text);
        spell(decoded, decoded->detail, setting, &text);
    }

    struct record_signal signal = {.header = {.size = sizeof(signal), .type = RECORD_SIGNAL},
                                   .abi = setting->abi};

    memcpy(signal.info, memory, MIN(size, sizeof(signal.info)));
    spell(NULL, decode_signal(decoder, &(struct item){.record = &signal.header}), setting, &text);
    text_free(&enter);
    text_free(&exit);
    text_free(&text);
}

static void read_as_dns(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct text text = {0};
    const struct dns_message *message = dns_parse(&arena, data, size);

    if (message) {
        format_dns(&text, message);
        json_add_dns(&text, message);
    }
    text_free(&text);
    arena_free(&arena);
}

/* Random lengths would never nest. Each step is a type, and a length that may stand for a list. */
static void add_attributes(struct text *message, const uint8_t **data, const uint8_t *end,
                           int depth)
{
    while (end - *data >= 2 && **data != UINT8_MAX) {
        size_t start = message->length, length = MIN((*data)[1], (size_t)(end - *data - 2));
        struct nlattr header = {.nla_type = **data};
        bool is_list = (*data)[1] & 0x80 && depth < STRUCT_DEPTH_LIMIT * 2;

        *data += 2;
        text_add_bytes(message, &header, sizeof(header));
        if (is_list) {
            add_attributes(message, data, end, depth + 1);
        } else {
            text_add_bytes(message, *data, length);
            *data += length;
        }
        header.nla_len = (uint16_t)(message->length - start);
        memcpy(message->data + start, &header, sizeof(header));
        text_add_repeated(message, 0, -message->length & 3);
    }
    *data += *data < end;
}

/* The setting also gives the protocol, the type, the size of the header and that of a hole. */
static void send_as_netlink(struct call_decoder *decoder, const struct setting *setting,
                            const uint8_t *data, size_t size)
{
    static const struct netlink_family families[] = {
        {17, "ethtool"}, {18, "nl80211"}, {19, "devlink"}, {20, "wireguard"}, {21, "\033\"/*"}};
    struct {
        struct descriptor_info info;
        struct socket_info socket;
    } fd = {{.kind = DESCRIPTOR_SOCKET}, {.family = AF_NETLINK, .protocol = setting->wide % 22}};
    struct nlmsghdr header = {.nlmsg_type = setting->number, .nlmsg_flags = setting->no_deref};
    struct text message = {0}, record = {0}, text = {0};
    const uint8_t *attributes = data + MIN(setting->split, size);

    text_add_bytes(&message, &header, sizeof(header));
    text_add_bytes(&message, data, (size_t)(attributes - data));
    add_attributes(&message, &attributes, data + size, 0);
    header.nlmsg_len = (uint32_t)message.length;
    memcpy(message.data, &header, sizeof(header));

    struct record_enter *enter = record_begin(&record, RECORD_ENTER);
    uint32_t present = header.nlmsg_len - MIN(setting->status, header.nlmsg_len);

    enter->abi = setting->abi % ABI_COUNT;
    enter->args[1] = 0x1000;
    enter->args[2] = header.nlmsg_len;

    struct operation call = {.syscall =
                                 syscall_find(enter->abi, syscall_number(enter->abi, "sendto"))};

    record_add_chunk(&record, (struct chunk){CHUNK_DESCRIPTOR, .length = sizeof(fd)}, &fd);
    record_add_chunk(&record, (struct chunk){CHUNK_NETLINK_FAMILIES, .length = sizeof(families)},
                     families);
    record_add_chunk(&record,
                     (struct chunk){CHUNK_MEMORY, PHASE_ENTRY, CHUNK_FAULTED, 0, present, 0x1000},
                     message.data);
    call.enter = RECORD_AS(enter, record.data);

    const struct decoded_call *decoded = decode_call(decoder, &(struct item){.operation = &call});

    spell(decoded, decoded->arguments, setting, &text);
    text_free(&message);
    text_free(&record);
    text_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct setting setting;

    read_as_dns(data, size);
    if (size < sizeof(setting))
        return 0;
    memcpy(&setting, data, sizeof(setting));
    setting.abi %= ABI_COUNT + 1;

    struct call_decoder *decoder =
        call_decoder_new(&(struct decode_options){.verbose = setting.verbose & 1,
                                                  .no_deref = setting.no_deref == 2,
                                                  .for_strace = setting.verbose & 2,
                                                  .string_limit = setting.string_limit,
                                                  .array_limit = setting.array_limit});

    decode_calls(decoder, &setting, data + sizeof(setting), (uint32_t)(size - sizeof(setting)));
    send_as_netlink(decoder, &setting, data + sizeof(setting), size - sizeof(setting));
    call_decoder_free(decoder);
    return 0;
}
