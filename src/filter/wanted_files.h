/* The files that -P names, and whether a path or a descriptor is one of them. */
#pragma once

#include "base/text.h"
#include "filter/expression.h"
#include "filter/filter.h"
#include "record/descriptor.h"

struct path_text {
    const char *text;
    size_t length;
};

/* A descriptor, as a record has it. */
struct named_descriptor {
    const struct descriptor_info *info; /* NULL if it was not named */
    struct path_text path;              /* empty unless it is whole */
    struct path_text head;              /* a CHUNK_PATH_HEAD; or empty */
    uint32_t tid;
};

struct wanted_files;

/* `is_local` says that the calls were made on this machine, so its files can be looked at. */
struct wanted_files *wanted_files_new(const struct filter_options *options, bool is_local);
void wanted_files_free(struct wanted_files *files);

/* `directory` is where a relative `name` starts; NULL for a working directory that is unknown. */
enum filter_verdict wanted_files_judge_path(struct wanted_files *files,
                                            const struct named_descriptor *directory,
                                            struct path_text name);
/* Both give VERDICT_PENDING for a file too deep for anyone to tell which dirs it is in. */
enum filter_verdict wanted_files_judge_open(struct wanted_files *files,
                                            const struct named_descriptor *file);

/* Makes a file wanted under any name. Being seen at a path that -P names does the same. */
void wanted_files_add(struct wanted_files *files, const struct descriptor_info *info);
