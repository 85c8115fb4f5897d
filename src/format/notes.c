#include "format/notes.h"

#include "base/affix.h"
#include "format/json.h"
#include "format/perf.h"

/* "a b c" as "a, b and c". */
static void add_list(struct text *text, const uint8_t *words, size_t length)
{
    for (const uint8_t *end = words + length, *space; words < end; words = space + 1) {
        space = memchr(words, ' ', (size_t)(end - words)) ?: end;
        escape_plain(text, words, (size_t)(space - words));
        if (space < end)
            text_add(text, memchr(space + 1, ' ', (size_t)(end - space - 1)) ? ", " : " and ");
    }
}

static void add_field(struct text *text, const struct value *field, const char *unit)
{
    struct frame frame = {.symbol = ""};

    if (field->kind == VALUE_ADDRESS && field->symbol)
        frame_next(field->symbol, &(size_t){0}, &frame);
    if (starts_with(unit, ":list"))
        add_list(text, field->bytes, field->count);
    else if (field->kind == VALUE_STRING)
        escape_plain(text, field->bytes, field->count);
    else if (*frame.symbol)
        escape_plain(text, frame.symbol, strlen(frame.symbol));
    else if (field->kind == VALUE_ADDRESS)
        text_add_hex(text, field->raw);
    else if (field->kind == VALUE_MODE)
        text_printf(text, "%04o", (unsigned)field->raw & 07777);
    else if (starts_with(unit, ":ms"))
        text_printf(text, "%.3f ms", (double)field->raw / NS_PER_MS);
    else
        text_add_unsigned(text, field->raw);
}

/* `wanted` ends at a '}'. */
static bool has_text(const struct value *field, const char *wanted)
{
    return field && field->kind == VALUE_STRING && field->count == strcspn(wanted, "}") &&
           memcmp(field->bytes, wanted, field->count) == 0;
}

static void add_sentence(struct text *text, const struct note *note)
{
    size_t optional_start = 0;
    bool is_whole = true;

    for (const char *at = note->sentence; *at; at++) {
        if (*at == '[') {
            optional_start = text->length;
            is_whole = true;
        } else if (*at == ']') {
            text->length = is_whole ? text->length : optional_start;
        } else if (*at == '{') {
            size_t length = strcspn(++at, ":=}");
            const struct value *field = note_field(note, at, length);

            if (at[length] == '=')
                field = has_text(field, at + length + 1) ? field : NULL;
            else if (field)
                add_field(text, field, at + length);
            else
                text_add_char(text, '?');
            is_whole &= field != NULL;
            at = strchr(at, '}');
        } else {
            text_add_char(text, *at);
        }
    }
    if (note->was_looked_up)
        text_add(text, "; seen after the call, so it may have changed");
}

static void add_stack(struct text *text, const char *title, const struct chunk *frames,
                      size_t indent)
{
    text_add_repeated(text, ' ', indent + strlen("why: "));
    text_add(text, title);
    perf_add_frames(text, frames);
}

void format_notes(struct text *text, const struct operation *operation, size_t indent)
{
    for (struct note note = {0}; note_next(operation, &note);) {
        text_add_repeated(text, ' ', indent);
        text_add(text, "why: ");
        add_sentence(text, &note);
        text_add_char(text, '\n');
    }

    const struct chunk *waker = note_stack(operation, STACK_OF_WAKER);
    const struct chunk *sleeper = note_stack(operation, STACK_OF_SLEEPER);

    /* The call's own frames come next, and go on where the sleeper's end. */
    if (waker)
        add_stack(text, "the waker's stack:\n", waker, indent);
    if (waker || sleeper)
        add_stack(text, "its own stack:\n", sleeper, indent);
}

void json_add_notes(struct text *text, const struct operation *operation)
{
    SCOPED(text_free) struct text sentence = {0};
    size_t count = 0;

    for (struct note note = {0}; note_next(operation, &note); count++) {
        if (!count)
            json_add_key(text, "why");
        text_add(text, count ? ",{\"kind\":" : "[{\"kind\":");
        json_add_string(text, note.kind);
        FOR_EACH_VALUE(field, note.fields) {
            json_add_key(text, field->name);
            json_add_value(text, field);
        }
        if (note.chunk->argument == NOTE_TIME) {
            json_add_frames(text, "waker_stack", note_stack(operation, STACK_OF_WAKER));
            json_add_frames(text, "blocked_stack", note_stack(operation, STACK_OF_SLEEPER));
        }
        if (note.was_looked_up)
            text_add(text, ",\"may_have_changed\":true");
        sentence.length = 0;
        add_sentence(&sentence, &note);
        json_add_key(text, "text");
        json_add_text(text, sentence.data, sentence.length);
        text_add_char(text, '}');
    }
    if (count)
        text_add_char(text, ']');
}
