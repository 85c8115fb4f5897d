/* What the files that work out notes share. */
#pragma once

#include "decode/call.h"
#include "proc/mounts.h"
#include "proc/open_files.h"
#include "record/failure.h"
#include "record/note.h"

/* One finished call that is being explained. */
struct inquiry {
    const struct item *item;
    const struct operation *call;
    int error;        /* its errno, or the one that it delivered; or 0 */
    struct text exit; /* a copy with the notes so far; empty until there is one */

    const struct record *facts;    /* has its CHUNK_CALLER */
    enum note_source facts_source; /* of those */
    const struct caller *caller;   /* or NULL */

    /* The rest lasts from call to call. */
    unsigned sees;
    unsigned said; /* a bit for each enum blind_spot */
    struct call_decoder *decoder;
    struct text own_facts;
    struct btf *kernel_types;
    int reason_types[2]; /* the ids there of the enums for drops and for resets */
    uint32_t own_mounts, own_users, own_network; /* weft's namespaces */
    struct mount_table mounts;
    uint32_t mounts_of;
    struct open_files open_files;
    uint64_t mounts_read_at, open_files_read_at;
    uint32_t ended_namespace; /* the latest that was sought in vain, */
    uint64_t ended_by;        /* and when */
};

#define NUMBERS(...) \
    (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)
#define NO_NUMBERS NULL, 0
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* inquiry_note(inquiry, NOTE_LIMIT, NOTE_LOOKED_UP, NUMBERS(1024), TEXTS("RLIMIT_NOFILE")) */
void inquiry_note(struct inquiry *inquiry, enum note_kind kind, enum note_source source,
                  const uint64_t *numbers, size_t count, const char *const *texts);
/* Starts `exit` if need be, and gives a length that inquiry_take_back() can return to. */
size_t inquiry_mark(struct inquiry *inquiry);
void inquiry_take_back(struct inquiry *inquiry, size_t mark);

/* The chunk of one of the call's facts, if it has at least `size` bytes; or NULL. */
const struct chunk *inquiry_fact(const struct inquiry *inquiry, enum failure_fact fact,
                                 size_t size);
/* The CHUNK_DESCRIPTOR that the call's entry has for `fd`; or NULL. */
const struct chunk *inquiry_descriptor(const struct inquiry *inquiry, int32_t fd);
/* What the call's first argument was, if that was a socket; or NULL. */
const struct socket_info *inquiry_socket(const struct inquiry *inquiry);

/* The first value of this name at any depth, from `first` on; or NULL. */
const struct value *find_value(const struct value *first, const char *name);
/* The same among the call's arguments. */
const struct value *inquiry_value(struct inquiry *inquiry, const char *name);
/* Whether an argument holds the constant of this name. */
bool inquiry_has_constant(struct inquiry *inquiry, const char *name);

/* A live task in a namespace of the caller's, by kind and inode: the caller if possible. Or 0. */
uint32_t inquiry_task_in(struct inquiry *inquiry, const char *kind, uint32_t inode);

enum blind_spot {
    BLIND_TO_PATHS,
    BLIND_TO_TASK,
    BLIND_TO_NAMESPACE,
    BLIND_TO_CAPABILITIES,
    BLIND_TO_MODULES,
    BLIND_TO_REQUESTS,
    BLIND_TO_REQUEST_TIMES,
    BLIND_TO_REQUEST_ORIGINS,
    BLIND_TO_MESSAGES,
    BLIND_TO_DROPS,
    BLIND_TO_HOLDER,
};

/* Says, the first time, what weft could not see. */
void inquiry_admit(struct inquiry *inquiry, enum blind_spot spot);

/* delivered.c: sets `error`, with notes, if the call delivered one. */
void examine_success(struct inquiry *inquiry);

/* failure.c */
void explain_failure(struct inquiry *inquiry);
/* Notes each capability that has a bit in `lacked`. */
void note_capabilities(struct inquiry *inquiry, uint64_t lacked);

enum path_finding {
    PATH_UNKNOWN,
    PATH_EXPLAINED,
    PATH_IS_FINE,
};

/* paths.c: notes what in the call's paths gives its errno. */
enum path_finding explain_paths(struct inquiry *inquiry);

/* holder.c: notes who has the address that the call found in use. */
bool explain_address_in_use(struct inquiry *inquiry);
