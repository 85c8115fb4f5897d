/* Asks an arbitrary file for unwind rules, symbols, inlined functions and source lines. */
#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "debuginfo/object.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct object_settings settings = {.source_lines = true, .notices = INT_MAX};
    struct object object = {.settings = &settings};
    struct text frames = {0};
    struct error error;
    struct elf_file *file = elf_file_from_memory(xmemdup(data, size), size, "/nowhere/a", &error);

    unsetenv("DEBUGINFOD_URLS");
    if (!file)
        return 0;
    object_load(&object, file, NULL);
    for (uint64_t step = 0; step < 16; step++) {
        uint64_t address = file->header.e_entry + 5 * step;

        object_rule(&object, address);
        object_can_return_after(&object, address);
        object_has_frame_pointer(&object, address);
        object_pack_frames(&object, address, (struct frame){.dso_address = address}, 8, &frames);
    }
    object_unload(&object);
    text_free(&frames);
    return 0;
}
