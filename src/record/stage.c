#include "record/stage.h"

#include <stdlib.h>

static struct stage *next_of(struct stage *stage)
{
    return CONTAINER_OF(stage, struct relay, stage)->next;
}

bool relay_tick(struct stage *stage, uint64_t now)
{
    return next_of(stage)->tick(next_of(stage), now);
}

int relay_finish(struct stage *stage, struct error *error)
{
    return next_of(stage)->finish(next_of(stage), error);
}

void relay_free(struct stage *stage)
{
    next_of(stage)->free(next_of(stage));
    free(stage);
}
