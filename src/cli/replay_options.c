#include "cli/replay_options.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/options.h"

#define AT(field) offsetof(struct replay_options, field)
#define DEFAULT_FILE "perf.data"

enum {
    QUEUE_BYTES = 2 << 20, /* a file can wait for its reader */
    PIPE_PATIENCE_MS = 2000,
};

static bool parse_time_bound(const char *text, uint64_t *time)
{
    *time = 0;
    return !text || typed_is_empty(text) || parse_duration(text, NS_PER_SECOND, time);
}

static int parse_times(void *setting, const char *value, struct error *error)
{
    struct sample_choice *range = setting;
    AUTO_FREE char *start = xstrndup(value, strcspn(value, ","));
    bool is_valid =
        parse_time_bound(start, &range->start) && parse_time_bound(strchr(value, ','), &range->end);

    if (!is_valid || (range->end && range->end < range->start))
        return error_set(error, EINVAL,
                         "--time takes START,END in seconds as script shows them, such as "
                         "81.5,82; not '%s'",
                         value);
    return 0;
}

static const struct option_spec rows[] = {
    {'i', "input", "FILE", "read this, not perf.data; - is standard input", OPTION_STRING,
     .offset = AT(input)},
    {'c', "comms", "NAMES", "only the events of tasks with these names", OPTION_STRING,
     .offset = AT(session.filter.samples.comms)},
    {0, "pid", "PIDS", "only the events of these processes", OPTION_CALLBACK,
     AT(session.filter.samples.pids), .parse = option_add_recorded_tasks},
    {0, "tid", "TIDS", "only the events of these threads", OPTION_CALLBACK,
     AT(session.filter.samples.tids), .parse = option_add_recorded_tasks},
    {'C', "cpu", "CPUS", "only the events on these CPUs", OPTION_CALLBACK,
     AT(session.filter.samples.cpus), .parse = option_add_cpus},
    {0, "time", "START,END", "only the events in this span of seconds", OPTION_CALLBACK,
     AT(session.filter.samples), .parse = parse_times},
    {0, "symfs", "FOLDER", "look for the programs in a file of perf's under this root",
     OPTION_STRING, .offset = AT(session.symbols.symfs)},
    {0, "header", NULL, "first show where and how the file was recorded", OPTION_FLAG,
     .offset = AT(header)},
    {0, "header-only", NULL, "show only that", OPTION_FLAG, .offset = AT(header_only)},
    {'f', "force", NULL, "read a file whoever owns it (always on)", OPTION_FLAG,
     .offset = AT(force)},
};

const struct option_group replay_options = OPTION_GROUP("Input", rows);

/* As in perf, a pipe needs no -i. An idle one, as under ssh, must not hide perf.data. */
static const char *default_input(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    struct stat status;

    if (fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
        return DEFAULT_FILE;
    if (poll(&input, 1, access(DEFAULT_FILE, F_OK) == 0 ? PIPE_PATIENCE_MS : -1) == 0)
        notice("standard input is silent, so this is " DEFAULT_FILE "; '-i -' waits for a pipe");
    return input.revents & POLLIN ? "-" : DEFAULT_FILE;
}

/* The input is read a second time after this. */
static int print_header(const char *path, bool is_alone, struct error *error)
{
    SCOPED(text_free) struct text text = {0};
    struct stat status;

    if (!is_alone &&
        (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))))
        return error_set(error, ESPIPE, "--header needs a file; a pipe takes --header-only");
    if (session_describe_input(path, &text, error) < 0)
        return error_result(error);
    fputs(text_string(&text), stdout);
    return fflush(stdout) == 0 ? 0 : error_set(error, errno, "cannot write: %s", strerror(errno));
}

int replay_command_run(const struct command *command, char **words, struct replay_options *options,
                       replay_view_opener *open_view, void *settings)
{
    struct session_settings *common = &options->session;
    struct error error;

    if (words[0]) {
        notice("%s takes only options; to read a file, give '-i %s'", command->name, words[0]);
        command_exit(EXIT_USAGE);
    }
    option_add_input(common, options->input ?: default_input(), &error);
    if ((options->header || options->header_only) &&
        print_header(common->inputs[0], options->header_only, &error) < 0) {
        session_settings_free(common);
        return command_fail(command, &error);
    }
    if (options->header_only) {
        session_settings_free(common);
        return 0;
    }
    common->filter.only_samples = common->gives_no_advice = true;
    common->queue_bytes = QUEUE_BYTES;
    common->failure_status = 1;

    struct session *session = session_new(common);
    int result = session_open(session, &error);

    if (result == 0) {
        struct view_context context = session_view_context(
            session, session_adopt_output(session, STDOUT_FILENO, "standard output"), NULL);

        session_add_view(session, open_view(&context, settings));
        result = session_run(session, &error);
    }
    result = session_close(session, result < 0 ? &error : NULL);
    session_settings_free(common);
    return result;
}
