/* The members that --fields names. */
#pragma once

#include "base/name_list.h"
#include "tracefs/probe/spec.h"
#include "tracefs/probe/type.h"

/* Adds "NAME=PATH[:TYPE]" for each item of the list, with the path from the record. */
int members_expand(const struct type *record, const char *list, struct name_list *members,
                   struct error *error);

/* Gives a spec its arguments: the pointer named `object`, and then those members through it. */
int members_as_arguments(const struct name_list *members, const char *object,
                         struct probe_spec *spec, struct error *error);
