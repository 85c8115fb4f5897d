/* strace's -e NAME=SET, where a set is "[!]ITEM,ITEM...", "all" or "none". */
#include "cli/strace.h"

#include <errno.h>

#include "base/alloc.h"
#include "selection/injection.h"

enum qualifier {
    TRACE,
    TRACE_FDS,
    ABBREV,
    VERBOSE,
    RAW,
    SIGNAL,
    STATUS,
    READ,
    WRITE,
    QUIET,
    DECODE_FDS,
    DECODE_PIDS,
    INJECT,
    FAULT,
    NAMESPACE,
    CONTEXTS,
    KVM,
};

static const struct strace_word qualifiers[] = {
    {"trace", TRACE},
    {"t", TRACE},
    {"trace-fds", TRACE_FDS},
    {"trace-fd", TRACE_FDS},
    {"fds", TRACE_FDS},
    {"fd", TRACE_FDS},
    {"abbrev", ABBREV},
    {"a", ABBREV},
    {"verbose", VERBOSE},
    {"v", VERBOSE},
    {"raw", RAW},
    {"x", RAW},
    {"signal", SIGNAL},
    {"signals", SIGNAL},
    {"s", SIGNAL},
    {"status", STATUS},
    {"read", READ},
    {"reads", READ},
    {"r", READ},
    {"write", WRITE},
    {"writes", WRITE},
    {"w", WRITE},
    {"quiet", QUIET},
    {"silent", QUIET},
    {"silence", QUIET},
    {"q", QUIET},
    {"decode-fds", DECODE_FDS},
    {"decode-fd", DECODE_FDS},
    {"decode-pids", DECODE_PIDS},
    {"decode-pid", DECODE_PIDS},
    {"inject", INJECT},
    {"fault", FAULT},
    {"namespace", NAMESPACE},
    {"secontext", CONTEXTS},
    {"kvm", KVM},
    {0},
};

static const struct strace_word statuses[] = {
    {"successful", STATUS_SUCCESSFUL}, {"failed", STATUS_FAILED},
    {"unfinished", STATUS_UNFINISHED}, {"unavailable", STATUS_UNAVAILABLE},
    {"detached", STATUS_DETACHED},     {0},
};

static const struct strace_word messages[] = {
    {"attach", QUIET_ATTACH},
    {"exit", QUIET_EXIT},
    {"exits", QUIET_EXIT},
    {"path-resolution", QUIET_PATH_RESOLUTION},
    {"personality", QUIET_PERSONALITY},
    {"thread-execve", QUIET_THREAD_EXECVE},
    {"superseded", QUIET_THREAD_EXECVE},
    {0},
};

static const struct strace_word descriptor_details[] = {
    {"path", SHOW_PATH},
    {"socket", SHOW_SOCKET},
    {"dev", SHOW_DEVICE},
    {"pidfd", SHOW_PIDFD},
    {"eventfd", SHOW_EVENTFD},
    {"signalfd", SHOW_SIGNALFD},
    {0},
};

static const struct strace_word context_details[] = {
    {"short", CONTEXT_TYPE}, {"full", CONTEXT_FULL}, {"mismatch", CONTEXT_MISMATCH}, {0}};
static const struct strace_word namespace_details[] = {{"new", 1}, {0}};
static const struct strace_word vcpu_details[] = {{"vcpu", 1}, {"vcpu+", 2}, {0}};

static const struct strace_word process_details[] = {{"comm", 1}, {"pidns", 2}, {0}};

int strace_find_word(const struct strace_word *words, const char *what, const char *text,
                     unsigned *value, struct error *error)
{
    for (const struct strace_word *word = words; word->name; word++) {
        if (typed_equals(text, word->name)) {
            *value = word->value;
            return 0;
        }
    }
    error_format(error, EINVAL, "%s does not support '%s'; it takes", what, text);
    for (const struct strace_word *word = words; word->name; word++)
        if (word == words || word->value != word[-1].value)
            error_append(error, "%s %s", word == words ? "" : ",", word->name);
    return -EINVAL;
}

/* A set without its '!', "all" and "none", which come down to `inverted`. */
struct qualifier_set {
    const char *name;
    const char *items; /* or NULL */
    bool inverted;
};

static int parse_words(const struct qualifier_set *set, const struct strace_word *words,
                       unsigned *bits, struct error *error)
{
    unsigned all = 0;

    *bits = 0;
    FOR_EACH_WORD(item, set->items) {
        unsigned bit = 0;

        if (strace_find_word(words, set->name, item, &bit, error) < 0)
            return error_result(error);
        *bits |= bit;
    }
    for (; words->name; words++)
        all |= words->value;
    *bits ^= set->inverted ? all : 0;
    return 0;
}

static int parse_syscalls(const struct qualifier_set *set, struct syscall_set *syscalls,
                          struct error *error)
{
    struct syscall_set named;

    memset(syscalls, set->inverted, sizeof(*syscalls));
    FOR_EACH_WORD(item, set->items) {
        if (syscall_pattern_match(item, NULL, &named, error) < 0)
            return error_result(error);
        for (size_t abi = 0; abi <= ABI_OTHER; abi++)
            for (size_t number = 0; number < CALL_COLUMNS; number++)
                if (named.has[abi][number])
                    syscalls->has[abi][number] = !set->inverted;
        for (size_t subcall = 0; subcall < SUBCALLS; subcall++)
            if (named.has_subcall[subcall])
                syscalls->has_subcall[subcall] = !set->inverted;
    }
    return 0;
}

static int parse_hidden_signals(const struct qualifier_set *set, uint64_t *hidden,
                                struct error *error)
{
    uint64_t named = 0;

    FOR_EACH_WORD(item, set->items) {
        int number = parse_signal(item);

        if (!number)
            return error_set(error, EINVAL, "'%s' is not a signal, such as SIGCHLD, io or 15",
                             item);
        named |= UINT64_C(1) << (number - 1);
    }
    *hidden = set->inverted ? named : ~named;
    return 0;
}

static int parse_descriptors(const struct qualifier_set *set, struct id_set *descriptors,
                             struct error *error)
{
    struct id_list *listed = &descriptors->listed;

    descriptors->inverted = set->inverted;
    id_list_free(listed);
    if (set->items && (!parse_id_list(set->items, INT32_MAX, false, listed) || !listed->count))
        return error_set(error, EINVAL, "%s takes descriptors, such as 3 or 1,2, not '%s'",
                         set->name, set->items);
    return 0;
}

static int apply(struct strace_settings *settings, enum qualifier qualifier,
                 struct qualifier_set *set, struct error *error)
{
    struct strace_options *lines = &settings->lines;
    unsigned details;

    /* These are kept as their opposites, so that zero is the default. */
    if (qualifier == ABBREV || qualifier == VERBOSE || qualifier == STATUS)
        set->inverted = !set->inverted;
    switch (qualifier) {
    case TRACE_FDS:
        settings->session.filter.by_descriptors = true;
        return parse_descriptors(set, &settings->session.filter.descriptors, error);
    case ABBREV:
        return parse_syscalls(set, &lines->unabbreviated, error);
    case VERBOSE:
        return parse_syscalls(set, &lines->terse, error);
    case RAW:
        return parse_syscalls(set, &lines->raw, error);
    case SIGNAL:
        return parse_hidden_signals(set, &lines->hidden_signals, error);
    case STATUS:
        return parse_words(set, statuses, &settings->hidden_statuses, error);
    case READ:
        return parse_descriptors(set, &lines->read_dumps, error);
    case WRITE:
        return parse_descriptors(set, &lines->write_dumps, error);
    case QUIET:
        settings->names_quiet = true;
        return parse_words(set, messages, &lines->quiet, error);
    case CONTEXTS:
        return parse_words(set, context_details, &lines->style.contexts, error);
    case DECODE_FDS:
        return parse_words(set, descriptor_details, &lines->style.descriptors, error);
    default:
        if (parse_words(set, process_details, &details, error) < 0)
            return error_result(error);
        lines->style.comms = details & 1;
        lines->style.translates_pids = details & 2;
        return 0;
    }
}

int strace_qualify(struct strace_settings *settings, const char *name, const char *text,
                   struct error *error)
{
    unsigned qualifier = 0;

    if (strace_find_word(qualifiers, "-e", name, &qualifier, error) < 0)
        return error_result(error);
    if (qualifier == KVM)
        return strace_find_word(vcpu_details, name, text, &settings->vcpus, error);
    if (qualifier == NAMESPACE) {
        settings->lines.namespaces = true;
        return strace_find_word(namespace_details, name, text, &qualifier, error);
    }
    if (qualifier == TRACE) {
        settings->trace = text;
        return 0;
    }
    if (qualifier == INJECT || qualifier == FAULT)
        return selection_add_injection(
            &settings->session.selection, text,
            qualifier == FAULT ? SYNTAX_STRACE_FAULT : SYNTAX_STRACE_INJECT, 0, error);

    struct qualifier_set set = {name, text, false};

    for (; *set.items && strchr("!" WORD_SEPARATORS, *set.items); set.items++)
        set.inverted ^= *set.items == '!';
    if (!*set.items)
        return error_set(error, EINVAL, "%s has an empty set; give its items, 'all' or 'none'",
                         name);
    set.inverted ^= typed_equals(set.items, "all");
    if (parse_choice(set.items, "all|none") >= 0)
        set.items = NULL;
    return apply(settings, qualifier, &set, error);
}

int strace_qualify_expression(struct strace_settings *settings, const char *expression,
                              struct error *error)
{
    size_t length = strcspn(expression, "=/:"); /* Those of terms and probes come after / or :. */

    if (expression[length] != '=')
        return strace_qualify(settings, "trace", expression, error);

    AUTO_FREE char *name = xstrndup(expression, length);
    return strace_qualify(settings, name, expression + length + 1, error);
}
