/*
 * What the parts of --why share. Each part has a header, task storage and programs of its own.
 *
 * A program whose name starts with "why_" is loaded only under --why, and left out if the kernel
 * lacks its hook or refuses it. It keeps what it sees in its part's storage, stamped with the
 * call's entry time, so that nothing is cleared at an entry. why.h turns that into notes of the
 * exit.
 */
#pragma once

#include "record/note.h"
#include "records.h"

#define LARGEST_ERRNO 4095

/* NULL unless the task is traced, and in a call that may be shown. */
INLINE struct task_state *state_in_call(struct task_struct *task)
{
    struct task_state *state = bpf_task_storage_get(&states, task, NULL, 0);

    return state && state->phase > CALL_DROPPED ? state : NULL;
}

/* Gives the place of a note's `count` numbers, or NULL. Fill them in, and call end_note(). */
INLINE uint64_t *begin_note(struct scratch *scratch, enum note_kind kind, uint32_t count)
{
    struct chunk *chunk = begin_chunk(scratch, CHUNK_NOTE, count);

    if (!chunk)
        return NULL;
    chunk->phase = NOTE_OBSERVED;
    chunk->argument = (uint8_t)kind;
    return (uint64_t *)(chunk + 1);
}

/* `length` counts the bytes of the numbers, and of the texts after them. */
INLINE void end_note(struct scratch *scratch, uint64_t *numbers, uint64_t length)
{
    end_chunk(scratch, (struct chunk *)numbers - 1, length);
}
