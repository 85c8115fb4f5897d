/* Enums and flag sets as the tables of abi/constants.h. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "emitter.h"

struct entry {
    uint64_t value, mask;
    uint32_t constant;
    size_t position;
    bool is_shadowed; /* by an earlier name for the same value */
};

static int compare_entries(const void *a, const void *b)
{
    const struct entry *left = a, *right = b;

    if (left->is_shadowed != right->is_shadowed)
        return left->is_shadowed - right->is_shadowed;
    if (left->value != right->value)
        return left->value < right->value ? -1 : 1;
    return left->position < right->position ? -1 : left->position > right->position;
}

/* Returns how many entries can be shown. They come first. */
static size_t sort_enum(struct entry *entries, size_t count)
{
    size_t shown = count;

    qsort(entries, count, sizeof(*entries), compare_entries);
    for (size_t i = 1; i < count; i++) {
        entries[i].is_shadowed = entries[i].value == entries[i - 1].value;
        shown -= entries[i].is_shadowed;
    }
    qsort(entries, count, sizeof(*entries), compare_entries);
    return shown;
}

struct listing {
    uint64_t value;
    const char *name;
};

static int compare_listings(const void *a, const void *b)
{
    const struct listing *left = a, *right = b;

    if (left->value != right->value)
        return left->value < right->value ? -1 : 1;
    return strcmp(left->name, right->name);
}

static uint32_t emit_catalog(struct emitter *emitter, struct parser *parser, const struct set *set)
{
    AUTO_FREE struct listing *listings = xcalloc(set->count + 1, sizeof(*listings));
    struct text rows = {0};

    for (size_t i = 0; i < set->count; i++) {
        const struct named_number *number = set->items[i].number;

        listings[i] =
            (struct listing){constant_value(parser, number->expression), number->name->text};
        if (listings[i].value > UINT32_MAX)
            fail(number->name, "%s is too large for a catalog", number->name->text);
    }
    qsort(listings, set->count, sizeof(*listings), compare_listings);
    for (size_t i = 0; i < set->count; i++)
        text_printf(&rows, "{%#" PRIx64 ",%u},\n", listings[i].value,
                    emit_string(emitter, listings[i].name));

    uint32_t first = table_add(&emitter->catalogs, text_take(&rows), set->count);

    return table_add(&emitter->sets,
                     xasprintf("{.catalog_first=%u,.catalog_count=%zu},\n", first, set->count), 1);
}

uint32_t emit_set(struct emitter *emitter, struct parser *parser, struct set *set)
{
    if (set->index)
        return set->index;
    if (set->is_catalog)
        return set->index = emit_catalog(emitter, parser, set);

    AUTO_FREE struct entry *entries = xcalloc(set->count + 1, sizeof(*entries));
    struct text rows = {0};

    for (size_t i = 0; i < set->count; i++) {
        const struct set_item *item = &set->items[i];
        uint64_t value = constant_value(parser, item->number->expression);

        if (set->numbers_bits && value >= 64)
            fail(item->number->name, "there is no such bit");
        value = set->numbers_bits ? UINT64_C(1) << value : value;

        char *row = xasprintf("{\"%s%s\",%#" PRIx64 ",%u,%u},\n", set->numbers_bits ? "1<<" : "",
                              item->number->name->text, value,
                              set->numbers_bits ? 0 : item->prefix_length, item->is_own);

        entries[i] = (struct entry){value, value ? value : UINT64_MAX,
                                    table_add(&emitter->constants, row, 1), i, false};
        if (item->mask)
            entries[i].mask = constant_value(parser, item->mask);
    }

    size_t shown = set->is_flags ? set->count : sort_enum(entries, set->count);
    size_t zeros_end = shown;

    while (zeros_end && entries[zeros_end - 1].value)
        zeros_end--;
    for (size_t i = 0; i <= set->count; i++)
        text_printf(&rows, "{%#" PRIx64 ",%u},\n", entries[i].mask, entries[i].constant);

    uint32_t first = table_add(&emitter->entries, text_take(&rows), set->count + 1);

    if (set->family)
        text_printf(&rows, "{\"%s\"", set->family);
    else
        text_add(&rows, "{NULL");
    text_printf(&rows, ",%u,%zu,%zu,%u,0,0},\n", first, shown, zeros_end, set->is_flags);
    return set->index = table_add(&emitter->sets, text_take(&rows), 1);
}
