/* What -e can name on this machine. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Prints a kind such as "pmu", a %class, or what a glob or a part of a name matches. */
int listing_print(const char *word, bool verbose, struct error *error);
