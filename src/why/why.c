#include "why/why.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "why/inquiry.h"

struct why {
    struct inquiry inquiry;
};

void inquiry_note(struct inquiry *inquiry, enum note_kind kind, enum note_source source,
                  const uint64_t *numbers, size_t count, const char *const *texts)
{
    SCOPED(text_free) struct text data = {0};

    text_add_bytes(&data, numbers, count * sizeof(*numbers));
    for (; texts && *texts; texts++)
        text_add_bytes(&data, *texts, strlen(*texts) + 1);
    if (!inquiry->exit.length)
        record_copy(&inquiry->exit, &inquiry->call->exit->header);
    record_add_chunk(&inquiry->exit,
                     (struct chunk){CHUNK_NOTE, (uint8_t)source, CHUNK_COMPLETE, (uint8_t)kind,
                                    (uint32_t)data.length, count},
                     data.data);
}

void why_explain(struct why *why, struct item *item)
{
    struct inquiry *inquiry = &why->inquiry;

    if (!item->operation->exit)
        return;
    inquiry->item = item;
    inquiry->call = item->operation;
    inquiry->error = syscall_error(item->operation->exit->result);
    inquiry->exit.length = 0;
    if (inquiry->exit.length)
        item_replace_exit(item, record_in(&inquiry->exit));
}

struct why *why_new(void)
{
    return xcalloc(1, sizeof(struct why));
}

void why_free(struct why *why)
{
    if (why)
        text_free(&why->inquiry.exit);
    free(why);
}
