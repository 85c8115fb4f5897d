/* The options that fill in a struct session_settings. */

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/suggest.h"
#include "cli/options.h"
#include "selection/injection.h"

#define AT(field) offsetof(struct session_settings, field)

enum {
    LARGEST_RING = 1 << 30,
};

int option_add_input(void *setting, const char *path, UNUSED struct error *error)
{
    struct session_settings *settings = setting;

    *ARRAY_PUSH(settings->inputs, settings->input_count) = path;
    return 0;
}

static const struct option_spec target_rows[] = {
    {'a', "all-cpus", NULL, "trace the whole system (the default with no command or target)",
     OPTION_FLAG, .offset = AT(scope.system_wide)},
    {'p', "pid", "PIDS|NAMES", "trace these processes, or every process of these names",
     OPTION_CALLBACK, AT(scope), .parse = option_add_processes},
    {0, "children", NULL, "with -p, also the descendants that already exist", OPTION_FLAG,
     .offset = AT(scope.children)},
    {'t', "tid", "TIDS", "trace these threads", OPTION_CALLBACK, AT(scope.tids),
     .parse = option_add_tasks},
    {'u', "uid", "USER", "trace this user's tasks", OPTION_NAME, .offset = AT(user)},
    {'C', "cpu", "CPUS", "trace what runs on these CPUs", OPTION_CALLBACK, AT(scope.cpus),
     .parse = option_add_cpus},
    {'G', "cgroup", "CGROUP", "trace this cgroup and those in it", OPTION_STRING,
     .offset = AT(cgroup)},
    {0, "container", "NAME|ID", "trace this container", OPTION_NAME, .offset = AT(container)},
    {0, "comm-filter", "GLOB", "only tasks whose name matches", OPTION_STRING,
     .offset = AT(scope.comm_glob)},
    {0, "filter-pids", "PIDS", "leave out these processes", OPTION_CALLBACK, AT(scope.excluded),
     .parse = option_add_tasks},
    {0, "no-inherit", NULL, "do not follow new threads and children", OPTION_FLAG,
     .offset = AT(scope.no_inherit)},
    {'D', "delay", "TIME", "start tracing after this long", OPTION_MILLISECONDS,
     .offset = AT(delay)},
};

static int parse_faults(void *setting, const char *value, struct error *error)
{
    bool major = false, minor = false, is_valid = !typed_is_empty(value);

    FOR_EACH_WORD(word, value) {
        is_valid &= parse_choice(word, "all|maj|min") >= 0;
        major |= !typed_equals(word, "min");
        minor |= !typed_equals(word, "maj");
    }
    if (!is_valid)
        return error_set(error, EINVAL, "-F takes all, maj or min, not '%s'", value);
    if (major)
        selection_add(setting, SELECT_MAJOR_FAULTS, "majfault");
    if (minor)
        selection_add(setting, SELECT_MINOR_FAULTS, "minfault");
    return 0;
}

static int add_marker(void *setting, UNUSED const char *value, UNUSED struct error *error)
{
    selection_add(setting, SELECT_MARKER, "marker");
    return 0;
}

static const struct option_spec event_rows[] = {
    {'e', "event", "LIST", "syscalls, globs, %classes, !negations, tracepoints, probes and PMUs",
     OPTION_CALLBACK, AT(selection), .parse = option_add_events},
    {0, "expr", "LIST", NULL, OPTION_CALLBACK, AT(selection), .parse = option_add_events},
    {0, "filter", "EXPR", "a condition on the -e before it: 'fd == 2 && ret < 0'", OPTION_CALLBACK,
     AT(selection), .parse = option_add_filter},
    {0, "syscalls", NULL, "trace syscalls even if -e names only events", OPTION_CONSTANT,
     AT(syscalls), .min = SYSCALLS_ON},
    {0, "no-syscalls", NULL, "trace no syscalls", OPTION_CONSTANT, AT(syscalls),
     .min = SYSCALLS_OFF},
    {'F', "pf", "all|maj|min", "trace page faults too", OPTION_CALLBACK, AT(selection),
     .parse = parse_faults},
    {0, "marker", NULL, "show trace_marker and trace_printk output too", OPTION_CALLBACK,
     AT(selection), .parse = add_marker},
    {0, "calls", NULL, "pair each probed function's entry with its return, and indent by depth",
     OPTION_FLAG, .offset = AT(probes.calls)},
    {0, "methods", "STRUCT[:GLOB]", "probe every function that takes a pointer to this struct",
     OPTION_NAME, .offset = AT(probes.methods)},
    {'x', "exec", "BINARY", "with --methods: in this program or library, not in the kernel",
     OPTION_STRING, .offset = AT(probes.binary)},
    {0, "fields", "MEMBERS", "with --methods: show these members of the struct", OPTION_NAME,
     .offset = AT(probes.fields)},
    {0, "changes", NULL, "with --fields: show only which function changed which member",
     OPTION_FLAG, .offset = AT(probes.changes)},
    {0, "max-probes", "N", "refuse a probe with more places than this (10000)", OPTION_NUMBER,
     AT(probes.max_probes), 1, .max = UINT16_MAX},
};

static int parse_errno(struct id_list *errnos, const char *name, struct error *error)
{
    struct suggestions nearest = {.wanted = name};
    uint64_t number = 0;

    if (!parse_unsigned(name, &number))
        number = (uint64_t)errno_number(name);
    for (int other = 1; other <= LARGEST_ERRNO && !number; other++)
        if (errno_name(other))
            suggestions_offer(&nearest, errno_name(other));
    if (number && number <= LARGEST_ERRNO) {
        id_list_add(errnos, (uint32_t)number);
        return 0;
    }
    error_format(error, EINVAL, "unknown errno '%s'; --errno takes names such as EACCES,EPERM",
                 name);
    return suggestions_append(&nearest, error);
}

static int parse_errnos(void *setting, const char *value, struct error *error)
{
    if (typed_is_empty(value))
        return parse_errno(setting, "", error);
    FOR_EACH_WORD(name, value)
        if (parse_errno(setting, name, error) < 0)
            return error_result(error);
    return 0;
}

static int add_peers(void *setting, const char *value, struct error *error)
{
    struct session_settings *settings = setting;
    const struct injection *injection = settings->selection.injection;

    return filter_add_peers(&settings->filter, value, injection ? injection->count : 0, error);
}

static const struct option_spec filter_rows[] = {
    {0, "duration", "TIME", "only calls that take at least this long", OPTION_MILLISECONDS,
     .offset = AT(filter.min_duration)},
    {0, "failure", NULL, "only calls that fail", OPTION_FLAG, .offset = AT(filter.failures_only)},
    {0, "errno", "NAMES", "only calls that fail with one of these", OPTION_CALLBACK,
     AT(filter.errnos), .parse = parse_errnos},
    {'P', "path", "PATH", "only calls on this file, or under this folder/", OPTION_CALLBACK,
     AT(filter), .parse = option_add_path},
    {0, "peer", "ADDR[:PORT]|:PORT", "only calls on sockets with this at either end",
     OPTION_CALLBACK, 0, .parse = add_peers},
    {0, "no-idle", NULL, "leave out waits for work: polls, sleeps, accept and wait", OPTION_FLAG,
     .offset = AT(filter.no_idle)},
    {0, "max-events", "N", "stop after this many", OPTION_NUMBER, AT(filter.max_events), 1,
     .max = INT64_MAX},
    {0, "switch-on", "EVENT", "show nothing until this event", OPTION_NAME,
     .offset = AT(filter.switch_on)},
    {0, "switch-off", "EVENT", "show nothing after this event", OPTION_NAME,
     .offset = AT(filter.switch_off)},
};

static int parse_reach(void *setting, const char *value, struct error *error)
{
    struct context_reach *reach = setting;
    uint64_t lines = 0, time = 0;
    bool is_count = parse_count(value, &lines);
    bool is_time =
        parse_duration(value, 0, &time) && time < INT64_MAX && (time || strpbrk(value, "sS"));

    *reach = (struct context_reach){is_count ? lines : 0, is_count ? 0 : time, true};
    if (is_count && is_time && strchr(value, 'm'))
        return error_set(error, EINVAL,
                         "'%s' could be minutes or millions of lines; end it in 'min' or 'M'",
                         value);
    if (is_count || is_time)
        return 0;
    return error_set(error, EINVAL,
                     "-B and -A take a number of lines, or a time such as 10ms; not '%s'", value);
}

static const struct option_spec context_rows[] = {
    {'B', "before-context", "N|TIME", "also what came before each match or fatal signal",
     OPTION_CALLBACK, AT(context.before), .parse = parse_reach},
    {'A', "after-context", "N|TIME", "also what came after it", OPTION_CALLBACK, AT(context.after),
     .parse = parse_reach},
};

static int parse_bound(void *setting, const char *value, struct error *error)
{
    if (time_bound_parse(setting, value))
        return 0;
    return error_set(error, EINVAL,
                     "--from and --to take a time as lines show it (1204.5 or 1.2s), a time of day "
                     "(12:00:05.25), or that after a date (2026-12-26); not '%s'",
                     value);
}

static const struct option_spec range_rows[] = {
    {0, "from", "TIME", "with -i: start here, as lines show time or by the wall clock",
     OPTION_CALLBACK, AT(filter.range.from), .parse = parse_bound},
    {0, "to", "TIME", "with -i: stop here", OPTION_CALLBACK, AT(filter.range.to),
     .parse = parse_bound},
};

static int parse_why(void *setting, const char *value, struct error *error)
{
    if (value && parse_choice(value, "deep") < 0)
        return error_set(error, EINVAL, "--why takes no value, or deep; not '%s'", value);
    *(enum why_level *)setting = value ? WHY_DEEP : WHY_ON;
    return 0;
}

static const struct option_spec why_rows[] = {
    {0, "why", "[deep]", "say why a call failed or was slow", OPTION_CALLBACK, AT(why),
     .parse = parse_why},
    {0, "gaps", "TIME", "also show where a thread made no syscall for this long",
     OPTION_MILLISECONDS, AT(filter.min_gap), 1, .max = INT64_MAX},
};

static int add_injection(void *setting, const char *value, struct error *error)
{
    struct session_settings *settings = setting;

    return selection_add_injection(&settings->selection, value, SYNTAX_TRACE,
                                   settings->filter.path_count, error);
}

static const struct option_spec injection_rows[] = {
    {0, "inject", "RULE", "make calls fail, wait or change: write:error=ENOSPC:when=3+",
     OPTION_CALLBACK, 0, .parse = add_injection},
};

static int parse_depth(void *setting, const char *value, struct error *error)
{
    uint64_t depth;

    if (!parse_count(value, &depth) || depth > LARGEST_STACK_DEPTH)
        return error_set(error, EINVAL, "--max-stack takes a whole number from 0 to %d, not '%s'",
                         LARGEST_STACK_DEPTH, value);
    ((struct stack_request *)setting)->depth = (uint32_t)depth;
    return 0;
}

static int parse_call_graph(void *setting, const char *value, struct error *error)
{
    return stack_request_parse(setting, value, error);
}

static const struct option_spec stack_rows[] = {
    {0, "max-stack", "N", "show a callchain of up to N frames", OPTION_CALLBACK, AT(stack),
     .parse = parse_depth},
    {0, "min-stack", "N", "only lines with at least N frames", OPTION_NUMBER, AT(filter.min_stack),
     0, .max = LARGEST_STACK_DEPTH},
    {0, "call-graph", "fp|dwarf[,SIZE]", "how to unwind user stacks", OPTION_CALLBACK, AT(stack),
     .parse = parse_call_graph},
    {0, "kernel-syscall-graph", NULL, "show a syscall's kernel frames too", OPTION_FLAG,
     .offset = AT(selection.kernel_syscall_graph)},
    {0, "source-lines", NULL, "show each frame's file and line", OPTION_FLAG,
     .offset = AT(symbols.source_lines)},
    {0, "jit-names", NULL, "start Node and the JVM with the flags that name their frames",
     OPTION_FLAG, .offset = AT(jit_names)},
};

static bool parse_ring_size(const char *text, uint64_t *bytes)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t wanted;

    if (!text || typed_is_empty(text))
        return true;
    if (!parse_size(text, page, &wanted) || !wanted || wanted > LARGEST_RING)
        return false;
    for (*bytes = page; *bytes < wanted;)
        *bytes *= 2;
    return true;
}

static int parse_pages(void *setting, const char *value, struct error *error)
{
    struct session_settings *settings = setting;
    AUTO_FREE char *ring = xstrdup(value);
    char *aux = ring;

    strsep(&aux, ",");

    bool valid = !typed_is_empty(value) && parse_ring_size(ring, &settings->ring_bytes) &&
                 parse_ring_size(aux, &settings->aux_bytes);

    if (!valid)
        return error_set(error, EINVAL,
                         "-m takes PAGES[,AUX_PAGES], each a count or a size such as 64M, up to "
                         "1G; not '%s'",
                         value);
    return 0;
}

static const struct option_spec machinery_rows[] = {
    {0, "backend", "NAME", "how to capture syscalls", OPTION_REGISTERED, AT(backend),
     .registry = source_backend_name},
    {0, "hooks", "auto|tracepoints|functions", "where BPF attaches", OPTION_CHOICE,
     .offset = AT(hooks)},
    {0, "lossless", NULL, "make the traced threads wait when weft is behind", OPTION_FLAG,
     .offset = AT(lossless)},
    {0, "seccomp-bpf", NULL, "ptrace, stopping only selected calls; the filter outlives weft",
     OPTION_FLAG, .offset = AT(seccomp)},
    {'m', "mmap-pages", "PAGES[,AUX_PAGES]", "the size of the kernel's buffers", OPTION_CALLBACK, 0,
     .parse = parse_pages},
    {0, "queue-size", "SIZE", "how much output may wait for a slow reader (64M)", OPTION_SIZE,
     AT(queue_bytes), 1, .max = UINT64_MAX},
    {0, "snapshot", NULL, "let the AUX area overwrite itself, and read it on SIGUSR2", OPTION_FLAG,
     .offset = AT(snapshot)},
    {0, "tool_stats", NULL, "report ring use, queue depth and loss", OPTION_FLAG,
     .offset = AT(tool_stats)},
};

static const struct option_spec event_list_rows[] = {
    {'e', "event", "LIST", "tracepoints, probes, software events and PMUs", OPTION_CALLBACK,
     .parse = option_add_events},
    {0, "filter", "EXPR", "a condition on the -e before it: 'bytes_req > 4096'", OPTION_CALLBACK,
     .parse = option_add_filter},
};

const struct option_group event_list_options = OPTION_GROUP("Events", event_list_rows);
const struct option_group target_options = OPTION_GROUP("Target", target_rows);
const struct option_group event_options = OPTION_GROUP("What to trace", event_rows);
const struct option_group filter_option_group = OPTION_GROUP("Filters", filter_rows);
const struct option_group context_option_group = OPTION_GROUP("Around each match", context_rows);
const struct option_group range_options = OPTION_GROUP("Part of a recording", range_rows);
const struct option_group why_options = OPTION_GROUP("Why", why_rows);
const struct option_group injection_options = OPTION_GROUP("Injection", injection_rows);
const struct option_group stack_options = OPTION_GROUP("Stacks", stack_rows);
const struct option_group machinery_options = OPTION_GROUP("Machinery", machinery_rows);
