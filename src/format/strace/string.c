/* strace's escapes: octal by default, and no byte outside ASCII as itself. */
#include "format/strace/printer.h"

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

static bool has_letter(uint8_t byte)
{
    return byte >= '\t' && byte <= '\r';
}

static bool is_text(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!is_printable(bytes[i]) && !has_letter(bytes[i]))
            return false;
    return true;
}

static char *put_hex(char *output, uint8_t byte)
{
    *output++ = '\\';
    *output++ = 'x';
    *output++ = "0123456789abcdef"[byte >> 4];
    *output++ = "0123456789abcdef"[byte & 15];
    return output;
}

static char *put_octal(char *output, uint8_t byte, bool all_digits)
{
    *output++ = '\\';
    for (int shift = 6; shift >= 0; shift -= 3)
        if (all_digits || shift == 0 || byte >> shift)
            *output++ = (char)('0' + (byte >> shift & 7));
    return output;
}

static inline void add_escaped(struct text *text, const uint8_t *bytes, size_t length,
                               enum strace_hex hex, bool bracketed)
{
    char *output = text_reserve(text, length * 4);

    if (hex == HEX_BINARY_STRINGS && !is_text(bytes, length))
        hex = HEX_ALL;
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = bytes[i];

        if (hex == HEX_ALL) {
            output = put_hex(output, byte);
        } else if (is_printable(byte) && !(bracketed && (byte == '<' || byte == '>'))) {
            if (byte == '"' || byte == '\\')
                *output++ = '\\';
            *output++ = (char)byte;
        } else if (has_letter(byte)) {
            *output++ = '\\';
            *output++ = "tnvfr"[byte - '\t'];
        } else {
            bool digit_follows = i + 1 < length && bytes[i + 1] >= '0' && bytes[i + 1] <= '7';

            output =
                hex == HEX_ESCAPES ? put_hex(output, byte) : put_octal(output, byte, digit_follows);
        }
    }
    text->length = (size_t)(output - text->data);
}

void strace_add_string(struct strace_printer *printer, const void *bytes, size_t length,
                       bool binary)
{
    text_add_char(printer->text, '"');
    add_escaped(printer->text, bytes, length, binary ? HEX_ALL : printer->style->hex, false);
    text_add_char(printer->text, '"');
}

void strace_add_bracketed(struct strace_printer *printer, const void *bytes, size_t length)
{
    add_escaped(printer->text, bytes, length, printer->style->hex, true);
}
