/* Pairs entries with results. */
#include <stdlib.h>

#include "base/alloc.h"
#include "model/state.h"

enum {
    MAX_SPARES = 256, /* a ring ends as many at once as it has entries */
    MAX_SPARE_STORAGE = 64 << 10,
};

static inline void send(struct model *model, enum item_kind kind, const struct record *record,
                        const struct operation *operation)
{
    if (UNLIKELY(operation->enter->header.flags & ENTER_HIDDEN))
        return;

    struct item item = model_item(model, kind, record, operation->task);

    item.operation = operation;
    item.event_type = operation->function;
    model->view->accept(model->view, &item);
}

static inline void link_to_task(struct operation *operation, struct task *task)
{
    operation->task = task;
    operation->link = &task->operations;
    if ((operation->next = task->operations))
        operation->next->link = &operation->next;
    task->operations = operation;
}

static inline void unlink_from_task(struct operation *operation)
{
    if ((*operation->link = operation->next))
        operation->next->link = operation->link;
}

static void free_operation(struct operation *operation)
{
    text_free(&operation->storage);
    free(operation);
}

static inline void finish(struct model *model, struct operation *operation,
                          const struct record_exit *exit)
{
    operation->exit = exit;
    if (UNLIKELY(model->follows_files))
        files_finish(model, operation);
    send(model, ITEM_FINISHED, exit ? &exit->header : &operation->enter->header, operation);
    unlink_from_task(operation);
    if (operation->kind == OPERATION_SYSCALL)
        operation->task->syscall = NULL;
    else
        map_remove(&model->keyed, operation->key);
    if (UNLIKELY(model->spare_count == MAX_SPARES ||
                 operation->storage.capacity > MAX_SPARE_STORAGE))
        return free_operation(operation);
    operation->next = model->spare;
    model->spare = operation;
    model->spare_count++;
}

static const struct chunk *key_of(const struct record *record)
{
    const struct chunk *key = record_find_chunk(record, CHUNK_OPERATION);

    return key && key->argument != OPERATION_SYSCALL ? key : NULL;
}

/* The open operation that a record of `task` is about; or NULL. */
static inline struct operation *find(struct model *model, const struct record *record,
                                     const struct task *task)
{
    if (UNLIKELY(record->flags & RECORD_KEYED) && key_of(record))
        return map_get(&model->keyed, key_of(record)->address);
    return task->syscall;
}

static inline struct operation *begin(struct model *model, const struct record_enter *enter,
                                      struct task *task)
{
    struct operation *operation = model->spare;

    if (UNLIKELY(!operation)) {
        operation = xcalloc(1, sizeof(*operation));
    } else {
        model->spare = operation->next;
        model->spare_count--;
    }
    operation->storage.length = 0;
    text_add_bytes(&operation->storage, enter, enter->header.size);
    operation->id = ++model->last_id;
    operation->kind = OPERATION_SYSCALL;
    operation->syscall = syscall_find(enter->abi, enter->number);
    operation->enter = RECORD_AS(enter, operation->storage.data);
    operation->exit = NULL;
    operation->function = NULL;
    operation->depth = 0;
    /* A call that the kernel held is found long after its time, which its duration needs. */
    operation->entry_time = UNLIKELY(enter->header.flags & ENTER_FOUND)
                                ? MAX(enter->header.time, model->stream.origin)
                                : model->now;
    operation->untimed = enter->header.flags & ENTER_UNSEEN;
    operation->detached = operation->has_ended = false;
    operation->losses = model->losses;
    link_to_task(operation, task);
    return operation;
}

/* Returns false for a record that is to be dropped. */
static inline bool make_way(struct model *model, const struct record *record)
{
    const struct chunk *key = UNLIKELY(record->flags & RECORD_KEYED) ? key_of(record) : NULL;

    return !key || key->argument != OPERATION_FUNCTION ||
           functions_make_way(model, record, key->address);
}

void operations_enter(struct model *model, const struct record_enter *enter)
{
    if (!make_way(model, &enter->header))
        return;

    struct task *task = model_update_task(model, &enter->header);
    struct operation *operation = find(model, &enter->header, task);
    uint16_t flags = enter->header.flags;

    if (UNLIKELY(operation != NULL)) {
        bool continues = flags & ENTER_UNSEEN && operation->enter->header.flags & ENTER_FOUND &&
                         operation->enter->number == enter->number;

        if (continues || flags & ENTER_FOUND)
            return;
        finish(model, operation, NULL);
    }
    if (UNLIKELY(task->ended))
        tasks_revive(&model->stream.tasks, task);
    if (!(flags & ENTER_HIDDEN))
        model_set_origin(model);
    task->just_executed = false;
    operation = begin(model, enter, task);
    if (UNLIKELY(flags & RECORD_KEYED) && key_of(&enter->header)) {
        operation->kind = key_of(&enter->header)->argument;
        operation->key = key_of(&enter->header)->address;
        map_put(&model->keyed, operation->key, operation);
        if (operation->kind == OPERATION_FUNCTION)
            operation->function = function_type(model, enter);
    } else {
        task->syscall = operation;
        if (UNLIKELY(is_request(enter->number))) /* a program can make up any number */
            operation->syscall = NULL;
    }
    if (UNLIKELY(operation->function || (operation->next && model->keyed.count)))
        operation->depth = functions_depth(operation);
    if (UNLIKELY(model->follows_files))
        files_enter(model, operation);
    if (!(flags & (ENTER_HELD | ENTER_UNSEEN)))
        send(model, ITEM_ENTERED, &operation->enter->header, operation);
}

/* Views see each completion of a multishot request as an operation, from the one before it. */
static NOINLINE void renew(struct model *model, struct operation *operation,
                           const struct record_exit *more)
{
    struct text *both = &model->renewal;

    record_copy(both, &more->header);
    text_add_bytes(both, operation->enter, operation->enter->header.size);

    struct record_exit *exit = (void *)both->data;
    struct record_enter *enter = (void *)(both->data + exit->header.size);

    exit->header.flags &= (uint16_t)~EXIT_GOES_ON;
    enter->header.flags = RECORD_KEYED | ENTER_RENEWED;
    enter->header.time = exit->header.time;
    enter->header.comm[0] = '\0';
    finish(model, operation, exit);
    operations_enter(model, enter);
}

void operations_exit(struct model *model, const struct record_exit *exit)
{
    make_way(model, &exit->header);

    /* A request may outlast its task, which must not come back. */
    struct operation *operation =
        UNLIKELY(exit->header.flags & RECORD_KEYED) && key_of(&exit->header)
            ? find(model, &exit->header, NULL)
            : model_update_task(model, &exit->header)->syscall;

    if (!operation)
        return;

    const struct record *enter = &operation->enter->header;
    bool is_its_exit = exit->entry_time == enter->time;

    if (UNLIKELY(enter->flags & ENTER_HELD)) {
        is_its_exit = exit->header.time == enter->time;
        if (is_its_exit && exit->entry_time <= enter->time)
            operation->entry_time = MAX(exit->entry_time, model->stream.origin);
    } else if (UNLIKELY(enter->flags & ENTER_FOUND)) {
        is_its_exit = exit->number == operation->enter->number;
    }
    /* That an earlier request with this key has ended says nothing of this one. */
    if (UNLIKELY(!is_its_exit) && operation->kind == OPERATION_REQUEST &&
        exit->header.flags & EXIT_NO_RESULT)
        return;
    if (UNLIKELY(exit->header.flags & EXIT_GOES_ON) && is_its_exit &&
        operation->kind == OPERATION_REQUEST)
        return renew(model, operation, exit);
    finish(model, operation, is_its_exit && !(exit->header.flags & EXIT_NO_RESULT) ? exit : NULL);
}

/* Once records have been lost, an exit with the same number may be a later call's. */
static bool is_sure_exit(const struct model *model, const struct operation *operation,
                         const struct record_exit *exit, const uint64_t *args)
{
    /* An exec returns under the number of execve, and a sigreturn under none. */
    bool executes = operation_has_role(operation, ROLE_EXECUTES);

    if (exit->number != operation->enter->number && exit->number >= 0 && !executes)
        return false;
    if (operation->losses == model->losses || !args)
        return operation->losses == model->losses;
    if (executes || exit->number < 0)
        return executes ? syscall_has_role(syscall_find(exit->abi, exit->number), ROLE_EXECUTES)
                        : operation_has_role(operation, ROLE_TAKES_STACK);
    return memcmp(args, operation->enter->args, sizeof(operation->enter->args)) == 0;
}

const struct operation *model_pair_exit(struct model *model, struct record_exit *exit,
                                        const uint64_t *args)
{
    struct operation *operation = model_task(model, &exit->header)->syscall;

    if (!operation || operation->has_ended || operation->enter->header.flags & ENTER_FOUND)
        return NULL;
    operation->has_ended = true;
    if (!is_sure_exit(model, operation, exit, args))
        return NULL;
    exit->number = operation->enter->number;
    exit->abi = operation->enter->abi;
    exit->entry_time = operation->enter->header.time;
    return operation;
}

void operations_add_data(struct model *model, const struct record *data)
{
    struct operation *operation = find(model, data, model_update_task(model, data));

    if (!operation || operation->enter->header.size + data->size > RECORD_MAX_SIZE)
        return;
    FOR_EACH_CHUNK(chunk, data)
        record_add_chunk(&operation->storage, *chunk, chunk_data(chunk));
    operation->enter = RECORD_AS(enter, operation->storage.data);
    send(model, ITEM_CONTEXT, data, operation);
}

void operations_note_loss(struct model *model, const struct record *loss)
{
    struct task *task;

    model->losses++;
    if (model->follows_files)
        files_note_loss(model);
    /* A gap that starts right after a call's enter most likely holds its exit. */
    FOR_EACH_MAP_VALUE(task, &model->stream.tasks.by_tid)
        if (task->syscall && task->syscall->enter->header.time == loss->time)
            task->syscall->has_ended = true;
}

void operations_give_up(struct model *model, struct operation *operation)
{
    finish(model, operation, NULL);
}

void operations_abandon(struct model *model, struct task *task)
{
    while (task->operations)
        finish(model, task->operations, NULL);
}

void operations_move(struct task *from, struct task *to)
{
    to->syscall = from->syscall;
    from->syscall = NULL;
    for (struct operation *operation; (operation = from->operations);) {
        unlink_from_task(operation);
        link_to_task(operation, to);
    }
}

static int by_entry(const void *left, const void *right)
{
    const struct operation *a = *(struct operation *const *)left;
    const struct operation *b = *(struct operation *const *)right;

    if (a->entry_time != b->entry_time)
        return a->entry_time < b->entry_time ? -1 : 1;
    if (a->task->tid != b->task->tid)
        return a->task->tid < b->task->tid ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

struct operation **operations_by_entry(const struct model *model, size_t *count)
{
    struct operation **open = NULL;
    const struct task *task;

    *count = 0;
    FOR_EACH_MAP_VALUE(task, &model->stream.tasks.by_tid)
        for (struct operation *operation = task->operations; operation; operation = operation->next)
            *ARRAY_PUSH(open, *count) = operation;
    if (*count)
        qsort(open, *count, sizeof(*open), by_entry);
    return open;
}

void model_end(struct model *model)
{
    size_t count;
    struct operation **open = operations_by_entry(model, &count);

    for (size_t i = 0; i < count; i++) {
        open[i]->detached = true;
        finish(model, open[i], NULL);
    }
    free(open);
}

static void free_list(struct operation *operation)
{
    for (struct operation *next; operation; operation = next) {
        next = operation->next;
        free_operation(operation);
    }
}

void operations_free(struct model *model)
{
    const struct task *task;

    FOR_EACH_MAP_VALUE(task, &model->stream.tasks.by_tid)
        free_list(task->operations);
    free_list(model->spare);
    map_free(&model->keyed, NULL);
    text_free(&model->renewal);
}
