/* The command line of `weft list`. */

#include "base/alloc.h"
#include "base/parse.h"
#include "cli/command.h"
#include "session/listing.h"

static int run(int argc, char **argv)
{
    bool verbose = false;
    struct error error;
    int status = 0;
    AUTO_FREE const char **words = NULL;
    size_t count = 0;
    char **rest;

    /* Options may follow the words. */
    while (*(rest = command_parse(&list_command, &verbose, argc, argv))) {
        if (!typed_is_empty(*rest))
            *ARRAY_PUSH(words, count) = *rest;
        argc -= (int)(rest - argv);
        argv = rest;
    }
    if (!count)
        *ARRAY_PUSH(words, count) = "*";
    for (size_t i = 0; i < count; i++)
        FOR_EACH_WORD(word, words[i])
            if (listing_print(word, verbose, &error) < 0)
                status = command_fail(&list_command, &error);
    return status;
}

static const struct option_spec rows[] = {
    {'v', "verbose", NULL, "also show fields, a syscall's classes and a PMU's terms", OPTION_FLAG,
     .offset = 0},
};

static const struct option_group options = OPTION_GROUP("Options", rows);
static const struct option_use groups[] = {{&options, 0}, {0}};

const struct command list_command = {
    .name = "list",
    .summary = "List the syscalls, tracepoints, probes and PMUs that -e can name",
    .usage = "[-v] [GLOB | %CLASS | syscall | class | tracepoint | probe | pmu | sw | hw]...",
    .groups = groups,
    .unsupported = "-d -j --cputype --debug --deprecated --desc --details --json --long-desc "
                   "--raw-dump --unit",
    .run = run,
};
