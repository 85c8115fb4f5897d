/* Chooses the command from the program's own name or from its first word. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"

/* A closed standard stream would be taken by one of weft's own files, and then written to. */
static void occupy_standard_streams(void)
{
    int fd;

    do
        fd = open("/", O_PATH | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close(fd);
}

static int run(int argc, char **argv)
{
    const char *name = basename(argv[0]);
    struct error error;

    if (strcmp(name, "trace") == 0 && argc == 2 && strcmp(argv[1], "--version") == 0)
        return version_command.run(1, argv + 1);
    if (strcmp(name, "trace") == 0)
        return trace_command.run(argc, argv);
    if (strcmp(name, "strace") == 0)
        return strace_command.run(argc, argv);
    if (argc == 1) {
        help_command.run(argc, argv);
        return EXIT_USAGE;
    }

    name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        name = "help";
    if (strcmp(name, "--version") == 0 || strcmp(name, "-v") == 0)
        name = "version";

    const struct command *command = command_find(name, &error);

    return command ? command->run(argc - 1, argv + 1) : command_fail_usage(&help_command, &error);
}

int main(int argc, char **argv)
{
    occupy_standard_streams();
    if (getuid() != geteuid() || getgid() != getegid()) {
        notice("refusing to run setuid or setgid, which would let any user trace any process; "
               "clear the bit with 'chmod ug-s', and use sudo");
        return EXIT_OWN_FAILURE;
    }

    if (access("/proc/self/fd", F_OK) != 0 && errno == ENOENT)
        notice(
            "/proc/self is missing, and with it tracepoints, probes and the names in callchains; "
            "run 'mount -t proc proc /proc'");

    command_exit(argc > 0 ? run(argc, argv) : EXIT_USAGE);
}
