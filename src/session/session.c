#include "session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "session/state.h"

#define DEFAULT_SLOW_CALL (10 * NS_PER_MS)
#define DEFAULT_GAP_DEPTH 16

int session_failure_status(const struct session *session)
{
    return session->workload.cannot_run ?: session->settings->failure_status ?: EXIT_OWN_FAILURE;
}

static int open_filter(struct session *session, struct error *error)
{
    struct session_settings *settings = session->settings;
    const struct scope *scope = &settings->scope;
    const struct filter_options *options = &settings->filter;

    if (context_is_wanted(&settings->context)) {
        struct item_matcher *matcher =
            matcher_new(options, &settings->selection, &session->narrowing, error);

        if (!matcher)
            return error_result(error);
        session->context = match_context_new(matcher, settings);
        options = &session->narrowing;
    }
    if (!settings->input_count) {
        session->conditions = *scope;
        session->conditions.system_wide = true;
        session->conditions.pids = session->conditions.tids = (struct id_list){0};
        session->conditions.excluded = (struct id_list){0};
        scope = scope_has_conditions(scope) ? &session->conditions : NULL;
    }
    session->dispatch.filter =
        filter_new(options, &settings->selection, scope, &session->decoders, error);
    return session->dispatch.filter ? 0 : error_result(error);
}

/* Each CPU and event takes a descriptor. The command was forked before, and keeps its limits. */
static void raise_limits(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void ask_for_jit_names(struct session *session)
{
    runtime_list_jit_variables(&session->jit_variables);
    for (size_t i = 0; i < session->jit_variables.count; i++)
        workload_change_environment(&session->settings->command, session->jit_variables.names[i]);
    session->settings->symbols.jit_maps = &session->jit_maps;
}

static int prepare_live(struct session *session, struct error *error)
{
    struct session_settings *settings = session->settings;
    struct scope *scope = &settings->scope;

    if (settings->jit_names)
        ask_for_jit_names(session);
    if (settings->command.argv) {
        if (workload_prepare(&session->workload, &settings->command, error) < 0)
            return error_result(error);
        session->command = &session->workload;
        /* Beside -p, the command only says how long to trace, as in perf. */
        if (settings->follows_to_the_end || scope->pids.count + scope->tids.count == 0 ||
            scope->system_wide)
            scope->command = (uint32_t)session->workload.pid;
    }
    raise_limits();
    id_list_add(&scope->excluded, (uint32_t)getpid());
    if (targets_open(&session->targets, scope, session->command, error) < 0)
        return error_result(error);
    session->has_targets = true;
    interrupts_start(&session->interrupts, session->command, settings->blocked_signals);
    if (settings->blocked_signals == BLOCK_SUSPENSION_TOO)
        signal(SIGTSTP, SIG_IGN);
    return 0;
}

struct session *session_new(struct session_settings *settings)
{
    struct session *session = xcalloc(1, sizeof(*session));

    session->settings = settings;
    session->dispatch.tally.selection = &settings->selection;
    return session;
}

int session_open(struct session *session, struct error *error)
{
    struct session_settings *settings = session->settings;

    if (session_settings_settle(settings, error) < 0 || open_filter(session, error) < 0)
        return error_result(error);
    if (settings->selection.injection &&
        !(session->sources.injector = injector_new(settings, error)))
        return error_result(error);
    if (!settings->input_count)
        return prepare_live(session, error);
    if (recordings_open(&session->recordings, settings->inputs, settings->input_count, error) < 0)
        return error_result(error);
    if (recordings_seek(&session->recordings, settings,
                        session->context ? &session->narrowing.range : &settings->filter.range,
                        error) < 0)
        return error_result(error);
    return settings->memory_option
               ? recordings_require_memory(&session->recordings, settings->memory_option, error)
               : 0;
}

static int open_sources(struct session *session, const struct capture_wants *wants,
                        struct error *error)
{
    struct session_settings *settings = session->settings;

    bool may_feed =
        (settings->scope.system_wide || settings->scope.children) && !wants->totals_suffice;

    for (size_t i = 0; i < session->output_count && may_feed; i++)
        feedback_exclude(&settings->scope, &settings->selection,
                         writer_fd(session->outputs[i].writer));
    session->sources.config = (struct source_config){
        .scope = &settings->scope,
        .selection = &settings->selection,
        .filter = filter_for_sources(session->dispatch.filter),
        .wants = *wants,
        .workload = session->command,
        .ending = &session->interrupts.ending,
        .ring_bytes = settings->ring_bytes,
        .aux_bytes = settings->aux_bytes,
        .slow_call = settings->filter.min_duration ?: DEFAULT_SLOW_CALL,
        .min_gap = settings->filter.min_gap,
        .gap_depth = settings->stack.depth ?: DEFAULT_GAP_DEPTH,
        .is_delayed = settings->delay > 0,
        .hooks = settings->why == WHY_DEEP ? HOOKS_TRACEPOINTS : settings->hooks,
        .lossless = settings->lossless || settings->loss_is_grave,
        .find_readers = feedback_find_readers,
        .session = session,
        .snapshot = settings->snapshot,
        .records_compactly = settings->records_compactly,
        .kills_on_exit = settings->kills_on_exit,
        .detaches_on_exec = settings->detaches_on_exec,
        .seccomp = settings->seccomp,
        .verbose = settings->verbose,
    };
    return sources_open(&session->sources, settings, error);
}

struct view_context session_view_context(struct session *session, struct writer *output,
                                         const struct line_options *lines)
{
    cpu_set_t cpus[8];
    int count = sched_getaffinity(0, sizeof(cpus), cpus) == 0 ? CPU_COUNT_S(sizeof(cpus), cpus) : 1;

    return (struct view_context){output,
                                 lines,
                                 &session->decoders,
                                 .ends_early =
                                     session->settings->filter.range.to.form != TIME_UNSET,
                                 .is_live = !session->recordings.count,
                                 .spare_cpus = (unsigned)count - 1};
}

bool session_has_all_syscalls(const struct session *session)
{
    const struct selection *selection = &session->settings->selection;

    return selection->any_syscalls && selection->all_syscalls &&
           (!session->context || session->settings->context.keeps_all) &&
           !session->dispatch.filter->judges_calls;
}

bool session_has_all_calls(const struct session *session)
{
    const struct scope *scope = &session->settings->scope;

    return session_has_all_syscalls(session) &&
           (session->recordings.count || (!scope->tids.count && !scope->no_inherit &&
                                          !session->dispatch.filter->judges_operations));
}

void session_add_view(struct session *session, struct view *view)
{
    dispatch_add(&session->dispatch,
                 session->context ? match_context_wrap(session->context, view) : view);
}

static struct model *add_model(struct session *session, bool resolves)
{
    struct model *model = model_new(&session->dispatch.view, (unsigned)session->model_count,
                                    resolves ? &session->settings->symbols : NULL);

    return *ARRAY_PUSH(session->models, session->model_count) = model;
}

bool session_tick(struct session *session, uint64_t now)
{
    bool wants_more = session->dispatch.view.tick(&session->dispatch.view, now);

    for (size_t i = 0; i < session->model_count; i++)
        model_tick(session->models[i], now);
    for (size_t i = 0; i < session->output_count; i++)
        wants_more &= writer_flush(session->outputs[i].writer) || session->settings->stands_aside;
    session->dispatch.tally.was_stopped |= !wants_more;
    return wants_more;
}

/* The other end of a pipe sees EOF only once weft has let go of it too. */
static void release_standard_streams(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
}

static int run_live(struct session *session, struct error *error)
{
    const struct selection *selection = &session->settings->selection;

    if (open_sources(session, &session->dispatch.view.wants, error) < 0 ||
        session_open_late_outputs(session, error) < 0)
        return error_result(error);
    if (session->settings->stands_aside)
        release_standard_streams();
    if (session->settings->why)
        session->dispatch.why =
            why_new(session->sources.count ? session->sources.list[0]->sees : 0,
                    session->sources.config.slow_call, session->settings->why == WHY_DEEP);
    add_model(session, selection->any_events || session->sources.config.min_gap ||
                           selection_wants_stacks(selection));
    return session_run_live(session, error);
}

static int run_recordings(struct session *session, struct error *error)
{
    if (session_open_late_outputs(session, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < session->recordings.count; i++) {
        session->recordings.items[i].model = add_model(session, true);
        if (session->settings->filter.only_samples)
            replay_as_tracepoints(session->recordings.items[i].replay,
                                  session->settings->names_ips);
    }
    session->has_run = true;
    return recordings_run(&session->recordings, session, error);
}

int session_run(struct session *session, struct error *error)
{
    const struct probe_options *probes = &session->settings->probes;
    struct view *views = &session->dispatch.view;
    struct error later;

    session->dispatch.why_level = session->settings->why;
    dispatch_prepare(&session->dispatch);
    if (probes->changes || (probes->fields && session->recordings.count))
        dispatch_watch_members(
            &session->dispatch,
            &(struct member_options){probes->fields, probes->changes, probes->calls});

    int result = (session->recordings.count ? run_recordings : run_live)(session, error);

    if (!session->has_run)
        return result;
    for (size_t i = 0; i < session->model_count; i++)
        model_end(session->models[i]);

    int finished =
        views->finish(views, model_stream(session->models[0]), result < 0 ? &later : error);

    if (result >= 0 && finished >= 0 && session->dispatch.members && session->recordings.count)
        finished = member_watch_check(session->dispatch.members, error);
    return result < 0 ? result : finished;
}

static void free_pipeline(struct session *session)
{
    for (size_t i = 0; i < session->model_count; i++)
        model_free(session->models[i]);
    free(session->models);
    dispatch_free_views(&session->dispatch);
}

static int wait_for_command(struct session *session)
{
    struct pollfd news[] = {{session->targets.wake_fd, POLLIN, 0},
                            {session->interrupts.wake_fd, POLLIN, 0}};

    while (session->command->released && !workload_has_ended(session->command)) {
        if (session->interrupts.ending) {
            notice("the command, process %d, runs on untraced", session->command->pid);
            return 128 + session->interrupts.ending;
        }
        if (poll(news, ARRAY_SIZE(news), 50) > 0 && !news[0].revents)
            news[1].fd = -1;
    }
    return workload_finish(session->command);
}

int session_close(struct session *session, const struct error *failure)
{
    struct session_settings *settings = session->settings;

    free_pipeline(session);

    bool failed = (!session_close_outputs(session) && !settings->stands_aside) || failure;
    int status = 0;

    if (failure)
        notice("%s", failure->message);
    session_report(session, failed);
    if (session->sources.injector && !failed)
        injector_report(session->sources.injector);
    sources_free(&session->sources);
    if (session->command && !(settings->stands_aside && filter_is_spent(session->dispatch.filter)))
        status = wait_for_command(session);
    settings->ending_signal = session->workload.reaped ? 0 : session->interrupts.ending;
    if (session->workload.released && session->workload.reaped &&
        WIFSIGNALED(session->workload.status))
        settings->ending_signal = WTERMSIG(session->workload.status);
    jit_maps_remove(&session->jit_maps);
    name_list_free(&session->jit_variables);
    recordings_free(&session->recordings);
    if (session->has_targets) {
        interrupts_stop(&session->interrupts);
        targets_close(&session->targets);
    }
    if (session->reader)
        TEMP_FAILURE_RETRY(waitpid(session->reader, NULL, 0));
    if (failed)
        status = failure && failure->code == EINTR ? 128 + (settings->ending_signal ?: SIGINT)
                                                   : session_failure_status(session);
    tally_free(&session->dispatch.tally);
    if (session->dispatch.filter)
        filter_free(session->dispatch.filter);
    if (session->context)
        match_context_free(session->context);
    decoders_free(&session->decoders);
    free(session);
    return status;
}

void die_of_signal(int number)
{
    sigset_t only;

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(number, SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
}

int session_describe_input(const char *path, struct text *out, struct error *error)
{
    return replay_describe(path, out, error);
}
