/* Asks an arbitrary file for unwind rules, symbols, inlined functions and source lines. */
#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "debuginfo/dso/dso.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dso_settings settings = {.source_lines = true, .notices = INT_MAX};
    struct dso dso = {.settings = &settings};
    struct text frames = {0};
    struct error error;
    struct elf_file *file = elf_file_from_memory(xmemdup(data, size), size, "/nowhere/a", &error);

    unsetenv("DEBUGINFOD_URLS");
    if (!file)
        return 0;
    dso_load(&dso, file, NULL);
    for (uint64_t step = 0; step < 16; step++) {
        uint64_t address = file->header.e_entry + 5 * step;

        dso_rule(&dso, address);
        dso_can_return_after(&dso, address);
        dso_has_frame_pointer(&dso, address);
        dso_pack_frames(&dso, address, (struct frame){.dso_address = address}, 8, &frames);
    }
    dso_unload(&dso);
    text_free(&frames);
    return 0;
}
