#include "decode/uses.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <netinet/in.h>

#include "abi/subcalls.h"
#include "base/alloc.h"
#include "base/path.h"
#include "decode/decoding.h"
#include "model/injected.h"
#include "model/request.h"

#define RECEIVES (ROLE_READS | ROLE_RECEIVES_MESSAGES)
#define SENDS (ROLE_WRITES | ROLE_SENDS_MESSAGES)

void socket_address_set(struct socket_address *address, uint16_t family, const uint8_t *host,
                        uint16_t port)
{
    static const uint8_t mapped[12] = {[10] = 0xff, 0xff};

    if (family == AF_INET6 && memcmp(host, mapped, sizeof(mapped)) == 0)
        return socket_address_set(address, AF_INET, host + sizeof(mapped), port);
    *address = (struct socket_address){.family = family, .port = port};
    memcpy(address->host, host, family == AF_INET ? 4 : 16);
}

void socket_address_set_path(struct socket_address *address, const void *path, size_t length)
{
    *address = (struct socket_address){
        .family = AF_UNIX, .path_length = (uint8_t)MIN(length, sizeof(address->path) - 1)};
    memcpy(address->path, path, address->path_length);
}

bool socket_address_of(const struct value *value, struct socket_address *address)
{
    if (!value_field(value, "sa_family"))
        return false;

    const struct value *path = value_field(value, "sun_path");
    const struct value *port = value_field(value, "sin_port") ?: value_field(value, "sin6_port");
    const struct value *host = value_field(value, "sin_addr") ?: value_field(value, "sin6_addr");

    if (path && (path->kind == VALUE_PATH || path->kind == VALUE_STRING))
        socket_address_set_path(address, path->bytes, path->count);
    else if (port && host && host->kind == VALUE_IP_ADDRESS && host->count % 12 == 4)
        socket_address_set(address, host->count == 4 ? AF_INET : AF_INET6, host->bytes,
                           (uint16_t)port->raw);
    else
        return false;
    return true;
}

/* What could not be read at entry may come with the exit, and a long exit comes before itself. */
static const struct chunk *find_chunk(const struct operation *call, enum chunk_kind kind,
                                      enum chunk_phase phase, uint64_t address)
{
    const struct record *records[] = {&call->enter->header, (const struct record *)call->exit};

    for (size_t i = 0; i < ARRAY_SIZE(records) && records[i]; i++)
        FOR_EACH_CHUNK(chunk, records[i])
            if (chunk->kind == kind && chunk->phase == phase && chunk->address == address &&
                chunk->status == CHUNK_COMPLETE)
                return chunk;
    return NULL;
}

static bool name_descriptor(const struct operation *call, enum chunk_phase phase, int fd,
                            struct decoded_descriptor *descriptor)
{
    const struct chunk *chunk = find_chunk(call, CHUNK_DESCRIPTOR, phase, (uint64_t)fd);

    return chunk && descriptor_unpack(chunk_data(chunk), chunk->length, descriptor);
}

static struct call_use *add_use(struct call_uses *uses)
{
    if (UNLIKELY(uses->count == uses->capacity))
        uses->list = xrealloc(uses->list, uses->capacity += 16, sizeof(*uses->list));
    uses->list[uses->count] = (struct call_use){.fd = -1};
    return &uses->list[uses->count++];
}

static struct call_use *add_descriptor(struct call_uses *uses, const struct operation *call, int fd)
{
    struct call_use *use = add_use(uses);

    use->fd = fd;
    use->is_named = name_descriptor(call, PHASE_ENTRY, fd, &use->descriptor);
    return use;
}

static bool has_succeeded(const struct operation *call)
{
    return call->exit && call->exit->result >= 0 && !(operation_injected(call) & INJECTED_RESULT);
}

static bool has_opened(const struct call_uses *uses, const struct operation *call)
{
    return has_succeeded(call) && !syscall_opens_slot(uses->syscall, call->enter->args);
}

/* A request may keep its success to itself, or count a header with each of its messages. */
static bool hides_bytes(const struct operation *call)
{
    const struct chunk *key = record_find_chunk(&call->enter->header, CHUNK_OPERATION);

    if (!call->exit)
        return operation_skips_success(call);
    return call->exit->result > 0 && call->syscall->roles & ROLE_READS &&
           call->syscall->classes & CLASS_OF_NETWORK && call->syscall->count == NO_ARGUMENT &&
           key && key->length >= sizeof(struct request_entry) &&
           ((const struct request_entry *)chunk_data(key))->ioprio & IORING_RECV_MULTISHOT;
}

static void take_result(struct call_use *use, const struct operation *call)
{
    use->fd = (int)call->exit->result;
    use->is_named = name_descriptor(call, PHASE_EXIT, use->fd, &use->descriptor);
    use->is_new = true;
}

static void add_path(struct call_uses *uses, const struct operation *call, unsigned place,
                     unsigned index)
{
    const uint64_t *args = call->enter->args;
    const struct syscall *syscall = uses->syscall;
    const struct chunk *typed = find_chunk(call, CHUNK_STRING, PHASE_ENTRY, args[place]);
    int start = syscall->directories[place] < 0 ? AT_FDCWD : (int)args[syscall->directories[place]];
    const char *name = typed && typed->length ? chunk_data(typed) : "";
    struct text *path = &uses->paths[index];
    struct decoded_descriptor directory;

    if (!args[place] || (typed && !*name)) {
        if (start >= 0)
            add_descriptor(uses, call, start);
        return;
    }
    if (syscall->path_uses[index] & USES_DEVICE && *name != '/')
        return;

    struct call_use *use = add_use(uses);

    use->needs = syscall->path_uses[index];
    if (syscall->roles & ROLE_OPENS_PATH && has_opened(uses, call))
        take_result(use, call);
    if (!typed)
        return;
    use->path = path;
    path->length = 0;
    if (*name != '/') {
        if (!name_descriptor(call, PHASE_ENTRY, start, &directory) ||
            directory.info.kind != DESCRIPTOR_PATH || directory.info.flags & DESCRIPTOR_CUT)
            return text_add_bytes(path, name, typed->length);
        text_add_bytes(path, directory.text, directory.text_length);
    }
    path_append(path, name, typed->length);
}

static int find_argument(const struct syscall *syscall, const char *name)
{
    for (const struct syscall_argument *each = syscall_arguments(syscall); each->size; each++)
        if (each->index < SYSCALL_ARGS && strcmp(syscall_argument_name(each), name) == 0)
            return each->index;
    return NO_ARGUMENT;
}

/* A subcall has its arguments in one struct. */
static const struct value *decode_arguments(struct call_uses *uses, const struct item *item)
{
    const struct value *first = decode_call(uses->decoder, item)->arguments;

    if (uses->syscall == item->operation->syscall)
        return first;
    return first && first->next && first->next->kind == VALUE_STRUCT ? first->next->children : NULL;
}

static const struct value *find_address(const struct value *first)
{
    FOR_EACH_VALUE(value, first) {
        if (value_field(value, "sa_family"))
            return value;
        if (value_field(value, "msg_name"))
            return value_field(value, "msg_name");
    }
    return NULL;
}

static bool only_peeks(struct call_uses *uses, const struct item *item)
{
    if (uses->syscall == item->operation->syscall) {
        int place = find_argument(uses->syscall, "flags");

        return place != NO_ARGUMENT && item->operation->enter->args[place] & MSG_PEEK;
    }
    FOR_EACH_VALUE(value, decode_arguments(uses, item))
        if (strcmp(value->name, "flags") == 0)
            return value->raw & MSG_PEEK;
    return false;
}

/* The only use so far becomes that of the first message. */
static void add_messages(struct call_uses *uses, const struct item *item, int64_t count)
{
    const struct call_use socket = uses->list[0];
    int64_t found = 0;

    FOR_EACH_VALUE(argument, decode_arguments(uses, item)) {
        FOR_EACH_VALUE(message, argument->kind == VALUE_ARRAY ? argument->children : NULL) {
            const struct value *length = value_field(message, "msg_len");

            if (!found)
                uses->list[0].address =
                    value_field(message, "msg_hdr") ? find_address(message->children) : NULL;
            if (!length || found >= count)
                break;

            struct call_use *use = found++ ? add_use(uses) : uses->list;

            *use = socket;
            use->address = find_address(message->children);
            use->bytes = length->raw;
        }
    }
    uses->lacks_bytes = found < count;
}

static bool is_stream(const struct socket_info *socket)
{
    return (socket->protocol == IPPROTO_TCP && socket->remote_port) ||
           strcmp(socket->protocol_name, "UNIX-STREAM") == 0;
}

static void add_open_file(struct call_uses *uses, const struct item *item, int fd)
{
    const struct operation *call = item->operation;
    const struct syscall *syscall = uses->syscall;
    struct call_use *use = add_descriptor(uses, call, fd);
    const struct socket_info *socket = use->is_named ? use->descriptor.socket : NULL;
    bool is_network = syscall->classes & CLASS_OF_NETWORK;
    int64_t result = has_succeeded(call) ? call->exit->result : 0;

    use->reads = syscall->roles & RECEIVES;
    use->writes = !use->reads && syscall->roles & SENDS;
    if (!use->reads && !use->writes) {
        if (socket && is_network && find_argument(syscall, "uservaddr") != NO_ARGUMENT)
            use->address = find_address(decode_arguments(uses, item));
        uses->accepts = is_network && syscall->roles & ROLE_OPENS;
        if (uses->accepts && has_opened(uses, call))
            take_result(add_use(uses), call);
        return;
    }
    if (UNLIKELY(call->kind == OPERATION_REQUEST) && hides_bytes(call)) {
        uses->lacks_bytes = true;
        result = 0;
    }
    if (syscall->roles & ROLE_READS && syscall->roles & ROLE_WRITES) {
        use->bytes = (uint64_t)result;
        use = add_descriptor(uses, call, (int)call->enter->args[syscall->target]);
        use->writes = true;
        use->bytes = (uint64_t)result;
        return;
    }
    if (syscall->roles & (ROLE_READS | ROLE_WRITES)) {
        use->bytes = (uint64_t)result;
        if (socket && is_network && !is_stream(socket))
            use->address = find_address(decode_arguments(uses, item));
    } else if (syscall->count == NO_ARGUMENT) {
        add_messages(uses, item, result);
    } else if (has_succeeded(call)) {
        use->bytes = call->enter->args[syscall->count];
    }
    if (result && is_network && uses->list->reads && only_peeks(uses, item))
        for (size_t i = 0; i < uses->count; i++)
            uses->list[i].bytes = 0;
}

/* A subcall has the roles of the call of its name. Two lack an address, and so a suffix. */
static const struct syscall *find_twin(const struct record_enter *enter)
{
    static const char *const suffixes[] = {"", "to", "from"};
    const struct syscall *twin = NULL;
    char buffer[32], name[40];

    for (size_t i = 0; i < ARRAY_SIZE(suffixes) && !twin; i++) {
        snprintf(name, sizeof(name), "%s%s", selectable_name(enter, "", buffer), suffixes[i]);
        twin = syscall_find(ABI_NATIVE, syscall_number(ABI_NATIVE, name));
    }
    return twin;
}

void call_uses_find(struct call_uses *uses, const struct item *item)
{
    const struct operation *call = item->operation;
    const struct syscall *syscall = uses->syscall = call->syscall;

    uses->count = uses->read = uses->written = 0;
    uses->lacks_bytes = uses->accepts = false;
    if (!syscall)
        return;
    if (UNLIKELY(syscall->roles & ROLE_MULTIPLEXES)) {
        const struct chunk *first = record_find_chunk(&call->enter->header, CHUNK_DESCRIPTOR);

        uses->syscall = find_twin(call->enter);
        if (uses->syscall && uses->syscall->file != NO_ARGUMENT)
            add_open_file(uses, item, first ? (int)first->address : -1);
    } else if (syscall->path_arguments) {
        for (unsigned place = 0, index = 0; place < SYSCALL_ARGS && index < 2; place++)
            if (syscall->path_arguments >> place & 1 &&
                syscall->directories[place] != NOT_LOOKED_UP)
                add_path(uses, call, place, index++);
    } else if (syscall->file != NO_ARGUMENT &&
               !(syscall->roles & (ROLE_POLLS | ROLE_CLOSES_RANGE)) &&
               (int)call->enter->args[syscall->file] >= 0) {
        add_open_file(uses, item, (int)call->enter->args[syscall->file]);
    }
    for (const struct call_use *use = uses->list; use < uses->list + uses->count; use++)
        *(use->reads ? &uses->read : &uses->written) += use->bytes;
}

void call_uses_init(struct call_uses *uses, struct decoders *decoders)
{
    *uses = (struct call_uses){
        .decoder = decoders_for_calls(
            decoders, &(struct decode_options){.verbose = true, .array_limit = MAX_MESSAGES}),
    };
    add_use(uses);
}

void call_uses_destroy(struct call_uses *uses)
{
    free(uses->list);
    for (size_t i = 0; i < ARRAY_SIZE(uses->paths); i++)
        text_free(&uses->paths[i]);
}
