#include "tracefs/probe/source.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool try_path(struct source_file *source, const char *dir, const char *path)
{
    char *joined = xasprintf("%s%s%s", dir, *dir && *path != '/' ? "/" : "", path);

    source->text = file_read(&source->length, "%s", joined);
    if (!source->text && errno != ENOENT && errno != ENOTDIR && errno != EINVAL)
        source->failure = errno;
    if (source->text)
        source->path = joined;
    else
        free(joined);
    return source->text != NULL;
}

/* The tree was built somewhere else, so ever more of the path's start is left out. */
static bool try_tree(struct source_file *source, const char *dir, const char *path)
{
    for (const char *rest = path; rest; rest = *rest ? strchr(rest + 1, '/') : NULL)
        if (try_path(source, dir, rest))
            return true;
    return false;
}

static bool try_kernel_tree(struct source_file *source, const char *path)
{
    struct utsname names;
    char *end;
    char dir[128];

    uname(&names);

    long major = strtol(names.release, &end, 10), minor = strtol(end + (*end != '\0'), NULL, 10);

    snprintf(dir, sizeof(dir), "/usr/src/linux-source-%ld.%ld", major, minor);
    return try_tree(source, dir, path);
}

static bool find_file(struct source_file *source, const struct target *target,
                      const struct probe_place *place)
{
    Dwarf_Die function = place->function;
    const char *built_in = die_build_dir(&function);

    if (target->options.source)
        return try_tree(source, target->options.source, place->file);
    return (target->options.symfs && try_path(source, target->options.symfs, place->file)) ||
           (built_in && *place->file != '/' && try_path(source, built_in, place->file)) ||
           try_path(source, "", place->file) ||
           (target->kind != TARGET_USER && try_kernel_tree(source, place->file));
}

/* As in a C compiler, a lone carriage return ends a line, and a NUL is a space. */
static void split_lines(struct source_file *source)
{
    char *at = source->text, *end = at + source->length;

    for (char *nul = at; (nul = memchr(nul, '\0', (size_t)(end - nul)));)
        *nul = ' ';
    if (starts_with(at, BYTE_ORDER_MARK))
        at += strlen(BYTE_ORDER_MARK);
    while (at < end) {
        char *stop = at + strcspn(at, "\r\n");

        *ARRAY_PUSH(source->lines, source->count) = at;
        at = starts_with(stop, "\r\n") ? stop + 2 : stop + (stop < end);
        *stop = '\0';
    }
}

int source_file_open(struct source_file *source, const struct target *target,
                     const struct probe_place *place, struct error *error)
{
    *source = (struct source_file){0};

    bool is_found = find_file(source, target, place);

    if (!is_found && source->failure)
        return error_set(
            error, ENOENT,
            "cannot read the source file %s: %s; give another copy of the tree with -s DIR",
            place->file, strerror(source->failure));
    if (!is_found)
        return error_set(error, ENOENT,
                         "cannot find the source file %s%s%s; give the top of the source tree "
                         "with -s DIR%s",
                         place->file, target->options.source ? " under " : "",
                         target->options.source ? target->options.source : "",
                         target->kind == TARGET_USER ? "" : " (Debian's package is linux-source)");
    split_lines(source);
    return 0;
}

int source_file_check_line(const struct source_file *source, size_t line, struct error *error)
{
    if (line <= source->count)
        return 0;
    return error_set(error, ESTALE,
                     "%s has %zu lines but the debuginfo has code on line %zu, so it is another "
                     "version; give the right tree with -s DIR",
                     source->path, source->count, line);
}

void source_file_close(struct source_file *source)
{
    free(source->path);
    free(source->text);
    free(source->lines);
    *source = (struct source_file){0};
}

static char *without_spaces(const char *text)
{
    char *copy = xcalloc(strlen(text) + 1, 1);

    for (char *to = copy; *text; text++)
        if (!isspace((uint8_t)*text) && !(*text == '\\' && isspace((uint8_t)text[1])))
            *to++ = *text;
    return copy;
}

bool source_line_matches(const struct source_file *source, int line, const char *pattern)
{
    if (line < 1 || (size_t)line > source->count)
        return false;

    AUTO_FREE char *glob = without_spaces(pattern), *text = without_spaces(source->lines[line - 1]);

    return fnmatch(glob, text, 0) == 0;
}
