/* The inside of an address space. debuginfo/resolver.h has the operations that change one. */
#pragma once

#include <time.h>

#include "debuginfo/resolver.h"
#include "debuginfo/resolver/perf_map.h"
#include "debuginfo/resolver/vma_list.h"

/* The part of a resolver that its address spaces use. */
struct space_context {
    struct dso_cache dsos;
    uint64_t layouts;    /* handed out so far */
    uint64_t lost_until; /* of the latest RECORD_MAPPINGS_LOST: older mappings may be stale */
    bool has_reported_loss;
    struct map explained;      /* the runtimes whose missing frames a notice has named */
    struct jit_maps *jit_maps; /* as in struct resolver_options */
};

struct space_context *resolver_context(struct resolver *resolver);

struct address_space {
    struct space_context *context;
    uint32_t pid;
    uint64_t forked_at; /* or 0 */

    struct vma_list mappings;
    uint64_t layout;           /* equal between processes and times only if their mappings are */
    struct process_root *root; /* NULL for weft's own */
    bool root_is_current;

    /* These recognise a second report of the same exec. */
    bool exec_is_unpaired;
    char exec_comm[COMM_SIZE];
    uint64_t exec_files[2];

    uint64_t marked_layout, marked_loss; /* for which permanent files were last marked */
    uint64_t same_image_at;              /* when an address last showed that no exec was lost */

    bool has_jit;
    struct jit_state {
        struct perf_map map;
        uint64_t read_at, asked_at;
        struct timespec written_at;
        const struct runtime *runtime; /* or NULL */
        bool has_runtime, has_answered, is_deaf;
    } jit;
    uint32_t inner_pid, owner; /* as its own namespace and /proc have them; 0 if unknown */
};

/* A record's task, as far as it bears on naming and unwinding. */
struct stack_owner {
    struct address_space *space; /* or NULL */
    uint64_t time;
    bool in_syscall; /* the first address follows the instruction that made the call */
    bool is_main_thread;
    bool is_signalled; /* so the first address may be one that a bad call went to */
};

/* An address of a process, traced to its file. */
struct addr_location {
    const struct vma *mapping; /* or NULL */
    struct dso *dso;           /* or NULL; valid until the next call */
    uint64_t file_offset;
    uint64_t address; /* in the DSO; or the file offset without one */
    bool is_stale;    /* `mapping` is NULL because the one that was there may be gone */
};

struct addr_location locate_address(const struct stack_owner *owner, uint64_t address);

/* stale.c: whether a mapping from before `lost_until` is certainly still there. */
bool vma_survived_loss(const struct stack_owner *owner, const struct vma *vma);

/* jit.c: the name that the process's perf-PID.map has for an address, or NULL. */
const struct jit_symbol *jit_symbol_at(const struct stack_owner *owner, uint64_t address);
/* Learns that file's name and owner from /proc, while the process is still alive. */
void jit_identify(struct address_space *space);
/* Says once how to name the code at a nameless address, if the process has no map at all. */
void jit_advise(const struct stack_owner *owner, uint64_t address);
/* Notes that the process may write a map, which is to be removed. */
void jit_expect_map(struct address_space *space);
/* For an exec, and for the end of the process. */
void jit_forget(struct address_space *space);
