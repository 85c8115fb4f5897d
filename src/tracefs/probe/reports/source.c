/* Lists source lines. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "tracefs/probe/reports.h"
#include "tracefs/probe/source.h"
#include "tracefs/probe/units.h"

enum {
    MAX_LINES_NAMED = 60,
    LONGEST_TAIL = 8 /* lines from a function's last code to its closing brace */
};

static bool is_same_listing(const struct probe_spec *spec, const struct probe_place *a,
                            const struct probe_place *b)
{
    return source_paths_match(a->file, b->file) &&
           (!spec->function || a->first_line == b->first_line);
}

/* A method's closing brace is indented as its first line is. */
static size_t closing_line(const struct source_file *source, size_t first, size_t last_code)
{
    size_t margin = first && first <= source->count ? strspn(source->lines[first - 1], " \t") : 0;

    for (size_t line = last_code; line <= MIN(source->count, last_code + LONGEST_TAIL); line++) {
        size_t indent = strspn(source->lines[line - 1], " \t");
        const char *text = source->lines[line - 1] + indent;

        if (indent > margin || !*text)
            continue;
        if (*text == '}')
            return line;
        if (line > last_code && *text != '#' && !strchr(text, ':'))
            break;
    }
    return last_code;
}

/* Lists the source of the first place, which the others may share. */
static int list_source(struct text *out, const struct probe_spec *spec,
                       const struct source_file *source, const struct probe_place *places,
                       size_t count, struct error *error)
{
    size_t base = spec->function ? (size_t)places->first_line : 0, last_code = 1;
    size_t first = MAX(base + (size_t)spec->line, 1);
    AUTO_FREE bool *has_code = xcalloc(source->count + 1, sizeof(*has_code));

    for (size_t i = 0; i < count; i++) {
        if (!is_same_listing(spec, places, &places[i]))
            continue;
        last_code = MAX(last_code, (size_t)places[i].line);
        has_code[(size_t)places[i].line <= source->count ? places[i].line : 0] = true;
    }

    size_t last = spec->function ? closing_line(source, base, last_code) : source->count;

    if (last_code > source->count || first > last) {
        if (source_file_check_line(source, last_code, error) < 0)
            return error_result(error);
        return error_set(error, ERANGE, "%s starts past the last line, which is %zu", spec->point,
                         last - base);
    }
    report_printf(out, "<%s%s%s:%zu>\n", spec->function ? places->name : "",
                  spec->function ? "@" : "", source->path, first - base);
    for (size_t line = first; line <= MIN(last, base + (size_t)spec->last_line); line++) {
        if (has_code[line])
            text_printf(out, "%7zu  ", line - base);
        else
            text_add_repeated(out, ' ', 9);
        report_printf(out, "%s\n", source->lines[line - 1]);
    }
    text_add_char(out, '\n');
    return 0;
}

/* Without the source, the numbers are still enough to choose a line from another copy of it. */
static void append_lines_with_code(const struct probe_spec *spec, const struct probe_place *places,
                                   size_t count, struct error *error)
{
    int base = spec->function ? places->first_line : 0, shown = base + spec->line - 1;

    for (size_t listed = 0;; listed++) {
        int next = INT_MAX;

        for (size_t i = 0; i < count; i++)
            if (is_same_listing(spec, places, &places[i]) && places[i].line > shown)
                next = MIN(next, places[i].line);
        if (next == INT_MAX || next - base > spec->last_line)
            return;
        if (listed == MAX_LINES_NAMED) {
            error_append(error, " ...");
            return;
        }
        error_append(error, "%s %d", listed ? "" : "\n  The lines that have code are", next - base);
        shown = next;
    }
}

static int list_sources(struct text *out, struct target *target, const struct probe_spec *spec,
                        struct error *error)
{
    struct place_list places = {0};
    int result = places_of_lines(target, spec, &places, error);
    struct target *module =
        result == -ENOENT && spec->function ? target_module_with(target, spec->function) : NULL;

    if (module)
        return list_sources(out, module, spec, error);
    for (size_t i = 0; i < places.count && result == 0; i++) {
        SCOPED(source_file_close) struct source_file source = {0};
        size_t earlier = 0;

        while (!is_same_listing(spec, &places.items[earlier], &places.items[i]) && earlier < i)
            earlier++;
        if (earlier < i)
            continue;
        result = source_file_open(&source, target, &places.items[i], error);
        if (result == 0)
            result = list_source(out, spec, &source, &places.items[i], places.count - i, error);
        else
            append_lines_with_code(spec, &places.items[i], places.count - i, error);
    }
    free(places.items);
    return result;
}

int report_lines(struct text *out, struct target *target, const char *range, struct error *error)
{
    SCOPED(probe_spec_free) struct probe_spec spec = {0};

    return probe_spec_parse_lines(&spec, range, error) ?: list_sources(out, target, &spec, error);
}
