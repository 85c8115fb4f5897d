/* Tells a user what is wrong with a filter on syscalls. */
#pragma once

#include "filter/expression.h"
#include "selection/selection.h"

/* Checks a filter's names against the calls that it is bound to. */
int check_syscall_filter(const struct expression *expression, const struct selection *selection,
                         struct error *error);
/* Adds a line with the arguments of each of those calls. */
void list_filter_arguments(const char *filter, const struct selection *selection,
                           struct error *error);
