/* Prints a struct's members with their offsets, the holes between them, and its cache lines. */
#include <inttypes.h>

#include "base/alloc.h"
#include "tracefs/probe/reports/types.h"
#include "tracefs/probe/units.h"

enum {
    NAME_COLUMN = 35,
    COMMENT_COLUMN = 60,
    MAX_RECORDS = 4096, /* anonymous ones within one; damaged files can hold cycles */
};

struct layout_printer {
    struct text *out;
    struct target *target;
    uint64_t cache_line; /* the last that was announced */
    int records;
    bool shows_attributes;
};

struct layout_totals {
    uint64_t members, holes, hole_bytes, bit_holes, hole_bits;
    uint64_t end;      /* in bits, of what is used */
    uint64_t unit_end; /* in bits, of the last bitfield's storage unit */
    bool
        is_open; /* the last member's size or offset is unknown, so a gap after it may be no hole */
    bool is_partial; /* that is so for any member */
};

static void add_indent(struct layout_printer *printer, int depth)
{
    text_add_repeated(printer->out, ' ', (size_t)depth * 4);
}

static void pad_to(struct text *out, size_t column)
{
    const char *newline = memrchr(out->data, '\n', out->length);
    size_t used = (size_t)(out->data + out->length - (newline ? newline + 1 : out->data));

    text_add_repeated(out, ' ', used < column ? column - used : 1);
}

static void add_count(struct layout_printer *printer, int depth, const char *before, uint64_t count,
                      const char *after)
{
    if (!count)
        return;
    add_indent(printer, depth);
    text_printf(printer->out, "/* %s%" PRIu64 "%s */\n", before, count, after);
}

/* Bits that a bitfield's unit has to spare are a bit hole; whole bytes after those are a hole. */
static uint64_t spare_bits(const struct layout_totals *totals, uint64_t next)
{
    return next > totals->end ? MIN(MAX(totals->unit_end, totals->end), next) - totals->end : 0;
}

static void add_gap(struct layout_printer *printer, struct layout_totals *totals,
                    const struct member *member, int depth)
{
    if (member->bit_offset <= totals->end || totals->is_open)
        return;

    uint64_t bits = spare_bits(totals, member->bit_offset);
    uint64_t bytes = (member->bit_offset - totals->end - bits) / 8;

    bits = member->bit_offset - totals->end - bytes * 8;
    add_count(printer, depth, "hole: ", bits, bits == 1 ? " bit" : " bits");
    add_count(printer, depth, "hole: ", bytes, bytes == 1 ? " byte" : " bytes");
    totals->bit_holes += bits > 0;
    totals->hole_bits += bits;
    totals->holes += bytes > 0;
    totals->hole_bytes += bytes;
}

static void add_cache_line(struct layout_printer *printer, uint64_t offset, int depth)
{
    if (offset / CACHE_LINE <= printer->cache_line)
        return;
    printer->cache_line = offset / CACHE_LINE;
    add_indent(printer, depth);
    text_printf(printer->out, "/* --- cache line %" PRIu64 " (%" PRIu64 " bytes)",
                printer->cache_line, printer->cache_line * CACHE_LINE);
    if (offset % CACHE_LINE)
        text_printf(printer->out, " began %" PRIu64 " bytes ago", offset % CACHE_LINE);
    text_add(printer->out, " --- */\n");
}

static struct layout_totals add_members(struct layout_printer *printer, const struct type *record,
                                        struct member *members, size_t count, uint64_t base,
                                        int depth);

static void add_declaration(struct layout_printer *printer, const struct member *member,
                            uint64_t offset, int depth)
{
    struct text before = {0}, after = {0};
    const struct type *type = &member->type;

    add_indent(printer, depth);
    if (type_is_record(type) && !type->name && depth < DEEPEST_NESTING &&
        printer->records++ < MAX_RECORDS) {
        size_t count;
        AUTO_FREE struct member *members = class_members(printer->target, type, &count);

        text_add(printer->out, type->kind == TYPE_UNION ? "union {\n" : "struct {\n");
        add_members(printer, type, members, count, offset, depth + 1);
        add_indent(printer, depth);
        text_add(printer->out, member->name ? "} " : "}");
    } else {
        type_add_declaration(&before, &after, *type);
        report_printf(printer->out, "%s", text_string(&before));
        if (*text_string(&after) != ')')
            pad_to(printer->out, NAME_COLUMN);
    }
    report_printf(printer->out, "%s%s",
                  member->is_virtual ? "(virtual base)"
                  : member->is_base  ? "(base)"
                  : member->name     ? member->name
                                     : "",
                  text_string(&after));
    if (member->bit_size)
        text_printf(printer->out, ":%u", member->bit_size);
    if (printer->shows_attributes && member->alignment && !member->is_base)
        text_printf(printer->out, " __attribute__((aligned(%u)))", member->alignment);
    text_add_char(printer->out, ';');
    text_free(&before);
    text_free(&after);
}

/* Rust lays members out in another order than it declares them, and so may C++ its bases. */
static void sort_by_offset(struct member *members, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct member moved = members[i];
        size_t place = i;

        for (; place && members[place - 1].bit_offset > moved.bit_offset; place--)
            members[place] = members[place - 1];
        members[place] = moved;
    }
}

static struct layout_totals add_members(struct layout_printer *printer, const struct type *record,
                                        struct member *members, size_t count, uint64_t base,
                                        int depth)
{
    struct layout_totals totals = {0};

    if (record->kind != TYPE_UNION)
        sort_by_offset(members, count);
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &members[i];
        uint64_t size = class_member_size(printer->target, member), offset = member->bit_offset / 8;
        bool is_placed = member->bit_offset != UNKNOWN_OFFSET;

        if (member->bit_size && size)
            offset = offset / size * size;
        if (is_placed) {
            add_gap(printer, &totals, member, depth);
            add_cache_line(printer, base + offset, depth);
        }
        totals.is_open = !is_placed || (!size && type_plain(member->type).is_declaration);
        totals.is_partial |= totals.is_open;
        add_declaration(printer, member, base + offset, depth);
        pad_to(printer->out, COMMENT_COLUMN);
        if (!is_placed)
            text_add(printer->out, "/* offset unknown */\n");
        else if (totals.is_open)
            text_printf(printer->out, "/* %5" PRIu64 "     ? */\n", base + offset);
        else if (member->bit_size)
            text_printf(printer->out, "/* %5" PRIu64 ":%2" PRIu64 " %2" PRIu64 " */\n",
                        base + offset, member->bit_offset - offset * 8, size);
        else
            text_printf(printer->out, "/* %5" PRIu64 " %5" PRIu64 " */\n", base + offset, size);
        totals.members++;
        if (is_placed)
            totals.end = MAX(totals.end,
                             member->bit_offset + (member->bit_size ? member->bit_size : size * 8));
        totals.unit_end = member->bit_size ? (offset + size) * 8 : 0;
    }
    return totals;
}

const char *type_declaration(struct target *target, struct type type, const char *name)
{
    SCOPED(text_free) struct text before = {0}, after = {0};

    type_add_declaration(&before, &after, type);
    return probe_printf(&target->arena, "%s%s%s%s", text_string(&before),
                        *name && !strchr("*&", before.data[before.length - 1]) ? " " : "", name,
                        text_string(&after));
}

void layout_add_text(struct text *out, struct target *target, const struct type *record,
                     struct member *members, size_t count, uint64_t alignment)
{
    struct layout_printer printer = {out, target, .shows_attributes = alignment};

    report_printf(out, "%s {\n", type_declaration(target, *record, ""));

    struct layout_totals totals = add_members(&printer, record, members, count, 0, 1);
    uint64_t bits = spare_bits(&totals, record->size * 8);
    uint64_t used = totals.is_open ? record->size : MIN((totals.end + bits + 7) / 8, record->size);

    text_printf(out,
                "\n    /* size: %" PRIu64 ", cache lines: %" PRIu64 ", members: %" PRIu64 " */\n"
                "    /* holes: %" PRIu64 ", sum holes: %" PRIu64 ", padding: %" PRIu64 " */\n",
                record->size, cache_lines(record->size), totals.members, totals.holes,
                totals.hole_bytes, record->size - used);
    if (totals.bit_holes || bits)
        text_printf(out,
                    "    /* bit holes: %" PRIu64 ", sum bit holes: %" PRIu64
                    ", bit padding: %" PRIu64 " */\n",
                    totals.bit_holes, totals.hole_bits, bits);
    if (totals.is_partial)
        text_add(out, "    /* the debuginfo leaves some sizes or offsets open, so there may be "
                      "more holes */\n");
    if (alignment > 1)
        text_printf(out, "} __attribute__((aligned(%" PRIu64 ")));\n", alignment);
    else
        text_add(out, "};\n");
}

void layout_add_json(struct text *out, struct target *target, const struct type *record,
                     const struct member *members, size_t count)
{
    text_add(out, "{\"type\":\"layout\"");
    report_json_string(out, "name", type_declaration(target, *record, ""));
    text_printf(out, ",\"size\":%" PRIu64 ",\"cache_lines\":%" PRIu64 ",\"members\":[",
                record->size, cache_lines(record->size));
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &members[i];

        text_add(out, i ? ",{" : "{");
        report_json_string(out, "name", member->name ?: "");
        report_json_string(out, "declared", type_declaration(target, member->type, ""));
        text_printf(out, ",\"size\":%" PRIu64, class_member_size(target, member));
        if (member->bit_offset != UNKNOWN_OFFSET)
            text_printf(out, ",\"offset\":%" PRIu64, member->bit_offset / 8);
        if (member->bit_size)
            text_printf(out, ",\"bit\":%" PRIu64 ",\"bits\":%u", member->bit_offset % 8,
                        member->bit_size);
        text_add_char(out, '}');
    }
    text_add_char(out, ']');
}

int report_layout(struct text *out, struct target *target, const char *type,
                  const struct type_report_options *options, struct error *error)
{
    struct type record;
    size_t count;

    if (!type)
        return report_waste(out, target, options, error);
    if (type_find_record(target, type, &record, error) < 0)
        return error_result(error);
    if (options->pack)
        return report_packing(out, target, &record, options->json, error);

    AUTO_FREE struct member *members = class_members(target, &record, &count);

    if (options->json) {
        layout_add_json(out, target, &record, members, count);
        text_add(out, "}\n");
    } else {
        layout_add_text(out, target, &record, members, count, 0);
    }
    return 0;
}
