#include "why/why.h"

#include <bpf/btf.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "model/injected.h"
#include "proc/caller.h"
#include "proc/task.h"
#include "why/inquiry.h"

struct why {
    struct inquiry inquiry;
    struct text examined; /* the exit that the filter saw, which decoded values may point into */
    uint64_t slow_call;
    bool is_deep;
};

/* The kernel's side follows a task through its syscall, and a request is in none. */
static void admit_for_request(struct why *why, const struct item *item)
{
    if (item->time - item->operation->entry_time >= why->slow_call)
        inquiry_admit(&why->inquiry, BLIND_TO_REQUEST_TIMES);
    if (why->is_deep && why->inquiry.error)
        inquiry_admit(&why->inquiry, BLIND_TO_REQUEST_ORIGINS);
}

void why_examine(struct why *why, struct item *item)
{
    struct inquiry *inquiry = &why->inquiry;
    const struct record_exit *exit = item->operation->exit;

    if (!exit || operation_injected(item->operation) & INJECTED_RESULT)
        return;
    inquiry->item = item;
    inquiry->call = item->operation;
    inquiry->facts = &exit->header;
    inquiry->error = syscall_error(exit->result);
    inquiry->exit.length = 0;
    inquiry->caller = NULL;
    if (inquiry->error || !syscall_may_deliver_error(inquiry->call->syscall))
        return;
    examine_success(inquiry);
    if (inquiry->exit.length)
        item_replace_exit(item, record_copy(&why->examined, record_in(&inquiry->exit)));
}

void why_explain(struct why *why, struct item *item)
{
    struct inquiry *inquiry = &why->inquiry;

    if (!item->operation->exit || operation_injected(item->operation) & INJECTED_RESULT)
        return;
    if (item->operation->kind == OPERATION_REQUEST)
        admit_for_request(why, item);
    if (record_find_chunk(item->record, CHUNK_CALLER))
        inquiry_mark(inquiry);
    if (inquiry->error)
        explain_failure(inquiry);
    if (inquiry->exit.length)
        item_replace_exit(item, record_in(&inquiry->exit));
}

struct why *why_new(unsigned sees, uint64_t slow_call, bool is_deep)
{
    struct why *why = xcalloc(1, sizeof(*why));
    uint32_t self = proc_is_ours() ? (uint32_t)getpid() : 0;

    why->slow_call = slow_call;
    why->is_deep = is_deep;
    why->inquiry = (struct inquiry){
        .sees = sees,
        .decoder = call_decoder_new(&(struct decode_options){.string_limit = PLAN_PATH_LIMIT,
                                                             .array_limit = PLAN_PATH_LIMIT}),
        .own_mounts = proc_namespace(self, "mnt"),
        .own_users = proc_namespace(self, "user"),
        .own_network = proc_namespace(self, "net"),
    };
    return why;
}

void why_free(struct why *why)
{
    if (!why)
        return;
    call_decoder_free(why->inquiry.decoder);
    btf__free(why->inquiry.kernel_types);
    mount_table_free(&why->inquiry.mounts);
    open_files_free(&why->inquiry.open_files);
    text_free(&why->inquiry.own_facts);
    text_free(&why->inquiry.exit);
    text_free(&why->examined);
    free(why);
}
