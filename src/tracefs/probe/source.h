/* Source files, for --line and for ;PATTERN. */
#pragma once

#include "tracefs/probe/places.h"

/* Zeroed is closed. */
struct source_file {
    char *path;
    char *text;
    size_t length;
    char **lines; /* without their ends; the first is line 1 */
    size_t count;
    int failure; /* the errno of a file that was there, but could not be read */
};

/* Finds the file that a place's line is in. */
int source_file_open(struct source_file *source, const struct target *target,
                     const struct probe_place *place, struct error *error);
/* Fails if a line that has code is past the end. */
int source_file_check_line(const struct source_file *source, size_t line, struct error *error);
void source_file_close(struct source_file *source);

/* Whether a whole line matches a glob, with white space left out of both. */
bool source_line_matches(const struct source_file *source, int line, const char *pattern);
