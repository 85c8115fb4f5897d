#include "view/pictures.h"

#include <inttypes.h>
#include <stdlib.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "record/chunks.h"
#include "record/frames.h"
#include "view/flame.h"
#include "view/totals.h"

struct flame_sink {
    struct sink sink;
    struct writer *writer;
    enum flame_weight weight;
    bool folded;
    uint64_t events;
    struct flame flame;
    struct text name;
    size_t positions[FLAME_DEEPEST]; /* of the frames of one stack */
};

static struct flame_sink *flame_sink_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct flame_sink, sink);
}

static struct flame_node *descend(struct flame_sink *self, struct flame_node *node,
                                  enum flame_kind kind, const char *name)
{
    return flame_descend(&self->flame, node, kind, name, strlen(name));
}

/* Frames without a symbol merge by their file, since each address would make a tower of its own. */
static const char *name_of(struct flame_sink *self, const struct frame *frame)
{
    if (*frame->symbol || !*frame->dso)
        return frame->symbol;
    if (*frame->dso == '[')
        return frame->dso;
    self->name.length = 0;
    text_printf(&self->name, "[%s]", basename(frame->dso));
    return text_string(&self->name);
}

static struct flame_node *descend_stack(struct flame_sink *self, struct flame_node *node,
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

static void add_item(struct sink *sink, const struct item *item)
{
    struct flame_sink *self = flame_sink_of(sink);
    const struct call *call = item->call;
    char buffer[32];

    if (item->kind != ITEM_CALL_FINISHED && item->kind != ITEM_EVENT)
        return;

    struct flame_node *node = descend(self, &self->flame.root, FLAME_TASK, item->comm);
    const char *leaf = call ? syscall_name(call->enter->abi, call->enter->number,
                                           item->stream->session.machine, buffer)
                            : item->event_type->name;
    uint64_t time = 0;

    if (item_frames(item))
        node = descend_stack(self, node, item_frames(item));
    /* A call that is still blocked at the end has waited until then. */
    if (call && (call_is_timed(call) || call->detached))
        time =
            call->detached ? item->time - MIN(item->time, call->entry_time) : call_duration(call);
    self->events += !call;
    flame_count(descend(self, node, FLAME_LEAF, leaf), time);
}

static int write_graph(struct sink *sink, const struct stream *stream UNUSED,
                       struct error *error UNUSED)
{
    struct flame_sink *self = flame_sink_of(sink);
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

static void free_graph(struct sink *sink)
{
    flame_free(&flame_sink_of(sink)->flame);
    text_free(&flame_sink_of(sink)->name);
    free(sink);
}

struct sink *flame_sink_new(struct writer *writer, enum flame_weight weight, bool folded)
{
    struct flame_sink *self = xcalloc(1, sizeof(*self));

    self->sink = (struct sink){{0}, add_item, sink_goes_on, write_graph, free_graph};
    self->writer = writer;
    self->weight = weight;
    self->folded = folded;
    return &self->sink;
}
