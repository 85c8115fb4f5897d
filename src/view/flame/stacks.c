/* The view behind --flamegraph: an SVG, or a line for each stack. */
#include "view/registry.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "abi/table.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "model/functions.h"
#include "model/injected.h"
#include "record/chunks.h"
#include "record/frames.h"
#include "view/flame.h"
#include "view/totals.h"

enum flame_weight {
    FLAME_AUTOMATIC, /* by time, unless there are no calls */
    FLAME_BY_TIME,
    FLAME_BY_COUNT,
};

struct flame_settings {
    const char *path;
    enum flame_weight weight;
};

struct flame_view {
    struct view view;
    struct writer *writer;
    enum flame_weight weight;
    bool folded;
    uint64_t events;
    struct flame flame;
    struct text name;
    struct operation_marks inner;    /* the time that is drawn above each open call */
    size_t positions[FLAME_DEEPEST]; /* of the frames of one stack */
};

static struct flame_view *flame_view_of(struct view *view)
{
    return CONTAINER_OF(view, struct flame_view, view);
}

static struct flame_node *descend(struct flame_view *self, struct flame_node *node,
                                  enum flame_kind kind, const char *name)
{
    return flame_descend(&self->flame, node, kind, name, strlen(name));
}

/* Frames without a symbol merge by their file, since each address would make a tower of its own. */
static const char *name_of(struct flame_view *self, const struct frame *frame)
{
    self->name.length = 0;
    /* Python's names do not say which module they are in. */
    if (frame->flags & FRAME_INTERPRETED) {
        text_printf(&self->name, "%s (%s)", frame->symbol, basename(frame->file));
        return text_string(&self->name);
    }
    if (*frame->symbol || !*frame->dso)
        return frame->symbol;
    if (*frame->dso == '[')
        return frame->dso;
    text_printf(&self->name, "[%s]", basename(frame->dso));
    return text_string(&self->name);
}

static struct flame_node *descend_stack(struct flame_view *self, struct flame_node *node,
                                        const struct chunk *frames)
{
    size_t count = 0;
    struct frame frame;

    for (size_t next = 0; count < FLAME_DEEPEST; count++) {
        self->positions[count] = next;
        if (!frame_next(frames, &next, &frame))
            break;
    }
    if (frames->status == CHUNK_CUT)
        node = descend(self, node, FLAME_TASK, "[truncated]");
    while (count-- > 0 && frame_next(frames, &self->positions[count], &frame))
        node = descend(self, node, frame.flags & FRAME_KERNEL ? FLAME_KERNEL : FLAME_USER,
                       name_of(self, &frame));
    return node;
}

static enum flame_kind kind_of_function(const struct operation *call)
{
    return call->enter->header.flags & CALL_IN_KERNEL ? FLAME_KERNEL : FLAME_USER;
}

/* The callchain of the outermost call, if it has one, and then the calls themselves. */
static struct flame_node *descend_callers(struct flame_view *self, struct flame_node *node,
                                          const struct item *item, const struct operation *call)
{
    const struct operation *caller = call && call->depth ? operation_caller(call) : NULL;
    const struct chunk *frames = !call || call == item->operation
                                     ? item_frames(item)
                                     : record_find_chunk(&call->enter->header, CHUNK_FRAMES);
    char buffer[32];

    if (!caller)
        return frames ? descend_stack(self, node, frames) : node;
    node = descend_callers(self, node, item, caller);
    if (caller->function)
        return descend(self, node, kind_of_function(caller), caller->function->name);
    return descend(self, node, FLAME_LEAF,
                   syscall_name(caller->enter->abi, caller->enter->number,
                                item->stream->session.machine, buffer));
}

/* Takes from a call's time what is drawn above it already. */
static uint64_t time_left(struct flame_view *self, const struct operation *call, uint64_t time)
{
    const struct operation *caller = call->depth ? operation_caller(call) : NULL;
    uint64_t inner = operation_marks_take(&self->inner, call->id);

    if (caller)
        operation_marks_set(&self->inner, caller->id,
                            operation_marks_take(&self->inner, caller->id) + MAX(time, inner));
    return time - MIN(inner, time);
}

static void add_item(struct view *view, const struct item *item)
{
    struct flame_view *self = flame_view_of(view);
    const struct operation *call = item->operation;
    char buffer[32];

    if (item->kind == ITEM_LOST)
        self->flame.lost += RECORD_AS(lost, item->record)->count;
    if (item->kind != ITEM_FINISHED && item->kind != ITEM_EVENT)
        return;

    struct flame_node *node = descend(self, &self->flame.root, FLAME_TASK, item->comm);
    const char *leaf = !item->event_type ? syscall_name(call->enter->abi, call->enter->number,
                                                        item->stream->session.machine, buffer)
                                         : item->event_type->name;
    uint64_t time = 0;

    node = descend_callers(self, node, item, call);
    /* A call that is still blocked at the end has waited until then. */
    if (call && (operation_is_timed(call) || call->detached))
        time = call->detached ? item->time - MIN(item->time, call->entry_time)
                              : operation_duration(call);
    self->events += !call;
    node = descend(self, node, call && call->function ? kind_of_function(call) : FLAME_LEAF, leaf);
    if (call && operation_injected(call))
        node = descend(self, node, FLAME_LEAF,
                       operation_injected(call) == INJECTED_DELAY ? "(DELAYED)" : "(INJECTED)");
    flame_count(node, call ? time_left(self, call, time) : 0);
}

static int write_graph(struct view *view, const struct stream *stream UNUSED,
                       struct error *error UNUSED)
{
    struct flame_view *self = flame_view_of(view);
    bool by_time = self->weight ? self->weight == FLAME_BY_TIME : self->flame.root.time > 0;

    flame_sort(&self->flame.root);
    (self->folded ? flame_add_folded : flame_add_svg)(writer_text(self->writer), &self->flame,
                                                      by_time);
    if (by_time && self->events)
        notice("the flame graph is by time, so it leaves out %" PRIu64 " events, which take none; "
               "--flamegraph-weight count shows them",
               self->events);
    if (self->flame.is_full)
        notice("the flame graph holds %d frames, %d deep, and further stacks end early; "
               "select less with -e or --max-stack",
               FLAME_MAX_NODES, FLAME_DEEPEST);
    return 0;
}

static void free_graph(struct view *view)
{
    flame_free(&flame_view_of(view)->flame);
    text_free(&flame_view_of(view)->name);
    operation_marks_free(&flame_view_of(view)->inner);
    free(view);
}

static struct view *open_graph(const void *options, const struct view_context *context,
                               UNUSED struct error *error)
{
    const struct flame_settings *settings = options;
    struct flame_view *self = xcalloc(1, sizeof(*self));

    self->view = (struct view){.accept = add_item, .finish = write_graph, .free = free_graph};
    self->view.takes_functions = true;
    self->writer = context->output;
    self->weight = settings->weight;
    self->folded = ends_with(settings->path, ".folded");
    return &self->view;
}

static int request_graph(const void *options, struct view_request *request, struct error *error)
{
    const struct flame_settings *settings = options;

    if (settings->weight && !settings->path)
        return error_set(error, EINVAL, "--flamegraph-weight needs --flamegraph FILE");
    if (settings->path)
        *request =
            (struct view_request){"--flamegraph", settings->path, .lines = LINES_ONLY_TO_FILE,
                                  .needs_stacks = true, .needs_roots = true};
    return 0;
}

static const struct option_spec rows[] = {
    {0, "flamegraph", "FILE", "write an SVG flame graph; FILE.folded gets folded stacks",
     OPTION_STRING, .offset = offsetof(struct flame_settings, path)},
    {0, "flamegraph-weight", "time|count", "what a frame's width stands for", OPTION_CHOICE,
     offsetof(struct flame_settings, weight), .min = FLAME_BY_TIME},
};

const struct view_type flame_view_type = {OPTION_GROUP_OF(struct flame_settings, "Pictures", rows),
                                          request_graph, open_graph};
