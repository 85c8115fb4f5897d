/* Trace Event JSON, as Perfetto opens it. */
#include "view/registry.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "decode/event.h"
#include "decode/uses.h"
#include "format/json.h"
#include "format/notes.h"
#include "format/words.h"
#include "model/functions.h"
#include "record/chunks.h"
#include "view/streams.h"

struct timeline {
    struct view view;
    struct writer *writer;
    struct text *text;
    struct call_decoder *calls;
    struct event_decoder *events;
    struct text scratch;
    struct call_uses uses;
    struct seen_streams streams;
    uint64_t arrows, spans, now;
    bool has_objects, shows_notes;
};

/* Attached to a task. Its arrow waits until it is drawn, since a filter may leave it out. */
struct fork_point {
    uint64_t time; /* or 0 */
    uint32_t pid, tid;
};

/* Attached to a process. */
struct process_span {
    uint64_t start; /* or 0 if it was there before */
    uint64_t read, written;
    bool is_drawn;
};

static struct timeline *timeline_of(struct view *view)
{
    return CONTAINER_OF(view, struct timeline, view);
}

static void add_microseconds(struct text *text, const char *key, uint64_t nanoseconds)
{
    json_add_key(text, key);
    text_add_unsigned(text, nanoseconds / NS_PER_US);
    text_add_char(text, '.');
    text_add_padded(text, nanoseconds % NS_PER_US, 3, '0');
}

static void begin(struct timeline *timeline, const struct record *who, char phase, const char *name)
{
    struct text *text = timeline->text;

    text_add(text, timeline->has_objects ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    text_add_char(text, phase);
    text_add(text, "\",\"pid\":");
    text_add_signed(text, (int32_t)who->pid);
    json_add_key(text, "tid");
    text_add_signed(text, (int32_t)who->tid);
    json_add_key(text, "name");
    json_add_string(text, name);
    timeline->has_objects = true;
}

static void add_label(struct timeline *timeline, const struct item *item, const char *label)
{
    begin(timeline, item->record, 'M', label);
    text_add(timeline->text, ",\"args\":{\"name\":");
    json_add_string(timeline->text, item->comm);
    text_add(timeline->text, "}}");
}

static char *track_name(struct timeline *timeline, const struct item *item)
{
    return attachment_get(&item->task->attachments, timeline, COMM_SIZE, NULL);
}

static struct fork_point *fork_of(struct timeline *timeline, struct task *task)
{
    return attachment_get(&task->attachments, &timeline->arrows, sizeof(struct fork_point), NULL);
}

static struct process_span *span_of(struct timeline *timeline, struct process *process)
{
    return attachment_get(&process->attachments, timeline, sizeof(struct process_span), NULL);
}

static void name_track(struct timeline *timeline, const struct item *item)
{
    const struct record *who = item->record;
    char *name = item->task && *item->comm ? track_name(timeline, item) : NULL;

    if (!name || strcmp(name, item->comm) == 0)
        return;
    memcpy(name, item->comm, COMM_SIZE);
    add_label(timeline, item, "thread_name");
    if (who->pid == who->tid)
        add_label(timeline, item, "process_name");
}

static void add_start(struct text *text, const struct item *item, const char *category,
                      uint64_t time)
{
    json_add_key(text, "cat");
    json_add_string(text, category);
    add_microseconds(text, "ts", time - MIN(time, item->stream->origin));
}

/* Leaves the object open for more. */
static void begin_arguments(struct text *text, const struct value *first)
{
    json_add_key(text, "args");
    json_add_fields(text, first);
    text->length--;
}

static void end(struct timeline *timeline, const struct item *item)
{
    json_add_stack(timeline->text, item_frames(item));
    text_add(timeline->text, "}}");
    writer_commit(timeline->writer);
}

static uint64_t number_in(const struct note *note, const char *name)
{
    const struct value *field = note_field(note, name, strlen(name));

    return field ? field->raw : 0;
}

/* A copy for the caller to free. */
static char *text_in(const struct note *note, const char *name)
{
    const struct value *field = note_field(note, name, strlen(name));

    return field && field->kind == VALUE_STRING ? xstrndup((const char *)field->bytes, field->count)
                                                : NULL;
}

/* An arrow must start in a slice. Wakers that are no task of the trace's share the track of id 0.
 */
static void add_arrow(struct timeline *timeline, const struct item *item, const struct note *note)
{
    struct record from = {.pid = (uint32_t)number_in(note, "waker_pid"),
                          .tid = (uint32_t)number_in(note, "waker_tid")};
    uint64_t time = item->record->time - number_in(note, "woken_before_end");
    char *name = text_in(note, "waker_name") ?: text_in(note, "waker");
    struct text *text = timeline->text;

    if (!name)
        return;
    add_label(timeline, &(struct item){.record = &from, .comm = from.tid ? name : "wake-ups"},
              "thread_name");
    begin(timeline, &from, 'X', from.tid ? "wake-up" : name);
    add_start(text, item, "wakeup", time);
    text_add(text, ",\"dur\":0,\"args\":{}}");
    timeline->arrows++;
    for (const char *phase = "sf"; *phase; phase++) {
        begin(timeline, *phase == 's' ? &from : item->record, *phase, "wake-up");
        add_start(text, item, "wakeup", time);
        text_printf(text, ",\"id\":%" PRIu64 ",\"bp\":\"e\"}", timeline->arrows);
    }
    free(name);
}

static void add_arrows(struct timeline *timeline, const struct item *item,
                       const struct operation *notes)
{
    for (struct note note = {0}; note_next(notes, &note);)
        add_arrow(timeline, item, &note);
}

static void add_gap(struct timeline *timeline, const struct item *item)
{
    struct operation notes = item_gap_notes(item);
    uint64_t start = MAX(RECORD_AS(gap, item->record)->start, item->stream->origin);

    name_track(timeline, item);
    begin(timeline, item->record, 'X', "no syscalls");
    add_start(timeline->text, item, "gap", start);
    add_microseconds(timeline->text, "dur", item->record->time - MIN(start, item->record->time));
    begin_arguments(timeline->text, NULL);
    json_add_notes(timeline->text, &notes);
    end(timeline, item);
    add_arrows(timeline, item, &notes);
}

/* Requests overlap, so each is an asynchronous slice: a beginning and an end with the same id. */
static void begin_request_half(struct timeline *timeline, const struct item *item, char phase,
                               const char *name, uint64_t time)
{
    begin(timeline, item->record, phase, name);
    add_start(timeline->text, item, "uring", time);
    text_printf(timeline->text, ",\"id2\":{\"local\":\"%#" PRIx64 "\"}", item->operation->id);
}

static void add_slice(struct timeline *timeline, const struct item *item)
{
    const struct decoded_call *decoded = decode_call(timeline->calls, item);
    uint64_t entry = MAX(item->operation->entry_time, item->stream->origin);
    struct text *text = timeline->text;

    name_track(timeline, item);
    if (item->operation->kind == OPERATION_REQUEST) {
        begin_request_half(timeline, item, 'b', decoded->name, entry);
        text_add_char(text, '}');
        begin_request_half(timeline, item, 'e', decoded->name, MAX(entry, item->time));
    } else {
        begin(timeline, item->record, 'X', decoded->name);
        add_start(text, item, "syscall", entry);
        add_microseconds(text, "dur", item->time - MIN(entry, item->time));
    }
    begin_arguments(text, decoded->arguments);
    if (decoded->error) {
        json_add_key(text, "ret");
        json_add_failure(text, decoded->error);
    } else if (decoded->result) {
        json_add_key(text, "ret");
        json_add_value(text, decoded->result);
    } else {
        json_add_key(text, "unfinished");
        text_add(text, "true");
    }
    if (timeline->shows_notes)
        json_add_notes(text, item->operation);
    end(timeline, item);
    if (timeline->shows_notes)
        add_arrows(timeline, item, item->operation);
}

static void add_function(struct timeline *timeline, const struct item *item)
{
    const struct operation *call = item->operation;
    const struct decoded_call *decoded = decode_function(timeline->events, item);
    uint64_t entry = MAX(call->entry_time, item->stream->origin);

    name_track(timeline, item);
    begin(timeline, item->record, 'X', decoded->name);
    add_start(timeline->text, item, function_is_in_interrupt(call) ? "interrupt" : "function",
              entry);
    add_microseconds(timeline->text, "dur", item->time - MIN(entry, item->time));
    begin_arguments(timeline->text, decoded->arguments);
    json_add_function_result(timeline->text, decoded);
    json_add_key(timeline->text, call->exit ? "own_ns" : "unfinished");
    if (call->exit)
        text_add_unsigned(timeline->text, function_own_time(call));
    else
        text_add(timeline->text, "true");
    end(timeline, item);
}

/* Each member of each object is a counter track. A kernel's object belongs to no one process. */
static void add_member_counters(struct timeline *timeline, const struct item *item)
{
    const struct value *object = item->operation
                                     ? decode_function(timeline->events, item)->arguments
                                     : decode_event(timeline->events, item)->fields;
    bool in_kernel = item->event_type->definition->flags & PROBE_IN_KERNEL;
    struct text *text = timeline->text;

    if (object && strcmp(object->name, "__probe_ip") == 0)
        object = object->next;
    FOR_EACH_VALUE(member, object && object->raw ? object->next : NULL) {
        const struct value *now = member->kind == VALUE_CHANGE ? member->children->next : member;

        if (now->kind > VALUE_HEX && now->kind != VALUE_CONSTANTS)
            continue;
        begin(timeline, in_kernel ? &(struct record){0} : item->record, 'C', member->name);
        add_start(text, item, "member", item->time);
        text_printf(text, ",\"id\":\"%#" PRIx64 "\",\"args\":{\"value\":", object->raw);
        if (now->kind == VALUE_SIGNED)
            text_add_signed(text, (int64_t)now->raw);
        else
            text_add_unsigned(text, now->raw);
        text_add(text, "}}");
    }
}

static void add_mark(struct timeline *timeline, const struct item *item, const char *category,
                     const char *name, const struct value *fields)
{
    name_track(timeline, item);
    begin(timeline, item->record, 'i', name);
    add_start(timeline->text, item, category, item->time);
    text_add(timeline->text, item->kind == ITEM_LOST ? ",\"s\":\"g\"" : ",\"s\":\"t\"");
    begin_arguments(timeline->text, fields);
    end(timeline, item);
}

static void add_signal(struct timeline *timeline, const struct item *item)
{
    bool stopped = item->record->flags & SIGNAL_STOPPED;
    const struct value *info = stopped ? NULL : decode_signal(timeline->calls, item);

    text_add(&timeline->scratch, stopped ? "stopped by " : "");
    format_signal(&timeline->scratch, RECORD_AS(signal, item->record)->signal);
    add_mark(timeline, item, "signal", text_string(&timeline->scratch),
             info && info->kind == VALUE_STRUCT ? info->children : NULL);
}

/* The arrow leaves the call that forked, or else a mark, and ends at the child's next slice. */
static void add_fork(struct timeline *timeline, const struct item *item, struct fork_point *from)
{
    const struct record parent = {.pid = from->pid, .tid = from->tid};

    timeline->arrows++;
    for (const char *phase = "isf"; *phase; phase++) {
        begin(timeline, *phase == 'f' ? item->record : &parent, *phase, "forked");
        add_start(timeline->text, item, "process", from->time);
        if (*phase == 'i')
            text_printf(timeline->text, ",\"s\":\"t\",\"args\":{\"child\":%d}}",
                        (int32_t)item->record->tid);
        else
            text_printf(timeline->text, ",\"id\":%" PRIu64 "}", timeline->arrows);
    }
    from->time = 0;
}

/* A span is asynchronous, so that it need not nest with the calls of any thread. */
static void add_span(struct timeline *timeline, const struct stream *stream,
                     struct process *process, uint64_t end)
{
    const struct record who = {.pid = process->pid, .tid = process->pid};
    const struct chunk *line = process->command_line;
    struct process_span *span = span_of(timeline, process);
    struct text *text = timeline->text;

    if (!span->is_drawn)
        return;
    timeline->spans++;
    for (const char *phase = "be"; *phase; phase++) {
        begin(timeline, &who, *phase,
              process->leader && *process->leader->comm ? process->leader->comm : "process");
        add_start(text, &(struct item){.stream = stream}, "process",
                  *phase == 'b' ? span->start : end);
        text_printf(text, ",\"id2\":{\"local\":\"%#" PRIx64 "\"},\"args\":{", timeline->spans);
        if (*phase == 'b' && line) {
            json_add_key(text, "argv");
            json_add_command_line(text, line);
        }
        text_add(text, "}}");
    }
    span->is_drawn = false;
    writer_commit(timeline->writer);
}

static void add_counter(struct timeline *timeline, const struct item *item)
{
    struct process_span *span = span_of(timeline, item->task->process);

    call_uses_find(&timeline->uses, item);
    if (!timeline->uses.read && !timeline->uses.written)
        return;
    span->read += timeline->uses.read;
    span->written += timeline->uses.written;
    begin(timeline, item->record, 'C', "bytes");
    add_start(timeline->text, item, "process", item->time);
    text_add(timeline->text, ",\"args\":{\"read\":");
    text_add_unsigned(timeline->text, span->read);
    json_add_key(timeline->text, "written");
    text_add_unsigned(timeline->text, span->written);
    text_add(timeline->text, "}}");
}

static void follow_process(struct timeline *timeline, const struct item *item)
{
    const struct record_task *change =
        item->kind == ITEM_TASK ? RECORD_AS(task, item->record) : NULL;
    struct process *process = item->task->process;
    struct fork_point *from = fork_of(timeline, item->task);

    if (item_makes_line(item)) {
        span_of(timeline, process)->is_drawn |= process->threads > 0;
        if (from->time)
            add_fork(timeline, item, from);
    }
    if (item->kind == ITEM_FINISHED)
        add_counter(timeline, item);
    if (change && change->change == TASK_FORKED) {
        *from = (struct fork_point){change->other_tid ? item->time : 0, change->other_pid,
                                    change->other_tid};
        if (item->record->tid == process->pid)
            span_of(timeline, process)->start = item->time;
    } else if (change && item_ends_task(item) && process->threads == 1 && !item->task->ended) {
        add_span(timeline, item->stream, process, item->time);
    }
}

static void draw_item(struct view *view, const struct item *item)
{
    struct timeline *timeline = timeline_of(view);

    timeline->scratch.length = 0;
    if (event_type_has_members(item->event_type) &&
        (item->kind != ITEM_FINISHED || item->operation->exit))
        add_member_counters(timeline, item);
    if (item->kind == ITEM_FINISHED && item->event_type) {
        add_function(timeline, item);
    } else if (item->kind == ITEM_FINISHED) {
        add_slice(timeline, item);
    } else if (item->kind == ITEM_EVENT || item->kind == ITEM_AUX) {
        const struct decoded_event *event = decode_event(timeline->events, item);

        add_mark(timeline, item, item->kind == ITEM_AUX ? "aux" : "event", event->name,
                 event->fields);
    } else if (item->kind == ITEM_GAP) {
        add_gap(timeline, item);
    } else if (item->kind == ITEM_SIGNAL) {
        add_signal(timeline, item);
    } else if (item->kind == ITEM_TASK && item_shows_exit(item)) {
        format_exit_status(&timeline->scratch, RECORD_AS(task, item->record)->status);
        add_mark(timeline, item, "exit", text_string(&timeline->scratch), NULL);
    } else if (item->kind == ITEM_LOST) {
        struct value count = {"count", .kind = VALUE_UNSIGNED, .size = sizeof(uint64_t),
                              .raw = RECORD_AS(lost, item->record)->count};

        add_mark(timeline, item, "lost", "LOST", &count);
    }
    timeline->now = MAX(timeline->now, item->time);
    seen_streams_add(&timeline->streams, item);
    if (item->task && item->task->process->pid)
        follow_process(timeline, item);
    /* Another task may reuse the id next, with no fork to say so. */
    if (item->kind == ITEM_TASK && item_ends_task(item))
        *track_name(timeline, item) = '\0';
}

static int close_timeline(struct view *view, const struct stream *stream UNUSED,
                          struct error *error UNUSED)
{
    struct timeline *timeline = timeline_of(view);
    struct process *process;

    for (size_t i = 0; i < timeline->streams.count; i++)
        FOR_EACH_MAP_VALUE(process, &timeline->streams.list[i]->tasks.processes)
            add_span(timeline, timeline->streams.list[i], process, timeline->now);
    text_add(timeline->text, "\n]}\n");
    return 0;
}

static void free_timeline(struct view *view)
{
    AUTO_FREE struct timeline *timeline = timeline_of(view);

    text_free(&timeline->scratch);
    call_uses_destroy(&timeline->uses);
    free(timeline->streams.list);
}

static struct view *open_timeline(UNUSED const void *path, const struct view_context *context,
                                  UNUSED struct error *error)
{
    const struct decode_options *options = &context->lines->decode;
    struct timeline *timeline = xcalloc(1, sizeof(*timeline));

    timeline->view =
        (struct view){line_wants(options), draw_item, NULL, close_timeline, .free = free_timeline};
    timeline->view.wants.processes = true;
    call_uses_init(&timeline->uses, context->decoders);
    timeline->view.takes_functions = true;
    timeline->shows_notes = context->lines->why;
    timeline->writer = context->output;
    timeline->text = writer_text(context->output);
    timeline->calls = decoders_for_calls(context->decoders, options);
    timeline->events = decoders_for_events(context->decoders);
    text_add(timeline->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    return &timeline->view;
}

static int request_timeline(const void *settings, struct view_request *request,
                            UNUSED struct error *error)
{
    const char *path = *(const char *const *)settings;

    if (path)
        *request = (struct view_request){"--timeline", path, .lines = LINES_ONLY_TO_FILE};
    return 0;
}

static const struct option_spec rows[] = {
    {0, "timeline", "FILE", "write Trace Event JSON, which Perfetto opens", OPTION_STRING,
     .offset = 0},
};

const struct view_type timeline_view_type = {OPTION_GROUP_OF(char *, "Pictures", rows),
                                             request_timeline, open_timeline};
