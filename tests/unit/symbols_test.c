/* Reading ELF files, unwind rules, kallsyms, JIT maps and mangled names. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/alloc.h"
#include "debuginfo/demangle.h"
#include "debuginfo/dso/dso.h"
#include "debuginfo/kallsyms.h"
#include "debuginfo/resolver/perf_map.h"
#include "support/unit.h"

enum {
    STACK = 0x70000000
};

static struct elf_file *open_libc(void)
{
    struct error error;
    Dl_info info;

    assert_true(dladdr((void *)getppid, &info));
    return elf_file_open(info.dli_fname, &error);
}

/* Where a rule finds a register, as a number that can be compared. */
static int64_t spot(const struct unwind_rule *rule, uint8_t target)
{
    for (size_t i = 0; i < rule->count; i++) {
        struct recovery found = rule->registers[i];

        if (found.target != target)
            continue;
        if (found.base == SLOT_CFA && rule->cfa.way == RECOVER_VALUE) {
            found.base = rule->cfa.base;
            found.offset += rule->cfa.offset + rule->cfa_addend;
        }
        return found.offset * 1024L + found.base * 4L + found.way;
    }
    return -1;
}

/* Steps by libunwind over a stack in which each word, and each register, points into that stack. */
static struct unwind_cursor step_over_pattern(const struct elf_file *file,
                                              const struct cfi_table *table, uint32_t fde,
                                              uint64_t address)
{
    struct {
        struct chunk header;
        uint64_t words[4096];
    } stack = {.header = {.length = sizeof(stack.words), .address = STACK - 1024}};
    struct unwind_cursor cursor = {arch_of_file(file), UINT32_MAX, .stack = &stack.header};

    for (size_t i = 0; i < ARRAY_SIZE(stack.words); i++)
        stack.words[i] = stack.header.address + 8 * i;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        cursor.slots[i] = STACK;
    if (!libunwind_step(&cursor, table, fde, address, 1 << 20))
        cursor.slots[SLOT_IP] = 0;
    cursor.stack = NULL;
    return cursor;
}

static void libunwind_and_libdw_agree_on_libc(UNUSED void **state)
{
    struct elf_file *libc = open_libc();
    const struct unwind_arch *arch = arch_of_file(libc);
    struct cfi_table table = {0};
    struct unwind_rule rule;
    size_t compared = 0;
    GElf_Shdr text;

    cfi_open_eh_frame(&table, libc);
    assert_non_null(elf_file_section(libc, ".text", &text));
    for (uint64_t address = text.sh_addr; address < text.sh_addr + text.sh_size; address += 499) {
        uint32_t fde = (uint32_t)cfi_plain_fde_at(&table, address, arch->register_count);
        Dwarf_Frame *unchecked = NULL;

        rule_from_cfi(arch, &table, address, &rule);
        assert_int_equal(rule.kind != RULE_NONE,
                         dwarf_cfi_addrframe(table.cfi, address, &unchecked) == 0);
        free(unchecked);
        if (!fde || rule.kind != RULE_CALL || rule.fde || rule.cfa.way != RECOVER_VALUE ||
            rule.cfa.offset <= 0 || rule.cfa.offset > 16384 ||
            spot(&rule, SLOT_IP) % 4 != RECOVER_LOAD)
            continue;

        struct unwind_cursor caller = step_over_pattern(libc, &table, fde, address);

        compared++;
        assert_int_equal(caller.slots[arch->stack_pointer], STACK + rule.cfa.offset);
        assert_int_equal(caller.slots[SLOT_IP], STACK + spot(&rule, SLOT_IP) / 1024);
    }
    assert_true(compared > 100);
    cfi_close(&table);
    elf_file_close(libc);
}

/* Builds a library from assembly, or skips the test. */
static struct elf_file *assemble(const char *target, const char *code)
{
    char path[] = "/tmp/weft-test-XXXXXX";
    struct error error;

    close(mkstemp(path));

    char *command =
        xasprintf("echo '.globl go; go: %s' | clang --target=%s-linux-gnu -xassembler - "
                  "-nostdlib -shared -fuse-ld=lld -Wl,-e,go -o %s",
                  code, target, path);
    struct elf_file *file = system(command) == 0 ? elf_file_open(path, &error) : NULL;

    free(command);
    unlink(path);
    if (!file)
        skip();
    return file;
}

static void aarch64_code_has_rules(UNUSED void **state)
{
    struct dso_settings settings = {0};
    struct dso dso = {.settings = &settings};

    dso_load(&dso,
             assemble("aarch64", ".cfi_startproc; hint 25; .cfi_negate_ra_state; "
                                 "stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32; "
                                 ".cfi_offset 29, -32; .cfi_offset 30, -24; blr x1; ret; "
                                 ".cfi_endproc; nop; mov x8, 139; svc 0"),
             NULL);

    uint64_t start = dso.file->header.e_entry;

    assert_int_equal(spot(dso_rule(&dso, start), SLOT_IP), 30 * 4 + RECOVER_VALUE);
    assert_int_equal(spot(dso_rule(&dso, start + 11), SLOT_IP), 8 * 1024 + 31 * 4 + RECOVER_LOAD);
    assert_true(dso_can_return_after(&dso, start + 11));
    assert_false(dso_can_return_after(&dso, start + 7));
    assert_true(dso_is_signal_return(&dso, start + 19));
    assert_int_equal(spot(dso_rule(&dso, start + 19), SLOT_IP), 568 * 1024 + 31 * 4 + RECOVER_LOAD);
    dso_unload(&dso);
}

static void expressions_are_followed_unless_they_could_do_harm(UNUSED void **state)
{
    /* The PLT's; then the most negative number divided by -1; then an endless loop. */
    struct elf_file *file = assemble(
        "x86_64", ".cfi_startproc; .cfi_escape 15, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, "
                  "0x33, 0x24, 0x22; .fill 16; .cfi_endproc; .cfi_startproc; "
                  ".cfi_escape 15, 12, 14, 0, 0, 0, 0, 0, 0, 0, 0x80, 9, 0xff, 0x1b; nop; "
                  ".cfi_endproc; .cfi_startproc; .cfi_escape 15, 3, 0x2f, 0xfd, 0xff; nop; "
                  ".cfi_endproc");
    struct cfi_table table = {0};
    uint64_t start = file->header.e_entry;
    struct unwind_rule rule;

    cfi_open_eh_frame(&table, file);
    for (uint64_t address = start + 16; address < start + 18; address++) {
        rule_from_cfi(arch_of_file(file), &table, address, &rule);
        assert_int_equal(rule.kind, RULE_NONE);
    }
#ifdef __x86_64__
    for (uint64_t address = start; address < start + 16; address++) {
        rule_from_cfi(arch_of_file(file), &table, address, &rule);
        assert_int_equal(step_over_pattern(file, &table, rule.fde, address).slots[SLOT_IP],
                         STACK + (address % 16 >= 11 ? 8 : 0));
    }
#endif
    cfi_close(&table);
    elf_file_close(file);
}

static void greedy_entries_are_not_run(UNUSED void **state)
{
    static const char *const bodies[] = {".cfi_undefined 255", ".cfi_undefined 9999999",
                                         ".rept 65; .cfi_remember_state; .endr"};

    for (size_t i = 0; i < 2 * ARRAY_SIZE(bodies); i++) {
        char *code = xasprintf(".cfi_sections %s; .cfi_startproc; %s; nop; .cfi_endproc",
                               i % 2 ? ".debug_frame" : ".eh_frame", bodies[i / 2]);
        struct elf_file *file = assemble("x86_64", code);
        Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
        struct cfi_table table = {0};

        if (i % 2)
            cfi_open_debug_frame(&table, dwarf);
        else
            cfi_open_eh_frame(&table, file);

        Dwarf_Frame *frame = cfi_frame_at(&table, file->header.e_entry);

        assert_int_equal(frame != NULL, i < 2);
        free(frame);
        cfi_close(&table);
        dwarf_end(dwarf);
        elf_file_close(file);
        free(code);
    }
}

static int copy_libc(char *path, size_t size)
{
    struct elf_file *libc = open_libc();
    int fd = memfd_create("libc", MFD_CLOEXEC);

    assert_int_equal(sendfile(fd, libc->fd, NULL, libc->size), libc->size);
    elf_file_close(libc);
    snprintf(path, size, "/proc/self/fd/%d", fd);
    return fd;
}

static void a_file_may_shrink_while_it_is_open(UNUSED void **state)
{
    struct symtab table = {0};
    struct error error;
    char path[32];
    int fd = copy_libc(path, sizeof(path));
    struct elf_file *file = elf_file_open(path, &error);

    assert_int_equal(ftruncate(fd, 0), 0);
    symtab_add(&table, file);
    assert_int_equal(table.count, 0);
    elf_file_close(file);
    close(fd);
}

static void absurd_sizes_are_not_allocated(UNUSED void **state)
{
    const uint64_t huge = UINT64_C(1) << 36;
    struct error error;
    Elf64_Ehdr header;
    char path[32];
    int fd = copy_libc(path, sizeof(path));

    assert_int_equal(ftruncate(fd, (off_t)(2 * huge)), 0);
    assert_int_equal(pread(fd, &header, sizeof(header), 0), sizeof(header));

    off_t first_size = (off_t)(header.e_shoff + offsetof(Elf64_Shdr, sh_size));

    assert_int_equal(pwrite(fd, &huge, 8, first_size + header.e_shentsize), 8);

    struct elf_file *file = elf_file_open(path, &error);

    assert_true(file->oversized);
    assert_null(elf_file_section(file, ".text", NULL));
    elf_file_close(file);

    assert_int_equal(pwrite(fd, "\0", 2, offsetof(Elf64_Ehdr, e_shnum)), 2);
    assert_int_equal(pwrite(fd, &(uint64_t){1 << 28}, 8, first_size), 8);
    assert_null(elf_file_open(path, &error));
    assert_non_null(strstr(error.message, "sections"));
    assert_null(elf_file_open("/dev/null", &error));
    assert_non_null(strstr(error.message, "not a regular file"));
    close(fd);
}

static void kernel_symbols_end_with_their_module(UNUSED void **state)
{
    struct kallsyms *table =
        kallsyms_parse(xstrdup("ffffffff81000000 T startup_64\n"
                               "ffffffff81000000 T _stext\n"
                               "ffffffffc0009000 t bpf_prog_ab_f\t[bpf]\n"
                               "ffffffffc0001000 t nft_do_chain\t[nf_tables]\n"),
                       "nf_tables 8192 0 - Live 0xffffffffc0000000\n");

    assert_string_equal(kallsyms_at(table, 0xffffffff81000001)->name, "startup_64");
    assert_string_equal(kallsyms_at(table, 0xffffffffc0001fff)->module, "nf_tables");
    assert_string_equal(kallsyms_at(table, 0xffffffffc0009010)->module, "bpf");
    assert_null(kallsyms_at(table, 0xffffffffc0002000));
    assert_null(kallsyms_at(table, 0xffffffff90000000));
    assert_null(kallsyms_at(table, 0x1000));
    kallsyms_free(table);

    table = kallsyms_parse(xstrdup("0000000000000000 T _stext\n"), NULL);
    assert_true(table->hidden);
    assert_non_null(kallsyms_named(table, "_stext", NULL));
    assert_null(kallsyms_at(table, 0));
    kallsyms_free(table);
}

static void later_jit_symbols_win_and_half_a_line_waits(UNUSED void **state)
{
    const char *text = "1000 9000 old\nnonsense\n0x2000 0x10 new name\r\n3000 10 hal";
    struct perf_map map = {0};

    assert_int_equal(perf_map_parse(&map, text, strlen(text)),
                     strlen(text) - strlen("3000 10 hal"));
    assert_string_equal(perf_map_at(&map, 0x200f)->name, "new name");
    assert_string_equal(perf_map_at(&map, 0x3000)->name, "old");
    assert_string_equal(perf_map_at(&map, 0x9fff)->name, "old");
    assert_null(perf_map_at(&map, 0xa000));
    perf_map_free(&map);
}

static void demangling_is_bounded(UNUSED void **state)
{
    char *plain = demangle("_ZN3app5parseEPKc", true);
    struct text doubling = {0};

    assert_string_equal(plain, "app::parse(char const*)");
    free(plain);
    assert_null(demangle("main", true));
    assert_null(demangle("_RNvMC1aFGzzzzzzzzzz_Eu1f", false));
    text_add(&doubling, "_Z1f1aIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        text_printf(&doubling, "S_IS%c_S%c_E", *digit, *digit);
    assert_null(demangle(text_string(&doubling), true));
    text_free(&doubling);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libunwind_and_libdw_agree_on_libc),
        cmocka_unit_test(aarch64_code_has_rules),
        cmocka_unit_test(expressions_are_followed_unless_they_could_do_harm),
        cmocka_unit_test(greedy_entries_are_not_run),
        cmocka_unit_test(a_file_may_shrink_while_it_is_open),
        cmocka_unit_test(absurd_sizes_are_not_allocated),
        cmocka_unit_test(kernel_symbols_end_with_their_module),
        cmocka_unit_test(later_jit_symbols_win_and_half_a_line_waits),
        cmocka_unit_test(demangling_is_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
