#include "format/dns.h"

#include <arpa/nameser.h>

#include "base/escape.h"
#include "format/json.h"

/* An answer of the type that was asked for needs no type before it. */
static void add_answer(struct text *text, const struct dns_answer *answer, uint16_t asked)
{
    char room[16];

    if (answer->type != asked || !answer->data)
        text_printf(text, answer->data ? "%s " : "%s", dns_type_name(answer->type, room));
    if (answer->type == ns_t_txt)
        escape_buffer(text, answer->data, answer->data_length, false);
    else if (answer->data)
        text_add(text, answer->data);
}

static void add_response(struct text *text, const struct dns_message *message)
{
    const char *separator = " -> ";
    char room[16];

    for (const struct dns_answer *answer = message->answers; answer; answer = answer->next) {
        text_add(text, separator);
        add_answer(text, answer, message->type);
        separator = ", ";
    }
    if (message->status)
        text_printf(text, "%s%s", separator, dns_status_name(message->status, room));
    else if (message->is_cut)
        text_printf(text, "%s...", separator);
    else if (!message->answers)
        text_add(text, " -> no records");
}

void format_dns(struct text *text, const struct dns_message *first)
{
    char room[16];

    for (const struct dns_message *message = first; message; message = message->next) {
        text_printf(text, "%s%s %s", message == first ? " (dns: " : "; ",
                    dns_type_name(message->type, room), message->name);
        if (message->is_response)
            add_response(text, message);
        else
            text_add_char(text, '?');
    }
    text_add_char(text, ')');
}

static void add_name_and_type(struct text *text, const char *name, uint16_t type)
{
    char room[16];

    text_add(text, "{\"name\":");
    json_add_string(text, name);
    text_printf(text, ",\"type\":\"%s\"", dns_type_name(type, room));
}

static void json_add_response(struct text *text, const struct dns_message *message)
{
    char room[16];

    text_printf(text, ",\"status\":\"%s\",\"answers\":[", dns_status_name(message->status, room));
    for (const struct dns_answer *answer = message->answers; answer; answer = answer->next) {
        add_name_and_type(text, answer->name, answer->type);
        text_printf(text, ",\"ttl\":%u", answer->ttl);
        if (answer->data) {
            json_add_key(text, "data");
            json_add_bytes(text, answer->data, answer->data_length);
        }
        text_add(text, answer->next ? "}," : "}");
    }
    text_add(text, message->is_cut ? "],\"truncated\":true" : "]");
}

void json_add_dns(struct text *text, const struct dns_message *first)
{
    text_add(text, ",\"dns\":[");
    for (const struct dns_message *message = first; message; message = message->next) {
        add_name_and_type(text, message->name, message->type);
        text_printf(text, ",\"id\":%u", message->id);
        if (message->is_response)
            json_add_response(text, message);
        text_add(text, message->next ? "}," : "}");
    }
    text_add_char(text, ']');
}
