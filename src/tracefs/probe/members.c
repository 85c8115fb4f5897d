#include "tracefs/probe/members.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/parse.h"

enum {
    MAX_MEMBERS = 24,
    LONGEST_NAME = 32,
    DEEPEST_MEMBER = 8,
};

/* The members of one degree of likeness to a name. */
struct member_search {
    const char *wanted;
    enum {
        ITS_OWN,
        NESTED,
        NESTED_WITH_LONGER_PREFIX, /* the kernel's macro sk_state stands for __sk_common.skc_state
                                    */
    } degree;
    struct arena *arena;
    const char *path; /* of the first that fits */
    struct type type;
    size_t count;
};

static bool name_fits(const struct member_search *search, const char *name)
{
    const char *tail = strchr(search->wanted, '_'), *own = strchr(name, '_');

    if (search->degree != NESTED_WITH_LONGER_PREFIX)
        return strcmp(name, search->wanted) == 0;
    return tail && own && tail > search->wanted && strcmp(tail, own) == 0 &&
           strncmp(name, search->wanted, (size_t)(tail - search->wanted)) == 0;
}

static void search_record(struct member_search *search, struct type record, const char *path,
                          int depth)
{
    size_t count = 0;
    AUTO_FREE struct member *members =
        type_is_record(&record) && depth < DEEPEST_MEMBER ? type_members(&record, &count) : NULL;

    for (size_t i = 0; i < count; i++) {
        const struct member *member = &members[i];
        const char *own = member->name ? probe_printf(search->arena, "%s%s%s", path,
                                                      *path ? "." : "", member->name)
                                       : path;

        if (member->name && name_fits(search, member->name) && search->count++ == 0) {
            search->path = own;
            search->type = member->type;
        }
        if (!member->name || search->degree != ITS_OWN)
            search_record(search, type_plain(member->type), own, depth + 1);
    }
}

/* A struct that only wraps a number, as atomic_t does, stands for that number. */
static const char *unwrap(const char *path, struct type type, struct arena *arena)
{
    for (int depth = 0; depth < DEEPEST_MEMBER; depth++) {
        size_t count;

        type = type_plain(type);

        AUTO_FREE struct member *members = type_members(&type, &count);

        if (!type_is_record(&type) || count != 1)
            break;
        path = members->name ? probe_printf(arena, "%s.%s", path, members->name) : path;
        type = members->type;
    }
    return path;
}

/* What is not found stays as it is, for the error that names the nearest members. */
static const char *expand(const struct type *record, const char *name, struct arena *arena)
{
    struct member_search search = {.wanted = name, .arena = arena};

    for (; search.degree <= NESTED_WITH_LONGER_PREFIX && !search.count; search.degree++)
        search_record(&search, *record, "", 0);
    if (search.count != 1)
        return name;
    if (strcmp(search.path, name) != 0)
        notice("taking %s for %s", search.path, name);
    return unwrap(search.path, search.type, arena);
}

char *probe_member_name(const char *item, struct arena *arena)
{
    return probe_name_from(arena, arena_copy(arena, item, strcspn(item, "=:")), LONGEST_NAME);
}

int members_expand(const struct type *record, const char *list, struct name_list *members,
                   struct error *error)
{
    SCOPED(arena_free) struct arena arena = {0};

    if (check_typography(list, error) < 0)
        return -EINVAL;
    FOR_EACH_WORD(item, list) {
        const char *path = strchr(item, '=') ? strchr(item, '=') + 1 : item;
        size_t length = strcspn(path, ":");

        *ARRAY_PUSH(members->names, members->count) =
            xasprintf("%s=%s%s", probe_member_name(item, &arena),
                      expand(record, arena_copy(&arena, path, length), &arena), path + length);
    }
    if (!members->count || members->count > MAX_MEMBERS)
        return error_set(error, EINVAL, "--fields takes 1 to %d members of %s, as in a,b.c",
                         MAX_MEMBERS, record->name);
    return 0;
}

int members_as_arguments(const struct name_list *members, const char *object,
                         struct probe_spec *spec, struct error *error)
{
    struct arena *arena = &spec->arena;

    spec->argument_count = members->count + 1;
    spec->arguments = arena_alloc(arena, spec->argument_count * sizeof(*spec->arguments));
    for (size_t i = 0; i < members->count; i++) {
        const char *member = members->names[i], *path = strchr(member, '=') + 1;
        char *word = probe_printf(arena, "%.*s%s->%s", (int)(path - member), member, object, path);

        if (argument_spec_parse(&spec->arguments[i + 1], word, arena, error) < 0)
            return error_result(error);
    }
    return argument_spec_parse(spec->arguments, probe_strdup(arena, object), arena, error);
}
