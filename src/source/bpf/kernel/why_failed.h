/* Notes on why a call failed. */
#pragma once

#include "notes.h"

#define EMFILE 24
#define RLIMIT_NOFILE 7

VERIFIED_ONCE int add_failure_notes(uint32_t slot, struct task_state *state, int64_t result)
{
    struct scratch *scratch = settings.wants.why ? scratch_at(slot) : NULL;
    uint64_t *numbers =
        scratch && state && result == -EMFILE ? begin_note(scratch, NOTE_LIMIT, 1) : NULL;

    if (!numbers)
        return 0;
    numbers[0] = bpf_get_current_task_btf()->signal->rlim[RLIMIT_NOFILE].rlim_cur;
    __builtin_memcpy(numbers + 1, "RLIMIT_NOFILE", sizeof("RLIMIT_NOFILE"));
    end_note(scratch, numbers, sizeof(*numbers) + sizeof("RLIMIT_NOFILE"));
    return 0;
}
