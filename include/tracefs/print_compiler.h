/* Turns the C text of a print format's arguments into expressions. */
#pragma once

#include "tracefs/print_expression.h"
#include "tracefs/print_tokens.h"

/* Each gives NULL for what it does not know. The result lives in the format's memory. */
const struct expression *compile_number(struct event_format *format, struct tokens run);
const struct expression *compile_string(struct event_format *format, struct tokens run);

/* Takes the string literals at the start of `run`, and appends what they stand for. */
void take_literals(struct tokens *run, struct text *out);
