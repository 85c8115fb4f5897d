/* A call's line, whole or in the two parts that strace prints at entry and at return. */
#include "view/strace/log.h"

#include <ctype.h>
#include <errno.h>

#include "format/notes.h"
#include "model/injected.h"
#include "model/view.h"

enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR,
    ERESTARTNOHAND,
    ERESTART_RESTARTBLOCK = 516,
};

/* One call, as its options have it shown. */
struct call_line {
    struct strace_printer *printer;
    const struct operation *call;
    const struct decoded_call *decoded;
    const struct value *split; /* the first argument that waits for the return; or NULL */
    bool raw, terse, named;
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

static struct call_line prepare_line(struct strace_log *log, const struct item *item)
{
    const struct record_enter *enter = item->operation->enter;
    bool verbose = syscall_set_has(&log->options.unabbreviated, enter);
    struct call_line line = {
        .printer = &log->printer,
        .call = item->operation,
        .decoded =
            unwrap(log, decode_call(verbose ? log->unabbreviating : log->abbreviating, item)),
        .raw = syscall_set_has(&log->options.raw, enter),
        .terse = syscall_set_has(&log->options.terse, enter),
        .named = log->options.argument_names,
    };

    log->printer.call = line.decoded;
    log->printer.inspected[0] = &enter->header;
    log->printer.inspected[1] = line.call->exit ? &line.call->exit->header : NULL;
    log->printer.abi = enter->abi;
    log->printer.verbose = verbose;
    line.split = line.raw ? NULL : line.decoded->arguments;
    while (line.split && !(line.split->flags & (VALUE_AT_EXIT | VALUE_IN_AND_OUT)))
        line.split = line.split->next;
    return line;
}

/* The result of getcwd counts the terminator, which an injection can move past it. */
static bool overruns_result(const struct call_line *line, const struct value *value)
{
    return value->kind == VALUE_PATH && value->flags & VALUE_AT_EXIT && line->call->exit &&
           line->call->exit->result > 0 && value->count >= (uint64_t)line->call->exit->result;
}

/* The constants of earlier arguments may choose it, and the latest wins. */
static COLD const char *label_of(const struct decoded_call *call, const char *argument,
                                 size_t *length)
{
    *length = strlen(argument);

    const char *label = syscall_argument_label(call->name, NULL, argument, length) ?: argument;

    FOR_EACH_VALUE(earlier, call->arguments) {
        if (!earlier->name || strcmp(earlier->name, argument) == 0)
            break;
        for (uint32_t i = 0; earlier->kind == VALUE_CONSTANTS && i < earlier->count; i++)
            label =
                syscall_argument_label(call->name, earlier->constants[i]->name, argument, length)
                    ?: label;
    }
    return label;
}

static COLD void add_label(const struct call_line *line, const char *argument)
{
    size_t length;
    const char *label = label_of(line->decoded, argument ?: "", &length);

    if (!line->call->syscall && length == strlen("arg0")) /* strace counts them from 1 */
        return text_printf(line->printer->text, "arg%c=", label[length - 1] + 1);
    if (!length || strncmp(label, "_", length) == 0)
        return;
    text_add_bytes(line->printer->text, label, length);
    strace_add(line->printer, "=");
}

static void add_argument(const struct call_line *line, const struct value *value)
{
    struct value cut;

    if (UNLIKELY(overruns_result(line, value))) {
        cut = *value;
        cut.count = (uint32_t)line->call->exit->result - 1;
        cut.flags |= VALUE_CUT;
        value = &cut;
    }
    if (UNLIKELY(line->named) && value->form != FORM_as_change &&
        value->form != FORM_omitted_argument)
        add_label(line, value->name);
    if (UNLIKELY(line->terse) && value->flags & VALUE_INDIRECT && value->kind != VALUE_STRING &&
        value->kind != VALUE_PATH)
        strace_add_address(line->printer, value->address);
    else
        strace_add_value(line->printer, value);
}

/* A struct that goes in and out is shown as it was at entry, and " => " comes at the return. */
static const struct value *early_half(const struct call_line *line)
{
    const struct value *split = line->split;

    if (!split || split->flags & VALUE_AT_EXIT || line->terse || split->form == FORM_workers)
        return NULL;

    const struct value *before = split->kind == VALUE_CHANGE ? split->children : split;

    return before->kind == VALUE_STRUCT || before->kind == VALUE_ARRAY ? before : NULL;
}

static void add_raw_arguments(const struct call_line *line)
{
    const struct syscall *syscall = line->call->syscall;
    size_t count = syscall ? syscall->argument_count : SYSCALL_ARGS;

    if (syscall_has_role(syscall, ROLE_TAKES_STACK))
        return;
    for (size_t i = 0; i < count; i++) {
        if (i)
            strace_add(line->printer, ", ");
        if (line->named)
            text_printf(line->printer->text, "arg%zu=", i + 1);
        text_add_hex(line->printer->text, line->call->enter->args[i]);
    }
}

static bool is_restart(const struct call_line *line)
{
    return syscall_has_role(line->call->syscall, ROLE_RESUMES);
}

static void add_opening(const struct strace_log *log, const struct call_line *line)
{
    strace_add(line->printer, line->decoded->name);
    strace_add(line->printer, "(");
    if (line->raw) {
        add_raw_arguments(line);
        return;
    }
    if (is_restart(line)) {
        strace_add(line->printer, "<... resuming interrupted ");
        strace_add(line->printer, log->task->interrupted ? log->task->interrupted : "system call");
        strace_add(line->printer, " ...>");
    }
    for (const struct value *value = line->decoded->arguments; value != line->split;
         value = value->next) {
        if (value != line->decoded->arguments)
            strace_add(line->printer, ", ");
        add_argument(line, value);
    }
}

static void add_early_half(const struct call_line *line)
{
    const struct value *before = early_half(line);

    if (!before)
        return;
    if (line->split != line->decoded->arguments)
        strace_add(line->printer, ", ");
    if (line->named)
        add_label(line, line->split->name);
    strace_add_value(line->printer, before);
}

static void add_late_arguments(const struct call_line *line, bool early_half_shown)
{
    const struct value *first = line->split;

    if (first && early_half_shown && early_half(line)) {
        if (first->kind == VALUE_CHANGE) {
            strace_add(line->printer, " => ");
            strace_add_value(line->printer, first->children->next);
        }
        first = first->next;
    }
    FOR_EACH_VALUE(value, first) {
        if (value != line->decoded->arguments)
            strace_add(line->printer, ", ");
        add_argument(line, value);
    }
}

/* Whether strace would have had more to say at the return. */
static bool has_late_part(const struct call_line *line)
{
    return line->split || (!line->raw && syscall_has_role(line->call->syscall, ROLE_POLLS));
}

static COLD bool is_known_to_strace(int error)
{
    const struct constant *name =
        constant_set_choose(constant_set_find(ABI_NATIVE, "errno"), (uint64_t)error);

    return name && !name->is_own;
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
    } else if (error > EHWPOISON && !is_known_to_strace(error)) {
        text_printf(text, "-1 (errno %d)", error);
    } else if (error >= ERESTARTSYS) {
        text_printf(text, "-1 %s (Unknown error %d)", errno_name(error), error);
    } else {
        text_add(text, "-1 ");
        format_errno(text, error);
    }
}

static void add_result(const struct call_line *line)
{
    const struct decoded_call *decoded = line->decoded;
    struct strace_printer *printer = line->printer;

    printer->inspected[0] = NULL; /* a result may have the number of an argument that it replaced */
    /* strace shows a plain result as unsigned, and takes an injected one for a success. */
    if (UNLIKELY(operation_injected(line->call) & INJECTED_RETVAL) && line->call->exit &&
        line->call->exit->result < 0 && decoded->result->kind == VALUE_SIGNED && !line->raw)
        text_add_unsigned(printer->text, printer->abi == ABI_I386 ? (uint32_t)decoded->result->raw
                                                                  : decoded->result->raw);
    else if (decoded->error && !(operation_injected(line->call) & INJECTED_RETVAL))
        add_failure(printer->text, decoded->error);
    else if (!decoded->result)
        strace_add(printer, "?");
    else if (line->raw || (decoded->result->kind == VALUE_ADDRESS && !decoded->result->form))
        text_add_hex(printer->text, decoded->result->raw);
    else
        strace_add_value(printer, decoded->result);
    if (decoded->detail && !line->raw) {
        strace_add(printer, " (");
        FOR_EACH_VALUE(detail, decoded->detail) {
            if (detail->name) {
                strace_add(printer, detail->name);
                strace_add(printer, " ");
            }
            strace_add_value(printer, detail);
            strace_add(printer, detail->next ? ", " : ")");
        }
        strace_take_back(printer, " ()");
    }
}

static void add_ending(struct strace_log *log, const struct item *item,
                       const struct call_line *line)
{
    const struct operation *call = item->operation;
    struct text *text = line->printer->text;

    text_add(text, ") ");

    size_t length = text->length - log->output->line_start;

    if (length < log->options.column)
        text_add_repeated(text, ' ', log->options.column - length);
    text_add(text, "= ");
    add_result(line);
    if (UNLIKELY(log->options.namespaces))
        strace_add_namespaces(line->printer);
    if (UNLIKELY(operation_injected(call)) && call->exit)
        format_injected(text, operation_injected(call));
    if (log->options.durations && call->exit && !call->untimed) {
        text_add(text, " <");
        format_seconds(text, item->time - MIN(call->entry_time, item->time), 0,
                       log->options.duration_digits);
        text_add_char(text, '>');
    }
    text_add_char(text, '\n');
    if (log->options.why)
        format_notes(text, call, 1);
    if (log->dumping && call->exit)
        strace_print_dumps(log, item);
    strace_print_frames(text, item_frames(item));
    strace_end_line(log);
}

static void note_abi(struct strace_log *log, const struct item *item)
{
    const struct record_enter *enter = item->operation->enter;

    log->task->number = enter->number;
    if (log->task->abi == enter->abi)
        return;
    log->task->abi = enter->abi;
    if (log->options.quiet & QUIET_PERSONALITY)
        return;
    strace_begin_line(log, item, item->operation->entry_time, &enter->header);
    text_printf(log->output->text, "[ Process PID=%u runs in %d bit mode. ]\n", log->task->tid,
                enter->abi == ABI_I386 ? 32 : 64);
}

static void begin_call(struct strace_log *log, const struct item *item,
                       const struct call_line *line)
{
    note_abi(log, item);
    strace_begin_line(log, item, item->operation->entry_time, &item->operation->enter->header);
    add_opening(log, line);
}

/* Under a status filter, the entry of a thread's execve shows only if the thread takes over. */
static COLD void hold_entry(struct strace_log *log, const struct item *item,
                            const struct call_line *line)
{
    struct strace_output held = {.text = &log->task->exec_entry}, *output = log->output;

    held.text->length = 0;
    log->output = &held;
    log->printer.text = held.text;
    begin_call(log, item, line);
    log->output = output;
    log->printer.text = output->text;
}

void strace_print_entry(struct strace_log *log, const struct item *item)
{
    struct call_line line = prepare_line(log, item);
    struct strace_output *output = log->output;

    if (UNLIKELY(log->options.hidden_statuses) && item->kind == ITEM_ENTERED)
        return hold_entry(log, item, &line);
    begin_call(log, item, &line);
    if (operation_never_returns(item->operation)) {
        add_ending(log, item, &line);
        return;
    }
    add_early_half(&line);
    output->open_call = item->operation->id;
    output->open_tid = log->task->tid;
    output->open_length = output->text->length - output->line_start;
}

static void resume_call(struct strace_log *log, const struct item *item,
                        const struct call_line *line)
{
    struct strace_output *output = log->output;

    if (output->open_call == item->operation->id) {
        output->open_call = 0;
        output->line_start = output->text->length - output->open_length;
        return;
    }
    log->task->number = item->operation->enter->number;
    strace_begin_line(log, item, item->time, &item->operation->enter->header);
    strace_add(line->printer, "<... ");
    strace_add(line->printer, line->decoded->name);
    strace_add(line->printer, " resumed>");
}

void strace_print_return(struct strace_log *log, const struct item *item)
{
    const struct operation *call = item->operation;

    if (UNLIKELY(log->options.hidden_statuses)) {
        if (log->options.hidden_statuses & operation_status(call))
            return;
        log->split.announced = call->enter->header.tid != item->record->tid;
    }
    if (call->detached && !log->split.announced)
        strace_print_entry(log, item);
    if (call->detached && log->output->open_call == call->id)
        strace_close_line(log->output, " <detached ...>");
    if (call->detached || (log->split.announced && !call->exit && operation_never_returns(call)))
        return;

    struct call_line line = prepare_line(log, item);

    if (log->split.announced)
        resume_call(log, item, &line);
    else
        begin_call(log, item, &line);
    if (call->exit) {
        add_late_arguments(&line, log->split.announced);
    } else if (has_late_part(&line)) {
        if (!log->split.announced)
            add_early_half(&line);
        strace_add(line.printer, " <unfinished ...>");
    }
    if (line.decoded->error != ERESTART_RESTARTBLOCK)
        log->task->interrupted = NULL;
    else if (!is_restart(&line))
        log->task->interrupted = call->syscall ? call->syscall->name : NULL;
    add_ending(log, item, &line);
}
