#include "specialise.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define LOAD_WIDE (BPF_LD | BPF_IMM | BPF_DW) /* takes two places */
#define JUMP (BPF_JMP | BPF_JA)
#define CALL (BPF_JMP | BPF_CALL)
#define EXIT (BPF_JMP | BPF_EXIT)
#define ARGUMENTS 0x3e /* r1 to r5 */

/* What the registers hold on every path to an instruction. Zeroed is unknown. */
struct registers {
    uint16_t numbers,
        pointers; /* a bit for each; a pointer's value is its place in the constants */
    int32_t values[MAX_BPF_REG];
};

struct insn_state {
    struct bpf_insn result;
    struct registers *joined; /* where jumps or calls arrive */
    bool is_reached, is_kept;
    bool is_constant; /* it only sets a register to what is known */
    uint16_t needed;  /* the registers that are read from here on */
    uint32_t index;   /* of it, or else of the next that is kept, in the result */
};

struct pass {
    const struct bpf_insn *program;
    const struct constants *constants;
    struct insn_state *places;
    size_t length;
    bool has_changed;
};

static bool is_jump(struct bpf_insn insn)
{
    return (BPF_CLASS(insn.code) == BPF_JMP || BPF_CLASS(insn.code) == BPF_JMP32) &&
           insn.code != CALL && insn.code != EXIT;
}

static bool names_function(struct bpf_insn insn)
{
    return (insn.code == CALL && insn.src_reg == BPF_PSEUDO_CALL) ||
           (insn.code == LOAD_WIDE && insn.src_reg == BPF_PSEUDO_FUNC);
}

static size_t target_of(size_t at, struct bpf_insn insn)
{
    return at + 1 + (size_t)(is_jump(insn) ? insn.off : insn.imm);
}

static bool falls_through(struct bpf_insn insn)
{
    return insn.code != JUMP && insn.code != EXIT;
}

static uint16_t registers_set(struct bpf_insn insn)
{
    if (insn.code == CALL)
        return ARGUMENTS | 1;
    if (BPF_CLASS(insn.code) == BPF_STX && BPF_MODE(insn.code) == BPF_ATOMIC)
        return (uint16_t)(1 << insn.src_reg | 1);
    return BPF_CLASS(insn.code) <= BPF_LDX || BPF_CLASS(insn.code) == BPF_ALU ||
                   BPF_CLASS(insn.code) == BPF_ALU64
               ? (uint16_t)(1 << insn.dst_reg)
               : 0;
}

static bool is_move(struct bpf_insn insn)
{
    return (BPF_CLASS(insn.code) == BPF_ALU || BPF_CLASS(insn.code) == BPF_ALU64) &&
           BPF_OP(insn.code) == BPF_MOV && !insn.off;
}

/* Errs towards more. */
static uint16_t registers_read(struct bpf_insn insn)
{
    unsigned source = 1U << insn.src_reg, destination = 1U << insn.dst_reg;

    if (BPF_CLASS(insn.code) == BPF_LD || insn.code == JUMP)
        return 0;
    if (BPF_CLASS(insn.code) == BPF_LDX)
        return (uint16_t)source;
    if (BPF_CLASS(insn.code) == BPF_STX)
        return (uint16_t)(source | destination | registers_set(insn));
    if (insn.code == CALL || insn.code == EXIT)
        return insn.code == CALL ? ARGUMENTS : 1;
    return (uint16_t)((is_move(insn) ? 0 : destination) | (BPF_SRC(insn.code) ? source : 0));
}

static void join(struct pass *pass, size_t at, const struct registers *arriving)
{
    struct registers **joined = &pass->places[at].joined;

    if (!*joined) {
        *joined = xmemdup(arriving, sizeof(*arriving));
        pass->has_changed = true;
    }

    struct registers *known = *joined;
    unsigned same = (known->numbers & arriving->numbers) | (known->pointers & arriving->pointers);

    for (int i = 0; i < MAX_BPF_REG; i++)
        same &= ~((unsigned)(known->values[i] != arriving->values[i]) << i);
    pass->has_changed |= same != (known->numbers | known->pointers);
    known->numbers &= (uint16_t)same;
    known->pointers &= (uint16_t)same;
}

/* The number that an instruction loads or moves, or -1 unless it is known and fits 31 bits. */
static int32_t number_made(const struct pass *pass, struct bpf_insn insn,
                           const struct registers *known)
{
    static const uint8_t sizes[] = {[BPF_B] = 1, [BPF_H] = 2, [BPF_W] = 4, [BPF_DW] = 8};
    int32_t source = known->values[insn.src_reg];
    size_t start = (size_t)source + (size_t)insn.off, size = sizes[BPF_SIZE(insn.code)];
    uint64_t loaded = 0;

    if (is_move(insn) && BPF_SRC(insn.code) == BPF_K)
        return insn.imm < 0 ? -1 : insn.imm;
    if (is_move(insn))
        return known->numbers >> insn.src_reg & 1 ? source : -1;
    if (BPF_CLASS(insn.code) != BPF_LDX || BPF_MODE(insn.code) != BPF_MEM ||
        !(known->pointers >> insn.src_reg & 1) || start > pass->constants->size - size)
        return -1;
    memcpy(&loaded, (const char *)pass->constants->bytes + start, size);
    return loaded > INT32_MAX ? -1 : (int32_t)loaded;
}

/* A test of equality whose outcome is known becomes a plain jump, to its target or to the next. */
static struct bpf_insn decide(struct bpf_insn insn, const struct registers *known)
{
    bool has_source = BPF_SRC(insn.code) == BPF_X;
    bool is_equal =
        known->values[insn.dst_reg] == (has_source ? known->values[insn.src_reg] : insn.imm);

    if ((BPF_OP(insn.code) != BPF_JEQ && BPF_OP(insn.code) != BPF_JNE) ||
        registers_read(insn) & ~known->numbers)
        return insn;
    return (struct bpf_insn){
        JUMP, .off = (int16_t)(is_equal == (BPF_OP(insn.code) == BPF_JEQ) ? insn.off : 0)};
}

static void follow(struct pass *pass, size_t at, struct registers *known)
{
    struct insn_state *place = &pass->places[at];
    struct bpf_insn insn = pass->program[at];
    int32_t number = number_made(pass, insn, known);
    uint16_t set = registers_set(insn);

    place->is_reached = place->is_kept = true;
    place->result = is_jump(insn) ? decide(insn, known) : insn;
    if (is_jump(insn))
        join(pass, target_of(at, place->result), known);
    if (names_function(insn))
        join(pass, target_of(at, insn), &(struct registers){0});
    known->numbers &= (uint16_t)~set;
    known->pointers &= (uint16_t)~set;
    if (number >= 0) {
        place->result = (struct bpf_insn){BPF_ALU64 | BPF_MOV, insn.dst_reg, .imm = number};
        known->numbers |= set;
        known->values[insn.dst_reg] = number;
    } else if (insn.code == LOAD_WIDE && insn.src_reg == BPF_PSEUDO_MAP_VALUE &&
               insn.imm == pass->constants->map_fd) {
        known->pointers |= set;
        known->values[insn.dst_reg] = pass->program[at + 1].imm;
    }
    place->is_constant = set & (known->numbers | known->pointers);
}

static void follow_all(struct pass *pass)
{
    struct registers known = {0};
    bool is_reached = true;

    for (size_t at = 0; at < pass->length; at += pass->program[at].code == LOAD_WIDE ? 2 : 1) {
        if (pass->places[at].joined) {
            if (is_reached)
                join(pass, at, &known);
            known = *pass->places[at].joined;
            is_reached = true;
        }
        if (is_reached) {
            follow(pass, at, &known);
            is_reached = falls_through(pass->places[at].result);
        }
    }
}

/* Drops the constants that nothing reads, and the jumps over nothing. */
static void drop_unneeded(struct pass *pass)
{
    size_t next_kept = pass->length;

    for (size_t at = pass->length; at-- > 0;) {
        struct insn_state *place = &pass->places[at];
        struct bpf_insn insn = place->result;
        size_t target = target_of(at, insn);

        if (!place->is_reached)
            continue;

        unsigned after = (falls_through(insn) ? place[insn.code == LOAD_WIDE ? 2 : 1].needed : 0U) |
                         (is_jump(insn) ? pass->places[target].needed : 0U);
        uint16_t needed =
            (uint16_t)((after & ~(unsigned)registers_set(insn)) | registers_read(insn));

        pass->has_changed |= needed != place->needed;
        place->needed = needed;
        place->is_kept = place->is_constant
                             ? after & registers_set(insn)
                             : insn.code != JUMP || target <= at || target > next_kept;
        next_kept = place->is_kept ? at : next_kept;
    }
}

/* Each entry starts with the index of its instruction. Returns how many are left. */
static uint32_t renumber(const struct pass *pass, const void *entries, uint32_t count,
                         uint32_t size)
{
    uint32_t *all = (uint32_t *)entries, words = size / sizeof(*all), *kept = all;

    for (uint32_t *entry = all; entry < all + (size_t)count * words; entry += words) {
        const struct insn_state *place = &pass->places[*entry];

        if (!place->is_reached || (kept > all && *(kept - words) == place->index))
            continue;
        memmove(kept, entry, size);
        *kept = place->index;
        kept += words;
    }
    return count ? (uint32_t)(kept - all) / words : 0;
}

size_t specialise(struct bpf_insn *program, size_t length, struct bpf_prog_load_opts *options,
                  const struct constants *constants)
{
    struct insn_state *places = xcalloc(length + 1, sizeof(*places));
    struct pass pass = {program, constants, places, length, true};
    uint32_t count = 0;

    while (pass.has_changed) {
        pass.has_changed = false;
        follow_all(&pass);
    }
    do {
        pass.has_changed = false;
        drop_unneeded(&pass);
    } while (pass.has_changed);
    for (size_t at = 0; at < length; at++) {
        places[at].index = count;
        count += places[at].is_kept * (places[at].result.code == LOAD_WIDE ? 2U : 1U);
    }
    for (size_t at = 0; at < length; at++) {
        struct bpf_insn insn = places[at].result, *out = &program[places[at].index];

        free(places[at].joined);
        if (!places[at].is_kept)
            continue;
        *out = insn;
        if (insn.code == LOAD_WIDE)
            out[1] = program[at + 1];
        if (is_jump(insn))
            out->off = (int16_t)(places[target_of(at, insn)].index - places[at].index - 1);
        else if (names_function(insn))
            out->imm = (int32_t)(places[target_of(at, insn)].index - places[at].index - 1);
    }
    options->func_info_cnt =
        renumber(&pass, options->func_info, options->func_info_cnt, options->func_info_rec_size);
    options->line_info_cnt =
        renumber(&pass, options->line_info, options->line_info_cnt, options->line_info_rec_size);
    free(places);
    return count;
}
