/* Compares the types of two builds, and the sizes of their functions. */
#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/reports/types.h"
#include "tracefs/probe/units.h"

enum {
    OLD,
    NEW,
    BUILDS,
    MAX_PARTS = 1 << 16, /* damaged files can hold cycles */
};

/* A member, an enumerator or a function: its name, and all else about it as one text. */
struct diff_part {
    const char *name, *facts;
    uint64_t size;
    bool is_paired;
};

/* Zeroed is empty. */
struct diff_parts {
    struct diff_part *items;
    size_t count;
};

struct build_diff {
    struct text *out;
    struct target *builds[BUILDS];
    const struct type_report_options *options;
    size_t types[3], functions[3]; /* changed, removed and added */
    uint64_t grown, shrunk;
};

static const char *const changes[] = {"changed", "removed", "added"};

static size_t change_of(const void *old, const void *new)
{
    return !new ? 1 : !old ? 2 : 0;
}

/* Members of a struct that has no name count as those of the struct around it. */
static void add_parts(struct target *target, const struct type *type, const char *prefix,
                      uint64_t base, struct diff_parts *parts, int *budget)
{
    struct arena *arena = &target->arena;
    size_t count;
    AUTO_FREE struct member *members = type_members(type, &count);

    for (size_t i = 0; i < count && --*budget > 0; i++) {
        const struct member *member = &members[i];
        uint64_t at = base + member->bit_offset;
        const char *declared =
            type->kind == TYPE_ENUM ? "" : type_declaration(target, member->type, "");
        const char *name = probe_printf(arena, "%s%s", prefix, member->name ?: declared);
        bool is_nameless = type_is_record(&member->type) && !member->type.name;

        if (member->name || !is_nameless)
            *ARRAY_PUSH(parts->items, parts->count) = (struct diff_part){
                name,
                .facts = type->kind == TYPE_ENUM ? probe_printf(arena, "%" PRId64, member->value)
                         : member->bit_size
                             ? probe_printf(arena, "%s:%u at %" PRIu64 " bit %" PRIu64, declared,
                                            member->bit_size, at / 8, at % 8)
                             : probe_printf(arena, "%s at %" PRIu64 " size %" PRIu64, declared,
                                            at / 8, class_member_size(target, member))};
        if (is_nameless && strlen(prefix) < 256 && *budget > MAX_PARTS / 2)
            add_parts(target, &member->type,
                      member->name ? probe_printf(arena, "%s.", name) : prefix, at, parts, budget);
    }
}

static struct diff_parts parts_of(struct target *target, const struct type *type)
{
    struct diff_parts parts = {0};

    if (type->kind == TYPE_TYPEDEF)
        *ARRAY_PUSH(parts.items, parts.count) = (struct diff_part){
            "stands for", .facts = type_declaration(target, type_inner(type), "")};
    else
        add_parts(target, type, "", 0, &parts, &(int){MAX_PARTS});
    return parts;
}

/* The first of that name that has no partner yet. Most are where the last was found. */
static struct diff_part *pair_up(struct diff_parts *parts, const char *name, size_t *hint)
{
    for (size_t i = 0; i < parts->count; i++) {
        struct diff_part *part = &parts->items[(*hint + i) % parts->count];

        if (!part->is_paired && strcmp(part->name, name) == 0) {
            part->is_paired = true;
            *hint = (size_t)(part - parts->items) + 1;
            return part;
        }
    }
    return NULL;
}

static void add_part_change(struct text *out, const struct diff_part *old,
                            const struct diff_part *new, bool json)
{
    const char *name = (new ?: old)->name;

    if (!json && old && new)
        return report_printf(out, "    ~ %s: %s -> %s\n", name, old->facts, new->facts);
    if (!json)
        return report_printf(out, "    %c %s: %s\n", new ? '+' : '-', name, (new ?: old)->facts);
    text_add(out, out->length ? ",{" : "{");
    report_json_string(out, "name", name);
    if (old)
        report_json_string(out, "old", old->facts);
    if (new)
        report_json_string(out, "new", new->facts);
    text_add_char(out, '}');
}

static void compare_parts(const struct build_diff *diff, const struct type *old,
                          const struct type *new, struct text *out)
{
    AUTO_FREE_LIST struct diff_parts before = parts_of(diff->builds[OLD], old);
    AUTO_FREE_LIST struct diff_parts after = parts_of(diff->builds[NEW], new);
    size_t hint = 0;

    for (size_t i = 0; i < after.count; i++) {
        const struct diff_part *part = &after.items[i];
        const struct diff_part *earlier = pair_up(&before, part->name, &hint);

        if (!earlier || strcmp(earlier->facts, part->facts) != 0)
            add_part_change(out, earlier, part, diff->options->json);
    }
    for (size_t i = 0; i < before.count; i++)
        if (!before.items[i].is_paired)
            add_part_change(out, &before.items[i], NULL, diff->options->json);
}

static void add_sizes(struct text *out, const uint64_t *old, const uint64_t *new, bool json)
{
    if (json && old)
        text_printf(out, ",\"old_size\":%" PRIu64, *old);
    if (json && new)
        text_printf(out, ",\"new_size\":%" PRIu64, *new);
    if (!json && old && new &&*old != *new)
        text_printf(out, ": size %" PRIu64 " -> %" PRIu64 " (%+" PRId64 ")", *old, *new,
                    (int64_t)(*new - *old));
    else if (!json && (old || new))
        text_printf(out, ": size %" PRIu64, *(new ?: old));
}

static void add_heading(struct build_diff *diff, const char *type, const char *name,
                        const uint64_t *old, const uint64_t *new)
{
    if (diff->options->json) {
        text_printf(diff->out, "{\"type\":\"%s\",\"change\":\"%s\"", type,
                    changes[change_of(old, new)]);
        report_json_string(diff->out, "name", name);
    } else {
        report_printf(diff->out, "%c %s", "~-+"[change_of(old, new)], name);
    }
    add_sizes(diff->out, old, new, diff->options->json);
}

/* NULL stands for a build that lacks the type. */
static void compare_types(struct build_diff *diff, const struct catalog_entry *old,
                          const struct catalog_entry *new)
{
    if (!old && !new)
        return;

    const uint64_t sizes[] = {old ? type_size(old->type) : 0, new ? type_size(new->type) : 0};
    struct type named = (new ?: old)->type;
    SCOPED(text_free) struct text parts = {0};
    struct target *target = diff->builds[NEW];

    named.name = (new ?: old)->name;
    if (old && new)
        compare_parts(diff, &old->type, &new->type, &parts);
    /* A typedef's size follows from the type that it stands for, which has a line of its own. */
    if (old && new && !parts.length && (sizes[OLD] == sizes[NEW] || named.kind == TYPE_TYPEDEF))
        return;
    diff->types[change_of(old, new)]++;
    add_heading(diff, "type_diff",
                probe_printf(&target->arena, "%s%s", named.kind == TYPE_TYPEDEF ? "typedef " : "",
                             type_declaration(target, named, "")),
                old ? &sizes[OLD] : NULL, new ? &sizes[NEW] : NULL);
    text_printf(diff->out, diff->options->json ? ",\"members\":[%s]}\n" : "\n%s",
                text_string(&parts));
}

static bool is_wanted(const struct build_diff *diff, const char *name)
{
    return !diff->options->filter ||
           name_filter_matches(diff->options->filter, name, IGNORED_ERROR) > 0;
}

static int by_name_and_kind(const struct catalog_entry *a, const struct catalog_entry *b)
{
    return strcmp(a->name, b->name) ?: (int)a->type.kind - (int)b->type.kind;
}

static int compare_all_types(struct build_diff *diff, struct error *error)
{
    AUTO_FREE_LIST struct catalog_entries before = {0}, after = {0};

    if (catalog_of_types(diff->builds[OLD], &before, error) < 0 ||
        catalog_of_types(diff->builds[NEW], &after, error) < 0)
        return error_result(error);
    for (size_t i = 0, j = 0; i < before.count || j < after.count;) {
        int order = i == before.count  ? 1
                    : j == after.count ? -1
                                       : by_name_and_kind(&before.items[i], &after.items[j]);
        const struct catalog_entry *old = order <= 0 ? &before.items[i++] : NULL;
        const struct catalog_entry *new = order >= 0 ? &after.items[j++] : NULL;

        if ((old || new) && is_wanted(diff, (new ?: old)->name))
            compare_types(diff, old, new);
    }
    return 0;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(struct diff_part *const *)left)->name,
                  (*(struct diff_part *const *)right)->name);
}

/* The pieces that the compiler makes of a function count as that function. */
static struct diff_part **list_functions(struct target *target, size_t *count)
{
    struct map functions = {0}, seen = {0};

    for (size_t i = 0; i < target->symbol_count; i++) {
        const struct target_symbol *symbol = &target->symbols[i];
        size_t length = name_base_length(symbol->name);
        uint64_t key = hash_bytes(symbol->name, length, 0);
        struct diff_part *function = map_get(&functions, key);

        if (!symbol->is_code || !symbol->size || map_put(&seen, key + symbol->address, target))
            continue;
        if (!function) {
            map_put(&functions, key, function = arena_alloc(&target->arena, sizeof(*function)));
            function->name = arena_copy(&target->arena, symbol->name, length);
        }
        function->size += symbol->size;
    }

    void **sorted = map_sorted(&functions, by_name);

    *count = functions.count;
    map_free(&functions, NULL);
    map_free(&seen, NULL);
    return (struct diff_part **)sorted;
}

static void compare_functions(struct build_diff *diff)
{
    size_t counts[BUILDS];
    AUTO_FREE struct diff_part **before = list_functions(diff->builds[OLD], &counts[OLD]);
    AUTO_FREE struct diff_part **after = list_functions(diff->builds[NEW], &counts[NEW]);
    struct arena *arena = &diff->builds[NEW]->arena;

    for (size_t i = 0, j = 0; i < counts[OLD] || j < counts[NEW];) {
        int order = i == counts[OLD]   ? 1
                    : j == counts[NEW] ? -1
                                       : strcmp(before[i]->name, after[j]->name);
        const struct diff_part *old = order <= 0 ? before[i++] : NULL,
                               *new = order >= 0 ? after[j++] : NULL;
        uint64_t old_size = old ? old->size : 0, new_size = new ? new->size : 0;
        const char *name = old_size == new_size ? NULL : name_demangled(arena, (new ?: old)->name);

        if (!name || !is_wanted(diff, name))
            continue;
        diff->functions[change_of(old, new)]++;
        diff->grown += new_size - MIN(old_size, new_size);
        diff->shrunk += old_size - MIN(old_size, new_size);
        add_heading(diff, "function_diff",
                    diff->options->json ? name : probe_printf(arena, "function %s", name),
                    old ? &old_size : NULL, new ? &new_size : NULL);
        text_add(diff->out, diff->options->json ? "}\n" : "\n");
    }
}

static int compare_one_type(struct build_diff *diff, const char *name, struct error *error)
{
    struct catalog_entry found[BUILDS];
    bool has[BUILDS];

    for (int build = OLD; build < BUILDS; build++) {
        int result = type_find_record(diff->builds[build], name, &found[build].type, error);

        has[build] = result == 0;
        if (result < 0 && (result != -ENOENT || (build == NEW && !has[OLD])))
            return result;
        found[build].name = has[build] ? found[build].type.name : NULL;
    }
    compare_types(diff, has[OLD] ? &found[OLD] : NULL, has[NEW] ? &found[NEW] : NULL);
    if (!diff->options->json && has[OLD] && has[NEW] && !*diff->types)
        report_printf(diff->out, "%s is the same in both\n", found[NEW].name);
    return 0;
}

int report_diff(struct text *out, struct target *old, struct target *new, const char *type,
                const struct type_report_options *options, struct error *error)
{
    struct build_diff diff = {out, {old, new}, .options = options};

    if (type)
        return compare_one_type(&diff, type, error);

    int types = compare_all_types(&diff, error);

    if (types < 0)
        notice("only functions are compared: %s", error->message);
    if (target_load_symbols(old, error) < 0 || target_load_symbols(new, error) < 0)
        return error_result(error);
    if (new->kallsyms)
        notice("only types are compared: kallsyms has no true sizes; give -k VMLINUX");
    else
        compare_functions(&diff);
    if (!options->json && types == 0)
        text_printf(out, "types: %zu changed, %zu removed, %zu added\n", diff.types[0],
                    diff.types[1], diff.types[2]);
    if (!options->json && !new->kallsyms)
        text_printf(out,
                    "functions: %zu changed, %zu removed, %zu added; %" PRIu64
                    " bytes more, %" PRIu64 " less\n",
                    diff.functions[0], diff.functions[1], diff.functions[2], diff.grown,
                    diff.shrunk);
    return 0;
}
