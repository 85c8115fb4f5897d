/* The syntax of probes, names, filters, USDT operands and x86 instruction lengths. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "support/unit.h"
#include "tracefs/probe/arguments.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/places.h"
#include "tracefs/probe/units.h"

static const char *shown(const char *string)
{
    return string ? string : "-";
}

static void points_are_taken_apart(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"f", "- - f - - 0 0"},
        {"g:e=f@fs/a.c:31", "g e f fs/a.c - 31 0"},
        {"f:31@a.c", "- - f a.c - 31 0"},
        {"f@a.c+0x10", "- - f a.c - 0 16"},
        {"f.part.0+4", "- - f.part.0 - - 0 4"},
        {"c++/a-b.cc:7", "- - - c++/a-b.cc - 7 0"},
        {"a.c;*x=f(* y", "- - - a.c *x=f(* 0 0"},
        {"e=ns::f(char const*, int):2 x", "- e ns::f(char const*, int) - - 2 0"},
        {"operator new(unsigned long) n", "- - operator new(unsigned long) - - 0 0"},
        {"ns::operator==", "- - ns::operator== - - 0 0"},
        {"\"ns::operator+\":1", "- - ns::operator+ - - 1 0"},
        {"f\\@V_1", "- - f@V_1 - - 0 0"},
    };
    struct probe_spec spec;
    struct error error;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(probe_spec_parse(&spec, cases[i][0], &error), 0);
        assert_string_equal(probe_printf(&spec.arena, "%s %s %s %s %s %d %d", shown(spec.group),
                                         shown(spec.event), shown(spec.function), shown(spec.file),
                                         shown(spec.pattern), spec.line, (int)spec.offset),
                            cases[i][1]);
        probe_spec_free(&spec);
    }
}

static void bad_syntax_is_refused(UNUSED void **state)
{
    static const char *const cases[] = {
        "",           "=f",   "1a=f", "f:",     "f:-1",    "f:99999999999", "f+x",
        "f:1%return", "a.c",  "f@",   "f;",     "%return", "f a->",         "f a[",
        "f a[]",      "f =a", "f a:", "f a:u7", "f a#",    "f a..b"};
    struct probe_spec spec;
    struct error error;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        if (probe_spec_parse(&spec, cases[i], &error) != -EINVAL)
            fail_msg("'%s' was taken", cases[i]);
        probe_spec_free(&spec);
    }
}

static void raw_definitions_come_back_unchanged(UNUSED void **state)
{
    static const char *const lines[] = {"p:probe/f _text+12 a=+0(%di):string",
                                        "r16:g/e ext4:ext4_sync_fs $retval",
                                        "p:g/e /a:b/c:0x10(0x20) s=\\\"x\""};
    struct probe_definitions list = {0};
    struct error error;

    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        assert_int_equal(probe_definitions_parse(&list, lines[i], &error), 0);

        char *line = probe_definition_format(&list.items[i]);

        assert_string_equal(line, lines[i]);
        free(line);
    }
    assert_null(list.items[1].path);
    assert_string_equal(list.items[2].path, "/a:b/c");
    assert_int_equal(probe_definitions_parse(&list, "p:a/b f\n-:probe/f", &error), -EINVAL);
    assert_false(probe_definition_is_raw("p:3 x"));
    assert_false(probe_definition_is_raw("p:e=f x"));
    assert_false(probe_definition_is_raw("read x"));
    probe_definitions_free(&list);
}

static void numbered_names_stay_within_the_limit(UNUSED void **state)
{
    struct probe_definitions list = {0}, none = {0};
    char name[MAX_EVENT_NAME + 1] = {0};
    struct error error;

    memset(name, 'n', MAX_EVENT_NAME);
    for (int i = 0; i < 12; i++)
        *ARRAY_PUSH(list.items, list.count) =
            (struct probe_definition){.group = "g", .event = name};
    assert_int_equal(probe_definitions_number(&list, &none, false, &error), -EEXIST);
    assert_int_equal(probe_definitions_number(&list, &none, true, &error), 0);
    for (size_t i = 0; i < list.count; i++) {
        assert_true(probe_name_is_valid(list.items[i].event));
        assert_ptr_equal(probe_definitions_find(&list, "g", list.items[i].event), &list.items[i]);
    }
    probe_definitions_free(&list);
}

static void names_match_clones_and_scopes(UNUSED void **state)
{
    struct error error;

    assert_true(name_matches_symbol("f", "f.constprop.0.isra.0"));
    assert_false(name_matches_symbol("f", "f.isra.0.cold"));
    assert_false(name_matches_symbol("*", "__pfx_f"));
    assert_false(name_matches_symbol("main", "main.run"));
    assert_true(name_matches_symbol("main.(*T).Run", "main.(*T).Run"));
    assert_true(name_matches_symbol("parser::feed(char const *)", "_ZNK3app6parser4feedEPKc"));
    assert_true(name_matches_symbol("larger<long>(long,long)", "_ZN3app6largerIlEET_S1_S1_"));
    assert_true(name_matches_symbol("~parser", "_ZN3app6parserD2Ev"));
    assert_false(name_matches_symbol("arser::feed", "_ZNK3app6parser4feedEPKc"));
    assert_false(name_matches_symbol("feed(int)", "_ZNK3app6parser4feedEPKc"));
    assert_true(source_paths_match("../src/net/tcp.c", "./net/tcp.c"));
    assert_false(source_paths_match("net/mptcp.c", "tcp.c"));
    assert_int_equal(name_filter_matches("a* | b* & !*x", "ax", &error), 1);
    assert_int_equal(name_filter_matches("(a* | b*) & !*x", "ax", &error), 0);
    assert_int_equal(name_filter_matches("a b", "a", &error), -EINVAL);
}

static void marker_operands_become_fetches(UNUSED void **state)
{
    static const struct {
        unsigned machine;
        const char *operand, *fetch;
    } cases[] = {
        {EM_X86_64, "-4@%edi", "%di:s32"},
        {EM_X86_64, "1@%r10b", "%r10:u8"},
        {EM_X86_64, "1@%sil", "%si:u8"},
        {EM_X86_64, "-1@%al", "%ax:s8"},
        {EM_X86_64, "8@-24(%rbp)", "-24(%bp):u64"},
        {EM_X86_64, "2@(%r8)", "+0(%r8):u16"},
        {EM_X86_64, "-4@$-5", "\\-5:s32"},
        {EM_X86_64, "8f@8(%rsp)", "+8(%sp):x64"},
        {EM_X86_64, "1@%ah", "-"},
        {EM_X86_64, "8@(%rax,%rdx,8)", "-"},
        {EM_X86_64, "8@%fs:16", "-"},
        {EM_X86_64, "8@absent(%rip)", "-"},
        {EM_AARCH64, "-4@x3", "%x3:s32"},
        {EM_AARCH64, "8@[sp, 16]", "+16(%sp):u64"},
        {EM_AARCH64, "4@[x1]", "+0(%x1):u32"},
        {EM_AARCH64, "4@7", "\\7:u32"},
    };
    struct target target = {.symbols_tried = true};
    struct probe_site site = {.target = &target, .arena = &target.arena};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *type;

        target.machine = cases[i].machine;

        const char *fetch = marker_operand_fetch(&site, cases[i].operand, &type);

        assert_string_equal(fetch ? probe_printf(site.arena, "%s:%s", fetch, type) : "-",
                            cases[i].fetch);
    }
    arena_free(&target.arena);
}

/* The C library has hand-written code for every vector extension. */
static void instruction_lengths_agree_with_objdump(UNUSED void **state)
{
#ifndef __x86_64__
    skip();
#endif
    size_t checked = 0;
    char line[512];
    Dl_info library;

    assert_true(dladdr((void *)getppid, &library));
    snprintf(line, sizeof(line), "objdump -d --insn-width=16 %s", library.dli_fname);

    FILE *listing = popen(line, "re");

    while (fgets(line, sizeof(line), listing)) {
        char *at = strstr(line, ":\t");
        uint8_t code[32] = {0};
        size_t length = 0;

        for (at = at ? at + 2 : NULL; at && *at != ' ' && *at != '\t'; at += 3)
            code[length++] = (uint8_t)strtoul(at, NULL, 16);
        /* objdump joins fwait to the instruction after it. */
        if (length && *code != 0x9b && x86_instruction_length(code, sizeof(code), true) != length)
            fail_msg("wrong length for %s", line);
        checked += length > 0;
    }
    assert_int_equal(pclose(listing), 0);
    assert_true(checked > 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(points_are_taken_apart),
        cmocka_unit_test(bad_syntax_is_refused),
        cmocka_unit_test(raw_definitions_come_back_unchanged),
        cmocka_unit_test(numbered_names_stay_within_the_limit),
        cmocka_unit_test(names_match_clones_and_scopes),
        cmocka_unit_test(marker_operands_become_fetches),
        cmocka_unit_test(instruction_lengths_agree_with_objdump),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
