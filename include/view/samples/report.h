/* Ranks the events of a recording, as `perf report --stdio` does. */
#pragma once

#include "base/writer.h"
#include "model/view.h"

enum sort_key {
    SORT_COMM,
    SORT_PID,
    SORT_CPU,
    SORT_TRACE,
    SORT_DSO,
    SORT_SYMBOL,
    SORT_SOURCE_LINE,
    SORT_KEY_COUNT,
};

struct sort_keys {
    enum sort_key keys[SORT_KEY_COUNT];
    size_t count; /* 0 leaves it to each event */
};

enum chain_order {
    ORDER_USUAL, /* as ORDER_CALLER with children, else as ORDER_CALLEE */
    ORDER_CALLER,
    ORDER_CALLEE,
};

struct report_options {
    struct sort_keys sort;
    enum chain_order order;
    bool show_counts, show_children, hide_trees, quiet;
    double min_row, min_branch; /* percent */
    uint64_t max_frames;
};

/* "comm,dso,symbol". */
int report_choose_keys(struct sort_keys *sort, const char *list, struct error *error);

struct view *report_view_new(struct writer *writer, const struct report_options *options);
