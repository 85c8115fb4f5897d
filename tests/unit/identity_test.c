/* What the model knows of who a task is, on made-up records. */
#include "model/model.h"
#include "record/chunks.h"
#include "support/unit.h"

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

enum {
    INODE = 4000,
};

struct bench {
    struct view view;
    struct model *model;
    struct text record;
};

static void ignore(UNUSED struct view *view, UNUSED const struct item *item)
{
}

static int set_up(void **state)
{
    struct bench *bench = *state = test_calloc(1, sizeof(*bench));

    bench->view.accept = ignore;
    bench->model = model_new(&bench->view, 0, NULL);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    model_free(bench->model);
    text_free(&bench->record);
    test_free(bench);
    return 0;
}

static struct record *begin(struct bench *bench, enum task_change what, uint32_t pid,
                            uint32_t other)
{
    struct record_task *record = record_begin(&bench->record, RECORD_TASK);

    record->change = what;
    record->header.pid = record->header.tid = pid;
    record->other_pid = record->other_tid = other;
    return &record->header;
}

static const struct task *apply(struct bench *bench)
{
    const struct record *record = record_in(&bench->record);

    model_apply(bench->model, record);
    return tasks_find(&model_stream(bench->model)->tasks, record->tid);
}

static const struct task *add_nested(struct bench *bench, uint32_t pid, uint32_t id)
{
    begin(bench, TASK_FORKED, pid, 1);
    record_add_chunk(&bench->record,
                     (struct chunk){.kind = CHUNK_NESTED_IDS, .length = sizeof(struct nested_id)},
                     &(struct nested_id){INODE, id, id, 0});
    return apply(bench);
}

static void end(struct bench *bench, uint32_t pid)
{
    begin(bench, TASK_EXITED, pid, 0);
    apply(bench);
}

static void a_fork_inherits_and_an_exec_replaces(void **state)
{
    struct bench *bench = *state;

    ((struct record *)record_begin(&bench->record, RECORD_CGROUP))->cgroup = 7;
    record_add_text(&bench->record, CHUNK_NAME, "/system.slice/docker-" CONTAINER ".scope");
    apply(bench);
    begin(bench, TASK_EXECUTED, 10, 10)->cgroup = 7;
    record_add_text(&bench->record, CHUNK_COMMAND_LINE, "make");

    const struct process *parent = apply(bench)->process;

    begin(bench, TASK_FORKED, 11, 10);

    const struct process *child = apply(bench)->process;

    assert_int_equal(child->parent, 10);
    assert_string_equal(child->container, CONTAINER);
    assert_memory_equal(chunk_data(child->command_line), "make", 4);
    begin(bench, TASK_EXECUTED, 11, 11);
    apply(bench);
    assert_null(child->command_line);
    assert_memory_equal(chunk_data(parent->command_line), "make", 4);
}

static void a_reused_inode_brings_back_no_task(void **state)
{
    struct bench *bench = *state;
    const struct tasks *tasks = &model_stream(bench->model)->tasks;
    const struct task *init = add_nested(bench, 10, 1), *child = add_nested(bench, 11, 2);

    end(bench, 11);
    assert_ptr_equal(tasks_find_nested(tasks, init, 2), child);
    end(bench, 10);
    assert_null(tasks_find_nested(tasks, add_nested(bench, 20, 5), 2));
}

static void ids_go_with_their_tasks(void **state)
{
    struct bench *bench = *state;
    const struct tasks *tasks = &model_stream(bench->model)->tasks;

    add_nested(bench, 10, 1);
    for (uint32_t id = 2; id < 3 * ARRAY_SIZE(tasks->ended); id++) {
        add_nested(bench, 10 + id, id);
        end(bench, 10 + id);
    }

    const struct map *members = map_get(&tasks->pid_namespaces, INODE);

    assert_int_equal(members->count, 1 + ARRAY_SIZE(tasks->ended));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_fork_inherits_and_an_exec_replaces, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_reused_inode_brings_back_no_task, set_up, tear_down),
        cmocka_unit_test_setup_teardown(ids_go_with_their_tasks, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
