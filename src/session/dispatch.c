#include "session/dispatch.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "model/model.h"

static struct dispatch *dispatch_of(struct view *view)
{
    return CONTAINER_OF(view, struct dispatch, view);
}

static NOINLINE void pass_rare_item(struct dispatch *dispatch, const struct item *item)
{
    enum filter_outcome outcome = filter_judge(dispatch->filter, item);
    struct item passed = *item;

    /* script and report take no context, and so give no totals of AUX notices. */
    if (outcome != FILTER_DROPS || item->kind != ITEM_CONTEXT)
        tally_add(&dispatch->tally, item);
    passed.is_hidden = outcome == FILTER_HIDES || outcome == FILTER_MUTES;
    if (passed.is_hidden && (item->kind != ITEM_TASK || outcome == FILTER_MUTES))
        passed.kind = ITEM_CONTEXT;
    for (size_t i = 0; i < dispatch->count && outcome != FILTER_DROPS; i++)
        if (passed.kind != ITEM_CONTEXT || dispatch->views[i]->takes_context)
            dispatch->views[i]->accept(dispatch->views[i], &passed);
}

static void pass_caller(struct dispatch *dispatch, const struct item *callee)
{
    const struct operation *syscall = task_syscall(callee->task);
    struct item item = *callee;

    if (!syscall || syscall->id > callee->operation->id ||
        syscall->enter->header.flags & (ENTER_HIDDEN | ENTER_UNSEEN) ||
        !filter_pass_caller(dispatch->filter, syscall))
        return;
    item.kind = ITEM_ENTERED;
    item.record = &syscall->enter->header;
    item.operation = syscall;
    item.event_type = NULL;
    for (size_t i = 0; i < dispatch->count; i++)
        dispatch->views[i]->accept(dispatch->views[i], &item);
}

static NOINLINE void pass_function(struct dispatch *dispatch, const struct item *item)
{
    tally_add(&dispatch->tally, item);
    if (!filter_judge_operation(dispatch->filter, item))
        return;
    pass_caller(dispatch, item);
    for (size_t i = 0; i < dispatch->count; i++) {
        dispatch->tally.hid_functions |= !dispatch->views[i]->takes_functions;
        if (dispatch->views[i]->takes_functions)
            dispatch->views[i]->accept(dispatch->views[i], item);
    }
}

static void pass_item(struct view *view, const struct item *item)
{
    struct dispatch *dispatch = dispatch_of(view);

    if (UNLIKELY(item->time >= dispatch->filter->release_at))
        filter_release_blocked(dispatch->filter, item->time, view);
    if (item->kind != ITEM_ENTERED && item->kind != ITEM_FINISHED)
        return pass_rare_item(dispatch, item);
    if (UNLIKELY(item->event_type != NULL))
        return pass_function(dispatch, item);
    if (item->kind == ITEM_FINISHED)
        tally_add_call(&dispatch->tally, item->operation->enter);
    if (filter_keeps_operation(dispatch->filter, item))
        for (size_t i = 0; i < dispatch->count; i++)
            dispatch->views[i]->accept(dispatch->views[i], item);
}

static void pass_item_with_notes(struct view *view, const struct item *item)
{
    struct dispatch *dispatch = dispatch_of(view);
    struct item noted = *item;

    if (item->kind != ITEM_FINISHED || item->event_type)
        return pass_item(view, item);
    if (item->time >= dispatch->filter->release_at)
        filter_release_blocked(dispatch->filter, item->time, view);
    tally_add_call(&dispatch->tally, item->operation->enter);
    dispatch->tally.has_notes |= record_find_chunk(item->record, CHUNK_NOTE) != NULL;
    if (dispatch->why)
        why_examine(dispatch->why, &noted);
    if (!filter_keeps_operation(dispatch->filter, &noted))
        return;
    if (dispatch->why)
        why_explain(dispatch->why, &noted);
    for (size_t i = 0; i < dispatch->count; i++)
        dispatch->views[i]->accept(dispatch->views[i], &noted);
}

static bool tick(struct view *view, uint64_t now)
{
    struct dispatch *dispatch = dispatch_of(view);

    if (now >= dispatch->filter->release_at)
        filter_release_blocked(dispatch->filter, now, view);

    bool wants_more = !filter_is_spent(dispatch->filter);

    for (size_t i = 0; i < dispatch->count; i++) {
        if (dispatch->views[i]->tick)
            wants_more &= dispatch->views[i]->tick(dispatch->views[i], now);
        view->wants.totals_suffice &= dispatch->views[i]->wants.totals_suffice;
    }
    return wants_more;
}

static int finish(struct view *view, const struct stream *stream, struct error *error)
{
    struct dispatch *dispatch = dispatch_of(view);
    struct error later;
    int result = 0;

    for (size_t i = 0; i < dispatch->count; i++) {
        struct view *each = dispatch->views[i];
        int finished = each->finish ? each->finish(each, stream, result ? &later : error) : 0;

        result = result ?: finished;
    }
    return result ?: filter_finish(dispatch->filter, error);
}

void dispatch_add(struct dispatch *dispatch, struct view *view)
{
    struct capture_wants *wants = &dispatch->view.wants;

    *wants = dispatch->count ? capture_wants_join(wants, &view->wants) : view->wants;
    *ARRAY_PUSH(dispatch->views, dispatch->count) = view;
}

void dispatch_prepare(struct dispatch *dispatch)
{
    dispatch->view = (struct view){dispatch->view.wants, pass_item, tick, .finish = finish};
    filter_add_wants(dispatch->filter, &dispatch->view.wants);
    if (!dispatch->why_level)
        return;
    dispatch->view.accept = pass_item_with_notes;
    dispatch->view.wants.why = (uint8_t)dispatch->why_level;
    dispatch->view.wants.totals_suffice = dispatch->view.wants.bare_polls = false;
    dispatch->view.wants.paths = dispatch->view.wants.memory = true;
    dispatch->view.wants.descriptors = true;
}

static void pass_through_members(struct view *view, const struct item *item)
{
    member_watch_accept(dispatch_of(view)->members, item);
}

void dispatch_watch_members(struct dispatch *dispatch, const struct member_options *options)
{
    dispatch->members = member_watch_new(options, &dispatch->view, dispatch->view.accept);
    dispatch->view.accept = pass_through_members;
}

void dispatch_free_views(struct dispatch *dispatch)
{
    member_watch_free(dispatch->members);
    for (size_t i = 0; i < dispatch->count; i++)
        dispatch->views[i]->free(dispatch->views[i]);
    free(dispatch->views);
    why_free(dispatch->why);
}
