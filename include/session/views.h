/* The registered views of one `weft trace`: which were asked for, and opening them. */
#pragma once

#include "session/session.h"
#include "view/registry.h"

#define NAME_AFTER_BAR(name) "|" #name
/* As an OPTION_CHOICE takes them. */
#define LINE_FORMAT_NAMES (&FOR_EACH_LINE_FORMAT(NAME_AFTER_BAR)[1])

#define VIEW_INDEX(name) VIEW_INDEX_##name,
enum {
    FOR_EACH_VIEW_TYPE(VIEW_INDEX) VIEW_TYPES
};

struct view_choice {
    int format;         /* a place in LINE_FORMAT_NAMES */
    const char *output; /* -o; or NULL */
    void *settings[VIEW_TYPES];
    struct view_request requests[VIEW_TYPES];
};

/* Zeroes it, and makes each view's settings. */
void view_choice_init(struct view_choice *choice);
void view_choice_free(struct view_choice *choice);

/* Checks the options, and adds the events and stacks that they need. Before session_open(). */
int view_choice_settle(struct view_choice *choice, struct session_settings *settings,
                       struct error *error);

/* Whether the lines are shown, once it is settled. */
bool view_choice_has_lines(const struct view_choice *choice);

/* Adds the line format and the other views to the session. */
int view_choice_open(const struct view_choice *choice, struct session *session,
                     struct writer *output, const struct line_options *lines, struct error *error);
