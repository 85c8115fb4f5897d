/* -e and --filter alone, for the commands in which -F does not mean page faults. */
#pragma once

#include "cli/command.h"

/* Sets a struct selection. */
extern const struct option_group event_list_options;
