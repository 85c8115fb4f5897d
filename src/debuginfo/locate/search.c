/* Where programs and libraries have their debug files. */
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "debuginfo/locate/hunt.h"

enum {
    LARGEST_EMBEDDED = 128 << 20,
};

char *debug_folder_of(const char *path, const struct debug_search *search)
{
    char *real = search && search->root > 0 ? NULL : realpath(path, NULL);
    const char *whole = real ? real : path;
    const char *slash = strrchr(whole, '/');
    char *folder = slash ? xstrndup(whole, (size_t)(slash - whole)) : xstrdup(".");

    free(real);
    return folder;
}

static void try_debuglink(struct debug_hunt *hunt, const struct elf_file *binary,
                          const char *folder)
{
    const char *link =
        binary->oversized ? NULL : dwelf_elf_gnu_debuglink(binary->elf, &hunt->checksum);

    if (!link)
        return;
    hunt->has_checksum = true;
    debug_hunt_try(hunt, "%s/.debug/%s", folder, link);
    debug_hunt_try(hunt, DEBUG_FOLDER "%s/%s", folder, link);
    /* A link with the binary's own name would find the binary. */
    if (strcmp(link, basename(binary->path)) != 0)
        debug_hunt_try(hunt, "%s/%s", folder, link);
}

struct elf_file *debuginfo_find(const struct elf_file *binary, const struct debug_search *search,
                                struct error *error)
{
    struct debug_hunt hunt = {.search = search, .what = binary->path, .id = binary->build_id};
    char *folder = debug_folder_of(binary->path, search);
    const char *name = basename(binary->path);

    debug_hunt_try_build_id(&hunt);
    try_debuglink(&hunt, binary, folder);
    debug_hunt_try(&hunt, DEBUG_FOLDER "%s/%s.debug", folder, name);
    debug_hunt_try(&hunt, DEBUG_FOLDER "%s/%s", folder, name);
    debug_hunt_try(&hunt, "%s/%s.debug", folder, name);
    free(folder);
    return debug_hunt_finish(&hunt, error);
}

struct elf_file *debuginfo_embedded(const struct elf_file *binary)
{
    const Elf_Data *packed = elf_file_section_data(binary, ".gnu_debugdata");
    lzma_stream stream = LZMA_STREAM_INIT;
    struct text image = {0};
    struct error ignored;

    if (!packed)
        return NULL;

    lzma_ret result = lzma_stream_decoder(&stream, LARGEST_EMBEDDED, 0);

    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (result == LZMA_OK && image.length < LARGEST_EMBEDDED) {
        stream.avail_out = 1 << 16;
        stream.next_out = (uint8_t *)text_reserve(&image, stream.avail_out);
        result = lzma_code(&stream, LZMA_FINISH);
        image.length = stream.total_out;
    }
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        return elf_file_from_memory(image.data, image.length, binary->path, &ignored);
    text_free(&image);
    return NULL;
}
