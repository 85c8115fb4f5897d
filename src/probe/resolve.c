#include "probe/resolve.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "probe/spec.h"

struct target {
    struct target_options options;
};

struct target *target_open(const struct target_options *options, UNUSED struct error *error)
{
    return xmemdup(options, sizeof(*options));
}

void target_close(struct target *target)
{
    free(target);
}

int probe_resolve(struct target *target, const char *text,
                  UNUSED const struct resolve_options *options, struct probe_definitions *list,
                  struct error *error)
{
    struct probe_spec spec;
    struct arena *arena = &list->arena;

    if (probe_definition_is_raw(text))
        return probe_definitions_parse(list, text, error);

    int result = probe_spec_parse(&spec, text, error);

    if (result == 0 && (target->options.binary || spec.file || spec.has_line || spec.pattern))
        result = error_set(error, ENOTSUP, "only kernel symbols can be probed");
    if (result == 0) {
        struct probe_definition *item = ARRAY_PUSH(list->items, list->count);

        item->kind = spec.is_return ? "r" : "p";
        item->event = probe_name_from(arena, spec.event ? spec.event : spec.function, 56);
        item->origin = probe_strdup(arena, spec.point);
        item->place = probe_printf(arena, "%s+%" PRIu64, spec.function, spec.offset);
        item->arguments = probe_strdup(arena, text + strcspn(text, " "));
    }
    probe_spec_free(&spec);
    return result;
}
