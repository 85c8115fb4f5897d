/* Offsets of fields as a C compiler gives them, and of arguments as words in a row. */
#include "model.h"

struct layout {
    unsigned word_size, words; /* 0 in a struct */
    bool is_packed, is_flexible;
};

struct type *storage_of(struct type *type)
{
    while (type->code == TYPE_VIA || type->code == TYPE_CHANGED || type->code == TYPE_SIZED ||
           type->code == TYPE_BUDGET)
        type = type->inner;
    return type;
}

static unsigned round_up(unsigned number, unsigned step)
{
    return (number + step - 1) / step * step;
}

static bool is_stored(const struct member *member)
{
    return !member->value && !member->shown;
}

/* Lays out a struct, a group, or a switch between groups. */
static unsigned alignment_of(const struct type *list)
{
    unsigned alignment = list->code == TYPE_SWITCH ? alignment_of(list->inner) : 1;

    for (size_t i = 0; i < list->choice_count; i++) {
        unsigned own = alignment_of(list->choices[i].type);

        alignment = MAX(alignment, own);
    }
    for (const struct member *member = list->members; member; member = member->next) {
        unsigned own =
            member->role == MEMBER_SPLICED ? alignment_of(member->type) : member->type->alignment;

        if (is_stored(member))
            alignment = MAX(alignment, own);
    }
    return alignment;
}

static unsigned place_list(struct layout *layout, struct type *list, unsigned offset);

/* The cases overlap, as in a union. */
static unsigned place_cases(struct layout *layout, struct type *cases, unsigned offset)
{
    unsigned alignment = layout->word_size || layout->is_packed ? 1 : alignment_of(cases);
    unsigned start = round_up(offset, alignment), end = place_list(layout, cases->inner, start);

    for (size_t i = 0; i < cases->choice_count; i++) {
        unsigned own = place_list(layout, cases->choices[i].type, start);

        end = MAX(end, own);
    }
    return round_up(end, alignment);
}

static unsigned place_member(struct layout *layout, struct member *member, unsigned offset)
{
    const struct type *type = member->type;

    if (layout->word_size) {
        unsigned end = offset + round_up(MAX(type->size, 1), layout->word_size);

        if (type->size > 8 || type->is_flexible)
            fail(member->token, "'%s' fits no register; it needs 'in' or 'out'", member->name);
        if (end > layout->words * layout->word_size)
            fail(member->token, "'%s' is beyond the %s", member->name,
                 layout->words == SYSCALL_ARGS ? "sixth register" : "words of a request");
        member->offset = offset;
        return end;
    }
    member->offset = layout->is_packed ? offset : round_up(offset, type->alignment);
    if (member->offset > UINT16_MAX)
        fail(member->token, "the struct is too large");
    layout->is_flexible |= type->is_flexible;
    return member->offset + type->size;
}

static unsigned place_list(struct layout *layout, struct type *list, unsigned offset)
{
    if (list->code == TYPE_SWITCH)
        return place_cases(layout, list, offset);
    for (struct member *member = list->members; member; member = member->next) {
        if (member->role == MEMBER_SPLICED)
            offset = place_list(layout, member->type, offset);
        else if (is_stored(member))
            offset = place_member(layout, member, offset);
    }
    return offset;
}

void lay_out_struct(struct type *type)
{
    struct layout layout = {.is_packed = type->is_packed};
    unsigned end = place_list(&layout, type, 0);

    type->alignment = type->is_packed ? 1 : alignment_of(type);
    type->is_flexible = layout.is_flexible;
    type->size = type->is_flexible ? end : round_up(end, type->alignment);
}

void lay_out_arguments(struct type *type, const struct parser *parser)
{
    struct layout layout = {parser->word_size, .words = SYSCALL_ARGS + parser->extra_words};

    place_list(&layout, type, parser->first_word * parser->word_size);
}
