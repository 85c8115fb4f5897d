#include "record/wants.h"

#include "base/util.h"

struct capture_wants capture_wants_join(const struct capture_wants *a,
                                        const struct capture_wants *b)
{
    return (struct capture_wants){
        .paths = a->paths || b->paths,
        .memory = a->memory || b->memory,
        .descriptors = a->descriptors || b->descriptors,
        .bare_results =
            (a->bare_results || !a->descriptors) && (b->bare_results || !b->descriptors),
        .bare_polls = a->bare_polls && b->bare_polls,
        .working_directory = a->working_directory || b->working_directory,
        .file_identities = a->file_identities || b->file_identities,
        .open_files = a->open_files || b->open_files,
        .verbose = a->verbose || b->verbose,
        .whole_arguments = a->whole_arguments || b->whole_arguments,
        .context = a->context || b->context,
        .nested_ids = a->nested_ids || b->nested_ids,
        .processes = a->processes || b->processes,
        .system_time = a->system_time || b->system_time,
        .ip = a->ip || b->ip,
        .signals = a->signals || b->signals,
        .ignored_signals = a->ignored_signals || b->ignored_signals,
        .totals_suffice = a->totals_suffice && b->totals_suffice,
        .recording = a->recording || b->recording,
        .why = MAX(a->why, b->why),
        .inspects = a->inspects | b->inspects,
        .string_limit = MAX(a->string_limit, b->string_limit),
        .array_limit = MAX(a->array_limit, b->array_limit),
    };
}
