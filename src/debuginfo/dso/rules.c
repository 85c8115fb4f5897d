/* How to unwind from an address in a DSO. */
#include "debuginfo/dso/address.h"

enum {
    LONGEST_ENTRY_CODE = 96
};

static void read_rule(struct dso *dso, uint64_t address, struct unwind_rule *rule)
{
    const struct unwind_arch *arch = arch_of_file(dso->file);

    cfi_open_eh_frame(&dso->eh_frame, dso->file);
    rule_from_cfi(arch, &dso->eh_frame, address, rule);
    if (rule->kind != RULE_NONE)
        return;
    cfi_open_debug_frame(&dso->debug_frame, dso_dwarf(dso));
    rule_from_cfi(arch, &dso->debug_frame, address, rule);
}

static void find_rule(struct dso *dso, uint64_t address, struct unwind_rule *rule)
{
    const struct elf_file *file = dso->file;
    const struct file_runtime *runtime = dso_runtime(dso);

    if (code_is_signal_return(file, address, rule) ||
        (runtime && runtime->type->rule_at &&
         runtime->type->rule_at(runtime->tables, address, rule)))
        return;
    read_rule(dso, address, rule);

    /* glibc ends clone()'s entry before the syscall, since the child needs another. */
    for (uint64_t back = 0; back < 2 && rule->kind == RULE_NONE; back++)
        if (code_is_syscall(file, address - back))
            read_rule(dso, address - back - (file->header.e_machine == EM_AARCH64 ? 4 : 2), rule);

    /* The dynamic loader's entry point has no call frame information, and no caller. */
    if (rule->kind == RULE_NONE && address - file->header.e_entry < LONGEST_ENTRY_CODE)
        rule->kind = RULE_OUTERMOST;

    /* In some kernels, aarch64's vDSO has no call frame information. */
    if (rule->kind == RULE_NONE && file->header.e_machine == EM_AARCH64) {
        dso_load_symbols(dso);

        const struct symtab_entry *symbol = symtab_at(&dso->symbols, address);

        if (symbol)
            code_is_frameless(file, symbol->address, symbol->size, rule);
    }
}

const struct unwind_rule *dso_rule(struct dso *dso, uint64_t address)
{
    struct dso_address *info = dso_at(dso, address);
    struct unwind_rule rule;

    if (!info->rule) {
        find_rule(dso, address, &rule);
        info->rule = (const void *)arena_copy(
            &dso->arena, &rule, (size_t)((char *)&rule.registers[rule.count] - (char *)&rule));
    }
    return info->rule;
}

static const struct dso_address *checked_address(struct dso *dso, uint64_t address)
{
    struct dso_address *info = dso_at(dso, address);

    if (!info->has_code_check) {
        info->has_code_check = true;
        info->is_call = code_is_call(dso->file, address);
        info->is_signal_return = !info->is_call && dso_rule(dso, address)->kind == RULE_SIGNAL;
    }
    return info;
}

bool dso_can_return_after(struct dso *dso, uint64_t address)
{
    const struct dso_address *info = checked_address(dso, address);

    return info->is_call || info->is_signal_return;
}

bool dso_is_signal_return(struct dso *dso, uint64_t address)
{
    return checked_address(dso, address)->is_signal_return;
}

bool dso_has_frame_pointer(struct dso *dso, uint64_t address)
{
    dso_load_symbols(dso);

    const struct symtab_entry *symbol = symtab_at(&dso->symbols, address);

    return symbol && address - symbol->address >= 4 &&
           code_sets_frame_pointer(dso->file, symbol->address);
}
