/*
 * Loads and attaches the tracepoint programs: those in a HOOK_SECTION. libbpf relocates them. But
 * it would read the kernel's BTF a second time to find their tracepoints, and then have them
 * verified one after the other, which together doubles weft's start-up.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "source/bpf/kernel_btf.h"

/* Programs on one hook run in the order in which they are attached. */
enum hook_turn {
    HOOK_FIRST = -1,
    HOOK_LAST = 1,
};

struct hook {
    struct bpf_program *program;
    struct bpf_insn *instructions;
    size_t length; /* 0 unless it is to be loaded */
    bool is_iterator, is_fexit;
    bool is_deferred; /* it is loaded only as a copy, or by hooks_attach_deferred() */
    bool is_copy;     /* of a program of the FUNCTION_SECTION; its maker attaches it */
    bool is_optional; /* it is left out if the kernel lacks its hook, or refuses it */
    bool is_raw, follows_event;
    const char *raw_tracepoint; /* or NULL */
    enum hook_turn turn;
    struct bpf_prog_load_opts options;
    int program_fd, event_fd, link_fd; /* negative while there is none */
};

/* Zeroed is empty. */
struct hooks {
    int handler;
    struct bpf_map *constants;
    struct hook *list;
    size_t count;
};

/* Call before the object is opened. `hooks` must stay in place, and be the only ones. */
int hooks_begin(struct hooks *hooks);

/* Takes the object's hooks, and writes each one's tracepoint to `names`, which has room for all. */
void hooks_collect(struct hooks *hooks, struct bpf_object *object, struct kernel_name *names);

/* Makes a program run from its tracepoint's perf event, and takes over that descriptor. */
void hooks_use_event(struct hooks *hooks, const struct bpf_program *program, int event_fd);

/*
 * For a program of the RAW_SECTION. Without a tracepoint, which must outlive the hooks, it is
 * attached to nothing; `follows_event` then says that programs of perf events jump to it. One that
 * the kernel refuses is left out.
 */
void hooks_use_raw(struct hooks *hooks, const struct bpf_program *program, const char *tracepoint,
                   bool follows_event);

void hooks_defer(struct hooks *hooks, const struct bpf_program *program);

/* Adds a copy of a program that libbpf has loaded, for the function with this id in the BTF. */
void hooks_copy(struct hooks *hooks, const struct bpf_program *program, enum bpf_attach_type type,
                uint32_t function);

/*
 * Loads those that libbpf has loaded, once `names` have their ids. `cast` is the id of
 * bpf_rdonly_cast(), or 0. With `verbose`, a refusal is followed by the verifier's last words.
 * Returns 0 or a negative errno.
 */
int hooks_load(struct hooks *hooks, const struct kernel_name *names, uint32_t cast, bool verbose);

/* In the order of the object. Returns 0 or a negative errno. */
int hooks_attach(struct hooks *hooks);
/* Loads and attaches a deferred program. Returns 0 or a negative errno. */
int hooks_attach_deferred(struct hooks *hooks, const struct bpf_program *program);
/* Loads a deferred program if need be. Returns its descriptor, or a negative errno. */
int hooks_program_fd(struct hooks *hooks, const struct bpf_program *program);
/* Detaches one program if it is attached, or all for NULL. */
void hooks_detach(struct hooks *hooks, const struct bpf_program *program);

void hooks_set_turn(struct hooks *hooks, const struct bpf_program *program, enum hook_turn turn);

bool hooks_has_loaded(const struct hooks *hooks, const struct bpf_program *program);

/* Runs a program of the ITERATOR_SECTION, if it is loaded. Returns 0 or a negative errno. */
int hooks_iterate(const struct hooks *hooks, const struct bpf_program *program);

/* How often the kernel skipped a program or its copies because it was preempted on that CPU. */
uint64_t hooks_skipped_runs(const struct hooks *hooks, const struct bpf_program *program);

void hooks_free(struct hooks *hooks);
