#include "view/diff/facts.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/subcalls.h"
#include "abi/syscall_pattern.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "decode/uses.h"
#include "format/words.h"
#include "view/streams.h"
#include "view/text_lines.h"

enum {
    MAX_FACTS = 1 << 20,
    MAX_FACT_BYTES = 512 << 20,
    LONGEST_LINE = 4096,
    FIRST_EPHEMERAL_PORT = 32768,
    FIRST_RESTART_ERRNO = 512,
    LAST_RESTART_ERRNO = 516,
};

struct facts_view {
    struct view view;
    struct run_facts *run;
    struct view_context context;
    struct call_uses uses;
    struct text key, line; /* the former is a struct fact_key, and then the subject */
    uint32_t unsteady_classes, telling_classes;
    size_t bytes;
    bool has_calls, has_command;
};

static struct facts_view *facts_of(struct view *view)
{
    return CONTAINER_OF(view, struct facts_view, view);
}

static struct text *begin_key(struct facts_view *self, enum subject_kind kind, const char *name,
                              int outcome)
{
    struct fact_key key = {kind, .outcome = outcome};

    strncpy(key.name, name, sizeof(key.name) - 1);
    self->key.length = 0;
    text_add_bytes(&self->key, &key, sizeof(key));
    return &self->key;
}

static struct run_fact *count_fact(struct facts_view *self, const struct item *item,
                                   enum steadiness steadiness)
{
    struct run_facts *run = self->run;
    bool is_new;
    struct run_fact *fact =
        intern(&run->by_key, self->key.data, self->key.length, sizeof(*fact), &is_new);

    fact->calls++;
    fact->steadiness = MAX(fact->steadiness, steadiness);
    if (!is_new)
        return fact;
    fact->key = interned_key(fact, sizeof(*fact));
    fact->subject = (const char *)(fact->key + 1);
    fact->place = run->count;
    *ARRAY_PUSH(run->facts, run->count) = fact;
    self->line.length = 0;
    if (item->kind != ITEM_CONTEXT && item_makes_line(item))
        perf_line_add(&self->line, item, self->context.lines, self->context.decoders);

    const char *line = text_string(&self->line);
    size_t length = strcspn(line, "\n");

    if (length > LONGEST_LINE)
        length = (size_t)((const char *)memrchr(line, ' ', LONGEST_LINE) - line);
    fact->line = arena_copy(&run->by_key.memory, line, length);
    self->bytes += self->key.length + length;
    return fact;
}

static const struct value *find_argument(struct facts_view *self, const struct item *item,
                                         const char *name)
{
    FOR_EACH_VALUE(value, decode_call(self->uses.decoder, item)->arguments)
        if (value->name && strcmp(value->name, name) == 0)
            return value;
    return NULL;
}

/* A connect that does not block fails in a later call, which succeeds in fetching the errno. */
static int delivered_error(struct facts_view *self, const struct item *item)
{
    const struct value *level = find_argument(self, item, "level");
    const struct value *option = find_argument(self, item, "optname");
    const struct value *error = find_argument(self, item, "optval");

    return level && level->raw == SOL_SOCKET && option && option->raw == SO_ERROR && error &&
                   (error->kind == VALUE_CONSTANTS || error->kind == VALUE_SIGNED)
               ? syscall_error(-(int64_t)(uint32_t)error->raw)
               : 0;
}

static int outcome_of(struct facts_view *self, const struct item *item)
{
    const struct operation *call = item->operation;

    if (!call->exit)
        return OUTCOME_PASSING;

    int error = syscall_error(call->exit->result);

    if (!error && call->syscall && call->syscall->delivers_error)
        return delivered_error(self, item);
    if (error == EAGAIN || error == EINTR || error == ECHILD || error == EALREADY ||
        error == ESRCH || error == ETIME || error == ECANCELED ||
        (error >= FIRST_RESTART_ERRNO && error <= LAST_RESTART_ERRNO) ||
        (error == ETIMEDOUT && operation_has_role(call, ROLE_IDLES_UNTIL)))
        return OUTCOME_PASSING;
    return error == EINPROGRESS ? 0 : error;
}

static void add_peer(struct text *text, const struct call_use *use)
{
    const struct socket_info *socket = use->descriptor.socket;
    struct socket_address address = {0};

    if (!socket)
        return text_add(text, "pipe");
    text_add(text, socket->family == AF_UNIX ? "UNIX" : socket->protocol_name);
    if (!socket_address_of(use->address, &address) && socket_is_ip(socket) && socket->remote_port)
        socket_address_set(&address, socket->family, socket->remote_address, socket->remote_port);
    if (!address.family && use->descriptor.text_length)
        socket_address_set_path(&address, use->descriptor.text, use->descriptor.text_length);
    if (address.family == AF_UNIX) {
        text_printf(text, " %c%s", address.path[0] ?: '@', address.path + 1);
    } else if (address.family) {
        text_add_char(text, ' ');
        format_endpoint(text, address.family, address.host, address.port);
    }
    if (address.port >= FIRST_EPHEMERAL_PORT) {
        text->length -= strlen("32768");
        text_add_char(text, '*');
    }
}

/* mkstemp() and mkdtemp() make what must be new, and is for its owner alone. */
static void note_path(struct facts_view *self, const struct item *item, const struct call_use *use,
                      const char *path, int outcome)
{
    const struct syscall *syscall = self->uses.syscall;
    uint64_t flags = syscall_has_role(syscall, ROLE_OPENS_PATH) && syscall->flags != NO_ARGUMENT
                         ? item->operation->enter->args[syscall->flags]
                         : 0;
    bool creates = use->needs & USES_CREATE || flags & O_CREAT;
    bool is_exclusive = creates && (use->needs & USES_EXCLUSIVE || flags & O_EXCL);

    run_name(self->run, path, strlen(path))->was_looked_up = true;
    if (outcome && !is_exclusive)
        return;

    struct name_history *history = run_last_name(self->run, path);
    const struct value *mode = creates ? find_argument(self, item, "mode") : NULL;

    history->was_to_be_new |= is_exclusive;
    history->is_private |= is_exclusive && mode && !(mode->raw & (S_IRWXG | S_IRWXO));
    if (outcome)
        return;
    history->was_found = true;
    history->was_created |= creates;
    history->was_removed |= use->needs & USES_REMOVE && !creates;
}

static bool changes_by_itself(const char *path)
{
    return *path != '/' || starts_with(path, "/proc/") || starts_with(path, "/sys/") ||
           (starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/"));
}

static struct run_fact *count_use(struct facts_view *self, const struct item *item,
                                  const struct call_use *use, const char *name, int outcome)
{
    const struct decoded_descriptor *descriptor = &use->descriptor;

    if (!use->path && (descriptor->socket || descriptor->info.kind == DESCRIPTOR_PIPE)) {
        add_peer(begin_key(self, SUBJECT_PEER, name, outcome), use);
        return count_fact(self, item,
                          use->address && !use->reads && !use->writes ? STEADY_ROUGHLY : UNSTEADY);
    }

    struct text *key = begin_key(self, SUBJECT_FILE, name, outcome);

    if (use->path)
        text_add_bytes(key, use->path->data, use->path->length);
    else
        text_printf(key, "%s%.*s",
                    descriptor->info.kind == DESCRIPTOR_ANONYMOUS ? "anon_inode:" : "",
                    (int)descriptor->text_length, descriptor->text);

    const char *path = text_string(key) + sizeof(struct fact_key);

    if (use->path)
        note_path(self, item, use, path, outcome);
    else if (use->is_new)
        run_name(self->run, path, strlen(path))->was_looked_up = true;
    else if (use->fd <= STDERR_FILENO)
        run_name(self->run, path, strlen(path))->is_standard = true;
    if (changes_by_itself(path) || (!use->path && S_ISFIFO(descriptor->info.mode)))
        return count_fact(self, item, UNSTEADY);
    return count_fact(self, item, use->path || use->is_new ? STEADY_EXACTLY : STEADY_ROUGHLY);
}

static enum steadiness steadiness_alone(const struct facts_view *self,
                                        const struct syscall *syscall)
{
    if (!syscall)
        return STEADY_IN_BULK;
    if (syscall->roles & (ROLE_RECURS | ROLE_WAITS_IDLY | ROLE_NEVER_RETURNS) ||
        syscall->classes & self->unsteady_classes)
        return UNSTEADY;
    return syscall->classes & self->telling_classes ? STEADY_ROUGHLY : STEADY_IN_BULK;
}

static void note_directory(struct run_facts *run, const struct item *item)
{
    struct decoded_descriptor directory;

    FOR_EACH_CHUNK(chunk, &item->operation->enter->header)
        if (!run->directory && chunk->kind == CHUNK_DESCRIPTOR &&
            (int64_t)chunk->address == AT_FDCWD &&
            descriptor_unpack(chunk_data(chunk), chunk->length, &directory) &&
            directory.text_length)
            run->directory = xstrndup(directory.text, directory.text_length);
}

static void take_call(struct facts_view *self, const struct item *item)
{
    const struct operation *call = item->operation;
    uint64_t time = item->time - MIN(item->time, call->entry_time);
    int outcome = outcome_of(self, item);
    bool has_subject = false;
    char buffer[32];
    const char *name = selectable_name(call->enter, item->stream->session.machine, buffer);

    self->has_calls = true;
    if (!self->run->directory && item->record->pid == item->stream->session.header.pid)
        note_directory(self->run, item);
    call_uses_find(&self->uses, item);
    for (const struct call_use *use = self->uses.list; use < self->uses.list + self->uses.count;
         use++) {
        if (!use->is_named && !use->path)
            continue;

        struct run_fact *fact = count_use(self, item, use, name, outcome);

        *(use->reads ? &fact->read : &fact->written) += use->bytes;
        fact->time += has_subject ? 0 : time;
        has_subject = true;
        /* An open through a symbolic link also counts for the name that the later calls have. */
        if (use->path && use->is_named &&
            (use->path->length != use->descriptor.text_length ||
             memcmp(use->path->data, use->descriptor.text, use->path->length) != 0))
            count_use(
                self, item,
                &(struct call_use){use->fd, true, .is_new = true, .descriptor = use->descriptor},
                name, outcome);
    }
    if (has_subject)
        return;
    begin_key(self, SUBJECT_NONE, name, outcome);
    count_fact(self, item, steadiness_alone(self, self->uses.syscall))->time += time;
}

static void take_program(struct facts_view *self, const struct item *item,
                         const struct process *process, int outcome)
{
    const struct chunk *line = process->command_line;
    bool starts = outcome == OUTCOME_STARTED;
    struct text *key = begin_key(self, SUBJECT_PROGRAM, "", outcome);

    if (!line && starts)
        return;
    if (!line)
        text_add(key, item->comm);
    for (size_t i = 0; line && i + 1 < line->length; i++)
        text_add_char(key, (char)(((const char *)chunk_data(line))[i] ?: ' '));
    count_fact(self, item, STEADY_EXACTLY)->is_command |= starts && !self->has_command;
    self->has_command |= starts;
}

static void take_change(struct facts_view *self, const struct item *item)
{
    const struct record_task *change = RECORD_AS(task, item->record);

    map_put(&self->run->ids, item->record->tid, self->run);
    if (item->task->depth)
        map_put(&self->run->ids, task_own_id(item->task)->tid, self->run);
    if (change->change == TASK_EXECUTED)
        take_program(self, item, item->task->process, OUTCOME_STARTED);
    else if (change->change == TASK_EXITED && item->record->pid == item->record->tid)
        take_program(self, item, item->task->process, (uint16_t)change->status & ~WCOREFLAG);
}

/* Timers, children and language runtimes send some signals whenever they like. */
static void take_signal(struct facts_view *self, const struct item *item)
{
    int signal = RECORD_AS(signal, item->record)->signal;
    bool is_routine =
        signal == SIGCHLD || signal == SIGALRM || signal == SIGURG || signal >= SIGVTALRM;

    begin_key(self, SUBJECT_NONE, signal_name(signal) ?: "SIG", 0);
    count_fact(self, item, is_routine && signal != SIGSYS ? UNSTEADY : STEADY_ROUGHLY);
}

static bool has_room(struct view *view, uint64_t now UNUSED)
{
    return facts_of(view)->run->count <= MAX_FACTS && facts_of(view)->bytes <= MAX_FACT_BYTES;
}

static void take_item(struct view *view, const struct item *item)
{
    struct facts_view *self = facts_of(view);

    if (item->kind == ITEM_FINISHED && item->operation->kind != OPERATION_FUNCTION)
        take_call(self, item);
    else if (item->kind == ITEM_TASK)
        take_change(self, item);
    else if (item_retells_exec(item))
        take_program(self, item, item_retells_exec(item), OUTCOME_STARTED);
    else if (item->kind == ITEM_SIGNAL)
        take_signal(self, item);
    else if (item->kind == ITEM_LOST)
        self->run->lost += RECORD_AS(lost, item->record)->count;
}

static int check_run(struct view *view, const struct stream *stream, struct error *error)
{
    struct run_facts *run = facts_of(view)->run;

    run->session = stream->session;
    run->origin = stream->origin;
    if (!has_room(view, 0))
        return error_set(error, E2BIG,
                         "%s has more than %d different calls, files and results, or %d MiB of "
                         "their names; record less, with -e or -P",
                         run->name, MAX_FACTS, MAX_FACT_BYTES >> 20);
    if (!facts_of(view)->has_calls)
        return error_set(error, EINVAL,
                         "%s holds no syscalls to compare; make it with 'trace record'", run->name);
    return 0;
}

static void free_view(struct view *view)
{
    AUTO_FREE struct facts_view *self = facts_of(view);

    call_uses_destroy(&self->uses);
    text_free(&self->key);
    text_free(&self->line);
}

static uint32_t class_bits(const char *names)
{
    uint32_t bits = 0;

    FOR_EACH_WORD(name, names)
        bits |= syscall_class_bit(name);
    return bits;
}

struct view *run_facts_view(struct run_facts *run, const struct view_context *context)
{
    struct facts_view *self = xmalloc(sizeof(*self));

    *self = (struct facts_view){
        {{.signals = true}, take_item, has_room, check_run, free_view, .takes_context = true},
        run,
        *context,
        .unsteady_classes = class_bits("memory,signal,clock"),
        .telling_classes = class_bits("file,process,network,ipc,creds"),
    };
    call_uses_init(&self->uses, context->decoders);
    return &self->view;
}

struct run_facts *run_facts_new(const char *name)
{
    struct run_facts *run = xcalloc(1, sizeof(*run));

    run->name = name;
    return run;
}

void run_facts_free(struct run_facts *run)
{
    interner_free(&run->by_key);
    interner_free(&run->names);
    map_free(&run->ids, NULL);
    free(run->facts);
    free(run->directory);
    free(run);
}
