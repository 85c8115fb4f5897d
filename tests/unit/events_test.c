/* Tracepoint formats, perf records, PMU terms and ftrace's lines, without a kernel. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "format/perf.h"
#include "proc/pmu.h"
#include "selection/selection.h"
#include "source/bpf/ring.h"
#include "source/ftrace/line.h"
#include "source/perf/counters.h"
#include "source/perf/ring.h"
#include "source/perf/translate.h"
#include "support/unit.h"
#include "tracefs/tracepoints.h"

#define FIELD(declaration, offset, size, is_signed) \
    "\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"
#define FORMAT(fields, print)                                             \
    "name: e\nID: 0\nformat:\n" FIELD("unsigned short common_type", 0, 2, \
                                      0) "\n" fields "\nprint fmt: " print "\n"
#define WORDS(...) (const uint64_t[]){0, __VA_ARGS__}, sizeof((uint64_t[]){0, __VA_ARGS__})

static void expect_line(const char *expected, const struct event_type *type,
                        const struct record *record, bool by_print_format)
{
    struct event_decoder *decoder = event_decoder_new();
    struct item item = {.kind = record->type == RECORD_AUX ? ITEM_AUX : ITEM_EVENT,
                        .record = record,
                        .stream = &(struct stream){0},
                        .event_type = type};
    struct text line = {0};

    perf_add_event(&line, decoder, &item, &(struct line_options){.print_formats = by_print_format});
    assert_string_equal(text_string(&line), expected);
    text_free(&line);
    event_decoder_free(decoder);
}

static void expect_event(const char *expected, const char *format, bool by_print_format,
                         const void *raw, size_t size)
{
    struct text definition = {0}, record = {0};
    struct event_type type = {.kind = EVENT_TRACEPOINT, .name = "e"};

    type.definition = perf_describe(&definition, &(struct perf_origin){0}, "e", format);
    record_begin(&record, RECORD_EVENT);
    record_add_chunk(&record, (struct chunk){.kind = CHUNK_RAW, .length = (uint32_t)size}, raw);
    expect_line(expected, &type, record_in(&record), by_print_format);
    text_free(&definition);
    text_free(&record);
}

static void names_come_from_the_print_format(void **state UNUSED)
{
    const char *flags = FORMAT(FIELD("long f", 8, 8, 1),
                               "\"%s%s\", REC->f & 255 ? __print_flags((unsigned)(REC->f) & 255, "
                               "\"|\", {(( gfp_t)1 << 2) | 2, \"BOTH\"}, "
                               "{UNRESOLVED, \"NO\"}, {~0 & 2, \"TWO\"}, {010 + 2 * 4, \"HIGH\"}) "
                               ": \"R\", REC->f & (1 << 8) ? \"+\" : \"\"");
    const char *choice = FORMAT(FIELD("int a", 8, 4, 1) FIELD("int b", 12, 4, 1),
                                "\"%s %s\", __print_symbolic(REC->a, {-1, \"MINUS\"}), "
                                "__print_symbolic(REC->b >> 1, {1, \"PART\"})");

    expect_event("e(f: BOTH|HIGH|0x1)", flags, false, WORDS(0x17));
    expect_event("e(f: TWO)", flags, false, WORDS(2));
    expect_event("e(f: R)", flags, false, WORDS(0));
    expect_event("e(f: R+)", flags, false, WORDS(256));
    expect_event("e(f: BOTH|HIGH+)", flags, false, WORDS(0x116));
    expect_event("e(a: -2)", choice, false, WORDS(0xfffffffe));
    expect_event("e(a: MINUS, b: 1)", choice, false, WORDS(0x1ffffffff));
    expect_event("e(a: 0x5)", choice, false, WORDS(5));
    expect_event("e(n: LOW, s: \"a b\")",
                 FORMAT(FIELD("s8 n", 8, 1, 1) FIELD("const char * s", 16, 8, 0),
                        "\"%s\", REC->s") "\nenum n: LOW=-2\nenum s: a%20b=77",
                 false, WORDS(0xfe, 77));
}

static void only_a_probe_shows_its_zeros(void **state UNUSED)
{
    expect_event("e(ip: 1)", FORMAT(FIELD("int ip", 8, 4, 1) FIELD("int n", 16, 4, 1), "\"\""),
                 false, WORDS(1, 0));
    expect_event(
        "e(__probe_ip: 0x1, n: 0)",
        FORMAT(FIELD("unsigned long __probe_ip", 8, 8, 0) FIELD("int n", 16, 4, 1), "\"\""), false,
        WORDS(1, 0));
}

static void fields_keep_their_types(void **state UNUSED)
{
    expect_event("e(ret: -ENOENT, mask: 0xff, to: 1.2.3.4, pair: [5, -1])",
                 FORMAT(FIELD("long ret", 8, 8, 1) FIELD("u32 mask", 16, 4, 0)
                            FIELD("u8 to[4]", 20, 4, 0) FIELD("s32 pair[2]", 24, 8, 1),
                        "\"%*d %% %#x %pI4\", 3, REC->ret, REC->mask, REC->to"),
                 false, WORDS((uint64_t)-2, 0x04030201000000ff, 0xffffffff00000005));
    expect_event("e(near: \"hi\", list: [1, 2], full: \"abcd\")",
                 FORMAT(FIELD("__rel_loc char[] near", 8, 4, 0) FIELD(
                            "__data_loc u16[] list", 12, 4, 0) FIELD("char full[4]", 24, 4, 0),
                        "\"\""),
                 false, WORDS(0x0004001400030004, 0x0002000100006968, 0x6564636261));
}

static void fields_outside_the_event_are_left_out(void **state UNUSED)
{
    expect_event("e(in: 65535)",
                 FORMAT(FIELD("__data_loc char[] far", 8, 4, 0) FIELD("u16 in", 10, 2, 0)
                            FIELD("u64 out", 12, 8, 0),
                        "\"\""),
                 false, WORDS(0xffff0008));
    assert_null(event_format_parse("name: e\nID: x\n\1", 15));
}

static void unknown_print_formats_give_way_to_fields(void **state UNUSED)
{
#define TWO_FIELDS(print) FORMAT(FIELD("u32 a", 8, 4, 0) FIELD("u32 b", 12, 4, 0), print)
    expect_event("e(half=3)", TWO_FIELDS("\"half=%d\", REC->a / 2"), true, WORDS(6));
    expect_event("e(a: 6)", TWO_FIELDS("\"%d\", in_kernel(REC->a)"), true, WORDS(6));
    expect_event("e(a: SIX)", TWO_FIELDS("\"%s\", f(__print_symbolic(REC->a, {6, \"S\" \"IX\"}))"),
                 true, WORDS(6));
}

static void filters_take_names(void **state UNUSED)
{
    const char text[] = FORMAT(FIELD("int kind", 8, 4, 1) FIELD("char comm[4]", 12, 4, 0),
                               "\"%s\", __print_symbolic(REC->kind, {-1, \"BAD\"}, {2, \"OK\"})");
    struct event_format *format = event_format_parse(text, strlen(text));
    struct error error;
    char *filter = tracepoint_filter_prepare(
        format, "e", "(kind==BAD||kind != OK) && comm ~ \"OK*\" && comm == OK", &error);

    assert_string_equal(filter, "(kind==-1||kind != 2) && comm ~ \"OK*\" && comm == OK");
    assert_null(tracepoint_filter_prepare(format, "e", "cpu == 1 && !(knd == 1)", &error));
    assert_non_null(strstr(error.message, "did you mean 'kind'"));
    free(filter);
    event_format_free(format);
}

static void aux_notices(void **state UNUSED)
{
    struct record_aux aux = {{.size = sizeof(aux), .type = RECORD_AUX},
                             .offset = 0xf00,
                             .size = 0x200,
                             .aux_flags = 0x101,
                             .buffer_size = 0x1000};

    expect_line("cs_etm:aux(offset: 0xf00, size: 0x200, head: 0x1100, flags: "
                "TRUNCATED|CORESIGHT_FORMAT_RAW, wrapped: 1)",
                &(struct event_type){.name = "cs_etm//u"}, &aux.header, false);
    aux.aux_flags = 0x302;
    expect_line("pt:aux(offset: 0xf00, size: 0x200, head: 0xf00, flags: OVERWRITE, format: 0x3)",
                &(struct event_type){.name = "pt"}, &aux.header, false);
    aux.notice = AUX_HARDWARE_ID;
    expect_line("pt:hw_id(hw_id: 0xf00)", &(struct event_type){.name = "pt"}, &aux.header, false);
}

static void a_sample_becomes_an_event_with_its_stack(void **state UNUSED)
{
    struct perf_origin origin = {
        .attr = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                                PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP,
                 .sample_regs_user = 0x182},
        .abi = ABI_X86_64,
        .clock_offset = -10};
    uint64_t words[] = {0,     0x200000001,
                        110,   9,
                        4,     PERF_CONTEXT_KERNEL,
                        0xa,   PERF_CONTEXT_USER,
                        0xb,   PERF_SAMPLE_REGS_ABI_32,
                        0xbb,  0x7000,
                        0x400, 16,
                        1,     2,
                        8,     55};
    struct perf_event_header *header = (void *)words;
    struct perf_sample sample;
    struct text buffer = {0};

    *header = (struct perf_event_header){PERF_RECORD_SAMPLE, 0, sizeof(words)};
    assert_int_equal(perf_record_id(&origin.attr, header), 9);
    assert_true(perf_sample_parse(&origin.attr, header, &sample));

    const struct record *record = perf_translate(&buffer, &origin, header, &sample);
    const struct user_registers *registers =
        chunk_data(record_find_chunk(record, CHUNK_USER_REGISTERS));
    const struct chunk *stack = record_find_chunk(record, CHUNK_USER_STACK);

    assert_true(record->pid == 1 && record->tid == 2 && record->time == 100 &&
                record->cgroup == 55);
    assert_int_equal(
        *(const uint64_t *)chunk_data(record_find_chunk(record, CHUNK_KERNEL_CALLCHAIN)), 0xa);
    assert_int_equal(*(const uint64_t *)chunk_data(record_find_chunk(record, CHUNK_USER_CALLCHAIN)),
                     0xb);
    assert_true(registers->abi == ABI_I386 && registers->ip == 0x400 &&
                registers->values[3] == 0xbb);
    assert_true(stack->address == 0x7000 && stack->length == 8 && stack->status == CHUNK_COMPLETE);
    while ((header->size -= 8))
        assert_false(perf_sample_parse(&origin.attr, header, &sample));
    text_free(&buffer);
}

static void a_wrapped_record_is_joined(void **state UNUSED)
{
    uint64_t area[4] = {2, 0, 0, 1};
    struct perf_event_mmap_page control = {.data_head = 32 + 40};
    struct perf_ring ring = {
        .control = &control, .data = (void *)area, .size = 32, .tail = 32 + 16};

    memcpy(&area[2], &(struct perf_event_header){PERF_RECORD_SAMPLE, 0, 24}, 8);
    assert_int_equal(perf_ring_refresh(&ring), 24);
    assert_memory_equal(perf_ring_next(&ring) + 1, ((uint64_t[]){1, 2}), 16);
    assert_null(perf_ring_next(&ring));
    text_free(&ring.joined);
}

struct record_checker {
    struct record_sink sink;
    const struct record *expected;
};

static void check_record(struct record_sink *sink, const struct record *record)
{
    assert_memory_equal(record, CONTAINER_OF(sink, struct record_checker, sink)->expected,
                        sizeof(*record));
}

static void a_bpf_record_is_whole_wherever_the_ring_ends(void **state UNUSED)
{
    const struct {
        uint32_t length, page_offset;
        struct record record;
    } entry = {
        sizeof(entry.record), 0, {sizeof(entry.record), .time = 7, .comm = "fifteen letters"}};
    _Alignas(struct record) char area[128];

    for (uint64_t start = 0; start < sizeof(area); start += 8) {
        uint64_t consumed = start, produced = start + sizeof(entry), complete = UINT64_MAX;
        struct ring_reader reader = {&consumed, &produced, area, .size = sizeof(area)};
        struct record_checker checker = {{check_record}, &entry.record};
        size_t before_end = MIN(sizeof(entry), sizeof(area) - start);

        memcpy(area + start, &entry, before_end);
        memcpy(area, (const char *)&entry + before_end, sizeof(entry) - before_end);
        ring_reader_drain(&reader, &checker.sink, &complete);
        assert_int_equal(reader.records, 1);
        assert_int_equal(consumed, produced);
        text_free(&reader.joined);
    }
}

static void put(const char *root, const char *name, const char *contents)
{
    char *path = xasprintf("%s/%s", root, name);
    FILE *file = contents ? fopen(path, "we") : NULL;

    assert_true(contents ? file && fputs(contents, file) >= 0 && fclose(file) == 0
                         : mkdir(path, 0700) == 0);
    free(path);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

static int resolve_item(struct pmu_event *event, const char *root, const char *item,
                        struct error *error)
{
    struct selection selection = {0};

    assert_int_equal(selection_add_list(&selection, item, error), 0);

    int result = pmu_event_resolve(event, root, &selection.selectors->event, error);

    selection_free(&selection);
    return result;
}

static void pmu_terms_follow_sysfs(void **state UNUSED)
{
    static const char *const files[][2] = {{"cs_etm"},
                                           {"cs_etm/format"},
                                           {"cs_etm/sinks"},
                                           {"cs_etm/events"},
                                           {"cs_etm/type", "9\n"},
                                           {"cs_etm/format/timestamp", "config:28\n"},
                                           {"cs_etm/format/split", "config1:0-1,8-9\n"},
                                           {"cs_etm/sinks/tmc_etr0", "0xa6509eae\n"},
                                           {"cs_etm/events/both", "split=0x3\n"}};
    static const char *const mistakes[][2] = {
        {"cs_etm/split=16/", "at most 15"},    {"cs_etm/spilt=1/", "did you mean 'split'"},
        {"cs_etm/@etr/", "it has tmc_etr0"},   {"intel_pt//", "it has cs_etm"},
        {"cs_etm/split=x/", "takes a number"}, {"cs_etm//S", "'S' is not supported"}};
    char root[] = "/tmp/weft-pmus-XXXXXX";
    struct pmu_event event;
    struct error error;

    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        put(root, files[i][0], files[i][1]);
    assert_int_equal(resolve_item(&event, root, "cs_etm/@tmc_etr0,split=0xd/u", &error), 0);
    assert_true(event.attr.type == 9 && event.attr.config == 1 << 28 &&
                event.attr.config1 == 0x301);
    assert_true(event.attr.config2 == 0xa6509eae && event.attr.exclude_kernel &&
                !event.attr.exclude_user);
    assert_int_equal(resolve_item(&event, root, "cs_etm/timestamp=0,both/", &error), 0);
    assert_true(event.attr.config == 0 && event.attr.config1 == 3);
    for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
        assert_true(resolve_item(&event, root, mistakes[i][0], &error) < 0);
        assert_non_null(strstr(error.message, mistakes[i][1]));
    }
    nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* A task ran 700 ns on CPU 0, where it held the counter for half of that, and 300 ns on CPU 1. */
static void only_time_without_a_counter_is_scaled_for(void **state UNUSED)
{
    const struct count readings[] = {
        {5, 1000, 350}, {0, 1000, 700}, {9, 1000, 300}, {0, 1000, 300}};
    struct perf_event_spec cycles = {.origin.type_id = 1}, clock = {0};
    struct perf_handle handles[ARRAY_SIZE(readings)];
    struct counters counters = {
        .count = 1, .clock = &clock, .handles = {.items = handles, .count = 4}};
    struct count counts[2];
    int ends[2];

    for (uint32_t i = 0; i < ARRAY_SIZE(readings); i++) {
        assert_int_equal(pipe(ends), 0);
        assert_int_equal(write(ends[1], &readings[i], sizeof(*readings)), sizeof(*readings));
        close(ends[1]);
        handles[i] = (struct perf_handle){ends[0], i / 2, 1, .spec = i % 2 ? &clock : &cycles};
    }
    counters_read(&counters, counts, 2);
    assert_memory_equal(counts, ((struct count[]){{5, 700, 350}, {9, 300, 300}}), sizeof(counts));
}

static void ftrace_lines(void **state UNUSED)
{
    struct ftrace_line line;

    assert_true(ftrace_line_parse(
        "       a-1 [2] b-77      (     70) [003] d.h1.    12.000034: f: x", &line));
    assert_true(line.tid == 77 && line.cpu == 3 && line.in_interrupt && line.stamp == 12000034000);
    assert_string_equal(line.body, "f: x");
    assert_true(ftrace_line_parse("          <idle>-0       [000]   991: f: x", &line));
    assert_true(!line.in_interrupt && !line.counts_time && line.stamp == 991);
    assert_false(ftrace_line_parse("#           TASK-PID     CPU#  |||||  TIMESTAMP", &line));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_come_from_the_print_format),
        cmocka_unit_test(only_a_probe_shows_its_zeros),
        cmocka_unit_test(fields_keep_their_types),
        cmocka_unit_test(fields_outside_the_event_are_left_out),
        cmocka_unit_test(unknown_print_formats_give_way_to_fields),
        cmocka_unit_test(filters_take_names),
        cmocka_unit_test(only_time_without_a_counter_is_scaled_for),
        cmocka_unit_test(aux_notices),
        cmocka_unit_test(a_sample_becomes_an_event_with_its_stack),
        cmocka_unit_test(a_wrapped_record_is_joined),
        cmocka_unit_test(a_bpf_record_is_whole_wherever_the_ring_ends),
        cmocka_unit_test(pmu_terms_follow_sysfs),
        cmocka_unit_test(ftrace_lines),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
