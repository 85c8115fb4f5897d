/* Made-up values and frames, as each of the three formats spells them. */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "format/json.h"
#include "format/perf.h"
#include "record/frames.h"
#include "support/unit.h"
#include "view/strace/log.h"

#define VALUE(of_kind, ...) (&(struct value){.kind = VALUE_##of_kind, __VA_ARGS__})
#define BYTES(literal) .bytes = (const uint8_t *)(literal), .count = sizeof(literal) - 1
#define NAMES(...)                                              \
    .constants = (const struct constant *const[]){__VA_ARGS__}, \
    .count = sizeof((const struct constant *[]){__VA_ARGS__}) / sizeof(void *)
#define NAMED(literal) .text = (literal), .text_length = sizeof(literal) - 1

static const struct constant o_wronly = {"O_WRONLY", 1, 2, false},
                             o_creat = {"O_CREAT", 0x40, 2, false},
                             o_rdonly = {"O_RDONLY", 0, 2, false}, r_ok = {"R_OK", 4, 0, false},
                             w_ok = {"W_OK", 2, 0, false}, seek_end = {"SEEK_END", 2, 5, false},
                             at_fdcwd = {"AT_FDCWD", (uint64_t)-100, 3, false};

static void expect_text(struct text *text, const char *expected)
{
    assert_string_equal(text_string(text), expected);
    text_free(text);
}

static void expect_strace(const struct value *value, struct strace_style style,
                          const char *expected)
{
    struct text text = {0};

    strace_add_value(&(struct strace_printer){.text = &text, .style = &style, .depth = 1}, value);
    expect_text(&text, expected);
}

/* strace's is with -yy. */
static void expect(const struct value *value, const char *perf, const char *strace,
                   const char *json)
{
    struct text text = {0};

    perf_add_value(&text, value, (struct perf_style){0});
    expect_text(&text, perf);
    expect_strace(value, (struct strace_style){.descriptors = ~0U}, strace);
    json_add_value(&text, value);
    expect_text(&text, json);
}

static void numbers(void **state UNUSED)
{
    expect(VALUE(SIGNED, .raw = (uint64_t)-5), "-5", "-5", "-5");
    expect(VALUE(UNSIGNED, .raw = UINT64_C(1) << 53), "9007199254740992", "9007199254740992",
           "9007199254740992");
    expect(VALUE(UNSIGNED, .raw = (UINT64_C(1) << 53) + 1), "9007199254740993", "9007199254740993",
           "\"9007199254740993\"");
    expect(VALUE(SIGNED, .raw = UINT64_C(1) << 63), "-9223372036854775808", "-9223372036854775808",
           "\"-9223372036854775808\"");
    expect(VALUE(HEX, .raw = 255), "0xff", "0xff", "255");
    expect(VALUE(ADDRESS, .raw = 0), "NULL", "NULL", "\"0x0\"");
    expect(VALUE(ADDRESS, .raw = 16, .flags = VALUE_UNREADABLE), "0x10", "0x10",
           "{\"addr\":\"0x10\"}");
    expect(VALUE(SIGNED, .raw = 7, .flags = VALUE_INDIRECT), "7", "[7]", "7");
    expect(VALUE(DEVICE, .raw = UINT64_C(254) << 32), "254:0", "makedev(0xfe, 0)",
           "{\"major\":254,\"minor\":0}");
    expect(VALUE(PORT, .raw = 80), "80", "htons(80)", "80");
    expect(VALUE(IP_ADDRESS, BYTES("\177\0\0\1")), "127.0.0.1", "inet_addr(\"127.0.0.1\")",
           "\"127.0.0.1\"");
    expect(VALUE(SIGNAL, .raw = 15), "TERM", "SIGTERM", "\"SIGTERM\"");
    expect(VALUE(SIGNAL, .raw = 77), "77", "77", "77");
    expect(VALUE(SIGNAL_SET, .raw = 0x10002), "[INT, CHLD]", "[INT CHLD]",
           "[\"SIGINT\",\"SIGCHLD\"]");
    expect_strace(VALUE(SIGNAL_SET, .raw = ~UINT64_C(0x180000000)), (struct strace_style){0},
                  "~[RTMIN RT_1]");
}

static void constants(void **state UNUSED)
{
    const struct value *flags = VALUE(CONSTANTS, .raw = 0x80000041, .flags = VALUE_IS_FLAGS,
                                      NAMES(&o_creat, &o_wronly), .unnamed = 0x80000000);
    const struct value *unknown = VALUE(CONSTANTS, .raw = 77, .unnamed = 77, .family = "SEEK_");
    const struct value *mode = VALUE(MODE, .raw = S_IFREG | 04755);
    const struct strace_style raw = {.constants = CONSTANTS_RAW};
    const struct strace_style both = {.constants = CONSTANTS_BOTH};

    expect(flags, "WRONLY|CREAT|0x80000000", "O_CREAT|O_WRONLY|0x80000000",
           "[\"O_CREAT\",\"O_WRONLY\",\"0x80000000\"]");
    expect_strace(flags, raw, "0x80000041");
    expect_strace(flags, both, "0x80000041 /* O_CREAT|O_WRONLY|0x80000000 */");
    expect(VALUE(CONSTANTS, .flags = VALUE_IS_FLAGS, .family = "O_"), "0", "0", "[]");
    expect(VALUE(CONSTANTS, .raw = 6, .flags = VALUE_IS_FLAGS, NAMES(&r_ok, &w_ok)), "RW",
           "R_OK|W_OK", "[\"R_OK\",\"W_OK\"]");
    expect(VALUE(CONSTANTS, .raw = 2, NAMES(&seek_end)), "END", "SEEK_END", "\"SEEK_END\"");
    expect(unknown, "0x4d", "0x4d /* SEEK_??? */", "77");
    expect_strace(unknown, raw, "0x4d");
    expect_strace(unknown, both, "0x4d /* SEEK_??? */");
    expect(mode, "REG|04755", "S_IFREG|S_ISUID|0755", "[\"S_IFREG\",\"04755\"]");
    expect_strace(mode, both, "0104755 /* S_IFREG|S_ISUID|0755 */");
    expect(VALUE(MODE, .raw = 0666), "IRUGO|IWUGO", "0666", "[\"0666\"]");
    expect(VALUE(MODE, .raw = 4), "IROTH", "004", "[\"04\"]");
    expect(VALUE(MODE, .raw = 0), "0", "000", "[\"0\"]");
}

static void strings(void **state UNUSED)
{
    const struct value *mixed = VALUE(STRING, BYTES("a\t\1"));

    expect(VALUE(PATH, BYTES("/a/b-c_d.e+@=~9")), "/a/b-c_d.e+@=~9", "\"/a/b-c_d.e+@=~9\"",
           "\"/a/b-c_d.e+@=~9\"");
    expect(VALUE(PATH, BYTES("./a")), "./a", "\"./a\"", "\"./a\"");
    expect(VALUE(PATH, BYTES("../a")), "\"../a\"", "\"../a\"", "\"../a\"");
    expect(VALUE(PATH, BYTES("/a,b")), "\"/a,b\"", "\"/a,b\"", "\"/a,b\"");
    expect(VALUE(STRING, BYTES("/a")), "\"/a\"", "\"/a\"", "\"/a\"");
    expect(VALUE(PATH, BYTES("/a"), .flags = VALUE_CUT), "\"/a\"...", "\"/a\"...",
           "{\"value\":\"/a\",\"truncated\":true}");
    expect(VALUE(STRING, BYTES("\303\251\"\033")), "\"\303\251\\\"\\33\"", "\"\\303\\251\\\"\\33\"",
           "\"\303\251\\\"\\u001b\"");
    expect(VALUE(STRING, BYTES("\302\233")), "\"\\302\\233\"", "\"\\302\\233\"", "\"\\u009b\"");
    expect(VALUE(STRING, BYTES("a\303"), .flags = VALUE_CUT), "\"a\\303\"...", "\"a\\303\"...",
           "{\"hex\":\"61c3\",\"truncated\":true}");
    expect(VALUE(STRING, BYTES("ab"), .flags = VALUE_BINARY), "\"ab\"", "\"\\x61\\x62\"",
           "{\"hex\":\"6162\"}");
    expect_strace(VALUE(STRING, BYTES("\0017\0018")), (struct strace_style){0}, "\"\\0017\\18\"");
    expect_strace(mixed, (struct strace_style){.hex = HEX_BINARY_STRINGS}, "\"\\x61\\x09\\x01\"");
    expect_strace(mixed, (struct strace_style){.hex = HEX_ESCAPES}, "\"a\\t\\x01\"");
}

static void expect_descriptor(struct decoded_descriptor descriptor, const char *perf,
                              const char *strace, const char *json)
{
    expect(VALUE(DESCRIPTOR, .raw = 3, .descriptor = &descriptor), perf, strace, json);
}

static void descriptors(void **state UNUSED)
{
    const struct socket_info listening = {"TCP", AF_INET, .local_port = 80,
                                          .local_address = {127, 0, 0, 1}};
    const struct socket_info connected = {"UDPv6",           AF_INET6,
                                          .local_port = 5,   .local_address = {[15] = 1},
                                          .remote_port = 53, .remote_address = {[15] = 1}};
    const struct socket_info local = {"UNIX-STREAM", AF_UNIX, .peer = 8};

    expect(VALUE(DESCRIPTOR, .raw = (uint64_t)-100, NAMES(&at_fdcwd)), "CWD", "AT_FDCWD",
           "{\"fd\":-100,\"name\":\"AT_FDCWD\"}");
    expect(VALUE(DESCRIPTOR, .raw = (uint64_t)-1), "-1", "-1", "{\"fd\":-1}");
    expect_descriptor((struct decoded_descriptor){{.flags = DESCRIPTOR_DELETED}, NAMED("/a>\n")},
                      "3</a\\076\\n (deleted)>", "3</a\\76\\n>(deleted)",
                      "{\"fd\":3,\"name\":\"/a>\\n (deleted)\"}");
    expect_descriptor((struct decoded_descriptor){NAMED("/\377")}, "3</\\377>", "3</\\377>",
                      "{\"fd\":3,\"name\":{\"hex\":\"2fff\"}}");
    expect_descriptor(
        (struct decoded_descriptor){{.mode = S_IFCHR, .device_major = 1, .device_minor = 3},
                                    NAMED("/n")},
        "3</n>", "3</n<char 1:3>>", "{\"fd\":3,\"name\":\"/n\"}");
    expect_descriptor((struct decoded_descriptor){.info = {DESCRIPTOR_PIPE, .inode = 1234}},
                      "3<pipe:1234>", "3<pipe:[1234]>", "{\"fd\":3,\"name\":\"pipe:1234\"}");
    expect_descriptor(
        (struct decoded_descriptor){{DESCRIPTOR_SOCKET, .inode = 7}, .socket = &listening},
        "3<TCP:127.0.0.1:80>", "3<TCP:[127.0.0.1:80]>", "{\"fd\":3,\"name\":\"TCP:127.0.0.1:80\"}");
    expect_descriptor(
        (struct decoded_descriptor){{DESCRIPTOR_SOCKET, .inode = 7}, .socket = &connected},
        "3<UDPv6:[::1]:5->[::1]:53>", "3<UDPv6:[[::1]:5->[::1]:53]>",
        "{\"fd\":3,\"name\":\"UDPv6:[::1]:5->[::1]:53\"}");
    expect_descriptor(
        (struct decoded_descriptor){{DESCRIPTOR_SOCKET, .inode = 7}, &local, NAMED("\0ab")},
        "3<UNIX-STREAM:@ab>", "3<UNIX-STREAM:[7->8,@\"ab\"]>",
        "{\"fd\":3,\"name\":\"UNIX-STREAM:@ab\"}");
}

static void compounds(void **state UNUSED)
{
    struct value *size = VALUE(UNSIGNED, .name = "st_size", .raw = 0);
    struct value *mode = VALUE(MODE, .name = "st_mode", .raw = S_IFDIR | 0755, .next = size);
    struct value *pair = VALUE(SIGNED, .raw = 128, .flags = VALUE_INDIRECT,
                               .next = VALUE(SIGNED, .raw = 16, .flags = VALUE_INDIRECT));
    struct value *fraction = VALUE(SIGNED, .name = "tv_nsec", .raw = 5);

    expect(VALUE(STRUCT, .children = mode, .flags = VALUE_CUT), "{mode: DIR|0755, size: 0, ...}",
           "{st_mode=S_IFDIR|0755, st_size=0, ...}",
           "{\"st_mode\":[\"S_IFDIR\",\"0755\"],\"st_size\":0}");
    expect(VALUE(CHANGE, .children = pair), "128 => 16", "[128 => 16]",
           "{\"before\":128,\"after\":16}");
    expect(VALUE(ARRAY, .flags = VALUE_CUT), "[...]", "[...]", "{\"value\":[],\"truncated\":true}");
    expect(VALUE(ARRAY, .children = VALUE(SIGNED, .raw = 1), .flags = VALUE_CUT | VALUE_UNREADABLE,
                 .unnamed = 0x1000),
           "[1, ...<unreadable 0x1000>]", "[1, ... /* 0x1000 */]",
           "{\"value\":[1],\"truncated\":true,\"unreadable\":\"0x1000\"}");
    setenv("TZ", "UTC", 1);
    expect(VALUE(STRUCT, .flags = VALUE_IS_DATE,
                 .children = VALUE(SIGNED, .name = "tv_sec", .raw = 60, .next = fraction)),
           "{tv_sec: 60, tv_nsec: 5}",
           "{tv_sec=60, tv_nsec=5} /* 1970-01-01T00:01:00.000000005+0000 */",
           "{\"tv_sec\":60,\"tv_nsec\":5}");
}

static void expect_fields(const struct value *first, enum perf_part part, struct perf_style style,
                          const char *expected)
{
    struct text text = {0};

    perf_add_fields(&text, first, part, style);
    expect_text(&text, expected);
}

static void argument_lists(void **state UNUSED)
{
    struct value *unwritten = VALUE(ADDRESS, .name = "rest", .raw = 8, .flags = VALUE_AT_EXIT);
    struct value *buffer =
        VALUE(STRING, .name = "buf", BYTES(""), .flags = VALUE_AT_EXIT, .next = unwritten);
    struct value *flags = VALUE(CONSTANTS, .name = "flags", NAMES(&o_rdonly), .next = buffer);
    struct value *first =
        VALUE(DESCRIPTOR, .name = "fd", .next = VALUE(UNSIGNED, .name = "pos\033", .next = flags));

    expect_fields(first, PERF_ALL, (struct perf_style){0},
                  "fd: 0, flags: RDONLY, buf: \"\", rest: 0x8");
    expect_fields(first, PERF_INPUTS, (struct perf_style){.show_zeros = true, .show_prefix = true},
                  "fd: 0, pos\\33: 0, flags: O_RDONLY");
    expect_fields(first, PERF_OUTPUTS, (struct perf_style){0}, "fd: 0, buf: \"\"");
}

static const struct chunk *pack(struct text *record, const struct frame *frames, size_t count)
{
    struct text packed = {0};

    for (size_t i = 0; i < count; i++)
        frame_pack(&packed, &frames[i]);
    record_begin(record, RECORD_EVENT);
    record_add_chunk(
        record,
        (struct chunk){CHUNK_FRAMES, .status = CHUNK_CUT, .length = (uint32_t)packed.length},
        packed.data);
    text_free(&packed);
    return record_find_chunk(record_in(record), CHUNK_FRAMES);
}

#define INDENT "                                       "

static void stacks(void **state UNUSED)
{
    const struct frame frames[] = {
        {0xf1, 0x1b, .symbol = "icmp_rcv", .flags = FRAME_KERNEL},
        {0xf2, .symbol = "sync", .dso = "ext4", .flags = FRAME_KERNEL},
        {0x13, .symbol = "in\033", .dso = "/a", .file = "a.c", .line = 7, .flags = FRAME_INLINED},
        {0x14, .dso_address = 0x401000, .file_offset = 0x1000, .dso = "/a"},
    };
    struct text record = {0};
    struct text text = {0};
    const struct chunk *chunk = pack(&record, frames, ARRAY_SIZE(frames));

    perf_add_frames(&text, chunk);
    expect_text(&text, INDENT "icmp_rcv\n" INDENT "sync ([ext4])\n" INDENT
                              "in\\33 (inlined) a.c:7\n" INDENT "/a+0x401000\n" INDENT
                              "... (stack cut)\n");
    strace_print_frames(&text, chunk);
    expect_text(&text, " > [kernel](icmp_rcv+0x1b) [0xf1]\n"
                       " > [ext4](sync+0x0) [0xf2]\n"
                       " > /a(in\\33+0x0) [0] (inlined) a.c:7\n"
                       " > /a() [0x1000]\n"
                       " > ... (stack cut)\n");
    json_add_stack(&text, chunk);
    expect_text(
        &text,
        "\"stack\":[{\"addr\":\"0xf1\",\"symbol\":\"icmp_rcv\",\"offset\":27,\"kernel\":true},"
        "{\"addr\":\"0xf2\",\"symbol\":\"sync\",\"offset\":0,\"dso\":\"ext4\","
        "\"kernel\":true},"
        "{\"addr\":\"0x13\",\"symbol\":\"in\\u001b\",\"offset\":0,\"dso\":\"/a\","
        "\"dso_addr\":\"0x0\",\"file\":\"a.c\",\"line\":7,\"inlined\":true},"
        "{\"addr\":\"0x14\",\"dso\":\"/a\",\"dso_addr\":\"0x401000\"}],\"stack_truncated\":true");
    text_free(&record);
}

static void faults(void **state UNUSED)
{
    const struct frame code = {0x11, 1, .symbol = "main", .dso = "/a"};
    const struct frame data = {0x7010, .file_offset = 0x10, .dso = "/b", .flags = FRAME_DATA};
    struct text records[2] = {0};
    struct text text = {0};
    struct value *address =
        VALUE(ADDRESS, .name = "address", .raw = 0x7010, .symbol = pack(&records[0], &data, 1));
    struct value *ip = VALUE(ADDRESS, .name = "ip", .raw = 0x11, .next = address,
                             .symbol = pack(&records[1], &code, 1));

    perf_add_fault(&text, "majfault", ip, false);
    expect_text(&text, "majfault [main+0x1] => /b@0x10 (d.)");
    ip->symbol = address->symbol = NULL;
    perf_add_fault(&text, "minfault", ip, true);
    expect_text(&text, "minfault [0x11] => 0x7010 (?k)");
    text_free(&records[0]);
    text_free(&records[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers),   cmocka_unit_test(constants),
        cmocka_unit_test(strings),   cmocka_unit_test(descriptors),
        cmocka_unit_test(compounds), cmocka_unit_test(argument_lists),
        cmocka_unit_test(stacks),    cmocka_unit_test(faults),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
