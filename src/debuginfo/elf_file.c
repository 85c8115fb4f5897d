#include "debuginfo/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "debuginfo/elf_sizes.h"

enum {
    MAX_SECTIONS = 1 << 18,
    MAX_SEGMENTS = 256,
    LARGEST_NOTES = 1 << 16,
};

size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t length)
{
    if (offset >= file->size)
        return 0;
    length = MIN(length, file->size - offset);
    if (file->image) {
        memcpy(bytes, (const char *)file->image + offset, length);
        return length;
    }

    ssize_t got = TEMP_FAILURE_RETRY(pread(file->fd, bytes, length, (off_t)offset));

    return got > 0 ? (size_t)got : 0;
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
    size_t names;

    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    return elf_strptr(file->elf, names, header->sh_name);
}

static void read_segments(struct elf_file *file)
{
    size_t count;
    GElf_Phdr segment;

    if (elf_getphdrnum(file->elf, &count) != 0 || count > MAX_SEGMENTS)
        return;
    for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &segment); i++)
        *ARRAY_PUSH(file->segments, file->segment_count) = segment;
}

/* The program headers come first: they are what the kernel reads, and survive more damage. */
static struct build_id read_build_id(const struct elf_file *file)
{
    struct build_id id = {0};
    const void *bytes;

    for (size_t i = 0; i < file->segment_count && !id.length; i++) {
        const GElf_Phdr *segment = &file->segments[i];

        if (segment->p_type != PT_NOTE || segment->p_filesz > LARGEST_NOTES)
            continue;

        AUTO_FREE char *notes = xmalloc(segment->p_filesz + 1);

        id = build_id_from_notes(notes,
                                 elf_file_read(file, segment->p_offset, notes, segment->p_filesz));
    }
    if (id.length || file->oversized || !elf_nextscn(file->elf, NULL))
        return id;

    ssize_t length = dwelf_elf_gnu_build_id(file->elf, &bytes);

    return length > 0 ? build_id_from_bytes(bytes, (size_t)length) : id;
}

static int begin(struct elf_file *file, Elf_Cmd command, struct error *error)
{
    uint8_t ident[EI_NIDENT];
    size_t length = elf_file_read(file, 0, ident, EI_NIDENT);

    if (length < EI_NIDENT && file->size >= EI_NIDENT)
        return error_set(error, EIO, "cannot read %s: %s", file->path, strerror(EIO));
    if (length < EI_NIDENT || memcmp(ident, ELFMAG, SELFMAG) != 0)
        return error_set(error, ENOEXEC, "%s is not an ELF file", file->path);
    if (elf_claimed_sections(file, ident) > MAX_SECTIONS)
        return error_set(error, ENOEXEC, "%s claims more than %d sections", file->path,
                         MAX_SECTIONS);
    elf_version(EV_CURRENT);
    file->elf =
        file->image ? elf_memory(file->image, file->size) : elf_begin(file->fd, command, NULL);
    if (!file->elf || !gelf_getehdr(file->elf, &file->header))
        return error_set(error, ENOEXEC, "%s is a damaged ELF file: %s", file->path,
                         elf_errmsg(-1));
    file->oversized = command == ELF_C_READ && elf_is_oversized(file);
    read_segments(file);
    file->build_id = read_build_id(file);
    return 0;
}

static struct elf_file *create(struct elf_file source, const char *path, Elf_Cmd command,
                               struct error *error)
{
    struct elf_file *file = xmemdup(&source, sizeof(source));

    file->path = xstrdup(path);
    if (begin(file, command, error) == 0)
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *adopt(int fd, const char *path, Elf_Cmd command, struct error *error)
{
    struct stat status = {0};

    if (fd < 0)
        return error_null(error, -fd, "cannot open %s: %s", path,
                          fd == -EINVAL ? "not a regular file" : strerror(-fd));
    fstat(fd, &status);
    return create((struct elf_file){.fd = fd, .size = (uint64_t)status.st_size}, path, command,
                  error);
}

int open_regular_in(int root, const char *path)
{
    if (root == AT_FDCWD)
        return file_open_regular(root, path);

    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    AUTO_CLOSE int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

    return handle < 0 ? -errno
                      : file_open_regular(AT_FDCWD, SHORT_PATH("/proc/self/fd/%d", handle));
}

struct elf_file *elf_file_open_in(int root, const char *path, struct error *error)
{
    return adopt(open_regular_in(root, path), path, ELF_C_READ, error);
}

struct elf_file *elf_file_open(const char *path, struct error *error)
{
    return elf_file_open_in(AT_FDCWD, path, error);
}

struct elf_file *elf_file_open_trusted(const char *path, struct error *error)
{
    struct elf_file *file = adopt(file_open_regular(AT_FDCWD, path), path, ELF_C_READ_MMAP, error);

    if (file)
        file->is_trusted = true;
    return file;
}

struct elf_file *elf_file_from_memory(void *image, size_t size, const char *name,
                                      struct error *error)
{
    return create((struct elf_file){.fd = -1, .image = image, .size = size}, name, ELF_C_READ,
                  error);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    for (size_t i = 0; i < file->copy_count; i++)
        free(file->copies[i]);
    free(file->copies);
    free(file->image);
    free(file->segments);
    free(file->path);
    free(file);
}

Elf_Scn *elf_file_next_section(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    section = file->oversized ? NULL : elf_nextscn(file->elf, section);
    return section && gelf_getshdr(section, header) ? section : NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    GElf_Shdr unwanted;

    header = header ? header : &unwanted;
    for (Elf_Scn *section = NULL; (section = elf_file_next_section(file, section, header));) {
        const char *found = elf_file_section_name(file, header);

        if (found && header->sh_type != SHT_NOBITS && header->sh_size && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name)
{
    Elf_Scn *section = elf_file_section(file, name, NULL);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

    return data && data->d_buf ? data : NULL;
}

void elf_file_terminate_section(const struct elf_file *file, const char *name)
{
    struct elf_file *owner = (struct elf_file *)file; /* what callers can read stays the same */
    Elf_Data *data = file->is_trusted ? NULL : elf_file_section_data(file, name);

    if (!data || !data->d_buf || !data->d_size || !((const char *)data->d_buf)[data->d_size - 1])
        return;
    for (size_t i = 0; i < file->copy_count; i++)
        if (file->copies[i] == data->d_buf)
            return;
    data->d_buf = memcpy(xcalloc(1, data->d_size + 1), data->d_buf, data->d_size);
    *ARRAY_PUSH(owner->copies, owner->copy_count) = data->d_buf;
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    for (size_t i = 0; i < file->segment_count; i++)
        if (file->segments[i].p_type == type)
            return &file->segments[i];
    return NULL;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const GElf_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const GElf_Phdr *segment = &file->segments[i];

        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz) {
            *offset = address - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}
