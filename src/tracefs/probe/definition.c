#include "tracefs/probe/definition.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

char *probe_strdup(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string));
}

char *probe_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *string = arena_alloc(arena, size);

    va_start(arguments, format);
    vsnprintf(string, size, format, arguments);
    va_end(arguments);
    return string;
}

char *probe_take(struct arena *arena, struct text *text)
{
    char *string = probe_strdup(arena, text_string(text));

    text_free(text);
    return string;
}

bool probe_name_is_valid(const char *name)
{
    size_t length = strspn(name, NAME_LETTERS);

    return length && length <= MAX_EVENT_NAME && !name[length] && !isdigit((uint8_t)*name);
}

char *probe_name_from(struct arena *arena, const char *text, size_t longest)
{
    char *name = arena_alloc(arena, longest + 2);
    size_t length = 0;

    if (!*text || isdigit((uint8_t)*text))
        name[length++] = '_';
    for (; *text && length < longest; text++) {
        if (strchr(NAME_LETTERS, *text))
            name[length++] = *text;
        else if (!length || (name[length - 1] != '_' && strpbrk(text, NAME_LETTERS)))
            name[length++] = '_';
    }
    return name;
}

bool probe_definition_is_raw(const char *text)
{
    text += strspn(text, " \t");
    if (*text != 'p' && *text != 'r')
        return false;
    text += 1 + (*text == 'r' ? strspn(text + 1, "0123456789") : 0);
    if (*text == ':' && !isdigit((uint8_t)text[1]))
        text += 1 + strspn(text + 1, NAME_LETTERS "/-");
    return isblank((uint8_t)*text) && text[strspn(text, " \t")];
}

static void parse_names(struct probe_definition *definition, char *names, struct arena *arena)
{
    char *slash = names ? strchr(names, '/') : NULL;

    definition->group = definition->path ? "uprobes" : "kprobes";
    if (slash) {
        *slash = '\0';
        definition->group = names;
        names = slash + 1;
    }
    definition->event = names;
    if (!names || !*names)
        definition->event = probe_name_from(
            arena, probe_printf(arena, "%c_%s", *definition->kind, definition->place), 56);
}

int probe_definitions_parse(struct probe_definitions *list, const char *line, struct error *error)
{
    char *rest = probe_strdup(&list->arena, line + strspn(line, " \t"));
    size_t length = strlen(rest);

    while (length && isspace((uint8_t)rest[length - 1]))
        rest[--length] = '\0';
    if (!probe_definition_is_raw(rest) || strpbrk(rest, "\r\n"))
        return error_set(error, EINVAL,
                         "'%s' is not one line of the form p[:[GROUP/]EVENT] PLACE [ARGUMENTS]",
                         line);

    char *names = strsep(&rest, " \t");

    rest += strspn(rest, " \t");

    char *place = strsep(&rest, " \t");
    char *colon = strrchr(place, ':');
    struct probe_definition *definition = ARRAY_PUSH(list->items, list->count);

    definition->kind = strsep(&names, ":");
    definition->origin = probe_strdup(&list->arena, place);
    definition->arguments = rest ? probe_printf(&list->arena, " %s", rest) : "";
    definition->place = place;
    definition->is_return = *definition->kind == 'r' || strstr(place, "%return");
    if (colon && strchr(place, '/')) {
        *colon = '\0';
        definition->path = place;
        definition->place = colon + 1;
        definition->offset = strtoull(definition->place, NULL, 0);
        if (strchr(definition->place, '('))
            definition->semaphore = strtoull(strchr(definition->place, '(') + 1, NULL, 0);
    }
    parse_names(definition, names, &list->arena);
    return 0;
}

char *probe_definition_format(const struct probe_definition *definition)
{
    return xasprintf("%s:%s/%s %s%s%s%s", definition->kind, definition->group, definition->event,
                     definition->path ? definition->path : "", definition->path ? ":" : "",
                     definition->place, definition->arguments);
}

char *probe_definition_name(const struct probe_definition *definition, struct arena *arena)
{
    return probe_printf(arena, "%s:%s", definition->group,
                        definition->first_event ?: definition->event);
}

const struct probe_definition *probe_definitions_named(const struct probe_definitions *list,
                                                       const char *name)
{
    AUTO_FREE char *group = xstrndup(name, strcspn(name, ":"));
    const char *colon = name + strlen(group);
    return *colon ? probe_definitions_find(list, group, colon + 1) : NULL;
}

const struct probe_definition *probe_definitions_find(const struct probe_definitions *list,
                                                      const char *group, const char *event)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].event, event) == 0 && strcmp(list->items[i].group, group) == 0)
            return &list->items[i];
    return NULL;
}

static uint64_t name_key(const struct probe_definition *item)
{
    return hash_bytes(item->event, strlen(item->event),
                      hash_bytes(item->group, strlen(item->group), 0));
}

int probe_definitions_number(struct probe_definitions *list,
                             const struct probe_definitions *existing, bool force,
                             struct error *error)
{
    struct map taken = {0};
    int result = 0;

    for (size_t i = 0; i < existing->count; i++)
        map_put(&taken, name_key(&existing->items[i]), list);
    for (size_t i = 0; i < list->count && result == 0; i++) {
        struct probe_definition *item = &list->items[i];
        const char *name = item->event;

        if (item->after_first)
            item->first_event = list->items[i - item->after_first].event;
        else if (!force && map_get(&taken, name_key(item)))
            result = error_set(error, EEXIST,
                               "the event %s:%s already exists; delete it with --del, give this "
                               "one a name (NAME=...), or add a numbered one with --force",
                               item->group, item->event);
        for (unsigned number = 1; map_put(&taken, name_key(item), list); number++)
            item->event =
                probe_printf(&list->arena, "%.*s_%u",
                             MAX_EVENT_NAME - snprintf(NULL, 0, "_%u", number), name, number);
    }
    map_free(&taken, NULL);
    return result;
}

void probe_definitions_free(struct probe_definitions *list)
{
    free(list->items);
    arena_free(&list->arena);
    *list = (struct probe_definitions){0};
}
