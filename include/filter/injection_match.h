/* Tells whether a call that is about to run passes the paths and filters of an --inject rule. */
#pragma once

#include "filter/filter.h"

struct injection_match;

/*
 * Compiles the rules of `selection->injection`, and sets its `matches`. `conditions` is a scope
 * without targets. It shares no decoder with the session, so it can run on another thread.
 */
struct injection_match *injection_match_new(const struct selection *selection,
                                            const struct filter_options *options,
                                            const struct scope *conditions, struct error *error);
void injection_match_add_wants(const struct injection_match *match, struct capture_wants *wants);
void injection_match_free(struct injection_match *match);
