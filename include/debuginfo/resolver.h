/* Names addresses, against what was mapped when each record was made. */
#pragma once

#include "record/sink.h"

struct resolver_options {
    bool source_lines;
    bool keep_callchains; /* for a recording: also pass on CHUNK_*_CALLCHAIN, unwound */
    bool live;            /* the tasks and the kernel are this machine's, so /proc may be read */
    const char *symfs;    /* a root to look for files under; or NULL */
    /* If the processes were given runtime_list_jit_variables(): gets those that may write maps. */
    struct jit_maps *jit_maps;
};

/* What all processes share: open files, caches and the kernel's symbols. */
struct resolver;
/* One process's mappings, root and JIT symbols, as of the latest record. */
struct address_space;

struct resolver *resolver_new(const struct resolver_options *options);
/*
 * Takes every record, in time order, with the address space of its process or NULL. Replaces
 * callchains, registers and stack with CHUNK_FRAMES, unless the record has those already, and fills
 * in each empty CHUNK_SYMBOL. Returns `record`, or a copy that is valid until the next call.
 * A RECORD_MAPPINGS_LOST marks the older mappings of every address space as stale.
 */
const struct record *resolver_resolve(struct resolver *resolver, struct address_space *space,
                                      const struct record *record);
/* Passes the kernel's mappings to `out`, as records of time 0. */
void resolver_tell_kernel(const struct resolver *resolver, struct record_sink *out);
/* Takes hold of the file of a live RECORD_MAPPING, which may still have to wait for its turn. */
void resolver_hold_file(struct resolver *resolver, const struct record *record);
/* Closes idle files. Call it at each tick of the stream, once the records before `now` are in. */
void resolver_tick(struct resolver *resolver, uint64_t now);
/* Free its address spaces first. */
void resolver_free(struct resolver *resolver);

struct address_space *address_space_new(struct resolver *resolver, uint32_t pid);
/* A copy for the new process of a TASK_FORKED record. `parent` may be NULL. */
struct address_space *address_space_fork(struct resolver *resolver,
                                         const struct address_space *parent,
                                         const struct record *record);
/* Empties it for a TASK_EXECUTED record. Returns false for a second report of the same exec. */
bool address_space_exec(struct address_space *space, const struct record *record);
/* For a RECORD_MAPPING without MAPPING_KERNEL. */
void address_space_add_mapping(struct address_space *space, const struct record *record);
/*
 * The variable that holds `address`, valid until the resolver's next use; or NULL. The space needs
 * its data mappings too.
 */
const char *address_space_name_variable(struct address_space *space, uint64_t address,
                                        uint64_t *offset);
/* Passes its mappings to `out`, as records of time 0 that one of its threads made. */
void address_space_tell(const struct address_space *space, uint32_t tid, struct record_sink *out);
/* `space` may be NULL. */
void address_space_free(struct address_space *space);
