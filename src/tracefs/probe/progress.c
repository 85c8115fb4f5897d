#include "tracefs/probe/progress.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define FIRST_DELAY NS_PER_SECOND
#define INTERVAL (100 * NS_PER_MS)

enum {
    NAMES_SHOWN = 3,
    FEW_PROBES = 16,
};

int probe_progress_step(struct probe_progress *progress, const char *verb, size_t done,
                        size_t total, struct error *error)
{
    if (!progress)
        return 0;
    if (progress->is_interrupted(progress->context)) {
        probe_progress_end(progress);
        return error_set(error, EINTR, "interrupted while %s probes; nothing was traced", verb);
    }
    if (!progress->next_time)
        progress->next_time = clock_now() + FIRST_DELAY;
    if (total <= FEW_PROBES || clock_now() < progress->next_time)
        return 0;
    progress->next_time = clock_now() + INTERVAL;
    progress->is_shown = tcgetpgrp(STDERR_FILENO) == getpgrp();
    if (progress->is_shown)
        fprintf(stderr, "weft: %s probes: %zu of %zu\033[K\r", verb, done, total);
    else if (!progress->was_mentioned)
        notice("%s %zu probes one at a time, which takes a while", verb, total);
    progress->was_mentioned = true;
    return 0;
}

void probe_progress_end(struct probe_progress *progress)
{
    if (!progress || !progress->is_shown)
        return;
    fputs("\033[K", stderr);
    progress->is_shown = false;
}

void probe_refusals_add(struct probe_refusals *refusals, enum refusal_reason reason,
                        const char *name)
{
    char *names = refusals->first_names[reason];
    size_t length = strlen(names);

    if (refusals->counts[reason]++ < NAMES_SHOWN)
        snprintf(names + length, sizeof(*refusals->first_names) - length, "%s%.63s",
                 length ? ", " : "", name);
}

void probe_refusals_report(const struct probe_refusals *refusals, size_t total)
{
    static const char *const reasons[] = {
        [REFUSED_BLACKLISTED] = "on the kernel's blacklist",
        [REFUSED_UNTRACEABLE] = "that the kernel marks notrace, or has freed",
        [REFUSED_INSTRUCTION] = "at an instruction that the kernel cannot probe",
        [REFUSED_NOT_CALLED] = "that no call leads to",
        [REFUSED_NO_OBJECT] = "where the pointer to the struct is optimised out",
    };
    SCOPED(text_free) struct text text = {0};
    size_t sum = 0;

    for (size_t i = 0; i < REFUSAL_REASONS; i++) {
        if (refusals->counts[i])
            text_printf(&text, "%s%zu %s (%s%s)", sum ? "; " : "", refusals->counts[i], reasons[i],
                        refusals->first_names[i], refusals->counts[i] > NAMES_SHOWN ? ", ..." : "");
        sum += refusals->counts[i];
    }
    if (sum)
        notice("left out %zu of %zu places: %s", sum, total, text_string(&text));
}
