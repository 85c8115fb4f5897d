#include "requests.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "preemption.h"
#include "tracefs/mount.h"
#include "weft.skel.h"

#define SWEEP_PERIOD (1000 * NS_PER_MS)
#define TRACE_TYPE "btf_trace_"

enum {
    SUBMISSION,
    OLD_SUBMISSION,
    REFUSAL,
    COMPLETION,
    OVERFLOW,
};

/* Of a tracepoint's prototype, whose first parameter is the kernel's own. */
enum {
    OLD_SUBMISSION_PARAMETERS = 3, /* before 6.0 it had more, and the request was not first */
    ENTRY_COMPLETION_PARAMETERS = 4,
};

static const char *const tracepoints[REQUEST_NAMES] = {
    [SUBMISSION] = "io_uring_submit_req", [OLD_SUBMISSION] = "io_uring_submit_sqe",
    [REFUSAL] = "io_uring_req_failed",    [COMPLETION] = "io_uring_complete",
    [OVERFLOW] = "io_uring_cqe_overflow",
};

void requests_name(struct kernel_name names[REQUEST_NAMES])
{
    for (size_t i = 0; i < REQUEST_NAMES; i++) {
        names[i] = (struct kernel_name){.kind = BTF_KIND_TYPEDEF};
        snprintf(names[i].name, sizeof(names[i].name), TRACE_TYPE "%s", tracepoints[i]);
    }
}

struct request_hook {
    struct bpf_program *program;
    const char *tracepoint;
};

static int use_events(struct hooks *hooks, const struct request_hook *each, size_t count)
{
    struct tracefs_dir tracefs;
    struct error error;
    int result = tracefs_dir_open(&tracefs, &error);

    if (result < 0)
        return result;
    for (size_t i = 0; i < count && result == 0; i++) {
        char path[64];

        snprintf(path, sizeof(path), "io_uring/%s", each[i].tracepoint);

        int fd = open_tracepoint_event(tracefs.path, path);

        if (fd < 0)
            result = -errno;
        else
            hooks_use_event(hooks, each[i].program, fd);
    }
    tracefs_dir_close(&tracefs);
    return result;
}

int requests_choose(struct loaded_programs *loaded, const struct selection *selection,
                    const struct kernel_name names[REQUEST_NAMES])
{
    struct program_settings *settings = &loaded->settings;
    struct programs *skeleton = loaded->skeleton;
    const char *submission = tracepoints[names[SUBMISSION].id ? SUBMISSION : OLD_SUBMISSION];
    const struct request_hook hooks[] = {
        {skeleton->progs.on_completion, tracepoints[COMPLETION]},
        {skeleton->progs.on_overflow, tracepoints[OVERFLOW]},
        {skeleton->progs.on_refusal, tracepoints[REFUSAL]},
        {skeleton->progs.on_submission, submission},
    };
    bool is_known =
        names[SUBMISSION].id || names[OLD_SUBMISSION].parameters == OLD_SUBMISSION_PARAMETERS;
    bool shows = is_known && selection->any_requests;
    uint32_t size = settings->holds ? sizeof(struct kept_request)
                                    : (uint32_t)offsetof(struct kept_request, held);

    settings->requests = shows;
    settings->completion_has_entry = names[COMPLETION].parameters == ENTRY_COMPLETION_PARAMETERS;
    /* These programs can be preempted by the syscalls' programs, whose scratch they use. */
    settings->runs_overlap |= shows && settings->is_preemptible && !settings->uses_events;
    for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
        bpf_program__set_autoload(hooks[i].program, shows);
        hooks_use_raw(&loaded->hooks, hooks[i].program, hooks[i].tracepoint, false);
    }
    bpf_program__set_autoload(skeleton->progs.serve_request, shows);
    hooks_use_raw(&loaded->hooks, skeleton->progs.serve_request, NULL, settings->uses_events);
    bpf_program__set_autoload(skeleton->progs.sweep_requests, shows);
    hooks_defer(&loaded->hooks, skeleton->progs.sweep_requests);
    bpf_program__set_autoload(skeleton->progs.on_overlooked,
                              is_known && !shows && selection_concerns_requests(selection));
    hooks_use_raw(&loaded->hooks, skeleton->progs.on_overlooked, submission, false);
    bpf_map__set_autocreate(skeleton->maps.near_requests, shows);
    bpf_map__set_autocreate(skeleton->maps.far_requests, shows);
    bpf_map__set_autocreate(skeleton->maps.request_server, shows);
    bpf_map__set_value_size(skeleton->maps.near_requests, size);
    bpf_map__set_value_size(skeleton->maps.far_requests, size);
    return shows && settings->uses_events ? use_events(&loaded->hooks, hooks, ARRAY_SIZE(hooks))
                                          : 0;
}

int requests_link(struct loaded_programs *loaded)
{
    const struct programs *skeleton = loaded->skeleton;
    const struct bpf_program *all[] = {skeleton->progs.serve_request, skeleton->progs.on_submission,
                                       skeleton->progs.on_refusal, skeleton->progs.on_completion,
                                       skeleton->progs.on_overflow};

    if (!loaded->settings.requests)
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        loaded->settings.requests &= hooks_has_loaded(&loaded->hooks, all[i]);
    /* io_uring's structs change often, which must not cost a trace its syscalls. */
    if (!loaded->settings.requests) {
        for (size_t i = 0; i < ARRAY_SIZE(all); i++)
            hooks_use_raw(&loaded->hooks, all[i], NULL, false);
        notice("io_uring requests are not shown: this kernel refuses their programs; -vv says why");
        return 0;
    }

    int fd = hooks_program_fd(&loaded->hooks, skeleton->progs.serve_request);

    return bpf_map_update_elem(bpf_map__fd(skeleton->maps.request_server), &(int){0}, &fd, BPF_ANY);
}

int requests_watch(struct request_watch *watch, struct loaded_programs *loaded)
{
    const struct program_status *status = loaded->status;

    if (status->overlooked_request && !watch->has_mentioned) {
        selection_mention_overlooked(status->overlooked_request);
        watch->has_mentioned = true;
    }
    if (!status->has_requests || watch->sweep_due == UINT64_MAX)
        return 0;

    const struct program_settings *settings = &loaded->settings;
    uint64_t now = clock_now(), due = watch->sweep_due;
    bool is_due = status->running ? due && now >= due : settings->counts || settings->sends_blocked;

    if (is_due || !due)
        watch->sweep_due = !status->running          ? UINT64_MAX
                           : settings->sends_blocked ? now + BLOCKED_SCAN_PERIOD
                                                     : now + SWEEP_PERIOD;
    if (!is_due)
        return 0;

    int fd = hooks_program_fd(&loaded->hooks, loaded->skeleton->progs.sweep_requests);

    return fd < 0 ? fd : bpf_prog_test_run_opts(fd, NULL);
}
