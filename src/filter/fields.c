#include "filter/fields.h"

#include <arpa/inet.h>

bool is_task_field(const char *name)
{
    return strcmp(name, "comm") == 0 || strcmp(name, "common_pid") == 0 ||
           strcmp(name, "common_cpu") == 0;
}

struct operand task_field(const char *name, const struct item *item)
{
    const struct record *record = item->operation ? &item->operation->enter->header : item->record;
    const char *comm = record->comm[0] ? record->comm : item->comm;

    if (strcmp(name, "comm") == 0)
        return operand_of_text(comm, strlen(comm));
    if (strcmp(name, "common_pid") == 0)
        return operand_of_field(record->tid, sizeof(record->tid), true);
    if (strcmp(name, "common_cpu") == 0 && record->cpu != CPU_UNKNOWN)
        return operand_of_field(record->cpu, sizeof(record->cpu), true);
    return (struct operand){.kind = OPERAND_ABSENT};
}

static const struct value *latest(const struct value *value)
{
    if (value && value->kind == VALUE_CHANGE && value->children)
        return value->children->next ? value->children->next : value->children;
    return value;
}

static const struct value *find_named(const struct value *first, const char *name, size_t length)
{
    FOR_EACH_VALUE(value, first)
        if (value->name && strncasecmp(value->name, name, length) == 0 && !value->name[length])
            return value;
    return NULL;
}

const struct value *value_find(const struct value *first, const char *path,
                               const struct value **outermost)
{
    *outermost = find_named(first, path, strcspn(path, "."));

    const struct value *value = latest(*outermost);

    while (value && (path = strchr(path, '.'))) {
        path++;
        if (value->kind != VALUE_STRUCT)
            return NULL;
        value = latest(find_named(value->children, path, strcspn(path, ".")));
    }
    return value;
}

static struct operand text_of(const void *bytes, size_t length, bool is_cut)
{
    struct operand text = operand_of_text(bytes, length);

    text.is_cut = is_cut;
    return text;
}

static struct operand join_strings(const struct value *array, struct arena *memory)
{
    size_t length = 0;

    FOR_EACH_VALUE(element, array->children) {
        if (element->kind != VALUE_STRING && element->kind != VALUE_PATH)
            return (struct operand){.kind = OPERAND_ABSENT};
        length += element->count + 1;
    }

    char *joined = arena_alloc(memory, length);
    char *end = joined;
    bool is_cut = false;

    for (const struct value *element = array->children; element && !is_cut;
         element = element->next) {
        if (element != array->children)
            *end++ = ' ';
        if (element->count)
            end = mempcpy(end, element->bytes, element->count);
        is_cut = element->flags & VALUE_CUT;
    }
    return text_of(joined, (size_t)(end - joined), is_cut || array->flags & VALUE_CUT);
}

static struct operand format_address(const struct value *value, struct arena *memory)
{
    char *text = arena_alloc(memory, INET6_ADDRSTRLEN);

    if (value->count == 4 || value->count == 16)
        inet_ntop(value->count == 4 ? AF_INET : AF_INET6, value->bytes, text, INET6_ADDRSTRLEN);
    return operand_of_text(text, strlen(text));
}

struct operand operand_of_value(const struct value *value, struct arena *memory)
{
    if (!value || value->kind == VALUE_STRUCT || value->kind == VALUE_CHANGE)
        return (struct operand){.kind = OPERAND_ABSENT};
    if (value->kind == VALUE_STRING || value->kind == VALUE_PATH)
        return text_of(value->bytes, value->count, value->flags & VALUE_CUT);
    if (value->kind == VALUE_ARRAY)
        return join_strings(value, memory);
    if (value->kind == VALUE_IP_ADDRESS)
        return format_address(value, memory);
    return operand_of_field(value->raw, value->kind == VALUE_DEVICE ? 8 : value->size,
                            value->kind == VALUE_SIGNED || value->kind == VALUE_DESCRIPTOR);
}
