/* Names the cgroups of a live trace, whose records have only their ids. */
#pragma once

#include "model/model.h"
#include "proc/cgroups.h"

struct cgroup_namer {
    struct model *model;
    struct cgroup_mount mount;
    int mount_fd;
    uint64_t latest, time;
    struct map nameless; /* ids that were looked for in vain; the values mean nothing */
    struct text buffer;
};

void cgroup_namer_init(struct cgroup_namer *namer, struct model *model);
void cgroup_namer_destroy(struct cgroup_namer *namer);

/* Applies a RECORD_CGROUP if the model does not know the cgroup of the record that comes next. */
void cgroup_namer_prepare(struct cgroup_namer *namer, const struct record *record);
