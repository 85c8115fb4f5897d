/* `weft help`, `weft version`, and every command's --help. */
#include <string.h>

#include "base/file.h"
#include "base/host.h"
#include "base/version.h"
#include "cli/command.h"

enum {
    HELP_COLUMN = 32
};

static void print_option(const struct option_spec *spec, FILE *stream)
{
    int width = spec->letter ? fprintf(stream, "  -%c%s", spec->letter, spec->name ? ", " : "")
                             : fprintf(stream, "      ");

    if (spec->name)
        width += fprintf(stream, "--%s", spec->name);
    if (spec->value && spec->value[0] == '[')
        width += fprintf(stream, "[%s%s", spec->name ? "=" : "", spec->value + 1);
    else if (spec->value)
        width += fprintf(stream, " %s", option_value(spec, (char[OPTION_VALUE_SIZE]){0}));
    fprintf(stream, "%*s%s\n", MAX(HELP_COLUMN - width, 2), "", spec->help);
}

static void print_examples(const struct command *command, FILE *stream)
{
    static const struct {
        const char *page, *text;
    } examples[] = {
#include "examples.h"
    };
    const char *page = command->page ?: SHORT_PATH("weft-%s", command->name);

    for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
        if (strcmp(examples[i].page, page) == 0)
            fprintf(stream, "\nExamples\n%s", examples[i].text);
}

void command_print_help(const struct command *command, FILE *stream)
{
    const char *lead = "usage:";

    for (const char *line = command->usage; line; lead = "") {
        int length = (int)strcspn(line, "\n");

        fprintf(stream, "%6s weft %s %.*s\n", lead, command->name, length, line);
        line = line[length] ? line + length + 1 : NULL;
    }
    fprintf(stream, "\n%s\n", command->summary);
    for (const struct option_use *use = command->groups; use && use->group; use++) {
        if (use == command->groups || strcmp(use->group->title, use[-1].group->title) != 0)
            fprintf(stream, "\n%s\n", use->group->title);
        for (size_t i = 0; i < use->group->count; i++)
            if (use->group->options[i].help)
                print_option(&use->group->options[i], stream);
    }
    print_examples(command, stream);
}

static int run_help(int argc, char **argv)
{
    struct error error;
    bool completes = false;
    char **words = command_parse(&help_command, &completes, argc, argv);

    if (completes) {
        print_completions(words);
        return 0;
    }
    if (words[0]) {
        const struct command *command = command_find(words[0], &error);

        if (!command)
            return command_fail_usage(&help_command, &error);
        command_print_help(command_refine(command, words[1]), stdout);
        return 0;
    }
    puts("usage: weft COMMAND [OPTIONS] [ARGS]\n");
    for (const struct command *const *command = all_commands; *command; command++)
        printf("  %-9s %s\n", (*command)->name, (*command)->summary);
    puts("\n'weft help COMMAND' lists a command's options; 'man weft' has the rest.");
    print_examples(&help_command, stdout);
    return 0;
}

static int run_version(int argc, char **argv)
{
    bool shows_licenses = false;

    command_parse(&version_command, &shows_licenses, argc, argv);
    puts("weft version " WEFT_VERSION);
    if (shows_licenses)
        fputs(static_notices ?: "MIT OR GPL-2.0-only. Its libraries are the system's own.\n",
              stdout);
    return 0;
}

static const struct option_spec help_rows[] = {
    {0, "complete", NULL, "print the ways to finish the last word of a command line", OPTION_FLAG,
     .offset = 0},
};

static const struct option_group help_options = OPTION_GROUP("Options", help_rows);
static const struct option_use help_groups[] = {{&help_options, 0}, {0}};

const struct command help_command = {
    .name = "help",
    .summary = "List the commands, or one command's options",
    .usage = "[COMMAND]\n--complete WORD...",
    .page = "weft",
    .groups = help_groups,
    .run = run_help,
};

static const struct option_spec version_rows[] = {
    {0, "licenses", NULL, "also print the licences of what this file holds", OPTION_FLAG,
     .offset = 0},
};

static const struct option_group version_options = OPTION_GROUP("Options", version_rows);
static const struct option_use version_groups[] = {{&version_options, 0}, {0}};

const struct command version_command = {
    .name = "version",
    .summary = "Print the version",
    .usage = "[--licenses]",
    .page = "weft",
    .groups = version_groups,
    .run = run_version,
};
