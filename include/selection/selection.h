/* What -e, --filter, -F and --marker select. */
#pragma once

#include "abi/subcalls.h"
#include "proc/pmu.h"

enum call_graph {
    CALL_GRAPH_NONE,
    CALL_GRAPH_FP,
    CALL_GRAPH_DWARF,
};

enum {
    DEFAULT_STACK_DEPTH = 127,
    LARGEST_STACK_DEPTH = 1024,
    LARGEST_STACK_COPY = 65528, /* what perf_event_open takes */
};

struct stack_request {
    enum call_graph method; /* for user frames */
    uint32_t depth;         /* of the whole stack; 0 if no stack is wanted */
    uint32_t copy_size;     /* for CALL_GRAPH_DWARF; 0 leaves it to the source */
};

enum selector_kind {
    SELECT_SYSCALLS,   /* a name, a glob, a %class or a /regex */
    SELECT_TRACEPOINT, /* "sched:sched_wak*", "probe:icmp_rcv" */
    SELECT_PROBE,      /* "kprobe:tcp_sendmsg size", "uprobe:...", "usdt:..." */
    SELECT_PMU,        /* "cs_etm/@sink/u", whole */
    SELECT_NAMED,      /* a software or hardware event: "cpu-clock", "cycles:u" */
    SELECT_MAJOR_FAULTS,
    SELECT_MINOR_FAULTS,
    SELECT_MARKER,
    SELECT_SCHEDULING, /* SCHEDULING_EVENT */
};

/* One item of an -e list. */
struct selector {
    enum selector_kind kind;
    char *text;                   /* as messages and event names show it, without the terms below */
    bool negated;                 /* syscalls only */
    bool only_switches;           /* opened for --switch-on or --switch-off, and not shown */
    bool implied;                 /* not named by -e, so it does not turn syscalls off */
    bool no_stack;                /* its terms turn off the stack that the options ask for */
    uint64_t max_count;           /* nr=N, for each event or syscall that it matches; or 0 */
    struct stack_request stack;   /* its terms, or else the options */
    char *filter;                 /* or NULL */
    struct event_request event;   /* of SELECT_PMU and SELECT_NAMED */
    struct probe_selector *probe; /* of SELECT_PROBE */
};

struct selection {
    struct selector *selectors;
    size_t count;
    size_t last_list, last_list_end; /* the selectors of the latest -e */
    struct injection *injection;     /* selection/injection.h; or NULL */

    bool keeps_unknown;      /* a number without a description is selected whatever -e says */
    bool hides_requests;     /* io_uring requests are selected only by their names, or by %uring */
    bool filters_only_mark;  /* a --filter tells what matches, so no source may apply it */
    uint32_t signal_depth;   /* of the stack at each signal; or 0 */
    bool only_fatal_signals; /* have that stack */

    /* The rest is set by selection_resolve(). */
    bool any_syscalls; /* or requests */
    bool all_syscalls; /* -e did not narrow them */
    bool any_requests, all_requests, only_requests;
    bool any_events;
    bool named_nothing; /* there was no -e, so a replay shows all that it holds */
    bool kernel_syscall_graph;
    /* By call_column(); NULL if not selected. */
    const struct selector *syscalls[ABI_OTHER + 1][CALL_COLUMNS];
    const struct selector *subcalls[SUBCALLS];
};

/* Adds one -e list. */
int selection_add_list(struct selection *selection, const char *list, struct error *error);

/* Puts the name in an item of -e into lower case, in place, but for what case matters in. */
void selector_fold_name(char *name);

/* Adds one selector, for the caller to adjust before it adds another. */
struct selector *selection_add(struct selection *selection, enum selector_kind kind,
                               const char *text);

/* Adds the probes of --methods, as probe_selector_of_methods() takes them. */
void selection_add_methods(struct selection *selection, const char *type, const char *binary);

/* Puts a term before those of a SELECT_NAMED, which so override it. */
void selector_add_default_term(struct selector *selector, const char *name, uint64_t value);

/* Binds a filter to the latest list or injection rule, or to all syscalls if there is none. */
int selection_add_filter(struct selection *selection, const char *filter, struct error *error);

/* "fp", "dwarf" or "dwarf,SIZE". */
int stack_request_parse(struct stack_request *request, const char *text, struct error *error);

enum syscalls_switch {
    SYSCALLS_UNLESS_EVENTS,
    SYSCALLS_ON,
    SYSCALLS_OFF,
};

/* Fills in the syscall table, and gives `stack` to the selectors without terms. Add no more. */
void selection_resolve(struct selection *selection, enum syscalls_switch syscalls,
                       const struct stack_request *stack);

/* For a live trace with user probes: deselects the syscalls that those make the program call. */
void selection_drop_probe_calls(struct selection *selection);

struct scope;
/* Has the files of user probes looked for in the root of a target, if that is not weft's own. */
void selection_root_probes(struct selection *selection, const struct scope *scope,
                           bool is_container);

/* For a live trace without filters: takes no stack at a call that cannot make a descriptor. */
void selection_keep_opening_stacks(struct selection *selection);

/* Fills in the row of ABI_OTHER, once a recording has said what machine it is from. */
void selection_resolve_machine(struct selection *selection, const char *machine);

/* What a source captures. For a multiplexer, it is the one of its subcalls that asks for most. */
static inline const struct selector *selection_syscall(const struct selection *selection,
                                                       enum abi abi, int32_t number)
{
    return selection->syscalls[abi][call_column(number)];
}

/* The selector that governs one call; or NULL. */
static inline const struct selector *selection_call(const struct selection *selection,
                                                    const struct record_enter *enter)
{
    if (UNLIKELY(is_multiplexer(enter->abi, enter->number)))
        return selection->subcalls[subcall_of(enter)];
    return selection_syscall(selection, enter->abi, enter->number);
}

/* The first item of -e that asks for io_uring requests as such; or NULL. */
const struct selector *selection_names_requests(const struct selection *selection);

/* Whether -e leaves out a request, but names a syscall that the request stands for. */
bool selection_overlooks_request(const struct selection *selection, int32_t number);

/* Says that the program has made such a request, and how to see it. */
void selection_mention_overlooked(int32_t number);

/* Whether a trace that cannot show requests would lack what was asked for. */
bool selection_concerns_requests(const struct selection *selection);

/* Whether a selector of an event matches a name such as "sched:sched_switch". */
bool selector_matches_event(const struct selector *selector, const char *name);

bool selection_wants_stacks(const struct selection *selection);

void selection_free(struct selection *selection);
