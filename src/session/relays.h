/* Finds the processes that pass on what is written to a descriptor. */
#pragma once

#include "base/parse.h"

/* Adds their pids, nearest first. Never adds this process, or `command`. */
void relays_find(int fd, uint32_t command, struct id_list *relays);
