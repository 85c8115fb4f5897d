/* Indexes for a point with many places. A few look-ups are quicker without them. */
#include <bpf/btf.h>

#include "base/alloc.h"
#include "tracefs/probe/target.h"

enum {
    LOOKUPS_WITHOUT_INDEX = 24
};

static uint64_t key_of(const char *name)
{
    return hash_bytes(name, strlen(name), 0);
}

static void index_symbols(struct target *target)
{
    struct target_index *index = &target->index;

    index->same_name = xcalloc(target->symbol_count + 1, sizeof(*index->same_name));
    index->same_address = xcalloc(target->symbol_count + 1, sizeof(*index->same_address));
    for (size_t i = target->symbol_count; i-- > 0;) {
        struct target_symbol *symbol = &target->symbols[i];

        index->same_name[i] = map_put(&index->by_name, key_of(symbol->name), symbol);
        index->same_address[i] = map_put(&index->by_address, symbol->address, symbol);
    }
}

static bool has_index(struct target *target)
{
    if (!target->index.same_name && target->symbols_tried &&
        ++target->index.lookups > LOOKUPS_WITHOUT_INDEX)
        index_symbols(target);
    return target->index.same_name != NULL;
}

const struct target_symbol *target_next_named(struct target *target, const char *name,
                                              const struct target_symbol *previous)
{
    const struct target_symbol *symbol;

    if (has_index(target)) {
        symbol = previous ? target->index.same_name[previous - target->symbols]
                          : map_get(&target->index.by_name, key_of(name));
        while (symbol && strcmp(symbol->name, name) != 0)
            symbol = target->index.same_name[symbol - target->symbols];
        return symbol;
    }
    for (size_t i = previous ? (size_t)(previous - target->symbols) + 1 : 0;
         i < target->symbol_count; i++)
        if (*target->symbols[i].name == *name && strcmp(target->symbols[i].name, name) == 0)
            return &target->symbols[i];
    return NULL;
}

const struct target_symbol *target_next_starting_at(struct target *target, uint64_t address,
                                                    const struct target_symbol *previous)
{
    if (!has_index(target))
        return NULL;
    return previous ? target->index.same_address[previous - target->symbols]
                    : map_get(&target->index.by_address, address);
}

const struct btf_type *target_btf_function(struct target *target, const char *name)
{
    const struct btf *btf = target_btf(target);
    struct map *functions = &target->index.btf_functions;

    if (!btf)
        return NULL;
    if (!target->index.same_name) {
        int id = btf__find_by_name_kind(btf, name, BTF_KIND_FUNC);

        return id > 0 ? btf__type_by_id(btf, (uint32_t)id) : NULL;
    }
    for (uint32_t id = functions->count ? 0 : btf__type_cnt(btf); id-- > 1;) {
        const struct btf_type *type = btf__type_by_id(btf, id);

        if (btf_is_func(type))
            map_put(functions, key_of(btf__name_by_offset(btf, type->name_off)), (void *)type);
    }

    const struct btf_type *found = map_get(functions, key_of(name));

    return found && strcmp(btf__name_by_offset(btf, found->name_off), name) == 0 ? found : NULL;
}

void target_index_free(struct target_index *index)
{
    map_free(&index->by_name, NULL);
    map_free(&index->by_address, NULL);
    map_free(&index->btf_functions, NULL);
    map_free(&index->entries, NULL);
    free(index->same_name);
    free(index->same_address);
    free(index->instances);
}
