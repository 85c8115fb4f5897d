/* The forms that one family of ioctl requests has to itself, but for terminals. */
#include "format/strace/printer.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

enum {
    USUAL_INPUT_CODES = 4,
    PER_MILLE = 1000,
};

static void add_ifconf_length(struct strace_printer *printer, const struct value *value)
{
    int length = (int)value->raw, each = printer->abi == ABI_I386 ? 32 : 40;

    text_add_signed(printer->text, length);
    if (length > 0 && length % each == 0)
        text_printf(printer->text, " /* %d * sizeof(struct ifreq) */", length / each);
}

/* The length that was given means nothing without a buffer. */
void strace_form_ifconf_length(struct strace_printer *printer, const struct value *value)
{
    const struct value *before = value->kind == VALUE_CHANGE ? value->children : value;
    const struct value *after = value->kind == VALUE_CHANGE ? before->next : value;
    const struct value *buffer = value->next;

    if (buffer && buffer->kind == VALUE_CHANGE)
        buffer = buffer->children;
    if (before != after && buffer && (buffer->kind != VALUE_ADDRESS || buffer->raw)) {
        add_ifconf_length(printer, before);
        strace_add(printer, " => ");
    }
    add_ifconf_length(printer, after);
}

void strace_form_hardware_in_ifreq(struct strace_printer *printer, const struct value *value)
{
    if (printer->style->constants != CONSTANTS_NAMED)
        strace_add_string(printer, value->undecoded->bytes, value->undecoded->count, true);
    if (printer->style->constants == CONSTANTS_RAW)
        return;
    strace_add(printer, printer->style->constants == CONSTANTS_BOTH ? " /* " : "");
    text_add_bytes(printer->text, value->bytes, value->count);
    strace_end_name(printer);
}

/* The codes' `raw` is the limit of arrays. */
static void add_words(struct strace_printer *printer, const struct value *codes)
{
    const struct value *bitmap = codes->undecoded;
    size_t size = printer->abi == ABI_I386 ? 4 : 8;

    strace_add(printer, "[");
    for (size_t i = 0; i < bitmap->count / size; i++) {
        uint64_t word = 0;

        strace_add(printer, i ? ", " : "");
        if (i == codes->raw) {
            strace_add(printer, "...");
            break;
        }
        memcpy(&word, bitmap->bytes + i * size, size);
        text_add_hex(printer->text, word);
    }
    strace_add(printer, "]");
}

void strace_form_input_bits(struct strace_printer *printer, const struct value *value)
{
    unsigned shown = 0;

    if (value->kind != VALUE_ARRAY)
        return strace_add_plain(printer, value);
    if (printer->style->constants == CONSTANTS_RAW) {
        add_words(printer, value);
        return;
    }
    strace_add(printer, "[");
    FOR_EACH_VALUE(code, value->children) {
        strace_add(printer, shown ? " " : "");
        if (shown++ == USUAL_INPUT_CODES && !printer->verbose) {
            strace_add(printer, "...");
            break;
        }
        strace_add_value(printer, code);
    }
    strace_add(printer, "]");
    if (printer->style->constants == CONSTANTS_BOTH) {
        strace_add(printer, " /* ");
        add_words(printer, value);
        strace_end_name(printer);
    }
}

/* An unknown constant's comment has no question marks. */
void strace_form_bare_family(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value);
    if (!value->count && printer->style->constants != CONSTANTS_RAW) {
        strace_take_back(printer, "??? */");
        strace_add(printer, " */");
    }
}

/* The dots stand where the registers are left out. */
void strace_form_some_registers(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, "{");
    FOR_EACH_VALUE(field, value->children) {
        strace_add_field(printer, field);
        if (value->flags & VALUE_CUT &&
            (field == value->children || strcmp(field->name, "rbp") == 0))
            strace_add(printer, ", ...");
        strace_add(printer, field->next ? ", " : "");
    }
    strace_add(printer, "}");
}

/* Btrfs counts its devices from 1, which strace splits as if it were a device number. */
void strace_form_as_device(struct strace_printer *printer, const struct value *value)
{
    uint64_t split = (uint64_t)major(value->raw) << 32 | minor(value->raw);

    strace_add_plain(printer, &(struct value){.kind = VALUE_DEVICE, .raw = split});
}

void strace_form_per_mille(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value);
    if (value->raw <= PER_MILLE)
        text_printf(printer->text, " /* %u.%u%% */", (unsigned)value->raw / 10,
                    (unsigned)value->raw % 10);
}

/* The fields are elements, with their names as words in comments. */
void strace_form_named_in_comments(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, "[");
    FOR_EACH_VALUE(field, value->children) {
        strace_add_value(printer, field);
        strace_add(printer, " /* ");
        for (const char *letter = field->name; *letter; letter++)
            text_add_char(printer->text, (char)(*letter == '_' ? ' ' : *letter));
        strace_add(printer, field->next ? " */, " : " */");
    }
    strace_add(printer, "]");
}

void strace_form_device_statistics(struct strace_printer *printer, const struct value *value)
{
    const struct constant_set *names = constant_set_find(printer->abi, "device_statistic");
    uint64_t index = 0;

    strace_take_back(printer, "values=");
    strace_add(printer, "[");
    FOR_EACH_VALUE(count, value->children) {
        strace_add(printer, index ? ", [" : "[");
        strace_add_name(printer, index, IN_DECIMAL, constant_set_choose(names, index)->name);
        text_printf(printer->text, "]=%" PRIu64, count->raw);
        index++;
    }
    strace_add(printer, value->flags & VALUE_CUT ? ", ...]" : "]");
}

static void add_misplaced(struct strace_printer *printer, const struct value *payload)
{
    text_printf(printer->text, "??? /* misplaced %s%s */",
                strcmp(payload->name, "string") == 0 ? "" : "struct ", payload->name);
}

static void add_mapper_payload(struct strace_printer *printer, const struct value *payload)
{
    if (payload->kind != VALUE_ARRAY) {
        strace_add(printer, ", ");
        strace_add_plain(printer, payload);
        return;
    }
    FOR_EACH_VALUE(record, payload->children) {
        strace_add(printer, ", ");
        if (record->count)
            strace_add_value(printer, record);
        else
            add_misplaced(printer, payload);
    }
    if (!(payload->flags & VALUE_CUT))
        return;
    strace_add(printer, ", ");
    if (payload->flags & VALUE_UNREADABLE)
        strace_add_address(printer, payload->unnamed);
    else if (payload->raw == CHAIN_IS_BROKEN)
        add_misplaced(printer, payload);
    else
        strace_add(printer, "...");
}

/* Returns the payload, which follows the flags. */
static const struct value *add_mapper_header(struct strace_printer *printer,
                                             const struct value *header)
{
    const struct value *flags = strace_find_field(header, "flags");
    const struct value *payload = flags ? flags->next : NULL;

    strace_add(printer, "{");
    for (const struct value *field = header->children; field != payload; field = field->next) {
        strace_add(printer, field == header->children ? "" : ", ");
        strace_add_field(printer, field);
    }
    if (!flags)
        strace_add(printer, strace_find_field(header, "data_size")
                                ? " /* data_size too small */"
                                : " /* unsupported device mapper ABI version */");
    strace_add(printer, "}");
    return payload;
}

/* "[{header}, {record}, {record}]" */
void strace_form_mapper(struct strace_printer *printer, const struct value *value)
{
    if (strcmp(value->name, "returned") == 0) {
        strace_take_back(printer, "returned="); /* of -N */
        strace_take_back(printer, ", ");
        strace_add(printer, " => ");
    }
    if (value->kind != VALUE_STRUCT) {
        text_add_hex(printer->text, value->raw);
        return;
    }
    strace_add(printer, "[");

    const struct value *payload = add_mapper_header(printer, value);

    if (payload)
        add_mapper_payload(printer, payload);
    strace_add(printer, value->flags & VALUE_CUT ? ", ...]" : "]");
}
