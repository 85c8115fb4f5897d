/* What the reports on types share. */
#pragma once

#include "tracefs/probe/reports.h"
#include "tracefs/probe/type.h"

enum {
    CACHE_LINE = 64
};

static inline uint64_t cache_lines(uint64_t size)
{
    return (size + CACHE_LINE - 1) / CACHE_LINE;
}

/* "struct sock", or "int (*NAME)(void)"; in the target's memory. `name` may be empty. */
const char *type_declaration(struct target *target, struct type type, const char *name);

/*
 * A struct with these members, as C declares it. With `alignment`, which is then the struct's own
 * or 1, it has their attributes too.
 */
void layout_add_text(struct text *out, struct target *target, const struct type *record,
                     struct member *members, size_t count, uint64_t alignment);
/* The same as a JSON object, which is left open. */
void layout_add_json(struct text *out, struct target *target, const struct type *record,
                     const struct member *members, size_t count);

int report_packing(struct text *out, struct target *target, const struct type *record, bool json,
                   struct error *error);
int report_waste(struct text *out, struct target *target, const struct type_report_options *options,
                 struct error *error);
