#include "abi/constants.h"

#include <stdlib.h>
#include <string.h>

#include "abi/nodes.h"

static int compare_name(const void *name, const void *named)
{
    return strcmp(name, node_names + ((const struct named_type *)named)->name);
}

uint32_t type_find(enum abi abi, const char *name)
{
    const struct named_type *named =
        bsearch(name, named_types, named_type_count, sizeof(*named), compare_name);

    return named && abi < ABI_COUNT ? named->type[abi] : 0;
}

static const struct constant_set *set_of(uint32_t index)
{
    const struct type_node *type = &type_nodes[index];

    return type->code == TYPE_NUMBER && type->inner ? &constant_sets[type->inner] : NULL;
}

const struct constant_set *constant_set_find(enum abi abi, const char *name)
{
    return set_of(type_find(abi, name));
}

const struct constant *constant_set_choose(const struct constant_set *set, uint64_t value)
{
    const struct set_entry *entries = &set_entries[set->first];
    uint32_t low = 0, high = set->count;

    while (low < high) {
        uint32_t middle = (low + high) / 2;
        const struct constant *constant = &all_constants[entries[middle].constant];

        if (constant->value == value)
            return constant;
        if (constant->value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const struct constant *constant_find(enum abi abi, const char *name)
{
    for (size_t i = 0; i < named_type_count && abi < ABI_COUNT; i++) {
        const struct constant_set *set = set_of(named_types[i].type[abi]);

        /* The names that an enum never shows follow those that it does, up to an empty entry. */
        for (uint32_t k = set ? set->first : 0; set_entries[k].constant; k++)
            if (strcmp(all_constants[set_entries[k].constant].name, name) == 0)
                return &all_constants[set_entries[k].constant];
    }
    return NULL;
}

const struct catalog_entry *catalog_choose(const struct constant_set *set, uint32_t value,
                                           size_t *count)
{
    const struct catalog_entry *entries = &catalog_entries[set->catalog_first];
    uint32_t low = 0, high = set->catalog_count;

    while (low < high) {
        uint32_t middle = (low + high) / 2;

        if (entries[middle].value < value)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < set->catalog_count && entries[high].value == value)
        high++;
    *count = high - low;
    return &entries[low];
}

const struct catalog_entry *catalog_find(enum abi abi, const char *name)
{
    for (size_t i = 0; i < named_type_count && abi < ABI_COUNT; i++) {
        const struct constant_set *set = set_of(named_types[i].type[abi]);

        for (uint32_t k = 0; set && k < set->catalog_count; k++)
            if (strcmp(node_names + catalog_entries[set->catalog_first + k].name, name) == 0)
                return &catalog_entries[set->catalog_first + k];
    }
    return NULL;
}
