/* How to unwind from an address in an object. */
#include "debuginfo/object/site.h"

enum {
    LONGEST_ENTRY_CODE = 96
};

static void read_rule(struct object *object, uint64_t address, struct rule *rule)
{
    const struct machine *machine = machine_of_file(object->file);

    if (!object->has_eh_frame)
        eh_frame_open(&object->eh_frame, object->file);
    object->has_eh_frame = true;
    rule_from_cfi(machine, object->eh_frame.cfi, address, rule);
    if (rule->kind == RULE_NONE && object_dwarf(object))
        rule_from_cfi(machine, dwarf_getcfi(object_dwarf(object)), address, rule);
}

static void find_rule(struct object *object, uint64_t address, struct rule *rule)
{
    const struct elf_file *file = object->file;

    if (code_is_signal_return(file, address, rule))
        return;
    read_rule(object, address, rule);

    /* glibc ends clone()'s entry before the syscall, since the child needs another. */
    for (uint64_t back = 0; back < 2 && rule->kind == RULE_NONE; back++)
        if (code_is_syscall(file, address - back))
            read_rule(object, address - back - (file->header.e_machine == EM_AARCH64 ? 4 : 2),
                      rule);

    /* The dynamic loader's entry point has no call frame information, and no caller. */
    if (rule->kind == RULE_NONE && address - file->header.e_entry < LONGEST_ENTRY_CODE)
        rule->kind = RULE_OUTERMOST;

    /* Nor has the vDSO of aarch64 any, in some kernels. */
    if (rule->kind == RULE_NONE && file->header.e_machine == EM_AARCH64) {
        object_load_symbols(object);

        const struct symbol *symbol = symtab_at(&object->symbols, address);

        if (symbol)
            code_is_frameless(file, symbol->address, symbol->size, rule);
    }
}

const struct rule *object_rule(struct object *object, uint64_t address)
{
    struct site *site = object_site(object, address);
    struct rule rule;

    if (!site->rule) {
        find_rule(object, address, &rule);
        site->rule = (const void *)arena_copy(
            &object->arena, &rule, (size_t)((char *)&rule.registers[rule.count] - (char *)&rule));
    }
    return site->rule;
}

static const struct site *checked_site(struct object *object, uint64_t address)
{
    struct site *site = object_site(object, address);

    if (!site->has_code_check) {
        site->has_code_check = true;
        site->is_call = code_is_call(object->file, address);
        site->is_signal_return =
            !site->is_call && object_rule(object, address)->kind == RULE_SIGNAL;
    }
    return site;
}

bool object_can_return_after(struct object *object, uint64_t address)
{
    const struct site *site = checked_site(object, address);

    return site->is_call || site->is_signal_return;
}

bool object_is_signal_return(struct object *object, uint64_t address)
{
    return checked_site(object, address)->is_signal_return;
}

bool object_has_frame_pointer(struct object *object, uint64_t address)
{
    object_load_symbols(object);

    const struct symbol *symbol = symtab_at(&object->symbols, address);

    return symbol && address - symbol->address >= 4 &&
           code_sets_frame_pointer(object->file, symbol->address);
}
