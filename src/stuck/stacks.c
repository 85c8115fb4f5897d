/* Each thread's call and stacks, by the way that disturbs it least. */
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "selection/scope_names.h"
#include "source/blocked_calls.h"
#include "source/seed.h"
#include "source/thread_stack.h"
#include "stuck/survey.h"

#define SAMPLING_PATIENCE (400 * NS_PER_MS)
#define SAMPLING_PERIOD NS_PER_MS

enum {
    SAMPLE_RING_SIZE = 256 << 10,
    SAMPLE_STACK_SIZE = 32 << 10,
    ARRAY_LIMIT = 32,
};

struct collector {
    struct record_sink sink;
    struct survey *survey;
    size_t samples_wanted;
};

static void collect(struct record_sink *sink, const struct record *record)
{
    struct collector *self = CONTAINER_OF(sink, struct collector, sink);
    struct survey *survey = self->survey;
    struct thread *thread = map_get(&survey->threads, record->tid);

    if (record->type == RECORD_EVENT_TYPE)
        resolver_resolve(survey->resolver, NULL, record);
    if (thread && record->type == RECORD_MAPPING)
        address_space_add_mapping(thread->process->space, record);
    if (!thread || thread->is_sampled ||
        (record->type != RECORD_ENTER && record->type != RECORD_EVENT))
        return;
    record = resolver_resolve(survey->resolver, thread->process->space, record);

    const struct chunk *frames = record_find_chunk(record, CHUNK_FRAMES);

    if (record->type == RECORD_ENTER && record->flags & ENTER_FOUND)
        thread->call = (const void *)arena_copy(&survey->arena, record, record->size);
    if (!frames || !frames->length)
        return;
    thread->frames = (void *)arena_copy(&survey->arena, frames, sizeof(*frames) + frames->length);
    thread->is_sampled = thread->state == 'R';
    self->samples_wanted -= thread->is_sampled;
}

void stacks_seed(struct survey *survey, struct surveyed *process)
{
    struct collector collector = {{collect}, survey, 0};
    bool has_run = !process->space;

    FOR_EACH_THREAD_OF(thread, process)
        has_run |= !thread->is_steady || thread->state == 'R';
    process->space = process->space ?: address_space_new(survey->resolver, process->pid);
    if (!has_run)
        return;
    proc_seed_process(process->pid, SEED_CODE | SEED_DATA, &collector.sink);
    process->maps_python = process_maps_python(process->pid);
}

static void read_kernel_stack(struct survey *survey, struct thread *thread)
{
    struct name_list *frames = &thread->kernel_frames;
    AUTO_FREE char *text = file_read(NULL, "/proc/%u/stack", thread->tid);

    if (!text && !thread->is_gone) {
        survey_remark(survey, "of a kernel stack, only the innermost function is shown: %s",
                      errno == ENOENT ? "this kernel has no /proc/PID/stack"
                                      : "the rest takes CAP_SYS_ADMIN");
        text = file_read(NULL, "/proc/%u/wchan", thread->tid);
    }
    /* "[<0>] pipe_read+0x2a0/0x420" in one file, and "pipe_read" or "0" in the other. */
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        line = strchr(line, ' ') ? strchr(line, ' ') + 1 : line;
        if (*line && *line != '0')
            *ARRAY_PUSH(frames->names, frames->count) = xstrndup(line, strcspn(line, "+"));
    }
}

void stacks_capture(struct survey *survey, struct thread *thread)
{
    struct collector collector = {{collect}, survey, 0};
    struct source_config config = {
        .scope = &(struct scope){.tids = {&thread->tid, 1}},
        .selection = &survey->selection,
        .maps_python = &thread->process->maps_python,
        .wants = {.paths = true,
                  .memory = true,
                  .descriptors = true,
                  .string_limit = DEFAULT_STRING_LIMIT,
                  .array_limit = ARRAY_LIMIT},
    };

    thread->call = NULL;
    thread->frames = NULL;
    name_list_free(&thread->kernel_frames);
    thread->kernel_frames = (struct name_list){0};
    if (thread->state == 'R' || !thread_is_alive(thread) || !thread->process->is_readable)
        return;
    sample_blocked_calls(&config, &collector.sink);
    if (!thread->call)
        thread_stack_peek(thread->process->pid, thread->tid, &survey->stack,
                          thread->process->maps_python, &collector.sink);
    read_kernel_stack(survey, thread);
}

static bool wants_sample(const struct thread *thread)
{
    return thread->state == 'R' && !thread->is_sampled && thread->process->is_readable;
}

/* A timer's interrupt copies the stack, so the thread does not stop. Returns false if refused. */
static bool sample_with_perf(struct collector *collector, struct error *error)
{
    bool sees_kernel = has_capability(CAP_SYS_ADMIN) || has_capability(CAP_PERFMON);
    struct stack_request stack = {CALL_GRAPH_DWARF, collector->survey->stack.depth,
                                  SAMPLE_STACK_SIZE};
    SCOPED(scope_free) struct scope scope = {.no_inherit = true};
    SCOPED(selection_free) struct selection selection = {0};
    struct source_config config = {&scope, &selection, .ring_bytes = SAMPLE_RING_SIZE};

    FOR_EACH_THREAD(thread, collector->survey)
        if (wants_sample(thread))
            id_list_add(&scope.tids, thread->tid);
    if (!(collector->samples_wanted = scope.tids.count))
        return true;
    if (selection_add_list(&selection, sees_kernel ? "cpu-clock" : "cpu-clock:u", error) < 0)
        return false;
    selector_add_default_term(selection.selectors, "period", SAMPLING_PERIOD);
    selection_resolve(&selection, SYSCALLS_OFF, &stack);

    struct source *source = source_type_find("events")->open(&config, error);

    if (!source)
        return false;

    int result = source->start(source, error);

    for (uint64_t end = clock_now() + SAMPLING_PATIENCE;
         result == 0 && collector->samples_wanted && clock_now() < end;) {
        usleep(2 * SAMPLING_PERIOD / NS_PER_US);
        result = source->drain(source, &collector->sink, &(uint64_t){UINT64_MAX}, error);
    }
    source->stop(source);
    source->free(source);
    return result == 0;
}

uint64_t thread_transfers(const struct thread *thread)
{
    AUTO_FREE char *counts =
        file_read(NULL, "/proc/%u/task/%u/io", thread->process->pid, thread->tid);

    return proc_field(counts, "\nsyscr:", 0, 10) + proc_field(counts, "\nsyscw:", 0, 10);
}

/* Whether the thread has only computed since it was first seen: a stop then cuts no call short. */
static bool only_computes(const struct thread *thread)
{
    struct thread now = *thread;

    return thread->is_steady && thread_check(&now) &&
           thread_transfers(thread) == thread->transfers &&
           proc_read_stat(thread->tid, PROC_STAT_SYSTEM_TIME) - thread->system_time <
               proc_read_stat(thread->tid, PROC_STAT_USER_TIME) - thread->user_time;
}

static bool needs_registers(const struct thread *thread)
{
    struct thread now = *thread;

    return thread->frames && thread->frames->status == CHUNK_CUT && thread->state == 'S' &&
           thread->restarts_cleanly && !thread->has_timeout && thread->is_steady &&
           thread_check(&now);
}

static void interrupt_if_harmless(struct collector *collector, const struct thread *thread)
{
    const struct surveyed *process = thread->process;

    if (process->is_target && !thread->tracer &&
        (wants_sample(thread) ? only_computes(thread) : needs_registers(thread)))
        thread_stack_interrupt(process->pid, thread->tid, &collector->survey->stack,
                               process->maps_python, &collector->sink);
}

static void trim(struct thread *thread, uint64_t limit)
{
    struct name_list *kernel = &thread->kernel_frames;
    struct frame frame;
    size_t length = 0;

    while (kernel->count > limit)
        free(kernel->names[--kernel->count]);
    if (!limit || !thread->frames) {
        thread->frames = NULL;
        return;
    }
    while (limit && frame_next(thread->frames, &length, &frame))
        limit--;
    thread->frames->length = (uint32_t)length;
    thread->frames->status = limit ? thread->frames->status : CHUNK_COMPLETE;
}

void stacks_finish(struct survey *survey)
{
    struct collector collector = {{collect}, survey, 0};
    uint64_t limit = survey->options->max_stack;
    struct error error;

    /* A sample has no Python frames. */
    FOR_EACH_THREAD(thread, survey)
        if (limit && thread->process->maps_python && wants_sample(thread))
            interrupt_if_harmless(&collector, thread);

    bool has_perf = !limit || sample_with_perf(&collector, &error);

    FOR_EACH_THREAD(thread, survey) {
        if (limit)
            interrupt_if_harmless(&collector, thread);
        if (limit && wants_sample(thread) && has_perf)
            survey_remark(survey, "thread %u has no stack: it did not run while it was sampled",
                          thread->tid);
        else if (limit && wants_sample(thread))
            survey_remark(
                survey,
                "thread %u has no stack: a stop could disturb it, and it cannot be sampled: %s",
                thread->tid, error.message);
        trim(thread, limit);
    }
}
