/* Recovers the inputs of an execve that could not be read at entry, from the new program's stack.
 */
#pragma once

#include "record/stage.h"

/* Turns each struct exec_remains into the chunks that its enter lacks. Owns `next`. */
struct stage *exec_inputs_new(struct stage *next);
