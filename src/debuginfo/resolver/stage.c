#include "debuginfo/resolver.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "debuginfo/resolver/kernel.h"
#include "debuginfo/resolver/user_frames.h"

struct resolver {
    struct relay relay;
    bool keep_callchains;
    struct object_cache objects;
    struct processes processes;
    struct kernel kernel;
    struct stack_cache stacks;
    struct map sampled_types; /* events that may well interrupt tracing code */
    struct walk walk;
    struct text record, frames, callchain;
};

/* The chunks of a record that make up its stack; each may be NULL. */
struct captured {
    const struct chunk *kernel, *user, *registers, *stack, *depth, *frames;
    bool wants_symbols;
};

static struct captured find_captured(const struct record *record)
{
    struct captured found = {0};

    FOR_EACH_CHUNK(chunk, record) {
        switch (chunk->kind) {
        case CHUNK_KERNEL_CALLCHAIN:
            found.kernel = chunk;
            break;
        case CHUNK_USER_CALLCHAIN:
            found.user = chunk;
            break;
        case CHUNK_USER_REGISTERS:
            found.registers = chunk;
            break;
        case CHUNK_USER_STACK:
            found.stack = chunk;
            break;
        case CHUNK_STACK_DEPTH:
            found.depth = chunk;
            break;
        case CHUNK_FRAMES:
            found.frames = chunk;
            break;
        default:
            found.wants_symbols |= chunk->kind == CHUNK_SYMBOL && chunk->length == 0;
        }
    }
    return found;
}

static void add_chunk(struct resolver *resolver, enum chunk_kind kind, bool is_cut,
                      const void *data, size_t length)
{
    struct chunk header = {.kind = (uint8_t)kind,
                           .status = is_cut ? CHUNK_CUT : CHUNK_COMPLETE,
                           .length = (uint32_t)length};

    record_add_chunk(&resolver->record, header, data);
}

/*
 * At a function's first instruction on aarch64, its caller is only in the link register, and the
 * kernel's walk of the frame pointers skips it.
 */
static const uint64_t *with_caller(struct resolver *resolver, const struct chunk *callchain,
                                   size_t *count)
{
    const uint64_t *addresses = chunk_data(callchain);
    uint64_t caller = callchain->address;

    *count = callchain->length / sizeof(*addresses);
    if (!caller || *count < 2 || caller == addresses[1])
        return addresses;

    struct frame top = kernel_name(&resolver->kernel, addresses[0], false);

    if (!top.symbol || top.symbol_offset || !kernel_name(&resolver->kernel, caller, true).symbol)
        return addresses;
    resolver->callchain.length = 0;
    text_add_bytes(&resolver->callchain, addresses, sizeof(*addresses));
    text_add_bytes(&resolver->callchain, &caller, sizeof(caller));
    text_add_bytes(&resolver->callchain, addresses + 1, (*count - 1) * sizeof(*addresses));
    ++*count;
    return (const uint64_t *)resolver->callchain.data;
}

/* Packs up to `*room` frames, and lowers that. Returns whether some are missing. */
static bool add_kernel_frames(struct resolver *resolver, const struct record *record,
                              const struct chunk *callchain, size_t *room)
{
    size_t count;
    const uint64_t *addresses = with_caller(resolver, callchain, &count);
    bool is_sample = record->type == RECORD_EVENT &&
                     map_get(&resolver->sampled_types, RECORD_AS(event, record)->type_id);
    size_t first = is_sample ? 0 : kernel_count_own_frames(&resolver->kernel, addresses, count);
    size_t end = first;

    for (; end < count && addresses[end] && *room; end++)
        *room -= kernel_pack_frames(&resolver->kernel, addresses[end], end > 0, *room,
                                    &resolver->frames);
    if (resolver->keep_callchains)
        add_chunk(resolver, CHUNK_KERNEL_CALLCHAIN, callchain->status != CHUNK_COMPLETE,
                  addresses + first, (end - first) * sizeof(*addresses));
    return callchain->status != CHUNK_COMPLETE;
}

static void add_stack(struct resolver *resolver, const struct record *record,
                      const struct captured *captured, const struct walker *walker)
{
    uint64_t asked = captured->depth ? captured->depth->address : 0;
    bool is_limited = asked && asked <= MAX_FRAMES;
    size_t room = is_limited ? asked : MAX_FRAMES;
    struct walk *walk = &resolver->walk;
    bool is_cut = false;

    resolver->frames.length = 0;
    if (captured->kernel)
        is_cut = add_kernel_frames(resolver, record, captured->kernel, &room);
    walk->wanted = room;
    walk->count = 0;
    walk->is_cut = false;
    if (room && captured->registers && (captured->stack || !captured->user))
        unwind_copy(walker, captured->registers, captured->stack, walk);
    else if (room && captured->user)
        unwind_callchain(walker, captured->user, walk);

    bool is_full = !room || user_frames_pack(&resolver->stacks, walker, walk, room, record->time,
                                             &resolver->frames);

    is_cut = is_full ? !is_limited : is_cut || walk->is_cut;
    if (resolver->keep_callchains && walk->count)
        add_chunk(resolver, CHUNK_USER_CALLCHAIN, is_cut, walk->addresses,
                  walk->count * sizeof(*walk->addresses));
    add_chunk(resolver, CHUNK_FRAMES, is_cut, resolver->frames.data, resolver->frames.length);
}

static void add_symbol(struct resolver *resolver, const struct record *record, struct chunk header,
                       const struct walker *walker)
{
    struct frame frame = kernel_has_address(&resolver->kernel, header.address)
                             ? kernel_name(&resolver->kernel, header.address, false)
                             : user_frames_name(walker, header.address, record->time);

    resolver->frames.length = 0;
    frame_pack(&resolver->frames, &frame);
    header.length = (uint32_t)resolver->frames.length;
    record_add_chunk(&resolver->record, header, resolver->frames.data);
}

static bool is_raw_stack(const struct chunk *chunk)
{
    return chunk->kind >= CHUNK_KERNEL_CALLCHAIN && chunk->kind <= CHUNK_USER_STACK;
}

static const struct record *resolve(struct resolver *resolver, const struct record *record)
{
    struct captured captured = find_captured(record);
    bool has_stack = !captured.frames && (captured.kernel || captured.user || captured.registers);

    if (!has_stack && !captured.wants_symbols)
        return record;

    const struct walker walker = {
        .processes = &resolver->processes,
        .process = map_get(&resolver->processes.by_pid, record->pid),
        .in_syscall = record->type == RECORD_ENTER,
    };

    resolver->record.length = 0;
    text_add_bytes(&resolver->record, record, record_fixed_size[record->type]);
    record_in(&resolver->record)->size = record_fixed_size[record->type];
    FOR_EACH_CHUNK(chunk, record) {
        if (chunk->kind == CHUNK_SYMBOL && chunk->length == 0 &&
            resolver->record.length < RECORD_MAX_SIZE / 2)
            add_symbol(resolver, record, *chunk, &walker);
        else if (!has_stack || !is_raw_stack(chunk))
            record_add_chunk(&resolver->record, *chunk, chunk_data(chunk));
    }
    if (has_stack)
        add_stack(resolver, record, &captured, &walker);
    return resolver->record.length <= RECORD_MAX_SIZE ? record_in(&resolver->record) : record;
}

static void take_session(struct resolver *resolver, const struct record_session *session)
{
    struct utsname system;

    if (resolver->objects.live)
        return;
    resolver->objects.wall_offset = session->wall_offset;
    resolver->objects.same_host =
        uname(&system) == 0 && strcmp(system.nodename, session->host) == 0;
    snprintf(resolver->kernel.release, sizeof(resolver->kernel.release), "%s", session->kernel);
}

static void accept_record(struct stage *stage, const struct record *record)
{
    struct resolver *resolver = CONTAINER_OF(stage, struct resolver, relay.stage);

    switch (record->type) {
    case RECORD_SESSION:
        take_session(resolver, RECORD_AS(session, record));
        break;
    case RECORD_TASK:
        processes_take_task(&resolver->processes, record);
        break;
    case RECORD_MAPPING:
        if (record->flags & MAPPING_KERNEL)
            kernel_take_mapping(&resolver->kernel, record);
        else
            processes_take_mapping(&resolver->processes, record);
        break;
    case RECORD_EVENT_TYPE:
        if (RECORD_AS(event_type, record)->kind == EVENT_SAMPLE)
            map_put(&resolver->sampled_types, RECORD_AS(event_type, record)->id, resolver);
        break;
    default:
        if (record->size > record_fixed_size[record->type])
            record = resolve(resolver, record);
    }
    resolver->relay.next->accept(resolver->relay.next, record);
}

static bool tick(struct stage *stage, uint64_t now)
{
    struct resolver *resolver = CONTAINER_OF(stage, struct resolver, relay.stage);

    processes_tick(&resolver->processes, now);
    object_cache_tick(&resolver->objects);
    return relay_tick(stage, now);
}

static void free_resolver(struct stage *stage)
{
    struct resolver *resolver = CONTAINER_OF(stage, struct resolver, relay.stage);

    stack_cache_free(&resolver->stacks);
    kernel_free(&resolver->kernel);
    processes_free(&resolver->processes);
    object_cache_free(&resolver->objects);
    map_free(&resolver->sampled_types, NULL);
    text_free(&resolver->record);
    text_free(&resolver->frames);
    text_free(&resolver->callchain);
    relay_free(stage);
}

struct stage *resolver_new(const struct resolver_options *options, struct stage *next)
{
    struct resolver *resolver = xcalloc(1, sizeof(*resolver));

    resolver->relay = (struct relay){{accept_record, tick, relay_finish, free_resolver}, next};
    resolver->keep_callchains = options->keep_callchains;
    resolver->objects.settings.symfs = options->symfs;
    resolver->objects.settings.source_lines = options->source_lines;
    resolver->objects.live = options->live;
    if (options->live)
        resolver->objects.wall_offset = (int64_t)(clock_read(CLOCK_REALTIME) - clock_now());
    resolver->processes.objects = resolver->kernel.objects = &resolver->objects;
    return &resolver->relay.stage;
}
