/* weft doctor: tries each feature on this machine, and says how to get what is missing. */
#include <errno.h>
#include <sys/utsname.h>

#include "base/escape.h"
#include "cli/command.h"
#include "session/feature_checks.h"

static const struct {
    const char *name;
    feature_check *run;
    bool traces_syscalls;
} checks[] = {
    {"privileges", try_privileges, false},
    {"lockdown", try_lockdown, false},
    {"BTF", try_btf, false},
    {"bpf backend", try_bpf_backend, true},
    {"perf backend", try_perf_backend, true},
    {"ptrace backend", try_ptrace_backend, true},
    {"tracefs", try_tracefs, false},
    {"kprobes", try_kprobes, false},
    {"uprobes", try_uprobes, false},
    {"kernel symbols", try_kernel_symbols, false},
    {"kernel debuginfo", try_kernel_debuginfo, false},
    {"AUX PMUs", try_aux, false},
};

/* A message is its cause, and after a semicolon or a newline the way out. */
static void print_result(const char *name, bool works, const char *message)
{
    struct text lines = {0};

    text_printf(&lines, "%-4s%-18s", works ? "ok" : "no", name);
    for (size_t length; *message; message += length + strspn(message + length, "; \n")) {
        length = strcspn(message, ";\n");
        if (lines.data[lines.length - 1] == '\n')
            text_add_repeated(&lines, ' ', 22);
        escape_plain(&lines, message, length);
        text_add_char(&lines, '\n');
    }
    fputs(text_string(&lines), stdout);
    fflush(stdout);
    text_free(&lines);
}

static int run(int argc, char **argv)
{
    struct utsname names = {0};
    struct error error;
    bool can_trace = false;
    int status;
    char **words = command_parse(&doctor_command, NULL, argc, argv, &status);

    if (!words)
        return status;
    if (words[0]) {
        error_format(&error, EINVAL, "doctor takes no arguments, such as '%s'", words[0]);
        return command_fail_usage(&doctor_command, &error);
    }
    uname(&names);
    printf("%s %s on %s\n", names.sysname, names.release, names.machine);
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        bool works = checks[i].run(&error);

        print_result(checks[i].name, works, error.message);
        can_trace |= works && checks[i].traces_syscalls;
    }
    return !can_trace;
}

static const struct option_use groups[] = {{0}};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Try each feature on this machine, and say how to get what is missing",
    .usage = "",
    .groups = groups,
    .run = run,
};
