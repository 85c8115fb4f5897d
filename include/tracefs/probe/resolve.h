/* Turns what users write into the kernel's definitions. */
#pragma once

#include "tracefs/probe/definition.h"

/* Zeroed means the running kernel. The strings must outlive the target. */
struct target_options {
    const char *binary;  /* -x: a path, or a command's name */
    const char *module;  /* -m: a name or a path */
    const char *vmlinux; /* -k */
    const char *source;  /* -s */
    const char *symfs;
    uint32_t process;   /* in whose root `binary` is looked for first; or 0 */
    bool offline;       /* nothing will be installed, so files need not be the running kernel's */
    bool takes_objects; /* `binary` may be an object file, since only its types and symbols count */
};

struct resolve_options {
    uint64_t max_probes; /* places for one point */
    bool no_inlines;     /* leave out inlined copies */
    bool by_type;        /* fetch char pointers as strings, and name enums */
    /*
     * Each definition stands for a function's entry and its return, and may fetch $retval. A probe
     * that names no argument fetches $params.
     */
    bool pairs;
    const char *method_filter; /* globs that narrow the methods; or NULL */
    const char *members;       /* a list, to fetch in place of a method's parameters; or NULL */
};

/* The kernel, a module or a user file, with what is known about it. It is read as needed. */
struct target;

struct target *target_open(const struct target_options *options, struct error *error);
void target_close(struct target *target);

/* Adds a definition for each place of one probe, in perf probe's syntax or the kernel's. */
int probe_resolve(struct target *target, const char *text, const struct resolve_options *options,
                  struct probe_definitions *list, struct error *error);

/* The same for the entry of each function that takes a pointer to the struct. */
int probe_resolve_methods(struct target *target, const char *type,
                          const struct resolve_options *options, struct probe_definitions *list,
                          struct error *error);

/* The name of the field for one item of `members`. */
char *probe_member_name(const char *item, struct arena *arena);
