/* Looks up call frame information that may be hostile. */
#pragma once

#include <elfutils/libdw.h>

/*
 * The state at `address`, for the caller to free; or NULL, also for a NULL `cfi`.
 * libdw allocates room for any register that an entry names, and again for each state that it
 * remembers, so a few bytes can ask for gigabytes. Here it gets 64 MiB.
 */
Dwarf_Frame *frame_look_up(Dwarf_CFI *cfi, uint64_t address);
