/*
 * libdw finds .eh_frame by the section headers, which a running program does not need and which
 * may be damaged or lie. So it is given a copy that has only what the program headers lead to.
 */
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "debuginfo/rule/rule.h"

enum {
    LARGEST_COPY = 256 << 20,
    LARGEST_HEADERS = 1 << 16,
};

/* The start of .eh_frame_hdr, as linkers write it. A sorted table follows. */
struct eh_frame_header {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
};

static bool read_header(const struct elf_file *file, struct eh_frame_header *header)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);

    return segment && file->header.e_ident[EI_DATA] == ELFDATA2LSB &&
           elf_file_read(file, segment->p_offset, header, sizeof(*header)) == sizeof(*header) &&
           header->version == 1 && header->frames_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
           header->count_encoding == DW_EH_PE_udata4 &&
           header->table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

/* Nothing gives the size of .eh_frame, so it is taken to last until the end of its segment. */
static uint64_t end_of_segment(const struct elf_file *file, uint64_t offset)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const GElf_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
            return MIN(segment->p_offset + segment->p_filesz, file->size);
    }
    return 0;
}

static void hide_sections(char *image)
{
    if (image[EI_CLASS] == ELFCLASS64) {
        memset(image + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
        memset(image + offsetof(Elf64_Ehdr, e_shnum), 0, 2 * sizeof(Elf64_Half));
    } else {
        memset(image + offsetof(Elf32_Ehdr, e_shoff), 0, sizeof(Elf32_Off));
        memset(image + offsetof(Elf32_Ehdr, e_shnum), 0, 2 * sizeof(Elf32_Half));
    }
}

static struct elf_file *copy_for_unwinding(const struct elf_file *file)
{
    struct eh_frame_header header;
    struct error ignored;

    if (!read_header(file, &header))
        return NULL;

    uint64_t table = elf_file_segment(file, PT_GNU_EH_FRAME)->p_offset;
    uint64_t frames = table + offsetof(struct eh_frame_header, frames) + (uint64_t)header.frames;
    uint64_t start = MIN(table, frames), end = end_of_segment(file, frames);

    if (end < sizeof(Elf64_Ehdr) || end < table + sizeof(header) || end > INT32_MAX ||
        end - start > LARGEST_COPY)
        return NULL;

    /* Offsets stay as they are; the pages in between are never touched. */
    char *image = calloc(1, end);

    if (!image)
        return NULL;
    elf_file_read(file, 0, image, MIN(end, LARGEST_HEADERS));
    elf_file_read(file, start, image + start, end - start);
    hide_sections(image);
    return elf_file_from_memory(image, end, file->path, &ignored);
}

void eh_frame_open(struct eh_frame *frames, const struct elf_file *file)
{
    *frames = (struct eh_frame){.copy = copy_for_unwinding(file)};
    if (frames->copy)
        frames->cfi = dwarf_getcfi_elf(frames->copy->elf);
    else if (elf_file_section(file, ".eh_frame", NULL))
        frames->cfi = dwarf_getcfi_elf(file->elf);
}

void eh_frame_close(struct eh_frame *frames)
{
    if (frames->cfi)
        dwarf_cfi_end(frames->cfi);
    elf_file_close(frames->copy);
    *frames = (struct eh_frame){0};
}
