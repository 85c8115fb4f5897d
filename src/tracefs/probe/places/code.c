/* What only a user file's machine code can tell. */
#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "tracefs/probe/places.h"
#include "tracefs/probe/units.h"

enum {
    LONGEST_FUNCTION = 4 << 20,
    LONGEST_RESOLVER = 4096,
    LONGEST_STACK_CHECK = 48,
};

static bool is_executable(const struct target *target, uint64_t address)
{
    for (size_t i = 0; i < target->file->segment_count; i++) {
        const GElf_Phdr *segment = &target->file->segments[i];

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            address - segment->p_vaddr < segment->p_filesz)
            return true;
    }
    return false;
}

static bool is_in_text(const struct target *target, uint64_t address)
{
    GElf_Shdr text;

    return elf_file_section(target->file, ".text", &text) && address - text.sh_addr < text.sh_size;
}

/* A resolver returns one of the addresses that it loads. weft never runs the file's code. */
void places_of_indirect(struct target *target, const struct target_symbol *resolver,
                        struct place_list *list)
{
    uint8_t code[LONGEST_RESOLVER];
    size_t size =
        target_read_code(target, resolver->address, code, MIN(resolver->size, sizeof(code)));
    int32_t distance;

    for (size_t at = 0, length; target->machine == EM_X86_64 && at < size; at += length) {
        length = x86_instruction_length(code + at, size - at, true);
        if (!length)
            break;
        if (!x86_relative_address(code + at, length, &distance))
            continue;

        uint64_t address = resolver->address + at + length + (uint64_t)(int64_t)distance;

        if (is_in_text(target, address)) {
            *ARRAY_PUSH(list->items, list->count) = place_at(target, address);
            list->items[list->count - 1].at_entry = true;
        }
    }
}

/* "cmp 16(%r14), REGISTER" and "jbe". Before them may come a subtraction, or the loading of r14. */
static size_t x86_stack_check_length(const uint8_t *code, size_t size)
{
    bool has_compared = false;

    for (size_t at = 0, count = 0, length; count < 7; at += length, count++) {
        const uint8_t *next = code + at;

        length = x86_instruction_length(next, size - at, true);
        if (!length)
            break;
        if (has_compared)
            return next[0] == 0x76 || (next[0] == 0x0f && next[1] == 0x86) ? at + length : 0;
        has_compared = length == 4 && (next[0] == 0x49 || next[0] == 0x4d) &&
                       memcmp(next + 1, "\x3b\x66\x10", 3) == 0;
    }
    return 0;
}

/* From "ldr x16, [x28, #16]" to "b.ls". */
static size_t arm64_stack_check_length(const uint32_t *words, size_t count)
{
    for (size_t i = 1; i < count && words[0] == 0xf9400b90; i++)
        if ((words[i] & 0xff00001f) == 0x54000009)
            return (i + 1) * sizeof(*words);
    return 0;
}

void place_skip_stack_check(const struct target *target, struct probe_place *place)
{
    uint32_t code[LONGEST_STACK_CHECK / sizeof(uint32_t)];

    if (!target->is_go || !place->symbol || place->address != place->symbol->address)
        return;

    size_t size =
        target_read_code(target, place->address, code, MIN(place->symbol->size, sizeof(code)));

    if (target->machine == EM_X86_64)
        place->address += x86_stack_check_length((const uint8_t *)code, size);
    else if (target->machine == EM_AARCH64)
        place->address += arm64_stack_check_length(code, size / sizeof(*code));
}

/* jmp and jcc, with a distance of one byte or of four. */
static bool x86_jumps_to_start(const uint8_t *code, size_t size, bool is_64_bit)
{
    for (size_t at = 0, length; at < size; at += length) {
        const uint8_t *next = code + at;
        int32_t distance = 0;

        length = x86_instruction_length(next, size - at, is_64_bit);
        if (!length)
            break;
        if (length == 2 && (*next == 0xeb || *next >> 4 == 7))
            distance = next[1] - (next[1] & 0x80 ? 0x100 : 0);
        else if ((length == 5 && *next == 0xe9) ||
                 (length == 6 && *next == 0x0f && next[1] >> 4 == 8))
            memcpy(&distance, next + length - sizeof(distance), sizeof(distance));
        if (distance == -(int64_t)(at + length))
            return true;
    }
    return false;
}

/* b, b.cond, cbz and tbz, with their opposites. */
static bool arm64_jumps_to_start(const uint32_t *words, size_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        uint32_t word = words[i], kind = word >> 25 & 0x3f;

        if ((word >> 26 == 5 && ((word + i) & 0x3ffffff) == 0) ||
            ((word >> 24 == 0x54 || kind == 0x1a) && (((word >> 5) + i) & 0x7ffff) == 0) ||
            (kind == 0x1b && (((word >> 5) + i) & 0x3fff) == 0))
            return true;
    }
    return false;
}

bool place_is_loop_head(const struct target *target, const struct probe_place *place)
{
    if (target->kind != TARGET_USER || !place->symbol || place->address != place->symbol->address)
        return false;

    size_t size = MIN(place->symbol->size, (uint64_t)LONGEST_FUNCTION);
    AUTO_FREE uint32_t *code = xmalloc(size + 1);

    size = target_read_code(target, place->address, code, size);
    return target->machine == EM_AARCH64
               ? arm64_jumps_to_start(code, size / sizeof(*code))
               : x86_jumps_to_start((const uint8_t *)code, size, target->machine == EM_X86_64);
}

int place_check_boundary(struct target *target, const struct probe_place *place,
                         struct error *error)
{
    if (target->kind != TARGET_USER)
        return 0;
    if (!is_executable(target, place->address))
        return error_set(error, EINVAL, "%s has no code at %#" PRIx64, target->name,
                         place->address);
    if (target->machine == EM_AARCH64 && place->address % 4)
        return error_set(error, EILSEQ, "%s is inside an instruction; they start at multiples of 4",
                         place_label(place, &target->arena));
    if (!place->symbol || (target->machine != EM_X86_64 && target->machine != EM_386) ||
        place->address - place->symbol->address > LONGEST_FUNCTION)
        return 0;

    size_t wanted = place->address - place->symbol->address, at = 0, length = 1;
    AUTO_FREE uint8_t *code = xmalloc(wanted + 16);
    size_t size = target_read_code(target, place->symbol->address, code, wanted + 16);

    for (; at < wanted && length; at += length)
        length = x86_instruction_length(code + at, size - at, target->machine == EM_X86_64);
    if (at <= wanted)
        return 0;
    return error_set(error, EILSEQ,
                     "%s is inside an instruction, and a probe there would corrupt the program; "
                     "the nearest instructions start at +%zu and +%zu",
                     place_label(place, &target->arena), at - length, at);
}

int place_check_return(struct target *target, const struct probe_place *place, struct error *error)
{
    const struct target_symbol *symbol = place->symbol;
    bool started = target->kind == TARGET_USER && place->address == target->file->header.e_entry &&
                   (!symbol || strcmp(symbol->name, "_start") == 0);
    bool inside = symbol && (strstr(symbol->name, ".cold") ||
                             (!place->at_entry && symbol->address != place->address));

    if (!started && !inside)
        return 0;
    return error_set(error, EINVAL,
                     "no call leads to %s, so a return probe there would corrupt the stack; put it "
                     "on the start of a function",
                     place_label(place, &target->arena));
}
