/* An operation's notes, as sentences that are safe for a terminal, and as JSON. */
#pragma once

#include "decode/notes.h"

/* A line "why: SENTENCE" for each, after `indent` spaces. */
void format_notes(struct text *text, const struct operation *operation, size_t indent);

/* The key "why", if there are any. */
void json_add_notes(struct text *text, const struct operation *operation);
