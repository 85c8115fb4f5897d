/*
 * io_uring requests: see ../requests.h. A request runs the plans of its description, in registers
 * that belong to the scratch, since its task is in a syscall of its own.
 */
#pragma once

#include "exit.h"
#include "request_table.h"

#define TRANSFERS_BUNDLE (1 << 4) /* in ioprio: the data is in several provided buffers */

INLINE const struct request_rule *request_rule_of(uint32_t compat, uint64_t code)
{
    code = code < REQUEST_CODES ? code : REQUEST_UNKNOWN - FIRST_REQUEST;
    PIN(code);
    return &tables.requests[compat & 1][code % REQUEST_CODES];
}

INLINE uint64_t code_of(uint8_t opcode)
{
    return REQUEST_OPCODES - FIRST_REQUEST + (uint64_t)opcode;
}

/* The threads that poll a ring and do its slow work are the kernel's, but in the process. */
INLINE struct task_state *owner_state(struct task_struct *task)
{
    struct task_state *state = state_of(task, true);

    if (state && state->verdict == VERDICT_TRACED)
        return state;
    if (!(task->flags & PF_IO_WORKER) || !status.running)
        return NULL;
    state_of(task->group_leader, true);
    state = bpf_task_storage_get(&states, task->group_leader, NULL, 0);
    return state && (state->verdict == VERDICT_TRACED || state->was_traced) ? state : NULL;
}

INLINE bool describe_owner(struct open_request *request, const struct task_state *state,
                           const struct task_struct *task, uint32_t slot)
{
    fill_header(&request->record.enter.header, RECORD_ENTER, state, task, slot / SCRATCH_SLOTS);
    return passes_conditions(task);
}

VERIFIED_ONCE int describe_leader(uint32_t slot, struct task_state *state)
{
    struct scratch *scratch = scratch_at(slot);

    return scratch && state &&
           describe_owner(&scratch->requests.kept.request, state,
                          bpf_get_current_task_btf()->group_leader, slot);
}

/* Begins the scratch's request for the current task. Returns false if that is not traced. */
VERIFIED_ONCE int find_owner(uint32_t slot)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = owner_state(task);
    struct scratch *scratch = state ? scratch_at(slot) : NULL;

    if (!scratch)
        return false;

    struct open_request *request = &scratch->requests.kept.request;

    request->is_admitted = task->flags & PF_IO_WORKER ? describe_leader(slot, state)
                                                      : describe_owner(request, state, task, slot);
    request->task = bpf_get_current_task();
    request->kernel_tid = (uint32_t)task->pid;
    request->mm = READ_FIELD(task_struct, request->task, mm);
    request->ring = scratch->requests.event.ring;
    request->ring_mark = mark_of_ring(request->ring);
    request->compat = (uint8_t)is_compat_call(task);
    return true;
}

/* Fills in the rest of the enter but for its arguments, and readies the plans' registers. */
INLINE void name_request(struct open_request *request, const struct request_rule *rule,
                         uint64_t address)
{
    struct request_enter *record = &request->record;

    request->address = address;
    request->opcode = opcode_of(address);
    request->open_since = 0;
    request->fault_count = 0;
    request->file_is_late = request->repeats = request->is_on_dns_port = false;
    record->enter.header.size = sizeof(*record);
    record->enter.header.flags = RECORD_KEYED;
    record->enter.number = rule->number;
    record->enter.abi = abi_of(request->compat);
    record->key = (struct chunk){CHUNK_OPERATION, .argument = OPERATION_REQUEST,
                                 .length = sizeof(record->entry), .address = address};
}

INLINE struct task_state *load_registers(struct request_work *work)
{
    const struct open_request *request = &work->kept.request;
    struct task_state *state = &work->state;

    __builtin_memcpy(state->registers, request->record.enter.args, 8 * SYSCALL_ARGS);
    state->pid = request->record.enter.header.pid;
    state->tid = request->record.enter.header.tid;
    state->number = request->record.enter.number;
    state->rule_abi = request->compat;
    state->request = request->address;
    state->fault_count = 0;
    state->is_on_dns_port = request->is_on_dns_port;
    return state;
}

VERIFIED_ONCE int run_request_plan(uint32_t slot, uint32_t plan)
{
    struct scratch *scratch = scratch_at(slot);

    if (scratch)
        run_capture_plan(scratch, slot, &scratch->requests.state, plan);
    return 0;
}

/* The program could have changed the entry since the kernel read it. */
INLINE bool copy_entry(struct request_work *work, uint32_t distance)
{
    const struct request_event *event = &work->event;
    struct request_entry *entry = &work->kept.request.record.entry;
    uint8_t opcode = opcode_of(event->address);

    bpf_probe_read_kernel(entry, sizeof(*entry),
                          (const void *)entry_before_head(event->ring, distance));
    return entry->user_data == user_data_of(event->address) &&
           (entry->opcode == opcode || (event->kind == REQUEST_REFUSED && !opcode));
}

VERIFIED_ONCE int read_entry(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return false;

    struct request_work *work = &scratch->requests;
    bool takes_two = request_rule_of(0, code_of(opcode_of(work->event.address)))->is_wide &&
                     READ_FIELD(io_ring_ctx, work->event.ring, flags) & SETUP_SQE_MIXED;

    /* The kernel may refuse a wide entry before it has taken the second half. */
    return (takes_two && copy_entry(work, 2)) || copy_entry(work, 1);
}

VERIFIED_ONCE uint64_t file_of_request(uint64_t ring, uint64_t fd)
{
    return is_ring_descriptor(fd) ? registered_file(ring, fd - FIRST_FIXED_FILE)
                                  : find_file((int32_t)fd);
}

/* Sets the arguments from the entry, as the description of request `code` has them. */
VERIFIED_ONCE int place_arguments(uint32_t slot, uint32_t code)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return 0;

    struct request_work *work = &scratch->requests;
    struct open_request *request = &work->kept.request;
    const struct request_rule *rule = request_rule_of(request->compat, code);
    uint64_t mask = UINT64_MAX >> (request->compat & 1) * 32;

    request_read_fields(&request->record.entry, work->fields);
    if (rule->words[1] == SQE_socket_op) {
        uint64_t file = file_of_request(request->ring, work->fields[SQE_file]);
        uint64_t mode = READ_FIELD(inode, READ_FIELD(file, file, f_inode), i_mode);

        work->fields[SQE_socket_op] =
            (mode & S_IFMT) == S_IFSOCK ? (uint32_t)request->record.entry.off + 1 : 0;
    }
    for (int i = 0; i < SYSCALL_ARGS; i++)
        request->record.enter.args[i] = request_word(work->fields, rule->words[i]) & mask;
    request->repeats = (request_word(work->fields, rule->repeat_field) & rule->repeat_mask) != 0;
    return 0;
}

/* Names an open file as descriptor `fd`, which no table of descriptors has. */
INLINE void add_file(struct scratch *scratch, uint32_t slot, uint64_t file, uint64_t fd,
                     uint32_t argument)
{
    struct chunk *chunk = file ? begin_chunk(scratch, CHUNK_DESCRIPTOR, fd) : NULL;

    if (!chunk)
        return;
    scratch->mapped_file = file;
    add_descriptor(slot, -1, argument);
    scratch->mapped_file = 0;
    chunk->address = fd;
}

/* A request that waits behind others uses the file that its slot has by then. */
INLINE void add_registered_files(struct scratch *scratch, uint32_t slot,
                                 const struct request_rule *rule)
{
    struct open_request *request = &scratch->requests.kept.request;

    for (uint32_t i = 0; i < 2; i++) {
        uint64_t fd = request->record.enter.args[i];

        if (!request_field_is_file(rule->words[i]) || !is_ring_descriptor(fd))
            continue;
        if (request->record.entry.flags & ENTRY_DRAINS ||
            READ_FIELD(io_ring_ctx, request->ring, submit_state.link.head))
            request->file_is_late = true;
        else
            add_file(scratch, slot, file_of_request(request->ring, fd), fd, i);
    }
}

INLINE void begin_request_enter(struct scratch *scratch)
{
    const struct request_enter *record = &scratch->requests.kept.request.record;

    begin_record(scratch, sizeof(*record), PHASE_ENTRY);
    *(struct request_enter *)record_of(scratch) = *record;
}

/* Whether it may be counted or held: then one completion is sure to come, and to end it. */
INLINE bool completes_once(const struct open_request *request)
{
    return !request->repeats && !(request->record.entry.flags & ENTRY_SKIPS_SUCCESS);
}

INLINE bool counts_calls(void)
{
    return settings.counts && !(settings.plans && status.sends_calls);
}

/* Sends, holds or counts the scratch's request, and gives its phase. CALL_NONE is a loss. */
INLINE uint8_t report_request(void *context, struct scratch *scratch, uint32_t slot,
                              const struct request_rule *rule)
{
    struct kept_request *kept = &scratch->requests.kept;
    struct open_request *request = &kept->request;
    struct record *header = &request->record.enter.header;
    struct task_state *state = load_registers(&scratch->requests);

    if (!request->is_admitted || (settings.filters && rule->call.entry_filter &&
                                  !run_plan(slot, state, rule->call.entry_filter)))
        return CALL_DROPPED;
    if (counts_calls() && completes_once(request)) {
        header->time = record_time();
        request->open_since = rule->call.exit_filter ? 0 : header->time;
        return CALL_COUNTED;
    }
    begin_request_enter(scratch);
    if (settings.plans && rule->call.entry_plan)
        run_request_plan(slot, rule->call.entry_plan);
    if (settings.wants.descriptors)
        add_registered_files(scratch, slot, rule);
    if (!(bpf_get_current_task_btf()->flags & PF_IO_WORKER))
        add_stack(context, slot, scratch, &rule->call);
    request->is_on_dns_port = state->is_on_dns_port;
    if ((request->fault_count = state->fault_count))
        bpf_probe_read_kernel(kept->faults, sizeof(kept->faults), state->faults);

    struct record *made = record_of(scratch);
    uint64_t size = scratch->used;

    made->time = state->entry_time = header->time = record_time();
    PIN(size);
    if (settings.holds && (rule->call.exit_filter || settings.min_duration) &&
        completes_once(request) && size <= sizeof(kept->held)) {
        made->size = header->size = (uint32_t)size;
        bpf_probe_read_kernel(kept->held, (uint32_t)size, made);
        request->open_since = rule->call.exit_filter ? 0 : header->time;
        return CALL_HELD;
    }
    if (!send_scratch(scratch, slot, MAY_DROP)) {
        count_loss();
        return CALL_NONE;
    }
    if (settings.plans && scratch->resume_at)
        send_call_data(scratch, slot, state, just_after_entry(state));
    return CALL_SENT;
}

/* A zero-copy send has a second request, which completes when the kernel has done with the data. */
VERIFIED_ONCE int begin_notification(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return 0;

    struct open_request *request = &scratch->requests.kept.request;
    const struct request_rule *rule =
        request_rule_of(request->compat, REQUEST_NOTIFICATION - FIRST_REQUEST);
    uint64_t address = READ_FIELD(io_sr_msg, request->address, notif);
    bool is_wanted = rule->call.flags & RULE_SELECTED && request->phase != CALL_DROPPED;

    if (!address)
        return 0;
    if (settings.counts)
        abandon_predecessor(address);
    name_request(request, rule, address);
    request->record.entry.flags = 0;
    request->record.entry.user_data = user_data_of(address);
    place_arguments(slot, REQUEST_NOTIFICATION - FIRST_REQUEST);
    request->record.enter.header.time = record_time();
    request->phase = !is_wanted ? CALL_DROPPED : counts_calls() ? CALL_COUNTED : CALL_SENT;
    begin_request_enter(scratch);
    if (request->phase == CALL_SENT && !send_scratch(scratch, slot, MAY_DROP))
        request->phase = CALL_NONE;
    if ((!keep_request(slot) && is_wanted) || request->phase == CALL_NONE)
        count_loss();
    return 0;
}

/* An older kernel may refuse a request after it has told of its submission. */
INLINE bool was_submitted(const struct request_event *event)
{
    const struct kept_request *kept = find_request(event->address);

    return kept && kept->request.ring == event->ring && kept->request.head == head_of(event->ring);
}

INLINE void submit_request(void *context, struct scratch *scratch, uint32_t slot)
{
    const struct request_event *event = &scratch->requests.event;
    struct open_request *request = &scratch->requests.kept.request;

    if ((event->kind == REQUEST_REFUSED && was_submitted(event)) || !find_owner(slot))
        return;
    if (!read_entry(slot))
        return count_loss();

    uint64_t code = code_of(request->record.entry.opcode);
    const struct request_rule *rule = request_rule_of(request->compat, code);

    if (!(rule->call.flags & RULE_SELECTED)) {
        if (rule->is_overlooked && request->is_admitted)
            status.overlooked_request = rule->number;
        return;
    }
    if (settings.counts)
        abandon_predecessor(event->address);
    name_request(request, rule, event->address);
    request->head = head_of(event->ring);
    place_arguments(slot, (uint32_t)code);
    request->phase = report_request(context, scratch, slot, rule);
    if (!keep_request(slot) && request->phase > CALL_DROPPED)
        count_loss();
    if (request->repeats)
        add_alias(slot, request->record.entry.user_data);
    if (rule->notifies && event->kind == REQUEST_SUBMITTED)
        begin_notification(slot);
}

/*
 * Makes up the scratch's request for a completion that has none in the table: it was submitted
 * before the trace began, or `address` is 0 since it cannot be told which it is.
 */
VERIFIED_ONCE int make_up_request(uint32_t slot, int goes_on)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch || !find_owner(slot))
        return false;

    const struct request_event *event = &scratch->requests.event;
    struct open_request *request = &scratch->requests.kept.request;
    struct record_enter *enter = &request->record.enter;
    uint64_t address = event->address, task = address ? task_of_request(address) : request->task;
    uint64_t code = event->flags & COMPLETION_NOTIFIES ? REQUEST_NOTIFICATION - FIRST_REQUEST
                    : address                          ? code_of(opcode_of(address))
                                                       : REQUEST_UNKNOWN - FIRST_REQUEST;
    const struct request_rule *rule = request_rule_of(request->compat, code);

    if (READ_FIELD(task_struct, task, group_leader) !=
        READ_FIELD(task_struct, request->task, group_leader))
        return false;
    if (!(READ_FIELD(task_struct, task, flags) & PF_IO_WORKER) && task != request->task) {
        enter->header.tid = visible_id(READ_FIELD(task_struct, task, thread_pid));
        enter->header.comm[0] = '\0';
    }
    name_request(request, rule, address ?: event->ring);
    request->record.entry = (struct request_entry){.user_data = event->user_data};
    __builtin_memset(enter->args, 0, sizeof(enter->args));
    enter->header.flags |= ENTER_UNSEEN;
    request->phase = CALL_COUNTED;
    request->repeats = true;
    request->file_is_late = rule->words[0] == SQE_file;
    if (request->file_is_late)
        enter->args[0] = UNKNOWN_DESCRIPTOR;
    if (goes_on && address)
        add_alias(slot, event->user_data);
    return request->is_admitted && rule->call.flags & RULE_SELECTED;
}

VERIFIED_ONCE int count_request(uint32_t slot, uint64_t duration, uint32_t error)
{
    struct scratch *scratch = settings.counts ? scratch_at(slot) : NULL;
    struct totals_value *value =
        scratch ? add_to_totals(slot, &scratch->requests.state, duration, error) : NULL;

    if (!value)
        return false;
    value->header = scratch->requests.kept.request.record.enter.header;
    value->header.type = RECORD_TOTALS;
    value->header.flags = 0;
    return true;
}

/* As send_late_enter(). */
INLINE bool send_late_request(struct scratch *scratch, uint32_t slot,
                              const struct request_rule *rule, uint64_t now)
{
    struct kept_request *kept = &scratch->requests.kept;
    struct task_state *state = &scratch->requests.state;
    struct record *header = &kept->request.record.enter.header;
    bool is_unseen = header->flags & ENTER_UNSEEN;
    int32_t result = scratch->requests.event.result;
    uint64_t size = header->size;

    if (is_unseen)
        header->time = now;
    begin_record(scratch, sizeof(struct record), PHASE_ENTRY);
    if (settings.holds &&
        (now - header->time < settings.min_duration ||
         (rule->call.exit_filter && !run_plan(slot, state, rule->call.exit_filter))))
        return false;
    if (settings.counts && !is_unseen && kept->request.phase == CALL_COUNTED &&
        count_request(slot, settings.wants.system_time ? 0 : now - header->time,
                      result < 0 && result >= -LARGEST_ERRNO ? (uint32_t)-result : 0))
        return false;
    begin_request_enter(scratch);
    PIN(size);
    if (settings.holds && kept->request.phase == CALL_HELD && size <= sizeof(kept->held)) {
        bpf_probe_read_kernel(record_of(scratch), (uint32_t)size, kept->held);
        scratch->used = (uint32_t)size;
    }
    ((struct record *)record_of(scratch))->time = now;
    ((struct record *)record_of(scratch))->flags |= is_unseen ? 0 : ENTER_HELD;
    if (send_to_ring(slot, MAY_DROP))
        return true;
    count_loss();
    return false;
}

/* Where the data is that the scratch's request has read into a provided buffer; or 0. */
VERIFIED_ONCE uint64_t find_chosen_buffer(uint32_t slot, int is_for_sockets, int goes_on)
{
    const struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return 0;

    const struct request_event *event = &scratch->requests.event;
    const struct request_entry *entry = &scratch->requests.kept.request.record.entry;
    bool is_unfinished = event->flags & COMPLETION_LEAVES_BUFFER;

    if (!is_for_sockets)
        return READ_FIELD(io_rw, event->address, addr);

    /* A final completion is posted in a batch, by when others may have used more of the buffer. */
    uint64_t found = is_unfinished && !goes_on ? 0
                                               : find_buffer(event->ring, entry->buf_index,
                                                             event->flags >> 16, is_unfinished);
    uint64_t shown = (uint32_t)event->result < settings.wants.string_limit
                         ? (uint32_t)event->result
                         : settings.wants.string_limit;

    if (entry->ioprio & TRANSFERS_BUNDLE) /* only the first of its buffers is shown */
        return found && !is_unfinished && (uint32_t)read_word(found + 8) >= shown ? read_word(found)
                                                                                  : 0;
    if (found)
        return read_word(found) - (is_unfinished ? (uint32_t)event->result : 0);

    /* Older kernels put it in place of the entry's address. */
    uint64_t kept = READ_FIELD(io_sr_msg, event->address, buf);

    return kept == entry->addr ? 0 : kept;
}

INLINE void begin_request_exit(struct scratch *scratch, uint64_t buffer)
{
    struct request_exit *record = record_of(scratch);

    begin_record(scratch, sizeof(*record), PHASE_EXIT);
    record->key = scratch->requests.kept.request.record.key;
    record->key.length = sizeof(record->completion);
    record->completion = (struct request_completion){scratch->requests.event.flags, 0, buffer};
}

/* What could not be read at the submission, the kernel had not read either, and so is unchanged. */
INLINE void add_late_inputs(struct scratch *scratch, uint32_t slot, const struct request_rule *rule,
                            bool has_memory)
{
    struct request_work *work = &scratch->requests;
    const struct open_request *request = &work->kept.request;
    uint32_t place = rule->words[1] == SQE_file;

    scratch->chunk_phase = PHASE_ENTRY;
    if (settings.wants.descriptors && request->file_is_late && rule->words[place] == SQE_file)
        add_file(scratch, slot, READ_FIELD(io_kiocb, request->address, file),
                 request->record.enter.args[place], place);
    for (uint32_t i = 0; has_memory && i < NOTED_FAULTS && i < request->fault_count; i++) {
        const struct fault *fault = &work->kept.faults[i];

        add_memory(slot, &work->state, (uint32_t)fault->argument << 8 | fault->kind, fault->address,
                   fault->length);
    }
    scratch->chunk_phase = PHASE_EXIT;
}

INLINE bool send_request_exit(struct scratch *scratch, uint32_t slot,
                              const struct request_rule *rule, uint64_t now, bool goes_on)
{
    struct request_work *work = &scratch->requests;
    const struct open_request *request = &work->kept.request;
    struct task_state *state = &work->state;
    /* The kernel also completes requests in other processes, as when it frees a ring. */
    bool has_memory = settings.plans && !(request->record.enter.header.flags & ENTER_UNSEEN) &&
                      READ_FIELD(task_struct, bpf_get_current_task(), mm) == request->mm;
    /* Records of the same time keep their order only in the shared ring. */
    bool is_late = request->phase != CALL_SENT;
    uint64_t buffer = has_memory && rule->reads_into_buffer &&
                              request->record.entry.flags & ENTRY_SELECTS_BUFFER &&
                              work->event.flags & COMPLETION_HAS_BUFFER
                          ? find_chosen_buffer(slot, rule->is_for_sockets, goes_on)
                          : 0;

    if (buffer)
        state->registers[1] = buffer;
    begin_request_exit(scratch, buffer);
    if (has_memory && rule->call.exit_plan)
        run_request_plan(slot, rule->call.exit_plan);
    if (settings.plans && scratch->resume_at) {
        begin_record(scratch, sizeof(struct record_exit), PHASE_EXIT);
        scratch->resume_at = rule->call.exit_plan;
        send_call_data(scratch, slot, state, now);
        begin_request_exit(scratch, buffer);
        is_late = true;
    }
    if (settings.plans && request->file_is_late | request->fault_count)
        add_late_inputs(scratch, slot, rule, has_memory);
    if (settings.wants.why && has_memory && work->event.result < 0 &&
        add_failure_facts(slot, state, work->event.result))
        add_caller_facts(slot, request->record.entry.personality
                                   ? READ_FIELD(io_kiocb, request->address, creds)
                                   : 0);

    struct record_exit *exit = record_of(scratch);

    *exit =
        (struct record_exit){request->record.enter.header, state->number, request->record.enter.abi,
                             work->event.result, request->record.enter.header.time};
    exit->header.type = RECORD_EXIT;
    exit->header.flags = goes_on ? RECORD_KEYED | EXIT_GOES_ON : RECORD_KEYED;
    exit->header.time = now;
    exit->header.cpu = slot / SCRATCH_SLOTS;
    __builtin_memset(exit->header.comm, 0, COMM_SIZE); /* the task may have another name by now */
    if (is_late ? send_to_ring(slot, MUST_SEND) : send_scratch(scratch, slot, MUST_SEND))
        return true;
    scratch->used = sizeof(struct request_exit);
    return send_to_ring(slot, MUST_SEND);
}

/* Finds the event's request, and makes it the scratch's. Returns 1 + whether it goes on; or 0. */
VERIFIED_ONCE int find_completed(uint32_t slot)
{
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return 0;

    struct request_event *event = &scratch->requests.event;
    const struct open_request *request = &scratch->requests.kept.request;

    if (event->kind == REQUEST_OVERFLOWED)
        event->address = find_overflowed(slot);

    bool goes_on = !event->address;

    /* Others without a request are messages between rings, and the tags of released resources. */
    if (goes_on && !(event->flags & COMPLETION_HAS_MORE))
        return 0;
    if (goes_on)
        event->address = find_repeating(event->ring, event->user_data);

    bool is_found = event->address && take_request(slot, goes_on);

    if (!is_found && (settings.by_ids || settings.system_wide || !event->address))
        is_found = make_up_request(slot, goes_on);
    if (is_found && !goes_on && request->repeats)
        drop_alias(event->ring, event->user_data, event->address);
    return is_found ? 1 + goes_on : 0;
}

INLINE void complete_request(struct scratch *scratch, uint32_t slot)
{
    const struct open_request *request = &scratch->requests.kept.request;
    int found = find_completed(slot);

    if (found == 2 && request->phase == CALL_NONE)
        count_loss();
    if (!found || request->phase <= CALL_DROPPED)
        return;

    const struct request_rule *rule =
        request_rule_of(request->compat, (uint32_t)request->record.enter.number - FIRST_REQUEST);
    bool goes_on = found == 2 && request->phase == CALL_SENT;
    uint64_t now = record_time();

    load_registers(&scratch->requests)->registers[PLAN_RESULT] =
        (uint64_t)(int64_t)scratch->requests.event.result;
    if (request->phase != CALL_SENT && !send_late_request(scratch, slot, rule, now))
        return;
    if (!send_request_exit(scratch, slot, rule, now, goes_on))
        count_loss();
    else if (goes_on)
        renew_request(request->address, now);
}

/* The programs of the four tracepoints jump here with the scratch, so that it is verified once. */
SEC(RAW_SECTION)
int serve_request(void *context)
{
    uint32_t slot = bpf_get_smp_processor_id() * SCRATCH_SLOTS;
    struct scratch *scratch = scratch_at(slot);

    if (!scratch)
        return PASS_ON;
    if (scratch->requests.event.kind <= REQUEST_REFUSED)
        submit_request(context, scratch, slot);
    else
        complete_request(scratch, slot);
    release_scratch(scratch);
    return PASS_ON;
}

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, 4);
    __uint(value_size, 4);
} request_server SEC(".maps");

/* The compiler would merge two loads into one at a variable offset, which the verifier refuses. */
#define CONTEXT_AT(context, type, offset)                                                        \
    ({                                                                                           \
        uint64_t loaded;                                                                         \
        __asm__ volatile("%0 = *(" #type " *)(%1 + " #offset ")" : "=r"(loaded) : "r"(context)); \
        loaded;                                                                                  \
    })

INLINE int pass_event(void *context, struct request_event event)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    bool may_be_traced =
        settings.system_wide || settings.by_ids || task->bpf_storage || task->flags & PF_IO_WORKER;

    if (!status.running ||
        !(may_be_traced || (event.kind > REQUEST_REFUSED && status.has_requests)))
        return PASS_ON;

    struct scratch *scratch = take_scratch(bpf_get_smp_processor_id() * SCRATCH_SLOTS);

    if (!scratch) {
        if (may_be_traced)
            count_loss();
        return PASS_ON;
    }
    scratch->requests.event = event;
    bpf_tail_call(context, &request_server, 0);
    release_scratch(scratch);
    return PASS_ON;
}

INLINE int pass_submission(void *context, uint64_t request, enum request_event_kind kind)
{
    return pass_event(context,
                      (struct request_event){ring_of_request(request), request, .kind = kind});
}

/* A perf event's record has the ring after its first word, and then the request. */
SEC(RAW_SECTION)
int on_submission(void *context)
{
    return pass_submission(
        context, settings.uses_events ? CONTEXT_AT(context, u64, 16) : CONTEXT_AT(context, u64, 0),
        REQUEST_SUBMITTED);
}

SEC(RAW_SECTION)
int on_refusal(void *context)
{
    return pass_submission(
        context, settings.uses_events ? CONTEXT_AT(context, u64, 16) : CONTEXT_AT(context, u64, 8),
        REQUEST_REFUSED);
}

SEC(RAW_SECTION)
int on_completion(void *context)
{
    struct request_event event = {.kind = REQUEST_COMPLETED};
    uint64_t outcome; /* the result, and above it the flags */

    if (settings.uses_events) {
        event.ring = CONTEXT_AT(context, u64, 8);
        event.address = CONTEXT_AT(context, u64, 16);
        event.user_data = CONTEXT_AT(context, u64, 24);
        outcome = CONTEXT_AT(context, u64, 32);
    } else {
        event.ring = CONTEXT_AT(context, u64, 0);
        event.address = CONTEXT_AT(context, u64, 8);
        event.user_data = CONTEXT_AT(context, u64, 16);
        if (settings.completion_has_entry) {
            outcome = read_word(event.user_data + 8);
            event.user_data = read_word(event.user_data);
        } else {
            outcome = (uint32_t)CONTEXT_AT(context, u64, 24) | CONTEXT_AT(context, u64, 32) << 32;
        }
    }
    event.result = (int32_t)outcome;
    event.flags = (uint32_t)(outcome >> 32);
    return pass_event(context, event);
}

SEC(RAW_SECTION)
int on_overflow(void *context)
{
    struct request_event event = {.kind = REQUEST_OVERFLOWED};
    uint64_t outcome;

    if (settings.uses_events) {
        event.ring = CONTEXT_AT(context, u64, 8);
        event.user_data = CONTEXT_AT(context, u64, 16);
        outcome = CONTEXT_AT(context, u64, 24);
    } else {
        event.ring = CONTEXT_AT(context, u64, 0);
        event.user_data = CONTEXT_AT(context, u64, 8);
        outcome = (uint32_t)CONTEXT_AT(context, u64, 16) | CONTEXT_AT(context, u64, 24) << 32;
    }
    event.result = (int32_t)outcome;
    event.flags = (uint32_t)(outcome >> 32);
    return pass_event(context, event);
}

/* In place of all the others, where -e selects no request but overlooks some. */
SEC(RAW_SECTION)
int on_overlooked(void *context)
{
    const struct request_rule *rule =
        request_rule_of(0, code_of(opcode_of(CONTEXT_AT(context, u64, 0))));
    struct task_struct *task = bpf_get_current_task_btf();

    if (rule->is_overlooked && !status.overlooked_request && owner_state(task) &&
        passes_conditions(task))
        status.overlooked_request = rule->number;
    return 0;
}
