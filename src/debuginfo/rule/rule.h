/*
 * Unwind rules: how to get the caller's registers at one address of a file. A rule holds nothing
 * of any process, so it is worked out once and then serves every stack that passes there.
 */
#pragma once

#include "debuginfo/cfi.h"
#include "record/chunks.h"

/* Registers go by DWARF number. These two follow them. */
enum {
    REGISTER_COUNT = 32,
    SLOT_CFA = REGISTER_COUNT, /* as a base: the caller's stack pointer */
    SLOT_IP,                   /* as a target */
    SLOT_COUNT,
};

enum recovery_way {
    RECOVER_VALUE, /* base + offset */
    RECOVER_LOAD,  /* the word at base + offset */
    RECOVER_NOTHING,
};

struct recovery {
    uint8_t target, base, way;
    int32_t offset;
};

enum rule_kind {
    RULE_NONE,
    RULE_CALL,
    RULE_SIGNAL, /* the next address is the interrupted instruction, not one after a call */
    RULE_OUTERMOST,
    RULE_SWITCHED, /* it holds on the stack that the function may have left, from where it did */
};

/* Registers that it does not list keep their values. */
struct unwind_rule {
    uint8_t kind;
    uint8_t count;
    uint32_t fde; /* unless 0, the rule is incomplete, and this entry is for libunwind_step() */
    int32_t cfa_addend; /* added after `cfa` is recovered */
    struct recovery cfa;
    struct recovery registers[SLOT_COUNT];
};

static inline void rule_add(struct unwind_rule *rule, struct recovery recovery)
{
    rule->registers[rule->count++] = recovery;
}

enum {
    AARCH64_LINK = 30,
    AARCH64_SP,
};

/* What unwinding needs to know of an instruction set. */
struct unwind_arch {
    uint16_t elf_machine;
    uint8_t word_size, register_count;
    uint8_t stack_pointer, frame_pointer;
};

/* NULL for one that weft cannot unwind. */
const struct unwind_arch *arch_of_abi(uint32_t abi);
const struct unwind_arch *arch_of_file(const struct elf_file *file);

/* The rule of code that keeps a frame pointer. */
void arch_frame_pointer_rule(const struct unwind_arch *arch, struct unwind_rule *rule);
/* The rule just after a call. */
void arch_entry_rule(const struct unwind_arch *arch, struct unwind_rule *rule);
/* The rule inside the system call of i386's vDSO, for when its image could not be read. */
void arch_vsyscall_rule(struct unwind_rule *rule);
/* Removes a pointer authentication code. */
uint64_t arch_plain_address(const struct unwind_arch *arch, uint64_t address);

/* These look at the instructions in a file. `address` is the last byte of the one in question. */
bool code_is_call(const struct elf_file *file, uint64_t address);
bool code_is_syscall(const struct elf_file *file, uint64_t address);
/* Here it is a function's first byte. */
bool code_sets_frame_pointer(const struct elf_file *file, uint64_t address);
/*
 * How far the prologue of the x86_64 function at `start` lowers the stack pointer below the frame
 * pointer, given that it pushes `saved` bytes. Fails if that may have changed again by `address`.
 */
bool code_frame_size(const struct elf_file *file, uint64_t start, uint64_t address, uint64_t saved,
                     uint64_t *size);
/* Whether an aarch64 function leaves the stack and the link register alone; if so, sets `rule`. */
bool code_is_frameless(const struct elf_file *file, uint64_t start, uint64_t size,
                       struct unwind_rule *rule);
/* Gives the rule if `address` is in, or just before, the code that a signal handler returns to. */
bool code_is_signal_return(const struct elf_file *file, uint64_t address, struct unwind_rule *rule);

/* Reads the rule from call frame information. Its kind is RULE_NONE if there is none to trust. */
void rule_from_cfi(const struct unwind_arch *arch, const struct cfi_table *table, uint64_t address,
                   struct unwind_rule *rule);

struct fde_facts {
    bool is_safe;  /* for libdw */
    bool is_plain; /* also for libunwind, if it has the highest register */
    uint64_t highest_register;
};

/* dwarf_next_cfi() at `*offset`, which it moves on. */
int cfi_read_entry(const struct cfi_table *table, uint64_t *offset, Dwarf_CFI_Entry *entry);
struct fde_facts fde_check(const struct cfi_table *table, uint64_t offset, const Dwarf_FDE *fde);

#define SLOT_BIT(slot) (UINT64_C(1) << (slot))

/* The registers of one frame of a stack's copy. */
struct unwind_cursor {
    const struct unwind_arch *arch;
    uint64_t known; /* bit N: slots[N] has a value */
    uint64_t slots[SLOT_COUNT];
    const struct chunk *stack; /* or NULL */
};

static inline bool cursor_load(const struct unwind_cursor *cursor, uint64_t address,
                               uint64_t *value)
{
    const struct chunk *stack = cursor->stack;
    size_t size = cursor->arch->word_size;
    uint32_t narrow;

    if (!stack || stack->length < size || address - stack->address > stack->length - size)
        return false;

    const char *bytes = (const char *)chunk_data(stack) + (address - stack->address);

    memcpy(&narrow, bytes, sizeof(narrow));
    *value = narrow;
    if (size == sizeof(*value))
        memcpy(value, bytes, sizeof(*value));
    return true;
}

/* Moves the cursor to the caller. `address` is in the file, which is loaded `bias` higher. */
bool libunwind_step(struct unwind_cursor *cursor, const struct cfi_table *table, uint32_t fde,
                    uint64_t address, uint64_t bias);
