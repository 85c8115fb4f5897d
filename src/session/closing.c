/* What weft says after a trace. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "filter/event_selector.h"
#include "session/state.h"

enum {
    MAX_LISTED = 8,
};

static bool was_called(const struct tally *tally, const char *name)
{
    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        int32_t number = syscall_number(abi, name);

        if (number >= 0 && number < SYSCALL_NUMBERS && tally->called.has[abi][number])
            return true;
    }
    /* Totals from the kernel do not say which subcalls they were. */
    for (size_t i = 0; i < SUBCALLS; i++)
        if ((tally->called.has_subcall[i] || tally->called.has[ABI_I386][multiplexer_of(i)]) &&
            subcall_name(i) && strcmp(subcall_name(i), name) == 0)
            return true;
    return false;
}

static bool is_first_selected(const struct selection *selection, const char *names)
{
    char name[32];

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(names, ","), names);
    return selection_syscall(selection, ABI_NATIVE, syscall_number(ABI_NATIVE, name)) != NULL;
}

static void report_modern_siblings(const struct tally *tally, const struct selection *selection)
{
    SCOPED(text_free) struct text old = {0};
    SCOPED(text_free) struct text modern = {0};

    for (size_t i = 0; i < selection->count && !tally->lost; i++) {
        const struct selector *selector = &selection->selectors[i];
        const char *successors = syscall_successors(selector->text);

        if (!successors || selector->filter || selector->negated ||
            was_called(tally, selector->text) || is_first_selected(selection, successors))
            continue;
        text_printf(&old, "%s%s", old.length ? " or " : "", selector->text);
        if (!strstr(text_string(&modern), successors))
            text_printf(&modern, "%s%s", modern.length ? "," : "", successors);
    }
    if (old.length)
        notice("nothing called %s; programs now mostly use %s: try -e %s", text_string(&old),
               text_string(&modern), text_string(&modern));
}

/* Says "a, b, c and 5 more". Zeroed is empty. */
struct short_list {
    struct text text;
    size_t count;
};

static void list_add(struct short_list *list, const char *prefix, const char *name)
{
    if (list->count++ < MAX_LISTED)
        text_printf(&list->text, "%s%s%s", list->text.length ? ", " : "", prefix, name);
}

static char *list_take(struct short_list *list)
{
    if (list->count > MAX_LISTED)
        text_printf(&list->text, " and %zu more", list->count - MAX_LISTED);
    return text_take(&list->text);
}

static bool has_selected_call(const struct tally *tally, const struct selection *selection)
{
    for (enum abi abi = 0; abi <= ABI_OTHER; abi++)
        FOR_EACH_CALL_NUMBER(number)
            if (tally->called.has[abi][call_column(number)] &&
                selection_syscall(selection, abi, number))
                return true;
    for (size_t i = 0; i < SUBCALLS; i++)
        if (tally->called.has_subcall[i] && selection->subcalls[i])
            return true;
    return false;
}

static bool has_event_for(const struct tally *tally, const struct selector *selector)
{
    const struct event_type *event;

    FOR_EACH_MAP_VALUE(event, &tally->events)
        if (selector_finds_recorded(selector, event))
            return true;
    return false;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct event_type *const *)a)->name,
                  (*(const struct event_type *const *)b)->name);
}

static char *list_contents(const struct tally *tally, bool lacks_calls)
{
    void **events = map_sorted(&tally->events, by_name);
    struct short_list list = {0};

    if (memchr(&tally->called, true, sizeof(tally->called)))
        list_add(&list, lacks_calls ? "other " : "", "syscalls");
    for (size_t i = 0; i < tally->events.count; i++) {
        const struct event_type *event = events[i];

        list_add(&list, "", event->name);
    }
    free(events);
    if (list.count == 0)
        list_add(&list, "", "no calls or events");
    return list_take(&list);
}

/* A list of syscalls is expected to name some that were not called, so they count as one. */
static void report_unrecorded(const struct tally *tally, const struct selection *selection,
                              const char *input)
{
    bool has_calls = has_selected_call(tally, selection);
    bool lacks_calls = false;
    struct short_list missing = {0};

    for (size_t i = 0; i < selection->count; i++) {
        const struct selector *selector = &selection->selectors[i];
        bool names_calls = selector->kind == SELECT_SYSCALLS;

        if (selector->implied || (names_calls ? has_calls : has_event_for(tally, selector)))
            continue;
        list_add(&missing, selector->negated ? "!" : "", selector->text);
        lacks_calls |= names_calls;
    }
    if (missing.count == 0)
        return;

    AUTO_FREE char *wanted = list_take(&missing);
    AUTO_FREE char *contents = list_contents(tally, lacks_calls);

    notice("%s has nothing for %s; it holds %s", strcmp(input, "-") ? input : "the recording",
           wanted, contents);
}

/* A live trace has no record of a request that -e leaves out, so there the source tells. */
static void report_overlooked_request(const struct tally *tally, const struct selection *selection)
{
    FOR_EACH_REQUEST_NUMBER(number)
        for (enum abi abi = 0; abi <= ABI_OTHER; abi++)
            if (tally->called.has[abi][call_column(number)] &&
                selection_overlooks_request(selection, number))
                return selection_mention_overlooked(number);
}

static void report_unrecorded_requests(const struct tally *tally, const struct selection *selection)
{
    bool uses_ring = false;

    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        FOR_EACH_CALL_NUMBER(number) {
            if (!tally->called.has[abi][call_column(number)])
                continue;
            if (is_request(number))
                return;
            uses_ring |= syscall_find(abi, number) && syscall_find(abi, number)->uses_ring;
        }
    }
    if (uses_ring && tally->may_lack_requests && selection_concerns_requests(selection))
        notice("the program uses io_uring, and the recording holds none of its requests: they take "
               "the bpf backend, and an -e that selects them");
}

/* Whether a source may have left out calls, which the tally then lacks. */
static bool judges_calls(const struct filter_options *options)
{
    return options->min_duration || options->failures_only || options->errnos.count ||
           options->path_count || options->peer_count;
}

/* Explains the items of -e that had nothing to show: not in the recording, or long out of use. */
static void report_idle_selectors(const struct tally *tally,
                                  const struct session_settings *settings)
{
    if (tally->was_stopped || settings->gives_no_advice)
        return;
    report_overlooked_request(tally, &settings->selection);
    if (settings->input_count) {
        report_unrecorded(tally, &settings->selection,
                          settings->input_count == 1 ? settings->inputs[0] : "-");
        report_unrecorded_requests(tally, &settings->selection);
    }
    if (settings->input_count || !judges_calls(&settings->filter))
        report_modern_siblings(tally, &settings->selection);
}

static void report_loss(const struct tally *tally, const struct session_settings *settings)
{
    if (!tally->lost)
        return;
    if (settings->input_count)
        notice("%" PRIu64 " events were lost while this was recorded", tally->lost);
    else if (settings->loss_is_grave || settings->lossless)
        notice("THIS TRACE IS INCOMPLETE: %" PRIu64 " calls were lost; --backend ptrace is slower, "
               "but never loses one",
               tally->lost);
    else
        notice("%" PRIu64 " events were lost because weft or its output fell behind; select fewer "
               "with -e, write to a file with -o, or raise -m or --queue-size",
               tally->lost);
}

static void report_missing_notes(const struct tally *tally, const struct session_settings *settings)
{
    if (settings->why && settings->input_count && !tally->has_notes && !tally->was_stopped)
        notice("this recording holds no notes for --why to show; 'trace record --why' makes them");
    if (!settings->filter.min_gap || !settings->input_count || tally->was_stopped ||
        settings->gives_no_advice)
        return;
    if (!tally->least_gap)
        notice("this recording holds no gaps; 'trace record --gaps TIME' keeps them");
    else if (tally->least_gap > settings->filter.min_gap)
        notice("this recording holds only the gaps of at least %g ms",
               (double)tally->least_gap / NS_PER_MS);
}

static void report_functions(const struct tally *tally, const struct session_settings *settings)
{
    if (settings->probes.calls && settings->input_count && !tally->has_functions &&
        !tally->was_stopped)
        notice("this recording holds no calls of functions; 'trace record --calls' keeps them");
    if (tally->hid_functions && !settings->filter.only_samples)
        notice("calls of functions are left out here; lines, JSON, -s, --plot and the pictures "
               "show them");
}

static void report_tool_stats(const struct session *session)
{
    for (size_t i = 0; i < session->sources.count; i++) {
        const struct source_stats *stats = &session->sources.list[i]->stats;

        notice("%s: %" PRIu64 " records, %" PRIu64 " lost; ring peak %" PRIu64 " of %" PRIu64
               " KiB",
               stats->name, stats->records, stats->lost, stats->ring_peak / 1024,
               stats->ring_bytes / 1024);
    }
    notice("output queue: peak %zu of %" PRIu64 " KiB", session->queue_peak / 1024,
           session->settings->queue_bytes / 1024);
}

void session_report(struct session *session, bool has_failed)
{
    if (!has_failed && session->has_run) {
        report_idle_selectors(&session->dispatch.tally, session->settings);
        report_missing_notes(&session->dispatch.tally, session->settings);
        report_functions(&session->dispatch.tally, session->settings);
    }
    aux_totals_report(&session->dispatch.tally.aux);
    report_loss(&session->dispatch.tally, session->settings);
    if (session->has_run && session->settings->tool_stats)
        report_tool_stats(session);
}
