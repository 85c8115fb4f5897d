/* The resolver, fed with this program's own mappings and stack, and with made-up records. */
#include <elf.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/alloc.h"
#include "debuginfo/elf_file.h"
#include "debuginfo/kallsyms.h"
#include "debuginfo/resolver.h"
#include "model/model.h"
#include "record/chunks.h"
#include "record/frames.h"
#include "source/seed.h"
#include "support/unit.h"

#define FRAME __attribute__((noinline, disable_tail_calls))

enum {
    PID = 4000000
};

struct bench {
    struct view end;
    struct record_sink input;
    struct model *model;
    const struct record *passed;
    struct text in, out, names;
    uint64_t time;

    struct user_registers registers;
    uint64_t stack_address, stack[4096];
    uint32_t stack_length;
};

static void keep(struct view *view, const struct item *item)
{
    struct bench *bench = CONTAINER_OF(view, struct bench, end);
    const struct record *record = item->record;

    assert_true(record_is_valid(record, record->size));
    bench->passed = record;
    bench->out.length = 0;
    text_add_bytes(&bench->out, record, record->size);
}

static void apply(struct record_sink *input, const struct record *record)
{
    model_apply(CONTAINER_OF(input, struct bench, input)->model, record);
}

static struct bench *open_bench(void **state, struct resolver_options options)
{
    struct bench *bench = xcalloc(1, sizeof(*bench));

    bench->end.accept = keep;
    bench->input.accept = apply;
    bench->model = model_new(&bench->end, 0, &options);
    /* The model drops an event whose type it has not been told. */
    model_apply(bench->model, record_begin(&bench->in, RECORD_EVENT_TYPE));
    return *state = bench;
}

static int close_bench(void **state)
{
    struct bench *bench = *state;

    model_free(bench->model);
    text_free(&bench->in);
    text_free(&bench->out);
    text_free(&bench->names);
    free(bench);
    return 0;
}

static void *begin(struct bench *bench, enum record_type type, uint32_t pid)
{
    struct record *record = record_begin(&bench->in, type);

    record->pid = record->tid = pid;
    record->time = bench->time;
    return record;
}

static void add(struct bench *bench, enum chunk_kind kind, uint64_t address, const void *data,
                size_t length)
{
    struct chunk header = {.kind = (uint8_t)kind, .address = address, .length = (uint32_t)length};

    record_add_chunk(&bench->in, header, data);
}

static void send(struct bench *bench)
{
    model_apply(bench->model, record_in(&bench->in));
}

static void begin_mapping(struct bench *bench, uint32_t pid, uint64_t start, uint64_t length,
                          uint64_t offset, const char *path)
{
    struct record_mapping *mapping = begin(bench, RECORD_MAPPING, pid);

    mapping->start = start;
    mapping->length = length;
    mapping->file_offset = offset;
    mapping->protection = PROT_EXEC;
    record_add_text(&bench->in, CHUNK_NAME, path);
}

static void map(struct bench *bench, uint32_t pid, uint64_t start, const char *path)
{
    begin_mapping(bench, pid, start, 0x1000, 0, path);
    send(bench);
}

static void change(struct bench *bench, enum task_change what, uint32_t pid, uint32_t tid,
                   uint32_t parent)
{
    struct record_task *task = begin(bench, RECORD_TASK, pid);

    task->header.tid = tid;
    task->change = what;
    task->other_pid = task->other_tid = parent;
    send(bench);
}

static struct frame name(struct bench *bench, uint32_t pid, uint64_t address)
{
    struct frame frame;
    size_t position = 0;

    begin(bench, RECORD_EVENT, pid);
    add(bench, CHUNK_SYMBOL, address, NULL, 0);
    send(bench);
    assert_true(
        frame_next(record_find_chunk(record_in(&bench->out), CHUNK_SYMBOL), &position, &frame));
    return frame;
}

/* Sends the record, and gives its frames' names, with "..." for a cut. */
static const char *stack_names(struct bench *bench)
{
    struct frame frame;

    send(bench);

    const struct chunk *frames = record_find_chunk(record_in(&bench->out), CHUNK_FRAMES);

    bench->names.length = 0;
    for (size_t position = 0; frame_next(frames, &position, &frame);)
        text_printf(&bench->names, "%s ", *frame.symbol ? frame.symbol : "?");
    text_add(&bench->names, frames->status == CHUNK_CUT ? "..." : "end");
    return text_string(&bench->names);
}

FRAME __attribute__((no_sanitize("address"))) static void capture(struct bench *bench)
{
    struct user_registers *registers = &bench->registers;
    pthread_attr_t attributes;
    ucontext_t context;
    void *bottom;
    size_t size;

    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    getcontext(&context);
#ifdef __x86_64__
    *registers = (struct user_registers){.abi = ABI_X86_64, .known = 1 << 3 | 1 << 6 | 1 << 7};
    registers->ip = (uint64_t)context.uc_mcontext.gregs[REG_RIP];
    registers->values[3] = (uint64_t)context.uc_mcontext.gregs[REG_RBX];
    registers->values[6] = (uint64_t)context.uc_mcontext.gregs[REG_RBP];
    bench->stack_address = registers->values[7] = (uint64_t)context.uc_mcontext.gregs[REG_RSP];
#else
    *registers = (struct user_registers){ABI_AARCH64, UINT32_MAX, .ip = context.uc_mcontext.pc};
    memcpy(registers->values, context.uc_mcontext.regs, sizeof(context.uc_mcontext.regs));
    bench->stack_address = registers->values[31] = context.uc_mcontext.sp;
#endif
    bench->stack_length =
        (uint32_t)MIN(sizeof(bench->stack), (uintptr_t)bottom + size - bench->stack_address);
    for (size_t i = 0; i < bench->stack_length / 8; i++)
        bench->stack[i] = ((volatile const uint64_t *)bench->stack_address)[i];
}

FRAME static void on_the_way(struct bench *bench)
{
    capture(bench);
}

static struct bench *open_with_own_stack(void **state, bool keep_callchains)
{
    struct bench *bench = open_bench(
        state, (struct resolver_options){.live = true, .keep_callchains = keep_callchains});

    proc_seed_process((uint32_t)getpid(), SEED_TASKS | SEED_CODE, &bench->input);
    on_the_way(bench);
    return bench;
}

static void begin_own_stack(struct bench *bench, uint32_t length)
{
    begin(bench, RECORD_EVENT, (uint32_t)getpid());
    add(bench, CHUNK_USER_REGISTERS, 0, &bench->registers, sizeof(bench->registers));
    add(bench, CHUNK_USER_STACK, bench->stack_address, bench->stack, length);
}

static void a_shorter_copy_gives_a_prefix_and_says_so(void **state)
{
    struct bench *bench = open_with_own_stack(state, false);

    begin_own_stack(bench, bench->stack_length);

    char *whole = xstrdup(stack_names(bench));

    assert_ptr_equal(strstr(whole, "capture on_the_way open_with_own_stack "), whole);
    assert_string_equal(strstr(whole, " _start "), " _start end");
    assert_null(record_find_chunk(record_in(&bench->out), CHUNK_USER_STACK));
    for (uint32_t length = 0; length < bench->stack_length; length += 36) {
        begin_own_stack(bench, length);

        const char *part = stack_names(bench);

        assert_memory_equal(part, whole, strlen(part) - 3);
        assert_string_equal(part + strlen(part) - 3, strlen(part) < strlen(whole) ? "..." : "end");
    }
    free(whole);
}

static void garbage_gives_no_frames(void **state)
{
    struct bench *bench = open_with_own_stack(state, false);

    srandom(1);
    for (int round = 0; round < 100; round++) {
        for (size_t i = 0; i < ARRAY_SIZE(bench->stack); i++)
            bench->stack[i] = round % 2 ? bench->stack_address + 8 * (uint64_t)(random() % 64)
                                        : (uint64_t)random() << 16;
        begin_own_stack(bench, bench->stack_length);
        assert_string_equal(stack_names(bench), "capture ...");
    }
}

static void a_kept_callchain_resolves_again_up_to_a_false_address(void **state)
{
    struct bench *bench = open_with_own_stack(state, true);
    uint64_t chain[3];

    begin_own_stack(bench, bench->stack_length);
    add(bench, CHUNK_STACK_DEPTH, 2, NULL, 0);
    assert_string_equal(stack_names(bench), "capture on_the_way end");

    const struct chunk *kept = record_find_chunk(record_in(&bench->out), CHUNK_USER_CALLCHAIN);

    assert_int_equal(kept->length, 16);
    memcpy(chain, chunk_data(kept), kept->length);
    chain[2] = (uintptr_t)on_the_way; /* code, but no call returns there */
    begin(bench, RECORD_EVENT, (uint32_t)getpid());
    add(bench, CHUNK_USER_CALLCHAIN, 0, chain, sizeof(chain));
    assert_string_equal(stack_names(bench), "capture on_the_way ...");
}

static void other_records_are_not_copied(void **state)
{
    struct bench *bench = open_bench(state, (struct resolver_options){0});

    begin(bench, RECORD_EVENT, PID);
    record_add_text(&bench->in, CHUNK_STRING, "/etc/motd");
    send(bench);
    assert_ptr_equal(bench->passed, record_in(&bench->in));
}

static void mappings_cover_each_other_page_by_page(void **state)
{
    struct bench *bench = open_bench(state, (struct resolver_options){0});
    uint64_t offsets[64] = {0};

    srandom(2);
    for (uint64_t round = 1; round < 200; round++) {
        uint64_t first = (uint64_t)random() % 56, pages = 1 + (uint64_t)random() % 8;

        begin_mapping(bench, PID, first << 12, pages << 12, round << 20, "/absent");
        send(bench);
        for (uint64_t page = 0; page < pages; page++)
            offsets[first + page] = (round << 20) + (page << 12);
        for (uint64_t page = 0; page < ARRAY_SIZE(offsets); page++)
            assert_int_equal(name(bench, PID, page << 12).file_offset, offsets[page]);
    }
}

static void a_change_may_be_reported_twice(void **state)
{
    struct bench *bench = open_bench(state, (struct resolver_options){0});

    map(bench, PID, 0x1000, "/parent");
    change(bench, TASK_FORKED, PID + 1, PID + 1, PID);
    map(bench, PID, 0x1000, "/later");
    change(bench, TASK_FORKED, PID + 1, PID + 1, PID);
    assert_string_equal(name(bench, PID + 1, 0x1000).dso, "/parent");

    change(bench, TASK_EXECUTED, PID + 1, PID + 1, PID + 1);
    map(bench, PID + 1, 0x2000, "/program");
    map(bench, PID + 1, 0x3000, "/loader");
    change(bench, TASK_EXECUTED, PID + 1, PID + 1, PID + 1);
    assert_string_equal(name(bench, PID + 1, 0x1000).dso, "");
    assert_string_equal(name(bench, PID + 1, 0x2000).dso, "/program");

    change(bench, TASK_EXECUTED, PID + 1, PID + 1, PID + 1);
    assert_string_equal(name(bench, PID + 1, 0x2000).dso, "");
}

static void a_process_lasts_a_little_longer_than_its_last_thread(void **state)
{
    struct bench *bench = open_bench(state, (struct resolver_options){0});

    map(bench, PID, 0x1000, "/program");
    change(bench, TASK_FORKED, PID, PID + 1, PID);
    change(bench, TASK_EXITED, PID, PID, 0);
    change(bench, TASK_GONE, PID, PID, 0);
    model_tick(bench->model, bench->time = 5 * NS_PER_SECOND);
    change(bench, TASK_EXITED, PID, PID + 1, 0);
    model_tick(bench->model, bench->time + NS_PER_MS);
    assert_string_equal(name(bench, PID, 0x1000).dso, "/program");
    model_tick(bench->model, 10 * NS_PER_SECOND);
    assert_string_equal(name(bench, PID, 0x1000).dso, "");
}

static void a_recording_uses_only_files_of_the_same_build(void **state)
{
    struct bench *bench = open_with_own_stack(state, false);
    uint64_t offset = name(bench, (uint32_t)getpid(), (uintptr_t)on_the_way).file_offset;
    struct error error;
    struct elf_file *self = elf_file_open("/proc/self/exe", &error);
    struct build_id other = self->build_id;
    const struct build_id *ids[] = {&self->build_id, &other, &(struct build_id){0}};

    close_bench(state);
    bench = open_bench(state, (struct resolver_options){0});
    other.bytes[1] ^= 1;
    for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
        begin_mapping(bench, PID, 0, 1 << 30, 0, "/proc/self/exe");
        add(bench, CHUNK_BUILD_ID, 0, ids[i]->bytes, ids[i]->length);
        send(bench);
        assert_string_equal(name(bench, PID, offset).symbol, i == 0 ? "on_the_way" : "");
    }
    elf_file_close(self);
}

/* The address of a kernel function, and of _text; skips the test if they are hidden. */
static void find_in_kernel(const char *function, uint64_t *address, uint64_t *text)
{
    struct error error;
    struct kallsyms *table = kallsyms_load(&error);
    const struct kallsym *found = table ? kallsyms_named(table, function, NULL) : NULL;

    *address = found ? found->address : 0;
    *text = found ? kallsyms_named(table, "_stext", NULL)->address : 0;
    kallsyms_free(table);
    if (!*address || !build_id_of_kernel(NULL).length)
        skip();
}

static void a_recording_uses_kallsyms_only_for_the_same_kernel(void **state)
{
    const uint64_t moved = 0x200000;
    uint64_t address, text;

    open_bench(state, (struct resolver_options){0});
    find_in_kernel("vfs_read", &address, &text);
    for (uint8_t difference = 0; difference < 2; difference++) {
        struct build_id id = build_id_of_kernel(NULL);

        close_bench(state);

        struct bench *bench = open_bench(state, (struct resolver_options){0});

        id.bytes[0] ^= difference;
        begin_mapping(bench, 0, text + moved, 1 << 26, text + moved, "[kernel.kallsyms]_stext");
        record_in(&bench->in)->flags = MAPPING_KERNEL;
        add(bench, CHUNK_BUILD_ID, 0, id.bytes, id.length);
        send(bench);

        struct frame frame = name(bench, PID, address + moved + 5);

        assert_string_equal(frame.symbol, difference ? "" : "vfs_read");
        assert_int_equal(frame.symbol_offset, difference ? 0 : 5);
        assert_int_equal(frame.flags, FRAME_KERNEL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_shorter_copy_gives_a_prefix_and_says_so, close_bench),
        cmocka_unit_test_teardown(garbage_gives_no_frames, close_bench),
        cmocka_unit_test_teardown(a_kept_callchain_resolves_again_up_to_a_false_address,
                                  close_bench),
        cmocka_unit_test_teardown(other_records_are_not_copied, close_bench),
        cmocka_unit_test_teardown(mappings_cover_each_other_page_by_page, close_bench),
        cmocka_unit_test_teardown(a_change_may_be_reported_twice, close_bench),
        cmocka_unit_test_teardown(a_process_lasts_a_little_longer_than_its_last_thread,
                                  close_bench),
        cmocka_unit_test_teardown(a_recording_uses_only_files_of_the_same_build, close_bench),
        cmocka_unit_test_teardown(a_recording_uses_kallsyms_only_for_the_same_kernel, close_bench),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
