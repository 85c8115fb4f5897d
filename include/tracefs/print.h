/* Prints a tracepoint's event by the "print fmt" of its format file. */
#pragma once

#include "base/text.h"
#include "record/record.h"
#include "tracefs/event_format.h"

/*
 * Appends the text of a RECORD_EVENT, unescaped. Any bytes are safe. Returns false, and appends
 * nothing, if the print format needs what only the kernel has, such as one of its functions.
 */
bool event_format_print(const struct event_format *format, const struct record *event,
                        struct text *out);
