/* Output files that are opened only once tracing can start, so that a refused run replaces none. */
#pragma once

#include "base/file.h"

struct late_outputs {
    struct late_output *items;
    size_t count;
};

/*
 * As file_open_output(). If the file can wait, the descriptor leads to /dev/null until
 * late_outputs_open(). `path` must last until then.
 */
int late_outputs_add(struct late_outputs *outputs, const char *path, enum existing_file existing,
                     mode_t mode, struct error *error);
int late_outputs_open(const struct late_outputs *outputs, struct error *error);
void late_outputs_free(struct late_outputs *outputs);
