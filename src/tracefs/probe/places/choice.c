/* Chooses, among a function's or a file's places, those that a point means. */
#include "tracefs/probe/places.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/source.h"

enum {
    NEAREST_LINES = 2 /* on each side */
};

static int written_line(const struct probe_spec *spec, const struct probe_place *place)
{
    return place->line - (spec->function ? place->first_line : 0);
}

/* The line with code that comes next after `line` in a direction (1 or -1); or -1. */
static int next_line(const struct probe_spec *spec, const struct place_list *all, int line,
                     int direction)
{
    int best = -1;

    for (size_t i = 0; i < all->count; i++) {
        int other = written_line(spec, &all->items[i]);

        if ((other - line) * direction > 0 && (best < 0 || (best - other) * direction > 0))
            best = other;
    }
    return best;
}

static int explain_empty_line(const struct probe_spec *spec, const struct place_list *all,
                              struct error *error)
{
    const char *name = spec->function ? spec->function : spec->file;
    const char *lead = "; the nearest lines that have some are";
    int line = spec->line, after = 0;

    for (int i = 0; i < NEAREST_LINES && next_line(spec, all, line, -1) >= 0; i++)
        line = next_line(spec, all, line, -1);
    error_format(error, EINVAL, "%s:%d has no code", name, spec->line);
    for (line = next_line(spec, all, line - 1, 1); line >= 0 && after < NEAREST_LINES;
         line = next_line(spec, all, line, 1)) {
        error_append(error, "%s %s:%d", lead, name, line);
        after += line > spec->line;
        lead = ",";
    }
    if (spec->function && !after)
        error_append(error, " (lines count from the function's first; for the file's own "
                            "numbers, write FILE:LINE)");
    return -EINVAL;
}

static void add_once(struct place_list *list, const struct probe_place *place)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].address == place->address)
            return;
    *ARRAY_PUSH(list->items, list->count) = *place;
}

static int choose_lines(struct target *target, const struct probe_spec *spec,
                        const struct resolve_options *options, const struct place_list *all,
                        struct place_list *list, struct error *error)
{
    SCOPED(source_file_close) struct source_file source = {0};
    const char *loaded = "";
    bool only_inlined = false;

    for (size_t i = 0; i < all->count && list->count <= options->max_probes; i++) {
        struct probe_place place = all->items[i];

        if (spec->pattern && strcmp(loaded, place.file) != 0) {
            loaded = place.file;
            source_file_close(&source);
            if (source_file_open(&source, target, &place, error) < 0)
                return error_result(error);
        }
        if (spec->pattern && source_file_check_line(&source, (size_t)place.line, error) < 0)
            return error_result(error);
        if (spec->pattern ? !source_line_matches(&source, place.line, spec->pattern)
                          : written_line(spec, &place) != spec->line)
            continue;
        place.symbol = target_symbol_at(target, place.address, true);
        if (place.inlined && options->no_inlines)
            only_inlined = true;
        else
            add_once(list, &place);
    }
    if (list->count)
        return 0;
    if (only_inlined)
        return error_set(error, EINVAL, "%s exists only inlined; leave out --no-inlines",
                         spec->point);
    if (spec->pattern)
        return error_set(error, EINVAL,
                         "no line with code matches '%s'; the pattern must cover the whole line, "
                         "as '*%s*' would",
                         spec->pattern, spec->pattern);
    return explain_empty_line(spec, all, error);
}

/* What gcc split off is entered from the function's head, which has a place of its own. */
static bool is_later_part(const struct probe_place *place)
{
    return !place->at_entry ||
           (!place->inlined && place->symbol && strstr(place->symbol->name, ".part."));
}

static bool has_head(const struct place_list *all, const struct probe_place *part)
{
    for (size_t i = 0; i < all->count; i++)
        if (!is_later_part(&all->items[i]) && strcmp(all->items[i].name, part->name) == 0)
            return true;
    return false;
}

static int choose_entries(const struct probe_spec *spec, const struct resolve_options *options,
                          const struct place_list *all, struct place_list *list,
                          struct error *error)
{
    bool only_calls = options->no_inlines || spec->is_return || spec->offset;
    bool any_inlined = false;

    for (size_t i = 0; i < all->count; i++)
        any_inlined |= all->items[i].inlined && all->items[i].at_entry;
    for (size_t i = 0; i < all->count; i++) {
        const struct probe_place *place = &all->items[i];
        /* Where the head is inlined, only the split-off part has a return to catch. */
        bool needed = spec->is_return && any_inlined;

        if ((place->inlined && only_calls) ||
            (is_later_part(place) && !needed && has_head(all, place)))
            continue;
        *ARRAY_PUSH(list->items, list->count) = *place;
    }
    if (!list->count)
        return error_set(error, EINVAL, "%s exists only inlined into its callers, so %s",
                         spec->function,
                         spec->is_return ? "it has no return to probe; probe its last line instead"
                         : spec->offset  ? "an offset has no meaning; give a line instead"
                                         : "--no-inlines leaves nothing to probe");
    if (any_inlined && spec->is_return)
        notice("%s is also inlined, and those copies have no return to probe", spec->function);
    return 0;
}

static int move_by_offset(struct target *target, const struct probe_spec *spec,
                          struct place_list *list, struct error *error)
{
    for (size_t i = 0; i < list->count; i++) {
        struct probe_place *place = &list->items[i];

        if (place->symbol && place->symbol->size && spec->offset >= place->symbol->size)
            return error_set(error, ERANGE, "%s is past the end of %s, which has %" PRIu64 " bytes",
                             spec->point, place->symbol->name, place->symbol->size);
        place->address += spec->offset;
        place->at_entry = false;
        if (place_check_boundary(target, place, error) < 0)
            return error_result(error);
    }
    return 0;
}

static int find_address(struct target *target, const struct probe_spec *spec,
                        struct place_list *list, struct error *error)
{
    struct probe_place *place = ARRAY_PUSH(list->items, list->count);

    *place = place_at(target, spec->offset);
    if (spec->has_line || spec->has_offset || spec->pattern || spec->file)
        return error_set(error, EINVAL, "an address takes no line, offset or file: %s",
                         spec->point);

    return place_check_boundary(target, place, error);
}

int places_find(struct target *target, const struct probe_spec *spec,
                const struct resolve_options *options, struct place_list *list, struct error *error)
{
    AUTO_FREE_LIST struct place_list all = {0};
    bool cut_short = false;
    int result;

    if (spec->has_address)
        return find_address(target, spec, list, error);
    if (spec->line || spec->pattern || !spec->function) {
        result = places_of_lines(target, spec, &all, error);
        if (result == 0)
            result = choose_lines(target, spec, options, &all, list, error);
    } else {
        bool only_calls = options->no_inlines || spec->is_return || spec->offset;
        bool glob = name_is_glob(spec->function);
        /* Parts are dropped below, so a search that ends early must end well past the limit. */
        size_t enough = only_calls && !glob ? SIZE_MAX : 4 * options->max_probes;

        result = places_of_functions(target, spec, !(only_calls && glob), enough, &all, error);
        if (result == 0)
            result = choose_entries(spec, options, &all, list, error);
        if (result == 0 && spec->offset)
            result = move_by_offset(target, spec, list, error);
        cut_short = all.count > enough;
    }
    if (result == 0 && (cut_short || list->count > options->max_probes))
        return error_set(error, E2BIG,
                         "%s is in more than %" PRIu64
                         " places; narrow it with @FILE, or give %sa higher --max-probes",
                         spec->point, options->max_probes,
                         options->by_type ? "" : "'weft probe' --no-inlines or ");
    return result;
}
