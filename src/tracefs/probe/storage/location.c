/* Runs DWARF's location expressions on symbols instead of numbers. */
#include <dwarf.h>

#include "base/alloc.h"
#include "tracefs/probe/storage.h"

enum {
    STACK_DEPTH = 8,
    DEEPEST_EXPRESSION = 4,
};

/* A value on the stack that is `in_memory` has yet to be loaded from there. */
struct dwarf_stack {
    struct probe_site *site;
    Dwarf_Attribute *attribute;
    struct fetch values[STACK_DEPTH];
    size_t depth;
    bool is_value; /* rather than the value's address */
    bool failed;
    int nesting;
};

static struct storage evaluate(struct probe_site *site, Dwarf_Attribute *attribute,
                               const Dwarf_Op *ops, size_t count, int nesting);

static void push(struct dwarf_stack *stack, struct fetch value)
{
    stack->failed |= stack->depth == STACK_DEPTH || value.base == FETCH_NOTHING;
    if (!stack->failed)
        stack->values[stack->depth++] = value;
}

static struct fetch pop(struct dwarf_stack *stack)
{
    return stack->depth ? stack->values[--stack->depth] : (struct fetch){0};
}

static struct fetch constant(uint64_t number)
{
    return (struct fetch){.base = FETCH_CONSTANT, .offset = number};
}

static struct fetch in_register(struct probe_site *site, uint64_t number, uint64_t offset)
{
    const char *name = register_name(site->target->machine, number, site->arena);

    return (struct fetch){
        .base = name ? FETCH_TEXT : FETCH_NOTHING, .text = name, .offset = offset};
}

static struct fetch plus(struct probe_site *site, struct fetch value, uint64_t amount)
{
    if (!amount)
        return value;
    value = fetch_follow(site, value);
    value.in_memory = false;
    value.offset += amount;
    return value;
}

/* What an expression leaves on the stack. */
static struct fetch compute(struct dwarf_stack *stack, Dwarf_Attribute *attribute,
                            const Dwarf_Op *ops, size_t count)
{
    struct fetch result =
        evaluate(stack->site, attribute, ops, count, stack->nesting + 1).pieces[0];

    result.in_memory = false;
    return result;
}

static struct fetch canonical_frame_address(struct dwarf_stack *stack)
{
    struct target *target = stack->site->target;
    struct fetch result = {0};
    Dwarf_Op *ops;
    size_t count;

    if (target->file && target->kind == TARGET_USER)
        cfi_open_eh_frame(&target->frames[0], target->file);
    cfi_open_debug_frame(&target->frames[1], target->dwarf);
    for (size_t i = 0; i < ARRAY_SIZE(target->frames) && result.base == FETCH_NOTHING; i++) {
        AUTO_FREE Dwarf_Frame *frame = cfi_frame_at(&target->frames[i], stack->site->place.address);

        if (!frame)
            continue;
        if (dwarf_frame_cfa(frame, &ops, &count) == 0)
            result = compute(stack, NULL, ops, count);
    }
    return result;
}

static struct fetch frame_base(struct dwarf_stack *stack)
{
    struct probe_place *place = &stack->site->place;
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (!place->has_function || !dwarf_attr(&place->function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation_addr(&attribute, place->address, &ops, &count, 1) != 1)
        return (struct fetch){0};
    return compute(stack, &attribute, ops, count);
}

/* What a register held at the function's entry is known only there. */
static struct fetch entry_value(struct dwarf_stack *stack, const Dwarf_Op *op)
{
    const struct probe_place *place = &stack->site->place;
    Dwarf_Attribute inner;
    Dwarf_Op *ops;
    size_t count;

    if (!place_is_call_target(place) || dwarf_getlocation_attr(stack->attribute, op, &inner) != 0 ||
        dwarf_getlocation(&inner, &ops, &count) != 0)
        return (struct fetch){0};
    return compute(stack, &inner, ops, count);
}

static struct fetch file_address(struct dwarf_stack *stack, const Dwarf_Op *op)
{
    Dwarf_Attribute indexed;
    Dwarf_Addr address = op->number;

    if (op->atom != DW_OP_addr && (dwarf_getlocation_attr(stack->attribute, op, &indexed) != 0 ||
                                   dwarf_formaddr(&indexed, &address) != 0))
        address = 0;
    /* The linker leaves what it dropped at 0. */
    return (struct fetch){.base = address ? FETCH_FILE : FETCH_NOTHING, .offset = address};
}

static struct fetch from_block(const Dwarf_Block *block)
{
    uint64_t number = 0;

    if (block->length > sizeof(number))
        return (struct fetch){0};
    memcpy(&number, block->data, block->length);
    return constant(number);
}

static struct fetch add_or_subtract(struct dwarf_stack *stack, bool subtract)
{
    struct fetch right = pop(stack), left = pop(stack);

    if (right.base != FETCH_CONSTANT || right.in_memory)
        return (struct fetch){0};
    return plus(stack->site, left, subtract ? -right.offset : right.offset);
}

static struct fetch operate(struct dwarf_stack *stack, const Dwarf_Op *op)
{
    struct probe_site *site = stack->site;
    Dwarf_Block block;

    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return constant(op->atom - DW_OP_lit0);
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return constant(op->number);
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return in_register(site, op->atom - DW_OP_breg0, op->number);
    if ((op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31) || op->atom == DW_OP_regx) {
        stack->is_value = true;
        return in_register(
            site, op->atom == DW_OP_regx ? op->number : (uint64_t)(op->atom - DW_OP_reg0), 0);
    }
    switch (op->atom) {
    case DW_OP_bregx:
        return in_register(site, op->number, op->number2);
    case DW_OP_fbreg:
        return plus(site, frame_base(stack), op->number);
    case DW_OP_call_frame_cfa:
        return canonical_frame_address(stack);
    case DW_OP_addr:
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return file_address(stack, op);
    case DW_OP_plus_uconst:
        return plus(site, pop(stack), op->number);
    case DW_OP_plus:
    case DW_OP_minus:
        return add_or_subtract(stack, op->atom == DW_OP_minus);
    case DW_OP_deref:
        return fetch_follow(site, pop(stack));
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return entry_value(stack, op);
    case DW_OP_stack_value:
        stack->is_value = true;
        return pop(stack);
    case DW_OP_implicit_value:
        stack->is_value = true;
        if (dwarf_getlocation_implicit_value(stack->attribute, op, &block) != 0)
            return (struct fetch){0};
        return from_block(&block);
    default:
        return (struct fetch){0};
    }
}

static void end_piece(struct dwarf_stack *stack, struct storage *storage, uint64_t size)
{
    struct fetch top = stack->failed ? (struct fetch){0} : pop(stack);

    storage->pieces[storage->count] = stack->is_value ? top : fetch_follow(stack->site, top);
    storage->sizes[storage->count++] = size;
    stack->depth = 0;
    stack->is_value = stack->failed = false;
}

static struct storage evaluate(struct probe_site *site, Dwarf_Attribute *attribute,
                               const Dwarf_Op *ops, size_t count, int nesting)
{
    struct dwarf_stack stack = {.site = site, .attribute = attribute, .nesting = nesting};
    struct storage storage = {0};

    if (nesting > DEEPEST_EXPRESSION)
        return storage;
    for (size_t i = 0; i < count && storage.count < MAX_PIECES; i++) {
        if (ops[i].atom == DW_OP_bit_piece || (ops[i].atom == DW_OP_piece && !ops[i].number))
            return storage;
        if (ops[i].atom == DW_OP_piece)
            end_piece(&stack, &storage, ops[i].number);
        else if (!stack.failed)
            push(&stack, operate(&stack, &ops[i]));
    }
    if (!storage.count)
        end_piece(&stack, &storage, 0);
    return storage;
}

static struct storage from_constant(Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    Dwarf_Word number;

    if (dwarf_formudata(attribute, &number) == 0)
        return storage_whole(constant(number));
    if (dwarf_formblock(attribute, &block) == 0)
        return storage_whole(from_block(&block));
    return (struct storage){0};
}

struct storage storage_of_die(struct probe_site *site, Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (!dwarf_hasattr(variable, DW_AT_location) &&
        dwarf_attr_integrate(variable, DW_AT_const_value, &attribute))
        return from_constant(&attribute);
    if (!dwarf_attr_integrate(variable, DW_AT_location, &attribute) ||
        !location_at(site, variable, &attribute, &ops, &count))
        return (struct storage){0};
    return evaluate(site, &attribute, ops, count, 0);
}

bool storage_is_frame_slot(Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    return dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &attribute), &ops, &count) == 0 &&
           count &&
           (ops->atom == DW_OP_fbreg || (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31));
}

bool storage_is_callers_slot(Dwarf_Die *function, Dwarf_Die *variable)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *base, *ops;
    size_t count;

    return dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &base, &count) ==
               0 &&
           count == 1 && base->atom == DW_OP_call_frame_cfa &&
           dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &attribute), &ops, &count) == 0 &&
           count == 1 && ops->atom == DW_OP_fbreg && (int64_t)ops->number >= 0;
}
