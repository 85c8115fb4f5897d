#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/map.h"
#include "base/parse.h"
#include "record/latency.h"
#include "support/unit.h"

static uint64_t random_number(unsigned *seed)
{
    uint64_t bits =
        (uint64_t)rand_r(seed) << 42 ^ (uint64_t)rand_r(seed) << 21 ^ (uint64_t)rand_r(seed);

    return bits >> rand_r(seed) % 64;
}

static void numbers_are_spelled_as_printf_does(UNUSED void **state)
{
    unsigned seed = 1;
    struct text text = {0};
    char expected[160];

    for (int i = 0; i < 20000; i++) {
        uint64_t number = random_number(&seed);

        text.length = 0;
        text_add_unsigned(&text, number);
        text_add_signed(&text, (int64_t)(0 - number));
        text_add_hex(&text, number);
        text_add_octal(&text, number);
        text_add_padded(&text, number, 7, ' ');
        snprintf(expected, sizeof(expected),
                 "%" PRIu64 "%" PRId64 "%#" PRIx64 "%#" PRIo64 "%7" PRIu64, number,
                 (int64_t)(0 - number), number, number, number);
        assert_string_equal(text_string(&text), expected);
    }
    text_free(&text);
}

static void words_of_any_length_are_added_whole(UNUSED void **state)
{
    const char *alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct text text = {0};

    for (const char *word = alphabet + strlen(alphabet); word >= alphabet; word--) {
        text.length = 0;
        text_add_word(&text, word);
        assert_string_equal(text_string(&text), word);
    }
    text_free(&text);
}

/* Strings are checked a word at a time, so every byte is tried at every place. */
static void no_special_byte_hides_among_plain_ones(UNUSED void **state)
{
    struct text text = {0};

    for (size_t length = 1; length < 20; length++) {
        for (size_t place = 0; place < length; place++) {
            for (int byte = 0; byte <= UINT8_MAX; byte++) {
                char bytes[20];
                bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';

                memset(bytes, place % 2 ? ' ' : '~', sizeof(bytes));
                bytes[place] = (char)byte;
                text.length = 0;
                escape_quoted(&text, bytes, length);
                assert_int_equal(text.length == length + 2, is_plain);
                assert_int_equal(is_plain_between_brackets(bytes, length),
                                 is_plain && byte != '<' && byte != '>');
            }
        }
    }
    text_free(&text);
}

static void a_duration_lies_in_its_bucket(UNUSED void **state)
{
    unsigned seed = 2;

    for (int i = 0; i < 20000; i++) {
        uint64_t duration = random_number(&seed) >> 1;
        uint32_t bucket = latency_bucket(duration);

        assert_in_range(duration, latency_bucket_start(bucket),
                        latency_bucket_start(bucket + 1) - 1);
    }
}

static void a_map_agrees_with_an_array(UNUSED void **state)
{
    unsigned seed = 3;
    void *model[500] = {0};
    struct map map = {0};

    for (int i = 0; i < 50000; i++) {
        size_t key = (size_t)rand_r(&seed) % ARRAY_SIZE(model);
        void *value = rand_r(&seed) % 2 ? &model[(size_t)i % ARRAY_SIZE(model)] : NULL;

        assert_ptr_equal(map_get(&map, key << 20), model[key]);
        assert_ptr_equal(value ? map_put(&map, key << 20, value) : map_remove(&map, key << 20),
                         model[key]);
        model[key] = value;
    }
    map_free(&map, NULL);
}

static void nothing_that_steers_a_terminal_gets_through(UNUSED void **state)
{
    const char hostile[] = "\x1b[2J\r\xc2\x9b\xe2\x80\xae\xff\"caf\xc3\xa9";
    struct text text = {0};

    escape_quoted(&text, hostile, sizeof(hostile) - 1);
    for (size_t i = 0; i + strlen("\xc3\xa9\"") < text.length; i++)
        assert_in_range((uint8_t)text.data[i], ' ', '~');
    assert_non_null(strstr(text_string(&text), "\\\"caf\xc3\xa9\""));
    text_free(&text);
}

static void numbers_are_taken_whole_or_not_at_all(UNUSED void **state)
{
    const char *const wrong[] = {"",   ",",   "1 1", "-1",  "1x",
                                 "0x", "1,5", "1,k", "inf", "18446744073709551616"};
    uint64_t number;

    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
        assert_false(parse_unsigned(wrong[i], &number));
        assert_false(parse_size(wrong[i], 1, &number));
        assert_false(parse_count(wrong[i], &number));
        assert_false(parse_duration(wrong[i], NS_PER_MS, &number));
    }
    assert_true(parse_size("3M", 4096, &number) && number == 3 << 20);
    assert_true(parse_size("3", 4096, &number) && number == 12288);
    assert_true(parse_size(" 1.5 GiB\r", 1, &number) && number == 3U << 29);
    assert_true(parse_count("18446744073709551615", &number) && number == UINT64_MAX);
    assert_true(parse_count("2.5k,", &number) && number == 2500);
    assert_true(parse_duration("0.25", NS_PER_MS, &number) && number == 250000);
    assert_true(parse_duration("12\u00b5s", NS_PER_MS, &number) && number == 12000);
    assert_true(parse_duration("8123456.123456789", NS_PER_SECOND, &number) &&
                number == 8123456123456789);
    assert_false(parse_count("1.000", &number) || parse_unsigned(" 1", &number));
}

static void a_lease_does_not_hold_up_an_open(UNUSED void **state)
{
    char path[] = "/tmp/weft-lease-XXXXXX";
    int holder = mkstemp(path);

    signal(SIGIO, SIG_IGN);

    bool has_lease = fcntl(holder, F_SETLEASE, F_WRLCK) == 0;
    int result = has_lease ? file_open_regular(AT_FDCWD, path) : 0;

    close(holder);
    unlink(path);
    if (!has_lease)
        skip();
    assert_int_equal(result, -EWOULDBLOCK);
}

static void a_byte_is_escaped_at_every_place(void **state UNUSED)
{
    static const char *const escapes[] = {"\\n", "\\\"", "\\\\", "\\177", "\\377"};
    char plain[50], bytes[sizeof(plain)], expected[2 * sizeof(plain)];
    struct text text = {0};

    memset(plain, 'x', sizeof(plain));
    for (int length = 1; length <= (int)sizeof(plain); length++) {
        for (int place = 0; place < length * (int)ARRAY_SIZE(escapes); place++) {
            int at = place % length, kind = place / length;

            memcpy(bytes, plain, sizeof(plain));
            bytes[at] = "\n\"\\\177\377"[kind];
            snprintf(expected, sizeof(expected), "\"%.*s%s%.*s\"", at, plain, escapes[kind],
                     length - at - 1, plain);
            text.length = 0;
            escape_quoted(&text, bytes, (size_t)length);
            assert_string_equal(text_string(&text), expected);
        }
    }
    text_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_byte_is_escaped_at_every_place),
        cmocka_unit_test(numbers_are_spelled_as_printf_does),
        cmocka_unit_test(words_of_any_length_are_added_whole),
        cmocka_unit_test(no_special_byte_hides_among_plain_ones),
        cmocka_unit_test(a_duration_lies_in_its_bucket),
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(nothing_that_steers_a_terminal_gets_through),
        cmocka_unit_test(numbers_are_taken_whole_or_not_at_all),
        cmocka_unit_test(a_lease_does_not_hold_up_an_open),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
