/* Compiled print formats, against printf and against known texts. */
#include <stdio.h>

#include "record/chunks.h"
#include "support/unit.h"
#include "tracefs/print_format.h"

#define FIELDS                                                \
    "name: test\nID: 1\nformat:\n"                            \
    "\tfield:long wide;\toffset:0;\tsize:8;\tsigned:1;\n"     \
    "\tfield:u16 pair[2];\toffset:8;\tsize:4;\tsigned:0;\n"   \
    "\tfield:char word[4];\toffset:12;\tsize:4;\tsigned:0;\n" \
    "\tfield:__data_loc char[] text;\toffset:16;\tsize:4;\tsigned:0;\n\n"

/* Checks the text, or with NULL that the format is left to libtraceevent. */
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

    struct print_format *format = print_format_compile(source.data, source.length);

    if (!format != !wanted)
        fail_msg("%s was %s", print, format ? "compiled" : "refused");
    if (format) {
        record_begin(&record, RECORD_EVENT);
        record_add_chunk(&record, (struct chunk){.kind = CHUNK_RAW, .length = sizeof(raw)}, &raw);
        print_format_add(format, record_in(&record), &out);
        assert_string_equal(text_string(&out), wanted);
        print_format_free(format);
    }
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
    check("\"%-6s|\" \"%s\\n\", REC->word, __get_str(text)", 0, "full  |a\\nb");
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

static void what_is_unknown_is_refused(UNUSED void **state)
{
    const char *unknown[] = {
        "\"%pI4\", REC->word",  "\"%.*s\", 2, REC->word",   "\"%s\", REC->wide",
        "\"%d\", REC->absent",  "\"%d\", REC->word",        "\"%d\"",
        "\"%d\", f(REC->wide)", "\"%99999d\", REC->wide",   "\"%s\", REC->wide ? \"a\" : 1",
        "\"%d\", (REC->wide",   "\"%d\", sizeof(long) + 1", "\"%",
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
        cmocka_unit_test(what_is_unknown_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
