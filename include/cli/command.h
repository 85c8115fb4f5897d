/* Commands and their option tables. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/option.h"

enum {
    OPTION_VALUE_SIZE = 256
};

/* The option's `value`; or, in `buffer`, its registry's names as "a|b|c". */
const char *option_value(const struct option_spec *spec, char buffer[OPTION_VALUE_SIZE]);

struct option_use {
    const struct option_group *group;
    size_t offset; /* of the group's settings in the command's */
};

struct command {
    const char *name;
    const char *summary;
    const char *usage; /* lines, each without the command's name */
    const char *page;  /* of the manual, whose examples end its --help; NULL for weft-NAME */
    const struct option_use *groups; /* ends with a zeroed entry */
    const char *unsupported;         /* "--inject -b": refused by name, not as unknown */
    const char *other_options;       /* advice for whoever brings another tool's habits */
    const char *other_letters;       /* that take no value there: a bad one gets the advice too */
    int failure_status;              /* of every failure; 0 for 1, or 2 after bad usage */
    int (*run)(int argc, char **argv);
};

/*
 * Parses argv[1...] into `settings`, up to the first word that is not an option.
 * Returns the remaining words. After printing help or an error, it exits.
 */
char **command_parse(const struct command *command, void *settings, int argc, char **argv);

/* Flushes standard output, and exits with `status`, or with 1 if only that failed. */
_Noreturn void command_exit(int status);

void command_print_help(const struct command *command, FILE *stream);

/* Each prints the error and returns the exit status. */
int command_fail(const struct command *command, const struct error *error);
int command_fail_usage(const struct command *command, const struct error *error);

extern const struct command trace_command, probe_command, list_command, record_command,
    convert_command, script_command, report_command, diff_command, stat_command, strace_command,
    stuck_command, doctor_command, help_command, version_command;

/* This one is part of trace, and so not among all_commands. */
extern const struct command trace_record_command;

/* Every command, then NULL. */
extern const struct command *const all_commands[];

const struct command *command_find(const char *name, struct error *error);

/* The command that the word after its name, which may be NULL, makes of it. */
const struct command *command_refine(const struct command *command, const char *next_word);

/*
 * Completes a command line. `words` starts with the program's name, and ends with the word being
 * typed and NULL. Prints a line for each way to finish that word; none means that the shell should
 * offer files.
 */
void print_completions(char **words);
