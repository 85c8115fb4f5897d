#include "session/injector.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "filter/injection_match.h"
#include "selection/injection.h"
#include "session/sources.h"
#include "source/ptrace/seccomp.h"

struct injector {
    const struct session_settings *settings;
    struct scope conditions;
    struct injection_match *match;
    /*
     * The calls that the command's filter stops; NULL if it can have none. The command is forked
     * before weft knows whether BPF works, so this is memory that the two share.
     */
    struct selection *stopped;
    struct selection bpf_calls, ptrace_calls;
    struct source_config bpf, ptrace;
};

static bool asks_for(const struct session_settings *settings, const char *backend)
{
    return settings->backend && strcmp(settings->backend, backend) == 0;
}

/*
 * A filter would keep a command of another user's from gaining privileges by exec, and weft from
 * leaving at --syscall-limit.
 */
static bool can_have_filter(const struct session_settings *settings)
{
    const struct scope *scope = &settings->scope;

    return settings->seccomp ||
           (settings->command.argv && !scope->pids.count && !scope->tids.count &&
            !(settings->stands_aside && settings->filter.max_events) && !settings->delay &&
            !settings->command.user.name && !asks_for(settings, "ptrace"));
}

static const char *find_conflict(const struct session_settings *settings)
{
    if (settings->input_count)
        return "-i reads a recording, so it cannot go with --inject";
    if (settings->scope.system_wide || settings->scope.cgroup_path)
        return "--inject never alters the whole system or a cgroup; name a command or -p PID, and "
               "leave out -a, -u, -C, -G and --container";
    if (settings->filter.switch_on || settings->filter.switch_off)
        return "--inject cannot wait for --switch-on or --switch-off; limit a rule with when=";
    if (asks_for(settings, "perf") || (asks_for(settings, "bpf") && !can_have_filter(settings)))
        return "--inject needs ptrace, and works beside BPF only on a command that is traced from "
               "its start; leave out --backend and --hooks";
    return NULL;
}

static int install_filter(const void *stopped)
{
    return ((const struct selection *)stopped)->any_syscalls ? ptrace_seccomp_install(stopped) : 0;
}

static void settle_rules(const struct selection *selection)
{
    struct injection *injection = selection->injection;

    for (size_t i = 0; i < injection->count; i++) {
        struct injection_rule *rule = injection->rules[i];

        if (injection->as_strace)
            injection_rule_drop(rule, selection, false);
        if (rule->has_seed || rule->probability == 1)
            continue;
        rule->seed = (uint32_t)hash_bytes(&i, sizeof(i), clock_now());
        notice("to repeat this run, give --inject %s:seed=%" PRIu64, rule->text, rule->seed);
    }
}

struct injector *injector_new(struct session_settings *settings, struct error *error)
{
    if (find_conflict(settings))
        return error_null(error, EINVAL, "%s", find_conflict(settings));

    const struct filter_options *filter = &settings->filter;
    struct injector *self = xcalloc(1, sizeof(*self));

    self->settings = settings;
    self->conditions = settings->scope;
    self->conditions.system_wide = true;
    self->conditions.excluded = (struct id_list){0};
    self->match = injection_match_new(&settings->selection, filter, &self->conditions, error);
    if (self->match && can_have_filter(settings))
        self->stopped = mmap(NULL, sizeof(*self->stopped), PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (self->stopped == MAP_FAILED)
        error_format(error, errno, "cannot share memory with the command: %s", strerror(errno));
    if (!self->match || self->stopped == MAP_FAILED) {
        injector_free(self);
        return NULL;
    }
    if (self->stopped) {
        settings->command.before_exec = install_filter;
        settings->command.context = self->stopped;
    }
    settle_rules(&settings->selection);
    /* Where the filter drops calls, only it knows when the limit is reached, a moment later. */
    if (settings->stands_aside && !filter->path_count && !filter->descriptors.listed.count &&
        !filter->hidden_statuses)
        settings->selection.injection->call_limit = filter->max_events;
    return self;
}

/* Keeps in `calls` those that a rule names, or else those that none does. */
static void keep_calls(struct selection *calls, bool keeps_named)
{
    calls->any_syscalls = calls->all_syscalls = false;
    for (enum abi abi = 0; abi <= ABI_OTHER; abi++) {
        for (int32_t number = 0; number <= SYSCALL_NUMBERS; number++) {
            if (injection_names(calls->injection, abi, number) != keeps_named)
                calls->syscalls[abi][number] = NULL;
            calls->any_syscalls |= calls->syscalls[abi][number] != NULL;
        }
    }
    calls->any_syscalls |= !keeps_named && calls->any_requests;
}

/* The filter stops the calls that ptrace reports, and those that it may alter. */
static void fill_filter(struct selection *stopped, const struct selection *reported)
{
    static const struct selector injected;

    stopped->any_syscalls = true;
    for (enum abi abi = 0; abi <= ABI_OTHER; abi++)
        for (int32_t number = 0; number <= SYSCALL_NUMBERS; number++)
            stopped->syscalls[abi][number] = injection_names(reported->injection, abi, number)
                                                 ? &injected
                                                 : reported->syscalls[abi][number];
}

/* Signals are left to ptrace, since being traced changes which ones the kernel delivers. */
static struct source *open_bpf(struct injector *self, const struct source_config *config,
                               struct error *error)
{
    const struct injection *injection = config->selection->injection;

    self->bpf_calls = *config->selection;
    keep_calls(&self->bpf_calls, false);
    self->bpf = *config;
    self->bpf.selection = &self->bpf_calls;
    self->bpf.wants.signals = self->bpf.wants.ignored_signals = false;
    /* A call that syscall= puts in another's place can be dropped only if it comes as records. */
    for (size_t i = 0; i < injection->count; i++) {
        self->bpf.wants.totals_suffice &= !injection->rules[i]->has_substitute;
        if (config->lossless && injection->rules[i]->signal == SIGSTOP)
            return error_null(error, ENOTSUP,
                              "an injected SIGSTOP would look like --lossless's own");
    }
    return source_type_find("bpf")->open(&self->bpf, error);
}

int injector_open(struct injector *self, const struct source_config *config,
                  struct source *backends[2], struct error *error)
{
    const struct source_type *ptrace = source_type_find("ptrace");
    struct source *bpf = NULL;

    if (self->stopped && !config->seccomp && !(bpf = open_bpf(self, config, error))) {
        if (self->settings->backend || !backend_is_unavailable(error))
            return error_result(error);
        if (!self->settings->stands_aside || self->settings->verbose)
            backend_mention_fallback(ptrace, error);
    }
    self->ptrace_calls = *config->selection;
    self->ptrace = *config;
    self->ptrace.selection = &self->ptrace_calls;
    self->ptrace.is_beside_backend = bpf != NULL;
    self->ptrace.is_behind = bpf ? bpf->is_behind : NULL;
    self->ptrace.mappings &= !bpf;
    self->ptrace.seccomp |= self->stopped && (bpf || !config->selection->all_syscalls);
    injection_match_add_wants(self->match, &self->ptrace.wants);
    if (bpf) {
        keep_calls(&self->ptrace_calls, true);
        *backends++ = bpf;
    }
    if (self->ptrace.seccomp)
        fill_filter(self->stopped, &self->ptrace_calls);
    *backends = ptrace->open(&self->ptrace, error);
    return *backends ? 0 : error_result(error);
}

void injector_report(const struct injector *self)
{
    const struct injection *injection = self->settings->selection.injection;

    for (size_t i = 0; i < injection->count && !injection->as_strace; i++)
        if (!injection->rules[i]->uses)
            notice("--inject %s applied to no call", injection->rules[i]->text);
}

void injector_free(struct injector *self)
{
    if (self && self->match)
        injection_match_free(self->match);
    if (self && self->stopped && self->stopped != MAP_FAILED)
        munmap(self->stopped, sizeof(*self->stopped));
    free(self);
}
