/* Turns what the kernel said of a failure into notes, and chooses what else to look at. */
#include <bpf/btf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>

#include "abi/trapped.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "proc/caller.h"
#include "why/inquiry.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))

void note_capabilities(struct inquiry *inquiry, uint64_t lacked)
{
    const struct caller *caller = inquiry->caller;

    for (; lacked; lacked &= lacked - 1) {
        uint64_t capability = (uint64_t)__builtin_ctzll(lacked);
        bool has_it_inside = caller && caller->effective & CAPABILITY(capability) &&
                             caller->user_namespace != inquiry->own_users;

        inquiry_note(inquiry, NOTE_CAPABILITY, NOTE_OBSERVED,
                     NUMBERS(capability, has_it_inside ? caller->user_namespace : NOTE_UNKNOWN),
                     NULL);
    }
}

/* Such a call never reaches its entry, so the source has made one up at its return. */
static bool was_denied_by_seccomp(const struct inquiry *inquiry)
{
    const struct record *enter = &inquiry->call->enter->header;
    const struct record_exit *exit = inquiry->call->exit;

    return exit->result == -ESECCOMP ||
           (inquiry->sees & SEES_SECCOMP && inquiry->call->kind == OPERATION_SYSCALL &&
            !enter->flags && enter->time == exit->header.time && inquiry->error != EINTR &&
            inquiry->error <= EHWPOISON);
}

static void note_message(struct inquiry *inquiry, const char *text, const char *from)
{
    AUTO_FREE char *line = xstrndup(text, strcspn(text, "\n"));

    if (*line)
        inquiry_note(inquiry, NOTE_MESSAGE, NOTE_OBSERVED, NO_NUMBERS, TEXTS(line, from));
}

static void note_messages(struct inquiry *inquiry, const struct kernel_reasons *reasons)
{
    const struct chunk *log = inquiry_fact(inquiry, FACT_LOG, REASON_SIZE);

    /* The log's other severities are warnings and information, which earlier calls may have left.
     */
    if (log && starts_with(chunk_data(log), "e "))
        note_message(inquiry, (const char *)chunk_data(log) + strlen("e "), "mount log");
    note_message(inquiry, reasons->message, reasons->is_logged ? "kernel log" : "netlink");
    if (inquiry->error == EINVAL && !(inquiry->sees & SEES_MESSAGES))
        inquiry_admit(inquiry, BLIND_TO_MESSAGES);
}

/* The numbers differ between kernels. Gives NULL for one that says nothing. */
static const char *name_reason(struct inquiry *inquiry, const struct socket_failure *failure)
{
    if (!inquiry->kernel_types)
        inquiry->kernel_types = btf__load_vmlinux_btf();

    const struct btf *types = inquiry->kernel_types;
    int *id = &inquiry->reason_types[failure->is_reset];

    if (types && !*id)
        *id = btf__find_by_name_kind(types, failure->is_reset ? "sk_rst_reason" : "skb_drop_reason",
                                     BTF_KIND_ENUM);

    const struct btf_type *type = *id > 0 ? btf__type_by_id(types, (uint32_t)*id) : NULL;

    for (size_t i = 0; type && i < btf_vlen(type); i++) {
        const char *name =
            strstr(btf__name_by_offset(types, btf_enum(type)[i].name_off), "REASON_");

        if (name && (uint32_t)btf_enum(type)[i].val == failure->reason)
            return strstr(name, "NOT_SPECIFIED") ? NULL : name + strlen("REASON_");
    }
    return NULL;
}

static void note_drop(struct inquiry *inquiry)
{
    const struct chunk *fact = inquiry_fact(inquiry, FACT_DROP, sizeof(struct socket_failure));
    const struct socket_failure *failure = fact ? chunk_data(fact) : NULL;
    const char *reason = failure && failure->error == (uint32_t)inquiry->error
                             ? name_reason(inquiry, failure)
                             : NULL;

    if (reason)
        inquiry_note(inquiry, failure->is_reset ? NOTE_RESET : NOTE_DROP, NOTE_OBSERVED, NO_NUMBERS,
                     TEXTS(reason));
    else if ((inquiry->error == ECONNREFUSED && !(inquiry->sees & SEES_DROPS)) ||
             (inquiry->error == ECONNRESET && !(inquiry->sees & SEES_RESETS)))
        inquiry_admit(inquiry, BLIND_TO_DROPS);
}

/* A call may need two descriptors, or one above a number. Other limits give EMFILE too. */
static void note_file_limit(struct inquiry *inquiry)
{
    const struct chunk *fact = inquiry_fact(inquiry, FACT_FILES, sizeof(struct file_count));
    const struct operation *call = inquiry->call;

    if (!fact)
        return inquiry_admit(inquiry, BLIND_TO_TASK);

    const struct file_count *files = chunk_data(fact);
    bool is_reached = files->open + 1 >= files->limit || inquiry->facts_source == NOTE_LOOKED_UP ||
                      (call->syscall && syscall_duplicates(call->syscall, call->enter->args));

    inquiry_note(inquiry, is_reached ? NOTE_LIMIT : NOTE_UNDER_LIMIT, inquiry->facts_source,
                 NUMBERS(files->limit, files->open), TEXTS("RLIMIT_NOFILE"));
}

static void note_refusal(struct inquiry *inquiry, const struct kernel_reasons *reasons)
{
    uint64_t lacked = reasons->lacked;

    if (reasons->was_denied && *reasons->module)
        return inquiry_note(inquiry, NOTE_SECURITY_MODULE, NOTE_OBSERVED, NO_NUMBERS,
                            TEXTS(reasons->module, reasons->denied));
    if (reasons->was_denied)
        return inquiry_note(inquiry, NOTE_SECURITY_HOOK, NOTE_OBSERVED, NO_NUMBERS,
                            TEXTS(reasons->denied));

    enum path_finding finding = explain_paths(inquiry);

    /* The kernel asks for this one whenever it commits memory, only to choose a reserve. */
    if (operation_has_role(inquiry->call, ROLE_EXECUTES | ROLE_MAPS))
        lacked &= ~CAPABILITY(CAP_SYS_ADMIN);
    if (finding == PATH_EXPLAINED)
        return;
    if (inquiry->call->kind == OPERATION_REQUEST)
        inquiry_admit(inquiry, BLIND_TO_REQUESTS);
    note_capabilities(inquiry, lacked);
    if (!(inquiry->sees & SEES_CAPABILITIES))
        inquiry_admit(inquiry, BLIND_TO_CAPABILITIES);
    if (lacked || finding != PATH_IS_FINE || inquiry->error != EACCES)
        return;
    inquiry_note(inquiry, NOTE_PERMITTED, NOTE_LOOKED_UP, NO_NUMBERS, NULL);
    if (!(inquiry->sees & SEES_SECURITY_HOOKS))
        inquiry_admit(inquiry, BLIND_TO_MODULES);
}

/* A source that neither runs in the task nor stops it gives no facts. */
static void find_caller(struct inquiry *inquiry)
{
    inquiry->facts_source = NOTE_OBSERVED;
    if (inquiry->own_mounts && !record_find_chunk(inquiry->facts, CHUNK_CALLER)) {
        record_begin(&inquiry->own_facts, RECORD_CALL_DATA);
        proc_add_failure_facts(&inquiry->own_facts, inquiry->item->task->tid, inquiry->error);
        inquiry->facts = record_in(&inquiry->own_facts);
        inquiry->facts_source = NOTE_LOOKED_UP;
    }

    const struct chunk *caller = inquiry_fact(inquiry, FACT_CALLER, sizeof(struct caller));

    inquiry->caller = caller ? chunk_data(caller) : NULL;
}

void explain_failure(struct inquiry *inquiry)
{
    static const struct kernel_reasons none;
    const struct chunk *fact = inquiry_fact(inquiry, FACT_REASONS, sizeof(none));
    const struct kernel_reasons *reasons = fact ? chunk_data(fact) : &none;
    int error = inquiry->error;

    if (inquiry->call->exit->result >= 0)
        return note_drop(inquiry);
    if (was_denied_by_seccomp(inquiry))
        return inquiry_note(inquiry, NOTE_SECCOMP, NOTE_OBSERVED, NO_NUMBERS, NULL);
    note_messages(inquiry, reasons);
    note_drop(inquiry);
    find_caller(inquiry);
    if (error == EMFILE)
        note_file_limit(inquiry);
    else if (error == EACCES || error == EPERM)
        note_refusal(inquiry, reasons);
    else if (NEEDS_CALLER(error) && (error != EADDRINUSE || !explain_address_in_use(inquiry)))
        explain_paths(inquiry);
}
