#include "filter/limits.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* How many names are selected, if each has nr=N and they can be counted. */
static size_t count_limited_names(const struct selection *selection)
{
    size_t count = 0;

    for (size_t i = 0; i < selection->count; i++) {
        const struct selector *selector = &selection->selectors[i];

        if (selector->kind == SELECT_SYSCALLS || selector->only_switches)
            continue;
        if (!selector->max_count)
            return SIZE_MAX;
        count++;
    }
    FOR_EACH_CALL_NUMBER(number) {
        const struct selector *selector = selection_syscall(selection, ABI_NATIVE, number);

        if (selector && !selector->max_count)
            return SIZE_MAX;
        count += selector != NULL;
    }
    return count ? count : SIZE_MAX;
}

void limits_init(struct limits *limits, uint64_t max_events, const struct selection *selection)
{
    *limits = (struct limits){.any = max_events > 0,
                              .left = max_events ? max_events : UINT64_MAX,
                              .unspent = count_limited_names(selection)};
    for (size_t i = 0; i < selection->count; i++)
        limits->any |= selection->selectors[i].max_count > 0;
}

void limits_free(struct limits *limits)
{
    map_free(&limits->shown, free);
}

/* Counts are kept by name, so that a syscall has one count in all ABIs. */
static uint64_t *count_for(struct limits *limits, const struct item *item)
{
    char buffer[32];
    const char *name = !item->event_type ? selectable_name(item->operation->enter,
                                                           item->stream->session.machine, buffer)
                                         : item->event_type->name;
    uint64_t key = hash_bytes(name, strlen(name), 0);
    uint64_t *count = map_get(&limits->shown, key);

    if (!count) {
        count = xcalloc(1, sizeof(*count));
        map_put(&limits->shown, key, count);
    }
    return count;
}

/* `unspent` leaves out calls that only another ABI has, and selectors of several events. */
static bool is_counted_name(const struct selector *selector, const struct item *item)
{
    const struct operation *call = item->operation;
    char buffer[32];

    if (!item->event_type)
        return call->syscall &&
               syscall_number(ABI_NATIVE, selectable_name(call->enter, "", buffer)) >= 0;
    return (selector->kind != SELECT_TRACEPOINT && selector->kind != SELECT_PROBE) ||
           strcasecmp(selector->text, item->event_type->name) == 0;
}

bool limits_take(struct limits *limits, const struct selector *selector, const struct item *item)
{
    uint64_t kept_back = item->kind == ITEM_ENTERED;

    if (limits->left <= kept_back || limits_are_spent(limits))
        return false;
    if (selector && selector->max_count) {
        uint64_t *count = count_for(limits, item);

        if (*count + kept_back >= selector->max_count)
            return false;
        if (++*count == selector->max_count && limits->unspent != SIZE_MAX &&
            is_counted_name(selector, item))
            limits->unspent--;
    }
    limits->left--;
    return true;
}
