/* From places to definitions. */
#pragma once

#include "tracefs/probe/places.h"

/* Adds a definition for each of the places. */
int define_places(struct target *target, const struct probe_spec *spec,
                  const struct place_list *places, const struct resolve_options *options,
                  struct probe_definitions *list, struct error *error);

/* Before any number is added. `place` serves only where the spec does not say the name. */
const char *define_event_name(const struct probe_spec *spec, const struct place *place,
                              struct arena *arena);
