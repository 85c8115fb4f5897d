#include "tracefs/print_hints.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/text.h"
#include "tracefs/field_names.h"
#include "tracefs/print_tokens.h"

enum {
    MAX_NAMES = 4096,
};

static struct event_field *field_named(struct event_format *format, const char *name, size_t length)
{
    for (size_t i = 0; i < format->field_count; i++)
        if (strlen(format->fields[i].name) == length &&
            memcmp(format->fields[i].name, name, length) == 0)
            return &format->fields[i];
    return NULL;
}

/* The field that an expression starts with, as in "(long)(REC->flags) & 3", and what follows. */
static struct event_field *leading_field(struct event_format *format, struct tokens run,
                                         struct tokens *rest)
{
    run = tokens_unwrap(run);
    if (run.first == run.end)
        return NULL;

    size_t span = tokens_have(run, 0, "(") ? run.first->span : 3;

    if (span > (size_t)(run.end - run.first))
        return NULL;

    struct tokens reference = {run.first, run.first + span};

    *rest = (struct tokens){reference.end, run.end};
    reference = tokens_unwrap(reference);
    if (reference.end - reference.first != 3 || !tokens_have(reference, 0, "REC") ||
        !tokens_have(reference, 1, "->") || reference.first[2].kind != TOKEN_WORD)
        return NULL;
    return field_named(format, reference.first[2].text, reference.first[2].length);
}

static void add_name(struct event_format *format, struct event_field *field, const char *name,
                     size_t length, uint64_t value)
{
    size_t count = field->name_count;

    if (count == MAX_NAMES || length == 0)
        return;
    if (field->element_size < sizeof(value))
        value &= (UINT64_C(1) << field->element_size * 8) - 1;
    /* The array doubles whenever its count is a power of two. */
    if ((count & (count - 1)) == 0) {
        void *names = arena_alloc(&format->memory, (count * 2 + 1) * sizeof(*field->names));

        field->names = count ? memcpy(names, field->names, count * sizeof(*field->names)) : names;
    }
    ((struct field_name *)field->names)[field->name_count++] =
        (struct field_name){arena_copy(&format->memory, name, length), value};
}

/* A run of `{ VALUE, "NAME" }`. */
static void add_table(struct event_format *format, struct event_field *field, struct tokens table)
{
    while (table.first < table.end) {
        struct tokens entry = tokens_take_item(&table);
        uint64_t value;

        if (!tokens_have(entry, 0, "{"))
            continue;
        entry = tokens_inside(entry.first);
        if (tokens_evaluate(tokens_take_item(&entry), &value) && entry.end - entry.first == 1 &&
            entry.first->kind == TOKEN_STRING)
            add_name(format, field, entry.first->text, entry.first->length, value);
    }
}

static bool word_starts_with(const struct token *token, const char *prefix)
{
    return token->kind == TOKEN_WORD && token->length >= strlen(prefix) &&
           memcmp(token->text, prefix, strlen(prefix)) == 0;
}

/* `call` starts with __print_flags( or __print_symbolic(. */
static void learn_from_call(struct event_format *format, struct tokens call, bool is_flags)
{
    struct tokens arguments = tokens_inside(call.first + 1);
    struct tokens after = {arguments.end + 1, call.end};
    struct tokens rest;
    struct event_field *field = leading_field(format, tokens_take_item(&arguments), &rest);

    if (!field || field->shape != FIELD_NUMBER || field->name_count ||
        (rest.first < rest.end && !(is_flags && tokens_have(rest, 0, "&"))))
        return;
    /* As in `state ? __print_flags(...) : "R"`. */
    if (is_flags && tokens_have(after, 0, ":") && after.first + 1 < after.end &&
        after.first[1].kind == TOKEN_STRING)
        add_name(format, field, after.first[1].text, after.first[1].length, 0);
    add_table(format, field, arguments);
    if (field->name_count)
        field->meaning = is_flags ? MEANS_FLAGS : MEANS_ENUM;
}

/* `REC->state & BIT ? "+" : ""` names one more flag. */
static void learn_from_test(struct event_format *format, struct tokens argument)
{
    struct tokens mask;
    uint64_t value;

    if (argument.end - argument.first < 6)
        return;

    struct tokens choice = {argument.end - 4, argument.end};

    if (!tokens_have(choice, 0, "?") || choice.first[1].kind != TOKEN_STRING ||
        !tokens_have(choice, 2, ":") || choice.first[3].kind != TOKEN_STRING ||
        choice.first[3].length)
        return;

    struct event_field *field =
        leading_field(format, (struct tokens){argument.first, choice.first}, &mask);

    if (field && field->meaning == MEANS_FLAGS && tokens_have(mask, 0, "&") &&
        tokens_evaluate((struct tokens){mask.first + 1, mask.end}, &value) &&
        !(value & (value - 1)))
        add_name(format, field, choice.first[1].text, choice.first[1].length, value);
}

static enum field_meaning meaning_of_pointer(const struct event_field *field, const char *suffix)
{
    if (field->shape == FIELD_NUMBER)
        return *suffix && strchr("sSfFB", *suffix) ? MEANS_CODE : MEANS_POINTER;
    if (tolower((unsigned char)suffix[0]) != 'i')
        return field->meaning;
    return suffix[1] == 'S' ? MEANS_SOCKET_ADDRESS : MEANS_IP_ADDRESS;
}

static void learn_from_conversion(struct event_format *format, const char *conversion,
                                  struct tokens argument)
{
    struct tokens rest;
    struct event_field *field = leading_field(format, argument, &rest);

    learn_from_test(format, argument);
    if (!field || field->name_count ||
        (rest.first < rest.end &&
         !(tokens_have(rest, 0, "[") && rest.first + rest.first->span == rest.end)))
        return;
    if (*conversion == 'p' && field->meaning != MEANS_CODE)
        field->meaning = (uint8_t)meaning_of_pointer(field, conversion + 1);
    else if (tolower((unsigned char)*conversion) == 'x' && field->meaning == MEANS_NUMBER)
        field->meaning = MEANS_HEX;
    else if (*conversion == 's' && field->shape == FIELD_NUMBER && field->size >= sizeof(uint32_t))
        field->meaning = MEANS_TEXT;
}

static void learn_from_conversions(struct event_format *format, struct tokens all)
{
    struct tokens strings = tokens_take_item(&all);
    struct text joined = {0};

    for (const struct token *token = strings.first; token < strings.end; token++)
        if (token->kind == TOKEN_STRING)
            text_add_bytes(&joined, token->text, token->length);
    for (const char *next = text_string(&joined); (next = strchr(next, '%')); next++) {
        for (next++; *next && strchr("#0123456789-+ .*hlLqzZjt", *next); next++)
            if (*next == '*')
                tokens_take_item(&all);
        if (!*next)
            break;
        if (*next != '%')
            learn_from_conversion(format, next, tokens_take_item(&all));
    }
    text_free(&joined);
}

void print_hints_apply(struct event_format *format, const char *text, size_t length)
{
    size_t count;
    struct token *tokens = tokens_split(text, length, &count);

    if (!tokens)
        return;

    const struct tokens all = {tokens, tokens + count};

    for (struct tokens run = all; run.first < run.end; run.first++) {
        bool is_flags = word_starts_with(run.first, "__print_flags");

        if ((is_flags || word_starts_with(run.first, "__print_symbolic")) &&
            tokens_have(run, 1, "("))
            learn_from_call(format, run, is_flags);
    }
    learn_from_conversions(format, all);
    free(tokens);
}

static void apply_pair(struct event_format *format, struct event_field *field, const char *pair,
                       size_t length)
{
    const char *equals = memrchr(pair, '=', length);
    struct text name = {0};

    if (!equals)
        return;
    for (const char *next = pair; next < equals; next++) {
        bool is_space = starts_with(next, "%20");

        text_add_char(&name, (char)(is_space ? ' ' : *next));
        next += is_space ? 2 : 0;
    }
    add_name(format, field, name.data, name.length, strtoull(equals + 1, NULL, 10));
    text_free(&name);
}

void field_names_apply(struct event_format *format, const char *lines)
{
    while ((lines = strstr(lines, FIELD_NAMES_MARK))) {
        lines += strlen(FIELD_NAMES_MARK);

        size_t length = strcspn(lines, ":\n");
        struct event_field *field = field_named(format, lines, length);

        if (!field || field->shape != FIELD_NUMBER)
            continue;
        for (lines += length; *lines && *lines != '\n'; lines += length) {
            length = strcspn(++lines, " \n");
            apply_pair(format, field, lines, length);
        }
        if (field->name_count && field->meaning != MEANS_TEXT)
            field->meaning = MEANS_ENUM;
    }
}
