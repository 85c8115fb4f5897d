/* Matches the names that users write against those of symbols and DIEs. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

bool name_is_glob(const char *wanted);

/* The length of a symbol's name without what the compiler added: ".isra.0", ".cold". */
size_t name_base_length(const char *symbol);

/* A C++ or Rust symbol's name in the source, without parameters; any other symbol as it is. */
const char *name_demangled(struct arena *arena, const char *symbol);

/* The function's own name in "ns::type::name<int>(char)", and its length. */
const char *name_last_part(const char *name, size_t *length);

/* "f" matches f, f.isra.0 and the C++ function ns::f(int), but f.cold only by that name. */
bool name_matches_symbol(const char *wanted, const char *symbol);
bool name_matches_die(const char *wanted, Dwarf_Die *die);

/* Globs joined by !, &, | and parentheses. Returns 1, 0, or a negative errno for bad syntax. */
int name_filter_matches(const char *filter, const char *name, struct error *error);
/* The same for something with two names: each glob may match either. */
int name_filter_matches_either(const char *filter, const char *name, const char *alias,
                               struct error *error);
