/*
 * A tracepoint's print format, compiled. It spells what libtraceevent would, several times as
 * fast, but knows only the conversions and helpers that most tracepoints use.
 */
#pragma once

#include "base/text.h"
#include "record/record.h"

struct print_format;

/* From the whole text of a format file. NULL if it needs more than is known here. */
struct print_format *print_format_compile(const char *text, size_t length);
void print_format_free(struct print_format *format);

/* Appends the text of a RECORD_EVENT, escaped for a terminal. Any bytes are safe. */
void print_format_add(const struct print_format *format, const struct record *event,
                      struct text *out);
