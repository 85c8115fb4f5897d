#include "format/json.h"

#include <time.h>

enum {
    FORMAT_VERSION = 1,
};

static void add_wall_clock(struct text *text, uint64_t nanoseconds)
{
    time_t seconds = (time_t)(nanoseconds / NS_PER_SECOND);
    struct tm utc = {0};
    char date[32];

    gmtime_r(&seconds, &utc);
    text_add(text, ",\"wall_clock\":\"");
    text_add_bytes(text, date, strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S.", &utc));
    text_add_padded(text, nanoseconds % NS_PER_SECOND, 9, '0');
    text_add(text, "Z\"");
}

void json_add_header(struct text *text, const struct record_session *session, uint64_t origin)
{
    text_add(text, "{\"type\":\"header\",\"version\":");
    text_add_unsigned(text, FORMAT_VERSION);
    json_add_key(text, "host");
    json_add_string(text, session->host);
    json_add_key(text, "kernel");
    json_add_string(text, session->kernel);
    json_add_key(text, "arch");
    json_add_string(text, session->machine);
    if (session->wall_offset)
        add_wall_clock(text, origin + (uint64_t)session->wall_offset);
    text_add(text, "}\n");
}
