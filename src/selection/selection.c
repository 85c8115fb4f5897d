#include "selection/selection.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "abi/syscall_pattern.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "selection/injection.h"
#include "tracefs/probe/selector.h"

struct selector *selection_add(struct selection *selection, enum selector_kind kind,
                               const char *text)
{
    struct selector *selector = ARRAY_PUSH(selection->selectors, selection->count);

    selector->kind = kind;
    selector->text = xstrdup(text);
    selector->probe = kind == SELECT_PROBE ? probe_selector_new(text) : NULL;
    return selector;
}

void selection_add_methods(struct selection *selection, const char *type, const char *binary)
{
    *ARRAY_PUSH(selection->selectors, selection->count) =
        (struct selector){.kind = SELECT_PROBE,
                          .text = xasprintf("--methods %s", type),
                          .probe = probe_selector_of_methods(type, binary)};
}

int selection_add_filter(struct selection *selection, const char *filter, struct error *error)
{
    const struct injection *injection = selection->injection;

    if (check_typography(filter, error) < 0)
        return error_result(error);
    if (injection &&
        injection->rules[injection->count - 1]->selectors_before >= selection->last_list_end)
        selection = &injection->rules[injection->count - 1]->calls;
    if (selection->last_list == selection->last_list_end) {
        selection->last_list = selection->count;
        selection_add(selection, SELECT_SYSCALLS, "all")->implied = true;
        selection->last_list_end = selection->count;
    }
    for (size_t i = selection->last_list; i < selection->last_list_end; i++) {
        AUTO_FREE char *earlier = selection->selectors[i].filter;

        selection->selectors[i].filter =
            earlier ? xasprintf("(%s) && (%s)", earlier, filter) : xstrdup(filter);
    }
    return 0;
}

static bool is_named_event(const struct selector *selector)
{
    return selector->kind != SELECT_SYSCALLS && selector->kind != SELECT_MAJOR_FAULTS &&
           selector->kind != SELECT_MINOR_FAULTS && selector->kind != SELECT_MARKER &&
           !selector->only_switches && !selector->implied;
}

static void resolve_stack(struct selector *selector, const struct stack_request *options)
{
    struct stack_request *stack = &selector->stack;

    if (selector->no_stack || selector->only_switches || selector->kind == SELECT_MARKER) {
        *stack = (struct stack_request){0};
        return;
    }
    stack->method = stack->method ? stack->method : options->method;
    stack->depth = stack->depth ? stack->depth : options->depth;
    stack->copy_size = stack->copy_size ? stack->copy_size : options->copy_size;
    if (stack->depth && !stack->method)
        stack->method = CALL_GRAPH_DWARF;
    if (stack->method && !stack->depth)
        stack->depth = DEFAULT_STACK_DEPTH;
}

/* The last selector that names a call governs it. A list that starts with '!' starts from all. */
static void apply_to_row(const struct selector **row, const bool *named, size_t count,
                         const struct selector *selector, bool is_first)
{
    for (size_t i = 0; i < count; i++) {
        if (named[i])
            row[i] = selector->negated ? NULL : selector;
        else if (selector->negated && is_first)
            row[i] = selector;
    }
}

static void select_multiplexer(struct selection *selection, int32_t number)
{
    const struct selector *const *subcalls = selection->subcalls + first_subcall(number);
    const struct selector *deepest = NULL;

    for (size_t code = 0; code < SUBCALL_CODES; code++)
        if (subcalls[code] && (!deepest || subcalls[code]->stack.depth > deepest->stack.depth))
            deepest = subcalls[code];
    selection->syscalls[ABI_I386][number] = deepest;
}

static void sum_up_row(struct selection *selection, const struct selector *const *row, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        selection->any_syscalls |= row[i] != NULL;
        selection->all_syscalls &= row[i] != NULL;
    }
}

static void sum_up_requests(struct selection *selection)
{
    selection->any_requests = false;
    selection->all_requests = true;
    FOR_EACH_REQUEST_NUMBER(number) {
        for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
            bool is_selected = selection_syscall(selection, abi, number);

            /* An opcode without a description goes by uring:unknown. */
            if (!syscall_find(abi, number))
                continue;
            selection->any_requests |= is_selected;
            selection->all_requests &= is_selected;
        }
    }
    selection->only_requests = selection->any_requests && !selection->any_syscalls;
    selection->any_syscalls |= selection->any_requests;
}

static void fill_table(struct selection *selection, const char *machine)
{
    static const struct selector unknown = {.kind = SELECT_SYSCALLS, .text = "", .implied = true};
    bool is_first = true;
    struct syscall_set set;

    memset(selection->syscalls, 0, sizeof(selection->syscalls));
    memset(selection->subcalls, 0, sizeof(selection->subcalls));
    for (size_t i = 0; i < selection->count; i++) {
        const struct selector *selector = &selection->selectors[i];

        if (selector->kind != SELECT_SYSCALLS)
            continue;
        syscall_pattern_match(selector->text, machine, &set, IGNORED_ERROR);

        bool takes_requests =
            !selection->hides_requests ||
            (syscall_pattern_names_requests(selector->text) && !(selector->negated && is_first));

        for (size_t abi = 0; abi <= ABI_OTHER; abi++)
            apply_to_row(selection->syscalls[abi], set.has[abi],
                         takes_requests ? CALL_COLUMNS : SYSCALL_NUMBERS + 1, selector, is_first);
        apply_to_row(selection->subcalls, set.has_subcall, SUBCALLS, selector, is_first);
        is_first = false;
    }
    for (enum abi abi = 0; abi < ABI_COUNT && selection->keeps_unknown; abi++)
        for (int32_t number = 0; number <= SYSCALL_NUMBERS; number++)
            if (!selection->syscalls[abi][number] && !syscall_find(abi, number))
                selection->syscalls[abi][number] = &unknown;
    for (size_t i = 0; i < MULTIPLEXERS; i++)
        select_multiplexer(selection, multiplexers[i].number);

    selection->any_syscalls = false;
    selection->all_syscalls = true;
    for (size_t abi = 0; abi <= ABI_OTHER; abi++)
        sum_up_row(selection, selection->syscalls[abi], SYSCALL_NUMBERS + 1);
    sum_up_row(selection, selection->subcalls, SUBCALLS);
    sum_up_requests(selection);
}

/* "-e write --filter A -e write --filter B" asks for the calls that pass either. */
static void join_filters(struct selection *selection, struct selector *later)
{
    for (struct selector *earlier = later; later->filter && earlier-- > selection->selectors;) {
        if (earlier->kind == SELECT_SYSCALLS && earlier->filter && !earlier->negated &&
            strcmp(earlier->text, later->text) == 0) {
            char *either = xasprintf("(%s) || (%s)", earlier->filter, later->filter);

            free(later->filter);
            later->filter = either;
            return;
        }
    }
}

void selection_resolve(struct selection *selection, enum syscalls_switch syscalls,
                       const struct stack_request *stack)
{
    bool names_syscalls = false;
    bool names_events = false;

    for (size_t i = 0; i < selection->count; i++) {
        struct selector *selector = &selection->selectors[i];

        if (selector->kind == SELECT_SYSCALLS)
            join_filters(selection, selector);
        names_syscalls |= selector->kind == SELECT_SYSCALLS;
        names_events |= is_named_event(selector);
        selection->any_events |= selector->kind != SELECT_SYSCALLS;
    }
    selection->named_nothing = !names_events && !names_syscalls;
    if (!names_syscalls && syscalls != SYSCALLS_OFF && (syscalls == SYSCALLS_ON || !names_events))
        selection_add(selection, SELECT_SYSCALLS, "all")->implied = true;
    for (size_t i = 0; i < selection->count; i++)
        resolve_stack(&selection->selectors[i], stack);
    if (syscalls != SYSCALLS_OFF)
        fill_table(selection, ABI_NATIVE == ABI_AARCH64 ? abi_name(ABI_AARCH64) : NULL);
}

static bool may_open(const struct syscall *syscall)
{
    if (!syscall || syscall->roles & ROLE_POLLS)
        return false;
    /* A plan may end in several places, and goes on as far as any jump leads. */
    for (uint32_t at = syscall->exit_plan, last = at;; at++) {
        const struct plan_op *op = &syscall_plans[at];

        if (op->code == PLAN_DESCRIPTOR)
            return true;
        if (op->code >= PLAN_JUMP_EQUAL && op->code <= PLAN_JUMP_NOT_LESS)
            last = MAX(last, op->target);
        if (op->code == PLAN_END && at >= last)
            return false;
    }
}

void selection_keep_opening_stacks(struct selection *selection)
{
    static const struct selector stackless = {.kind = SELECT_SYSCALLS, .text = "", .implied = true};

    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        FOR_EACH_CALL_NUMBER(number) {
            const struct selector **selector = &selection->syscalls[abi][call_column(number)];

            if (*selector && (*selector)->implied && !(*selector)->filter &&
                !may_open(syscall_find(abi, number)))
                *selector = &stackless;
        }
    }
}

void selection_resolve_machine(struct selection *selection, const char *machine)
{
    enum abi abi = abi_of_machine(machine);

    if (selection->any_syscalls && (abi == ABI_OTHER || abi == ABI_AARCH64))
        fill_table(selection, machine);
}

bool selector_matches_event(const struct selector *selector, const char *name)
{
    const char *text = selector->text;
    size_t length = strlen(text);

    switch (selector->kind) {
    case SELECT_TRACEPOINT:
        return fnmatch(text, name, 0) == 0 ||
               (starts_with(text, "probe") && strncmp(name, text, length) == 0 &&
                starts_with(name + length, "_L"));
    case SELECT_PMU:
    case SELECT_NAMED:
        length = strlen(selector->event.name);
        return strncasecmp(name, selector->event.name, length) == 0 && strchr("/:", name[length]);
    default:
        return selector->kind != SELECT_SYSCALLS && strcmp(text, name) == 0;
    }
}

bool selection_wants_stacks(const struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        if (selection->selectors[i].stack.depth)
            return true;
    return selection->signal_depth;
}

void selection_free(struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++) {
        struct selector *selector = &selection->selectors[i];

        free(selector->text);
        free(selector->filter);
        free(selector->event.name);
        free(selector->event.modifiers);
        free(selector->event.terms);
        probe_selector_free(selector->probe);
    }
    free(selection->selectors);
    injection_free(selection->injection);
    *selection = (struct selection){0};
}
