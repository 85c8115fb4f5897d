/* Commands and their option tables. The parser, --help and the completions read the same table. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

enum option_type {
    OPTION_FLAG,         /* bool; also takes --no-NAME */
    OPTION_COUNT,        /* unsigned: how often it was given */
    OPTION_STRING,       /* const char *, into argv */
    OPTION_NAME,         /* the same, without white space around it */
    OPTION_NUMBER,       /* uint64_t from `least` to `most` */
    OPTION_SIZE,         /* the same, in bytes */
    OPTION_FREQUENCY,    /* the same, in hertz */
    OPTION_MILLISECONDS, /* uint64_t, in nanoseconds; a bare number is milliseconds */
    OPTION_CHOICE,       /* an enum: the word's place in `value`, "a|b|c", plus `least` */
    OPTION_REGISTERED,   /* const char *: one of the names that `registry` gives */
    OPTION_CALLBACK,     /* `parse` gets the address at `offset` */
};

struct option_spec {
    char letter;       /* or 0 */
    const char *name;  /* or NULL */
    const char *value; /* its name in --help; NULL if there is none, "[X]" if it is optional */
    const char *help;  /* NULL hides the row: another spelling of the row before */
    enum option_type type;
    size_t offset; /* in the group's settings */
    uint64_t least, most;
    int (*parse)(void *setting, const char *value, struct error *error);
    const char *(*registry)(size_t index); /* each name in turn, and then NULL */
};

enum {
    OPTION_VALUE_SIZE = 256
};

/* The option's `value`; or, in `buffer`, its registry's names as "a|b|c". */
const char *option_value(const struct option_spec *spec, char buffer[OPTION_VALUE_SIZE]);

struct option_group {
    const char *title;
    const struct option_spec *options;
    size_t count;
};

#define OPTION_GROUP(title, rows)     \
    {                                 \
        title, rows, ARRAY_SIZE(rows) \
    }

struct option_use {
    const struct option_group *group;
    size_t offset; /* of the group's settings in the command's */
};

struct command {
    const char *name;
    const char *summary;
    const char *usage;               /* lines, each without the command's name */
    const struct option_use *groups; /* ends with a zeroed entry */
    const char *unsupported;         /* "--inject -b": refused by name, not as unknown */
    const char *other_options;       /* advice for whoever brings another tool's habits */
    const char *other_letters;       /* that take no value there: a bad one gets the advice too */
    bool runs_program;               /* its own failures exit with 125 */
    int (*run)(int argc, char **argv);
};

/*
 * Parses argv[1...] into `settings`, up to the first word that is not an option.
 * Returns those remaining words; or NULL, with the exit status, after printing help or an error.
 */
char **command_parse(const struct command *command, void *settings, int argc, char **argv,
                     int *status);

void command_print_help(const struct command *command, FILE *stream);

/* Each prints the error and returns the exit status. */
int command_fail(const struct command *command, const struct error *error);
int command_fail_usage(const struct command *command, const struct error *error);

extern const struct command trace_command, probe_command, list_command, record_command,
    script_command, report_command, stat_command, strace_command, doctor_command, help_command,
    version_command;

/* It is part of trace, and so not among all_commands. */
extern const struct command trace_record_command;

/* Every command, then NULL. */
extern const struct command *const all_commands[];

const struct command *command_find(const char *name, struct error *error);

/* The command that the word after its name, which may be NULL, makes of it. */
const struct command *command_refine(const struct command *command, const char *next_word);
