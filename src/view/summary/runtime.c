#include "view/summary.h"

/*
 * The event also fires for the task on another CPU, when a wake-up updates its account.
 * Its `pid` is that of the first PID namespace, so in another only the name tells them apart.
 */
uint64_t runtime_of_event(const struct event_format *format, const struct item *item)
{
    const struct chunk *raw = record_find_chunk(item->record, CHUNK_RAW);
    const struct event_field *comm = event_format_field(format, "comm");
    size_t length = 0;

    if (!raw || !comm)
        return 0;

    const void *data = chunk_data(raw);
    const char *name = (const char *)event_field_bytes(comm, data, raw->length, &length);
    bool is_own = event_field_number(event_format_field(format, "pid"), data, raw->length) ==
                      item->record->tid ||
                  (name && strnlen(name, length) == strlen(item->comm) &&
                   memcmp(name, item->comm, strlen(item->comm)) == 0);

    return is_own ? event_field_number(event_format_field(format, "runtime"), data, raw->length)
                  : 0;
}
