#include "source/bpf/hooks.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/error.h"
#include "source/bpf/shared.h"
#include "specialise.h"

enum {
    MAX_THREADS = 2, /* beside the caller's: two programs are long, and the rest make a third */
    LOG_SIZE = 16 << 20,
    SHOWN_LOG = 4096,
};

static struct hook *hook_of(const struct hooks *hooks, const struct bpf_program *program)
{
    for (size_t i = 0; i < hooks->count; i++)
        if (hooks->list[i].program == program)
            return &hooks->list[i];
    return NULL;
}

/* libbpf is about to load a program. Keeps it, and leaves libbpf one that does nothing. */
static int take_program(struct bpf_program *program, struct bpf_prog_load_opts *options,
                        long cookie)
{
    static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                              {.code = BPF_JMP | BPF_EXIT}};
    struct hooks *hooks = (struct hooks *)cookie;
    struct hook *hook = hook_of(hooks, program);
    struct constants constants = {.map_fd = bpf_map__fd(hooks->constants)};

    if (!hook)
        return -ENOENT;
    hook->length = bpf_program__insn_cnt(program);
    hook->instructions = xmemdup(bpf_program__insns(program), hook->length * sizeof(*nothing));
    memcpy(&hook->options, options, MIN(options->sz, sizeof(hook->options)));
    hook->options.sz = sizeof(hook->options);
    constants.bytes = bpf_map__initial_value(hooks->constants, &constants.size);
    hook->length = specialise(hook->instructions, hook->length, &hook->options, &constants);
    options->prog_flags &= ~BPF_F_SLEEPABLE;
    options->func_info_cnt = options->line_info_cnt = 0;
    return bpf_program__set_insns(program, (struct bpf_insn *)nothing, ARRAY_SIZE(nothing));
}

int hooks_begin(struct hooks *hooks)
{
    struct libbpf_prog_handler_opts options = {
        .sz = sizeof(options), .cookie = (long)hooks, .prog_prepare_load_fn = take_program};

    /* The handler of all unknown sections: libbpf 1.1 frees any other's list twice. */
    hooks->handler = libbpf_register_prog_handler(NULL, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &options);
    return MIN(hooks->handler, 0);
}

void hooks_collect(struct hooks *hooks, struct bpf_object *object, struct kernel_name *names)
{
    struct bpf_program *program;

    hooks->constants = bpf_object__find_map_by_name(object, ".rodata");
    bpf_object__for_each_program(program, object) {
        const char *section = bpf_program__section_name(program);
        struct kernel_name *name = &names[hooks->count];

        if (!starts_with(section, HOOK_SECTION))
            continue;
        *name = (struct kernel_name){.kind = BTF_KIND_TYPEDEF};
        snprintf(name->name, sizeof(name->name), "btf_trace_%s", section + strlen(HOOK_SECTION));
        *ARRAY_PUSH(hooks->list, hooks->count) = (struct hook){
            program, .is_optional = starts_with(bpf_program__name(program), WHY_PREFIX),
            .program_fd = -1, .event_fd = -1, .link_fd = -1};
        if (starts_with(section, FEXIT_SECTION)) {
            name->kind = BTF_KIND_FUNC;
            snprintf(name->name, sizeof(name->name), "%s", section + strlen(FEXIT_SECTION));
            hooks->list[hooks->count - 1].is_fexit = true;
        }
        if (strcmp(section, FUNCTION_SECTION) == 0) {
            *name = (struct kernel_name){0};
            hooks_defer(hooks, program);
        }
        if (strcmp(section, RAW_SECTION) == 0) {
            *name = (struct kernel_name){0};
            hooks->list[hooks->count - 1].is_raw = true;
        }
        if (strcmp(section, ITERATOR_SECTION) == 0) {
            *name = (struct kernel_name){.kind = BTF_KIND_FUNC, .name = "bpf_iter_task"};
            hooks->list[hooks->count - 1].is_iterator = true;
        }
    }
}

void hooks_use_event(struct hooks *hooks, const struct bpf_program *program, int event_fd)
{
    hook_of(hooks, program)->event_fd = event_fd;
}

void hooks_use_raw(struct hooks *hooks, const struct bpf_program *program, const char *tracepoint,
                   bool follows_event)
{
    hook_of(hooks, program)->raw_tracepoint = tracepoint;
    hook_of(hooks, program)->follows_event = follows_event;
}

void hooks_defer(struct hooks *hooks, const struct bpf_program *program)
{
    hook_of(hooks, program)->is_deferred = true;
}

void hooks_copy(struct hooks *hooks, const struct bpf_program *program, enum bpf_attach_type type,
                uint32_t function)
{
    struct hook copy = *hook_of(hooks, program);

    copy.instructions = xmemdup(copy.instructions, copy.length * sizeof(*copy.instructions));
    copy.options.expected_attach_type = type;
    copy.options.attach_btf_id = function;
    copy.is_deferred = false;
    copy.is_copy = true;
    *ARRAY_PUSH(hooks->list, hooks->count) = copy;
}

/* Without the cast its calls are in dead code, which the verifier does not look at. */
static void link_cast(struct hook *hook, uint32_t cast)
{
    for (struct bpf_insn *at = hook->instructions; at < hook->instructions + hook->length; at++) {
        if (cast && at->code == (BPF_JMP | BPF_CALL) && !at->src_reg && at->imm == CAST_HELPER) {
            at->src_reg = BPF_PSEUDO_KFUNC_CALL;
            at->imm = (int32_t)cast;
        }
    }
}

static void load_hook(struct hook *hook)
{
    enum bpf_prog_type type = hook->is_raw ? BPF_PROG_TYPE_RAW_TRACEPOINT : BPF_PROG_TYPE_TRACING;

    if (hook->event_fd >= 0 || hook->follows_event) {
        type = BPF_PROG_TYPE_TRACEPOINT;
        hook->options.attach_btf_id = hook->options.expected_attach_type = 0;
    } else if (hook->options.expected_attach_type == BPF_TRACE_KPROBE_MULTI) {
        type = BPF_PROG_TYPE_KPROBE;
    }
    hook->program_fd = bpf_prog_load(type, bpf_program__name(hook->program), PROGRAM_LICENCE,
                                     hook->instructions, hook->length, &hook->options);
}

/* The longest come first, so that no thread starts on one when the others are done. */
struct load_queue {
    struct hook **hooks;
    size_t count;
    atomic_size_t next;
};

static int longest_first(const void *a, const void *b)
{
    return (int)(*(struct hook *const *)b)->length - (int)(*(struct hook *const *)a)->length;
}

static void *load_queued(void *argument)
{
    struct load_queue *queue = argument;

    for (size_t index; (index = queue->next++) < queue->count;)
        load_hook(queue->hooks[index]);
    return NULL;
}

/* No signal is taken meanwhile: it would make the verifier give up. */
static void load_all(struct hooks *hooks)
{
    struct load_queue queue = {0};
    long wanted = MIN(sysconf(_SC_NPROCESSORS_ONLN) - 1, MAX_THREADS), started = 0;
    pthread_t threads[MAX_THREADS];
    sigset_t all, previous;

    for (size_t i = 0; i < hooks->count; i++)
        if (hooks->list[i].length && !hooks->list[i].is_deferred && hooks->list[i].program_fd < 0)
            *ARRAY_PUSH(queue.hooks, queue.count) = &hooks->list[i];
    if (!queue.count)
        return;
    qsort(queue.hooks, queue.count, sizeof(struct hook *), longest_first);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    while (started < wanted && pthread_create(&threads[started], NULL, load_queued, &queue) == 0)
        started++;
    load_queued(&queue);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    free(queue.hooks);
}

static void show_refusal(struct hook *hook)
{
    char *log = xcalloc(1, LOG_SIZE);

    hook->options.log_level = 1;
    hook->options.log_size = LOG_SIZE;
    hook->options.log_buf = log;
    load_hook(hook);
    fprintf(stderr, "The verifier on %s:\n%s", bpf_program__name(hook->program),
            log + strlen(log) - MIN(strlen(log), (size_t)SHOWN_LOG));
    free(log);
}

/* Whether it stands in for a program whose hook the kernel has. */
static bool is_needless(const struct hooks *hooks, const struct kernel_name *names,
                        const struct hook *hook)
{
    const char *name = bpf_program__name(hook->program);

    for (size_t i = 0; i < hooks->count; i++) {
        const char *other = bpf_program__name(hooks->list[i].program);

        if (starts_with(name, other) && strcmp(name + strlen(other), INSTEAD_SUFFIX) == 0)
            return names[i].id;
    }
    return false;
}

int hooks_load(struct hooks *hooks, const struct kernel_name *names, uint32_t cast, bool verbose)
{
    for (size_t i = 0; i < hooks->count; i++) {
        link_cast(&hooks->list[i], cast);
        if (hooks->list[i].is_copy || !names[i].kind)
            continue;
        if (hooks->list[i].is_optional &&
            (!names[i].id || is_needless(hooks, names, &hooks->list[i])))
            hooks->list[i].length = 0;
        if (hooks->list[i].length && !names[i].id)
            return -ENOENT;
        hooks->list[i].options.attach_btf_id = names[i].id;
        hooks->list[i].options.expected_attach_type = hooks->list[i].is_iterator ? BPF_TRACE_ITER
                                                      : hooks->list[i].is_fexit  ? BPF_TRACE_FEXIT
                                                                                 : BPF_TRACE_RAW_TP;
    }
    load_all(hooks);
    for (struct hook *hook = hooks->list; hook < hooks->list + hooks->count; hook++) {
        int result = hook->length && !hook->is_deferred ? hook->program_fd : 0;

        if (result < 0 && verbose)
            show_refusal(hook);
        if (result < 0 && !hook->is_optional && !hook->is_raw)
            return result;
        if (result < 0)
            hook->length = 0;
    }
    return 0;
}

void hooks_set_turn(struct hooks *hooks, const struct bpf_program *program, enum hook_turn turn)
{
    hook_of(hooks, program)->turn = turn;
}

bool hooks_has_loaded(const struct hooks *hooks, const struct bpf_program *program)
{
    return hook_of(hooks, program)->length > 0;
}

/*
 * Closing a tracepoint's event waits for two grace periods. So a map is left with the last
 * reference: once it is closed, a kernel thread does the waiting. Returns the map, or an errno.
 */
static int attach_to_event(struct hook *hook)
{
    int map =
        bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, NULL, sizeof(int), sizeof(int), 1, NULL);

    if (map < 0)
        return map;
    if (bpf_map_update_elem(map, &(int){0}, &hook->event_fd, BPF_ANY) < 0 ||
        ioctl(hook->event_fd, PERF_EVENT_IOC_SET_BPF, hook->program_fd) < 0) {
        int result = -errno;

        close(map);
        return result;
    }
    close(hook->event_fd);
    hook->event_fd = -1;
    return map;
}

static int attach_hook(struct hook *hook)
{
    hook->link_fd = hook->event_fd < 0
                        ? bpf_raw_tracepoint_open(hook->raw_tracepoint, hook->program_fd)
                        : attach_to_event(hook);
    if (hook->link_fd >= 0 || !hook->is_optional)
        return MIN(hook->link_fd, 0);
    notice("--why goes without the notes from %s: %s",
           bpf_program__section_name(hook->program) + strlen(HOOK_SECTION),
           strerror(-hook->link_fd));
    return 0;
}

static int attach_turn(struct hooks *hooks, enum hook_turn turn)
{
    int result = 0;

    for (struct hook *hook = hooks->list; hook < hooks->list + hooks->count && !result; hook++)
        if (hook->turn == turn && hook->length && !hook->is_iterator && !hook->is_deferred &&
            !hook->is_copy && (!hook->is_raw || hook->raw_tracepoint))
            result = attach_hook(hook);
    return result;
}

int hooks_program_fd(struct hooks *hooks, const struct bpf_program *program)
{
    hook_of(hooks, program)->is_deferred = false;
    load_all(hooks);
    return hook_of(hooks, program)->program_fd;
}

int hooks_attach_deferred(struct hooks *hooks, const struct bpf_program *program)
{
    int fd = hooks_program_fd(hooks, program);

    return fd < 0 ? fd : attach_hook(hook_of(hooks, program));
}

int hooks_attach(struct hooks *hooks)
{
    return attach_turn(hooks, HOOK_FIRST) ?: attach_turn(hooks, 0) ?: attach_turn(hooks, HOOK_LAST);
}

void hooks_detach(struct hooks *hooks, const struct bpf_program *program)
{
    for (struct hook *hook = hooks->list; hook < hooks->list + hooks->count; hook++) {
        if (hook->link_fd >= 0 && (!program || hook->program == program)) {
            close(hook->link_fd);
            hook->link_fd = -1;
        }
    }
}

int hooks_iterate(const struct hooks *hooks, const struct bpf_program *program)
{
    int program_fd = hook_of(hooks, program)->program_fd;

    if (program_fd < 0)
        return 0;

    int link = bpf_link_create(program_fd, 0, BPF_TRACE_ITER, NULL);
    int iterator = link < 0 ? link : bpf_iter_create(link);
    int result = iterator < 0 ? iterator : read(iterator, &(char){0}, 1) < 0 ? -errno : 0;

    if (iterator >= 0)
        close(iterator);
    if (link >= 0)
        close(link);
    return result;
}

uint64_t hooks_skipped_runs(const struct hooks *hooks, const struct bpf_program *program)
{
    uint64_t count = 0;

    for (const struct hook *hook = hooks->list; hook < hooks->list + hooks->count; hook++) {
        struct bpf_prog_info info = {0};

        if (hook->program == program && hook->program_fd >= 0)
            bpf_obj_get_info_by_fd(hook->program_fd, &info, &(uint32_t){sizeof(info)});
        count += info.recursion_misses;
    }
    return count;
}

void hooks_free(struct hooks *hooks)
{
    hooks_detach(hooks, NULL);
    for (struct hook *hook = hooks->list; hook < hooks->list + hooks->count; hook++) {
        if (hook->program_fd >= 0)
            close(hook->program_fd);
        if (hook->event_fd >= 0)
            close(hook->event_fd);
        free(hook->instructions);
    }
    free(hooks->list);
    if (hooks->handler > 0)
        libbpf_unregister_prog_handler(hooks->handler);
}
