/* Print formats, against printf and against known texts. */
#include <stdio.h>

#include "record/chunks.h"
#include "support/unit.h"
#include "tracefs/print.h"

#define FIELDS                                                \
    "name: test\nID: 1\nformat:\n"                            \
    "\tfield:long wide;\toffset:0;\tsize:8;\tsigned:1;\n"     \
    "\tfield:u16 pair[2];\toffset:8;\tsize:4;\tsigned:0;\n"   \
    "\tfield:char word[4];\toffset:12;\tsize:4;\tsigned:0;\n" \
    "\tfield:__data_loc char[] text;\toffset:16;\tsize:4;\tsigned:0;\n\n"

/* Checks the text, or with NULL that the format cannot be printed. */
static void check(const char *print, int64_t wide, const char *wanted)
{
    struct {
        int64_t wide;
        uint16_t pair[2];
        char word[4];
        uint32_t place;
        char text[4];
    } raw = {wide, {7, 300}, {'f', 'u', 'l', 'l'}, 4 << 16 | 20, "a\nb"};
    struct text source = {0};
    struct text record = {0};
    struct text out = {0};

    text_printf(&source, FIELDS "print fmt: %s\n", print);

    struct event_format *format = event_format_parse(source.data, source.length);

    record_begin(&record, RECORD_EVENT);
    record_add_chunk(&record, (struct chunk){.kind = CHUNK_RAW, .length = sizeof(raw)}, &raw);
    if (event_format_print(format, record_in(&record), &out) != !!wanted)
        fail_msg("%s was %s", print, wanted ? "refused" : "printed");
    assert_string_equal(text_string(&out), wanted ?: "");
    event_format_free(format);
    text_free(&source);
    text_free(&record);
    text_free(&out);
}

#define CHECK_AS_PRINTF(pattern, type, value)                     \
    do {                                                          \
        snprintf(wanted, sizeof(wanted), pattern, (type)(value)); \
        check("\"" pattern "\", REC->wide", value, wanted);       \
    } while (0)

static void conversions_are_those_of_printf(UNUSED void **state)
{
    const int64_t values[] = {0, 1, -1, -42, 255, 0x8000, 0x123456789, INT64_MIN, INT64_MAX};
    char wanted[64];

    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        CHECK_AS_PRINTF("%d%%", int, values[i]);
        CHECK_AS_PRINTF("[%05d]", int, values[i]);
        CHECK_AS_PRINTF("[%-7u]", unsigned, values[i]);
        CHECK_AS_PRINTF("%12ld", long, values[i]);
        CHECK_AS_PRINTF("%llu", unsigned long long, values[i]);
        CHECK_AS_PRINTF("%hd", short, values[i]);
        CHECK_AS_PRINTF("%hhx", unsigned char, values[i]);
        CHECK_AS_PRINTF("%#010x", unsigned, values[i]);
        CHECK_AS_PRINTF("%016zx", size_t, values[i]);
        CHECK_AS_PRINTF("%#o", unsigned, values[i]);
        CHECK_AS_PRINTF("%#lX", long, values[i]);
        CHECK_AS_PRINTF("%8.3d", int, values[i]);
        CHECK_AS_PRINTF("%p", void *, values[i]);
    }
}

static void expressions(UNUSED void **state)
{
    check("\"%d\", 1 + 2 * 3 << 1 | 1", 0, "15");
    check("\"%d\", REC->wide - 3 - 2", 10, "5");
    check("\"%d %d\", REC->wide >= 10 && REC->wide != 11, !REC->wide || REC->wide <= 9", 10, "1 0");
    check("\"%u,%u\", ((unsigned int) ((REC->wide) >> 20)), REC->wide & ((1U << 20) - 1)",
          8 << 20 | 3, "8,3");
    check("\"%ld %ld\", (u8)REC->wide, (unsigned long)REC->wide", 257, "1 257");
    check("\"%d %d %d\", REC->pair[1], REC->pair[REC->wide], REC->pair[0] / 0", 2, "300 0 0");
    check("\"%c\", REC->wide ? REC->wide == 1 ? 'a' : 'b' : 'c'", 2, "b");
    check("\"%-6s|\" \"%s\\n\", REC->word, __get_str(text)", 0, "full  |a\nb");
    check("\"%pS\", (void *)REC->wide", 0x1000, "0x1000");
}

static void tables(UNUSED void **state)
{
    const char *flags =
        "\"%s\", __print_flags(REC->wide, \"|\", {3, \"AB\"}, {1, \"A\"}, {NAME, \"?\"}, "
        "{(1UL << 2), \"C\"}, {0, ((void *)0)})";
    const char *symbolic = "\"%s\", __print_symbolic(REC->wide, { 0, \"no\" }, { -1, \"minus\" })";

    check(flags, 7, "AB|C");
    check(flags, 0x11, "A|0x10");
    check(flags, 0, "");
    check(symbolic, -1, "minus");
    check(symbolic, 5, "0x5");
}

static void arrays_and_addresses(UNUSED void **state)
{
    check("\"%pI4 %pi4\", REC->word, REC->pair", 0, "102.117.108.108 007.000.044.001");
    check("\"%pM %pI6c\", &REC->wide, REC->wide", 0x060504030201,
          "01:02:03:04:05:06 102:304:506::");
    check("\"%pISpc\", REC->wide", 0x0100007f50000002, "127.0.0.1:80");
    check("\"%pU\", REC->word", 0, "66756c6c-0000-0000-0000-000000000000");
    check("\"%.*s|%.1s\", REC->wide, REC->word, REC->wide ? __get_str(text) : ((void *)0)", 2,
          "fu|a");
    check("\"%s\", __print_hex(REC->word, REC->wide)", 1000, "66 75 6c 6c");
    check("\"%s\", __print_array(REC->pair, __get_dynamic_array_len(text) / 2, sizeof(u16))", 0,
          "7 300");
    check("\"%s %s\", __get_cpumask(wide), __get_bitmask(wide)", 0x1000000f5,
          "0,2,4-7,32 00000001,000000f5");
}

static void what_is_unknown_is_refused(UNUSED void **state)
{
    const char *unknown[] = {
        "\"%pV\", REC->word",   "\"%*d\", 2, REC->wide",       "\"%s\", REC->wide + 1",
        "\"%d\", REC->absent",  "\"%d\", REC->word",           "\"%d\"",
        "\"%d\", f(REC->wide)", "\"%99999d\", REC->wide",      "\"%s\", REC->wide ? \"a\" : 1",
        "\"%d\", (REC->wide",   "\"%d\", sizeof(struct page)", "\"%",
    };

    for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
        check(unknown[i], 0, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversions_are_those_of_printf),
        cmocka_unit_test(expressions),
        cmocka_unit_test(tables),
        cmocka_unit_test(arrays_and_addresses),
        cmocka_unit_test(what_is_unknown_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
