/* The operands that items and decoded values give to a filter. */
#pragma once

#include "decode/value.h"
#include "filter/expression.h"
#include "model/view.h"

bool is_task_field(const char *name);
/* comm, common_pid or common_cpu, as the kernel's filters name them; or OPERAND_ABSENT. */
struct operand task_field(const char *name, const struct item *item);

/* Finds "statbuf.st_size" among `first` and its siblings. Also gives the outermost value. */
const struct value *value_find(const struct value *first, const char *path,
                               const struct value **outermost);

/* A text that the value does not hold is made in `memory`. */
struct operand operand_of_value(const struct value *value, struct arena *memory);
