/* Finds the calls that touch certain files (-P), peers or descriptors. */
#pragma once

#include "filter/filter.h"

struct path_match;

/* NULL if the options name none of them. */
struct path_match *path_match_new(const struct filter_options *options, struct decoders *decoders);
void path_match_free(struct path_match *match);

/* Raises the wants to what matching needs, whatever is to be shown. */
void path_match_add_wants(const struct path_match *match, struct capture_wants *wants);

/* By what has been captured so far: a call can come to match when it returns. */
bool path_match_passes(struct path_match *match, const struct item *item);

/* Says how many calls were left out though too little of them was captured to tell. */
void path_match_report(const struct path_match *match);
