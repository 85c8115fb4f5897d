/* USDT markers. */
#pragma once

#include "tracefs/probe/storage.h"

/* Adds the definitions of the USDT markers that a spec names. */
int markers_resolve(struct target *target, const struct probe_spec *spec,
                    const struct resolve_options *options, struct probe_definitions *list,
                    struct error *error);

/* Adds "%sdt_PROVIDER:NAME" for each marker to an array, in the target's memory. */
void markers_list(struct target *target, const char ***names, size_t *count);

/* One operand of a marker, such as "-4@8(%rbp)". The fetch is NULL if the kernel has no way. */
const char *marker_operand_fetch(struct probe_site *site, const char *operand, const char **type);
