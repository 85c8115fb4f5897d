/* What differs between instruction sets. All of them are here, so that any recording unwinds. */

#include "debuginfo/rule/rule.h"
#include "debuginfo/signed_address.h"
#include "record/record.h"

enum {
    I386_ESP = 4,
    I386_EBP = 5,
};

static const struct unwind_arch arches[ABI_COUNT] = {
    [ABI_X86_64] = {EM_X86_64, 8, 16, .stack_pointer = 7, .frame_pointer = 6},
    [ABI_I386] = {EM_386, 4, 8, .stack_pointer = I386_ESP, .frame_pointer = I386_EBP},
    [ABI_AARCH64] = {EM_AARCH64, 8, 32, .stack_pointer = AARCH64_SP, .frame_pointer = 29},
};

const struct unwind_arch *arch_of_abi(uint32_t abi)
{
    return abi < ABI_COUNT ? &arches[abi] : NULL;
}

const struct unwind_arch *arch_of_file(const struct elf_file *file)
{
    for (size_t i = 0; i < ABI_COUNT; i++)
        if (arches[i].elf_machine == file->header.e_machine)
            return &arches[i];
    return NULL;
}

/* On aarch64 a frame record need not be at the top of its frame, so this CFA is a lower bound. */
void arch_frame_pointer_rule(const struct unwind_arch *arch, struct unwind_rule *rule)
{
    uint8_t pointer = arch->frame_pointer;

    *rule = (struct unwind_rule){.kind = RULE_CALL,
                                 .cfa = {.base = pointer, .offset = 2 * arch->word_size}};
    rule_add(rule, (struct recovery){pointer, pointer, RECOVER_LOAD, 0});
    rule_add(rule, (struct recovery){SLOT_IP, pointer, RECOVER_LOAD, arch->word_size});
    if (arch->elf_machine == EM_AARCH64)
        rule_add(rule, (struct recovery){.target = arch->stack_pointer, .way = RECOVER_NOTHING});
}

void arch_entry_rule(const struct unwind_arch *arch, struct unwind_rule *rule)
{
    bool has_link = arch->elf_machine == EM_AARCH64;

    *rule = (struct unwind_rule){
        .kind = RULE_CALL,
        .cfa = {.base = arch->stack_pointer, .offset = has_link ? 0 : arch->word_size}};
    rule_add(rule, has_link ? (struct recovery){SLOT_IP, AARCH64_LINK, RECOVER_VALUE, 0}
                            : (struct recovery){SLOT_IP, arch->stack_pointer, RECOVER_LOAD, 0});
}

/* __kernel_vsyscall pushes ecx, edx and ebp. */
void arch_vsyscall_rule(struct unwind_rule *rule)
{
    *rule = (struct unwind_rule){.kind = RULE_CALL, .cfa = {.base = I386_ESP, .offset = 16}};
    rule_add(rule, (struct recovery){I386_EBP, I386_ESP, RECOVER_LOAD, 0});
    rule_add(rule, (struct recovery){SLOT_IP, I386_ESP, RECOVER_LOAD, 12});
}

uint64_t arch_plain_address(const struct unwind_arch *arch, uint64_t address)
{
    if (arch->elf_machine != EM_AARCH64)
        return address;
    return without_signature(address) & ((UINT64_C(1) << 48) - 1);
}
