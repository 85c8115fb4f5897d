/* The tables' lookups, and the decoder on records that no live source would make at will. */
#include "abi/table.h"
#include "decode/walk.h"
#include "record/chunks.h"
#include "support/unit.h"

enum {
    BUFFER = 0x1000
};

struct fixture {
    struct call_decoder *decoder;
    struct text enter, exit;
    struct operation call;
};

static struct fixture begin(enum abi abi, const char *name, const uint64_t args[SYSCALL_ARGS],
                            int64_t result)
{
    struct fixture fixture = {
        .decoder = call_decoder_new(&(struct decode_options){.string_limit = 8, .array_limit = 2})};
    struct record_enter *enter = record_begin(&fixture.enter, RECORD_ENTER);
    struct record_exit *exit = record_begin(&fixture.exit, RECORD_EXIT);

    enter->abi = abi;
    enter->number = syscall_number(abi, name);
    memcpy(enter->args, args, sizeof(enter->args));
    exit->result = result;
    fixture.call.syscall = syscall_find(abi, enter->number);
    return fixture;
}

static void add(struct text *record, struct chunk chunk, const char *text)
{
    chunk.length = (uint32_t)strlen(text);
    record_add_chunk(record, chunk, text);
}

static const struct value *argument(struct fixture *fixture, bool has_returned, const char *name)
{
    fixture->call.enter = RECORD_AS(enter, fixture->enter.data);
    fixture->call.exit = has_returned ? RECORD_AS(exit, fixture->exit.data) : NULL;

    const struct decoded_call *decoded =
        decode_call(fixture->decoder, &(struct item){.operation = &fixture->call});

    FOR_EACH_VALUE(value, decoded->arguments)
        if (strcmp(value->name, name) == 0)
            return value;
    fail_msg("no argument %s", name);
    return NULL;
}

static void end(struct fixture *fixture)
{
    call_decoder_free(fixture->decoder);
    text_free(&fixture->enter);
    text_free(&fixture->exit);
}

static void assert_text(const struct value *value, const char *text, bool is_cut)
{
    assert_int_equal(value->count, strlen(text));
    assert_memory_equal(value->bytes, text, value->count);
    assert_int_equal(!!(value->flags & VALUE_CUT), is_cut);
}

static void test_absent_faulted_and_read_again(void **state UNUSED)
{
    struct fixture f = begin(ABI_AARCH64, "chdir", (uint64_t[SYSCALL_ARGS]){BUFFER}, 0);

    assert_int_equal(argument(&f, true, "filename")->kind, VALUE_ADDRESS);
    assert_int_equal(argument(&f, true, "filename")->flags, 0);
    add(&f.enter, (struct chunk){CHUNK_STRING, PHASE_ENTRY, CHUNK_FAULTED, .address = BUFFER},
        "/t");
    assert_text(argument(&f, true, "filename"), "/t", true);
    assert_true(argument(&f, true, "filename")->flags & VALUE_UNREADABLE);
    add(&f.exit, (struct chunk){CHUNK_STRING, PHASE_ENTRY, .address = BUFFER}, "/tmp");
    assert_text(argument(&f, true, "filename"), "/tmp", false);
    end(&f);
}

static void test_an_output_waits_and_is_joined_from_pieces(void **state UNUSED)
{
    struct fixture f = begin(ABI_X86_64, "read", (uint64_t[SYSCALL_ARGS]){3, BUFFER, 100}, 20);

    add(&f.enter, (struct chunk){CHUNK_MEMORY, PHASE_ENTRY, .address = BUFFER}, "stale bytes");
    assert_int_equal(argument(&f, false, "buf")->flags, VALUE_AT_EXIT);
    assert_int_equal(argument(&f, true, "buf")->kind, VALUE_ADDRESS);
    add(&f.exit, (struct chunk){CHUNK_MEMORY, PHASE_EXIT, .address = BUFFER}, "abc");
    assert_text(argument(&f, true, "buf"), "abc", true);
    add(&f.exit, (struct chunk){CHUNK_MEMORY, PHASE_EXIT, .address = BUFFER + 5}, "fghijk");
    add(&f.exit, (struct chunk){CHUNK_MEMORY, PHASE_EXIT, .address = BUFFER + 3}, "de");
    assert_text(argument(&f, true, "buf"), "abcdefgh", true);
    end(&f);
}

static void test_constants_and_registers_follow_the_abi(void **state UNUSED)
{
    const uint64_t args[SYSCALL_ARGS] = {3, 0, 040000, 5, 1};
    const char *const flags[ABI_COUNT] = {"O_DIRECT", "O_DIRECT", "O_DIRECTORY"};

    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        struct fixture f = begin(abi, "openat", args, 0), g = begin(abi, "pread64", args, 0);

        assert_string_equal(argument(&f, false, "flags")->constants[1]->name, flags[abi]);
        assert_int_equal(constant_find(abi, flags[abi])->value, 040000);
        assert_int_equal(argument(&g, false, "pos")->raw, abi == ABI_I386 ? 0x100000005 : 5);
        assert_int_equal(g.call.syscall->argument_count, abi == ABI_I386 ? 5 : 4);
        end(&f);
        end(&g);
    }
    assert_null(constant_find(ABI_AARCH64, "MAP_32BIT"));
    assert_int_equal(constant_find(ABI_I386, "EWOULDBLOCK")->value, 11);
}

static void test_names(void **state UNUSED)
{
    char buffer[32];
    const struct syscall_argument *dfd = syscall_arguments(syscall_find(ABI_I386, 295));

    assert_string_equal(syscall_argument_name(dfd), "dfd");
    assert_true(dfd->is_signed && dfd->size == 4 && dfd[1].is_pointer && dfd[4].size == 0);
    assert_int_equal(syscall_number(ABI_X86_64, "newfstat"), 5);
    assert_int_equal(syscall_number(ABI_AARCH64, "open"), -1);
    assert_string_equal(syscall_name(ABI_OTHER, 288, "s390x", buffer), "openat");
    assert_string_equal(syscall_name(ABI_OTHER, 64, "aarch64", buffer), "getppid");
    assert_string_equal(syscall_name(ABI_X86_64, 500, "x86_64", buffer), "syscall_0x1f4");
    assert_string_equal(errno_name(11), "EAGAIN");
    assert_string_equal(errno_name(516), "ERESTART_RESTARTBLOCK");
    assert_int_equal(errno_number("ENOENT"), 2);
    assert_int_equal(errno_number("ENOTHING"), 0);
    assert_string_equal(signal_name(34), "SIGRT_2");
    assert_null(signal_name(65));
    for (int error = -1; error < 4096; error++)
        assert_int_equal(!errno_name(error), !errno_text(error));
}

/* A damaged recording can use up a call's effort before its hand-written decoders run. */
static void test_decoders_outlast_the_effort(void **state UNUSED)
{
    struct type_walk walk = {.public = {.abi = ABI_X86_64, .word_size = 8}};
    struct decoding *decoding = &walk.public;
    const uint64_t is_error[DECODER_OPERANDS] = {1};
    const struct value *result = decode_call_result(
        decoding, decoding_value(decoding, VALUE_SIGNED, (uint64_t)-2), is_error);
    const struct value *offset =
        decode_user_offset(decoding, decoding_value(decoding, VALUE_HEX, 16), is_error);

    assert_string_equal(result->constants[0]->name, "ENOENT");
    assert_int_equal(offset->kind, VALUE_HEX);
    arena_free(&decoding->arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_decoders_outlast_the_effort),
        cmocka_unit_test(test_absent_faulted_and_read_again),
        cmocka_unit_test(test_an_output_waits_and_is_joined_from_pieces),
        cmocka_unit_test(test_constants_and_registers_follow_the_abi),
        cmocka_unit_test(test_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
