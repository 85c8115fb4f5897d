/* Files, opened with the care that root needs. Every descriptor is close-on-exec. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Opens for reading, but never a FIFO or a device, and without waiting for a lease. Returns the
 * descriptor or a negative errno.
 */
int file_open_regular(int directory, const char *path);

/* The terminated contents of a regular file (/proc and /sys too), or NULL with errno set. */
char *file_read(size_t *length, const char *path_format, ...) PRINTF_LIKE(2);

/* The decimal number after the first `label` in a file, which may be "" for its start. */
int64_t file_read_number(const char *path, const char *label, int64_t if_missing);

/* Formats a path of under 64 bytes, such as one in /proc. It lasts as long as the block. */
#define SHORT_PATH(...) short_path((char[64]){0}, __VA_ARGS__)
char *short_path(char buffer[64], const char *format, ...) PRINTF_LIKE(2);

/* For a local descriptor: it is closed when it goes out of scope, unless it is negative. */
#define AUTO_CLOSE SCOPED(close_pointee)
void close_pointee(const int *fd);

/* Writes everything, also to a non-blocking descriptor. Returns 0 or a negative errno. */
int file_write_all(int fd, const void *bytes, size_t length);

enum existing_file {
    EXISTING_KEEP_AS_OLD, /* a regular file that holds anything is renamed to PATH.old */
    EXISTING_TRUNCATE,
    EXISTING_APPEND,
};

/*
 * Opens an output. "-" is a copy of standard output. A symbolic link that belongs to neither the
 * caller nor root is refused, anywhere in the path. Returns the descriptor or a negative errno.
 */
int file_open_output(const char *path, enum existing_file existing, mode_t mode,
                     struct error *error);

/* Whether an output can be opened later: it is, or would be, a plain file in a writable dir. */
bool file_output_can_wait(const char *path);
