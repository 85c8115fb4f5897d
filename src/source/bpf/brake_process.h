/* The process that seizes, holds and releases threads: see brake.h. */
#pragma once

#include "source/bpf/loader.h"

/* Returns its pid, or a negative errno. It exits once the other end of `channel` is closed. */
pid_t brake_process_start(const struct loaded_programs *programs,
                          const struct source_config *config, int channel);
