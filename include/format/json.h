/* Writing JSON: always valid UTF-8, and with nothing in it that a terminal would act on. */
#pragma once

#include "base/text.h"
#include "decode/call.h"

/* A quoted string. Each byte that is not valid UTF-8 becomes U+FFFD. */
void json_add_text(struct text *text, const void *bytes, size_t length);
void json_add_string(struct text *text, const char *string);

/* Loses nothing: a string, or {"hex": ...} if the bytes are not UTF-8. */
void json_add_bytes(struct text *text, const void *bytes, size_t length);

/* A number; or a string beyond 2^53, where many readers would round it. */
void json_add_unsigned(struct text *text, uint64_t number);
void json_add_signed(struct text *text, int64_t number);
/* A string: "0x7ffd1000". */
void json_add_address(struct text *text, uint64_t address);

/* `,"key":`, without the comma just after a '{'. The key is a literal that needs no escapes. */
static inline void json_add_key(struct text *text, const char *key)
{
    if (text->length && text->data[text->length - 1] != '{')
        text_add_char(text, ',');
    text_add_char(text, '"');
    text_add(text, key);
    text_add(text, "\":");
}

/* Each as docs/json.md gives it. */
void json_add_value(struct text *text, const struct value *value);
/* An object of the values from `first` on, as "args" is. */
void json_add_fields(struct text *text, const struct value *first);
/* The value of "ret" for a call that failed, and then "errno". */
void json_add_failure(struct text *text, int error);
/* The keys "ret" and "errno" of a function's call, as far as it has them. */
void json_add_function_result(struct text *text, const struct decoded_call *call);
/* The keys "stack" and "stack_truncated" from a CHUNK_FRAMES; nothing for NULL. */
void json_add_stack(struct text *text, const struct chunk *frames);
/* The same, with `key` in place of "stack". */
void json_add_frames(struct text *text, const char *key, const struct chunk *frames);
/* An array of the arguments in a CHUNK_COMMAND_LINE. */
void json_add_command_line(struct text *text, const struct chunk *line);
/* The key "ns_tasks"; nothing for NULL. */
void json_add_joins(struct text *text, const struct join *first);
/* The whole first line. `origin` is the time that "ts" counts from. */
void json_add_header(struct text *text, const struct record_session *session, uint64_t origin);
