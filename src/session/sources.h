/* Chooses and opens the sources of a live trace, and works them as one. */
#pragma once

#include "session/session.h"

struct sources {
    struct source_config config;
    struct source **list;
    size_t count;
};

/* Set `config` but for `mappings`, and zero the rest. Free them after a failure too. */
int sources_open(struct sources *sources, const struct session_settings *settings,
                 struct error *error);

/* As in struct source. */
int sources_start(struct sources *sources, struct error *error);
int sources_drain(struct sources *sources, struct record_sink *out, uint64_t *complete,
                  struct error *error);
const struct record *sources_refine(struct sources *sources, struct model *model,
                                    const struct record *record);
bool sources_have_tasks(struct sources *sources);
void sources_snapshot(struct sources *sources);
void sources_stop(struct sources *sources);
void sources_free(struct sources *sources);
