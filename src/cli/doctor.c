/* weft doctor: tries each feature on this machine, and says how to get what is missing. */
#include "cli/command.h"
#include "session/feature_checks.h"

static int run(int argc, char **argv)
{
    char **words = command_parse(&doctor_command, NULL, argc, argv);

    if (!words[0])
        return !feature_checks_print();
    notice("doctor takes no arguments, such as '%s'", words[0]);
    return EXIT_USAGE;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Try each feature on this machine, and say how to get what is missing",
    .usage = "",
    .run = run,
};
