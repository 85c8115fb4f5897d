#include "cli/reading.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/option_values.h"
#include "model/tracker.h"
#include "store/replay.h"
#include "view/samples/columns.h"

#define AT(field) offsetof(struct reading, field)
#define DEFAULT_FILE "perf.data"

enum {
    QUEUE_BYTES = 2 << 20, /* a file can wait for its reader */
    PIPE_PATIENCE_MS = 2000,
};

struct chooser {
    struct sink_relay relay;
    const struct reading *reading;
    struct text comm;
    uint64_t lost;
};

struct name_gauge {
    struct relay relay;
    size_t *width;
};

static bool parse_time_bound(const char *text, uint64_t *time)
{
    *time = 0;
    return !text || typed_is_empty(text) || parse_duration(text, NS_PER_SECOND, time);
}

static int parse_times(void *setting, const char *value, struct error *error)
{
    struct time_range *range = setting;
    char *start = xstrndup(value, strcspn(value, ","));
    bool is_valid =
        parse_time_bound(start, &range->start) && parse_time_bound(strchr(value, ','), &range->end);

    free(start);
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
     .offset = AT(comms)},
    {0, "pid", "PIDS", "only the events of these processes", OPTION_CALLBACK, AT(pids),
     .parse = option_add_recorded_tasks},
    {0, "tid", "TIDS", "only the events of these threads", OPTION_CALLBACK, AT(tids),
     .parse = option_add_recorded_tasks},
    {'C', "cpu", "CPUS", "only the events on these CPUs", OPTION_CALLBACK, AT(cpus),
     .parse = option_add_cpus},
    {0, "time", "START,END", "only the events in this span of seconds", OPTION_CALLBACK, AT(times),
     .parse = parse_times},
    {0, "symfs", "FOLDER", "look for the programs in a file of perf's under this root",
     OPTION_STRING, .offset = AT(symbols.symfs)},
    {'f', "force", NULL, "read a file whoever owns it (always on)", OPTION_FLAG,
     .offset = AT(force)},
};

const struct option_group reading_options = OPTION_GROUP("Input", rows);

static bool is_listed(const char *list, struct text *comm)
{
    typed_trim((char *)text_string(comm));
    FOR_EACH_PHRASE(name, list)
        if (strcmp(name, comm->data) == 0)
            return true;
    return false;
}

static bool is_chosen(struct chooser *chooser, const struct item *item)
{
    const struct reading *reading = chooser->reading;
    const struct record *record = item->record;

    if ((reading->pids.count && !id_list_has(&reading->pids, record->pid)) ||
        (reading->tids.count && !id_list_has(&reading->tids, record->tid)) ||
        (reading->cpus.count && !id_list_has(&reading->cpus, record->cpu)) ||
        record->time < reading->times.start ||
        (reading->times.end && record->time > reading->times.end))
        return false;
    if (!reading->comms)
        return true;
    chooser->comm.length = 0;
    add_task_name(&chooser->comm, item);
    return is_listed(reading->comms, &chooser->comm);
}

static void choose(struct sink *sink, const struct item *item)
{
    struct chooser *chooser = CONTAINER_OF(sink, struct chooser, relay.sink);

    if (item->kind == ITEM_LOST)
        chooser->lost += RECORD_AS(lost, item->record)->count;
    else if ((item->kind != ITEM_EVENT && item->kind != ITEM_AUX) || !is_chosen(chooser, item))
        return;
    chooser->relay.next->accept(chooser->relay.next, item);
}

static void gauge_name(struct stage *stage, const struct record *record)
{
    struct name_gauge *gauge = CONTAINER_OF(stage, struct name_gauge, relay.stage);
    const struct chunk *name =
        record->type == RECORD_EVENT_TYPE ? record_find_chunk(record, CHUNK_NAME) : NULL;

    if (name)
        *gauge->width = MAX(*gauge->width, MIN(name->length, 256U));
    gauge->relay.next->accept(gauge->relay.next, record);
}

/* As with perf, a pipe needs no -i. But under ssh or a test runner, standard input is an idle one.
 */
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

static int read_into(struct reading *reading, struct replay *replay, struct sink *sink,
                     uint64_t *lost, struct error *error)
{
    struct chooser *chooser = xcalloc(1, sizeof(*chooser));
    struct name_gauge *gauge = xcalloc(1, sizeof(*gauge));
    struct stage *stages = &gauge->relay.stage;
    struct error later;

    sink_relay_init(&chooser->relay, sink);
    chooser->relay.sink.accept = choose;
    chooser->reading = reading;
    gauge->relay =
        (struct relay){{gauge_name, relay_tick, relay_finish, relay_free},
                       resolver_stage_new(&reading->symbols, tracker_new(&chooser->relay.sink))};
    gauge->width = &reading->name_width;
    replay_as_tracepoints(replay, reading->names_ips);

    int result = replay_run(replay, stages, error);
    int finished = stages->finish(stages, result < 0 ? &later : error);

    *lost = chooser->lost;
    text_free(&chooser->comm);
    stages->free(stages);
    return result < 0 ? result : finished;
}

int reading_run(struct reading *reading, reading_sink_maker *make_sink, void *context)
{
    struct error error;
    struct error writing;
    struct replay *replay = replay_open(reading->input ? reading->input : default_input(), &error);
    uint64_t lost;

    if (!replay) {
        notice("%s", error.message);
        return 1;
    }

    struct writer *output = writer_new(STDOUT_FILENO, "standard output", QUEUE_BYTES);

    replay_watch_output(replay, output);

    bool failed = read_into(reading, replay, make_sink(output, context), &lost, &error) < 0;

    /* Output that is piped into `head` has lost nothing. */
    if (writer_close(output, &writing) < 0 && writing.code != EPIPE) {
        error = writing;
        failed = true;
    }
    if (lost)
        notice("%" PRIu64 " events were lost while this was recorded", lost);
    if (failed)
        notice("%s", error.message);
    replay_free(replay);
    return failed;
}

int reading_refuse_word(const struct command *command, const char *word)
{
    struct error error;

    error_format(&error, EINVAL, "%s takes only options; to read a file, give '-i %s'",
                 command->name, word);
    return command_fail_usage(command, &error);
}

void reading_free(struct reading *reading)
{
    id_list_free(&reading->pids);
    id_list_free(&reading->tids);
    id_list_free(&reading->cpus);
}
