/* The lists of -F. */
#include "view/samples/script_fields.h"

#include <errno.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "view/samples/script.h"

static const char *const field_names[] = {"comm",   "pid",    "tid",   "cpu",    "time",
                                          "period", "event",  "trace", "addr",   "ip",
                                          "sym",    "symoff", "dso",   "srcline"};

static int choose_field(struct field_choice *choice, const char *word, struct error *error)
{
    const char *name = word + (*word == '+' || *word == '-');
    struct suggestions nearest = {.wanted = name};

    for (unsigned i = 0; i < ARRAY_SIZE(field_names); i++) {
        suggestions_offer(&nearest, field_names[i]);
        if (!typed_equals(name, field_names[i]))
            continue;
        choice->is_whole_list |= name == word;
        *(*word == '-' ? &choice->removed : &choice->added) |= 1U << i;
        return 0;
    }
    error_format(error, EINVAL, "unknown field '%s'; -F takes", name);
    for (size_t i = 0; i < ARRAY_SIZE(field_names); i++)
        error_append(error, "%s %s", i ? "," : "", field_names[i]);
    return suggestions_append(&nearest, error);
}

int script_choose_fields(struct script_options *options, const char *list, struct error *error)
{
    static const char *const classes[CLASS_COUNT] = {"trace", "sw", "hw"};
    size_t first = 0;
    size_t end = CLASS_COUNT;

    for (size_t i = 0; i < end; i++) {
        if (typed_after(list, classes[i], ':')) {
            list = typed_after(list, classes[i], ':');
            first = i;
            end = i + 1;
        }
    }
    list += strspn(list, WORD_SEPARATORS);
    for (size_t i = first; i < end; i++) {
        if (*list != '+' && *list != '-')
            options->fields[i] = (struct field_choice){.is_whole_list = true};
        FOR_EACH_WORD(word, list)
            if (choose_field(&options->fields[i], word, error) < 0)
                return error_result(error);
    }
    return 0;
}

bool script_shows_ips(const struct script_options *options)
{
    return options->fields[CLASS_TRACE].added & (WHERE | SOURCE_LINE);
}

bool script_shows_source_lines(const struct script_options *options)
{
    unsigned added = 0;

    for (size_t i = 0; i < CLASS_COUNT; i++)
        added |= options->fields[i].added;
    return added & SOURCE_LINE;
}
