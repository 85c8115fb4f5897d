/* Decides which calls a line-by-line format shows in two parts. */
#pragma once

#include "model/sink.h"

/*
 * Passes on ITEM_CALL_ENTERED, and marks the call `announced`, only when another line comes before
 * the call's return, or it is still blocked after 100 ms. Of ITEM_TASK, only TASK_EXITED and an
 * exec that changes the thread's id count as lines. Owns `next`.
 */
struct sink *interleave_new(struct sink *next);
