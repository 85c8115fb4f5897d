/* Tables of options. The parser, --help and the completions read the same one. */
#pragma once

#include "base/error.h"

enum option_type {
    OPTION_FLAG,         /* bool; also takes --no-NAME */
    OPTION_COUNT,        /* unsigned: how often it was given */
    OPTION_STRING,       /* const char *, into argv */
    OPTION_NAME,         /* the same, without white space around it */
    OPTION_NUMBER,       /* uint64_t from `min` to `max` */
    OPTION_SIZE,         /* the same, in bytes */
    OPTION_FREQUENCY,    /* the same, in hertz */
    OPTION_MILLISECONDS, /* uint64_t, in nanoseconds; a bare number is milliseconds */
    OPTION_CHOICE,       /* an enum: the word's place in `value`, "a|b|c", plus `min` */
    OPTION_CONSTANT,     /* an enum, which is set to `min` */
    OPTION_REGISTERED,   /* const char *: one of the names that `registry` gives */
    OPTION_CALLBACK,     /* `parse` gets the address at `offset` */
};

struct option_spec {
    char letter;       /* or 0 */
    const char *name;  /* or NULL */
    const char *value; /* its name in --help; NULL if there is none, "[X]" if it is optional */
    const char *help;  /* NULL hides the row: an alias of the row before */
    enum option_type type;
    size_t offset; /* in the group's settings */
    uint64_t min, max;
    int (*parse)(void *setting, const char *value, struct error *error);
    const char *(*registry)(size_t index); /* each name in turn, and then NULL */
};

struct option_group {
    const char *title;
    const struct option_spec *options;
    size_t count;
    size_t own_size; /* if not 0, of settings that the command only has a pointer to */
};

#define OPTION_GROUP(title, rows)        \
    {                                    \
        title, rows, ARRAY_SIZE(rows), 0 \
    }
#define OPTION_GROUP_OF(type, title, rows)          \
    {                                               \
        title, rows, ARRAY_SIZE(rows), sizeof(type) \
    }
