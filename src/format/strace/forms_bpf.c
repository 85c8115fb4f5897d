/* The forms of bpf and io_uring_register. */
#include <inttypes.h>
#include <linux/bpf.h>

#include "format/strace/printer.h"

void strace_form_bpf_extra(struct strace_printer *printer, const struct value *value)
{
    if (!printer->verbose) {
        strace_take_back(printer, "extra_data=");
        strace_add(printer, "...");
        return;
    }
    strace_add_plain(printer, value);
    text_printf(printer->text, " /* bytes %" PRIu64 "..%" PRIu64 " */", value->raw,
                value->raw + value->count - 1);
}

/* The count that the kernel wrote back follows the whole struct. */
void strace_form_bpf_batch(struct strace_printer *printer, const struct value *value)
{
    const struct value *batch = strace_find_field(value, "batch");
    const struct value *count = batch ? strace_find_field(batch, "count") : NULL;

    strace_add_plain(printer, value);
    if (count && count->kind == VALUE_CHANGE)
        text_printf(printer->text, " => {batch={count=%" PRIu64 "}}", count->children->next->raw);
}

/* Each field is a choice of its own. strace knows none of a 32-bit jump. */
void strace_form_bpf_opcode(struct strace_printer *printer, const struct value *value)
{
    struct value code = *value;
    bool moves_data = BPF_CLASS(code.raw) < BPF_ALU;

    strace_add_first_field(printer, &code, 7, "BPF_");
    if (BPF_CLASS(value->raw) == BPF_JMP32) {
        if (code.raw)
            text_printf(printer->text, "|%#" PRIx64 " /* BPF_??? */", code.raw);
        return;
    }
    strace_add(printer, "|");
    strace_add_first_field(printer, &code, moves_data ? 0x18 : 8, "BPF_");
    strace_add(printer, "|");
    strace_add_first_field(printer, &code, moves_data ? 0xe0 : 0xf0, "BPF_");
}

void strace_form_at_exit(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value->kind == VALUE_CHANGE ? value->children->next : value);
}

void strace_form_number_and_name(struct strace_printer *printer, const struct value *value)
{
    text_add_unsigned(printer->text, value->raw);
    if (value->count && printer->style->constants != CONSTANTS_RAW)
        text_printf(printer->text, " /* %s */", value->constants[0]->name);
}

void strace_form_since_boot(struct strace_printer *printer, const struct value *value)
{
    text_add_unsigned(printer->text, value->raw);
    strace_add_date(printer, (int64_t)value->unnamed, 0, 0);
}

static void add_workers(struct strace_printer *printer, const struct value *limits)
{
    static const char names[][16] = {"IO_WQ_BOUND", "IO_WQ_UNBOUND"};
    unsigned index = 0;

    strace_add(printer, "[");
    FOR_EACH_VALUE(limit, limits->children) {
        strace_add(printer, index ? ", [" : "[");
        if (index < ARRAY_SIZE(names))
            strace_add_name(printer, index, IN_DECIMAL, names[index]);
        else
            text_printf(printer->text,
                        printer->style->constants == CONSTANTS_RAW ? "%u" : "%u /* IO_WQ_??? */",
                        index);
        text_printf(printer->text, "]=%" PRIu64, limit->raw);
        index++;
    }
    strace_add(printer, limits->flags & VALUE_CUT ? ", ..." : "");
    if (limits->flags & VALUE_UNREADABLE)
        text_printf(printer->text, " /* %#" PRIx64 " */", limits->unnamed);
    strace_add(printer, "]");
}

void strace_form_workers(struct strace_printer *printer, const struct value *value)
{
    const struct value *before = value->kind == VALUE_CHANGE ? value->children : value;

    if (before->kind == VALUE_ADDRESS) {
        strace_add_plain(printer, before);
        return;
    }
    add_workers(printer, before);
    if (!before->children || before->flags & VALUE_UNREADABLE)
        return;
    strace_add(printer, " => ");
    if (before == value)
        strace_add_address(printer, value->address);
    else
        add_workers(printer, before->next);
}

/* The answer's address comes first, and the answer after the rest. */
void strace_form_uring_query(struct strace_printer *printer, const struct value *value)
{
    const struct value *next = value->children, *answer = next->next;
    const struct value *size = strace_find_field(value, "size");
    const struct value *status = strace_find_field(value, "status");
    uint64_t address = answer->flags & VALUE_INDIRECT ? answer->address : answer->raw;

    strace_add(printer, "{query_data=");
    strace_add_address(printer, address);
    for (const struct value *field = answer->next; field; field = field->next) {
        strace_add(printer, ", ");
        if (field == status)
            text_printf(printer->text, "result=%d",
                        (int)(status->form == FORM_negated ? -status->raw : status->raw));
        else
            strace_add_field(printer, field);
    }
    if (address && size && size->raw) {
        strace_add(printer, ", ");
        strace_add_field(printer, answer);
    }
    strace_add(printer, ", ");
    strace_add_field(printer, next);
    strace_add(printer, "}");
}

void strace_form_decimal_if_raw(struct strace_printer *printer, const struct value *value)
{
    if (value->count && printer->style->constants == CONSTANTS_NAMED)
        strace_add_names(printer, value);
    else
        strace_form_number_and_name(printer, value);
}

/* The opcode, and then the flag beside it, each by itself. */
void strace_form_uring_opcode(struct strace_printer *printer, const struct value *value)
{
    const uint32_t flag = UINT32_C(1) << 31;
    struct value opcode = *value;

    opcode.raw &= ~flag;
    opcode.count = !value->unnamed;
    opcode.flags &= (uint16_t)~VALUE_IS_FLAGS;
    strace_add_constants(printer, &opcode);
    if (value->raw & flag) {
        strace_add(printer, "|");
        strace_add_name(printer, flag, IN_HEX, "IORING_REGISTER_USE_REGISTERED_RING");
    }
}
