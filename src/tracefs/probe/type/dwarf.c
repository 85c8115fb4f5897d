#include <dwarf.h>

#include "base/alloc.h"
#include "tracefs/probe/type.h"
#include "tracefs/probe/units.h"

static bool read_number(Dwarf_Die *die, unsigned name, uint64_t *number)
{
    Dwarf_Attribute attribute;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static enum type_kind kind_of(int tag)
{
    static const enum type_kind kinds[] = {[DW_TAG_base_type] = TYPE_INTEGER,
                                           [DW_TAG_enumeration_type] = TYPE_ENUM,
                                           [DW_TAG_pointer_type] = TYPE_POINTER,
                                           [DW_TAG_reference_type] = TYPE_POINTER,
                                           [DW_TAG_rvalue_reference_type] = TYPE_POINTER,
                                           [DW_TAG_array_type] = TYPE_ARRAY,
                                           [DW_TAG_structure_type] = TYPE_STRUCT,
                                           [DW_TAG_class_type] = TYPE_STRUCT,
                                           [DW_TAG_union_type] = TYPE_UNION,
                                           [DW_TAG_subroutine_type] = TYPE_FUNCTION,
                                           [DW_TAG_subprogram] = TYPE_FUNCTION,
                                           [DW_TAG_typedef] = TYPE_TYPEDEF,
                                           [DW_TAG_const_type] = TYPE_QUALIFIER,
                                           [DW_TAG_volatile_type] = TYPE_QUALIFIER,
                                           [DW_TAG_restrict_type] = TYPE_QUALIFIER,
                                           [DW_TAG_atomic_type] = TYPE_QUALIFIER};

    return (size_t)tag < ARRAY_SIZE(kinds) && kinds[tag] ? kinds[tag] : TYPE_OTHER;
}

static void read_encoding(struct type *type)
{
    Dwarf_Die base = type->die, under;
    uint64_t encoding = 0;

    if (!dwarf_hasattr(&base, DW_AT_encoding) && die_reference(&base, DW_AT_type, &under))
        dwarf_peel_type(&under, &base);
    read_number(&base, DW_AT_encoding, &encoding);
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    type->is_character = type->kind == TYPE_INTEGER &&
                         (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char);
    if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
        encoding == DW_ATE_decimal_float)
        type->kind = TYPE_FLOAT;
}

/* Finds the array's length in its dimension. False if it has no such dimension. */
static bool read_dimension(struct type *type)
{
    unsigned dimension = 0;
    Dwarf_Die range;

    type->count = 0;
    FOR_EACH_CHILD(&range, &type->die) {
        if (dwarf_tag(&range) != DW_TAG_subrange_type || dimension++ != type->dimension)
            continue;
        if (!read_number(&range, DW_AT_count, &type->count) &&
            read_number(&range, DW_AT_upper_bound, &type->count))
            type->count++;
        return true;
    }
    return false;
}

/* A pointer to a member function also holds an adjustment for `this`. */
static void read_member_pointer(struct type *type)
{
    Dwarf_Die other;

    type->member_of = "?";
    if (die_reference(&type->die, DW_AT_containing_type, &other)) {
        die_reference(&other, DW_AT_signature, &other);
        type->member_of = dwarf_diename(&other) ?: "?";
    }
    if (!dwarf_hasattr(&type->die, DW_AT_byte_size) &&
        die_reference(&type->die, DW_AT_type, &other) && dwarf_peel_type(&other, &other) == 0 &&
        dwarf_tag(&other) == DW_TAG_subroutine_type)
        type->size *= 2;
}

struct type type_from_die(Dwarf_Die die)
{
    die_reference(&die, DW_AT_signature, &die);

    int tag = dwarf_tag(&die);
    struct type type = {.kind = kind_of(tag), .name = dwarf_diename(&die), .die = die};
    uint8_t address_size = 0;
    Dwarf_Die unit;

    if (type.kind == TYPE_ARRAY)
        read_dimension(&type);
    else if (type.kind < TYPE_TYPEDEF)
        read_number(&die, DW_AT_byte_size, &type.size);
    if (type.kind == TYPE_INTEGER || type.kind == TYPE_ENUM)
        read_encoding(&type);
    if ((type.kind == TYPE_POINTER || type.kind == TYPE_OTHER) && !type.size &&
        dwarf_diecu(&die, &unit, &address_size, NULL))
        type.size = address_size;
    if (tag == DW_TAG_ptr_to_member_type)
        read_member_pointer(&type);
    if (type.kind == TYPE_QUALIFIER)
        type.name = tag == DW_TAG_const_type      ? "const"
                    : tag == DW_TAG_volatile_type ? "volatile"
                                                  : NULL;
    type.is_reference = type.kind == TYPE_POINTER && tag != DW_TAG_pointer_type;
    type.is_class = tag == DW_TAG_class_type;
    type.is_declaration = dwarf_hasattr(&die, DW_AT_declaration);
    return type;
}

struct type type_of_die(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die found;

    if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &found))
        return (struct type){0};
    return type_from_die(found);
}

struct type type_dwarf_inner(const struct type *type)
{
    struct type next = *type;

    next.dimension++;
    if (type->kind == TYPE_VOID || (type->kind == TYPE_ARRAY && read_dimension(&next)))
        return next;
    return type_of_die(&next.die);
}

/* Returns false for a static member. A virtual base is left at offset 0. */
static bool read_position(Dwarf_Die *die, struct member *member)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    Dwarf_Sword from_top;
    size_t count;
    uint64_t bytes = 0, bits = 0, unit = 0;

    if (dwarf_hasattr(die, DW_AT_declaration))
        return false;
    if (!member->is_virtual && dwarf_attr(die, DW_AT_data_member_location, &attribute)) {
        if (dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1)
            return false;
        bytes = operations->number;
    }
    member->bit_size = (uint32_t)die_number(die, DW_AT_bit_size);
    /* The older form counts from the top bit of the storage unit, and may be negative. */
    if (!read_number(die, DW_AT_data_bit_offset, &bits) &&
        dwarf_formsdata(dwarf_attr(die, DW_AT_bit_offset, &attribute), &from_top) == 0) {
        if (!read_number(die, DW_AT_byte_size, &unit))
            unit = type_size(member->type);
        bits = unit * 8 - (uint64_t)from_top - member->bit_size;
    }
    member->bit_offset = bytes * 8 + bits;
    return true;
}

static bool read_enumerator(Dwarf_Die *die, struct member *member)
{
    uint64_t value = 0;
    bool found = read_number(die, DW_AT_const_value, &value);

    member->value = (int64_t)value;
    return found;
}

struct member *type_dwarf_members(const struct type *type, size_t *count)
{
    Dwarf_Die parent = type->die, child;
    struct member *members = NULL;

    FOR_EACH_CHILD(&child, &parent) {
        int tag = dwarf_tag(&child);
        bool placed = tag == DW_TAG_member || tag == DW_TAG_inheritance;

        if (!placed && tag != DW_TAG_enumerator && tag != DW_TAG_formal_parameter)
            continue;

        struct member member = {.name = dwarf_diename(&child),
                                .type = type_of_die(&child),
                                .is_base = tag == DW_TAG_inheritance,
                                .is_virtual = die_number(&child, DW_AT_virtuality) != 0,
                                .is_artificial = dwarf_hasattr(&child, DW_AT_artificial),
                                .alignment = (uint32_t)die_number(&child, DW_AT_alignment)};

        if (placed ? read_position(&child, &member)
                   : tag != DW_TAG_enumerator || read_enumerator(&child, &member))
            *ARRAY_PUSH(members, *count) = member;
    }
    return members;
}
