/* What differs between instruction sets. All of them are here, so that any recording unwinds. */

#include "debuginfo/rule.h"
#include "debuginfo/signed_address.h"
#include "record/record.h"

enum {
    I386_ESP = 4,
    I386_EBP = 5,
};

static const struct machine machines[ABI_COUNT] = {
    [ABI_X86_64] = {EM_X86_64, 8, 16, .stack_pointer = 7, .frame_pointer = 6},
    [ABI_I386] = {EM_386, 4, 8, .stack_pointer = I386_ESP, .frame_pointer = I386_EBP},
    [ABI_AARCH64] = {EM_AARCH64, 8, 32, .stack_pointer = AARCH64_SP, .frame_pointer = 29},
};

const struct machine *machine_of_abi(uint32_t abi)
{
    return abi < ABI_COUNT ? &machines[abi] : NULL;
}

const struct machine *machine_of_file(const struct elf_file *file)
{
    for (size_t i = 0; i < ABI_COUNT; i++)
        if (machines[i].elf_machine == file->header.e_machine)
            return &machines[i];
    return NULL;
}

/* On aarch64 a frame record need not be at the top of its frame, so this CFA is a lower bound. */
void machine_frame_pointer_rule(const struct machine *machine, struct rule *rule)
{
    uint8_t pointer = machine->frame_pointer;

    *rule = (struct rule){.kind = RULE_CALL,
                          .cfa = {.base = pointer, .offset = 2 * machine->word_size}};
    rule_add(rule, (struct recovery){pointer, pointer, RECOVER_LOAD, 0});
    rule_add(rule, (struct recovery){SLOT_IP, pointer, RECOVER_LOAD, machine->word_size});
    if (machine->elf_machine == EM_AARCH64)
        rule_add(rule, (struct recovery){.target = machine->stack_pointer, .way = RECOVER_NOTHING});
}

/* __kernel_vsyscall pushes ecx, edx and ebp. */
void machine_vsyscall_rule(struct rule *rule)
{
    *rule = (struct rule){.kind = RULE_CALL, .cfa = {.base = I386_ESP, .offset = 16}};
    rule_add(rule, (struct recovery){I386_EBP, I386_ESP, RECOVER_LOAD, 0});
    rule_add(rule, (struct recovery){SLOT_IP, I386_ESP, RECOVER_LOAD, 12});
}

uint64_t machine_plain_address(const struct machine *machine, uint64_t address)
{
    if (machine->elf_machine != EM_AARCH64)
        return address;
    return without_signature(address) & ((UINT64_C(1) << 48) - 1);
}
