/* What the first bytes of a recording say. Neither function consumes them. */
#pragma once

#include "store/input.h"

/* Fills in a zeroed `header`, and tells the input its byte order and where its records end. */
int file_header_read(struct input *input, struct file_header *header, struct error *error);

/* Whether weft wrote it, and not perf. */
bool file_is_wefts(struct input *input, const struct file_header *header);
