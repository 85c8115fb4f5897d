/* An OCI seccomp profile that allows the syscalls that were seen. */
#include "view/registry.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"

struct seccomp_profile {
    struct view view;
    struct writer *output;
    bool seen[ABI_COUNT][SYSCALL_NUMBERS];
    bool lacks_calls; /* an input was not of every call */
    uint64_t lost;
    struct record_enter unnamed; /* a call that no table has; or zeroed */
};

struct call_names {
    const char **items;
    size_t count;
};

static struct seccomp_profile *profile_of(struct view *view)
{
    return CONTAINER_OF(view, struct seccomp_profile, view);
}

static void note_item(struct view *view, const struct item *item)
{
    struct seccomp_profile *profile = profile_of(view);
    const struct operation *call = item->operation;

    if (item->kind == ITEM_LOST)
        profile->lost += MAX(RECORD_AS(lost, item->record)->count, 1);
    if (!call || call->kind != OPERATION_SYSCALL)
        return;
    profile->lacks_calls |= !(item->stream->session.header.flags & SESSION_HAS_ALL_SYSCALLS);
    if (call->syscall)
        profile->seen[call->enter->abi][call->enter->number] = true;
    else if (call->enter->number >= 0)
        profile->unnamed = *call->enter;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool has_name(const struct call_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

static void add_rule(struct text *text, const char **names, size_t count, const char *comment)
{
    qsort(names, count, sizeof(*names), compare_names);
    text_add(text, "    {\n      \"names\": [");
    for (size_t i = 0; i < count; i++)
        text_printf(text, "%s\n        \"%s\"", i ? "," : "", names[i]);
    text_printf(
        text, "\n      ],\n      \"action\": \"SCMP_ACT_ALLOW\",\n      \"comment\": \"%s\"\n    }",
        comment);
}

/* Gives the names of the calls, too. */
static void add_architectures(struct text *text, const struct seccomp_profile *profile,
                              struct call_names *names)
{
    static const char *const architectures[ABI_COUNT] = {"X86_64", "X86", "AARCH64"};
    const char *separator = "";

    text_add(text, "  \"architectures\": [");
    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        if (!memchr(profile->seen[abi], true, SYSCALL_NUMBERS))
            continue;
        text_printf(text, "%s\"SCMP_ARCH_%s\"", separator, architectures[abi]);
        separator = ", ";
        for (int32_t number = 0; number < SYSCALL_NUMBERS; number++)
            if (profile->seen[abi][number] && !has_name(names, syscall_find(abi, number)->name))
                *ARRAY_PUSH(names->items, names->count) = syscall_find(abi, number)->name;
    }
    text_add(text, "],\n");
}

static int check_trace(const struct seccomp_profile *profile, struct error *error)
{
    if (profile->lost)
        return error_set(error, EIO,
                         "no seccomp profile was written, since %" PRIu64 " calls or events were "
                         "lost; trace again with --lossless or a larger -m",
                         profile->lost);
    if (profile->lacks_calls)
        return error_set(error, EINVAL,
                         "no seccomp profile was written, since the recording may lack calls; "
                         "record again without -e and the filters");
    if (!memchr(profile->seen, true, sizeof(profile->seen)))
        return error_set(error, ENODATA,
                         "no seccomp profile was written, since no call of x86_64, i386 or aarch64 "
                         "was seen; trace while the program runs");
    return 0;
}

static int write_profile(struct view *view, const struct stream *stream UNUSED, struct error *error)
{
    static const char *const always[] = {
#include "seccomp_calls.h"
    };
    struct seccomp_profile *profile = profile_of(view);
    struct text *text = writer_text(profile->output);
    struct call_names names = {0};

    if (check_trace(profile, error) < 0)
        return error_result(error);
    text_printf(text, "{\n  \"defaultAction\": \"SCMP_ACT_ERRNO\",\n  \"defaultErrnoRet\": %d,\n",
                EPERM);
    add_architectures(text, profile, &names);

    size_t seen = names.count;

    for (size_t i = 0; i < ARRAY_SIZE(always); i++)
        if (!has_name(&names, always[i]))
            *ARRAY_PUSH(names.items, names.count) = always[i];
    text_add(text, "  \"syscalls\": [\n");
    add_rule(text, names.items, seen, "seen in the trace");
    if (names.count > seen) {
        text_add(text, ",\n");
        add_rule(text, names.items + seen, names.count - seen,
                 "for the container runtime, for signals and for exits");
    }
    text_add(text, "\n  ]\n}\n");
    free(names.items);
    if (profile->unnamed.header.type)
        notice("syscall %d of %s has no name here, so the profile does not allow it",
               profile->unnamed.number, abi_name(profile->unnamed.abi));
    return 0;
}

static void free_profile(struct view *view)
{
    free(profile_of(view));
}

static struct view *open_profile(UNUSED const void *path, const struct view_context *context,
                                 UNUSED struct error *error)
{
    struct seccomp_profile *profile = xcalloc(1, sizeof(*profile));

    profile->view =
        (struct view){.accept = note_item, .finish = write_profile, .free = free_profile};
    profile->output = context->output;
    return &profile->view;
}

static int request_profile(const void *settings, struct view_request *request,
                           UNUSED struct error *error)
{
    const char *path = *(const char *const *)settings;

    if (path)
        *request = (struct view_request){"--seccomp-profile", path, .lines = LINES_ONLY_TO_FILE,
                                         .needs_all_syscalls = true};
    return 0;
}

static const struct option_spec rows[] = {
    {0, "seccomp-profile", "FILE", "write an OCI profile that allows what was seen", OPTION_STRING,
     .offset = 0},
};

const struct view_type seccomp_profile_view_type = {OPTION_GROUP_OF(char *, "Totals", rows),
                                                    request_profile, open_profile};
