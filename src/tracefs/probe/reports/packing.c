/* --pack, and the list of the structs that waste most. */
#include <inttypes.h>

#include "base/alloc.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/reports/types.h"
#include "tracefs/probe/units.h"

enum {
    MAX_LISTED = 30
};

/* The members that stay are a longest run of those that are still in their old order. */
static bool *find_moved(const struct packing *packing)
{
    size_t count = packing->count, length = 0;
    AUTO_FREE size_t *runs = xcalloc(count + 1, sizeof(*runs));
    bool *moved = xcalloc(count + 1, sizeof(*moved));

    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++)
            runs[i] = packing->order[j] < packing->order[i] ? MAX(runs[i], runs[j]) : runs[i];
        runs[i]++;
        length = MAX(length, runs[i]);
    }
    for (size_t i = count, most = count; i-- > 0;) {
        moved[i] = runs[i] != length || packing->order[i] > most;
        most = moved[i] ? most : packing->order[i];
        length -= !moved[i];
    }
    return moved;
}

/* A member without a name goes by the first in it. */
static const char *label_of(struct target *target, const struct member *member)
{
    struct type type = type_plain(member->type);
    size_t count = 0;
    AUTO_FREE struct member *inner =
        member->name || member->is_base ? NULL : type_members(&type, &count);

    if (count && inner->name)
        return probe_printf(&target->arena, "the %s of %s",
                            type.kind == TYPE_UNION ? "union" : "struct", inner->name);
    return member->name ?: type_declaration(target, type, "");
}

static void add_moves(struct text *out, struct target *target, const struct packing *packing,
                      const struct member *members, bool json)
{
    AUTO_FREE bool *moved = find_moved(packing);

    for (size_t i = 0; i < packing->count; i++) {
        const char *name = label_of(target, &members[i]);
        const char *after = i ? label_of(target, &members[i - 1]) : NULL;

        if (moved[i] && json) {
            text_add(out, out->data[out->length - 1] == '[' ? "{" : ",{");
            report_json_string(out, "member", name);
            if (after)
                report_json_string(out, "after", after);
            text_add_char(out, '}');
        } else if (moved[i]) {
            report_printf(out, "/* move %s %s%s */\n", name, after ? "after " : "to the start",
                          after ?: "");
        }
    }
}

static void add_savings(struct text *out, const struct type *record, const struct packing *packing)
{
    uint64_t bytes = record->size - packing->size;
    uint64_t lines = cache_lines(record->size) - cache_lines(packing->size);

    text_printf(out,
                "/* saves %" PRIu64 " byte%s of %" PRIu64 ", and %" PRIu64
                " cache line%s of %" PRIu64 " */\n",
                bytes, bytes == 1 ? "" : "s", record->size, lines, lines == 1 ? "" : "s",
                cache_lines(record->size));
    if (packing->drops_padding)
        text_add(out, "/* this leaves out its unnamed bitfields */\n");
    if (record->btf)
        text_add(out, "/* BTF shows an alignment attribute only where it leaves a hole; -k VMLINUX "
                      "has them all */\n");
}

int report_packing(struct text *out, struct target *target, const struct type *record, bool json,
                   struct error *error)
{
    SCOPED(packing_free) struct packing packing = {0};
    struct type packed = *record;
    uint64_t widest = 1;

    if (packing_read(target, record, &packing, error) < 0)
        return error_result(error);
    packing_shrink(&packing, true);
    packed.size = packing.size;

    bool is_smaller = packed.size < record->size;
    AUTO_FREE struct member *members =
        is_smaller ? packing_members(&packing) : class_members(target, record, &packing.count);

    for (size_t i = 0; i < packing.count; i++)
        widest = MAX(widest, packing.members[i].alignment);
    if (json) {
        layout_add_json(out, target, &packed, members, packing.count);
        text_printf(out, ",\"alignment\":%" PRIu64, packing.alignment);
        text_printf(out, ",\"saved\":%" PRIu64 ",\"saved_cache_lines\":%" PRIu64 ",\"moves\":[",
                    record->size - packed.size,
                    cache_lines(record->size) - cache_lines(packed.size));
        add_moves(out, target, &packing, members, true);
        text_add(out, "]}\n");
    } else if (is_smaller) {
        layout_add_text(out, target, &packed, members, packing.count,
                        packing.alignment > widest ? packing.alignment : 1);
        add_moves(out, target, &packing, members, false);
        add_savings(out, record, &packing);
    } else {
        layout_add_text(out, target, record, members, packing.count, 0);
        text_printf(out, "/* %s */\n",
                    packing.is_packed ? "it is packed by an attribute, and left as it is"
                                      : "no other order is smaller");
    }
    return 0;
}

struct wasteful_struct {
    const struct catalog_entry *entry;
    uint64_t rank, holes, padding, packed;
};

static int most_first(const void *left, const void *right)
{
    const struct wasteful_struct *a = left, *b = right;

    return a->rank != b->rank ? a->rank < b->rank ? 1 : -1 : a->entry < b->entry ? -1 : 1;
}

static void add_waste(struct text *out, const struct wasteful_struct *row, bool json)
{
    uint64_t size = row->entry->type.size;

    if (!json)
        return report_printf(
            out, "%9" PRIu64 " %9" PRIu64 " %9" PRIu64 " %9" PRIu64 " %11" PRIu64 "  %s\n",
            row->holes + row->padding, row->holes, row->padding, size, size - row->packed,
            row->entry->name);
    text_add(out, "{\"type\":\"waste\"");
    report_json_string(out, "name", row->entry->name);
    text_printf(out,
                ",\"size\":%" PRIu64 ",\"holes\":%" PRIu64 ",\"padding\":%" PRIu64
                ",\"saved\":%" PRIu64 "}\n",
                size, row->holes, row->padding, size - row->packed);
}

int report_waste(struct text *out, struct target *target, const struct type_report_options *options,
                 struct error *error)
{
    AUTO_FREE_LIST struct catalog_entries types = {0};
    AUTO_FREE struct wasteful_struct *rows = NULL;
    size_t count = 0;

    if (catalog_of_types(target, &types, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < types.count; i++) {
        const struct catalog_entry *entry = &types.items[i];
        SCOPED(packing_free) struct packing packing = {0};

        if (entry->type.kind != TYPE_STRUCT ||
            (options->filter && name_filter_matches(options->filter, entry->name, error) <= 0) ||
            packing_read(target, &entry->type, &packing, IGNORED_ERROR) < 0 || !packing.used)
            continue;

        uint64_t wasted = entry->type.size - packing.used;

        if (wasted)
            packing_shrink(&packing, false);

        struct wasteful_struct row = {
            entry, options->pack ? entry->type.size - packing.size : wasted,
            wasted - MIN(packing.padding, wasted), packing.padding, packing.size};

        if (row.rank)
            *ARRAY_PUSH(rows, count) = row;
    }
    if (count)
        qsort(rows, count, sizeof(*rows), most_first);

    size_t shown = options->filter || options->json ? count : MIN(count, (size_t)MAX_LISTED);

    if (!options->json)
        text_add(out, count ? "   WASTED     HOLES   PADDING      SIZE  PACK SAVES  STRUCT\n"
                      : options->pack ? "No struct can be made smaller.\n"
                                      : "No struct has holes or padding.\n");
    for (size_t i = 0; i < shown; i++)
        add_waste(out, &rows[i], options->json);
    if (shown < count)
        text_printf(out, "and %zu more, which --filter '*' lists\n", count - shown);
    return 0;
}
