/* Words and numbers that every format formats alike. */
#pragma once

#include <time.h>

#include "base/text.h"
#include "decode/value.h"
#include "model/view.h"

/* "SIGTERM", or the number if it has no name. */
void format_signal(struct text *text, int number);

/* "ENOENT (No such file or directory)", or "(errno 600)". */
void format_errno(struct text *text, int number);

/* " (INJECTED)" and its kin, from the flags of record/injected.h. A signal has its own line. */
void format_injected(struct text *text, unsigned marks);

/* "exited with 1" or "killed by SIGSEGV (core dumped)", from a status as wait() gives it. */
void format_exit_status(struct text *text, int status);

/* A VALUE_FLOAT, in the fewest digits that give it back. Returns false for "inf" and "nan". */
bool format_float(struct text *text, const struct value *value);

/* 4 or 16 bytes as inet_ntop() gives them; any other number of them in hex. */
void format_ip_address(struct text *text, const uint8_t *bytes, size_t length);

/* "127.0.0.1:80", or "[::1]:80" if `family` is AF_INET6. */
void format_endpoint(struct text *text, uint16_t family, const uint8_t *address, uint16_t port);

/* "/etc/passwd", "TCP:127.0.0.1:80" or "pipe:1234". The bytes are untrusted, and not escaped. */
/* "3"; for a request also "fixed:3", a slot in its ring's table, or "?". */
void format_descriptor_number(struct text *text, const struct value *value);
void format_descriptor(struct text *text, const struct decoded_descriptor *descriptor);

/* "web1 " if the session has several hosts, and then "[003] " with `show_cpu`. */
void format_place(struct text *text, const struct stream *stream, const struct record *record,
                  bool show_cpu);

/* "S_IFREG" for a mode; NULL if it has no type, or an unknown one. */
const char *file_type_name(uint64_t mode);

/* Seconds in at least `width` columns, then `digits` (0, 3, 6 or 9) decimals, rounded down. */
void format_seconds(struct text *text, uint64_t nanoseconds, size_t width, unsigned digits);

/* Remembers the latest second, since localtime() is slow. Zeroed is empty. */
struct day_clock {
    time_t second;
    char text[sizeof("23:59:59")];
};

/* Local time as "23:59:59.999", from nanoseconds since 1970. */
void format_time_of_day(struct text *text, struct day_clock *clock, uint64_t nanoseconds,
                        unsigned digits);

/*
 * If the text from `start` on holds anything but printable ASCII without quotes, backslashes and
 * angle brackets, moves it to `taken`, for the caller to escape and free.
 */
bool text_take_unless_plain(struct text *text, size_t start, struct text *taken);
