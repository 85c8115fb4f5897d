/* Readable names for C++ and Rust symbols. */
#pragma once

#include <stdbool.h>

/*
 * The demangled name for the caller to free; or NULL if it is not mangled, or grows absurdly long.
 * With `parameters`, a C++ function has their types: "app::parse(char const*)".
 */
char *demangle(const char *name, bool parameters);
