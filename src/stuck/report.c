/* The report, as text or as JSON Lines. The model makes operations of the calls, for the decoder.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "format/json.h"
#include "format/perf.h"
#include "format/words.h"
#include "model/model.h"
#include "source/seed.h"
#include "stuck/survey.h"

enum {
    ARRAY_LIMIT = 32
};

static const struct {
    const char *key, *noun, *before_peers;
} kinds[] = {
    [WAIT_MUTEX] = {"mutex", "mutex", ", held by "},
    [WAIT_RWLOCK] = {"rwlock", "rwlock", ", held by "},
    [WAIT_CONDITION] = {"condition", "condition variable", ""},
    [WAIT_SEMAPHORE] = {"semaphore", "semaphore", ""},
    [WAIT_FUTEX] = {"futex", "futex", ""},
    [WAIT_THREAD] = {"thread", "the end of thread", " "},
    [WAIT_FILE_LOCK] = {"file_lock", "lock on", ", held by "},
    [WAIT_PIPE] = {"pipe", "pipe", ", whose other end is in "},
    [WAIT_SOCKET] = {"socket", "socket", ", whose other end is in "},
    [WAIT_CONNECTION] = {"connection", "a connection to", ""},
    [WAIT_DESCRIPTOR] = {"descriptor", "descriptor", ""},
    [WAIT_CHILD] = {"child", "a child", ": "},
    [WAIT_PROCESS] = {"process", "pidfd", ", which is for "},
    [WAIT_TRACER] = {"tracer", "its tracer", ", "},
    [WAIT_CONTINUE] = {"continue", "SIGCONT", ""},
};

struct report {
    struct view view;
    struct record_sink sink;
    const struct survey *survey;
    struct text *text;
    struct model *model;
    struct call_decoder *decoder;
};

static const char *state_name(char state)
{
    static const char letters[] = "RSDTtZIP";
    static const char *const names[] = {
        "running", "sleeping", "uninterruptible", "stopped", "traced", "zombie", "idle", "parked"};
    const char *letter = state ? strchr(letters, state) : NULL;

    return letter ? names[letter - letters] : "dead";
}

static void add_task(struct text *text, const char *comm, uint32_t id)
{
    escape_plain(text, comm, strlen(comm));
    text_printf(text, "/%u", id);
}

/* "waits for recursive mutex table_lock (0x4040), held by app/12" */
static void add_sentence(struct text *text, const struct wait *wait, const char *opening)
{
    bool has_type = wait->type && strcmp(wait->type, "normal") != 0;

    text_printf(text, "%s for %s%s%s", opening, has_type ? wait->type : "", has_type ? " " : "",
                kinds[wait->kind].noun);
    if (wait->fd >= 0)
        text_printf(text, " %d", wait->fd);
    if (wait->name) {
        text_add(text, wait->fd >= 0 ? "<" : " ");
        escape_plain(text, wait->name, strlen(wait->name));
        text_add(text, wait->fd >= 0 ? ">" : "");
    } else if (wait->address) {
        text_printf(text, " %#" PRIx64, wait->address);
    }
    FOR_EACH_LINKED(const struct peer, peer, wait->peers) {
        text_add(text, peer == wait->peers ? kinds[wait->kind].before_peers : ", ");
        add_task(text, peer->comm, peer->tid ?: peer->pid);
    }
    if (wait->remark)
        text_printf(text, "; %s", wait->remark);
}

static const char *opening_of(const struct thread *thread, const struct wait *wait)
{
    return wait == thread->waits ? "waits" : thread->needs_all ? "and" : "or";
}

static void add_call(struct view *view, const struct item *item)
{
    struct report *self = CONTAINER_OF(view, struct report, view);
    struct text *text = self->text;

    if (item->kind != ITEM_ENTERED)
        return;

    const struct decoded_call *call = decode_call(self->decoder, item);

    if (self->survey->options->is_json) {
        text_printf(text, ",\"name\":\"%s\",\"abi\":\"%s\",\"args\":", call->name,
                    abi_name(item->operation->enter->abi));
        json_add_fields(text, call->arguments);
        json_add_joins(text, decoded_joins(self->decoder));
    } else {
        text_printf(text, "    in %s(", call->name);
        perf_add_fields(text, call->arguments, PERF_INPUTS, (struct perf_style){.own_names = true});
        text_add(text, ")\n");
    }
}

static void apply(struct record_sink *sink, const struct record *record)
{
    model_apply(CONTAINER_OF(sink, struct report, sink)->model, record);
}

static void write_thread(struct report *self, const struct thread *thread)
{
    const struct surveyed *process = thread->process;
    struct text *text = self->text;
    struct frame frame;

    add_task(text, thread->comm, thread->tid);
    if (thread->tid != process->pid)
        text_printf(text, " of process %u", process->pid);
    if (process->depth)
        text_printf(text, " (%u in its namespace)", thread->own_tid);
    text_printf(text, ": %s, seen for ", state_name(thread->state));
    format_seconds(text, thread->until - thread->since, 0, 3);
    text_add(text, thread->is_steady ? " s, the whole time\n" : " s\n");
    if (thread->call)
        model_apply(self->model, &thread->call->header);
    FOR_EACH_LINKED(const struct wait, wait, thread->waits) {
        text_add(text, "    ");
        add_sentence(text, wait, opening_of(thread, wait));
        text_add_char(text, '\n');
    }
    if (thread->waits && thread->has_timeout)
        text_add(text, "    or for its timeout\n");
    if (thread->waits && thread->expects_signal)
        text_add(text, "    or for a signal that it may expect\n");
    for (size_t i = 0; i < thread->kernel_frames.count; i++) {
        text_add(text, i ? " < " : "    kernel: ");
        escape_plain(text, thread->kernel_frames.names[i], strlen(thread->kernel_frames.names[i]));
        text_add(text, i + 1 == thread->kernel_frames.count ? "\n" : "");
    }
    if (thread->frames)
        text_add(text, thread->is_sampled ? "    sampled stack:\n" : "    stack:\n");
    for (size_t position = 0; thread->frames && frame_next(thread->frames, &position, &frame);) {
        text_add(text, "        ");
        perf_add_frame(text, &frame);
        text_add_char(text, '\n');
    }
    text_add(text, thread->frames && thread->frames->status == CHUNK_CUT
                       ? "        ... (stack cut)\n\n"
                       : "\n");
}

static void write_deadlock(struct report *self, unsigned number)
{
    text_add(self->text, "deadlock:\n");
    FOR_EACH_THREAD(thread, self->survey)
        FOR_EACH_LINKED(const struct wait, wait,
                        thread->deadlock == number ? thread->waits : NULL) {
            text_add(self->text, "    ");
            if (wait == thread->waits)
                add_task(self->text, thread->comm, thread->tid);
            text_add(self->text, wait == thread->waits ? " " : "    ");
            add_sentence(self->text, wait, opening_of(thread, wait));
            text_add_char(self->text, '\n');
        }
}

static void add_string(struct text *text, const char *key, const char *string)
{
    if (string) {
        json_add_key(text, key);
        json_add_string(text, string);
    }
}

/* Without the closing brace. */
static void begin_task_object(struct text *text, const char *start, uint32_t pid, uint32_t tid,
                              const char *comm)
{
    text_printf(text, "%s\"pid\":%u", start, pid);
    if (tid)
        text_printf(text, ",\"tid\":%u", tid);
    add_string(text, "comm", comm);
}

static void add_wait_object(struct text *text, const struct wait *wait)
{
    SCOPED(text_free) struct text sentence = {0};

    add_sentence(&sentence, wait, "waits");
    text_add_char(text, '{');
    add_string(text, "kind", kinds[wait->kind].key);
    add_string(text, "text", text_string(&sentence));
    add_string(text, "lock_type", wait->type);
    add_string(text, wait->fd >= 0 ? "name" : "symbol", wait->name);
    add_string(text, "remark", wait->remark);
    if (wait->address)
        text_printf(text, ",\"addr\":\"%#" PRIx64 "\"", wait->address);
    if (wait->fd >= 0)
        text_printf(text, ",\"fd\":%d", wait->fd);
    FOR_EACH_LINKED(const struct peer, peer, wait->peers) {
        begin_task_object(text, peer == wait->peers ? ",\"peers\":[{" : ",{", peer->pid, peer->tid,
                          peer->comm);
        text_add(text, peer->next ? "}" : "}]");
    }
    text_add_char(text, '}');
}

static void write_thread_object(struct report *self, const struct thread *thread)
{
    const struct surveyed *process = thread->process;
    struct text *text = self->text;

    begin_task_object(text, "{\"type\":\"thread\",", process->pid, thread->tid, thread->comm);
    if (process->depth)
        text_printf(text, ",\"ns_pid\":%u,\"ns_tid\":%u", process->own_pid, thread->own_tid);
    text_printf(text, ",\"state\":\"%s\",\"ts\":%" PRIu64 ",\"dur\":%" PRIu64 "%s",
                state_name(thread->state), thread->since - self->survey->began,
                thread->until - thread->since, thread->is_steady ? ",\"steady\":true" : "");
    if (thread->call)
        model_apply(self->model, &thread->call->header);
    FOR_EACH_LINKED(const struct wait, wait, thread->waits) {
        text_add(text, wait == thread->waits ? ",\"waits\":[" : ",");
        add_wait_object(text, wait);
        text_add(text, wait->next ? "" : "]");
    }
    for (size_t i = 0; i < thread->kernel_frames.count; i++) {
        text_add(text, i ? "," : ",\"kernel_stack\":[");
        json_add_string(text, thread->kernel_frames.names[i]);
        text_add(text, i + 1 == thread->kernel_frames.count ? "]" : "");
    }
    json_add_stack(text, thread->frames);
    text_printf(text, "%s%s%s}\n", thread->expects_signal ? ",\"expects_signal\":true" : "",
                thread->has_timeout ? ",\"has_timeout\":true" : "",
                thread->is_sampled ? ",\"sampled\":true" : "");
}

static void write_deadlock_object(struct report *self, unsigned number)
{
    const char *start = "{\"type\":\"deadlock\",\"threads\":[{";

    FOR_EACH_THREAD(thread, self->survey)
        if (thread->deadlock == number) {
            begin_task_object(self->text, start, thread->process->pid, thread->tid, thread->comm);
            start = "},{";
        }
    text_add(self->text, "}]}\n");
}

static void write_header_object(const struct survey *survey, struct text *text)
{
    struct record_session session = {.wall_offset =
                                         (int64_t)(clock_read(CLOCK_REALTIME) - clock_now())};
    struct utsname names = {0};

    uname(&names);
    snprintf(session.host, sizeof(session.host), "%s", names.nodename);
    snprintf(session.kernel, sizeof(session.kernel), "%s", names.release);
    snprintf(session.machine, sizeof(session.machine), "%s", names.machine);
    json_add_header(text, &session, survey->began);
}

void report_write(const struct survey *survey, struct text *text)
{
    struct decode_options decode = {.string_limit = DEFAULT_STRING_LIMIT,
                                    .array_limit = ARRAY_LIMIT};
    struct report self = {
        {.accept = add_call}, {apply}, survey, text, .decoder = call_decoder_new(&decode)};
    bool is_json = survey->options->is_json;

    self.model = model_new(&self.view, 0, NULL);
    /* With their ids, the decoder can tell whom a pid in a container's call means. */
    for (size_t i = 0; i < survey->count; i++)
        proc_seed_process(survey->processes[i]->pid, SEED_TASKS | SEED_IDS | SEED_ONLY_NESTED,
                          &self.sink);
    if (is_json)
        write_header_object(survey, text);
    FOR_EACH_THREAD(thread, survey)
        if (!thread->is_gone)
            (is_json ? write_thread_object : write_thread)(&self, thread);
    for (size_t i = 0; i < survey->remarks.count; i++) {
        const char *remark = survey->remarks.names[i];

        text_add(text, is_json ? "{\"type\":\"remark\",\"text\":" : "note: ");
        (is_json ? json_add_text : escape_plain)(text, remark, strlen(remark));
        text_add(text, is_json ? "}\n" : "\n");
    }
    for (unsigned number = 1; number <= survey->deadlocks; number++)
        (is_json ? write_deadlock_object : write_deadlock)(&self, number);
    model_free(self.model);
    call_decoder_free(self.decoder);
}
