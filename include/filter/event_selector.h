/* Finds the item of -e, or the switch, that a type of event answers to. */
#pragma once

#include "model/view.h"
#include "selection/selection.h"

/* Or NULL. Of several it is the last, and one that only switches comes after all others. */
const struct selector *event_selector_find(const struct selection *selection,
                                           const struct event_type *type, bool replay);

bool selector_finds_recorded(const struct selector *selector, const struct event_type *type);

/* `wanted` is the value of --switch-on or --switch-off, or NULL. */
bool event_is_switch(const char *wanted, const struct event_type *type, bool replay);
