/*
 * Prints a format's lines on several threads, in batches, with the output of one. The caller's
 * thread prints whatever the others have no time for, and none starts until the load calls for it.
 */
#pragma once

#include "view/interleave.h"
#include "view/registry.h"

/* A printer is a format's own struct. Each further thread gets a copy, made after the first line.
 */
struct printer_type {
    size_t size;
    /* Gives the printer, or a fresh copy, what it prints to and decodes with. */
    void (*attach)(void *printer, struct text *text, struct decoders *decoders);
    void (*detach)(void *printer); /* optional */
    /*
     * What it adds must follow from the item alone. That may be a copy, which has no more of the
     * model than copy_line() gives it: no tasks, but for the ids of its own in a PID namespace.
     * An item that needs more must be named in reads_model().
     */
    void (*print)(void *printer, const struct item *item, struct line_split split);
};

/* Attaches `printer`, which outlives the result, as `type` does. */
struct printers *printers_new(const struct view_context *context, const struct printer_type *type,
                              void *printer);
void printers_free(struct printers *self);

void printers_print(struct printers *self, const struct item *item, struct line_split split);
/* At each tick: the lines so far will reach the output with no further call. */
void printers_tick(struct printers *self);
/* Waits for the other threads, and ends them. Call it before the model is freed. */
void printers_finish(struct printers *self);
