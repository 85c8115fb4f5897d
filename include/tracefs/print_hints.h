/*
 * Learns what fields mean from how an event prints them. libtraceevent gives up on a whole print
 * format for one construct that it does not know; this takes from each whatever it can.
 */
#pragma once

#include "tracefs/event_format.h"

/* `text` is what follows "print fmt:". */
void print_hints_apply(struct event_format *format, const char *text, size_t length);

/* `lines` are those of tracefs/field_names.h, in whose names "%20" stands for a space. */
void field_names_apply(struct event_format *format, const char *lines);
