/*
 * Unwind rules: how to get the caller's registers at one address of a file. A rule holds nothing
 * of any process, so it is worked out once and then serves every stack that passes there.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/text.h"
#include "debuginfo/elf_file.h"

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
};

/* Registers that it does not list keep their values. */
struct unwind_rule {
    uint8_t kind;
    uint8_t count;
    int32_t cfa_addend; /* added after `cfa` is recovered */
    struct recovery cfa;
    struct recovery registers[SLOT_COUNT];
};

static inline void rule_add(struct unwind_rule *rule, struct recovery recovery)
{
    rule->registers[rule->count++] = recovery;
}

enum {
    AARCH64_SP = 31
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
/* The rule inside the system call of i386's vDSO, for when its image could not be read. */
void arch_vsyscall_rule(struct unwind_rule *rule);
/* Removes a pointer authentication code. */
uint64_t arch_plain_address(const struct unwind_arch *arch, uint64_t address);

/* These look at the instructions in a file. `address` is the last byte of the one in question. */
bool code_is_call(const struct elf_file *file, uint64_t address);
bool code_is_syscall(const struct elf_file *file, uint64_t address);
/* Here it is a function's first byte. */
bool code_sets_frame_pointer(const struct elf_file *file, uint64_t address);
/* Whether an aarch64 function leaves the stack and the link register alone; if so, sets `rule`. */
bool code_is_frameless(const struct elf_file *file, uint64_t start, uint64_t size,
                       struct unwind_rule *rule);
/* Gives the rule if `address` is in, or just before, the code that a signal handler returns to. */
bool code_is_signal_return(const struct elf_file *file, uint64_t address, struct unwind_rule *rule);

/* A file's .eh_frame. Each member may be NULL. */
struct eh_frame {
    Dwarf_CFI *cfi;
    struct elf_file *copy; /* in memory, if the file has .eh_frame_hdr */
};

void eh_frame_open(struct eh_frame *frames, const struct elf_file *file);
void eh_frame_close(struct eh_frame *frames);

/* Reads the rule from call frame information. Its kind is RULE_NONE if there is none to trust. */
void rule_from_cfi(const struct unwind_arch *arch, Dwarf_CFI *cfi, uint64_t address,
                   struct unwind_rule *rule);

/* The two readings of one frame. This one returns whether it could follow the CFA's expression. */
bool rule_from_libdw(const struct unwind_arch *arch, Dwarf_Frame *frame, struct unwind_rule *rule);
/* Fills in all but the kind. Only for code of this machine. */
bool rule_from_libunwind(const struct unwind_arch *arch, Dwarf_Frame *frame, uint64_t address,
                         struct unwind_rule *rule);

/*
 * Appends a CIE and then an FDE that gives the frame's state at `address`, and nothing else.
 * Returns the FDE's offset, or 0 if the frame holds more than compilers and linkers write.
 */
size_t frame_encode(const struct unwind_arch *arch, Dwarf_Frame *frame, uint64_t address,
                    struct text *entries);
