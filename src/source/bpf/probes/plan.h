/* Compiles a probe's arguments, in the kernel's syntax, for the BPF programs. */
#pragma once

#include "debuginfo/kallsyms.h"
#include "shared.h"
#include "tracefs/probe/definition.h"

/* Zeroed is empty. */
struct probe_plans {
    struct probe_plan *plans;
    struct probe_fetch *fetches;
    size_t count, fetch_count;
    struct kallsyms *kallsyms;    /* read on first use */
    const struct kallsym *latest; /* the one that most places count from */
};

/* A probe's event, as tracefs would describe it. */
struct planned_event {
    char *format; /* for the caller to free */
    uint16_t result_at,
        result_size; /* of a call's result in the fields, if that can mean failure */
    bool result_is_signed;
};

/* Adds one plan. Fails with ENOTSUP for what only tracefs can fetch. */
int probe_plans_add(struct probe_plans *plans, const struct probe_definition *definition,
                    bool is_call, struct planned_event *event, struct error *error);

void probe_plans_free(struct probe_plans *plans);

/* The start of a format, up to its common fields. */
void add_format_head(struct text *format, const char *name, unsigned id);

enum {
    SCHEDULING_FORMAT_ID = 0xffe0, /* far above those that a kernel hands out; plans count down */
    MAX_PLANS = 50000,
};
