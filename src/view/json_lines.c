/* JSON Lines, as docs/json.md describes them. */
#include "view/registry.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "base/escape.h"
#include "decode/event.h"
#include "format/dns.h"
#include "format/json.h"
#include "format/notes.h"
#include "format/words.h"
#include "model/functions.h"
#include "model/injected.h"
#include "model/view.h"
#include "proc/cgroups.h"
#include "view/printers.h"

struct json_view {
    struct view view;
    struct printers *printers;
    struct text *text;
    struct line_options options;
    struct call_decoder *calls;
    struct event_decoder *events;
    bool has_header;
    uint64_t origin;
    char *cgroup;            /* the latest one seen, */
    struct text cgroup_keys; /* and the keys that describe it */
};

static void add_number(struct text *text, const char *key, uint64_t number)
{
    json_add_key(text, key);
    text_add_unsigned(text, number);
}

static void add_header(struct json_view *self, const struct stream *stream)
{
    if (!self->options.absolute_time)
        self->origin = stream->origin ? stream->origin : stream->session.header.time;
    json_add_header(self->text, &stream->session, self->origin);
    self->has_header = true;
}

static void begin_object(struct json_view *self, const char *type, uint64_t time)
{
    text_add(self->text, "{\"type\":\"");
    text_add(self->text, type);
    text_add(self->text, "\",\"ts\":");
    text_add_signed(self->text, (int64_t)(time - self->origin));
}

static void add_cgroup(struct json_view *self, const char *path)
{
    struct text *keys = &self->cgroup_keys;
    char container[CONTAINER_ID_SIZE];

    if (!self->cgroup || strcmp(self->cgroup, path) != 0) {
        free(self->cgroup);
        self->cgroup = xstrdup(path);
        keys->length = 0;
        text_add(keys, ",\"cgroup\":");
        json_add_string(keys, path);
        if (cgroup_container_id(path, container)) {
            json_add_key(keys, "container");
            json_add_string(keys, container);
        }
    }
    text_add_bytes(self->text, keys->data, keys->length);
}

static void add_task(struct json_view *self, const struct item *item)
{
    const struct record *record = item->record;
    struct text *text = self->text;
    size_t length = strlen(item->comm);

    text_add(text, ",\"pid\":");
    text_add_signed(text, (int32_t)record->pid);
    text_add(text, ",\"tid\":");
    text_add_signed(text, (int32_t)record->tid);
    text_add(text, ",\"comm\":");

    size_t start = text->length;

    json_add_text(text, item->comm, length);
    /* The kernel cuts names in the middle of a character, yet "comm" must stay a string. */
    if (text->length - start != length + 2 && !utf8_is_valid(item->comm, length)) {
        text_add(text, ",\"comm_hex\":\"");
        text_add_hex_bytes(text, item->comm, length);
        text_add_char(text, '"');
    }
    if (UNLIKELY(stream_is_among_hosts(item->stream))) {
        json_add_key(text, "host");
        json_add_string(text, item->stream->session.host);
    }
    if (record->cpu != CPU_UNKNOWN)
        add_number(text, "cpu", record->cpu);
    if (record->uid != UID_UNKNOWN)
        add_number(text, "uid", record->uid);
    if (item->cgroup)
        add_cgroup(self, item->cgroup);
    if (UNLIKELY(item->task && item->task->depth)) {
        add_number(text, "ns_pid", task_own_id(item->task)->pid);
        add_number(text, "ns_tid", task_own_id(item->task)->tid);
        add_number(text, "pid_ns", task_own_id(item->task)->namespace);
    }
}

static void end_object(struct json_view *self, const struct item *item)
{
    if (UNLIKELY(item->group)) {
        add_number(self->text, "group", item->group);
        text_add(self->text, item->is_match ? ",\"match\":true" : ",\"match\":false");
    }
    json_add_stack(self->text, item_frames(item));
    text_add(self->text, "}\n");
}

static void add_result(struct text *text, const struct decoded_call *decoded)
{
    const struct value *result = decoded->result;

    text_add(text, ",\"ret\":");
    if (decoded->error) {
        json_add_failure(text, decoded->error);
    } else if (result->kind == VALUE_ADDRESS) {
        json_add_address(text, result->raw);
    } else if (result->kind == VALUE_UNSIGNED || result->kind == VALUE_HEX) {
        json_add_unsigned(text, result->raw);
    } else {
        json_add_signed(text, (int64_t)result->raw);
        if (result->kind != VALUE_SIGNED &&
            (result->kind != VALUE_DESCRIPTOR || result->descriptor)) {
            json_add_key(text, "ret_value");
            json_add_value(text, result);
        }
    }
    if (decoded->dns)
        json_add_dns(text, decoded->dns);
    if (!decoded->detail)
        return;
    json_add_key(text, "detail");
    if (decoded->detail->name || decoded->detail->next)
        json_add_fields(text, decoded->detail);
    else
        json_add_value(text, decoded->detail);
}

static void add_injected(struct text *text, unsigned marks)
{
    static const char *const names[] = {"error", "retval", "poke", "delay", "signal"};

    json_add_key(text, "injected");
    text_add_char(text, '[');
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (marks & (unsigned)INJECTED_ERROR << i)
            text_printf(text, "\"%s\",", names[i]);
    text->data[text->length - 1] = ']';
}

static void print_call(struct json_view *self, const struct item *item)
{
    const struct operation *call = item->operation;
    const struct decoded_call *decoded = decode_call(self->calls, item);
    struct text *text = self->text;

    begin_object(self, "syscall", call->untimed ? item->time : call->entry_time);
    if (decoded->result && !call->untimed)
        add_number(text, "dur", item->time - MIN(call->entry_time, item->time));
    add_task(self, item);
    text_add(text, ",\"name\":\"");
    text_add(text, decoded->name);
    text_add(text, "\",\"abi\":\"");
    text_add(text, abi_name(call->enter->abi));
    text_add(text, "\",\"args\":");
    json_add_fields(text, decoded->arguments);
    if (decoded->result || decoded->error)
        add_result(text, decoded);
    if (UNLIKELY(call->depth))
        add_number(text, "depth", call->depth);
    if (UNLIKELY(operation_injected(call)))
        add_injected(text, operation_injected(call));
    if (UNLIKELY(self->options.why))
        json_add_notes(text, call);
    json_add_joins(text, decoded_joins(self->calls));
    end_object(self, item);
}

static void print_function(struct json_view *self, const struct item *item)
{
    const struct operation *call = item->operation;
    const struct decoded_call *decoded = decode_function(self->events, item);
    struct text *text = self->text;

    begin_object(self, "function", call->entry_time);
    if (call->exit) {
        add_number(text, "dur", operation_duration(call));
        add_number(text, "own", function_own_time(call));
    }
    add_task(self, item);
    json_add_key(text, "name");
    json_add_string(text, decoded->name);
    add_number(text, "depth", call->depth);
    if (function_is_in_interrupt(call))
        text_add(text, ",\"interrupt\":true");
    json_add_key(text, "args");
    json_add_fields(text, decoded->arguments);
    json_add_function_result(text, decoded);
    end_object(self, item);
}

static void add_signal_name(struct text *text, const char *key, int number)
{
    json_add_key(text, key);
    text_add_char(text, '"');
    format_signal(text, number);
    text_add_char(text, '"');
}

static void print_signal(struct json_view *self, const struct item *item)
{
    begin_object(self, "signal", item->time);
    add_task(self, item);
    add_signal_name(self->text, "name", RECORD_AS(signal, item->record)->signal);
    if (item->record->flags & SIGNAL_STOPPED) {
        text_add(self->text, ",\"stopped\":true");
    } else {
        json_add_key(self->text, "args");
        json_add_value(self->text, decode_signal(self->calls, item));
        json_add_joins(self->text, decoded_joins(self->calls));
    }
    end_object(self, item);
}

static void print_task(struct json_view *self, const struct item *item)
{
    const struct record_task *task = RECORD_AS(task, item->record);

    begin_object(self, "exit", item->time);
    add_task(self, item);
    if (task->change != TASK_EXITED) {
        add_number(self->text, "superseded_by", task->other_tid);
    } else if (WIFSIGNALED(task->status)) {
        add_signal_name(self->text, "signal", WTERMSIG(task->status));
        if (WCOREDUMP(task->status))
            text_add(self->text, ",\"core_dumped\":true");
    } else {
        add_number(self->text, "status", (uint64_t)WEXITSTATUS(task->status));
    }
    end_object(self, item);
}

static void print_gap(struct json_view *self, const struct item *item)
{
    struct operation notes = item_gap_notes(item);

    begin_object(self, "gap", RECORD_AS(gap, item->record)->start);
    add_number(self->text, "dur", item_gap_length(item));
    add_task(self, item);
    if (item->record->flags & GAP_PARTIAL)
        text_add(self->text, ",\"partial\":true");
    json_add_notes(self->text, &notes);
    end_object(self, item);
}

static void print_event(struct json_view *self, const struct item *item)
{
    const struct decoded_event *event = decode_event(self->events, item);

    begin_object(self, item->kind == ITEM_AUX ? "aux" : "event", item->time);
    add_task(self, item);
    json_add_key(self->text, "name");
    json_add_string(self->text, event->name);
    json_add_key(self->text, "args");
    json_add_fields(self->text, event->fields);
    if (item->kind == ITEM_EVENT && item->record->flags & EVENT_CHANGES) {
        json_add_key(self->text, "changed");
        json_add_string(self->text,
                        item->record->flags & EVENT_CHANGED_BEFORE ? "before" : "during");
        if (item->record->flags & EVENT_CHANGE_OVERLAPS)
            text_add(self->text, ",\"overlaps\":true");
    }
    if (self->options.print_formats && item->kind == ITEM_EVENT) {
        const char *printed = decode_event_text(self->events, item);

        if (printed) {
            json_add_key(self->text, "text");
            json_add_string(self->text, printed);
        }
    }
    end_object(self, item);
}

static void print_item(void *printer, const struct item *item, struct line_split split UNUSED)
{
    struct json_view *self = printer;

    if (item->kind == ITEM_FINISHED && item->event_type) {
        print_function(self, item);
    } else if (item->kind == ITEM_FINISHED) {
        print_call(self, item);
    } else if (item->kind == ITEM_SIGNAL) {
        print_signal(self, item);
    } else if (item->kind == ITEM_TASK) {
        print_task(self, item);
    } else if (item->kind == ITEM_EVENT || item->kind == ITEM_AUX) {
        print_event(self, item);
    } else if (item->kind == ITEM_GAP) {
        print_gap(self, item);
    } else if (item->kind == ITEM_LOST) {
        begin_object(self, "lost", item->time);
        add_number(self->text, "count", RECORD_AS(lost, item->record)->count);
        end_object(self, item);
    }
}

static void attach(void *printer, struct text *text, struct decoders *decoders)
{
    struct json_view *self = printer;

    self->text = text;
    self->calls = decoders_for_calls(decoders, &self->options.decode);
    self->events = decoders_for_events(decoders);
    self->cgroup = NULL;
    self->cgroup_keys = (struct text){0};
}

static void detach(void *printer)
{
    struct json_view *self = printer;

    text_free(&self->cgroup_keys);
    free(self->cgroup);
}

static void accept_item(struct view *view, const struct item *item)
{
    struct json_view *self = CONTAINER_OF(view, struct json_view, view);

    if (item->kind == ITEM_ENTERED || !item_makes_line(item))
        return;
    if (UNLIKELY(!self->has_header))
        add_header(self, item->stream);
    printers_print(self->printers, item, (struct line_split){0});
}

static bool tick(struct view *view, uint64_t now UNUSED)
{
    printers_tick(CONTAINER_OF(view, struct json_view, view)->printers);
    return true;
}

static int finish_objects(struct view *view, const struct stream *stream,
                          struct error *error UNUSED)
{
    struct json_view *self = CONTAINER_OF(view, struct json_view, view);

    printers_finish(self->printers);
    if (!self->has_header)
        add_header(self, stream);
    return 0;
}

static void free_view(struct view *view)
{
    struct json_view *self = CONTAINER_OF(view, struct json_view, view);

    printers_free(self->printers);
    free(self);
}

static struct view *open_objects(const struct view_context *context)
{
    static const struct printer_type type = {sizeof(struct json_view), attach, detach, print_item};
    const struct line_options *options = context->lines;
    struct json_view *self = xmalloc(sizeof(*self));

    *self = (struct json_view){
        .view = {line_wants(&options->decode), accept_item, tick, finish_objects,
                 .free = free_view},
        .options = *options,
    };
    self->printers = printers_new(context, &type, self);
    self->view.wants.context = self->view.takes_functions = true;
    return &self->view;
}

const struct line_format json_line_format = {open_objects, .is_json = true};
