/*
 * The io_uring requests that are in flight, by their addresses in the kernel. Most have a place in
 * an array, since a hash map would allocate and free for each; it takes those whose place is taken.
 *
 * The kernel names no request when a multishot one completes and goes on. So the map also has an
 * alias for each of those, by ring and user data, of which only `address` and the task count.
 */
#pragma once

#include "open_calls.h"
#include "ring_context.h"

struct request_key {
    uint64_t address, user_data; /* the second is 0 unless the first is a ring */
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, NEAR_REQUESTS);
    __uint(key_size, 4);
    __uint(value_size, sizeof(struct kept_request));
} near_requests SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, FAR_REQUESTS);
    __uint(key_size, sizeof(struct request_key));
    __uint(value_size, sizeof(struct kept_request));
} far_requests SEC(".maps");

INLINE struct kept_request *near_place(uint64_t address)
{
    uint32_t index = (uint32_t)(address * GOLDEN_RATIO >> 40) % NEAR_REQUESTS;

    return bpf_map_lookup_elem(&near_requests, &index);
}

INLINE struct kept_request *find_far(uint64_t address, uint64_t user_data)
{
    return bpf_map_lookup_elem(&far_requests, &(struct request_key){address, user_data});
}

INLINE struct kept_request *find_request(uint64_t address)
{
    struct kept_request *near = near_place(address);

    return near && near->request.address == address ? near : find_far(address, 0);
}

INLINE void free_near(struct kept_request *near)
{
    near->request.task = 0;
    store_release(&near->request.address, 0);
}

/* The sweep may be reading: it passes over a request without a task. */
INLINE void copy_request(struct kept_request *to, const struct kept_request *from)
{
    uint64_t size = from->request.record.enter.header.size;

    __builtin_memcpy(&to->request.ring, &from->request.ring,
                     sizeof(struct open_request) - offsetof(struct open_request, ring));
    if (from->request.fault_count)
        bpf_probe_read_kernel(to->faults, sizeof(to->faults), from->faults);
    PIN(size);
    if (settings.holds && from->request.phase == CALL_HELD && size <= sizeof(to->held))
        bpf_probe_read_kernel(to->held, (uint32_t)size, from->held);
    store_release(&to->request.task, from->request.task);
}

/* As send_open_call(). */
INLINE void send_open_request(struct kept_request *kept, uint64_t least_age)
{
    uint64_t since = *(volatile uint64_t *)&kept->request.open_since;

    if (since <= OPEN_CALL_SENT || record_time() - since < least_age)
        return;

    struct record *enter =
        bpf_ringbuf_reserve(ring_of(bpf_get_smp_processor_id()), sizeof(kept->held), 0);

    if (!enter) {
        if (!status.running)
            count_loss();
        return;
    }
    if (settings.holds && kept->request.phase == CALL_HELD)
        bpf_probe_read_kernel(enter, sizeof(kept->held), kept->held);
    else
        bpf_probe_read_kernel(enter, sizeof(kept->request.record), &kept->request.record);
    enter->time = since;
    enter->flags |= ENTER_FOUND;
    if (__sync_val_compare_and_swap(&kept->request.open_since, since, OPEN_CALL_SENT) == since)
        bpf_ringbuf_submit(enter, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_discard(enter, BPF_RB_NO_WAKEUP);
}

/* Tells the model that no completion will come for a request that it may have. */
INLINE void send_unseen_end(const struct open_request *request)
{
    if (request->phase != CALL_SENT && request->open_since != OPEN_CALL_SENT)
        return;

    struct request_exit *end =
        bpf_ringbuf_reserve(ring_of(bpf_get_smp_processor_id()), sizeof(*end), 0);

    if (!end)
        return; /* then it ends with its task, or when its address is used again */
    *end = (struct request_exit){{request->record.enter.header, request->record.enter.number,
                                  request->record.enter.abi, 0, request->record.enter.header.time},
                                 .key = request->record.key};
    end->key.length = sizeof(end->completion);
    end->exit.header.size = sizeof(*end);
    end->exit.header.type = RECORD_EXIT;
    end->exit.header.flags = RECORD_KEYED | EXIT_NO_RESULT;
    end->exit.header.time = record_time();
    __builtin_memset(end->exit.header.comm, 0, COMM_SIZE);
    bpf_ringbuf_submit(end, BPF_RB_NO_WAKEUP);
}

/* For a request that the kernel has done with, and whose completion was never seen. */
INLINE void abandon_request(struct kept_request *kept)
{
    if (settings.counts)
        send_open_request(kept, 0);
    if (kept->request.open_since > OPEN_CALL_SENT && kept->request.phase == CALL_COUNTED)
        count_loss();
    send_unseen_end(&kept->request);
}

/* Another request has this address now. If that one is sent, its enter ends a sent one anyway. */
VERIFIED_ONCE int abandon_predecessor(uint64_t address)
{
    struct kept_request *old = find_request(address);

    if (old)
        abandon_request(old);
    return 0;
}

/* Puts the scratch's request into the table. Returns false if that is full. */
VERIFIED_ONCE int keep_request(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return false;

    const struct kept_request *own = &scratch->requests.kept;
    uint64_t address = own->request.address;
    struct kept_request *near = near_place(address);

    if (!status.has_requests)
        status.has_requests = true;
    if (near && (near->request.address == address ||
                 !__sync_val_compare_and_swap(&near->request.address, 0, address))) {
        copy_request(near, own);
        return true;
    }
    return bpf_map_update_elem(&far_requests, &(struct request_key){address, 0}, own, BPF_ANY) == 0;
}

/* An entry outlives a request whose success was skipped, and an untraced one may get its address.
 */
INLINE bool is_its_entry(const struct open_request *request, const struct request_event *event)
{
    const struct request_entry *entry = &request->record.entry;

    return request->ring == event->ring && request->opcode == opcode_of(request->address) &&
           (entry->user_data == event->user_data || !(entry->flags & ENTRY_SKIPS_SUCCESS));
}

/* Copies the event's request to the scratch, and frees it unless it `goes_on`. */
VERIFIED_ONCE int take_request(uint32_t slot, int goes_on)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return false;

    const struct request_event *event = &scratch->requests.event;
    struct open_request *own = &scratch->requests.kept.request;
    struct kept_request *kept = find_request(event->address);

    if (!kept)
        return false;

    bool is_found = is_its_entry(&kept->request, event);

    if (!is_found && !goes_on)
        abandon_predecessor(event->address);
    copy_request(&scratch->requests.kept, kept);
    own->address = event->address;
    if ((settings.counts || settings.sends_blocked) && own->phase > CALL_SENT &&
        __sync_lock_test_and_set(&kept->request.open_since, 0) == OPEN_CALL_SENT)
        own->phase = CALL_SENT;
    if (goes_on)
        return is_found;

    struct kept_request *near = near_place(event->address);

    if (near && near->request.address == event->address)
        free_near(near);
    else
        bpf_map_delete_elem(&far_requests, &(struct request_key){event->address, 0});
    return is_found;
}

/* The next completion of a multishot request is timed from this one. */
INLINE void renew_request(uint64_t address, uint64_t now)
{
    struct kept_request *kept = find_request(address);

    if (kept)
        kept->request.record.enter.header.time = now;
}

INLINE bool is_in_ring(uint64_t request, uint64_t ring, uint64_t user_data)
{
    return request && ring_of_request(request) == ring && user_data_of(request) == user_data;
}

/* For the scratch's request. Two with the same user data cannot be told apart, so neither gets it.
 */
VERIFIED_ONCE int add_alias(uint32_t slot, uint64_t user_data)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return 0;

    const struct kept_request *own = &scratch->requests.kept;
    uint64_t ring = own->request.ring;
    struct kept_request *alias = find_far(ring, user_data);

    if (alias && alias->request.address != own->request.address &&
        (!alias->request.address || is_in_ring(alias->request.address, ring, user_data)))
        alias->request.address = 0;
    else
        bpf_map_update_elem(&far_requests, &(struct request_key){ring, user_data}, own, BPF_ANY);
    return 0;
}

INLINE void drop_alias(uint64_t ring, uint64_t user_data, uint64_t address)
{
    const struct kept_request *alias = find_far(ring, user_data);

    if (alias && (alias->request.address == address || !alias->request.address))
        bpf_map_delete_elem(&far_requests, &(struct request_key){ring, user_data});
}

/* The multishot request that a completion without one is for; or 0. */
INLINE uint64_t find_repeating(uint64_t ring, uint64_t user_data)
{
    const struct kept_request *alias = find_far(ring, user_data);

    if (alias && (!alias->request.address || is_in_ring(alias->request.address, ring, user_data)))
        return alias->request.address;
    return find_polling(ring, user_data);
}

struct flush_search {
    const struct request_event *event;
    uint64_t node, found;
};

INLINE bool has_outcome(uint64_t request, const struct request_event *event)
{
    return user_data_of(request) == event->user_data &&
           (int32_t)READ_FIELD(io_kiocb, request, cqe.res) == event->result &&
           !(READ_FIELD(io_kiocb, request, flags) & ENTRY_SKIPS_SUCCESS) && find_request(request);
}

static long visit_flushed(__attribute__((unused)) uint32_t index, struct flush_search *search)
{
    uint64_t request = search->node - OFFSET_OF(struct io_kiocb, comp_list);

    if (!search->node)
        return 1;
    search->node = read_word(search->node);
    if (!has_outcome(request, search->event))
        return 0;
    search->found = request;
    return 1;
}

/* A completion that finds the ring full names no request, but it is a worker's own, or in the batch
 * being flushed. */
VERIFIED_ONCE uint64_t find_overflowed(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return 0;

    const struct request_event *event = &scratch->requests.event;
    uint64_t own = request_of_worker();

    if (own && has_outcome(own, event))
        return own;

    struct flush_search search = {
        event, READ_FIELD(io_ring_ctx, event->ring, submit_state.compl_reqs.first), 0};

    bpf_loop(LONGEST_LIST, visit_flushed, &search, 0);
    return search.found;
}

/* A young request is left alone, since another CPU may be putting a new one in its place. */
INLINE bool is_gone(const struct open_request *request, bool is_alias)
{
    uint64_t ring = request->ring;

    return (mark_of_ring(ring) != request->ring_mark ||
            (!is_alias && ring_of_request(request->address) != ring)) &&
           *(volatile uint64_t *)&request->record.enter.header.time + BLOCKED_SCAN_PERIOD <
               record_time();
}

/* Returns whether no completion will be shown: its task has ended, or its memory is freed. */
INLINE bool sweep_request(struct kept_request *kept, bool is_alias)
{
    uint64_t task = *(volatile uint64_t *)&kept->request.task;

    if (!task)
        return false;
    if (status.running && is_gone(&kept->request, is_alias)) {
        if (!is_alias)
            abandon_request(kept);
        return true;
    }

    bool has_ended = (uint32_t)READ_FIELD(task_struct, task, pid) != kept->request.kernel_tid ||
                     READ_FIELD(task_struct, task, flags) & PF_EXITING;
    uint64_t least_age = settings.min_duration;

    if (status.running && !has_ended && least_age < BLOCKED_SCAN_PERIOD)
        least_age = BLOCKED_SCAN_PERIOD;
    if (settings.sends_blocked || (settings.counts && (has_ended || !status.running)))
        send_open_request(kept, least_age);
    return has_ended;
}

static long sweep_near(__attribute__((unused)) void *map, __attribute__((unused)) const void *key,
                       struct kept_request *kept, __attribute__((unused)) void *context)
{
    if (sweep_request(kept, false))
        free_near(kept);
    return 0;
}

static long sweep_far(void *map, const struct request_key *key, struct kept_request *kept,
                      __attribute__((unused)) void *context)
{
    if (sweep_request(kept, key->address != kept->request.address))
        bpf_map_delete_elem(map, key);
    return 0;
}

/* weft runs this now and then once there are requests, and after the end. */
SEC(RAW_SECTION)
int sweep_requests(__attribute__((unused)) void *context)
{
    bpf_for_each_map_elem(&near_requests, sweep_near, NULL, 0);
    bpf_for_each_map_elem(&far_requests, sweep_far, NULL, 0);
    return 0;
}
