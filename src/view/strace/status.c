/* -z, -Z and -e status=. */
#include "view/strace.h"

#include "abi/trapped.h"
#include "base/alloc.h"

struct status_filter {
    struct sink_relay relay;
    unsigned statuses;
};

static unsigned status_of(const struct call *call)
{
    if (call->exit)
        return syscall_error(call->exit->result) && call->exit->result != -ESECCOMP
                   ? STATUS_FAILED
                   : STATUS_SUCCESSFUL;
    return call->detached ? STATUS_DETACHED : STATUS_UNFINISHED;
}

static void pass_if_wanted(struct sink *sink, const struct item *item)
{
    struct status_filter *filter = CONTAINER_OF(sink, struct status_filter, relay.sink);

    if (item->kind == ITEM_CALL_FINISHED ? filter->statuses & status_of(item->call)
                                         : item->kind != ITEM_CALL_ENTERED)
        filter->relay.next->accept(filter->relay.next, item);
}

struct sink *strace_status_filter_new(unsigned statuses, struct sink *next)
{
    struct status_filter *filter = xcalloc(1, sizeof(*filter));

    sink_relay_init(&filter->relay, next);
    filter->relay.sink.accept = pass_if_wanted;
    filter->relay.sink.wants.totals_suffice = false;
    filter->statuses = statuses;
    return &filter->relay.sink;
}
