/* Where programs and libraries have their debug files. */
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "debuginfo/locate/lookup.h"

enum {
    LARGEST_EMBEDDED = 128 << 20,
};

char *debug_dir_of(const char *path, const struct debug_search *search)
{
    AUTO_FREE char *real = search && search->root > 0 ? NULL : realpath(path, NULL);
    const char *whole = real ? real : path;
    const char *slash = strrchr(whole, '/');
    return slash ? xstrndup(whole, (size_t)(slash - whole)) : xstrdup(".");
}

static void try_debuglink(struct debug_lookup *lookup, const struct elf_file *binary,
                          const char *dir)
{
    const char *link =
        binary->oversized ? NULL : dwelf_elf_gnu_debuglink(binary->elf, &lookup->checksum);

    if (!link)
        return;
    lookup->has_checksum = true;
    debug_lookup_try(lookup, "%s/.debug/%s", dir, link);
    debug_lookup_try(lookup, DEBUG_DIR "%s/%s", dir, link);
    /* A link with the binary's own name would find the binary. */
    if (strcmp(link, basename(binary->path)) != 0)
        debug_lookup_try(lookup, "%s/%s", dir, link);
}

struct elf_file *debuginfo_find(const struct elf_file *binary, const struct debug_search *search,
                                struct error *error)
{
    struct debug_lookup lookup = {.search = search, .what = binary->path, .id = binary->build_id};
    AUTO_FREE char *dir = debug_dir_of(binary->path, search);
    const char *name = basename(binary->path);

    debug_lookup_try_build_id(&lookup);
    try_debuglink(&lookup, binary, dir);
    debug_lookup_try(&lookup, DEBUG_DIR "%s/%s.debug", dir, name);
    debug_lookup_try(&lookup, DEBUG_DIR "%s/%s", dir, name);
    debug_lookup_try(&lookup, "%s/%s.debug", dir, name);
    return debug_lookup_finish(&lookup, error);
}

struct elf_file *debuginfo_embedded(const struct elf_file *binary)
{
    const Elf_Data *packed = elf_file_section_data(binary, ".gnu_debugdata");
    lzma_stream stream = LZMA_STREAM_INIT;
    struct text image = {0};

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
        return elf_file_from_memory(image.data, image.length, binary->path, IGNORED_ERROR);
    text_free(&image);
    return NULL;
}
