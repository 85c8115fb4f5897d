#include "debuginfo/resolver.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "debuginfo/resolver/interpreted.h"
#include "debuginfo/resolver/kernel.h"
#include "debuginfo/resolver/user_frames.h"

struct resolver {
    bool keep_callchains;
    struct space_context context;
    struct kernel_symbols kernel;
    struct stack_cache stacks;
    struct map sampled_types; /* events that may well interrupt tracing code */
    struct callchain chain;
    struct frame_merger merger;
    struct text record, frames, callchain;
};

/* The chunks of a record that make up its stack; each may be NULL. */
struct stack_chunks {
    const struct chunk *kernel, *user, *registers, *stack, *depth, *frames;
    const struct chunk *interpreted, *returns, *goroutine;
    bool wants_symbols;
};

static struct stack_chunks find_captured(const struct record *record)
{
    struct stack_chunks found = {0};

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
        case CHUNK_PYTHON_STACK:
            found.interpreted = chunk;
            break;
        case CHUNK_GOROUTINE_STACK:
            found.goroutine = chunk;
            break;
        case CHUNK_RETURN_ADDRESSES:
            found.returns = found.returns ?: chunk;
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
                      const struct stack_chunks *captured, const struct stack_owner *owner)
{
    uint64_t asked = captured->depth ? captured->depth->address : 0;
    bool is_limited = asked && asked <= MAX_FRAMES;
    size_t room = is_limited ? asked : MAX_FRAMES;
    struct callchain *chain = &resolver->chain;
    bool is_cut = false;

    resolver->frames.length = 0;
    if (captured->kernel)
        is_cut = add_kernel_frames(resolver, record, captured->kernel, &room);

    bool is_interpreted = room && merger_read(&resolver->merger, owner, captured->interpreted);
    size_t start = resolver->frames.length;

    /* It takes one more frame to tell where the last one ends. */
    chain->wanted = MIN(room + is_interpreted, MAX_FRAMES);
    chain->count = 0;
    chain->is_cut = false;
    chain->returns = captured->returns;
    chain->left_stack = captured->goroutine;
    if (room && captured->registers && (captured->stack || !captured->user))
        unwind_copy(owner, captured->registers, captured->stack, chain);
    else if (room && captured->user)
        unwind_callchain(owner, captured->user, chain);

    struct packed_stack native = {.is_full = !room};

    if (room)
        native = user_frames_pack(&resolver->stacks, owner, chain, room, &resolver->frames);

    bool is_full = native.is_full;

    if (is_interpreted) {
        is_full = merger_apply(&resolver->merger, chain, room, &resolver->frames, start);
        is_cut |= resolver->merger.stack.is_cut;
    } else if (native.loop) {
        explain_missing_frames(owner, native.loop);
    }
    is_cut = is_full ? !is_limited : is_cut || chain->is_cut;
    if (resolver->keep_callchains && chain->count)
        add_chunk(resolver, CHUNK_USER_CALLCHAIN, is_cut, chain->addresses,
                  chain->count * sizeof(*chain->addresses));
    add_chunk(resolver, CHUNK_FRAMES, is_cut, resolver->frames.data, resolver->frames.length);
}

/* A symbol that has a name already is replaced only by one with a source line. */
static void add_symbol(struct resolver *resolver, const struct chunk *recorded,
                       const struct stack_owner *owner)
{
    struct chunk header = *recorded;
    struct frame frame = kernel_has_address(&resolver->kernel, header.address)
                             ? kernel_name(&resolver->kernel, header.address, false)
                             : user_frames_name(owner, header.address);

    if (recorded->length && !(frame.file && *frame.file))
        return record_add_chunk(&resolver->record, header, chunk_data(recorded));
    resolver->frames.length = 0;
    frame_pack(&resolver->frames, &frame);
    header.length = (uint32_t)resolver->frames.length;
    record_add_chunk(&resolver->record, header, resolver->frames.data);
}

static bool lacks_source_line(const struct record *record)
{
    const struct chunk *symbol = record_find_chunk(record, CHUNK_SYMBOL);
    struct frame frame;

    return symbol && frame_next(symbol, &(size_t){0}, &frame) && !*frame.file;
}

static bool is_raw_stack(const struct chunk *chunk)
{
    return (chunk->kind >= CHUNK_KERNEL_CALLCHAIN && chunk->kind <= CHUNK_USER_STACK) ||
           (chunk->kind >= CHUNK_PYTHON_STACK && chunk->kind <= CHUNK_GOROUTINE_STACK);
}

static const struct record *resolve(struct resolver *resolver, struct address_space *space,
                                    const struct record *record)
{
    struct stack_chunks captured = find_captured(record);
    bool has_stack = !captured.frames && (captured.kernel || captured.user || captured.registers);
    bool adds_lines = resolver->context.dsos.settings.source_lines && lacks_source_line(record);

    if (!has_stack && !captured.wants_symbols && !adds_lines)
        return record;

    const struct stack_owner owner = {
        space, record->time, record->type == RECORD_ENTER && !record_is_of_function(record),
        record->pid == record->tid, record->type == RECORD_SIGNAL};

    resolver->record.length = 0;
    text_add_bytes(&resolver->record, record, record_fixed_size[record->type]);
    record_in(&resolver->record)->size = record_fixed_size[record->type];
    FOR_EACH_CHUNK(chunk, record) {
        if (chunk->kind == CHUNK_SYMBOL && (chunk->length == 0 || adds_lines) &&
            resolver->record.length < RECORD_MAX_SIZE / 2)
            add_symbol(resolver, chunk, &owner);
        else if (!has_stack || !is_raw_stack(chunk))
            record_add_chunk(&resolver->record, *chunk, chunk_data(chunk));
    }
    if (has_stack)
        add_stack(resolver, record, &captured, &owner);
    return resolver->record.length <= RECORD_MAX_SIZE ? record_in(&resolver->record) : record;
}

static void take_session(struct resolver *resolver, const struct record_session *session)
{
    struct utsname system;

    if (resolver->context.dsos.live)
        return;
    resolver->context.dsos.wall_offset = session->wall_offset;
    resolver->context.dsos.same_host =
        uname(&system) == 0 && strcmp(system.nodename, session->host) == 0;
    snprintf(resolver->kernel.release, sizeof(resolver->kernel.release), "%s", session->kernel);
}

const struct record *resolver_resolve(struct resolver *resolver, struct address_space *space,
                                      const struct record *record)
{
    switch (record->type) {
    case RECORD_SESSION:
        take_session(resolver, RECORD_AS(session, record));
        return record;
    case RECORD_MAPPING:
        if (record->flags & MAPPING_KERNEL)
            kernel_take_mapping(&resolver->kernel, record);
        return record;
    case RECORD_MAPPINGS_LOST:
        resolver->context.lost_until =
            MAX(resolver->context.lost_until, RECORD_AS(mappings_lost, record)->until);
        stack_cache_free(&resolver->stacks);
        return record;
    case RECORD_EVENT_TYPE:
        if (RECORD_AS(event_type, record)->kind == EVENT_SAMPLE)
            map_put(&resolver->sampled_types, RECORD_AS(event_type, record)->id, resolver);
        return record;
    default:
        return record->size > record_fixed_size[record->type] ? resolve(resolver, space, record)
                                                              : record;
    }
}

struct space_context *resolver_context(struct resolver *resolver)
{
    return &resolver->context;
}

void resolver_tell_kernel(const struct resolver *resolver, struct record_sink *out)
{
    vma_list_tell(&resolver->kernel.mappings, &(struct record){.flags = MAPPING_KERNEL}, 0, out);
}

void resolver_hold_file(struct resolver *resolver, const struct record *record)
{
    if (!(record->flags & MAPPING_KERNEL) && RECORD_AS(mapping, record)->protection & PROT_EXEC)
        pinned_files_add(&resolver->context.dsos.held, record);
}

void resolver_tick(struct resolver *resolver, uint64_t now)
{
    dso_cache_tick(&resolver->context.dsos, now);
}

void resolver_free(struct resolver *resolver)
{
    stack_cache_free(&resolver->stacks);
    kernel_free(&resolver->kernel);
    merger_free(&resolver->merger);
    map_free(&resolver->context.explained, NULL);
    dso_cache_free(&resolver->context.dsos);
    map_free(&resolver->sampled_types, NULL);
    text_free(&resolver->record);
    text_free(&resolver->frames);
    text_free(&resolver->callchain);
    free(resolver);
}

struct resolver *resolver_new(const struct resolver_options *options)
{
    struct resolver *resolver = xcalloc(1, sizeof(*resolver));
    struct dso_cache *dsos = resolver->kernel.dsos = &resolver->context.dsos;

    resolver->keep_callchains = options->keep_callchains;
    resolver->context.jit_maps = options->jit_maps;
    dsos->settings.symfs = options->symfs;
    dsos->settings.source_lines = options->source_lines;
    dsos->live = options->live;
    if (options->live)
        dsos->wall_offset = (int64_t)(clock_read(CLOCK_REALTIME) - clock_now());
    return resolver;
}
