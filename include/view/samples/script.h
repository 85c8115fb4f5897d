/* A line for each event, and one for each of its frames, as `perf script` prints them. */
#pragma once

#include "base/writer.h"
#include "model/view.h"

enum event_class {
    CLASS_TRACE,
    CLASS_SOFTWARE,
    CLASS_HARDWARE,
    CLASS_COUNT,
};

/* Bits for the fields of -F. Zeroed gives the default fields. */
struct field_choice {
    bool is_whole_list;
    unsigned added, removed;
};

struct script_options {
    struct field_choice fields[CLASS_COUNT];
    bool nanoseconds, relative_time, hide_callchains, show_lost;
    uint64_t max_frames;
};

/* Takes one -F: "comm,tid", "+pid,-cpu" or "trace:time,trace". */
int script_choose_fields(struct script_options *options, const char *list, struct error *error);

/* Whether each event's ip, and whether source lines, must be resolved. */
bool script_shows_ips(const struct script_options *options);
bool script_shows_source_lines(const struct script_options *options);

struct view *script_view_new(struct writer *writer, const struct script_options *options);
