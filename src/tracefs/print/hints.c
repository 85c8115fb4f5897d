/* Learns what fields mean from how their event prints them. */
#include <ctype.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/text.h"
#include "tracefs/field_names.h"
#include "tracefs/print/tree.h"

enum {
    MAX_NAMES = 4096,
};

static void add_name(struct event_format *format, struct event_field *field, const char *name,
                     size_t length, uint64_t value)
{
    size_t count = field->name_count;

    if (count == MAX_NAMES || length == 0)
        return;
    if (field->element_size < sizeof(value))
        value &= (UINT64_C(1) << field->element_size * 8) - 1;
    /* The array doubles whenever its count is a power of two. */
    if ((count & (count - 1)) == 0) {
        void *names = arena_alloc(&format->memory, (count * 2 + 1) * sizeof(*field->names));

        field->names = count ? memcpy(names, field->names, count * sizeof(*field->names)) : names;
    }
    ((struct field_name *)field->names)[field->name_count++] =
        (struct field_name){arena_copy(&format->memory, name, length), value};
}

/* The field of `REC->field`; with `may_mask`, also of `REC->field & MASK`. Or NULL. */
static struct event_field *field_of(const struct print_node *node, bool may_mask)
{
    node = without_casts(node);
    if (may_mask && node->kind == BIT_AND)
        node = without_casts(node->first);
    return node->kind == FIELD ? node->field : NULL;
}

/* `zero` is the other arm of a choice, as the "R" in `state ? __print_flags(...) : "R"`. */
static void learn_from_tables(struct event_format *format, const struct print_node *node,
                              const char *zero)
{
    if (!node)
        return;

    bool is_flags = node->kind == FLAGS;
    struct event_field *field =
        is_flags || node->kind == SYMBOLIC ? field_of(node->first, is_flags) : NULL;

    if (field && field->shape == FIELD_NUMBER && !field->name_count) {
        if (is_flags && zero)
            add_name(format, field, zero, strlen(zero), 0);
        for (const struct field_name *name = node->names; name < node->names + node->number; name++)
            add_name(format, field, name->name, strlen(name->name), name->value);
        if (field->name_count)
            field->meaning = is_flags ? MEANS_FLAGS : MEANS_ENUM;
    }
    learn_from_tables(format, node->first, NULL);
    learn_from_tables(format, node->second,
                      node->kind == CHOICE && node->third->kind == LITERAL ? node->third->text
                                                                           : NULL);
    learn_from_tables(format, node->third, NULL);
}

/* `REC->state & BIT ? "+" : ""` names one more flag. */
static void learn_from_test(struct event_format *format, const struct print_node *choice)
{
    if (choice->kind != CHOICE || choice->first->kind != BIT_AND ||
        choice->second->kind != LITERAL || choice->third->kind != LITERAL || *choice->third->text)
        return;

    struct event_field *field = field_of(choice->first, true);
    const struct print_node *bit = choice->first->second;

    if (field && field->meaning == MEANS_FLAGS && bit->kind == CONSTANT &&
        !(bit->number & (bit->number - 1)))
        add_name(format, field, choice->second->text, strlen(choice->second->text), bit->number);
}

static enum field_meaning meaning_of_pointer(const struct event_field *field, const char *suffix)
{
    if (field->shape == FIELD_NUMBER)
        return *suffix && strchr("sSfFB", *suffix) ? MEANS_CODE : MEANS_POINTER;
    if (tolower((unsigned char)suffix[0]) != 'i')
        return field->meaning;
    return suffix[1] == 'S' ? MEANS_SOCKET_ADDRESS : MEANS_IP_ADDRESS;
}

static void learn_from_conversion(const struct print_piece *piece)
{
    const struct print_node *node = without_casts(piece->argument);
    struct event_field *field = field_of(node->kind == ELEMENT ? node->first : node, false);

    if (!field || field->name_count)
        return;
    if (piece->conversion == 'p' && field->meaning != MEANS_CODE)
        field->meaning = (uint8_t)meaning_of_pointer(field, piece->extension);
    else if (tolower((unsigned char)piece->conversion) == 'x' && field->meaning == MEANS_NUMBER)
        field->meaning = MEANS_HEX;
    else if (piece->conversion == 's' && field->shape == FIELD_NUMBER &&
             field->size >= sizeof(uint32_t))
        field->meaning = MEANS_TEXT;
}

void print_hints_apply(struct event_format *format)
{
    for (const struct print_piece *piece = format->pieces; piece; piece = piece->next)
        learn_from_tables(format, piece->argument, NULL);
    for (const struct print_piece *piece = format->pieces; piece; piece = piece->next) {
        if (!piece->argument)
            continue;
        learn_from_test(format, piece->argument);
        learn_from_conversion(piece);
    }
}

static void apply_mark(struct event_field *field, const char *mark)
{
    static const char *const meanings[] = {[MEANS_MODE] = MARK_MODE,
                                           [MEANS_CAPABILITY] = MARK_CAPABILITY,
                                           [MEANS_CAPABILITIES] = MARK_CAPABILITIES,
                                           [MEANS_ERROR_POINTER] = MARK_ERROR_POINTER};
    unsigned long bits = strtoul(mark + strcspn(mark, "123456789"), NULL, 10);
    bool fits = bits && bits <= field->element_size * 8U;

    if (starts_with(mark, MARK_MEMBER)) {
        field->member = mark + strlen(MARK_MEMBER);
    } else if (starts_with(mark, MARK_FLOAT) && fits && bits % 32 == 0) {
        field->meaning = MEANS_FLOAT;
        field->value_bits = (uint8_t)bits;
    } else if (starts_with(mark, MARK_SIGNED) && fits) {
        field->meaning = MEANS_NUMBER;
        field->is_signed = true;
        field->value_bits = (uint8_t)bits;
    }
    for (size_t i = 0; i < ARRAY_SIZE(meanings) && field->shape == FIELD_NUMBER; i++)
        if (meanings[i] && strcmp(mark, meanings[i]) == 0)
            field->meaning = (uint8_t)i;
}

static void apply_pair(struct event_format *format, struct event_field *field, const char *pair,
                       size_t length)
{
    const char *equals = memrchr(pair, '=', length);
    SCOPED(text_free) struct text name = {0};

    if (!equals)
        apply_mark(field, arena_copy(&format->memory, pair, length));
    if (!equals || field->shape != FIELD_NUMBER)
        return;
    for (const char *next = pair; next < equals; next++) {
        bool is_space = starts_with(next, "%20");

        text_add_char(&name, (char)(is_space ? ' ' : *next));
        next += is_space ? 2 : 0;
    }
    add_name(format, field, name.data, name.length, strtoull(equals + 1, NULL, 10));
}

void field_names_apply(struct event_format *format, const char *lines)
{
    while ((lines = strstr(lines, FIELD_NAMES_MARK))) {
        lines += strlen(FIELD_NAMES_MARK);

        size_t length = strcspn(lines, ":\n");
        struct event_field *field = (struct event_field *)event_format_field(
            format, arena_copy(&format->memory, lines, length));

        if (!field)
            continue;
        for (lines += length; *lines && *lines != '\n'; lines += length) {
            length = strcspn(++lines, " \n");
            apply_pair(format, field, lines, length);
        }
        if (field->name_count && field->meaning != MEANS_TEXT)
            field->meaning = MEANS_ENUM;
    }
}
