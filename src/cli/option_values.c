#include "cli/options.h"

#include <errno.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "filter/filter.h"

enum {
    LARGEST_PID = 1 << 22,
    LARGEST_CPU = 8191,
};

static int refuse_tasks(const char *value, struct error *error)
{
    return error_set(error, EINVAL, "'%s' is not a list of ids, such as 1234 or 1234,1240", value);
}

int option_add_recorded_tasks(void *ids, const char *value, struct error *error)
{
    return parse_id_list(value, LARGEST_PID, false, ids) ? 0 : refuse_tasks(value, error);
}

int option_add_tasks(void *ids, const char *value, struct error *error)
{
    if (option_add_recorded_tasks(ids, value, error) < 0 || id_list_has(ids, 0))
        return refuse_tasks(value, error);
    return 0;
}

int option_add_processes(void *scope, const char *value, struct error *error)
{
    struct scope *self = scope;

    if (typed_is_empty(value))
        return refuse_tasks(value, error);
    /* An item has a limit to its length, and ids between spaces would be one item. */
    if (!value[strspn(value, "0123456789-" WORD_SEPARATORS)])
        return option_add_tasks(&self->pids, value, error);
    FOR_EACH_PHRASE(item, value) {
        if (item[strspn(item, "0123456789-" WHITE_SPACE)] && !starts_with(item, "0x"))
            *ARRAY_PUSH(self->names.names, self->names.count) = xstrdup(item);
        else if (option_add_tasks(&self->pids, item, error) < 0)
            return error_result(error);
    }
    return 0;
}

int option_add_cpus(void *ids, const char *value, struct error *error)
{
    if (!parse_id_list(value, LARGEST_CPU, true, ids))
        return error_set(error, EINVAL, "'%s' is not a list of CPUs, such as 0 or 0,2-3", value);
    return 0;
}

int option_add_events(void *selection, const char *value, struct error *error)
{
    return selection_add_list(selection, value, error);
}

int option_add_filter(void *selection, const char *value, struct error *error)
{
    return selection_add_filter(selection, value, error);
}

int option_add_path(void *options, const char *value, struct error *error)
{
    struct filter_options *self = options;

    if (!*value)
        return error_set(error, EINVAL, "-P needs a path, and got an empty one");
    *ARRAY_PUSH(self->paths, self->path_count) = xstrdup(value);
    return 0;
}
