/* The model's descriptor table, from a recording of a real program, against that program's /proc.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "model/files.h"
#include "record/descriptor.h"
#include "store/replay.h"
#include "support/unit.h"

struct reader {
    struct view view;
    struct record_sink sink;
    struct replay *replay;
    struct model *model;
    uint32_t pid;
    struct text table;
};

static void print_descriptor(struct text *out, const struct descriptor *descriptor)
{
    const struct text *data = &descriptor->file->data;
    const struct descriptor_info *info = (const void *)data->data;

    assert_true(data->length >= sizeof(*info));
    assert_non_null(descriptor->file->opener);
    text_printf(out, "%d %s", descriptor->fd,
                info->kind == DESCRIPTOR_ANONYMOUS ? "anon_inode:" : "");
    if (info->kind == DESCRIPTOR_PIPE || info->kind == DESCRIPTOR_SOCKET)
        text_printf(out, "%s:[%lu]", info->kind == DESCRIPTOR_PIPE ? "pipe" : "socket",
                    info->inode);
    else
        text_add_bytes(out, info + 1, data->length - sizeof(*info));
    text_printf(out, " %s\n", (const char *[]){"unknown", "clear", "set"}[descriptor->cloexec]);
}

static void take_item(struct view *view, const struct item *item)
{
    struct reader *reader = CONTAINER_OF(view, struct reader, view);

    if (item->kind != ITEM_TASK || !item_ends_task(item) || item->task->tid != reader->pid ||
        reader->table.length)
        return;
    assert_false(files_table(item->task, 0)->is_uncertain);
    text_printf(&reader->table, "%u\n", reader->pid);
    for (int fd = 0; fd < 100; fd++)
        if (files_find(item->task, fd))
            print_descriptor(&reader->table, files_find(item->task, fd));
}

static void apply(struct record_sink *sink, const struct record *record)
{
    struct reader *reader = CONTAINER_OF(sink, struct reader, sink);

    replay_apply(reader->replay, reader->model, record);
}

static void compare(const char *backend)
{
    const char *build = getenv("WEFT_BUILD") ?: "build";
    struct reader reader = {.view = {.wants.open_files = true, .accept = take_item},
                            .sink.accept = apply};
    char dir[] = "/tmp/weft-files-XXXXXX", recording[64], report[64], command[4096];
    struct error error;
    uint64_t now;

    assert_non_null(mkdtemp(dir));
    snprintf(recording, sizeof(recording), "%s/data", dir);
    snprintf(report, sizeof(report), "%s/report", dir);
    snprintf(command, sizeof(command),
             "'%s/trace' record --backend %s -o %s '%s/tests/programs/descriptor_table' %s", build,
             backend, recording, build, report);
    assert_int_equal(system(command), 0); /* NOLINT(cert-env33-c) */

    char *expected = file_read(NULL, "%s", report);

    reader.pid = (uint32_t)strtoul(expected, NULL, 10);
    reader.replay = replay_open(recording, &error);
    assert_non_null(reader.replay);
    reader.model = model_new(&reader.view, 0, NULL);
    while (replay_read(reader.replay, &reader.sink, &now, &error) > 0)
        continue;
    assert_string_equal(text_string(&reader.table), expected);
    model_free(reader.model);
    replay_free(reader.replay);
    text_free(&reader.table);
    free(expected);
    unlink(recording);
    unlink(report);
    rmdir(dir);
}

static void on_bpf(UNUSED void **state)
{
    if (geteuid() != 0)
        skip();
    compare("bpf");
}

static void on_ptrace(UNUSED void **state)
{
    compare("ptrace");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(on_bpf), cmocka_unit_test(on_ptrace)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
