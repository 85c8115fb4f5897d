/* Probes as users write them, in perf probe's syntax. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

enum {
    MAX_PROBE_ARGUMENTS = 128,
    LONGEST_PROBE = 4096,
};

/* One of ".member", "->member" and "[index]". */
struct access_step {
    const char *member; /* NULL for an index */
    bool arrow;
    int64_t index;
    struct access_step *next;
};

struct argument_spec {
    const char *name;       /* or NULL */
    const char *expression; /* as written, without the name and the type */
    const char *variable;   /* where it starts; NULL if it is in the kernel's own syntax */
    struct access_step *steps;
    const char *type; /* or NULL */
    bool user_memory; /* "@user" */
};

/* What was not written is NULL or 0. */
struct probe_spec {
    const char *group, *event;
    const char *point; /* as written */
    const char *function, *file, *pattern;
    const char *provider; /* of a USDT marker, whose name is in `function` */
    bool has_line, has_offset, has_address, is_return;
    int line, last_line; /* from the function's first line, if there is a function */
    uint64_t offset;     /* or the address */
    struct argument_spec *arguments;
    size_t argument_count;
    struct arena arena;
};

/* Refuses a text that is too long, or was spoilt by pasting. The parsers below do this too. */
int probe_text_check(const char *text, struct error *error);

/* "[[GROUP:]EVENT=]POINT [ARGUMENT...]". Free the spec even after a failure. */
int probe_spec_parse(struct probe_spec *spec, const char *text, struct error *error);

/* "FUNC[@FILE][:LINE[+COUNT|-LINE]]" or "FILE[:LINE[+COUNT|-LINE]]". */
int probe_spec_parse_lines(struct probe_spec *spec, const char *text, struct error *error);

void probe_spec_free(struct probe_spec *spec);

/* "a.c" is a file; "f.cold" is a function, and "GLIBC_2.2.5" a version. */
bool spec_names_source_file(const char *name);

int argument_spec_parse(struct argument_spec *argument, char *word, struct arena *arena,
                        struct error *error);
