/*
 * Failures and notices.
 *
 * A function that can fail takes a `struct error *` last, and returns a negative errno or NULL.
 * The message names the cause and the way out, in lower case and without a closing full stop.
 * Only `cli` prints it.
 */
#pragma once

#include "base/util.h"

enum {
    EXIT_USAGE = 2,
    EXIT_OWN_FAILURE = 125, /* of a command that runs a program */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct error {
    int code; /* a positive errno */
    char message[2048];
};

/* Replaces the message. The arguments may point into it. */
void error_format(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);

/* error_format() as an expression whose value is -code, and never 0. */
#define error_set(error, code, ...) (error_format(error, code, __VA_ARGS__), error_result(error))

/* The same for a function that fails with NULL. */
#define error_null(error, code, ...) (error_format(error, code, __VA_ARGS__), NULL)

static inline int error_result(const struct error *error)
{
    return error->code > 0 ? -error->code : -1;
}

/* Adds to the message. */
void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Adds any way out of a failure to open one of the kernel's files. Returns error_result(). */
int error_advise_on_access(struct error *error);

/* Prints "weft: MESSAGE" on standard error, with control bytes other than newline escaped. */
void notice(const char *format, ...) PRINTF_LIKE(1);

/* For a call whose failure needs no message. */
#define IGNORED_ERROR (&(struct error){0})
