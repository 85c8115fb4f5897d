/*
 * An untrusted ELF file. It is read, not mapped, so a file that shrinks gives errors instead of
 * SIGBUS; and sizes that it claims are checked before libelf allocates for them.
 */
#pragma once

#include <gelf.h>

#include "base/error.h"
#include "debuginfo/build_id.h"

/* Read-only for callers. */
struct elf_file {
    Elf *elf;
    int fd; /* -1 for an image in memory */
    char *path;
    GElf_Ehdr header;
    struct build_id build_id;
    GElf_Phdr *segments; /* the program headers */
    size_t segment_count;
    bool oversized; /* its sections are too large to load, and are treated as absent */
    bool is_trusted;
    void *image;
    uint64_t size;
    void **copies; /* of the sections that were given a terminator */
    size_t copy_count;
};

/* file_open_regular(), with `path` and its links kept inside the directory `root`; or AT_FDCWD. */
int open_regular_in(int root, const char *path);

/* Never opens a FIFO or a device. */
struct elf_file *elf_file_open(const char *path, struct error *error);
struct elf_file *elf_file_open_in(int root, const char *path, struct error *error);
/*
 * Maps the file instead, which is far cheaper for a kernel's debuginfo. Only for a file that the
 * user named or the distribution installed, never for one that a traced process chose.
 */
struct elf_file *elf_file_open_trusted(const char *path, struct error *error);
/* Takes over `image`, which came from malloc(), also on failure. */
struct elf_file *elf_file_from_memory(void *image, size_t size, const char *name,
                                      struct error *error);
/* `file` may be NULL. */
void elf_file_close(struct elf_file *file);

/* The next section after `section`, or the first if that is NULL; NULL at the end. */
Elf_Scn *elf_file_next_section(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header);
/* Or NULL. */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
/* The section of this name, if it has contents; or NULL. `header` may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* The same section's contents, or NULL. */
Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name);
/* Makes sure that a string in the section ends, even one that runs to its last byte. */
void elf_file_terminate_section(const struct elf_file *file, const char *name);
/* The first program header of a type, or NULL. */
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/* Between file offsets and the addresses that symbols use. False if nothing is loaded there. */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* Copies up to `length` bytes from a file offset, and returns how many there were. */
size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t length);
