/* The forms of socket addresses, messages and options. */
#include "format/strace/printer.h"

#include <ctype.h>
#include <endian.h>
#include <net/if.h>
#include <net/if_arp.h>

void strace_form_subcall(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value);
}

static void add_swapped(struct strace_printer *printer, const struct value *value,
                        const char *function)
{
    strace_add(printer, function);
    strace_add(printer, "(");
    strace_add_bare(printer, value);
    strace_add(printer, ")");
}

void strace_form_htons(struct strace_printer *printer, const struct value *value)
{
    add_swapped(printer, value, "htons");
}

void strace_form_htonl(struct strace_printer *printer, const struct value *value)
{
    add_swapped(printer, value, "htonl");
}

void strace_form_htobe64(struct strace_printer *printer, const struct value *value)
{
    add_swapped(printer, value, "htobe64");
}

void strace_form_htobs(struct strace_printer *printer, const struct value *value)
{
    add_swapped(printer, value, "htobs");
}

/* Under -X: the bytes, and perhaps in a comment what `add` writes without -X. */
static void add_with_bytes(struct strace_printer *printer, const struct value *value,
                           const void *bytes, size_t length, strace_form *add)
{
    struct strace_style style = *printer->style;
    struct strace_printer named = *printer;

    if (style.constants != CONSTANTS_NAMED)
        strace_add_string(printer, bytes, length, true);
    if (style.constants == CONSTANTS_RAW)
        return;
    strace_add(printer, style.constants == CONSTANTS_BOTH ? " /* " : "");
    style.constants = CONSTANTS_NAMED;
    named.style = &style;
    add(&named, value);
    strace_end_name(printer);
}

void strace_form_network_order(struct strace_printer *printer, const struct value *value)
{
    uint64_t stored = htobe64(value->raw << (64 - 8 * value->size));

    add_with_bytes(printer, value, &stored, value->size,
                   value->size == 2 ? strace_form_htons : strace_form_htonl);
}

/* An IPv4 address at the start of 16 bytes. */
void strace_form_wide_address(struct strace_printer *printer, const struct value *value)
{
    add_with_bytes(printer, value, value->bytes, 16, strace_add_bare);
}

static void add_hardware_text(struct strace_printer *printer, const struct value *value)
{
    static const uint8_t lengths[] = {
        [ARPHRD_NETROM] = 7,    [ARPHRD_ETHER] = 6,  [ARPHRD_AX25] = 7,
        [ARPHRD_IEEE802] = 6,   [ARPHRD_ARCNET] = 1, [ARPHRD_DLCI] = 2,
        [ARPHRD_IEEE1394] = 16, [ARPHRD_EUI64] = 8,  [ARPHRD_INFINIBAND] = 20,
    };
    uint64_t type = value->raw - 1;
    uint32_t most =
        type < ARRAY_SIZE(lengths) && lengths[type] ? 3U * lengths[type] - 1 : UINT32_MAX;

    text_add_bytes(printer->text, value->bytes, MIN(value->count, most));
    strace_add(printer, value->flags & VALUE_CUT ? ":..." : "");
}

void strace_form_hardware_address(struct strace_printer *printer, const struct value *value)
{
    if (value->undecoded)
        add_with_bytes(printer, value, value->undecoded->bytes, value->undecoded->count,
                       add_hardware_text);
    else
        strace_add_plain(printer, value);
}

/* A call sign that breaks the rules is shown as its bytes, with a comment if one can hold it. */
void strace_form_call_sign(struct strace_printer *printer, const struct value *value)
{
    const uint8_t *bytes = value->undecoded ? value->undecoded->bytes : NULL;

    if (!bytes) {
        strace_add_plain(printer, value);
        return;
    }

    bool is_blank = memcmp(bytes, "@@@@@@", 6) == 0, has_ended = false, is_harmless = true;
    bool is_valid = !(bytes[6] & (is_blank ? 0xff : ~0x1e));

    for (int i = 0; i < 6; i++) {
        int letter = bytes[i] >> 1;

        has_ended |= letter == ' ';
        is_valid &=
            !(bytes[i] & 1) && (has_ended ? letter == ' ' : isupper(letter) || isdigit(letter));
        is_harmless &= isprint(letter) && letter != '*' && letter != '/';
    }

    const char *text = is_blank && !(bytes[6] & 0x1e) ? "*" : (const char *)value->bytes;

    if (is_valid && printer->style->constants == CONSTANTS_NAMED) {
        strace_add(printer, text);
        return;
    }
    strace_add(printer, "{ax25_call=");
    strace_add_string(printer, bytes, 7, true);
    strace_add(printer, "}");
    if (is_valid ? printer->style->constants == CONSTANTS_BOTH : is_harmless)
        text_printf(printer->text, " /* %s */", text);
}

/* A number without a name, in a range of dynamic ones from `start` on. */
static void add_dynamic(struct strace_printer *printer, const struct value *value, uint64_t start,
                        const char *name)
{
    if (value->count || value->raw < start) {
        strace_form_htobs(printer, value);
        return;
    }
    strace_add(printer, "htobs(");
    if (strace_begin_name(printer, value->raw, IN_HEX)) {
        strace_add_name(printer, start, IN_HEX, name);
        text_printf(printer->text, "+%u", (unsigned)(value->raw - start));
        strace_end_name(printer);
    }
    strace_add(printer, ")");
}

void strace_form_l2cap_service(struct strace_printer *printer, const struct value *value)
{
    if (value->raw <= 0xff)
        add_dynamic(printer, value, 0x80, "L2CAP_PSM_LE_DYN_START");
    else
        add_dynamic(printer, value, 0x1001, "L2CAP_PSM_DYN_START");
}

void strace_form_l2cap_channel(struct strace_printer *printer, const struct value *value)
{
    add_dynamic(printer, value, 0x40, "L2CAP_CID_DYN_START");
}

/* strace has the names of CAN's protocols for these. */
void strace_form_irda_protocol(struct strace_printer *printer, const struct value *value)
{
    const struct constant *name =
        constant_set_choose(constant_set_find(printer->abi, "can_protocol"), value->raw);
    struct value named = {.kind = VALUE_CONSTANTS, .raw = value->raw, .count = name != NULL};

    named.constants = &name;
    named.family = "IRDAPROTO_";
    strace_add_constants(printer, &named);
}

static void take_back_name(struct strace_printer *printer, const struct value *value)
{
    strace_take_back(printer, "=");
    strace_take_back(printer, value->name);
}

void strace_form_two_digits(struct strace_printer *printer, const struct value *value)
{
    text_printf(printer->text, "%#02x", (unsigned)value->raw);
}

void strace_form_after_minus(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, "-");
    strace_add_constants(printer, value);
}

void strace_form_unnamed(struct strace_printer *printer, const struct value *value)
{
    take_back_name(printer, value);
    strace_add_plain(printer, value);
}

void strace_form_ellipsis(struct strace_printer *printer, const struct value *value)
{
    take_back_name(printer, value);
    strace_add(printer, "...");
}

void strace_form_fixed_text(struct strace_printer *printer, const struct value *value)
{
    struct value shown = *value;

    if (value->count && value->count == value->raw) {
        shown.count--;
        shown.flags |= VALUE_CUT;
    }
    strace_add_plain(printer, &shown);
}

void strace_form_control_messages(struct strace_printer *printer, const struct value *value)
{
    struct value shown = *value;

    shown.flags |= value->flags & VALUE_CUT ? VALUE_UNREADABLE : 0;
    strace_add_plain(printer, &shown);
}

/* Any option of four bytes is a number to strace. */
void strace_form_option_text(struct strace_printer *printer, const struct value *value)
{
    int32_t number;

    if (value->flags & VALUE_UNREADABLE) {
        strace_add_plain(printer, value);
        return;
    }
    memcpy(&number, value->bytes, sizeof(number));
    text_printf(printer->text, "[%d]", number);
}

/* As in strace, the name is that in the tracer's own network namespace. */
void strace_form_interface(struct strace_printer *printer, const struct value *value)
{
    char name[IF_NAMESIZE];

    if (!value->raw || !if_indextoname((unsigned)value->raw, name)) {
        strace_add_plain(printer, value);
    } else if (strace_begin_name(printer, value->raw, IN_DECIMAL)) {
        strace_add(printer, "if_nametoindex(");
        strace_add_string(printer, name, strlen(name), false);
        strace_add(printer, ")");
        strace_end_name(printer);
    }
}

void strace_form_unix_path(struct strace_printer *printer, const struct value *value)
{
    size_t is_abstract = value->count && !value->bytes[0];

    strace_add(printer, is_abstract ? "@" : "");
    strace_add_string(printer, value->bytes + is_abstract, value->count - is_abstract, false);
}

void strace_form_as_bytes(struct strace_printer *printer, const struct value *value)
{
    strace_add_plain(printer, value->undecoded);
}

void strace_form_short_time(struct strace_printer *printer, const struct value *value UNUSED)
{
    strace_add(printer, "???");
}

void strace_form_number_with_names(struct strace_printer *printer, const struct value *value)
{
    if (!value->count) {
        strace_add_constants(printer, value);
        return;
    }
    text_add_hex(printer->text, value->raw);
    if (printer->style->constants != CONSTANTS_RAW) {
        strace_add(printer, " /* ");
        strace_add_names(printer, value);
        strace_add(printer, " */");
    }
}

/* An option's value that is a number to strace, although it has a name. */
void strace_form_option_number(struct strace_printer *printer, const struct value *value)
{
    text_printf(printer->text, "[%d]", (int)value->raw);
}

/* An option's value that has a name, or else is decimal. */
void strace_form_option_name(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, "[");
    if (value->kind != VALUE_CONSTANTS) {
        strace_add_bare(printer, value);
    } else if (value->count) {
        strace_add_name(printer, value->raw, IN_DECIMAL, value->constants[0]->name);
    } else {
        text_add_signed(printer->text, (int64_t)value->raw);
        if (printer->style->constants != CONSTANTS_RAW)
            text_printf(printer->text, " /* %s??? */", value->family);
    }
    strace_add(printer, "]");
}

/* This has its comment under -X raw too. */
void strace_form_ax25_protocol(struct strace_printer *printer, const struct value *value)
{
    text_add_hex(printer->text, value->raw);
    text_printf(printer->text, " /* %s */",
                value->count ? value->constants[0]->name : "AX25_P_???");
}

void strace_form_port_range(struct strace_printer *printer, const struct value *value)
{
    unsigned low = value->raw & 0xffff, high = value->raw >> 16 & 0xffff;

    strace_add(printer, "[");
    strace_add_bare(printer, value);
    if (value->raw && (!high || low <= high) && printer->style->constants != CONSTANTS_RAW)
        text_printf(printer->text, " /* %.0u..%.0u */", low, high);
    strace_add(printer, "]");
}

void strace_form_icmp_filter(struct strace_printer *printer, const struct value *value)
{
    strace_add(printer, value->raw ? "" : "~");
    strace_add_elements(printer, value->children, " ");
}

/* A kind that has a name stands by itself. */
void strace_form_socket_type(struct strace_printer *printer, const struct value *value)
{
    const uint64_t kind_bits = 15;
    struct value flags = *value;

    if (!value->count || value->constants[0]->value > kind_bits)
        return strace_add_constants(printer, value);
    strace_add_first_field(printer, &flags, kind_bits, value->family);
    strace_add_other_flags(printer, &flags);
}
