#include "cli/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "base/suggest.h"

const struct command *const all_commands[] = {
    &trace_command,   &strace_command, &probe_command,  &list_command,    &record_command,
    &convert_command, &script_command, &report_command, &diff_command,    &stat_command,
    &stuck_command,   &doctor_command, &help_command,   &version_command, NULL,
};

const struct command *command_find(const char *name, struct error *error)
{
    struct suggestions nearest = {.wanted = name};

    for (const struct command *const *command = all_commands; *command; command++) {
        if (typed_equals(name, (*command)->name))
            return *command;
        suggestions_offer(&nearest, (*command)->name);
    }
    error_format(error, EINVAL, "unknown command '%s'", name);
    suggestions_append(&nearest, error);
    if (nearest.count == 0)
        error_append(error, "; 'weft help' lists the commands, and 'weft trace' traces a program");
    return NULL;
}

const struct command *command_refine(const struct command *command, const char *next_word)
{
    if (command == &trace_command && next_word && strcmp(next_word, "record") == 0)
        return &trace_record_command;
    return command;
}

int command_fail(const struct command *command, const struct error *error)
{
    notice("%s", error->message);
    return command->failure_status ?: 1;
}

int command_fail_usage(const struct command *command, const struct error *error)
{
    notice("%s", error->message);
    return command->failure_status ?: EXIT_USAGE;
}

_Noreturn void command_exit(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        notice("cannot write to standard output: %s", strerror(errno));
        status = status ?: 1;
    }
    exit(status);
}
