/* The checks of `weft doctor`. Each traces only weft or a child of its own, and leaves nothing. */
#pragma once

#include <stdbool.h>

/* Prints what each check finds. Returns whether any backend works. */
bool feature_checks_print(void);
