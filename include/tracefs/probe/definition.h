/* A probe as the kernel takes it: one line of kprobe_events or uprobe_events. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"

enum {
    MAX_EVENT_NAME = 63,
    DEFAULT_MAX_PROBES = 128,
    DEFAULT_MAX_TRANSIENT_PROBES = 10000,
};

struct probe_definition {
    const char *kind; /* "p", "r" or "r16" */
    const char *group, *event;
    const char *path;      /* of a user probe's file; NULL in the kernel */
    const char *place;     /* "_text+123", "ext4:ext4_sync_fs+4"; after a path, "0x1130(0x4010)" */
    const char *arguments; /* each with a space before it */
    const char *enums;     /* as tracefs/field_names.h says; or NULL */
    const char *origin;    /* for people: "tcp_sendmsg with size" */
    const char *symbol;    /* the kernel function that holds it; or NULL */
    uint64_t offset, semaphore; /* in a user probe's file, as `place` has them; or 0 */
    uint64_t address;           /* in the running kernel, if that came for free; or 0 */
    uint32_t
        of_result; /* of a probe that `pairs`: a bit for each argument that comes from $retval */
    bool is_return;
    bool at_entry;        /* a call leads to it */
    bool is_loop_head;    /* of a probe that `pairs`: its function jumps back to it */
    bool is_32_bit;       /* its file is */
    bool has_result;      /* of a probe that `pairs`: the last argument is the function's result */
    bool result_is_typed; /* by debuginfo or by the user */
    /* A probe's further places have the events NAME_1, NAME_2 and so on. */
    size_t after_first;      /* how far back in the list its first place is; 0 for that one */
    const char *first_event; /* NAME, once a further place is numbered or installed; or NULL */
    uint64_t hits, misses;   /* from installed_probes_count() */
    bool optional;           /* one of several places, so left out if it cannot be probed */
};

/* Zeroed is empty. The arena holds the strings. */
struct probe_definitions {
    struct probe_definition *items;
    size_t count;
    struct arena arena;
};

/* Whether the text is in the kernel's syntax rather than perf probe's. */
bool probe_definition_is_raw(const char *text);

/* Adds a line in the kernel's syntax. */
int probe_definitions_parse(struct probe_definitions *list, const char *line, struct error *error);

/* The line, for the caller to free. */
char *probe_definition_format(const struct probe_definition *definition);

/* "GROUP:EVENT" of the probe's first place, a name that stands for all its places. */
char *probe_definition_name(const struct probe_definition *definition, struct arena *arena);

/* The definition of the event "GROUP:EVENT", or NULL. */
const struct probe_definition *probe_definitions_named(const struct probe_definitions *list,
                                                       const char *name);
const struct probe_definition *probe_definitions_find(const struct probe_definitions *list,
                                                      const char *group, const char *event);

/*
 * Numbers the events (_1, _2) whose names are taken, in the list or in `existing`. Without `force`,
 * a taken name is an error for a point's first place.
 */
int probe_definitions_number(struct probe_definitions *list,
                             const struct probe_definitions *existing, bool force,
                             struct error *error);

/*
 * Gives a notice if a user probe's file shows that the probe may kill the program, or may never
 * fire. Pass the definition that was checked before it, or NULL, so that no notice is repeated.
 */
void probe_definition_warn(const struct probe_definition *definition,
                           const struct probe_definition *previous);

/* The same for the places of one probe, which are all in one file. */
void probe_definitions_warn(const struct probe_definitions *list, bool as_returns);

/* Whether a user file is a program in which nothing shows that a return probe may kill it. */
bool probe_returns_are_safe(const char *path);

void probe_definitions_free(struct probe_definitions *list);

/* Whether the kernel takes it as the name of a group, an event or an argument. */
bool probe_name_is_valid(const char *name);
/* The nearest such name of at most `longest` bytes. */
char *probe_name_from(struct arena *arena, const char *text, size_t longest);

/* These make strings in an arena. */
char *probe_strdup(struct arena *arena, const char *string);
char *probe_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
/* Also frees the text. */
char *probe_take(struct arena *arena, struct text *text);
