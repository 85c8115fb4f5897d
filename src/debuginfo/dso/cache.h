/* Finds the file behind a mapping, and keeps a bounded number of DSOs, shared by build id. */
#pragma once

#include "debuginfo/dso/dso.h"

/* A file that was opened when a mapping of it was seen, and has not been checked. */
struct pinned_file {
    uint64_t key;
    uint64_t needed_until; /* the time of its latest record, which may not have been applied yet */
    int fd;                /* with O_PATH; -1 once it is let go */
    uint32_t users;        /* mapped files, and the list */
};

/* Zeroed is empty. */
struct pinned_files {
    struct pinned_file **items; /* oldest first */
    size_t count;
    struct map by_key;
};

/* What a mapping record says of its file. Forks and split mappings share one. */
struct mapped_file {
    uint32_t users;
    bool is_missing;   /* a search for the file has failed */
    bool is_anonymous; /* there is no file: a JIT's code, or data */
    bool is_permanent; /* it is known to stay mapped until the next exec */
    uint64_t time;     /* of the record */
    uint64_t start, end;
    uint64_t device, inode;
    struct build_id id;
    struct dso *dso;          /* or NULL */
    struct pinned_file *held; /* or NULL */
    char path[];
};

struct mapped_file *mapped_file_new(const struct record *record);
void mapped_file_release(struct mapped_file *file);
/* Equal for mappings of one file. */
uint64_t mapped_file_key(const struct mapped_file *file);

/* Set `settings` and `live`, and zero the rest. */
struct dso_cache {
    struct dso_settings settings;
    bool live;
    bool same_host;   /* the recording is from a machine of this name */
    bool same_kernel; /* and from this kernel, so it had this vDSO */
    int64_t wall_offset;
    uint64_t epoch; /* counts ticks */

    struct map dsos;     /* by build id, or by inode without one */
    struct map by_inode; /* those that are loaded */
    struct map refused;  /* the files that a notice has named */
    struct dso **loaded;
    size_t loaded_count;
    struct process_root **roots;
    size_t root_count;
    struct text vdso32;
    struct pinned_files held;
    bool has_reported_absence;
};

/* A loaded DSO, valid until the next call; or NULL. `root` is the process's, or NULL. */
struct dso *dso_cache_get(struct dso_cache *cache, struct mapped_file *file, uint32_t pid,
                          struct process_root *root);

/* Drops what is over the limits, and what no process has mapped for a while. */
void dso_cache_tick(struct dso_cache *cache, uint64_t now);
void dso_cache_free(struct dso_cache *cache);

/* held.c */

/* For a RECORD_MAPPING, as early as can be. */
void pinned_files_add(struct pinned_files *held, const struct record *record);
/* Once that record is applied: keeps the file for as long as `file` lives. */
void pinned_files_attach(struct pinned_files *held, struct mapped_file *file);
/* `file` may be NULL. */
void pinned_file_release(struct pinned_file *file);
/* Lets go of what nothing maps, given that the records before `now` have been applied. */
void pinned_files_sweep(struct pinned_files *held, uint64_t now);
void pinned_files_free(struct pinned_files *held);

/* search.c */

/*
 * Opens the very file that was mapped, and sets `*root` to where it was found. Or gives NULL, and
 * sets `refusal` if another file has taken its place.
 */
struct elf_file *dso_search(struct dso_cache *cache, const struct mapped_file *file, uint32_t pid,
                            struct process_root **root, struct error *refusal);
/* False if the process is gone. Otherwise `*root` is its root, or NULL if that is weft's own. */
bool dso_search_root(struct dso_cache *cache, uint32_t pid, struct process_root **root);
/* A 64-bit weft has no copy of the 32-bit vDSO, so it takes one from the first process it can. */
void dso_search_note_vdso(struct dso_cache *cache, const struct mapped_file *file, uint32_t pid);
