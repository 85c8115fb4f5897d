#include "debuginfo/build_id.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

struct build_id build_id_from_bytes(const void *bytes, size_t length)
{
    const struct build_id unknown = {0};
    struct build_id id = {.length = (uint8_t)length};

    if (length == 0 || length > BUILD_ID_MAX || memcmp(bytes, unknown.bytes, length) == 0)
        return unknown;
    memcpy(id.bytes, bytes, length);
    return id;
}

static size_t padded(uint32_t size)
{
    return ((size_t)size + 3) / 4 * 4;
}

struct build_id build_id_from_notes(const void *notes, size_t length)
{
    const char *bytes = notes;
    Elf32_Nhdr note;

    for (size_t at = 0; at + sizeof(note) <= length;) {
        memcpy(&note, bytes + at, sizeof(note));

        size_t name = at + sizeof(note);
        size_t data = name + padded(note.n_namesz);

        if (data + note.n_descsz > length)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
            return build_id_from_bytes(bytes + data, note.n_descsz);
        at = data + padded(note.n_descsz);
    }
    return (struct build_id){0};
}

struct build_id build_id_of_kernel(const char *module)
{
    size_t length = 0;
    AUTO_FREE char *notes =
        module ? file_read(&length, "/sys/module/%s/notes/.note.gnu.build-id", module)
               : file_read(&length, "/sys/kernel/notes");
    return build_id_from_notes(notes, length);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->length && b->length && memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

const char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
    text[0] = '\0';
    for (size_t i = 0; i < id->length; i++)
        snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}
