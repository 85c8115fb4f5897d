/*
 * The perf backend. Its source turns each sample into a record of its own; calls.c then
 * follows them in time order, because a task's samples are spread over the rings of all CPUs.
 */
#pragma once

#include "abi/table.h"
#include "source/perf/reader.h"
#include "source/perf/syscalls/paths.h"

/* Whether a call can change what a descriptor or the working directory is called. */
static inline bool changes_names(const struct syscall *syscall)
{
    return syscall_has_role(syscall, ROLE_OPENS_PATH | ROLE_CLOSES | ROLE_CLOSES_RANGE |
                                         ROLE_DUPLICATES | ROLE_CONTROLS_DESCRIPTOR |
                                         ROLE_CONTROLS_DEVICE | ROLE_CHANGES_DIRECTORY |
                                         ROLE_UNSHARES) ||
           (syscall_has_role(syscall, ROLE_FORKS) && syscall->flags != NO_ARGUMENT);
}

enum {
    /* Flags of RECORD_SIGNAL between the source and follow.h. */
    SIGNAL_SENT = 0x100, /* not a delivery: this task sent it */
    SIGNAL_UNHANDLED = 0x200,
};

/* Rides in the unused end of `info` between the source and follow.h. */
#define SIGNAL_TARGET_OFFSET (SIGINFO_SIZE - sizeof(uint32_t))

struct call_traits {
    uint16_t watcher; /* the type id of the sys_enter event that reports it; or 0 */
};

struct backend_facts {
    const struct source_config *config;
    struct call_traits calls[ABI_OTHER + 1][SYSCALL_NUMBERS + 1];
    bool names_descriptors;
    bool in_first_namespace;
    enum path_order path_order;
};

static inline const struct call_traits *traits_of(const struct backend_facts *facts, uint32_t abi,
                                                  int32_t number)
{
    return &facts->calls[abi][MIN((uint32_t)number, (uint32_t)SYSCALL_NUMBERS)];
}

/* watch.c: adds the sys_enter events, one for each kind of stack, and then sys_exit. */
int watch_syscalls(struct perf_event_list *events, struct backend_facts *facts,
                   struct error *error);

/* getname.c: adds events with a string field for each path that a call looks up, or a notice. */
void watch_paths(struct perf_event_list *events, struct backend_facts *facts);

/* The string field of such an event; or NULL. */
const struct event_field *path_field(const struct event_format *format);
#define PATH_ADDRESS_FIELD "weft_address"
