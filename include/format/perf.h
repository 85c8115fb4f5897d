/* Values and frames as the default format formats them. All of it is safe for a terminal. */
#pragma once

#include "base/escape.h"
#include "decode/event.h"
#include "format/options.h"
#include "record/chunks.h"

/* Zeroed is the default. */
struct perf_style {
    bool show_zeros;
    bool show_prefix;
    bool own_names; /* those of fields and constants are weft's own, and need no escapes */
} __attribute__((aligned(4))); /* so that it travels as one word */

/* Which of a call's arguments to show. */
enum perf_part {
    PERF_ALL,
    PERF_INPUTS,
    PERF_OUTPUTS, /* and the first one, so that the line can be read alone */
};

static inline void perf_add_name(struct text *text, const char *name, struct perf_style style)
{
    if (style.own_names)
        text_add_word(text, name);
    else
        escape_plain(text, name, strlen(name));
}

void perf_add_value(struct text *text, const struct value *value, struct perf_style style);

/* Whether one of the arguments from `first` on is shown in this part of a call. */
bool perf_shows_field(const struct value *value, const struct value *first, enum perf_part part,
                      struct perf_style style);
/* "size" for "st_size": some structs read well without the prefix that all their fields share. */
const char *perf_member_name(const char *name, struct perf_style style);
/* Whether an abbreviated struct leaves a member out. */
bool perf_is_detail(const char *name);

/* "dfd: CWD, filename: /etc/motd", from `first` on: a call's arguments or an event's fields. */
void perf_add_fields(struct text *text, const struct value *first, enum perf_part part,
                     struct perf_style style);

/* "code: USER, pid: 500, uid: 0": a struct's fields from `first` on, zeros too. */
void perf_add_members(struct text *text, const struct value *first, struct perf_style style);

/* "<unreadable 0x2000>" after the dots of a value that ends there. */
void perf_add_unreadable(struct text *text, const struct value *cut);

/* A struct between braces, or an array between brackets. */
void perf_add_children(struct text *text, const struct value *parent, struct perf_style style);

/* "icmp_rcv+0x1b", or else "/usr/bin/ls+0x4f10", or else the address. */
void perf_add_location(struct text *text, const struct frame *frame);

/* "main (/usr/bin/ls) ls.c:12", without a newline. */
void perf_add_frame(struct text *text, const struct frame *frame);

/* An indented line for each frame of a CHUNK_FRAMES, which may be NULL, and one if it was cut. */
void perf_add_frames(struct text *text, const struct chunk *frames);

/* "majfault [main+0x1] => /usr/bin/ls@0x1f00 (d.)", from a page fault's decoded fields. */
void perf_add_fault(struct text *text, const char *name, const struct value *fields,
                    bool in_kernel);

/* "probe:icmp_rcv(len: 64)" for any ITEM_EVENT or ITEM_AUX. */
void perf_add_event(struct text *text, struct event_decoder *decoder, const struct item *item,
                    const struct line_options *options);
