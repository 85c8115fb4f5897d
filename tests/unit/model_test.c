/* The model as a whole, on made-up records. */
#include <fcntl.h>
#include <linux/close_range.h>
#include <sanitizer/allocator_interface.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "model/files.h"
#include "model/model.h"
#include "record/descriptor.h"
#include "support/unit.h"

struct bench {
    struct view view;
    struct model *model;
    struct text record;
    struct text finished; /* each keyed operation: "KEY=RESULT@TID " or "KEY?@TID " */
    uint64_t time, entry_time, cgroup;
    uint32_t pid, tid; /* of the next records */
};

static void take_item(struct view *view, const struct item *item)
{
    struct text *finished = &CONTAINER_OF(view, struct bench, view)->finished;
    const struct operation *operation = item->operation;

    if (item->kind != ITEM_FINISHED || operation->kind == OPERATION_SYSCALL)
        return;
    if (operation->exit)
        text_printf(finished, "%lu=%ld", operation->enter->args[0], operation->exit->result);
    else
        text_printf(finished, "%lu?", operation->enter->args[0]);
    text_printf(finished, "@%u ", item->task->tid);
}

static void *begin(struct bench *bench, enum record_type type)
{
    struct record *record = record_begin(&bench->record, type);

    record->time = bench->time += 1000;
    record->pid = bench->pid;
    record->tid = bench->tid;
    record->cgroup = bench->cgroup;
    return record;
}

static void apply(struct bench *bench)
{
    model_apply(bench->model, record_in(&bench->record));
}

static void be(struct bench *bench, uint32_t pid, uint32_t tid)
{
    bench->pid = pid;
    bench->tid = tid;
}

static void start(struct bench *bench, bool open_files, uint16_t flags)
{
    static const struct resolver_options symbols;

    *bench =
        (struct bench){{.wants.open_files = open_files, .accept = take_item}, .pid = 1, .tid = 1};
    bench->model = model_new(&bench->view, 0, &symbols);
    ((struct record *)begin(bench, RECORD_SESSION))->flags = flags;
    apply(bench);
}

static void stop(struct bench *bench)
{
    model_free(bench->model);
    text_free(&bench->record);
    text_free(&bench->finished);
}

static struct task *current(struct bench *bench)
{
    return tasks_find(&model_stream(bench->model)->tasks, bench->tid);
}

static void change(struct bench *bench, enum task_change what, uint32_t pid, uint32_t tid)
{
    struct record_task *record = begin(bench, RECORD_TASK);

    record->change = what;
    record->other_pid = pid;
    record->other_tid = tid;
    apply(bench);
}

static void lose(struct bench *bench)
{
    ((struct record_lost *)begin(bench, RECORD_LOST))->count = 1;
    apply(bench);
}

static void begin_enter(struct bench *bench, const char *name, const uint64_t args[SYSCALL_ARGS])
{
    struct record_enter *record = begin(bench, RECORD_ENTER);

    record->abi = ABI_X86_64;
    record->number = syscall_number(ABI_X86_64, name);
    assert_true(record->number >= 0);
    memcpy(record->args, args, sizeof(record->args));
    bench->entry_time = bench->time;
}

#define ARGS(...) ((uint64_t[SYSCALL_ARGS]){__VA_ARGS__})
#define ENTER(bench, name, ...) (begin_enter(bench, name, ARGS(__VA_ARGS__)), apply(bench))

static void add_descriptor(struct bench *bench, enum chunk_phase phase, int fd, uint64_t inode)
{
    struct descriptor_info info = {.kind = DESCRIPTOR_PIPE, .inode = inode};
    struct chunk chunk = {CHUNK_DESCRIPTOR, (uint8_t)phase, .length = sizeof(info),
                          .address = (uint64_t)fd};

    record_add_chunk(&bench->record, chunk, &info);
}

static struct record_exit *begin_exit(struct bench *bench, int64_t result)
{
    struct record_exit *record = begin(bench, RECORD_EXIT);

    record->result = result;
    record->entry_time = bench->entry_time;
    return record;
}

/* With an `inode`, the result is a descriptor of it. */
static void leave(struct bench *bench, int result, uint64_t inode)
{
    begin_exit(bench, result);
    if (inode)
        add_descriptor(bench, PHASE_EXIT, result, inode);
    apply(bench);
}

static void apply_keyed(struct bench *bench, uint64_t key)
{
    struct chunk chunk = {CHUNK_OPERATION, .argument = OPERATION_REQUEST, .address = key};

    record_in(&bench->record)->flags |= RECORD_KEYED;
    record_add_chunk(&bench->record, chunk, NULL);
    apply(bench);
}

/* Returns the time of the entry. */
static uint64_t submit(struct bench *bench, uint64_t key)
{
    begin_enter(bench, "read", ARGS(key));
    apply_keyed(bench, key);
    return bench->time;
}

static void complete(struct bench *bench, uint64_t key, uint64_t entry_time)
{
    begin_exit(bench, (int64_t)key * 10)->entry_time = entry_time;
    apply_keyed(bench, key);
}

static void expect_finished(struct bench *bench, const char *expected)
{
    assert_string_equal(text_string(&bench->finished), expected);
    bench->finished.length = 0;
}

static void many_operations_finish_in_any_order_and_task(UNUSED void **state)
{
    enum {
        COUNT = 1000,
        STEP = 387
    };
    uint64_t times[COUNT];
    struct bench bench;
    char expected[32];

    start(&bench, false, 0);
    for (uint64_t key = 0; key < COUNT; key++)
        times[key] = submit(&bench, key);
    ENTER(&bench, "pause", 0);
    for (uint64_t i = 0, key = 0; i < COUNT; i++, key = (key + STEP) % COUNT) {
        be(&bench, 1, 1 + i % 3);
        complete(&bench, key, times[key]);
        complete(&bench, key, times[key]);
        snprintf(expected, sizeof(expected), "%lu=%lu@1 ", key, key * 10);
        expect_finished(&bench, expected);
    }
    be(&bench, 1, 1);
    assert_non_null(current(&bench)->syscall);
    assert_ptr_equal(current(&bench)->operations, current(&bench)->syscall);
    assert_null(current(&bench)->operations->next);
    stop(&bench);
}

static void operations_end_with_their_task_and_move_at_exec(UNUSED void **state)
{
    struct bench bench;

    start(&bench, false, 0);
    submit(&bench, 1);
    be(&bench, 1, 2);

    uint64_t time = submit(&bench, 2);

    submit(&bench, 3);
    submit(&bench, 3);
    expect_finished(&bench, "3?@2 ");
    be(&bench, 1, 1);
    change(&bench, TASK_EXECUTED, 1, 2);
    expect_finished(&bench, "1?@1 ");
    complete(&bench, 2, time);
    expect_finished(&bench, "2=20@1 ");
    submit(&bench, 4);
    change(&bench, TASK_EXITED, 0, 0);
    expect_finished(&bench, "4?@1 3?@1 ");
    be(&bench, 5, 5);
    submit(&bench, 5);
    submit(&bench, 6);
    model_end(bench.model);
    expect_finished(&bench, "5?@5 6?@5 ");
    stop(&bench);
}

static void an_unnamed_exit_is_paired_only_when_sure(UNUSED void **state)
{
    static const struct {
        const char *entered, *left; /* NULL leaves under -1 */
        uint64_t argument;          /* at the exit: 7 as at the entry, or 0 if not captured */
        bool loses, pairs;
    } cases[] = {
        {"read", "read", 0, false, true},      {"read", "write", 7, false, false},
        {"read", "read", 0, true, false},      {"read", "read", 7, true, true},
        {"read", "read", 8, true, false},      {"execveat", "execve", 8, false, true},
        {"execveat", "execve", 8, true, true}, {"execve", "read", 7, true, false},
        {"rt_sigreturn", NULL, 8, true, true}, {"read", NULL, 7, true, false},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const uint64_t *args = cases[i].argument ? ARGS(cases[i].argument) : NULL;
        struct record_exit exit = {.header = {.type = RECORD_EXIT, .pid = 1, .tid = 1}};
        struct bench bench;

        start(&bench, false, 0);
        ENTER(&bench, cases[i].entered, 7);
        if (cases[i].loses)
            lose(&bench);
        exit.number = cases[i].left ? syscall_number(ABI_X86_64, cases[i].left) : -1;
        assert_int_equal(model_pair_exit(bench.model, &exit, args) != NULL, cases[i].pairs);
        assert_int_equal(exit.entry_time, cases[i].pairs ? bench.entry_time : 0);
        if (cases[i].pairs)
            assert_int_equal(exit.number, syscall_number(ABI_X86_64, cases[i].entered));
        assert_null(model_pair_exit(bench.model, &exit, args));
        stop(&bench);
    }
}

static void count_destroyed(void *data)
{
    ++**(int **)data;
}

/* Returns whether it was there already. */
static bool attach(struct attachment **list, int *destroyed)
{
    int **counter = attachment_get(list, destroyed, sizeof(*counter), count_destroyed);
    bool was_there = *counter != NULL;

    *counter = destroyed;
    return was_there;
}

static void an_id_that_is_used_again_keeps_nothing(UNUSED void **state)
{
    int of_task = 0, of_process = 0, of_other = 0;
    struct bench bench;

    start(&bench, true, SESSION_HAS_ALL_CALLS);
    be(&bench, 2, 2);
    change(&bench, TASK_FORKED, 1, 1);
    ENTER(&bench, "socket", 0);
    leave(&bench, 3, 30);
    assert_false(attach(&current(&bench)->attachments, &of_task));
    assert_false(attach(&current(&bench)->attachments, &of_other));
    assert_false(attach(&current(&bench)->process->attachments, &of_process));
    change(&bench, TASK_FORKED, 1, 1);
    change(&bench, TASK_EXECUTED, 2, 2);
    assert_non_null(files_find(current(&bench), 3));
    change(&bench, TASK_EXITED, 0, 0);
    assert_true(attach(&current(&bench)->attachments, &of_task));
    assert_int_equal(of_task + of_process + of_other, 0);
    change(&bench, TASK_FORKED, 9, 9);
    assert_true(of_task == 1 && of_process == 1 && of_other == 1);
    assert_int_equal(current(&bench)->process->parent, 9);
    assert_null(files_find(current(&bench), 3));
    assert_false(attach(&current(&bench)->attachments, &of_task));
    stop(&bench);
    assert_int_equal(of_task, 2);
}

static void a_process_and_its_leader_last_as_long_as_any_thread(UNUSED void **state)
{
    int of_leader = 0, of_process = 0;
    struct bench bench;

    start(&bench, false, 0);
    be(&bench, 1, 2);
    change(&bench, TASK_FORKED, 1, 1);
    be(&bench, 1, 1);
    change(&bench, TASK_EXITED, 0, 0);
    attach(&current(&bench)->attachments, &of_leader);
    attach(&current(&bench)->process->attachments, &of_process);
    for (int round = 0; round < 2; round++) {
        for (uint32_t id = 10; id < 3000; id++) {
            be(&bench, id, id);
            change(&bench, TASK_FORKED, 9, 9);
            change(&bench, TASK_GONE, 0, 0);
        }
        assert_int_equal(of_leader, round);
        assert_int_equal(of_process, round);
        be(&bench, 1, 2);
        change(&bench, TASK_EXITED, 0, 0);
    }
    stop(&bench);
}

/* The reference for descriptor tables: plain arrays, which are never freed. */

enum {
    FDS = 16,
    THREADS = 8,
    STEPS = 4000
};

struct plain_table {
    uint64_t inodes[FDS]; /* 0 if closed */
    bool cloexec[FDS];
};

struct world {
    struct bench bench;
    struct plain_table tables[STEPS + 1];
    struct plain_thread {
        uint32_t pid, tid;
        struct plain_table *table; /* NULL if there is no such thread */
    } threads[THREADS];
    size_t table_count;
    uint64_t inodes;
    uint32_t ids;
    unsigned seed;
};

static unsigned pick(struct world *world, unsigned count)
{
    return (unsigned)rand_r(&world->seed) % count;
}

static void plain_unshare(struct world *world, struct plain_thread *thread)
{
    world->tables[world->table_count] = *thread->table;
    thread->table = &world->tables[world->table_count++];
}

static int plain_put(struct plain_table *table, unsigned fd, uint64_t inode, bool cloexec)
{
    table->inodes[fd] = inode;
    table->cloexec[fd] = cloexec;
    return (int)fd;
}

/* FDS if there is none. */
static unsigned lowest_free(const struct plain_table *table, unsigned from)
{
    while (from < FDS && table->inodes[from])
        from++;
    return from;
}

static void random_open(struct world *world, struct plain_table *table, bool cloexec)
{
    struct bench *bench = &world->bench;
    uint64_t flags = cloexec ? O_CLOEXEC : 0;
    unsigned fd = lowest_free(table, 0), kind = pick(world, 6);

    if (lowest_free(table, fd + 1) >= FDS)
        return;
    if (kind == 0)
        ENTER(bench, "openat", (uint64_t)AT_FDCWD, 0, flags);
    else if (kind == 1)
        ENTER(bench, "socket", AF_INET, SOCK_STREAM | flags);
    else if (kind == 2)
        ENTER(bench, "accept4", FDS, 0, 0, flags);
    else if (kind == 3)
        ENTER(bench, "pipe2", 0, flags);
    else if (kind == 4)
        ENTER(bench, "socketpair", AF_UNIX, SOCK_STREAM | flags);
    else
        ENTER(bench, "recvmsg", FDS, 0, cloexec ? MSG_CMSG_CLOEXEC : 0);
    begin_exit(bench, kind < 3 ? fd : 0);
    for (unsigned i = 0; i < (kind < 3 ? 1 : 2); i++, fd = lowest_free(table, 0)) {
        plain_put(table, fd, ++world->inodes, cloexec);
        add_descriptor(bench, PHASE_EXIT, (int)fd, world->inodes);
    }
    apply(bench);
}

/* The copy is not named, so the model must share the file to know it. */
static void random_dup(struct world *world, struct plain_table *table, unsigned fd, bool cloexec)
{
    struct bench *bench = &world->bench;
    unsigned other = pick(world, FDS), copy = lowest_free(table, other);

    if (!table->inodes[fd]) {
        ENTER(bench, "dup", fd);
        return leave(bench, -9, 0);
    }
    if (copy < FDS && pick(world, 2)) {
        ENTER(bench, "fcntl", fd, cloexec ? F_DUPFD_CLOEXEC : F_DUPFD, other);
    } else if (cloexec && other != fd) {
        ENTER(bench, "dup3", fd, copy = other, O_CLOEXEC);
    } else {
        ENTER(bench, "dup2", fd, copy = other);
        cloexec = other == fd && table->cloexec[fd];
    }
    leave(bench, plain_put(table, copy, table->inodes[fd], cloexec), 0);
}

static void random_close_range(struct world *world, struct plain_thread *thread, unsigned first)
{
    unsigned last = pick(world, 4) ? first + pick(world, 3) : UINT32_MAX;
    unsigned flags = pick(world, 4) * CLOSE_RANGE_UNSHARE;

    ENTER(&world->bench, "close_range", first, last, flags);
    leave(&world->bench, 0, 0);
    if (flags & CLOSE_RANGE_UNSHARE)
        plain_unshare(world, thread);
    for (unsigned fd = first; fd <= last && fd < FDS; fd++)
        plain_put(thread->table, fd, flags & CLOSE_RANGE_CLOEXEC ? thread->table->inodes[fd] : 0,
                  true);
}

static void random_clone(struct world *world, struct plain_thread *parent,
                         struct plain_thread *child)
{
    struct bench *bench = &world->bench;
    uint64_t flags = (pick(world, 2) ? CLONE_FILES : 0) | (pick(world, 2) ? CLONE_THREAD : 0);
    struct chunk memory = {CHUNK_MEMORY, .length = sizeof(flags), .address = flags};

    begin_enter(bench, pick(world, 2) ? "clone" : "clone3", ARGS(flags));
    record_add_chunk(&bench->record, memory, &flags);
    apply(bench);
    *child = *parent;
    child->tid = ++world->ids;
    child->pid = flags & CLONE_THREAD ? parent->pid : child->tid;
    if (!(flags & CLONE_FILES))
        plain_unshare(world, child);
    be(bench, child->pid, child->tid);
    change(bench, TASK_FORKED, parent->pid, parent->tid);
    be(bench, parent->pid, parent->tid);
    leave(bench, (int)child->tid, 0);
}

static void plain_exit(struct world *world, struct plain_thread *thread)
{
    be(&world->bench, thread->pid, thread->tid);
    change(&world->bench, TASK_GONE, 0, 0);
    thread->table = NULL;
}

static void plain_exec(struct world *world, struct plain_thread *thread)
{
    ENTER(&world->bench, "execve", 0);
    for (struct plain_thread *each = world->threads; each < world->threads + THREADS; each++)
        if (each != thread && each->table && each->pid == thread->pid)
            plain_exit(world, each);
    be(&world->bench, thread->pid, thread->pid);
    change(&world->bench, TASK_EXECUTED, thread->pid, thread->tid);
    leave(&world->bench, 0, 0);
    thread->tid = thread->pid;
    plain_unshare(world, thread);
    for (unsigned fd = 0; fd < FDS; fd++)
        if (thread->table->cloexec[fd])
            thread->table->inodes[fd] = 0;
}

static void random_call(struct world *world, struct plain_thread *thread)
{
    struct bench *bench = &world->bench;
    struct plain_thread *other = &world->threads[pick(world, THREADS)];
    unsigned fd = pick(world, FDS), kind = pick(world, 20);
    bool cloexec = pick(world, 2);

    be(bench, thread->pid, thread->tid);
    if (kind < 5) {
        random_open(world, thread->table, cloexec);
    } else if (kind < 8) {
        random_dup(world, thread->table, fd, cloexec);
    } else if (kind < 11) {
        ENTER(bench, "close", fd);
        leave(bench, thread->table->inodes[fd] ? 0 : -9, 0);
        thread->table->inodes[fd] = 0;
    } else if (kind < 13) {
        ENTER(bench, "fcntl", fd, F_SETFD, cloexec);
        leave(bench, thread->table->inodes[fd] ? 0 : -9, 0);
        thread->table->cloexec[fd] = cloexec;
    } else if (kind == 13) {
        random_close_range(world, thread, fd);
    } else if (kind == 14) {
        ENTER(bench, "unshare", CLONE_FILES);
        leave(bench, 0, 0);
        plain_unshare(world, thread);
    } else if (kind == 15) {
        plain_exec(world, thread);
    } else if (!other->table) {
        random_clone(world, thread, other);
    } else if (other != thread && kind == 16) {
        plain_exit(world, other);
    }
}

static uint64_t inode_of(struct task *task, int fd)
{
    const struct descriptor *descriptor = files_find(task, fd);

    return descriptor ? ((struct descriptor_info *)(void *)descriptor->file->data.data)->inode : 0;
}

static void check_thread(struct bench *bench, const struct plain_thread *thread)
{
    be(bench, thread->pid, thread->tid);

    struct task *task = current(bench);

    assert_false(files_table(task, 0)->is_uncertain);
    for (int fd = 0; fd < FDS; fd++) {
        assert_int_equal(inode_of(task, fd), thread->table->inodes[fd]);
        if (!thread->table->inodes[fd])
            continue;
        assert_int_equal(files_find(task, fd)->cloexec,
                         thread->table->cloexec[fd] ? CLOEXEC_SET : CLOEXEC_CLEAR);
        assert_non_null(files_find(task, fd)->file->opener);
    }
}

static void random_calls_give_the_reference_tables(UNUSED void **state)
{
    for (unsigned seed = 1; seed <= 4; seed++) {
        struct world *world = calloc(1, sizeof(*world));

        start(&world->bench, true, SESSION_HAS_ALL_CALLS);
        change(&world->bench, TASK_RENAMED, 0, 0);
        world->threads[0] =
            (struct plain_thread){1, ++world->ids, &world->tables[world->table_count++]};
        world->seed = seed;
        for (int step = 0; step < STEPS; step++) {
            struct plain_thread *thread = &world->threads[pick(world, THREADS)];

            if (thread->table)
                random_call(world, thread);
            for (thread = world->threads; thread < world->threads + THREADS; thread++)
                if (thread->table)
                    check_thread(&world->bench, thread);
        }
        assert_true(world->ids > 50 && world->inodes > 500);
        stop(&world->bench);
        free(world);
    }
}

static void a_number_that_is_reused_during_its_close_stays(UNUSED void **state)
{
    struct bench bench;

    start(&bench, true, SESSION_HAS_ALL_CALLS);
    begin_enter(&bench, "close", ARGS(3));
    add_descriptor(&bench, PHASE_ENTRY, 3, 30);
    apply(&bench);

    uint64_t closed_at = bench.time;

    assert_null(files_find(current(&bench), 3));
    assert_non_null(file_data(files_of_syscall(current(&bench)), closed_at));
    be(&bench, 1, 2);
    ENTER(&bench, "socket", 0);
    leave(&bench, 3, 31);

    uint64_t opened_at = bench.time;

    be(&bench, 1, 1);
    bench.entry_time = closed_at;
    leave(&bench, 0, 0);
    assert_int_equal(inode_of(current(&bench), 3), 31);
    assert_int_equal(files_find(current(&bench), 3)->file->opened_at, opened_at);
    assert_string_equal(files_find(current(&bench), 3)->file->opener->name, "socket");
    stop(&bench);
}

static void what_may_have_changed_unseen_is_forgotten(UNUSED void **state)
{
    for (int sees_all = 0; sees_all < 2; sees_all++) {
        struct bench bench;

        start(&bench, true, sees_all ? SESSION_HAS_ALL_CALLS : 0);
        ENTER(&bench, "socket", 0);
        leave(&bench, 3, 30);
        ENTER(&bench, "socket", 0);
        leave(&bench, 4, 40);
        assert_int_equal(inode_of(current(&bench), 4), 40);
        if (sees_all)
            lose(&bench);
        begin_enter(&bench, "fsync", ARGS(3));
        add_descriptor(&bench, PHASE_ENTRY, 3, 30);
        apply(&bench);
        assert_true(files_table(current(&bench), 0)->is_uncertain);
        assert_null(files_find(current(&bench), 4));
        assert_null(files_find(current(&bench), 3)->file->opener);
        assert_int_equal(files_find(current(&bench), 3)->cloexec, CLOEXEC_UNKNOWN);
        change(&bench, TASK_EXECUTED, 1, 1);
        assert_null(files_find(current(&bench), 3));
        stop(&bench);
    }
}

static void a_name_from_proc_reaches_no_earlier_copy(UNUSED void **state)
{
    struct descriptor_info info = {.inode = 30};
    struct text data = {0};
    struct bench bench;

    start(&bench, false, 0);
    files_follow(bench.model);
    text_add_bytes(&data, &info, sizeof(info));
    ENTER(&bench, "socket", 0);
    leave(&bench, 3, 0);
    files_tell(current(&bench), 3, CLOEXEC_CLEAR, &data, NS_PER_SECOND);
    assert_null(file_data(files_find(current(&bench), 3)->file, bench.time));
    ENTER(&bench, "dup", 3);
    leave(&bench, 4, 0);
    assert_non_null(file_data(files_find(current(&bench), 3)->file, NS_PER_SECOND));
    assert_null(file_data(files_find(current(&bench), 4)->file, NS_PER_SECOND));
    be(&bench, 2, 2);
    change(&bench, TASK_FORKED, 1, 1);
    assert_null(files_find(current(&bench), 3));
    text_free(&data);
    stop(&bench);
}

static void files_are_followed_only_on_request(UNUSED void **state)
{
    struct bench bench;

    start(&bench, false, SESSION_HAS_ALL_CALLS);
    ENTER(&bench, "socket", 0);
    leave(&bench, 3, 30);
    assert_null(current(&bench)->attachments);
    assert_null(current(&bench)->process->attachments);
    stop(&bench);
}

static void live_briefly(struct bench *bench, uint32_t pid)
{
    be(bench, pid, pid);
    bench->cgroup = pid;
    begin(bench, RECORD_CGROUP);
    record_add_text(&bench->record, CHUNK_NAME, "/job");
    apply(bench);
    change(bench, TASK_FORKED, 1, 1);
    change(bench, TASK_EXECUTED, pid, pid);

    struct record_mapping *mapping = begin(bench, RECORD_MAPPING);

    mapping->start = mapping->length = 4096;
    mapping->inode = pid;
    record_add_text(&bench->record, CHUNK_NAME, "/no/such/program");
    apply(bench);
    begin_enter(bench, "fsync", ARGS(3));
    add_descriptor(bench, PHASE_ENTRY, 3, pid);
    apply(bench);
    change(bench, TASK_EXITED, 0, 0);
    model_tick(bench->model, bench->time);
    model_prune_cgroups(bench->model);
}

/* Cgroups are pruned in batches, so this gives the most over as many processes as one takes. */
static size_t peak_bytes(struct bench *bench, uint32_t first, uint32_t end)
{
    size_t peak = 0;

    for (uint32_t pid = first; pid < end; pid++) {
        live_briefly(bench, pid);
        peak = MAX(peak, __sanitizer_get_current_allocated_bytes());
    }
    return peak;
}

static void memory_follows_what_is_alive(UNUSED void **state)
{
    struct bench bench;

    start(&bench, true, SESSION_HAS_ALL_CALLS);
    ENTER(&bench, "socket", 0);
    leave(&bench, 0, 1);
    peak_bytes(&bench, 2, 5000);

    const struct tasks *tasks = &model_stream(bench.model)->tasks;
    size_t task_count = tasks->by_tid.count, process_count = tasks->processes.count;
    size_t early = peak_bytes(&bench, 5000, 15000);

    assert_int_equal(peak_bytes(&bench, 15000, 100000), early);
    assert_int_equal(tasks->by_tid.count, task_count);
    assert_int_equal(tasks->processes.count, process_count);
    assert_int_equal(tasks->alive, 1);
    stop(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_operations_finish_in_any_order_and_task),
        cmocka_unit_test(operations_end_with_their_task_and_move_at_exec),
        cmocka_unit_test(an_unnamed_exit_is_paired_only_when_sure),
        cmocka_unit_test(an_id_that_is_used_again_keeps_nothing),
        cmocka_unit_test(a_process_and_its_leader_last_as_long_as_any_thread),
        cmocka_unit_test(random_calls_give_the_reference_tables),
        cmocka_unit_test(a_number_that_is_reused_during_its_close_stays),
        cmocka_unit_test(what_may_have_changed_unseen_is_forgotten),
        cmocka_unit_test(a_name_from_proc_reaches_no_earlier_copy),
        cmocka_unit_test(files_are_followed_only_on_request),
        cmocka_unit_test(memory_follows_what_is_alive),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
