#include "proc/mounts.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

/* The kernel writes white space and backslashes as three octal digits. */
static const char *unescape(char *word)
{
    char *to = word;

    for (const char *from = word; *from; to++) {
        if (*from != '\\' || strspn(from + 1, "01234567") < 3) {
            *to = *from++;
            continue;
        }
        *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
        from += 4;
    }
    *to = '\0';
    return word;
}

void mount_table_read(struct mount_table *table, uint32_t tid)
{
    mount_table_free(table);
    table->text = file_read(NULL, "/proc/%u/mountinfo", tid);
    for (char *rest = table->text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t id = strtoull(line, NULL, 10);
        char *type = strstr(line, " - "), *point = NULL;

        for (int column = 0; column < 5; column++)
            point = strsep(&line, " ");
        if (!type || !point)
            continue;
        type += strlen(" - ");
        *ARRAY_PUSH(table->entries, table->count) =
            (struct mount_entry){id, unescape(point), unescape(strsep(&type, " "))};
    }
}

const struct mount_entry *mount_table_find(const struct mount_table *table, uint64_t id)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->entries[i].id == id)
            return &table->entries[i];
    return NULL;
}

void mount_table_free(struct mount_table *table)
{
    free(table->entries);
    free(table->text);
    *table = (struct mount_table){0};
}
