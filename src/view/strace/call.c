/* A call's line, whole or in the two parts that strace prints at entry and at return. */
#include "view/strace/log.h"

#include <ctype.h>

#include "view/items.h"

enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR,
    ERESTARTNOHAND,
    ERESTART_RESTARTBLOCK = 516,
};

/* One call, as its options have it shown. */
struct view {
    struct strace_printer *printer;
    const struct call *call;
    const struct decoded_call *decoded;
    const struct value *split; /* the first argument that waits for the return; or NULL */
    bool raw, terse;
};

/* socketcall(SYS_BIND, {...}) is shown as bind(...). */
static const struct decoded_call *unwrap(struct strace_log *log, const struct decoded_call *decoded)
{
    const struct value *which = decoded->arguments, *packed = which ? which->next : NULL;

    if (!packed || packed->form != FORM_subcall)
        return decoded;

    const char *name = which->constants[0]->name + which->constants[0]->prefix_length;
    size_t length = MIN(strlen(name), sizeof(log->subcall_name) - 1);

    for (size_t i = 0; i < length; i++)
        log->subcall_name[i] = (char)tolower(name[i]);
    log->subcall_name[length] = '\0';
    log->subcall = *decoded;
    log->subcall.name = log->subcall_name;
    log->subcall.arguments = packed->children;
    return &log->subcall;
}

static struct view view_call(struct strace_log *log, const struct item *item)
{
    const struct record_enter *enter = item->call->enter;
    bool verbose = syscall_set_has(&log->options.unabbreviated, enter);
    struct view view = {
        .printer = &log->printer,
        .call = item->call,
        .decoded =
            unwrap(log, decode_call(verbose ? log->unabbreviating : log->abbreviating, item)),
        .raw = syscall_set_has(&log->options.raw, enter),
        .terse = syscall_set_has(&log->options.terse, enter),
    };

    log->printer.call = view.decoded;
    log->printer.abi = enter->abi;
    log->printer.verbose = verbose;
    view.split = view.raw ? NULL : view.decoded->arguments;
    while (view.split && !(view.split->flags & (VALUE_AT_EXIT | VALUE_IN_AND_OUT)))
        view.split = view.split->next;
    return view;
}

static void add_argument(const struct view *view, const struct value *value)
{
    if (UNLIKELY(view->terse) && value->flags & VALUE_INDIRECT && value->kind != VALUE_STRING &&
        value->kind != VALUE_PATH)
        strace_add_address(view->printer, value->address);
    else
        strace_add_value(view->printer, value);
}

/* A struct that goes in and out is shown as it was at entry, and " => " comes at the return. */
static const struct value *early_half(const struct view *view)
{
    const struct value *split = view->split;

    if (!split || split->flags & VALUE_AT_EXIT || view->terse)
        return NULL;

    const struct value *before = split->kind == VALUE_CHANGE ? split->children : split;

    return before->kind == VALUE_STRUCT || before->kind == VALUE_ARRAY ? before : NULL;
}

static void add_raw_arguments(const struct view *view)
{
    const struct syscall *syscall = view->call->syscall;
    size_t count = syscall ? syscall->argument_count : SYSCALL_ARGS;

    if (syscall_has_role(syscall, ROLE_TAKES_STACK))
        return;
    for (size_t i = 0; i < count; i++) {
        if (i)
            strace_add(view->printer, ", ");
        text_add_hex(view->printer->text, view->call->enter->args[i]);
    }
}

static bool is_restart(const struct view *view)
{
    return syscall_has_role(view->call->syscall, ROLE_RESUMES);
}

static void add_opening(const struct strace_log *log, const struct view *view)
{
    strace_add(view->printer, view->decoded->name);
    strace_add(view->printer, "(");
    if (view->raw) {
        add_raw_arguments(view);
        return;
    }
    if (is_restart(view)) {
        strace_add(view->printer, "<... resuming interrupted ");
        strace_add(view->printer, log->task->interrupted ? log->task->interrupted : "system call");
        strace_add(view->printer, " ...>");
    }
    for (const struct value *value = view->decoded->arguments; value != view->split;
         value = value->next) {
        if (value != view->decoded->arguments)
            strace_add(view->printer, ", ");
        add_argument(view, value);
    }
}

static void add_early_half(const struct view *view)
{
    const struct value *before = early_half(view);

    if (!before)
        return;
    if (view->split != view->decoded->arguments)
        strace_add(view->printer, ", ");
    strace_add_value(view->printer, before);
}

static void add_late_arguments(const struct view *view, bool early_half_shown)
{
    const struct value *first = view->split;

    if (first && early_half_shown && early_half(view)) {
        if (first->kind == VALUE_CHANGE) {
            strace_add(view->printer, " => ");
            strace_add_value(view->printer, first->children->next);
        }
        first = first->next;
    }
    FOR_EACH_VALUE(value, first) {
        if (value != view->decoded->arguments)
            strace_add(view->printer, ", ");
        add_argument(view, value);
    }
}

/* Whether strace would have had more to say at the return. */
static bool has_late_part(const struct view *view)
{
    return view->split || (!view->raw && syscall_has_role(view->call->syscall, ROLE_POLLS));
}

static void add_failure(struct text *text, int error)
{
    static const char *const restarts[] = {
        "? ERESTARTSYS (To be restarted if SA_RESTART is set)",
        [ERESTARTNOINTR - ERESTARTSYS] = "? ERESTARTNOINTR (To be restarted)",
        [ERESTARTNOHAND - ERESTARTSYS] = "? ERESTARTNOHAND (To be restarted if no handler)",
        [ERESTART_RESTARTBLOCK - ERESTARTSYS] = "? ERESTART_RESTARTBLOCK (Interrupted by signal)",
    };
    size_t internal = (size_t)(error - ERESTARTSYS);

    if (internal < ARRAY_SIZE(restarts) && restarts[internal]) {
        text_add(text, restarts[internal]);
    } else if (error >= ERESTARTSYS && errno_name(error)) {
        text_printf(text, "-1 %s (Unknown error %d)", errno_name(error), error);
    } else {
        text_add(text, "-1 ");
        format_errno(text, error);
    }
}

static void add_result(const struct view *view)
{
    const struct decoded_call *decoded = view->decoded;
    struct strace_printer *printer = view->printer;

    if (decoded->error)
        add_failure(printer->text, decoded->error);
    else if (!decoded->result)
        strace_add(printer, "?");
    else if (view->raw || (decoded->result->kind == VALUE_ADDRESS && !decoded->result->form))
        text_add_hex(printer->text, decoded->result->raw);
    else
        strace_add_value(printer, decoded->result);
    if (decoded->detail && !view->raw) {
        strace_add(printer, " (");
        FOR_EACH_VALUE(detail, decoded->detail) {
            if (detail->name) {
                strace_add(printer, detail->name);
                strace_add(printer, " ");
            }
            strace_add_value(printer, detail);
            strace_add(printer, detail->next ? ", " : ")");
        }
    }
}

static void add_ending(struct strace_log *log, const struct item *item, const struct view *view)
{
    const struct call *call = item->call;
    struct text *text = view->printer->text;

    text_add(text, ") ");

    size_t length = text->length - log->output->line_start;

    if (length < log->options.column)
        text_add_repeated(text, ' ', log->options.column - length);
    text_add(text, "= ");
    add_result(view);
    if (log->options.durations && call->exit && !call->untimed) {
        text_add(text, " <");
        format_seconds(text, item->time - MIN(call->entry_time, item->time), 0,
                       log->options.duration_digits);
        text_add_char(text, '>');
    }
    text_add_char(text, '\n');
    if (log->dumping && call->exit)
        strace_print_dumps(log, item);
    strace_print_frames(text, item_frames(item));
    strace_end_line(log);
}

static void note_abi(struct strace_log *log, const struct item *item)
{
    const struct record_enter *enter = item->call->enter;

    log->task->number = enter->number;
    if (log->task->abi == enter->abi)
        return;
    log->task->abi = enter->abi;
    if (log->options.quiet & QUIET_PERSONALITY)
        return;
    strace_begin_line(log, item, item->call->entry_time, &enter->header);
    text_printf(log->output->text, "[ Process PID=%u runs in %d bit mode. ]\n", log->task->tid,
                enter->abi == ABI_I386 ? 32 : 64);
}

static void begin_call(struct strace_log *log, const struct item *item, const struct view *view)
{
    note_abi(log, item);
    strace_begin_line(log, item, item->call->entry_time, &item->call->enter->header);
    add_opening(log, view);
}

void strace_print_entry(struct strace_log *log, const struct item *item)
{
    struct view view = view_call(log, item);
    struct strace_output *output = log->output;

    begin_call(log, item, &view);
    if (call_never_returns(item->call)) {
        add_ending(log, item, &view);
        return;
    }
    add_early_half(&view);
    output->open_call = item->call;
    output->open_tid = log->task->tid;
    output->open_length = output->text->length - output->line_start;
}

static void resume_call(struct strace_log *log, const struct item *item, const struct view *view)
{
    struct strace_output *output = log->output;

    if (output->open_call == item->call) {
        output->open_call = NULL;
        output->line_start = output->text->length - output->open_length;
        return;
    }
    log->task->number = item->call->enter->number;
    strace_begin_line(log, item, item->time, &item->call->enter->header);
    strace_add(view->printer, "<... ");
    strace_add(view->printer, view->decoded->name);
    strace_add(view->printer, " resumed>");
}

void strace_print_return(struct strace_log *log, const struct item *item)
{
    const struct call *call = item->call;

    if (call->detached && !call->announced)
        strace_print_entry(log, item);
    if (call->detached && log->output->open_call == call)
        strace_close_line(log->output, " <detached ...>");
    if (call->detached || (call->announced && !call->exit && call_never_returns(call)))
        return;

    struct view view = view_call(log, item);

    if (call->announced)
        resume_call(log, item, &view);
    else
        begin_call(log, item, &view);
    if (call->exit) {
        add_late_arguments(&view, call->announced);
    } else if (has_late_part(&view)) {
        if (!call->announced)
            add_early_half(&view);
        strace_add(view.printer, " <unfinished ...>");
    }
    if (view.decoded->error != ERESTART_RESTARTBLOCK)
        log->task->interrupted = NULL;
    else if (!is_restart(&view))
        log->task->interrupted = call->syscall ? call->syscall->name : NULL;
    add_ending(log, item, &view);
}
