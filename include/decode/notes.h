/* Turns the notes of an operation into typed values. It keeps no state. */
#pragma once

#include "decode/value.h"
#include "model/view.h"
#include "record/note.h"

enum {
    MAX_NOTE_FIELDS = 16,
};

/* It points into the operation's records, and into itself. */
struct note {
    const char *kind;
    /*
     * "{name}" stands for a field, and "{name:ms}" for one that counts nanoseconds. What is between
     * '[' and ']' is left out unless all the fields in it are there; brackets do not nest.
     * "{name=text}" shows nothing, and is there only if the field has that text.
     * "{name:list}" enumerates the words of a text.
     */
    const char *sentence;
    bool was_looked_up;
    const struct value *fields; /* those that are there; or NULL */

    struct value storage[MAX_NOTE_FIELDS];
    const struct chunk *chunk;
    bool is_in_exit;
};

/* Steps to the operation's next note of a known kind. Zero `note` first. Any bytes are safe. */
bool note_next(const struct operation *operation, struct note *note);

/* Or NULL. */
const struct value *note_field(const struct note *note, const char *name, size_t length);

/* The frames that go with the operation's NOTE_TIME; or NULL. */
const struct chunk *note_stack(const struct operation *operation, enum side_stack role);
