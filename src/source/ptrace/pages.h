/*
 * Tells which of a tracee's pages the tracer may read. Reading a page that is not present faults it
 * in. If a userfaultfd or a FUSE server supplies the page, the task that answers may be a tracee,
 * which cannot go on while the tracer waits for it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "source/ptrace/tracee.h"

enum {
    CACHED_PAGEMAPS = 32,
};

struct pagemap {
    uint32_t tid; /* or 0 */
    int fd;
    uint64_t unmapped_page; /* stack copies end at the same one each time */
};

/*
 * While it is off, it allows every read and costs nothing. A tracer that sees every call from a
 * command's start sets `is_watching` instead of `is_on`, and tells it of calls and execs.
 */
struct page_guard {
    bool is_on, is_watching;
    const struct tracees *tracees; /* NULL if the tasks are not stopped: no server is waited for */
    struct pagemap pagemaps[CACHED_PAGEMAPS];
    dev_t plain_device;  /* the latest that was found to be neither FUSE nor shared memory */
    dev_t mapped_device; /* the latest that a tracee mapped a file of, and that is not FUSE */
    bool has_refused;    /* a page that the task itself could read; for the caller to clear */
};

/* How many bytes from `address` on, up to `size`, can be read without waiting for a tracee. */
size_t page_guard_check(struct page_guard *guard, uint32_t tid, uint64_t address, size_t size);

/* Each turns the guard on if the task now has a userfaultfd, or maps a file of FUSE's. */
void page_guard_note_call(struct page_guard *guard, const struct tracee *tracee, int64_t result);
void page_guard_note_exec(struct page_guard *guard, uint32_t tid);

/* Call after an exec or an exit. */
void page_guard_forget(struct page_guard *guard, uint32_t tid);
