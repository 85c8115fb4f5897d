#include "tracefs/tracepoints.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "base/text.h"
#include "tracefs/field_names.h"
#include "tracefs/print/tokens.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int tracepoints_match(const struct tracefs_dir *dir, const char *glob, struct name_list *names,
                      struct error *error)
{
    AUTO_FREE char *all = file_read(NULL, "%s/available_events", dir->path);

    if (!all) {
        error_format(error, errno, "cannot list the tracepoints in tracefs: %s", strerror(errno));
        return error_advise_on_access(error);
    }
    for (char *rest = all, *line; (line = strsep(&rest, "\n"));)
        if (*line && fnmatch(glob, line, 0) == 0)
            *ARRAY_PUSH(names->names, names->count) = xstrdup(line);
    if (names->count)
        qsort(names->names, names->count, sizeof(*names->names), by_name);
    return 0;
}

int tracepoints_refuse(const struct tracefs_dir *dir, const char *name, struct error *error)
{
    struct suggestions nearest = {.wanted = name};
    SCOPED(name_list_free) struct name_list all = {0};
    const char *colon = strchr(name, ':');
    const char *in_other_group = NULL;

    if (tracepoints_match(dir, "*", &all, error) < 0)
        return error_result(error);
    for (size_t i = 0; i < all.count; i++) {
        suggestions_offer(&nearest, all.names[i]);
        if (colon && strcmp(colon, strchrnul(all.names[i], ':')) == 0)
            in_other_group = all.names[i];
    }
    error_format(error, ENOENT, "no event matches '%s' (%s)", name,
                 starts_with(name, "probe") ? "'weft probe' adds probes" : "see 'weft list'");
    if (in_other_group)
        error_append(error, "; did you mean '%s'?", in_other_group);
    else
        suggestions_append(&nearest, error);
    return -ENOENT;
}

/* A line of printk_formats is `0xADDRESS : "TEXT"`. Those with conversions are not constants. */
static void add_constant_string(struct text *text, const char *line)
{
    const char *open = strchr(line, '"');
    const char *close = strrchr(line, '"');

    if (open == close || strchr(line, '%'))
        return;
    text_add_char(text, ' ');
    for (const char *next = open + 1; next < close; next++)
        text_add_bytes(text, *next == ' ' ? "%20" : next, *next == ' ' ? 3 : 1);
    text_printf(text, "=%" PRId64, (int64_t)strtoull(line, NULL, 16));
}

static void add_constant_strings(const struct tracefs_dir *dir, struct text *text)
{
    struct event_format *format = event_format_parse(text->data, text->length);

    for (size_t i = 0; format && i < format->field_count; i++) {
        if (format->fields[i].shape != FIELD_NUMBER || format->fields[i].meaning != MEANS_TEXT)
            continue;

        AUTO_FREE char *strings = file_read(NULL, "%s/printk_formats", dir->path);

        text_printf(text, FIELD_NAMES_MARK "%s:", format->fields[i].name);
        for (char *rest = strings, *line; (line = strsep(&rest, "\n"));)
            if (text->length < EVENT_FORMAT_LIMIT / 2)
                add_constant_string(text, line);
    }
    event_format_free(format);
}

char *tracepoint_read_format(const struct tracefs_dir *dir, const char *name, struct error *error)
{
    const char *colon = strchr(name, ':');
    struct text text = {0};

    errno = ENOENT;
    if (colon && !strchr(name, '/'))
        text.data = file_read(&text.length, "%s/events/%.*s/%s/format", dir->path,
                              (int)(colon - name), name, colon + 1);
    if (!text.data) {
        if (errno == ENOENT || errno == ENOTDIR) {
            tracepoints_refuse(dir, name, error);
        } else {
            error_format(error, errno, "cannot read the format of %s in tracefs: %s", name,
                         strerror(errno));
            error_advise_on_access(error);
        }
        return NULL;
    }
    text.capacity = text.length + 1;
    if (strstr(text.data, "char *"))
        add_constant_strings(dir, &text);
    return text_take(&text);
}

static bool token_is(const struct token *token, const char *word)
{
    return tokens_have((struct tokens){token, token + 1}, 0, word);
}

static bool token_resembles(const struct token *token, const char *word)
{
    return strlen(word) == token->length && strncasecmp(token->text, word, token->length) == 0;
}

/* Adds the name as the kernel has it. `*field` is NULL for those that it offers on every event. */
static int add_filter_field(struct text *out, const struct event_format *format, const char *event,
                            const struct token *token, const struct event_field **field,
                            struct error *error)
{
    AUTO_FREE char *name = xstrndup(token->text, token->length);
    struct suggestions nearest = {.wanted = name};
    bool is_generic = parse_choice(name, "comm|common_comm|cpu|common_cpu") >= 0;
    bool is_kernels = token_is(token, "COMM") || token_is(token, "CPU");
    const char *separator = "; it has ";

    *field = event_format_field(format, name);
    for (size_t i = 0; i < format->field_count && !*field && !is_kernels; i++)
        if (token_resembles(token, format->fields[i].name))
            *field = &format->fields[i];

    if (*field && (*field)->value_bits)
        return error_set(error, EINVAL,
                         "the kernel cannot filter on '%s', which it has only as raw bits; "
                         "to compare those, fetch it with a type such as :x64",
                         name);
    if (*field || is_generic) {
        text_add(out, *field ? (*field)->name : is_kernels ? name : typed_lower(name));
        return 0;
    }
    error_format(error, EINVAL, "%s has no field '%s' to filter on", event, name);
    for (size_t i = 0; i < format->field_count; i++) {
        suggestions_offer(&nearest, format->fields[i].name);
        if (format->fields[i].is_common)
            continue;
        error_append(error, "%s%s", separator, format->fields[i].name);
        separator = ", ";
    }
    return suggestions_append(&nearest, error);
}

static bool add_number_for(struct text *out, const struct event_field *field,
                           const struct token *token)
{
    const void *named = NULL;
    uint64_t value;

    if (!field || field->meaning == MEANS_TEXT)
        return false;
    for (size_t i = 0; i < field->name_count; i++)
        if (token_is(token, field->names[i].name) ||
            (!named && token_resembles(token, field->names[i].name)))
            named = &field->names[i].value;
    /* Names are kept without their sign, which the kernel wants for a signed field. */
    if (named)
        value = event_field_element(field, named);
    else if (token->kind != TOKEN_NUMBER || field->shape != FIELD_NUMBER ||
             !parse_size_in_filter(token->text, token->length, &value))
        return false;
    text_printf(out, field->is_signed ? "%" PRId64 : "%" PRIu64, value);
    return true;
}

char *tracepoint_filter_prepare(const struct event_format *format, const char *event,
                                const char *filter, struct error *error)
{
    size_t count;
    AUTO_FREE struct token *tokens = tokens_split(filter, strlen(filter), &count);
    const struct event_field *field = NULL;
    const char *copied = filter;
    bool expects_field = true;
    SCOPED(text_free) struct text out = {0};
    int result = 0;

    for (size_t i = 0; tokens && i < count && result == 0; i++) {
        const struct token *token = &tokens[i];

        if (token_is(token, "&&") || token_is(token, "||")) {
            expects_field = true;
        } else if (token->kind == TOKEN_WORD && expects_field) {
            text_add_bytes(&out, copied, (size_t)(token->text - copied));
            copied = token->text + token->length;
            result = add_filter_field(&out, format, event, token, &field, error);
            expects_field = false;
        } else if (token->kind == TOKEN_WORD ||
                   (token->kind == TOKEN_NUMBER && (i == 0 || !token_is(token - 1, ".")))) {
            text_add_bytes(&out, copied, (size_t)(token->text - copied));
            copied = token->text + (add_number_for(&out, field, token) ? token->length : 0);
        }
    }
    text_add(&out, copied);
    return result == 0 ? text_take(&out) : NULL;
}
