/* Recovers the inputs of an execve that could not be read at entry, from the new program's stack.
 */
#pragma once

#include "model/model.h"

/* As `refine` in struct source. `buffer` holds what it gives. */
const struct record *exec_inputs_recover(struct text *buffer, struct model *model,
                                         const struct record *record);
