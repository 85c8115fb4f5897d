#include "source/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/affix.h"
#include "function_hooks.h"
#include "preemption.h"
#include "proc/task.h"
#include "record/failure.h"
#include "requests.h"
#include "scheduler.h"
#include "source/bpf/kernel_btf.h"
#include "source/bpf/settings.h"
#include "source/bpf/support.h"
#include "tracefs/mount.h"
#include "weft.skel.h"

enum {
    TOTALS_ENTRIES = 8192,
    MAX_EARLY_CHILDREN = 16384, /* descendants that are there when tracing starts */
    WARM_HEAP = 7 << 20,
};

__attribute__((format(printf, 2, 0))) static int
print_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN ? vfprintf(stderr, format, arguments) : 0;
}

static struct bpf_map *ring_map(const struct programs *skeleton, size_t shard)
{
    char name[16];

    snprintf(name, sizeof(name), "ring_%zu", shard);
    return bpf_object__find_map_by_name(skeleton->obj, name);
}

/* Clearing the rings' pages takes as long as reading the kernel's BTF, so a thread does it
 * meanwhile. */
static void *make_rings(void *argument)
{
    struct loaded_programs *loaded = argument;

    for (size_t shard = 0; shard < loaded->settings.shards; shard++)
        loaded->ring_fds[shard] =
            bpf_map_create(BPF_MAP_TYPE_RINGBUF, bpf_map__name(ring_map(loaded->skeleton, shard)),
                           0, 0, (uint32_t)loaded->ring_bytes, NULL);
    return NULL;
}

/* Hands the rings to libbpf, which keeps descriptors of its own. */
static int adopt_rings(struct loaded_programs *loaded)
{
    int result = 0;

    for (size_t shard = 0; shard < loaded->settings.shards; shard++) {
        struct bpf_map *map = ring_map(loaded->skeleton, shard);
        int fd = loaded->ring_fds[shard];

        result = result ?: fd < 0 ? fd : bpf_map__reuse_fd(map, fd);
        loaded->ring_fds[shard] = bpf_map__fd(map);
        if (fd >= 0)
            close(fd);
    }
    return result;
}

static size_t operation_count(const struct source_config *config)
{
    return syscall_plan_count + (config->filter ? config->filter->op_count : 0);
}

static void size_maps(struct loaded_programs *loaded, const struct source_config *config,
                      const struct cpus *cpus)
{
    struct program_settings *settings = &loaded->settings;
    const struct scope *scope = config->scope;
    struct programs *skeleton = loaded->skeleton;
    size_t id_count = scope->pids.count + scope->tids.count + scope->excluded.count + 1;

    if (config->is_delayed || scope->children)
        id_count += MAX_EARLY_CHILDREN;
    bpf_map__set_max_entries(skeleton->maps.ids, (uint32_t)id_count);
    bpf_map__set_max_entries(skeleton->maps.operations, (uint32_t)operation_count(config));
    loaded->scratch_count =
        lay_out_scratches(settings, loaded->ring_bytes, cpus, &skeleton->bss->tables);
    bpf_map__set_max_entries(skeleton->maps.scratches, loaded->scratch_count);
    bpf_map__set_value_size(skeleton->maps.scratches, (uint32_t)scratch_size(settings));
    if (settings->counts) {
        bpf_map__set_max_entries(skeleton->maps.near_totals,
                                 loaded->scratch_count * 2 * NEAR_TOTALS);
        bpf_map__set_max_entries(skeleton->maps.totals_0, TOTALS_ENTRIES);
        bpf_map__set_max_entries(skeleton->maps.totals_1, TOTALS_ENTRIES);
    }
}

static void choose_programs(struct loaded_programs *loaded, const struct selection *selection)
{
    const struct program_settings *settings = &loaded->settings;
    struct programs *skeleton = loaded->skeleton;
    bool on_functions = settings->hook_kind != ON_TRACEPOINTS;
    bool finds_early_calls = on_functions && (settings->system_wide || settings->by_ids);
    /* The exit's program also makes threads wait, and stands in for a skipped on_exec. */
    bool needs_calls = !selection->only_requests || settings->brake_level ||
                       settings->is_preemptible || settings->min_gap;
    struct bpf_program *program;

    bpf_object__for_each_program(program, skeleton->obj)
        if (starts_with(bpf_program__name(program), WHY_PREFIX))
            bpf_program__set_autoload(program, settings->wants.why);
    bpf_map__set_autocreate(skeleton->maps.return_logs, settings->finds_origins);
    bpf_program__set_autoload((void *)programs_on_return(loaded), settings->finds_origins);
    bpf_program__set_autoload(skeleton->progs.on_enter, !on_functions && needs_calls);
    bpf_program__set_autoload(skeleton->progs.on_exit,
                              on_functions ? finds_early_calls : needs_calls);
    bpf_program__set_autoload(skeleton->progs.on_function, on_functions);
    bpf_program__set_autoload(skeleton->progs.on_return, on_functions);
    bpf_program__set_autoload(skeleton->progs.on_seccomp, on_functions);
    bpf_program__set_autoload(skeleton->progs.find_early_calls, finds_early_calls);
    if (on_functions)
        hooks_defer(&loaded->hooks, skeleton->progs.on_exit);
    bpf_map__set_autocreate(skeleton->maps.reasons_of_tasks, settings->wants.why);
    bpf_map__set_autocreate(skeleton->maps.brake_requests, settings->brake_level);
    bpf_map__set_autocreate(skeleton->maps.python_threads, settings->stacks || settings->min_gap);
    bpf_map__set_autocreate(skeleton->maps.go_threads, settings->stacks || settings->min_gap);
    bpf_map__set_autocreate(skeleton->maps.drops, settings->wants.why);
    bpf_map__set_autocreate(skeleton->maps.socket_errors, settings->wants.why);
    bpf_program__set_autoload(skeleton->progs.on_fork, !settings->is_preemptible);
    bpf_program__set_autoload(skeleton->progs.on_new_task, settings->is_preemptible);
    bpf_program__set_autoload(skeleton->progs.on_exit_event, settings->uses_events);
    bpf_program__set_autoload(skeleton->progs.on_task_free, settings->is_preemptible);
    bpf_program__set_autoload(skeleton->progs.find_open_calls,
                              settings->counts || settings->sends_blocked);
    bpf_program__set_autoload(skeleton->progs.on_signal, settings->wants.signals);
    bpf_program__set_autoload(skeleton->progs.on_signal_sent,
                              settings->wants.signals && settings->wants.ignored_signals);
    bpf_program__set_autoload(skeleton->progs.touch_inputs, settings->touches_pages);
    bpf_program__set_flags(skeleton->progs.touch_inputs, BPF_F_SLEEPABLE);
}

/*
 * For one program, or for all with NULL. Returns false if weft lacks the privileges for these
 * events; their programs then stay raw. Merely opening a syscall event slows every call.
 */
static bool use_events(struct loaded_programs *loaded, const struct bpf_program *only)
{
    const struct programs *skeleton = loaded->skeleton;
    const struct {
        const struct bpf_program *program;
        const char *event;
    } users[] = {{skeleton->progs.on_enter, "raw_syscalls/sys_enter"},
                 {skeleton->progs.on_exit, "raw_syscalls/sys_exit"},
                 {skeleton->progs.on_exit_event, "sched/sched_process_exit"},
                 {skeleton->progs.why_gap_end, "raw_syscalls/sys_enter"},
                 {skeleton->progs.why_gap_begin, "raw_syscalls/sys_exit"}};
    int fds[ARRAY_SIZE(users)];
    bool are_open = true;
    struct tracefs_dir tracefs;
    struct error ignored;

    if (tracefs_dir_open(&tracefs, &ignored) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
        bool is_for_gaps = starts_with(bpf_program__name(users[i].program), WHY_PREFIX);
        bool is_wanted = are_open && (is_for_gaps ? loaded->settings.min_gap != 0
                                                  : !only || users[i].program == only);

        fds[i] = is_wanted ? open_tracepoint_event(tracefs.path, users[i].event) : -1;
        are_open &= !is_wanted || fds[i] >= 0;
    }
    tracefs_dir_close(&tracefs);
    for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
        if (fds[i] >= 0 && are_open)
            hooks_use_event(&loaded->hooks, users[i].program, fds[i]);
        else if (fds[i] >= 0)
            close(fds[i]);
    }
    return are_open;
}

static int write_operations(const struct programs *skeleton, const struct source_config *config)
{
    size_t size = operation_count(config) * sizeof(struct plan_op);
    void *operations = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                            bpf_map__fd(skeleton->maps.operations), 0);

    if (operations == MAP_FAILED)
        return -errno;
    fill_operations(operations, config->filter);
    munmap(operations, size);
    return 0;
}

static size_t near_totals_size(const struct loaded_programs *loaded)
{
    return sizeof(struct near_total) * NEAR_TOTALS * 2 * loaded->scratch_count;
}

static int open_totals(struct loaded_programs *loaded)
{
    const struct programs *skeleton = loaded->skeleton;
    struct near_total *near = mmap(NULL, near_totals_size(loaded), PROT_READ | PROT_WRITE,
                                   MAP_SHARED, bpf_map__fd(skeleton->maps.near_totals), 0);

    if (near == MAP_FAILED)
        return -errno;
    loaded->totals[0] =
        (struct totals_maps){bpf_map__fd(skeleton->maps.totals_0),
                             bpf_map__fd(skeleton->maps.overflow_0), near, loaded->scratch_count};
    loaded->totals[1] = (struct totals_maps){bpf_map__fd(skeleton->maps.totals_1),
                                             bpf_map__fd(skeleton->maps.overflow_1),
                                             near + NEAR_TOTALS, loaded->scratch_count};
    return 0;
}

static int write_ids(const struct programs *skeleton, const struct id_list *list, uint64_t kind)
{
    int result = 0;

    for (size_t i = 0; i < list->count && result == 0; i++)
        result = bpf_map_update_elem(bpf_map__fd(skeleton->maps.ids),
                                     &(uint64_t){kind | list->ids[i]}, &(uint8_t){1}, BPF_ANY);
    return result;
}

static int write_scope(const struct programs *skeleton, const struct scope *scope)
{
    int result = write_ids(skeleton, &scope->pids, ID_PROCESS);

    result = result ?: write_ids(skeleton, &scope->tids, ID_THREAD);
    result = result ?: write_ids(skeleton, &scope->excluded, ID_EXCLUDED);
    if (result == 0 && scope->cgroup_directory) {
        int fd = open(scope->cgroup_directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (fd < 0)
            return -errno;
        result = bpf_map_update_elem(bpf_map__fd(skeleton->maps.cgroup), &(uint32_t){0}, &fd, 0);
        close(fd);
    }
    return result;
}

/* The kernel's BTF takes about this much heap. Faulting it in at once is 3 times quicker. */
static void warm_heap(void)
{
    mallopt(M_MMAP_THRESHOLD, 2 * WARM_HEAP);
    mallopt(M_TRIM_THRESHOLD, 2 * WARM_HEAP);

    char *heap = malloc(WARM_HEAP);

    if (heap)
        madvise(heap - (uintptr_t)heap % (uintptr_t)getpagesize(), WARM_HEAP, MADV_POPULATE_WRITE);
    free(heap);
}

/* `btf_fd` is where libbpf looks for the kernel's types, or -1 if it reads all of them itself. */
static int load_object(struct loaded_programs *loaded, const struct source_config *config,
                       const struct cpus *cpus, int btf_fd)
{
    struct programs *skeleton = loaded->skeleton;
    struct program_settings *settings = &loaded->settings;
    enum {
        FIRST_REQUEST_NAME = 2 + PREEMPTION_NAMES + SCHEDULER_NAMES,
        FIRST_HOOK = FIRST_REQUEST_NAME + REQUEST_NAMES,
        PROGRAMS = sizeof(skeleton->progs) / sizeof(void *)
    };
    struct kernel_name names[FIRST_HOOK + PROGRAMS + FUNCTION_NAMES] = {
        {.kind = BTF_KIND_FUNC, .name = "bpf_rdonly_cast"},
        {.kind = BTF_KIND_STRUCT, .name = "pt_regs"}};
    const struct kernel_name *cast = &names[0], *words = &names[1];

    preemption_name(&names[2]);
    scheduler_name(&names[2 + PREEMPTION_NAMES]);
    requests_name(&names[FIRST_REQUEST_NAME]);
    hooks_collect(&loaded->hooks, skeleton->obj, &names[FIRST_HOOK]);

    pthread_t ring_maker;
    bool has_thread = pthread_create(&ring_maker, NULL, make_rings, loaded) == 0;
    const struct function_programs programs = {
        skeleton->progs.on_function, skeleton->progs.on_return, skeleton->progs.on_seccomp};
    struct function_hooks functions = {.choice = config->hooks,
                                       .refusal = &loaded->no_functions,
                                       .names = &names[FIRST_HOOK + loaded->hooks.count]};

    if (config->hooks != HOOKS_TRACEPOINTS)
        function_hooks_name(&functions, config->selection, settings);

    int result = kernel_btf_extract(bpf_object__btf(skeleton->obj), btf_fd, names,
                                    FIRST_HOOK + loaded->hooks.count + functions.name_count);

    if (has_thread)
        pthread_join(ring_maker, NULL);
    else
        make_rings(loaded);
    result = adopt_rings(loaded) ?: result;
    preemption_find(settings, &names[2]);
    function_hooks_choose(&functions, settings);
    if (config->hooks == HOOKS_FUNCTIONS && !settings->hook_kind)
        return result ?: -EINVAL;
    settings->uses_events =
        settings->is_preemptible &&
        use_events(loaded, settings->hook_kind ? skeleton->progs.on_exit_event : NULL);
    settings->runs_overlap &= !settings->uses_events;
    result = requests_choose(loaded, config->selection, &names[FIRST_REQUEST_NAME]) ?: result;
    choose_programs(loaded, config->selection);
    scheduler_choose(loaded, &names[2 + PREEMPTION_NAMES]);
    size_maps(loaded, config, cpus);
    loaded->settings.word_type = cast->id ? words->id : 0;
    memcpy((void *)&skeleton->rodata->settings, &loaded->settings, sizeof(loaded->settings));
    result = result ?: programs__load(skeleton);
    /* If its check for mapped arrays fails, libbpf goes on without mapping the variables. */
    if (result == 0 && !skeleton->bss)
        return -ENOTSUP;
    if (result < 0)
        return result;
    function_hooks_add(&functions, settings->hook_kind, &programs, &loaded->hooks);
    result = hooks_load(&loaded->hooks, &names[FIRST_HOOK], cast->id, config->verbose);
    result = result ?: requests_link(loaded);
    /* Only attaching shows that they work. They do nothing until the start. */
    result = result ?: function_hooks_attach(&functions, &programs, &loaded->hooks);
    if (result < 0 && settings->hook_kind)
        error_format(&loaded->no_functions, EINVAL, "the kernel refuses them (%s)",
                     strerror(-result));
    return result;
}

static int open_and_load(struct loaded_programs *loaded, const struct source_config *config,
                         const struct cpus *cpus, int btf_fd)
{
    struct program_settings *settings = &loaded->settings;
    struct bpf_object_open_opts options = {.sz = sizeof(options)};
    char btf_path[KERNEL_BTF_PATH_SIZE];

    if (kernel_btf_path(btf_fd, btf_path))
        options.btf_custom_path = btf_path;
    else
        btf_fd = -1;
    loaded->skeleton = hooks_begin(&loaded->hooks) < 0 ? NULL : programs__open_opts(&options);
    if (!loaded->skeleton)
        return -errno;
    choose_settings(settings, config, (uint32_t)cpus->online.count);
    settings->touches_pages = settings->touches_pages && can_sleep_at_entry();
    if (config->wants.why == WHY_DEEP)
        loaded->origin_probes = origin_probes_find();
    settings->finds_origins = loaded->origin_probes != ORIGIN_PROBES_NONE;
    return load_object(loaded, config, cpus, btf_fd);
}

static int load_programs(struct loaded_programs *loaded, const struct source_config *config,
                         struct error *error)
{
    *loaded = (struct loaded_programs){.ring_bytes = choose_ring_bytes(config)};
    libbpf_set_print(config->verbose ? print_warning : NULL);
    if (check_bpf_support(error) < 0)
        return error_result(error);
    warm_heap();

    int btf_fd = memfd_create("btf", MFD_CLOEXEC);
    struct cpus cpus = {0};
    int result = btf_fd < 0 ? -errno : find_cpus(&cpus) ?: open_and_load(loaded, config, &cpus, btf_fd);
    struct programs *skeleton = loaded->skeleton;

    id_list_free(&cpus.online);
    if (btf_fd >= 0)
        close(btf_fd);
    malloc_trim(0);
    result = result ?: write_operations(skeleton, config);
    result = result ?: loaded->settings.counts ? open_totals(loaded) : 0;
    result = result ?: write_scope(skeleton, config->scope);
    result = result ?: bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.learn_tracer), NULL);
    if (result < 0)
        return explain_bpf_failure("load weft's BPF programs", -result, error);
    fill_tables(&skeleton->bss->tables, &loaded->settings, config);
    loaded->status = &skeleton->bss->status;
    scheduler_check(loaded);
    loaded->brake_requests_fd = bpf_map__fd(skeleton->maps.brake_requests);
    loaded->scratches_fd = bpf_map__fd(skeleton->maps.scratches);
    return 0;
}

int programs_load(struct loaded_programs *loaded, const struct source_config *config,
                  struct error *error)
{
    int result = load_programs(loaded, config, error);
    struct error cause = loaded->no_functions;

    if (result == 0 || !cause.code)
        return result;
    if (config->hooks == HOOKS_FUNCTIONS)
        return error_set(
            error, EINVAL,
            "--hooks functions cannot work: %s; without that option, weft uses the tracepoints",
            cause.message);
    if (!loaded->settings.hook_kind)
        return result;

    struct source_config plain = *config;

    plain.hooks = HOOKS_TRACEPOINTS;
    programs_unload(loaded);
    result = load_programs(loaded, &plain, error);
    loaded->no_functions = cause;
    return result;
}

static int mark_command(const struct programs *skeleton, uint32_t pid)
{
    struct task_state state = {
        .verdict = VERDICT_AT_EXEC, .has_called = true, .pid = pid, .tid = pid};
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    int result = pidfd < 0
                     ? -errno
                     : bpf_map_update_elem(bpf_map__fd(skeleton->maps.states), &pidfd, &state, 0);

    if (pidfd >= 0)
        close(pidfd);
    return result;
}

/*
 * Lists the descendants of -p, or of a command that runs already, before any task is judged. The
 * fork hook lists what a listed process forks, so this ends once a scan finds none that is new.
 */
static int list_family(const struct programs *skeleton, const struct scope *scope, uint32_t command)
{
    int fd = bpf_map__fd(skeleton->maps.ids);
    struct id_list family = {0};
    size_t done = 0;
    int result = 0;

    for (int scan = 0, fresh = 0; result == 0 && scope_needs_rescan(scope, scan, fresh); scan++) {
        if (command)
            id_list_add(&family, command);
        if (command && !scope->system_wide && !scope->no_inherit && proc_is_ours())
            proc_add_descendants(&family);
        scope_list_processes(scope, &family);
        for (fresh = 0; done < family.count && result == 0; done++) {
            result = bpf_map_update_elem(fd, &(uint64_t){ID_PROCESS | family.ids[done]},
                                         &(uint8_t){1}, BPF_NOEXIST);
            fresh += result == 0;
            result = result == -EEXIST ? 0 : result;
        }
    }
    id_list_free(&family);
    return result;
}

static int count_early_calls(struct loaded_programs *loaded)
{
    loaded->status->early_calls = 0;

    int result = hooks_iterate(&loaded->hooks, loaded->skeleton->progs.find_early_calls);

    loaded->has_early_calls = loaded->status->early_calls;
    return result;
}

static int watch_early_calls(struct loaded_programs *loaded)
{
    const struct bpf_program *on_exit = loaded->skeleton->progs.on_exit;
    int result = count_early_calls(loaded);

    if (result < 0 || !loaded->has_early_calls)
        return result;
    if (loaded->settings.uses_events && !use_events(loaded, on_exit))
        return -EMFILE; /* another event has opened, so it is not for want of privileges */
    return hooks_attach_deferred(&loaded->hooks, on_exit);
}

int programs_check_early_calls(struct loaded_programs *loaded)
{
    int result = count_early_calls(loaded);

    if (!loaded->has_early_calls)
        hooks_detach(&loaded->hooks, loaded->skeleton->progs.on_exit);
    return result;
}

int programs_attach(struct loaded_programs *loaded, const struct source_config *config,
                    struct error *error)
{
    struct programs *skeleton = loaded->skeleton;
    uint32_t command = config->scope->command;
    bool runs_already = command && config->workload->released;
    int result = command && !runs_already ? mark_command(skeleton, command) : 0;

    result = result ?: hooks_attach(&loaded->hooks);
    if (result == 0 && (runs_already || config->scope->children))
        result = list_family(skeleton, config->scope, runs_already ? command : 0);
    result = result ?: watch_early_calls(loaded);
    if (result == 0)
        __atomic_store_n(&loaded->status->running, 1, __ATOMIC_SEQ_CST);
    if (result == -E2BIG)
        return error_set(error, E2BIG, "the target has more than %d processes already; %s",
                         MAX_EARLY_CHILDREN, runs_already ? "shorten the delay" : "use -G or -a");
    if (result < 0)
        return explain_bpf_failure("attach weft's BPF programs", -result, error);
    return 0;
}

void programs_stop_touching(struct loaded_programs *loaded)
{
    hooks_detach(&loaded->hooks, loaded->skeleton->progs.touch_inputs);
}

void programs_detach(struct loaded_programs *loaded)
{
    __atomic_store_n(&loaded->status->running, 0, __ATOMIC_SEQ_CST);
    /* Taking the first of two programs off a tracepoint waits for a grace period: 60 ms. */
    programs_stop_touching(loaded);
    function_hooks_hand_over(&loaded->hooks);
    hooks_detach(&loaded->hooks, NULL);
}

int programs_find_open_calls(const struct loaded_programs *loaded)
{
    return hooks_iterate(&loaded->hooks, loaded->skeleton->progs.find_open_calls);
}

uint64_t programs_skipped_runs(const struct loaded_programs *loaded)
{
    return hooks_skipped_runs(&loaded->hooks, loaded->skeleton->progs.on_function) +
           hooks_skipped_runs(&loaded->hooks, loaded->skeleton->progs.on_return) +
           hooks_skipped_runs(&loaded->hooks, loaded->skeleton->progs.on_seccomp) +
           hooks_skipped_runs(&loaded->hooks, loaded->skeleton->progs.on_enter) +
           hooks_skipped_runs(&loaded->hooks, loaded->skeleton->progs.on_exit);
}

unsigned programs_see(const struct loaded_programs *loaded)
{
    const struct programs *skeleton = loaded->skeleton;
    const struct {
        const struct bpf_program *program;
        unsigned sees;
    } sights[] = {
        {skeleton->progs.why_capable, SEES_CAPABILITIES},
        {skeleton->progs.why_capable_instead, SEES_CAPABILITIES},
        {skeleton->progs.why_landlock, SEES_LANDLOCK},
        {skeleton->progs.why_selinux, SEES_SELINUX},
        {skeleton->progs.why_file_open, SEES_SECURITY_HOOKS},
        {skeleton->progs.why_extack, SEES_MESSAGES},
        {skeleton->progs.why_drop, SEES_DROPS},
        {skeleton->progs.why_reset, SEES_RESETS},
    };
    unsigned sees = SEES_SECCOMP;

    for (size_t i = 0; i < ARRAY_SIZE(sights); i++)
        sees |= hooks_has_loaded(&loaded->hooks, sights[i].program) ? sights[i].sees : 0;
    return sees;
}

const struct bpf_program *programs_on_return(const struct loaded_programs *loaded)
{
    return loaded->origin_probes == ORIGIN_PROBES_MULTI ? loaded->skeleton->progs.on_any_return
                                                        : loaded->skeleton->progs.on_listed_return;
}

uint64_t programs_unlogged_returns(const struct loaded_programs *loaded)
{
    return loaded->skeleton->bss->unlogged_returns;
}

void programs_unload(struct loaded_programs *loaded)
{
    if (loaded->totals[0].near)
        munmap(loaded->totals[0].near, near_totals_size(loaded));
    function_hooks_hand_over(&loaded->hooks);
    hooks_free(&loaded->hooks);
    programs__destroy(loaded->skeleton);
}
