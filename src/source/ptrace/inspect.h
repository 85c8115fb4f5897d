/* What /proc says of a stopped task, for the options of strace that show it. */
#pragma once

#include "base/text.h"

/* Adds each CHUNK_INSPECTION of these kinds that applies to a record which is otherwise whole. */
void inspect_task(struct text *record, unsigned kinds);
