/* What a recording says of itself, as lines of comment. */
#include <fcntl.h>
#include <time.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/file.h"
#include "store/cursor.h"
#include "store/file_header.h"
#include "store/replay.h"

enum {
    FEATURE_CPU_NAME = 8,
    FEATURE_CPU_ID,
    FEATURE_MEMORY,
};

struct header_sink {
    struct record_sink sink;
    struct record_session session;
    struct text events;
    uint64_t first_time;
};

static void add_line(struct text *out, const char *label, const char *value)
{
    if (!*value)
        return;
    text_printf(out, "# %s : ", label);
    escape_plain(out, value, strlen(value));
    text_add_char(out, '\n');
}

static void take_record(struct record_sink *sink, const struct record *record)
{
    struct header_sink *self = CONTAINER_OF(sink, struct header_sink, sink);

    if (record->type == RECORD_SESSION && !self->session.header.size)
        self->session = *RECORD_AS(session, record);
    if (record->type == RECORD_EVENT || record->type == RECORD_AUX || record->type == RECORD_GAP)
        self->first_time = self->first_time ?: record->time;
    if (record->type != RECORD_EVENT_TYPE)
        return;

    AUTO_FREE char *name = record_copy_text(record, CHUNK_NAME);
    AUTO_FREE char *value = xasprintf("name = %s", name);

    add_line(&self->events, "event", value);
}

static void add_feature(struct text *out, unsigned feature, struct cursor *cursor)
{
    SCOPED(text_free) struct text words = {0};

    if (feature == FEATURE_VERSION || feature == FEATURE_CPU_NAME || feature == FEATURE_CPU_ID) {
        add_line(out,
                 feature == FEATURE_VERSION  ? "perf version"
                 : feature == FEATURE_CPU_ID ? "cpuid"
                                             : "cpudesc",
                 take_counted_string(cursor));
    } else if (feature == FEATURE_CPU_COUNT) {
        uint32_t available = take_u32(cursor);

        text_printf(out, "# nrcpus online : %u\n# nrcpus avail : %u\n", take_u32(cursor),
                    available);
    } else if (feature == FEATURE_MEMORY) {
        text_printf(out, "# total memory : %llu kB\n", (unsigned long long)take_u64(cursor));
    } else if (feature == FEATURE_COMMAND_LINE) {
        for (uint32_t left = take_u32(cursor); left && !cursor->failed; left--)
            text_printf(&words, "%s%s", words.length ? " " : "", take_counted_string(cursor));
        add_line(out, "cmdline", text_string(&words));
    }
}

/* Only a whole file in perf's seekable layout has this table. */
static void add_features(struct text *out, const char *path)
{
    int fd = strcmp(path, "-") == 0 ? -1 : file_open_regular(AT_FDCWD, path);
    SCOPED(text_free) struct text bytes = {0};
    struct file_header header = {0};
    struct input input;

    if (fd < 0)
        return;
    input_init(&input, fd, path);

    bool has_table = file_header_read(&input, &header, IGNORED_ERROR) == 0 && !input.unbounded;
    struct file_section entry = {header.data.offset + header.data.size, sizeof(entry)};

    for (unsigned feature = 0; has_table && feature <= FEATURE_COMMAND_LINE; feature++) {
        if (!(header.features[0] >> feature & 1) || !input_read_section(&input, entry, &bytes))
            continue;

        struct cursor cursor = {bytes.data, bytes.length, input.swapped, false};
        struct file_section section = {.offset = take_u64(&cursor)};

        section.size = take_u64(&cursor);
        entry.offset += entry.size;
        if (feature >= FEATURE_VERSION && input_read_section(&input, section, &bytes))
            add_feature(out, feature,
                        &(struct cursor){bytes.data, bytes.length, input.swapped, false});
    }
    input_free(&input);
}

int replay_describe(const char *path, struct text *out, struct error *error)
{
    struct header_sink seen = {.sink.accept = take_record};
    struct replay *replay = replay_open(path, error);
    int result = replay ? 1 : error_result(error);

    if (replay)
        replay_as_tracepoints(replay, false);
    while (result > 0 && !seen.first_time)
        result = replay_read(replay, &seen.sink, &(uint64_t){0}, error);
    if (replay)
        replay_free(replay);
    if (result >= 0) {
        uint64_t start = seen.session.header.time ?: seen.first_time;
        time_t seconds = (time_t)((start + (uint64_t)seen.session.wall_offset) / NS_PER_SECOND);
        char date[64] = "";
        struct tm local;

        if (seen.session.wall_offset && localtime_r(&seconds, &local))
            strftime(date, sizeof(date), "%a %b %e %H:%M:%S %Y", &local);
        text_add(out, "# ========\n");
        add_line(out, "captured on   ", date);
        add_line(out, "hostname", seen.session.host);
        add_line(out, "os release", seen.session.kernel);
        add_line(out, "arch", seen.session.machine);
        add_features(out, path);
        text_printf(out, "%s# ========\n#\n", text_string(&seen.events));
    }
    text_free(&seen.events);
    return MIN(result, 0);
}
