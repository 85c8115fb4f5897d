#include "debuginfo/frame_lookup.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

enum {
    ALLOWANCE = 64 << 20, /* without .eh_frame_hdr, libdw also indexes every function */
};

/* Returns whether `previous` must be put back. */
static bool limit_growth(struct rlimit *previous)
{
    char *sizes = file_read(NULL, "/proc/self/statm");
    rlim_t most = sizes ? strtoul(sizes, NULL, 10) * (rlim_t)getpagesize() + ALLOWANCE : 0;

    free(sizes);
    return most && getrlimit(RLIMIT_AS, previous) == 0 && most < previous->rlim_cur &&
           setrlimit(RLIMIT_AS, &(struct rlimit){most, previous->rlim_max}) == 0;
}

Dwarf_Frame *frame_look_up(Dwarf_CFI *cfi, uint64_t address)
{
    struct rlimit previous;
    Dwarf_Frame *frame;

    if (!cfi)
        return NULL;

    bool is_limited = limit_growth(&previous);
    bool is_found = dwarf_cfi_addrframe(cfi, address, &frame) == 0;

    if (is_limited)
        setrlimit(RLIMIT_AS, &previous);
    return is_found ? frame : NULL;
}
