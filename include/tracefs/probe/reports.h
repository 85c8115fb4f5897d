/* What `weft probe` prints. Each appends lines that are safe for a terminal. */
#pragma once

#include "base/text.h"
#include "tracefs/probe/resolve.h"

struct variables_options {
    bool externs;
    bool ranges;
    const char *filter; /* or NULL */
};

/* -L: source lines, with numbers on those that can be probed. */
int report_lines(struct text *out, struct target *target, const char *range, struct error *error);

/* -V */
int report_variables(struct text *out, struct target *target, const char *point,
                     const struct resolve_options *options, const struct variables_options *shown,
                     struct error *error);

/* -F */
int report_functions(struct text *out, struct target *target, const char *filter, bool demangled,
                     struct error *error);

struct type_report_options {
    bool pack, statics, json;
    const char *filter; /* or NULL */
};

/* --layout. Without a `type`, it lists the structs that waste most. */
int report_layout(struct text *out, struct target *target, const char *type,
                  const struct type_report_options *options, struct error *error);

/* --diff. With a `type`, only that one. */
int report_diff(struct text *out, struct target *old, struct target *new, const char *type,
                const struct type_report_options *options, struct error *error);

/* --globals */
int report_globals(struct text *out, struct target *target,
                   const struct type_report_options *options, struct error *error);

/* -l: installed probes, each with the function and line that it is on. */
void report_installed(struct text *out, const struct probe_definitions *list,
                      const struct target_options *options);

/* As text_printf(), with everything escaped but tabs and a final newline. */
void report_printf(struct text *out, const char *format, ...) PRINTF_LIKE(2);

/* `,"key":"string"`, with what report_printf() would escape escaped the same way. */
void report_json_string(struct text *out, const char *key, const char *string);

/* Appends the lines in order, each once. */
void report_sorted(struct text *out, const char *indent, const char **lines, size_t count);
