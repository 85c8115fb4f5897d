/* Paths as text: nothing is looked up. */
#pragma once

#include "base/text.h"

/*
 * Appends the components of `name` to an absolute path, or to an empty text for the root. Drops
 * "." and repeated slashes, and takes ".." as the parent. Only the root ends in a slash.
 */
void path_append(struct text *path, const char *name, size_t length);
