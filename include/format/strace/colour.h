/*
 * Colours strace's lines after they are written, so that plain ones pay nothing. Traced bytes are
 * escaped and enclosed by then, and cannot pass for syntax.
 */
#pragma once

#include <stdbool.h>

#include "base/text.h"

enum strace_ink {
    INK_NONE,
    INK_SYSCALL,
    INK_NAME,
    INK_VALUE,
    INK_CALL,
    INK_CONSTANT,
    INK_COMMENT,
    INK_PUNCTUATION,
    INK_RESULT,
    INK_ERROR,
    INK_COUNT,
};

struct strace_palette {
    char codes[INK_COUNT][32]; /* SGR parameters */
};

/* The place in a line that was left open. Zeroed is the start of one. */
struct strace_brush {
    uint8_t part, ink, shown;
    bool in_comment;
    int depth; /* of parentheses */
};

/* strace's colours, as STRACE_COLORS changes them. */
void strace_read_palette(struct strace_palette *palette);

/* Appends `plain` with colours. It may end within a line, between two arguments. */
void strace_paint(struct text *painted, struct text *plain, const struct strace_palette *palette,
                  struct strace_brush *brush);
