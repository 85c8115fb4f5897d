/* What the instructions themselves tell about a frame. */
#include <string.h>

#include "debuginfo/rule/rule.h"

enum {
    AARCH64_LR = 30,
    LONGEST_FRAMELESS = 2048,
    LONGEST_MEASURED = 32768,
    LONGEST_PROLOGUE = 96,
    STACK_PROBE_STEP = 4096,
    /* Where the kernel's signal frame keeps the registers, from the handler's return. */
    X86_64_SIGNAL_REGISTERS = 40,
    AARCH64_SIGNAL_REGISTERS = 312,
};

/* What cannot be read is zero. */
static void read_code(const struct elf_file *file, uint64_t address, uint8_t *code, size_t length)
{
    uint64_t offset;

    memset(code, 0, length);
    for (size_t skip = 0; skip < length; skip++) {
        if (elf_file_offset_of(file, address + skip, &offset)) {
            elf_file_read(file, offset, code + skip, length - skip);
            return;
        }
    }
}

/* The length of "call *OPERAND", from the bytes after its opcode; 0 for another instruction. */
static size_t indirect_call_length(uint8_t modrm, uint8_t sib)
{
    static const uint8_t displacements[] = {0, 1, 4, 0};
    int mode = modrm >> 6, operand = modrm & 7;
    bool has_sib = mode != 3 && operand == 4;

    if ((modrm >> 3 & 7) != 2)
        return 0;
    if (mode == 0 && (has_sib ? sib & 7 : operand) == 5)
        return 6U + has_sib;
    return 2U + has_sib + displacements[mode];
}

/* bl; or blr and its authenticating forms */
static bool is_aarch64_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

bool code_is_call(const struct elf_file *file, uint64_t address)
{
    uint8_t code[8];
    uint32_t word;

    read_code(file, address - 6, code, sizeof(code));
    if (file->header.e_machine == EM_AARCH64) {
        memcpy(&word, code + 3, sizeof(word));
        return is_aarch64_call(word);
    }
    for (size_t start = 0; start <= 5; start++)
        if (code[start] == 0xff &&
            indirect_call_length(code[start + 1], code[start + 2]) == 7 - start)
            return true;
    return code[2] == 0xe8 || !arch_of_file(file);
}

bool code_is_syscall(const struct elf_file *file, uint64_t address)
{
    uint8_t code[4];

    read_code(file, address - 3, code, sizeof(code));
    if (file->header.e_machine == EM_AARCH64)
        return memcmp(code, "\x01\x00\x00\xd4", 4) == 0;
    return memcmp(code + 2, "\x0f\x05", 2) == 0 || memcmp(code + 2, "\xcd\x80", 2) == 0;
}

bool code_sets_frame_pointer(const struct elf_file *file, uint64_t address)
{
    uint8_t code[12];

    read_code(file, address, code, sizeof(code));
    if (file->header.e_machine == EM_AARCH64)
        return memmem(code, sizeof(code), "\xfd\x03\x00\x91", 4) != NULL; /* mov x29, sp */

    const uint8_t *start = memcmp(code, "\xf3\x0f\x1e", 3) == 0 ? code + 4 : code; /* endbr */

    return memcmp(start, "\x55\x48\x89\xe5", 4) == 0 || memcmp(start, "\x55\x89\xe5", 3) == 0;
}

/* "sub REGISTER,%rsp", "mov REGISTER,%rsp" or "and $N,%rsp": alloca(), or a wider alignment. */
static bool moves_stack_freely(const uint8_t *code)
{
    return ((code[0] & 0xfb) == 0x48 && (code[1] == 0x29 || code[1] == 0x89) &&
            (code[2] & 0xc7) == 0xc4) ||
           (code[0] == 0x48 && (code[1] & 0xfd) == 0x81 && code[2] == 0xe4);
}

/* N for "sub $N,%rsp"; or 0. */
static uint32_t stack_reserved(const uint8_t *code)
{
    uint32_t wide;

    memcpy(&wide, code + 3, sizeof(wide));
    if (memcmp(code, "\x48\x83\xc4\x80", 4) == 0) /* add $-128,%rsp is shorter */
        return 128;
    return memcmp(code, "\x48\x83\xec", 3) == 0   ? code[3]
           : memcmp(code, "\x48\x81\xec", 3) == 0 ? wide
                                                  : 0;
}

bool code_frame_size(const struct elf_file *file, uint64_t start, uint64_t address, uint64_t saved,
                     uint64_t *size)
{
    uint8_t code[LONGEST_MEASURED + 8];
    uint64_t length = address - start;
    bool is_in_prologue = true;

    if (file->header.e_machine != EM_X86_64 || !start || length > LONGEST_MEASURED)
        return false;
    read_code(file, start, code, length + 8);
    *size = saved;
    for (size_t i = 0; i < length; i++) {
        uint32_t reserved = is_in_prologue && i < LONGEST_PROLOGUE ? stack_reserved(code + i) : 0;

        if (moves_stack_freely(code + i))
            return false;
        /* Eight bytes that would leave the stack unaligned are padding for a call's arguments. */
        if (reserved != 8 || *size % 16)
            *size += reserved;
        is_in_prologue &= reserved == 0 || reserved == STACK_PROBE_STEP;
    }
    return memmem(code, MIN(length, LONGEST_PROLOGUE), "\x48\x89\xe5", 3) !=
           NULL; /* mov %rsp,%rbp */
}

bool code_is_frameless(const struct elf_file *file, uint64_t start, uint64_t size,
                       struct unwind_rule *rule)
{
    uint32_t words[LONGEST_FRAMELESS / sizeof(uint32_t)];

    if (file->header.e_machine != EM_AARCH64 || size == 0 || size > sizeof(words))
        return false;
    read_code(file, start, (uint8_t *)words, size);
    for (size_t i = 0; i < size / sizeof(*words); i++) {
        bool accesses_stack = (words[i] & 0x0a0003e0) == 0x080003e0;
        bool moves_stack = (words[i] & 0x3f00001f) == 0x1100001f;

        if (!words[i] || accesses_stack || moves_stack || is_aarch64_call(words[i]))
            return false;
    }
    *rule = (struct unwind_rule){.kind = RULE_CALL, .cfa = {.base = AARCH64_SP}};
    rule_add(rule, (struct recovery){SLOT_IP, AARCH64_LR, RECOVER_VALUE, 0});
    return true;
}

static void add_signal_register(struct unwind_rule *rule, const struct unwind_arch *arch,
                                uint8_t target, size_t offset)
{
    struct recovery recovery = {target, arch->stack_pointer, RECOVER_LOAD, (int32_t)offset};

    if (target == arch->stack_pointer)
        rule->cfa = recovery;
    else
        rule_add(rule, recovery);
}

/* musl, Go and aarch64's vDSO give this code no call frame information, so its bytes decide. */
bool code_is_signal_return(const struct elf_file *file, uint64_t address, struct unwind_rule *rule)
{
    static const uint8_t x86_64_order[] = {8, 9, 10, 11, 12, 13, 14, 15,     5,
                                           4, 6, 3,  1,  0,  2,  7,  SLOT_IP};
    const struct unwind_arch *arch = arch_of_file(file);
    uint8_t code[18];

    read_code(file, address - 8, code, sizeof(code));
    *rule = (struct unwind_rule){0};
    if (file->header.e_machine == EM_X86_64 &&
        memmem(code, sizeof(code), "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9))
        for (size_t i = 0; i < sizeof(x86_64_order); i++)
            add_signal_register(rule, arch, x86_64_order[i], X86_64_SIGNAL_REGISTERS + 8 * i);
    if (file->header.e_machine == EM_AARCH64 &&
        memmem(code + 1, 16, "\x68\x11\x80\xd2\x01\x00\x00\xd4", 8))
        for (size_t i = 0; i <= REGISTER_COUNT; i++)
            add_signal_register(rule, arch, i < REGISTER_COUNT ? (uint8_t)i : SLOT_IP,
                                AARCH64_SIGNAL_REGISTERS + 8U * i);
    rule->kind = rule->count ? RULE_SIGNAL : RULE_NONE;
    return rule->count > 0;
}
