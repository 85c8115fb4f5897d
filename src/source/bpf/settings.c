#include "source/bpf/settings.h"
#include "proc/time_namespace.h"

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/host.h"
#ifdef __x86_64__
#define ABI_COMPAT ABI_I386
#else
#define ABI_COMPAT ABI_OTHER
#endif

enum {
    DEFAULT_RING = 16 << 20,
    SMALL_RING = 8 << 20, /* holds the births, deaths and last calls of 30,000 threads */
    STACK_RING = 64 << 20,
    SHARED_TO_CPU_RING = 8,
    LARGEST_CPU_RING = 2 << 20,
    SCRATCH_BUDGET = 108 << 20, /* per-CPU rings shrink to fit it */
    SPARE_BUDGET = 12 << 20,
    CPUS_PER_SHARD = 8,
    LEAST_CHUNK_LIMIT = 72 << 10, /* a whole stack copy, and the rest of its last page */
    LIST_ROOM = 352 << 10,        /* for an environment, or the descriptors of a long poll */
    LONG_LIST = 1024,
    CALLCHAIN_ROOM = 4 << 10, /* for what comes between a plan and the user stack */
    PYTHON_ROOM = sizeof(struct chunk) + sizeof(struct python_stack),
    GLOB_POSITIONS = 62,
};

_Static_assert((int)RULE_NUMBERS == (int)SYSCALL_NUMBERS, "rules are laid out as selections are");

static bool counts_in_kernel(const struct source_config *config)
{
    return config->wants.totals_suffice && !selection_wants_stacks(config->selection);
}

uint64_t choose_ring_bytes(const struct source_config *config)
{
    uint64_t usual = counts_in_kernel(config) && !config->wants.paths ? SMALL_RING : DEFAULT_RING;

    if (selection_wants_stacks(config->selection) || config->wants.string_limit > 4096)
        usual = STACK_RING;
    /* The brake needs half a ring for the calls that are under way. */
    return config->lossless ? MAX(config->ring_bytes, usual) : config->ring_bytes ?: usual;
}

/* Every CPU that writes to a ring takes its lock. */
static uint32_t choose_shards(uint32_t cpu_count)
{
    const char *forced = getenv("WEFT_RING_SHARDS");
    uint64_t wanted = cpu_count / CPUS_PER_SHARD;
    uint32_t shards = 1;

    if (forced)
        parse_unsigned(forced, &wanted);
    while (shards < MAX_SHARDS && shards * 2 <= wanted)
        shards *= 2;
    return shards;
}

/*
 * Bit N of a set stands for the glob's Nth position. Returns the bit of its end, or 0 for a glob
 * that is left to user space. `positions` may be NULL.
 */
static uint64_t compile_glob(const char *glob, uint64_t *stars, uint64_t *positions)
{
    uint64_t position = 1;

    if (!glob || strpbrk(glob, "[\\") || strlen(glob) > GLOB_POSITIONS)
        return 0;
    for (; *glob; glob++) {
        if (*glob == '*' && glob[1] == '*')
            continue;
        if (*glob == '*')
            *stars |= position;
        for (int byte = 1; positions && *glob != '*' && byte <= UINT8_MAX; byte++)
            if (*glob == '?' || (uint8_t)*glob == byte)
                positions[byte] |= position;
        position <<= 1;
    }
    return position;
}

/* A call's paths can mostly be had at its return, or else from the file that they lie in. */
static bool copies_more_than_paths(const struct selection *selection)
{
    for (int32_t number = 0; number < SYSCALL_NUMBERS; number++) {
        const struct syscall *syscall = syscall_find(ABI_NATIVE, number);

        if (!syscall || !selection_syscall(selection, ABI_NATIVE, number))
            continue;
        for (const struct plan_op *op = &syscall_plans[syscall->entry_plan]; op->code; op++)
            if (op->code == PLAN_COPY || op->code == PLAN_STRING)
                return true;
    }
    return false;
}

static size_t largest_record(const struct program_settings *settings)
{
    return (size_t)settings->record_limit + settings->chunk_limit + CACHE_LINE;
}

size_t scratch_size(const struct program_settings *settings)
{
    size_t size = sizeof(struct scratch) + settings->cpu_ring_mask + largest_record(settings);

    return (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

/* A call's enter and exit may take different per-CPU rings, so only a fine clock orders them. */
static void choose_cpu_rings(struct program_settings *settings, uint64_t ring_bytes,
                             uint32_t per_cpu, size_t cpu_count)
{
    uint64_t size = MIN(ring_bytes / SHARED_TO_CPU_RING, (uint64_t)LARGEST_CPU_RING);
    size_t largest = largest_record(settings);
    struct timespec resolution;

    if (size < SCRATCH_SLOTS * 2 * largest || settings->counts ||
        clock_getres(CLOCK_MONOTONIC, &resolution) != 0 || resolution.tv_nsec > 1)
        return;
    size /= per_cpu;
    while (size && cpu_count * per_cpu * (size + largest) > SCRATCH_BUDGET)
        size /= 2;
    if (size < largest + largest / 2)
        return;
    settings->cpu_ring_mask = size - 1;
    settings->cpu_ring_room = size - largest;
}

uint32_t lay_out_scratches(struct program_settings *settings, uint64_t ring_bytes,
                           const struct cpus *cpus, struct program_tables *tables)
{
    /* Only there can one task's exit begin while another's enter is half made. */
    uint32_t per_cpu = settings->is_preemptible && !settings->uses_events ? SCRATCH_SLOTS : 1;
    uint32_t own = 0, late = 0;

    choose_cpu_rings(settings, ring_bytes, per_cpu, cpus->online.count);

    uint32_t first_spare = (uint32_t)cpus->online.count * per_cpu;
    uint32_t spares = MAX((uint32_t)(SPARE_BUDGET / scratch_size(settings)), 1U);

    for (uint32_t cpu = 0; cpu < cpus->possible; cpu++) {
        bool is_online = own < first_spare && cpus->online.ids[own / per_cpu] == cpu;
        uint16_t *slots = &tables->scratch_of_slot[(size_t)cpu * SCRATCH_SLOTS];

        for (uint32_t i = 0; i < per_cpu; i++)
            slots[i] = (uint16_t)(is_online ? own++ : first_spare + late++ % spares);
        slots[1] = slots[per_cpu - 1];
    }
    settings->first_spare = late ? first_spare : 0;
    return first_spare + MIN(late, spares);
}

int find_cpus(struct cpus *cpus)
{
    int possible = libbpf_num_possible_cpus();
    char *online = file_read(NULL, "/sys/devices/system/cpu/online");

    *cpus = (struct cpus){.possible = (uint32_t)MIN(possible, MAX_CPUS)};
    /* Any list is safe, since a CPU that it lacks uses a spare. */
    if (!online || !parse_id_list(online, MAX_CPUS - 1, true, &cpus->online) || !cpus->online.count)
        id_list_add(&cpus->online, 0);
    free(online);
    return MIN(possible, 0);
}

void choose_settings(struct program_settings *settings, const struct source_config *config,
                     uint32_t cpu_count)
{
    const struct scope *scope = config->scope;
    const struct capture_wants *wants = &config->wants;
    uint64_t ring_bytes = choose_ring_bytes(config);
    uint32_t chunk_limit = MAX((uint32_t)LEAST_CHUNK_LIMIT, ALIGN8(wants->string_limit) + 16);
    uint32_t plan_room = chunk_limit +
                         (wants->verbose || wants->array_limit > LONG_LIST ? LIST_ROOM : 0) +
                         4 * wants->string_limit;
    bool stacks = selection_wants_stacks(config->selection);

    *settings = (struct program_settings){
        .wants = *wants,
        .clock_offset = time_namespace_offset(),
        .min_duration = config->filter ? config->filter->min_duration : 0,
        .slow_call = config->slow_call,
        .min_gap = config->min_gap,
        .gap_depth = config->gap_depth,
        .wake_level = MIN(ring_bytes / 8, UINT64_C(1) << 20),
        .enter_level = ring_bytes - ring_bytes / 16,
        .brake_level = config->lossless ? ring_bytes / 2 : 0,
        .plan_limit = plan_room - (uint32_t)sizeof(struct chunk),
        .record_limit = plan_room + (stacks ? chunk_limit + CALLCHAIN_ROOM + PYTHON_ROOM : 0),
        .chunk_limit = chunk_limit,
        .shards = choose_shards(cpu_count),
        .uid = scope->uid,
        .system_wide = scope->system_wide,
        .by_ids = scope->pids.count || scope->tids.count || config->is_delayed,
        .inherit = !scope->no_inherit || scope->system_wide,
        .by_uid = scope->by_uid,
        .by_cgroup = scope->cgroup_directory != NULL,
        .by_cpu = scope->cpus.count > 0,
        .filters = config->filter != NULL,
        .holds = config->filter && call_filter_judges_results(config->filter),
        .counts = counts_in_kernel(config),
        .plans = wants->paths || wants->memory || wants->descriptors || wants->working_directory,
        .touches_pages = wants->memory && !scope->system_wide && !counts_in_kernel(config) &&
                         copies_more_than_paths(config->selection),
        .stacks = stacks,
        .max_callchain =
            stacks ? (uint32_t)kernel_setting("perf_event_max_stack", DEFAULT_STACK_DEPTH) : 0,
        .signal_depth = config->selection->signal_depth,
        .only_fatal_signals = config->selection->only_fatal_signals,
        .kernel_stacks = config->selection->kernel_syscall_graph,
    };
    settings->sends_blocked = settings->min_duration && !settings->counts;
    settings->comm_accept = compile_glob(scope->comm_glob, &settings->comm_stars, NULL);
}

static uint32_t after_plans(uint32_t filter_index)
{
    return filter_index ? (uint32_t)syscall_plan_count + filter_index : 0;
}

static bool only_names_result(const struct plan_op *plan)
{
    return plan[0].code == PLAN_DESCRIPTOR && plan[0].a == PLAN_RESULT && plan[1].code == PLAN_END;
}

static struct call_rule make_rule(const struct source_config *config, enum abi abi, int32_t number)
{
    const struct selector *selector = selection_syscall(config->selection, abi, number);
    const struct syscall *syscall = syscall_find(abi, number);
    struct call_rule rule = {0};

    if (!selector)
        return rule;
    rule.flags = RULE_SELECTED | RULE_WATCH_EXIT;
    rule.flags |= !syscall || syscall->roles & ROLE_SETS_UID ? RULE_MAY_SET_UID : 0;
    rule.stack_depth = (uint16_t)selector->stack.depth;
    rule.stack_copy = (uint16_t)(selector->stack.copy_size ?: LARGEST_STACK_COPY);
    if (selector->stack.method == CALL_GRAPH_DWARF)
        rule.flags |= RULE_UNWINDS;
    if (config->filter) {
        rule.entry_filter = after_plans(config->filter->at_entry[abi][call_column(number)]);
        rule.exit_filter = after_plans(config->filter->at_exit[abi][call_column(number)]);
    }
    if (syscall && !(config->wants.bare_polls && syscall->roles & ROLE_POLLS)) {
        rule.entry_plan = syscall->entry_plan;
        rule.output_plan = syscall->output_plan;
        if (!config->wants.bare_results || !only_names_result(&syscall_plans[syscall->exit_plan]))
            rule.exit_plan = syscall->exit_plan;
        rule.flags |= syscall->roles & ROLE_EXECUTES ? RULE_EXECUTES : 0;
        rule.flags |= syscall->roles & ROLE_TAKES_STACK ? RULE_TAKES_STACK : 0;
        rule.flags |= syscall->roles & ROLE_FORKS ? RULE_FORKS : 0;
    }
    return rule;
}

/* A 32-bit ABI without tables gets the arguments of the kernel's own, and no plans. */
static struct request_rule make_request_rule(const struct source_config *config, enum abi abi,
                                             int32_t number)
{
    number = syscall_find(ABI_NATIVE, number) ? number : REQUEST_UNKNOWN;

    const struct syscall *request = syscall_find(abi, number) ?: syscall_find(ABI_NATIVE, number);
    const struct request_shape *shape = request_shape_of(request);
    struct request_rule rule = {
        .call = make_rule(config, abi, number),
        .number = number,
        .repeat_mask = shape->repeat_mask,
        .repeat_field = shape->repeat_field,
        .notifies = shape->notifies,
        .is_wide = shape->is_wide,
        .is_for_sockets = request->classes & CLASS_OF_NETWORK,
        .reads_into_buffer = request->roles & ROLE_READS && shape->words[1] == SQE_buffer,
        .is_overlooked = selection_overlooks_request(config->selection, number),
    };

    memcpy(rule.words, shape->words, sizeof(rule.words));
    return rule;
}

void fill_tables(struct program_tables *tables, const struct program_settings *settings,
                 const struct source_config *config)
{
    const enum abi abis[RULE_ABIS] = {ABI_NATIVE, ABI_COMPAT};
    const struct id_list *cpus = &config->scope->cpus;
    uint32_t all_flags = 0;
    uint64_t stars = 0;

    for (size_t i = 0; i < RULE_ABIS; i++) {
        for (int32_t number = 0; number <= RULE_NUMBERS; number++) {
            const struct syscall *syscall = syscall_find(abis[i], number);

            tables->rules[i][number] = make_rule(config, abis[i], number);
            if (settings->is_preemptible && syscall && syscall->roles & ROLE_EXECUTES)
                tables->rules[i][number].flags |= RULE_CHECKS_EXEC | RULE_WATCH_EXIT;
            tables->flags_in_any_abi[number] |= (uint8_t)tables->rules[i][number].flags;
            all_flags |= tables->rules[i][number].flags;
        }
        FOR_EACH_REQUEST_NUMBER(number)
            tables->requests[i][number - FIRST_REQUEST] =
                make_request_rule(config, abis[i], number);
    }
    /* A sigreturn exits as -1, and any exec as the execve of the new program's ABI. */
    tables->flags_in_any_abi[RULE_NUMBERS] |= RULE_WATCH_EXIT;
    for (size_t i = 0; i < RULE_ABIS && all_flags & RULE_EXECUTES; i++)
        if (syscall_exec_number(abis[i]) >= 0)
            tables->flags_in_any_abi[syscall_exec_number(abis[i])] |= RULE_WATCH_EXIT;
    for (size_t i = 0; i < cpus->count; i++)
        tables->cpus[cpus->ids[i] % MAX_CPUS / 64] |= UINT64_C(1) << cpus->ids[i] % 64;
    tables->pythons = python_layouts;
    compile_glob(config->scope->comm_glob, &stars, tables->comm_positions);
}

/* Whether a plan ends by copying the start of a buffer, as for read and write, from here on. */
static bool is_capped_copy(const struct plan_op *op)
{
    return op[0].code == PLAN_SET && op[1].code == PLAN_MINIMUM && op[1].a == op->a &&
           op[1].b == PLAN_STRING_LIMIT && !op[1].immediate && op[2].code == PLAN_COPY &&
           op[2].a != op->a && op[2].b == op->a && !op[2].immediate && op[3].code == PLAN_END;
}

void fill_operations(struct plan_op *operations, const struct call_filter *filter)
{
    memcpy(operations, syscall_plans, syscall_plan_count * sizeof(*operations));
    for (size_t i = 1; i < syscall_plan_count; i++)
        operations[i - 1].flags |= operations[i].code == PLAN_END ? PLAN_IS_LAST : 0;
    for (struct plan_op *op = operations; op < operations + syscall_plan_count; op++)
        if (is_capped_copy(op))
            *op = (struct plan_op){PLAN_COPY, op[2].a, op->b, op[2].flags | PLAN_IS_CAPPED,
                                   .immediate = op->immediate};
    for (size_t i = 0; filter && i < filter->op_count; i++) {
        struct plan_op *op = &operations[syscall_plan_count + i];

        *op = filter->ops[i];
        if (op->code >= PLAN_JUMP_EQUAL && op->code <= PLAN_JUMP_NOT_LESS)
            op->target += (uint32_t)syscall_plan_count;
    }
}
