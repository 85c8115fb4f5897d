/* Reads through a call frame entry without running it. */
#include <dwarf.h>

#include "debuginfo/rule/rule.h"

enum {
    MAX_REGISTER = 255,
    MAX_REMEMBERED = 64,
    LARGEST_CIE = 512,
};

struct cfi_scan {
    const uint8_t *next, *end;
    size_t address_size, remembered;
    struct fde_facts facts;
};

static uint8_t take_byte(struct cfi_scan *scan)
{
    scan->facts.is_safe &= scan->next < scan->end;
    return scan->next < scan->end ? *scan->next++ : 0;
}

static void skip(struct cfi_scan *scan, uint64_t length)
{
    scan->facts.is_safe &= length <= (size_t)(scan->end - scan->next);
    scan->next += MIN(length, (size_t)(scan->end - scan->next));
}

static uint64_t take_leb128(struct cfi_scan *scan)
{
    uint64_t value = 0;

    for (int shift = 0; shift < 63; shift += 7) {
        uint8_t byte = take_byte(scan);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    scan->facts.is_safe &= take_byte(scan) < 0x80;
    return UINT64_MAX;
}

static void note_register(struct cfi_scan *scan, uint64_t number)
{
    scan->facts.highest_register = MAX(scan->facts.highest_register, number);
}

/* A plain expression is one that compilers write: loads and arithmetic, without division or jumps.
 */
static void take_expression(struct cfi_scan *outer)
{
    static const uint8_t bare[] = {DW_OP_deref, DW_OP_plus, DW_OP_minus, DW_OP_mul,
                                   DW_OP_and,   DW_OP_ge,   DW_OP_shl};
    uint64_t length = take_leb128(outer);
    struct cfi_scan scan = *outer;

    skip(outer, length);
    for (scan.end = outer->next; scan.next < scan.end;) {
        uint8_t op = take_byte(&scan);
        bool is_breg = op >= DW_OP_breg0 && op <= DW_OP_breg31;

        if (is_breg || op == DW_OP_bregx)
            note_register(&scan, is_breg ? (uint64_t)(op - DW_OP_breg0) : take_leb128(&scan));
        if (is_breg || op == DW_OP_bregx || op == DW_OP_plus_uconst)
            take_leb128(&scan);
        else if (op >= DW_OP_const1u && op <= DW_OP_const4s)
            skip(&scan, 1U << (op - DW_OP_const1u) / 2);
        else if ((op < DW_OP_lit0 || op > DW_OP_lit31) && !memchr(bare, op, sizeof(bare)))
            scan.facts.is_plain = false;
    }
    outer->facts.is_plain &= scan.facts.is_plain && scan.facts.is_safe;
    if (outer->facts.is_plain)
        note_register(outer, MIN(scan.facts.highest_register, MAX_REGISTER));
}

/* By opcode: a register, a number, an expression, an address, or so many bytes. */
static const char operands[0x40][3] = {
    [DW_CFA_set_loc] = "a",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended... DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "e",
    [DW_CFA_expression] = "re",
    [DW_CFA_offset_extended_sf... DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset... DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "re",
    [DW_CFA_MIPS_advance_loc8] = "8",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

static void take_instructions(struct cfi_scan *scan)
{
    while (scan->next < scan->end && scan->facts.is_safe) {
        uint8_t op = take_byte(scan);

        if (op >= DW_CFA_offset)
            note_register(scan, op & 0x3f);
        if ((op & 0xc0) == DW_CFA_offset)
            take_leb128(scan);
        if (op >= DW_CFA_advance_loc)
            continue;
        scan->remembered += op == DW_CFA_remember_state;
        scan->remembered -= op == DW_CFA_restore_state && scan->remembered;
        scan->facts.is_safe &= scan->remembered <= MAX_REMEMBERED;
        scan->facts.is_plain &=
            op != DW_CFA_set_loc && (op <= DW_CFA_val_expression || op == DW_CFA_GNU_args_size);
        for (const char *kind = operands[op]; kind < operands[op] + 2 && *kind; kind++) {
            if (*kind == 'r')
                note_register(scan, take_leb128(scan));
            else if (*kind == 'n')
                take_leb128(scan);
            else if (*kind == 'e')
                take_expression(scan);
            else
                skip(scan, *kind == 'a' ? scan->address_size : (size_t)(*kind - '0'));
        }
    }
}

/* Takes a DW_EH_PE_* byte, and gives the size of a pointer in that encoding. */
static size_t take_encoding(struct cfi_scan *scan)
{
    uint8_t encoding = take_byte(scan), format = encoding & 7;

    scan->facts.is_safe &= format != DW_EH_PE_uleb128 && format <= DW_EH_PE_udata8 &&
                           (encoding & 0x70) < DW_EH_PE_aligned;
    return format ? 1U << (format - 1) : scan->address_size;
}

static void take_augmentation(struct cfi_scan *scan, const char *letters)
{
    const char *last = strrchr(letters, 'R');

    scan->facts.is_safe &= !*letters || *letters == 'z';
    for (const char *letter = letters + 1; last && letter <= last; letter++) {
        if (letter == last)
            scan->address_size = take_encoding(scan);
        else if (*letter == 'P')
            skip(scan, take_encoding(scan));
        else if (*letter == 'L')
            take_byte(scan);
        else
            scan->facts.is_safe &= *letter == 'S';
    }
}

int cfi_read_entry(const struct cfi_table *table, uint64_t *offset, Dwarf_CFI_Entry *entry)
{
    Elf_Data data = table->entries;

    return *offset < data.d_size
               ? dwarf_next_cfi(table->ident, &data, table->is_eh_frame, *offset, offset, entry)
               : 1;
}

struct fde_facts fde_check(const struct cfi_table *table, uint64_t offset, const Dwarf_FDE *fde)
{
    const uint8_t *bytes = table->entries.d_buf;
    uint64_t after_cie = fde->CIE_pointer;
    Dwarf_CFI_Entry entry;
    const Dwarf_CIE *cie = &entry.cie;

    if (cfi_read_entry(table, &after_cie, &entry) != 0 || !dwarf_cfi_cie_p(&entry) ||
        after_cie - fde->CIE_pointer > LARGEST_CIE ||
        cie->initial_instructions > cie->initial_instructions_end)
        return (struct fde_facts){0};

    struct cfi_scan scan = {cie->augmentation_data, cie->initial_instructions,
                            table->ident[EI_CLASS] == ELFCLASS32 ? 4 : 8, .facts.is_safe = true};

    /* The libraries read only the usual headers alike: version 1, 32 bits, relative addresses. */
    scan.facts.is_plain = cie->augmentation_data_size == 1 && fde->start == bytes + offset + 8 &&
                          memcmp(bytes + fde->CIE_pointer + 4, "\0\0\0\0\1zR", 8) == 0 &&
                          scan.next < scan.end && *scan.next == (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
    take_augmentation(&scan, cie->augmentation);
    scan.next = cie->initial_instructions;
    scan.end = cie->initial_instructions_end;
    take_instructions(&scan);
    scan.next = fde->start;
    scan.end = fde->end;
    scan.remembered = 0;
    skip(&scan, 2 * scan.address_size);

    uint64_t extra = *cie->augmentation ? take_leb128(&scan) : 0;

    skip(&scan, extra);
    take_instructions(&scan);
    scan.facts.is_safe &= scan.facts.highest_register <= MAX_REGISTER;
    scan.facts.is_plain &= scan.facts.is_safe && !extra;
    return scan.facts;
}
