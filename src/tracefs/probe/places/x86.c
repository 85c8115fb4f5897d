#include "tracefs/probe/places.h"

#include <string.h>

enum {
    LONGEST_INSTRUCTION = 15
};

/*
 * What follows each opcode:
 *   .  nothing          b  one byte       w  two bytes      z  two or four, by operand size
 *   m  ModRM            B  ModRM, b       Z  ModRM, z       v  z, or eight with REX.W
 *   a  an address       e  three bytes    j  four bytes     f  a far pointer
 *   t  ModRM, and b or z for "test"       p  a prefix       ?  unknown, or an escape
 */
static const char one_byte[] = "mmmmbz..mmmmbz.?"
                               "mmmmbz..mmmmbz.."
                               "mmmmbzp.mmmmbzp."
                               "mmmmbzp.mmmmbzp."
                               "................"
                               "................"
                               "..mmppppzZbB...."
                               "bbbbbbbbbbbbbbbb"
                               "BZBBmmmmmmmmmmmm"
                               "..........f....."
                               "aaaa....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "BBw.mmBZe.w..b.."
                               "mmmmb?..mmmmmmmm"
                               "bbbbbbbbjjfb...."
                               "p.pp..tt......mm";
static const char two_byte[] = "mmmm?.....?.?m.B"
                               "mmmmmmmmmmmmmmmm"
                               "mmmm????mmmmmmmm"
                               "......?.????????"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "BBBBmmm.mm??mmmm"
                               "jjjjjjjjjjjjjjjj"
                               "mmmmmmmmmmmmmmmm"
                               "...mBm??...mBmmm"
                               "mmmmmmmmmmBmmmmm"
                               "mmBmBBBm........"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm";

static size_t modrm_length(const uint8_t *modrm)
{
    unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
    size_t length = 1;

    if (mode == 3)
        return 1;
    if (base == 4)
        base = modrm[length++] & 7;
    return length + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static char form_in_map(unsigned map, uint8_t opcode)
{
    if (map == 1 && (opcode == 0x7a || opcode == 0x7b))
        return 'm';
    if (map == 1)
        return two_byte[opcode];
    return (char)(map == 3 ? 'B' : map == 2 || map == 5 || map == 6 ? 'm' : '?');
}

/* Moves past the opcode, with its escapes or its VEX or EVEX prefix. */
static char take_opcode(const uint8_t **at, bool is_64_bit)
{
    const uint8_t *code = *at;
    bool vector = is_64_bit || code[1] >= 0xc0;
    size_t length = 1;
    unsigned map = 1;

    if (code[0] == 0x0f) {
        map = code[1] == 0x38 ? 2 : code[1] == 0x3a ? 3 : 1;
        length = map == 1 ? 2 : 3;
    } else if (vector && code[0] == 0xc5) {
        length = 3;
    } else if (vector && (code[0] == 0xc4 || code[0] == 0x62)) {
        map = code[1] & (code[0] == 0xc4 ? 0x1f : 7);
        length = code[0] == 0xc4 ? 4 : 5;
    } else if (code[0] == 0x8f && (code[1] & 0x38)) {
        return '?';
    }
    *at += length;
    if (length == 1)
        return one_byte[code[0]];
    return form_in_map(map, code[length - 1]);
}

size_t x86_instruction_length(const uint8_t *code, size_t available, bool is_64_bit)
{
    uint8_t padded[2 * LONGEST_INSTRUCTION] = {0};
    const uint8_t *at = memcpy(padded, code, MIN(available, LONGEST_INSTRUCTION));
    bool narrow = false, wide = false, short_address = false;

    for (; one_byte[*at] == 'p' || (is_64_bit && (*at & 0xf0) == 0x40); at++) {
        narrow |= *at == 0x66;
        short_address |= *at == 0x67;
        wide = (*at & 0xf8) == 0x48;
    }

    char form = take_opcode(&at, is_64_bit);
    size_t operand = narrow && !wide ? 2 : 4;

    if (form == 't')
        form = (char)(*at & 0x30 ? 'm' : at[-1] == 0xf6 ? 'B' : 'Z');
    if (form == '?' || (short_address && !is_64_bit))
        return 0;

    size_t length = (size_t)(at - padded) + (strchr("mBZ", form) ? modrm_length(at) : 0);

    length += strchr("bB", form) ? 1 : form == 'w' ? 2 : form == 'e' ? 3 : form == 'j' ? 4 : 0;
    length += strchr("zZ", form) ? operand : form == 'f' ? operand + 2 : 0;
    length += form == 'v' ? (wide ? 8 : operand) : 0;
    length += form == 'a' ? (is_64_bit && !short_address ? 8 : 4) : 0;
    return length <= MIN(available, LONGEST_INSTRUCTION) ? length : 0;
}

bool x86_relative_address(const uint8_t *code, size_t length, int32_t *distance)
{
    if (length != 7 || (code[0] & 0xf8) != 0x48 || code[1] != 0x8d || (code[2] & 0xc7) != 5)
        return false;
    memcpy(distance, code + 3, sizeof(*distance));
    return true;
}
