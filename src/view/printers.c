#include "view/printers.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"

/* Several rounds of a live trace, each of which is a burst of work. */
#define LOAD_WINDOW (40 * NS_PER_MS)

enum {
    TURN_LINES = 1024, /* that go to one thread in a row */
    FIRST_LINES = 4 * TURN_LINES,
    BATCH_SIZE = 1 << 20,
    MAX_WORKERS = 8,  /* more than the caller's thread can feed */
    SPARE_BATCHES = 3 /* that wait for the workers, so that none goes to sleep */
};

/* What the item refers to follows it. */
struct line {
    struct item item;
    struct operation operation;
    char comm[COMM_SIZE];
    struct line_split split;
    uint32_t size;
    uint32_t text_length; /* of what was printed at once before it, which ends the copy */
};

struct batch {
    STAILQ_ENTRY(batch) link;
    struct writer_piece *piece;
    size_t used;
    _Alignas(struct line) char lines[BATCH_SIZE];
};

STAILQ_HEAD(batches, batch);

struct worker {
    struct printers *printers;
    pthread_t thread;
    void *printer;
    struct decoders decoders;
    struct text text;
    char padding[64]; /* keeps `text` out of the cache lines that other threads write */
};

enum answer {
    UNASKED,
    NO,
    YES,
};

struct printers {
    const struct printer_type *type;
    void *printer;
    struct writer *writer;
    struct text *text;
    struct batch *batch; /* that takes this turn's lines; or NULL if they are printed at once */
    unsigned turn_left;
    struct stream **streams; /* copies for the workers, by index */
    size_t stream_count;
    uint8_t may_have_joins[ABI_COUNT][CALL_COLUMNS]; /* enum answer */
    bool is_live, is_loaded;
    uint64_t window_start, window_cpu_time;
    unsigned worker_count, most_workers;
    struct worker workers[MAX_WORKERS];

    pthread_mutex_t lock; /* guards everything below */
    pthread_cond_t has_work;
    struct batches waiting, spares;
    unsigned waiting_count, idle_count;
    bool is_finishing;
};

static void print_batch(struct worker *worker, const struct batch *batch)
{
    void (*print)(void *, const struct item *, struct line_split) = worker->printers->type->print;

    for (const char *next = batch->lines, *end = next + batch->used; next < end;) {
        const struct line *line = (const void *)next;

        for (size_t at = 0; at < line->size; at += 64)
            __builtin_prefetch(next + at + 1024);
        next += line->size;
        text_add_bytes(&worker->text, next - line->text_length, line->text_length);
        print(worker->printer, &line->item, line->split);
    }
    writer_fill(worker->printers->writer, batch->piece, &worker->text);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct printers *self = worker->printers;

    pthread_setname_np(pthread_self(), "weft-printer");
    pthread_mutex_lock(&self->lock);
    while (self->waiting_count || !self->is_finishing) {
        struct batch *batch = STAILQ_FIRST(&self->waiting);

        if (!batch) {
            self->idle_count++;
            pthread_cond_wait(&self->has_work, &self->lock);
            self->idle_count--;
            continue;
        }
        STAILQ_REMOVE_HEAD(&self->waiting, link);
        self->waiting_count--;
        pthread_mutex_unlock(&self->lock);
        print_batch(worker, batch);
        pthread_mutex_lock(&self->lock);
        STAILQ_INSERT_HEAD(&self->spares, batch, link);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void free_worker(struct worker *worker)
{
    if (worker->printers->type->detach)
        worker->printers->type->detach(worker->printer);
    free(worker->printer);
    decoders_free(&worker->decoders);
    text_free(&worker->text);
}

static void add_worker(struct printers *self)
{
    struct worker *worker = &self->workers[self->worker_count];

    *worker = (struct worker){self, .printer = xmemdup(self->printer, self->type->size)};
    self->type->attach(worker->printer, &worker->text, &worker->decoders);
    if (thread_start(&worker->thread, work, worker) == 0) {
        self->worker_count++;
    } else {
        free_worker(worker);
        self->most_workers = self->worker_count;
    }
}

static void submit(struct printers *self)
{
    struct batch *batch = self->batch;

    if (!batch)
        return;
    self->batch = NULL;
    batch->piece = writer_reserve(self->writer);
    pthread_mutex_lock(&self->lock);
    STAILQ_INSERT_TAIL(&self->waiting, batch, link);
    self->waiting_count++;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->has_work);
}

/* While one CPU's worth of time keeps up with a live trace, more would only be taken from it. */
static bool is_loaded(struct printers *self)
{
    if (!self->is_live)
        return true;

    uint64_t now = clock_now(), passed = now - self->window_start;

    if (passed >= LOAD_WINDOW) {
        uint64_t cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);

        self->is_loaded = cpu_time - self->window_cpu_time >= passed - passed / 16;
        self->window_start = now;
        self->window_cpu_time = cpu_time;
    }
    return self->is_loaded;
}

static NOINLINE void begin_turn(struct printers *self)
{
    submit(self);
    self->turn_left = TURN_LINES;
    if (!self->most_workers || !is_loaded(self))
        return;
    pthread_mutex_lock(&self->lock);
    if (self->worker_count < self->most_workers && !self->idle_count &&
        self->waiting_count >= self->worker_count)
        add_worker(self);
    if (self->worker_count && self->waiting_count < SPARE_BATCHES + self->worker_count - 1) {
        if ((self->batch = STAILQ_FIRST(&self->spares)))
            STAILQ_REMOVE_HEAD(&self->spares, link);
        else
            self->batch = xmalloc(sizeof(*self->batch));
        self->batch->used = 0;
    }
    pthread_mutex_unlock(&self->lock);
    if (self->batch)
        writer_flush(self->writer);
}

/* The workers end before a copy that they read is replaced. */
static COLD void copy_stream(struct printers *self, const struct stream *stream)
{
    while (self->stream_count <= stream->index)
        *ARRAY_PUSH(self->streams, self->stream_count) = NULL;
    if (self->streams[stream->index])
        printers_finish(self);
    free(self->streams[stream->index]);
    self->streams[stream->index] = xmemdup(stream, sizeof(*stream));
    self->streams[stream->index]->tasks = (struct tasks){0};
}

static inline void *append(char **end, const void *bytes, size_t size)
{
    void *copy = *end;

    *end += ALIGN8(size);
    return memcpy(copy, bytes, size);
}

/* The pids that a task in another PID namespace uses are looked up among the model's tasks. */
static bool reads_model(struct printers *self, const struct item *item)
{
    const struct operation *operation = item->operation;

    if (!item->task || !item->task->depth)
        return false;
    if (!operation || !operation->syscall)
        return item->kind == ITEM_SIGNAL;

    uint8_t *answer =
        &self->may_have_joins[operation->enter->abi][call_column(operation->enter->number)];

    if (*answer == UNASKED)
        *answer = syscall_may_have_joins(operation->syscall) ? YES : NO;
    return *answer == YES;
}

static struct task *copy_ids(char **end, const struct task *task)
{
    struct task ids = {.tid = task->tid, .depth = task->depth};

    ids.ids = append(end, task->ids, task->depth * sizeof(*task->ids));
    return append(end, &ids, sizeof(ids));
}

/* With everything that the item refers to. False if it has to be printed at once instead. */
static NOINLINE bool copy_line(struct printers *self, const struct item *item,
                               struct line_split split)
{
    const struct stream *stream = item->stream;
    const struct stream *copy =
        stream->index < self->stream_count ? self->streams[stream->index] : NULL;

    if (UNLIKELY(!copy || copy->origin != stream->origin || copy->sessions != stream->sessions)) {
        copy_stream(self, stream);
        return false;
    }

    const struct operation *operation = item->operation;
    size_t enter_size =
        operation && item->record != &operation->enter->header ? operation->enter->header.size : 0;
    size_t cgroup_size = item->cgroup ? strlen(item->cgroup) + 1 : 0;
    size_t depth = item->task ? item->task->depth : 0;
    size_t size = sizeof(struct line) + item->record->size + ALIGN8(cgroup_size) + enter_size +
                  (depth ? sizeof(struct task) + ALIGN8(depth * sizeof(struct nested_id)) : 0) +
                  ALIGN8(self->text->length);
    struct batch *batch = self->batch;

    if (UNLIKELY(size > BATCH_SIZE - batch->used)) {
        printers_tick(self);
        return false;
    }

    struct line *line = (void *)(batch->lines + batch->used);
    char *end = (char *)(line + 1);

    for (size_t at = 0; at < size; at += 64)
        __builtin_prefetch((char *)line + at + 1024, 1);
    batch->used += size;
    line->size = (uint32_t)size;
    line->split = split;
    line->item = *item;
    line->item.stream = copy;
    line->item.task = depth ? copy_ids(&end, item->task) : NULL;
    line->item.comm = memcpy(line->comm, item->comm, COMM_SIZE);
    line->item.record = append(&end, item->record, item->record->size);
    if (operation) {
        line->operation = *operation;
        line->operation.task = NULL;
        line->operation.enter = enter_size ? append(&end, operation->enter, enter_size)
                                           : RECORD_AS(enter, line->item.record);
        line->operation.exit = operation->exit ? RECORD_AS(exit, line->item.record) : NULL;
        line->item.operation = &line->operation;
    }
    if (item->cgroup)
        line->item.cgroup = append(&end, item->cgroup, cgroup_size);
    line->text_length = (uint32_t)self->text->length;
    if (UNLIKELY(line->text_length))
        memcpy((char *)line + size - line->text_length, self->text->data, line->text_length);
    self->text->length = 0;
    return true;
}

void printers_print(struct printers *self, const struct item *item, struct line_split split)
{
    if (UNLIKELY(!self->turn_left))
        begin_turn(self);
    self->turn_left--;
    if (self->batch && !reads_model(self, item) && copy_line(self, item, split))
        return;
    self->type->print(self->printer, item, split);
    if (!self->batch)
        writer_commit(self->writer);
}

void printers_tick(struct printers *self)
{
    /* After a small batch, which hardly pays for waking a worker, the turn goes on here. */
    if (self->batch && self->batch->used > BATCH_SIZE / 16)
        self->turn_left = 0;
    submit(self);
}

void printers_finish(struct printers *self)
{
    submit(self);
    pthread_mutex_lock(&self->lock);
    self->is_finishing = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->has_work);
    while (self->worker_count) {
        pthread_join(self->workers[--self->worker_count].thread, NULL);
        free_worker(&self->workers[self->worker_count]);
    }
    self->is_finishing = false;
    self->turn_left = FIRST_LINES;
}

struct printers *printers_new(const struct view_context *context, const struct printer_type *type,
                              void *printer)
{
    struct printers *self = xmalloc(sizeof(*self));

    *self = (struct printers){
        .type = type,
        .printer = printer,
        .writer = context->output,
        .text = writer_text(context->output),
        .turn_left = FIRST_LINES,
        .is_live = context->is_live,
        .most_workers = MIN(context->spare_cpus, (unsigned)MAX_WORKERS),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .waiting = STAILQ_HEAD_INITIALIZER(self->waiting),
        .spares = STAILQ_HEAD_INITIALIZER(self->spares),
    };
    type->attach(printer, self->text, context->decoders);
    return self;
}

void printers_free(struct printers *self)
{
    for (struct batch *batch; (batch = STAILQ_FIRST(&self->spares)); free(batch))
        STAILQ_REMOVE_HEAD(&self->spares, link);
    for (size_t i = 0; i < self->stream_count; i++)
        free(self->streams[i]);
    free(self->streams);
    if (self->type->detach)
        self->type->detach(self->printer);
    free(self);
}
