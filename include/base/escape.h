/* Makes untrusted bytes safe for a terminal. */
#pragma once

#include <stdbool.h>

#include "base/text.h"

/* Decodes one character. Returns its length in bytes, or 0 if the bytes are not valid UTF-8. */
size_t utf8_decode(const uint8_t *bytes, size_t length, uint32_t *character);
bool utf8_is_valid(const void *bytes, size_t length);

/* False for controls, direction overrides, line separators and invisible characters. */
bool unicode_is_printable(uint32_t character);

/* Appends the bytes with C escapes for everything that is not printable UTF-8. */
void escape_plain(struct text *text, const void *bytes, size_t length);
/* The same between double quotes, with '"' and '\\' escaped too. */
void escape_quoted(struct text *text, const void *bytes, size_t length);
/* As escape_quoted(), but all beyond ASCII is escaped if the bytes are binary, or look so. */
void escape_buffer(struct text *text, const void *bytes, size_t length, bool is_binary);

/* Whether all of it is printable ASCII, without a quote, a backslash, '<' or '>'. */
bool is_plain_between_brackets(const void *bytes, size_t length);
