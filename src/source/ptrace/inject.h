/* Alters the calls that the rules of --inject choose. Each function takes a stopped tracee. */
#pragma once

#include "source/ptrace/reporter.h"

/* Counts the call for each rule that it matches, and notes in the tracee the ones that are due. */
void inject_choose(const struct reporter *reporter, struct tracee *tracee,
                   const struct record_enter *enter);

/* These do what the chosen rules say, and update the tracee's `injected`. */
void inject_at_entry(struct reporter *reporter, struct tracee *tracee, bool is_seccomp_stop);
/* Returns the result that the program will see. */
int64_t inject_at_exit(struct reporter *reporter, struct tracee *tracee, int64_t result);

/*
 * Starts the delay at a call's exit, if there is one and it has not passed. Returns whether the
 * exit is to be reported only after it.
 */
bool inject_delay_exit(const struct reporter *reporter, struct tracee *tracee);

/* The signal to resume the tracee with from an entry stop; or 0. */
int inject_take_signal(struct tracee *tracee);

/* At a signal's delivery: makes one that was injected look as if the kernel had sent it. */
void inject_disguise_signal(const struct tracee *tracee, int signal);

/* Gives a new task a source of chance that depends only on its place in the family. */
void inject_inherit(struct tracee *parent, struct tracee *child);

/* A `refine` that drops what another backend saw of the call that syscall= made run. */
const struct record *inject_hide_substitute(struct source *source, struct model *model,
                                            const struct record *record);
