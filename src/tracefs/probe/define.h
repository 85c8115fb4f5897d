/* From places to definitions. */
#pragma once

#include "tracefs/probe/places.h"

/* Adds a definition for each of the places. */
int define_places(struct target *target, const struct probe_spec *spec,
                  const struct place_list *places, const struct resolve_options *options,
                  struct probe_definitions *list, struct error *error);

/* The event's name, without _1 or _2. `place` is used only if the spec does not give a name. */
const char *define_event_name(const struct probe_spec *spec, const struct probe_place *place,
                              struct arena *arena);
