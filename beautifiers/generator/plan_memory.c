/* Plans for the types whose size the call decides: buffers, strings, arrays and sized structs. */
#include "decode/value.h"
#include "planner.h"

enum {
    MAX_OUTPUT_ELEMENTS = 1 << 16, /* keeps a loop over a wild count short */
};

static struct operand bound_of(const struct type *type, enum plan_register limit)
{
    return type->max ? operand_constant(type->max) : operand_register((uint8_t)limit);
}

/* The bytes of as many elements as the type's expression says and its bound allows. */
static struct operand plan_length(struct planner *planner, const struct type *type,
                                  struct site site, struct operand bound, unsigned element_size)
{
    uint8_t mark = planner->next_register;
    struct operand count = plan_evaluate(planner, type->expression);

    if (count.base == PLAN_ZERO && bound.base == PLAN_ZERO && !site.is_bounded)
        return operand_constant(MIN(count.offset, bound.offset) * element_size);
    planner->next_register = mark;

    uint8_t length = plan_temporary(planner, count);

    plan_emit(planner, PLAN_MINIMUM, length, bound);
    if (element_size > 1)
        plan_emit(planner, PLAN_MULTIPLY, length, operand_constant(element_size));
    if (site.is_bounded)
        plan_emit(planner, PLAN_MINIMUM, length, site.length);
    return operand_register(length);
}

struct loop {
    uint8_t position, end;
    uint32_t top, done;
    size_t start, effects;
    struct site element;
};

/* Runs over the site's memory while an element of `size` bytes is left. */
static struct loop begin_loop(struct planner *planner, struct site site, unsigned size)
{
    struct loop loop = {.start = planner->count, .effects = planner->effects};

    loop.position = plan_temporary(planner, site.at);
    loop.end = plan_temporary(planner, site.at);
    loop.top = plan_label(planner);
    loop.done = plan_label(planner);
    loop.element = (struct site){
        .kind = SITE_MEMORY, .at = operand_register(loop.position), .phase = site.phase};
    plan_emit(planner, PLAN_ADD, loop.end, site.length);
    /* At the top of the address space the position would wrap around, and never reach the end. */
    plan_jump_if(planner, PLAN_JUMP_NOT_BELOW, loop.end,
                 (struct operand){loop.end, size + UINT8_MAX}, loop.done);
    plan_bind(planner, loop.top);
    plan_jump_if(planner, PLAN_JUMP_BELOW, loop.end, (struct operand){loop.position, size},
                 loop.done);
    return loop;
}

static void end_loop(struct planner *planner, const struct loop *loop, struct operand step)
{
    plan_emit(planner, PLAN_ADD, loop->position, step);
    plan_jump(planner, loop->top);
    plan_bind(planner, loop->done);
    if (planner->effects == loop->effects)
        planner->count = loop->start;
}

static void plan_elements(struct planner *planner, const struct type *element, struct site site)
{
    struct loop loop = begin_loop(planner, site, element->size);

    plan_type(planner, element, loop.element);
    end_loop(planner, &loop, operand_constant(element->size));
}

/* Copies the terminator too, or one element beyond the bound, so that the decoder sees an end. */
static void plan_list(struct planner *planner, const struct type *type, struct site site)
{
    unsigned size = type->inner->size;
    uint32_t top = plan_label(planner), done = plan_label(planner);
    uint8_t position = plan_temporary(planner, site.at);
    uint8_t end = plan_temporary(planner, bound_of(type, PLAN_ARRAY_LIMIT));

    plan_emit(planner, PLAN_MULTIPLY, end, operand_constant(size));
    plan_emit(planner, PLAN_ADD, end, site.at);
    plan_bind(planner, top);

    struct site element = {.kind = SITE_MEMORY, .at = operand_register(position)};
    struct operand value = plan_read(planner, element, size, false);

    plan_jump_if(planner, PLAN_JUMP_EQUAL, value.base, operand_constant(0), done);
    plan_emit(planner, PLAN_ADD, position, operand_constant(size));
    plan_jump_if(planner, PLAN_JUMP_BELOW, position, operand_register(end), top);
    plan_bind(planner, done);
    plan_emit(planner, PLAN_SUBTRACT, position, site.at);
    plan_copy(planner, &site, PLAN_COPY, (struct operand){position, size});
    site.length = operand_register(position);
    plan_elements(planner, type->inner, site);
}

static void plan_sequence(struct planner *planner, const struct type *type, struct site site)
{
    const struct member *field = type->members;
    struct loop loop = begin_loop(planner, site, type->inner->size);
    struct operand length =
        plan_read(planner, site_advance(loop.element, field->offset), field->type->size, false);
    uint8_t left = plan_temporary(planner, operand_register(loop.end));

    plan_jump_if(planner, PLAN_JUMP_BELOW, length.base, operand_constant(type->inner->size),
                 loop.done);
    plan_emit(planner, PLAN_SUBTRACT, left, operand_register(loop.position));
    plan_emit(planner, PLAN_MINIMUM, length.base, operand_register(left));
    loop.element.length = length;
    loop.element.is_bounded = true;
    plan_type(planner, type->inner, loop.element);
    plan_emit(planner, PLAN_ADD, length.base, operand_constant(type->min - 1));
    plan_emit(planner, PLAN_AND, length.base, operand_constant(-(uint64_t)type->min));
    end_loop(planner, &loop, length);
}

static void plan_sized(struct planner *planner, const struct type *type, struct site site)
{
    uint32_t end = plan_label(planner);
    uint8_t mark = planner->next_register;
    struct operand given = plan_evaluate(planner, type->expression);

    planner->next_register = mark;

    uint8_t length = plan_temporary(planner, given);

    plan_jump_if(planner, PLAN_JUMP_LESS, length, operand_constant(type->min), end);
    plan_emit(planner, PLAN_MINIMUM, length, operand_constant(type->max));
    if (site.is_bounded)
        plan_emit(planner, PLAN_MINIMUM, length, site.length);
    plan_copy(planner, &site, PLAN_COPY, operand_register(length));
    site.is_bounded = true;
    plan_type(planner, type->inner, site);
    plan_bind(planner, end);
}

/* A bitmap of whole 32-bit words, in which bit N stands for descriptor N. */
static void plan_descriptor_set(struct planner *planner, struct site site)
{
    uint8_t first = plan_temporary(planner, operand_constant(0));
    struct loop loop = begin_loop(planner, site, sizeof(uint32_t));
    uint8_t bits = plan_temporary(planner, plan_read(planner, loop.element, 4, false));
    uint8_t number = plan_temporary(planner, operand_register(first));
    uint32_t top = plan_label(planner), next = plan_label(planner), done = plan_label(planner);

    plan_bind(planner, top);
    plan_jump_if(planner, PLAN_JUMP_EQUAL, bits, operand_constant(0), done);

    uint8_t lowest = plan_temporary(planner, operand_register(bits));

    plan_emit(planner, PLAN_AND, lowest, operand_constant(1));
    plan_jump_if(planner, PLAN_JUMP_EQUAL, lowest, operand_constant(0), next);
    plan_emit(planner, PLAN_DESCRIPTOR, number, operand_constant(0));
    plan_bind(planner, next);
    plan_emit(planner, PLAN_SHIFT_RIGHT, bits, operand_constant(1));
    plan_emit(planner, PLAN_ADD, number, operand_constant(1));
    plan_jump(planner, top);
    plan_bind(planner, done);
    plan_emit(planner, PLAN_ADD, first, operand_constant(32));
    end_loop(planner, &loop, operand_constant(sizeof(uint32_t)));
}

void plan_extent(struct planner *planner, const struct type *type, struct site site)
{
    struct operand bound =
        bound_of(type, type->code == TYPE_ARRAY ? PLAN_ARRAY_LIMIT : PLAN_STRING_LIMIT);

    if (planner->finds_outputs && type->code != TYPE_SEQUENCE)
        bound = operand_constant(type->code == TYPE_ARRAY ? MAX_OUTPUT_ELEMENTS : UINT64_MAX);
    switch (type->code) {
    case TYPE_STRING:
        plan_copy(planner, &site, type->kind == VALUE_PATH ? PLAN_PATH : PLAN_STRING, bound);
        break;
    case TYPE_BYTES:
        if (!site.needs_copy)
            break;
        plan_copy(planner, &site, PLAN_COPY, plan_length(planner, type, site, bound, 1));
        if (type->kind == VALUE_DESCRIPTOR && !planner->finds_outputs)
            plan_descriptor_set(planner, site);
        break;
    case TYPE_ARRAY:
        plan_copy(planner, &site, PLAN_COPY,
                  plan_length(planner, type, site, bound, type->inner->size));
        plan_elements(planner, type->inner, site);
        break;
    case TYPE_SEQUENCE:
        plan_copy(planner, &site, PLAN_COPY, plan_length(planner, type, site, bound, 1));
        plan_sequence(planner, type, site);
        break;
    case TYPE_CHAIN:
        plan_copy(planner, &site, PLAN_COPY,
                  plan_length(planner, type, site, operand_constant(type->max), 1));
        break;
    case TYPE_LIST:
        plan_list(planner, type, site);
        break;
    default:
        plan_sized(planner, type, site);
    }
}
