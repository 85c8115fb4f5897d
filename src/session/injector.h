/*
 * The backends of a trace with --inject. ptrace does the injecting. A command gets a seccomp filter
 * that stops only the syscalls that rules name; ptrace reports those, and BPF all the others.
 */
#pragma once

#include "session/session.h"

struct injector;

/* Checks the settled settings, and prepares their command. Call it before the command is forked. */
struct injector *injector_new(struct session_settings *settings, struct error *error);

/* Opens one backend or two. Whatever it puts in `backends` must be freed, after a failure too. */
int injector_open(struct injector *self, const struct source_config *config,
                  struct source *backends[2], struct error *error);

/* Names the rules that never applied. */
void injector_report(const struct injector *self);

/* Call it once the sources are freed. Does nothing for NULL. */
void injector_free(struct injector *self);
