/* Netlink messages and attributes, each of which strace formats as [{header}, payload]. */
#include "format/strace/printer.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/netfilter/nfnetlink.h>

#include "record/netlink.h"

static void add_unnamed(struct strace_printer *printer, const struct value *value)
{
    struct value copy = *value;

    copy.name = NULL;
    strace_add_value(printer, &copy);
}

static void add_part(struct strace_printer *printer, const struct value *part)
{
    const struct value *payload =
        strace_find_field(part, "value") ?: strace_find_field(part, "data");

    if (!payload) {
        strace_add_plain(printer, part);
        return;
    }
    strace_add(printer, "[{");
    for (const struct value *field = part->children; field != payload; field = field->next) {
        strace_add(printer, field == part->children ? "" : ", ");
        strace_add_field(printer, field);
    }
    strace_add(printer, "}, ");
    add_unnamed(printer, payload);
    strace_add(printer, "]");
}

static void end_list(struct strace_printer *printer, const struct value *list)
{
    if (list->flags & VALUE_CUT)
        strace_add(printer, list->count ? ", ..." : "...");
    if (list->flags & VALUE_UNREADABLE)
        text_printf(printer->text, " /* %#" PRIx64 " */", list->unnamed);
}

/* A list of one has no brackets. */
void strace_form_netlink_parts(struct strace_printer *printer, const struct value *value)
{
    bool is_list = value->count > 1 || (value->count && value->flags & VALUE_CUT);

    printer->depth++;
    strace_add(printer, is_list ? "[" : "");
    FOR_EACH_VALUE(part, value->children) {
        add_part(printer, part);
        strace_add(printer, part->next ? ", " : "");
    }
    end_list(printer, value);
    strace_add(printer, is_list ? "]" : "");
    printer->depth--;
}

void strace_form_netlink_error(struct strace_printer *printer, const struct value *value)
{
    const struct value *attributes = strace_find_field(value, "attributes");

    strace_add(printer, attributes ? "[{" : "{");
    strace_add_field(printer, value->children);
    strace_add(printer, ", ");
    strace_add_field(printer, value->children->next);
    strace_add(printer, attributes ? "}, " : "}");
    if (attributes) {
        strace_add_value(printer, attributes);
        strace_add(printer, "]");
    }
}

void strace_form_udev_event(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, value->count > 1 ? "[" : "");
    strace_form_as_arguments(printer, value);
    strace_add(printer, value->count > 1 ? "]" : "");
}

void strace_form_cut_header(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, "{");
    strace_add_fields(printer, value->children);
    text_printf(printer->text, ", %#" PRIx64 "}", value->unnamed);
}

/* The bits `raw` of a value, which has `count` names for them from its name `first` on. */
static void add_portion(struct strace_printer *printer, const struct value *value, uint64_t raw,
                        uint32_t first, uint32_t count, const char *family)
{
    struct value portion = {.kind = VALUE_CONSTANTS, .raw = raw, .count = count, .family = family};

    portion.constants = value->constants + first;
    strace_add_constants(printer, &portion);
}

void strace_form_attribute_type(struct strace_printer *printer, const struct value *value)
{
    uint64_t type = value->raw & ATTRIBUTE_TYPE_MASK;
    uint32_t flag_count = (uint32_t)__builtin_popcountll(value->raw - type);

    for (uint32_t i = 0; i < flag_count; i++) {
        add_portion(printer, value, value->constants[i]->value, i, 1, NULL);
        strace_add(printer, "|");
    }
    add_portion(printer, value, type, flag_count, value->count - flag_count, value->family);
}

void strace_form_netfilter_type(struct strace_printer *printer, const struct value *value)
{
    add_portion(printer, value, value->raw >> 8, 0, value->count > 0, "NFNL_SUBSYS_");
    strace_add(printer, "<<8|");
    add_portion(printer, value, value->raw & 0xff, value->count > 0, value->count > 1,
                value->family);
}

/* Old versions of nft gave the subsystem in the host's order. */
void strace_form_nftables_resource(struct strace_printer *printer, const struct value *value)
{
    if (value->raw == NFNL_SUBSYS_NFTABLES)
        strace_add_name(printer, value->raw << 8, IN_HEX, "htons(NFNL_SUBSYS_NFTABLES)");
    else if (value->raw == NFNL_SUBSYS_NFTABLES << 8)
        strace_add_name(printer, value->raw >> 8, IN_HEX, "NFNL_SUBSYS_NFTABLES");
    else
        strace_form_htons(printer, value);
}

void strace_form_named_elements(struct strace_printer *printer, const struct value *value)
{
    uint64_t index = 0;

    strace_add(printer, "[");
    FOR_EACH_VALUE(field, value->children) {
        strace_add(printer, "[");
        if (isdigit(field->name[0])) {
            text_add_unsigned(printer->text, index);
            if (printer->style->constants != CONSTANTS_RAW)
                text_printf(printer->text, " /* %s??? */", value->family);
        } else if (strace_begin_name(printer, index, IN_DECIMAL)) {
            strace_add(printer, field->name);
            strace_add(printer, value->raw ? "-1" : "");
            strace_end_name(printer);
        }
        strace_add(printer, "]=");
        strace_add_bare(printer, field);
        strace_add(printer, field->next ? ", " : "");
        index++;
    }
    end_list(printer, value);
    strace_add(printer, "]");
}

static void add_shifted(struct strace_printer *printer, const struct value *value,
                        const char *before, const char *after)
{
    if (!value->count) {
        text_add_hex(printer->text, value->raw);
        if (value->raw && printer->style->constants != CONSTANTS_RAW)
            text_printf(printer->text, " /* 1<<%s???%s */", value->family, *after ? "-1" : "");
    } else if (strace_begin_name(printer, value->raw, IN_HEX)) {
        for (uint32_t i = 0; i < value->count; i++)
            text_printf(printer->text, "%s%s%s%s", i ? "|" : "", before, value->constants[i]->name,
                        after);
        if (value->unnamed)
            text_printf(printer->text, "|%#" PRIx64, value->unnamed);
        strace_end_name(printer);
    }
}

void strace_form_shifted(struct strace_printer *printer, const struct value *value)
{
    add_shifted(printer, value, "1<<", "");
}

void strace_form_shifted_from_one(struct strace_printer *printer, const struct value *value)
{
    add_shifted(printer, value, "1<<(", "-1)");
}

static void add_seconds(struct strace_printer *printer, uint64_t count, unsigned per_second,
                        int digits)
{
    text_add_unsigned(printer->text, count);
    if (count && printer->style->constants != CONSTANTS_RAW)
        text_printf(printer->text, " /* %" PRIu64 ".%0*u s */", count / per_second, digits,
                    (unsigned)(count % per_second));
}

void strace_form_hundredths(struct strace_printer *printer, const struct value *value)
{
    add_seconds(printer, value->raw, 100, 2);
}

void strace_form_milliseconds(struct strace_printer *printer, const struct value *value)
{
    add_seconds(printer, value->raw, 1000, 3);
}

void strace_form_all_digits(struct strace_printer *printer, const struct value *value)
{
    text_printf(printer->text, "%#0*" PRIx64, 2 * value->size, value->raw);
}

void strace_form_unused_bits(struct strace_printer *printer, const struct value *value)
{
    text_printf(printer->text, "%#" PRIx64 " /* bits 3..8 */", value->raw);
}

void strace_form_inet_switches(struct strace_printer *printer, const struct value *value)
{
    strace_form_as_arguments(printer, value);
    if (value->flags & VALUE_UNREADABLE)
        strace_add(printer, ", ???");
}
