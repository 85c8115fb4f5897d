/* strace's options, under strace's names. */
#include "cli/strace.h"

#include <errno.h>

#include "cli/options.h"

#define AT(field) offsetof(struct strace_settings, field)

enum {
    LARGEST_COLUMN = 4096,
    MICROSECOND_DIGITS = 6,
};

static const struct strace_word precisions[] = {{"s", 0}, {"ms", 3}, {"us", 6}, {"ns", 9}, {0}};

static const struct strace_word columns[] = {
    {"time", COLUMN_TOTAL},
    {"total-time", COLUMN_TOTAL},
    {"time-total", COLUMN_TOTAL},
    {"time-percent", COLUMN_PERCENT},
    {"min-time", COLUMN_SHORTEST},
    {"time-min", COLUMN_SHORTEST},
    {"shortest", COLUMN_SHORTEST},
    {"max-time", COLUMN_LONGEST},
    {"time-max", COLUMN_LONGEST},
    {"longest", COLUMN_LONGEST},
    {"avg-time", COLUMN_AVERAGE},
    {"time-avg", COLUMN_AVERAGE},
    {"wall-total", COLUMN_WALL_TOTAL},
    {"total-wall", COLUMN_WALL_TOTAL},
    {"wall-min", COLUMN_WALL_SHORTEST},
    {"min-wall", COLUMN_WALL_SHORTEST},
    {"wall-max", COLUMN_WALL_LONGEST},
    {"max-wall", COLUMN_WALL_LONGEST},
    {"wall-avg", COLUMN_WALL_AVERAGE},
    {"avg-wall", COLUMN_WALL_AVERAGE},
    {"calls", COLUMN_CALLS},
    {"count", COLUMN_CALLS},
    {"errors", COLUMN_ERRORS},
    {"error", COLUMN_ERRORS},
    {"name", COLUMN_NAME},
    {"syscall", COLUMN_NAME},
    {"syscall-name", COLUMN_NAME},
    {"nothing", COLUMN_NONE},
    {"none", COLUMN_NONE},
    {0},
};

/* Defines the callback of an option that is short for "-e NAME=SET". `absent` is its default. */
#define QUALIFIER(function, name, absent)                                       \
    static int function(void *settings, const char *value, struct error *error) \
    {                                                                           \
        return strace_qualify(settings, name, value ? value : (absent), error); \
    }

QUALIFIER(set_trace, "trace", "all")
QUALIFIER(set_trace_fds, "trace-fds", "all")
QUALIFIER(add_injection, "inject", "")
QUALIFIER(add_fault, "fault", "")
QUALIFIER(set_signal, "signal", "all")
QUALIFIER(set_status, "status", "all")
QUALIFIER(set_successful, "status", "successful")
QUALIFIER(set_failed, "status", "failed")
QUALIFIER(set_abbrev, "abbrev", "none")
QUALIFIER(set_verbose, "verbose", "all")
QUALIFIER(set_raw, "raw", "all")
QUALIFIER(set_read, "read", "all")
QUALIFIER(set_write, "write", "all")
QUALIFIER(set_quiet, "quiet", "attach,personality")
QUALIFIER(set_decode_fds, "decode-fds", "path")
QUALIFIER(set_decode_pids, "decode-pids", "comm")
QUALIFIER(set_pidns_translation, "decode-pids", "pidns")
QUALIFIER(set_namespace, "namespace", "new")
QUALIFIER(set_contexts, "secontext", "short")
QUALIFIER(set_kvm, "kvm", "vcpu")

static int add_expression(void *settings, const char *value, struct error *error)
{
    return strace_qualify_expression(settings, value, error);
}

static int add_variable(void *command, const char *value, struct error *error UNUSED)
{
    workload_change_environment(command, value);
    return 0;
}

static int parse_precision(const char *value, unsigned *digits, struct error *error)
{
    *digits = MICROSECOND_DIGITS;
    return value ? strace_find_word(precisions, "a precision", value, digits, error) : 0;
}

static int set_relative(void *setting, const char *value, struct error *error)
{
    struct strace_options *lines = setting;

    lines->relative_times = true;
    return parse_precision(value, &lines->relative_digits, error);
}

static int set_durations(void *setting, const char *value, struct error *error)
{
    struct strace_options *lines = setting;

    lines->durations = true;
    return parse_precision(value, &lines->duration_digits, error);
}

static int set_clock(void *setting, const char *value, struct error *error)
{
    static const struct strace_word clocks[] = {
        {"none", STRACE_CLOCK_NONE}, {"time", STRACE_CLOCK_DAY}, {"unix", STRACE_CLOCK_UNIX}, {0}};
    struct strace_settings *settings = setting;
    struct strace_options *lines = &settings->lines;
    unsigned clock = value && settings->names_clock ? lines->clock : STRACE_CLOCK_DAY;

    settings->names_clock = true;
    FOR_EACH_PHRASE(item, value) {
        const char *precision = typed_after(item, "precision", ':');
        const char *word = precision ?: typed_after(item, "format", ':') ?: item;
        int result = strace_find_word(precisions, "a precision", word, &lines->clock_digits, error);

        if (result < 0 && !precision)
            result = strace_find_word(clocks, "a time format", word, &clock, error);
        if (result < 0)
            return result;
    }
    lines->clock = clock;
    return 0;
}

static int set_hex(void *setting, const char *value, struct error *error)
{
    static const struct strace_word styles[] = {{"none", HEX_NEVER},
                                                {"non-ascii-chars", HEX_ESCAPES},
                                                {"non-ascii", HEX_BINARY_STRINGS},
                                                {"all", HEX_ALL},
                                                {0}};

    value = value ? value : "all";
    return strace_find_word(styles, "--strings-in-hex", value, setting, error);
}

static int set_colour(void *setting, const char *value, struct error *error)
{
    static const struct strace_word choices[] = {{"auto", STRACE_COLOUR_AUTO},
                                                 {"always", STRACE_COLOUR_ALWAYS},
                                                 {"never", STRACE_COLOUR_NEVER},
                                                 {0}};

    return strace_find_word(choices, "--color", value ?: "auto", setting, error);
}

static int set_stacks(void *setting, const char *value, struct error *error)
{
    static const struct strace_word kinds[] = {{"symbol", 1}, {"source", 2}, {0}};

    value = value ? value : "symbol";
    return strace_find_word(kinds, "--stack-trace", value, setting, error);
}

/* '_' may stand for '-'. */
static int find_column(const char *option, const char *word, unsigned *column, struct error *error)
{
    char name[32];

    snprintf(name, sizeof(name), "%.31s", word);
    for (char *joint; (joint = strchr(name, '_'));)
        *joint = '-';
    return strace_find_word(columns, option, name, column, error);
}

static int set_order(void *setting, const char *value, struct error *error)
{
    struct strace_settings *settings = setting;

    settings->names_order = true;
    return find_column("-S", value, &settings->table.order, error);
}

static int set_overhead(void *setting, const char *value, struct error *error)
{
    if (parse_duration(value, NS_PER_US, setting))
        return 0;
    return error_set(error, EINVAL, "-O takes microseconds, or a time such as 250ns; not '%s'",
                     value);
}

static int set_daemon(void *setting, const char *value, struct error *error)
{
    static const struct strace_word kinds[] = {{"grandchild", DAEMON_GRANDCHILD},
                                               {"pgroup", DAEMON_OWN_GROUP},
                                               {"pgrp", DAEMON_OWN_GROUP},
                                               {"session", DAEMON_OWN_SESSION},
                                               {0}};

    return strace_find_word(kinds, "--daemonize", value ?: "grandchild", setting, error);
}

static int set_interruptible(void *setting, const char *value, struct error *error)
{
    static const struct strace_word levels[] = {
        {"1", 1}, {"anywhere", 1}, {"always", 1}, {"2", 2},          {"waiting", 2},
        {"3", 3}, {"never", 3},    {"4", 4},      {"never_tstp", 4}, {0}};

    return strace_find_word(levels, "-I", value, setting, error);
}

static int set_detach(void *setting, const char *value, struct error *error)
{
    const struct syscall *syscall = syscall_find(ABI_NATIVE, syscall_number(ABI_NATIVE, value));

    *(bool *)setting = true;
    return syscall_has_role(syscall, ROLE_EXECUTES)
               ? 0
               : error_set(error, EINVAL, "-b takes only execve, not '%s'", value);
}

/* weft has one tip, so an id chooses nothing. */
static int set_tips(void *setting, const char *value, struct error *error)
{
    static const struct strace_word words[] = {
        {"none", 0}, {"compact", 1}, {"full", 1}, {"random", 1}, {0}};
    unsigned shows = 1;
    uint64_t id;

    FOR_EACH_PHRASE(item, value) {
        const char *word = typed_after(item, "id", ':') ?: typed_after(item, "format", ':') ?: item;

        if (!parse_unsigned(word, &id) &&
            strace_find_word(words, "--tips", word, &shows, error) < 0)
            return error_result(error);
    }
    *(bool *)setting = shows;
    return 0;
}

static int set_columns(void *setting, const char *value, struct error *error)
{
    struct strace_table *table = setting;
    unsigned seen = 1U << COLUMN_NONE;
    size_t count = 0;

    memset(table->columns, 0, sizeof(table->columns));
    FOR_EACH_WORD(word, value) {
        unsigned column = COLUMN_NONE;

        if (find_column("-U", word, &column, error) < 0)
            return error_result(error);
        if (typed_equals(word, "time"))
            column = COLUMN_PERCENT;
        if (seen & 1U << column)
            return error_set(error, EINVAL, "-U takes each column once, so not '%s' here", word);
        seen |= 1U << column;
        table->columns[count++] = column;
    }
    if (!(seen & 1U << COLUMN_NAME))
        table->columns[count] = COLUMN_NAME;
    return 0;
}

static const struct option_spec startup_rows[] = {
    {'p', "attach", "PID", "trace this process; may be repeated", OPTION_CALLBACK,
     AT(lines.attached), .parse = option_add_tasks},
    {'f', "follow-forks", NULL, "follow threads and children; -ff adds --output-separately",
     OPTION_COUNT, .offset = AT(follow)},
    {'E', "env", "VAR[=VALUE]", "set or remove a variable for the command", OPTION_CALLBACK,
     AT(session.command), .parse = add_variable},
    {'u', "user", "USER", "run the command as this user, or as UID:GID", OPTION_NAME,
     .offset = AT(session.command.user.name)},
    {0, "backend", "NAME", "how to capture syscalls", OPTION_REGISTERED, AT(session.backend),
     .registry = source_backend_name},
    {0, "seccomp-bpf", NULL, "with -f: ptrace, stopping only the selected calls", OPTION_FLAG,
     .offset = AT(session.seccomp)},
    {0, "syscall-limit", "N", "detach after this many calls", OPTION_NUMBER,
     AT(session.filter.max_events), .min = 1, .max = INT64_MAX},
    {0, "argv0", "NAME", "give the command this as its argv[0]", OPTION_STRING,
     .offset = AT(session.command.argv0)},
    {'b', "detach-on", "execve", "let a task go when it runs another program", OPTION_CALLBACK,
     AT(session.detaches_on_exec), .parse = set_detach},
    {'D', NULL, NULL, "trace from a grandchild; -DD: in its own group; -DDD: session", OPTION_COUNT,
     .offset = AT(session.command.daemon)},
    {0, "daemonize", "[KIND]", "grandchild, pgroup or session", OPTION_CALLBACK,
     AT(session.command.daemon), .parse = set_daemon},
    {0, "daemonized", "[KIND]", NULL, OPTION_CALLBACK, AT(session.command.daemon),
     .parse = set_daemon},
    {0, "daemonised", "[KIND]", NULL, OPTION_CALLBACK, AT(session.command.daemon),
     .parse = set_daemon},
    {'F', NULL, NULL, "the old name of -f", OPTION_FLAG, .offset = AT(old_follow)},
    {'I', "interruptible", "LEVEL", "3: ignore fatal signals; 4: Ctrl-Z too", OPTION_CALLBACK,
     AT(interruptible), .parse = set_interruptible},
    {0, "kill-on-exit", NULL, "kill what is traced when weft ends", OPTION_FLAG,
     .offset = AT(session.kills_on_exit)},
    {'d', "debug", NULL, "say what weft found at start-up", OPTION_COUNT, .offset = AT(debug)},
    {0, "tips", "[FORMAT]", "end with a tip", OPTION_CALLBACK, AT(tips), .parse = set_tips},
    {'V', "version", NULL, "print the version", OPTION_FLAG, .offset = AT(version)},
};

static const struct option_spec filter_rows[] = {
    {'e', NULL, "NAME=SET", "the same as --NAME=SET; 'trace=' may be left out", OPTION_CALLBACK,
     .parse = add_expression},
    {0, "trace", "SET", "only these syscalls: names, %classes, /regex, !, ?, all, none",
     OPTION_CALLBACK, .parse = set_trace},
    {0, "signal", "SET", "only these signals", OPTION_CALLBACK, .parse = set_signal},
    {0, "signals", "SET", NULL, OPTION_CALLBACK, .parse = set_signal},
    {0, "status", "SET", "only calls that end so: successful, failed, unfinished, detached",
     OPTION_CALLBACK, .parse = set_status},
    {'z', "successful-only", NULL, "only calls that succeed", OPTION_CALLBACK,
     .parse = set_successful},
    {'Z', "failed-only", NULL, "only calls that fail", OPTION_CALLBACK, .parse = set_failed},
    {0, "failing-only", NULL, NULL, OPTION_CALLBACK, .parse = set_failed},
    {'P', "trace-path", "PATH", "only calls on this file; may be repeated", OPTION_CALLBACK,
     AT(session.filter), .parse = option_add_path},
    {0, "trace-fds", "SET", "only calls on these descriptors", OPTION_CALLBACK,
     .parse = set_trace_fds},
    {0, "inject", "RULE", "alter calls: write:error=ENOSPC:when=3+", OPTION_CALLBACK,
     .parse = add_injection},
    {0, "fault", "RULE", "make calls fail, by default with ENOSYS", OPTION_CALLBACK,
     .parse = add_fault},
};

static const struct option_spec format_rows[] = {
    {'o', "output", "FILE", "write here, or to '|COMMAND', instead of standard error",
     OPTION_STRING, .offset = AT(output)},
    {'A', "output-append-mode", NULL, "append to the file", OPTION_FLAG, .offset = AT(append)},
    {0, "output-separately", NULL, "write each task's lines to FILE.PID", OPTION_FLAG,
     .offset = AT(separately)},
    {'a', "columns", "COLUMN", "align results in this column (40)", OPTION_NUMBER, AT(lines.column),
     .max = LARGEST_COLUMN},
    {'s', "string-limit", "N", "show this much of each string and array (32)", OPTION_SIZE,
     AT(string_limit), .max = INT32_MAX},
    {'v', "no-abbrev", NULL, "show all of structs, and the environment", OPTION_CALLBACK,
     .parse = set_abbrev},
    {0, "abbrev", "SET", "abbreviate only these syscalls", OPTION_CALLBACK, .parse = set_abbrev},
    {0, "verbose", "SET", "show structs only for these syscalls", OPTION_CALLBACK,
     .parse = set_verbose},
    {0, "raw", "SET", "show these syscalls' arguments in hex", OPTION_CALLBACK, .parse = set_raw},
    {0, "read", "SET", "dump what is read from these descriptors", OPTION_CALLBACK,
     .parse = set_read},
    {0, "write", "SET", "dump what is written to these descriptors", OPTION_CALLBACK,
     .parse = set_write},
    {'x', NULL, NULL, "show binary strings in hex; -xx: all strings", OPTION_COUNT,
     .offset = AT(hex)},
    {0, "strings-in-hex", "[WHICH]", "none, non-ascii-chars, non-ascii or all", OPTION_CALLBACK,
     AT(lines.style.hex), .parse = set_hex},
    {'X', "const-print-style", "abbrev|raw|verbose", "show constants as names, numbers or both",
     OPTION_CHOICE, .offset = AT(lines.style.constants)},
    {'y', NULL, NULL, "show descriptors' paths; -yy: sockets and devices too", OPTION_COUNT,
     .offset = AT(paths)},
    {0, "decode-fds", "[SET]", "path, socket, dev, pidfd, eventfd, signalfd or all",
     OPTION_CALLBACK, .parse = set_decode_fds},
    {'Y', NULL, NULL, "show the name beside each process id", OPTION_CALLBACK,
     .parse = set_decode_pids},
    {0, "decode-pids", "SET", "comm, pidns or all", OPTION_CALLBACK, .parse = set_decode_pids},
    {0, "pidns-translation", NULL, "translate the ids of other PID namespaces", OPTION_CALLBACK,
     .parse = set_pidns_translation},
    {0, "namespace", "new", "show the namespaces that a call enters; uses ptrace", OPTION_CALLBACK,
     .parse = set_namespace},
    {0, "secontext", "[SET]", "show SELinux contexts: short or full; uses ptrace", OPTION_CALLBACK,
     .parse = set_contexts},
    {0, "kvm", "vcpu[+]", "accepted, and without effect", OPTION_CALLBACK, .parse = set_kvm},
    {0, "color", "[WHEN]", "auto, always or never", OPTION_CALLBACK, AT(colour),
     .parse = set_colour},
    {'N', "arg-names", NULL, "show each argument's name", OPTION_FLAG,
     .offset = AT(lines.argument_names)},
    {0, "always-show-pid", NULL, "start every line with the id", OPTION_FLAG,
     .offset = AT(always_show_pid)},
    {'n', "syscall-number", NULL, "show each syscall's number", OPTION_FLAG,
     .offset = AT(lines.numbers)},
    {'i', "instruction-pointer", NULL, "show where each call was made", OPTION_FLAG,
     .offset = AT(lines.ips)},
    {'k', NULL, NULL, "show each call's stack; -kk: with source lines", OPTION_COUNT,
     .offset = AT(stacks)},
    {0, "stack-trace", "[KIND]", "symbol or source", OPTION_CALLBACK, AT(stacks),
     .parse = set_stacks},
    {0, "stack-traces", "[KIND]", NULL, OPTION_CALLBACK, AT(stacks), .parse = set_stacks},
    {0, "stack-trace-frame-limit", "N", "show at most this many frames (256)", OPTION_NUMBER,
     AT(frame_limit), .min = 1, .max = LARGEST_STACK_DEPTH},
    {'q', NULL, NULL, "leave out attach messages; -qq: exits too; -qqq: all messages", OPTION_COUNT,
     .offset = AT(quiet)},
    {0, "quiet", "[SET]", "attach, exit, path-resolution, personality, thread-execve or all",
     OPTION_CALLBACK, .parse = set_quiet},
    {0, "silent", "[SET]", NULL, OPTION_CALLBACK, .parse = set_quiet},
    {0, "silence", "[SET]", NULL, OPTION_CALLBACK, .parse = set_quiet},
    {'t', NULL, NULL, "show the time of day; -tt: with microseconds; -ttt: since 1970",
     OPTION_COUNT, .offset = AT(timestamps)},
    {0, "absolute-timestamps", "[FORMAT]", "none, time or unix, and s, ms, us or ns",
     OPTION_CALLBACK, .parse = set_clock},
    {0, "timestamps", "[FORMAT]", NULL, OPTION_CALLBACK, .parse = set_clock},
    {'r', NULL, NULL, "show the time since the line before", OPTION_CALLBACK, AT(lines),
     .parse = set_relative},
    {0, "relative-timestamps", "[PRECISION]", "the same, in s, ms, us or ns", OPTION_CALLBACK,
     AT(lines), .parse = set_relative},
    {'T', NULL, NULL, "show how long each call took", OPTION_CALLBACK, AT(lines),
     .parse = set_durations},
    {0, "syscall-times", "[PRECISION]", "the same, in s, ms, us or ns", OPTION_CALLBACK, AT(lines),
     .parse = set_durations},
};

static const struct option_spec summary_rows[] = {
    {'c', "summary-only", NULL, "count time, calls and errors, and show only that table",
     OPTION_FLAG, .offset = AT(summary_only)},
    {'C', "summary", NULL, "show the lines, and then the table", OPTION_FLAG,
     .offset = AT(summary)},
    {'w', "summary-wall-clock", NULL, "count time from entry to return, not system time",
     OPTION_FLAG, .offset = AT(table.wall_clock)},
    {'O', "summary-syscall-overhead", "TIME", "take this off each call's time; in microseconds",
     OPTION_CALLBACK, AT(table.overhead), .parse = set_overhead},
    {'S', "summary-sort-by", "KEY",
     "time, min-time, max-time, avg-time, calls, errors, name, nothing", OPTION_CALLBACK,
     .parse = set_order},
    {'U', "summary-columns", "KEYS", "the table's columns: the same keys, and time-percent",
     OPTION_CALLBACK, AT(table), .parse = set_columns},
};

const struct option_group strace_startup_options = OPTION_GROUP("Startup", startup_rows);
const struct option_group strace_filter_options = OPTION_GROUP("Filtering", filter_rows);
const struct option_group strace_format_options = OPTION_GROUP("Output", format_rows);
const struct option_group strace_summary_options = OPTION_GROUP("Statistics", summary_rows);
