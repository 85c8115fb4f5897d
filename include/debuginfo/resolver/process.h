/* Each process's mappings, as they were at the point that the stream has reached. */
#pragma once

#include "debuginfo/object/cache.h"
#include "debuginfo/resolver/perf_map.h"

struct mapping {
    uint64_t start, end, file_offset;
    struct mapped_file *file;
    bool executable;
};

/* Sorted, and without overlaps. Zeroed is empty. */
struct mappings {
    struct mapping *items;
    size_t count, capacity;
};

/* Puts a RECORD_MAPPING over whatever was there. Gives its file, or NULL if it has no extent. */
struct mapped_file *mappings_add(struct mappings *mappings, const struct record *record);
/* Or NULL. */
const struct mapping *mappings_at(const struct mappings *mappings, uint64_t address);
void mappings_copy(struct mappings *empty, const struct mappings *from);
void mappings_free(struct mappings *mappings);

struct process {
    uint32_t pid;
    uint32_t parent; /* if its fork was seen */
    struct map threads;
    uint64_t began_at, ended_at; /* or 0 */

    struct mappings mappings;
    uint64_t layout; /* equal between processes and times only if their mappings are */
    bool has_jit;
    struct root *root; /* NULL for weft's own */
    bool root_is_current;

    /* To know a second report of the same exec. */
    bool exec_is_unpaired;
    char exec_comm[COMM_SIZE];
    uint64_t exec_files[2];

    struct perf_map jit;
    uint64_t jit_read_at;
    uint32_t inner_pid, owner; /* as its own namespace and /proc have them; 0 if unknown */
};

/* Set `objects` and zero the rest. */
struct processes {
    struct object_cache *objects;
    struct map by_pid;
    uint64_t layouts;
    uint32_t *ended;
    size_t ended_count;
};

void processes_take_task(struct processes *processes, const struct record *record);
void processes_take_mapping(struct processes *processes, const struct record *record);
/* Forgets those that ended well before `now`. */
void processes_tick(struct processes *processes, uint64_t now);
void processes_free(struct processes *processes);

/* An address of a process, traced to its file. */
struct place {
    const struct mapping *mapping; /* or NULL */
    struct object *object;         /* or NULL; valid until the next call */
    uint64_t file_offset;
    uint64_t address; /* in the object; or the file offset without one */
};

struct place process_locate(struct processes *processes, struct process *process, uint64_t address);

/* jit.c: the name that the process's perf-PID.map has for an address, or NULL. */
const struct jit_symbol *process_jit_symbol(const struct processes *processes,
                                            struct process *process, uint64_t address,
                                            uint64_t time);
/* Learns where that file is, while the process can still be asked. */
void process_note_jit(struct process *process);
