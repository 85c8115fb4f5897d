#include "format/strace/colour.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/table.h"
#include "base/affix.h"

#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define WORD UPPER "abcdefghijklmnopqrstuvwxyz-."

enum line_part {
    IN_PREFIX,
    IN_ARGUMENTS,
    IN_RESULT,
};

/* A run of text in one ink. */
struct stroke {
    size_t length;
    enum strace_ink ink;
};

void strace_read_palette(struct strace_palette *palette)
{
    static const char keys[INK_COUNT][9] = {"",       "syscall=", "argname=", "argval=", "call=",
                                            "const=", "comment=", "punct=",   "retval=", "error="};

    *palette = (struct strace_palette){{"0", "33", "39", "35", "33", "34", "36", "0", "32", "31"}};
    for (const char *pair = getenv("STRACE_COLORS"); pair; pair = strchr(pair, ':')) {
        pair += *pair == ':';
        for (size_t ink = INK_SYSCALL; ink < INK_COUNT; ink++) {
            if (!starts_with(pair, keys[ink]))
                continue;

            const char *code = pair + strlen(keys[ink]);
            size_t length = strcspn(code, ":");

            if (length && length < sizeof(*palette->codes) && strspn(code, "0123456789;") == length)
                snprintf(palette->codes[ink], sizeof(*palette->codes), "%.*s", (int)length, code);
        }
    }
}

/* Up to `end`, or else to the end of the line. */
static size_t span_through(const char *at, const char *end)
{
    size_t line = strcspn(at, "\n");
    const char *found = memmem(at, line, end, strlen(end));

    return found ? (size_t)(found - at) + strlen(end) : line;
}

static size_t span_string(const char *at)
{
    size_t length = 1;

    while (at[length] && at[length] != '"' && at[length] != '\n')
        length += at[length] == '\\' && at[length + 1] ? 2 : 1;
    return length + (at[length] == '"');
}

/* `at` is a signal's name without its "SIG". */
static bool is_signal(const char *at)
{
    size_t length = strspn(at, UPPER);

    for (int signal = 1; signal_name(signal); signal++)
        if (strlen(signal_name(signal) + 3) == length && starts_with(at, signal_name(signal) + 3))
            return true;
    return false;
}

static struct stroke read_word(const char *at, struct strace_brush *brush)
{
    size_t length = strspn(at, WORD);

    if (at[length] == '=')
        return (struct stroke){length, INK_NAME};
    if (at[length] == '(' && islower((uint8_t)*at))
        return (struct stroke){length, INK_CALL};
    if (brush->in_comment || !isupper((uint8_t)*at) || starts_with(at, "NULL") ||
        (starts_with(at, "SIG") && is_signal(at + 3)))
        return (struct stroke){length, brush->ink};
    if (starts_with(at, "S_I") || starts_with(at, "O_")) /* strace writes these as one word */
        return (struct stroke){strspn(at, UPPER "|x"), *at == 'O' ? INK_CONSTANT : brush->ink};
    return (struct stroke){length, INK_CONSTANT};
}

static struct stroke read_value(const char *at, struct strace_brush *brush)
{
    if (*at == '"')
        return (struct stroke){span_string(at), brush->in_comment ? INK_VALUE : brush->ink};
    if (starts_with(at, " /* ") || starts_with(at, " */")) {
        brush->in_comment = at[1] == '/';
        brush->ink = brush->in_comment ? INK_COMMENT : INK_VALUE;
        return (struct stroke){3 + brush->in_comment, INK_COMMENT};
    }
    if (starts_with(at, "..."))
        return (struct stroke){3, INK_PUNCTUATION};
    if (starts_with(at, ", ") || starts_with(at, " => "))
        return (struct stroke){*at == ',' ? 2 : 4, INK_PUNCTUATION};
    if (starts_with(at, "[]") || starts_with(at, "~[") || (*at == '[' && is_signal(at + 1)))
        return (struct stroke){span_through(at, "]"), brush->ink};
    if (strchr("=|(){}[]<>", *at)) {
        brush->depth += (*at == '(') - (*at == ')' && brush->depth);
        if (brush->in_comment || *at == '<')
            brush->ink = *at == ')' ? INK_COMMENT : INK_VALUE;
        return (struct stroke){1, INK_PUNCTUATION};
    }
    return strchr(WORD, *at) ? read_word(at, brush) : (struct stroke){1, brush->ink};
}

static struct stroke read_prefix(const char *at, struct strace_brush *brush)
{
    size_t word = strspn(at, WORD);

    if (starts_with(at, "<... ") || (word && at[word] == '(')) {
        struct stroke name = word ? (struct stroke){word, INK_SYSCALL}
                                  : (struct stroke){span_through(at, ">"), brush->ink};

        *brush = (struct strace_brush){IN_ARGUMENTS, INK_VALUE, brush->shown, .depth = !word};
        return name;
    }
    if (starts_with(at, "--- SIG")) {
        struct stroke name = {span_through(at + 4, " ") + 4, brush->ink};

        *brush = (struct strace_brush){IN_ARGUMENTS, INK_VALUE, brush->shown, .depth = 1};
        return name;
    }
    if (starts_with(at, "--- ") || starts_with(at, "+++ ") || starts_with(at, " > ") ||
        starts_with(at, " | ") || starts_with(at, " * ") || starts_with(at, "strace: "))
        return (struct stroke){strcspn(at, "\n"), brush->ink};
    if (!strchr("[]<>", *at))
        return (struct stroke){word ?: 1, brush->ink};
    brush->ink = INK_VALUE;
    return (struct stroke){1, INK_PUNCTUATION};
}

static struct stroke read_result(const char *at, struct strace_brush *brush)
{
    if (*at == ' ' && !starts_with(at, " /*"))
        return (struct stroke){1, INK_NONE};
    if (*at == 'E' || *at == '(') {
        brush->ink = *at == 'E' || brush->ink == INK_ERROR ? INK_ERROR : INK_RESULT;

        const char *end = *at == '(' ? memrchr(at, ')', strcspn(at, "\n")) : NULL;

        return (struct stroke){end ? (size_t)(end + 1 - at) : strcspn(at, " \n"), brush->ink};
    }
    return read_value(at, brush);
}

static struct stroke read_stroke(const char *at, bool in_brackets, struct strace_brush *brush)
{
    if (*at == '\n') {
        *brush = (struct strace_brush){.shown = brush->shown};
        return (struct stroke){1, INK_NONE};
    }
    if (in_brackets && *at != '{' && *at != '>') /* a path, a task's name or a time */
        return (struct stroke){strcspn(at, "<>\n") ?: 1, INK_VALUE};
    if (brush->part == IN_PREFIX)
        return read_prefix(at, brush);
    if (brush->part == IN_RESULT)
        return read_result(at, brush);
    if (starts_with(at, " <") || starts_with(at, "<... "))
        return (struct stroke){span_through(at, ">"), *at == ' ' ? INK_NONE : INK_VALUE};
    if (brush->depth || *at == '(')
        return read_value(at, brush);
    if (*at == '=')
        *brush = (struct strace_brush){IN_RESULT, INK_RESULT, .shown = brush->shown};
    return (struct stroke){1, *at == '=' ? INK_PUNCTUATION : INK_NONE};
}

static void use_ink(struct text *painted, const struct strace_palette *palette,
                    struct strace_brush *brush, enum strace_ink ink)
{
    if (strcmp(palette->codes[ink], palette->codes[brush->shown]) != 0)
        text_printf(painted, ink && brush->shown ? "\033[0;%sm" : "\033[%sm", palette->codes[ink]);
    brush->shown = (uint8_t)ink;
}

void strace_paint(struct text *painted, struct text *plain, const struct strace_palette *palette,
                  struct strace_brush *brush)
{
    const char *start = text_string(plain);

    for (const char *at = start; *at;) {
        struct stroke stroke = read_stroke(at, at > start && at[-1] == '<', brush);

        use_ink(painted, palette, brush, stroke.ink);
        text_add_bytes(painted, at, stroke.length);
        at += stroke.length;
    }
    /* The program may write to the same terminal before the line goes on. */
    use_ink(painted, palette, brush, INK_NONE);
}
