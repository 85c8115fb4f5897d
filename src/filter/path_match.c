#include "filter/path_match.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "filter/binding.h"
#include "record/chunks.h"
#include "record/descriptor.h"

struct pattern {
    char *path; /* relative if the working directory may be unknown */
    size_t length;
    bool takes_all_below;
};

struct path_match {
    const struct id_list *descriptors;
    struct pattern *patterns;
    size_t count;
    struct text scratch;
};

struct span {
    const char *text;
    size_t length;
};

static void add_pattern(struct path_match *match, const char *path, bool takes_all_below)
{
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    *ARRAY_PUSH(match->patterns, match->count) =
        (struct pattern){xstrndup(path, length), length, takes_all_below};
}

/* Descriptors and working directories are named without symbolic links. */
static void add_real_path(struct path_match *match, char *path, bool takes_all_below)
{
    char *slash = strrchr(path, '/');
    char *real = realpath(path, NULL);

    if (real)
        add_pattern(match, real, takes_all_below);
    free(real);

    /* The file itself may be a link, or not exist yet. */
    *slash = '\0';
    real = realpath(path, NULL);
    if (real) {
        char *joined = xasprintf("%s/%s", real, slash + 1);

        add_pattern(match, joined, takes_all_below);
        free(joined);
    }
    free(real);
}

static void add_path(struct path_match *match, const char *given, bool replay)
{
    size_t length = strlen(given);
    bool takes_all_below = length && given[length - 1] == '/';
    char *directory = given[0] == '/' ? NULL : get_current_dir_name();
    struct text path = {0};

    if (directory)
        path_append(&path, directory, strlen(directory));
    path_append(&path, given, length);
    add_pattern(match, text_string(&path), takes_all_below);
    if (given[0] != '/')
        add_pattern(match, given, takes_all_below);
    if (!replay)
        add_real_path(match, path.data, takes_all_below);
    text_free(&path);
    free(directory);
}

struct path_match *path_match_new(const struct narrowing *narrowing)
{
    if (!narrowing->path_count && !narrowing->descriptors.count)
        return NULL;

    struct path_match *match = xcalloc(1, sizeof(*match));

    match->descriptors = &narrowing->descriptors;
    for (size_t i = 0; i < narrowing->path_count; i++)
        add_path(match, narrowing->paths[i], narrowing->replay);
    return match;
}

void path_match_free(struct path_match *match)
{
    for (size_t i = 0; i < match->count; i++)
        free(match->patterns[i].path);
    free(match->patterns);
    text_free(&match->scratch);
    free(match);
}

static bool is_wanted(const struct path_match *match, struct span path)
{
    for (size_t i = 0; i < match->count; i++) {
        const struct pattern *pattern = &match->patterns[i];

        if (path.length < pattern->length || memcmp(path.text, pattern->path, pattern->length) != 0)
            continue;
        if (path.length == pattern->length ||
            (pattern->takes_all_below &&
             (path.text[pattern->length] == '/' || strcmp(pattern->path, "/") == 0)))
            return true;
    }
    return false;
}

/* Empty unless the chunk names a file by its whole path. */
static struct span path_of_descriptor(const struct chunk *chunk)
{
    const struct descriptor_info *info = chunk_data(chunk);

    if (chunk->kind != CHUNK_DESCRIPTOR || chunk->length < sizeof(*info) ||
        info->kind != DESCRIPTOR_PATH || info->flags & DESCRIPTOR_CUT)
        return (struct span){"", 0};
    return (struct span){(const char *)(info + 1), chunk->length - sizeof(*info)};
}

/* What could not be read at entry may come with the exit. */
static const struct chunk *find_chunk(const struct call *call, enum chunk_kind kind,
                                      uint64_t address)
{
    const struct record *records[] = {&call->enter->header,
                                      call->exit ? &call->exit->header : NULL};

    for (size_t i = 0; i < ARRAY_SIZE(records) && records[i]; i++)
        FOR_EACH_CHUNK(chunk, records[i])
            if (chunk->kind == kind && chunk->address == address && chunk->status == CHUNK_COMPLETE)
                return chunk;
    return NULL;
}

/* Where the lookup of a relative path starts. */
static int32_t directory_for(const struct call *call, unsigned place)
{
    int8_t directory = call->syscall->directories[place];

    return directory >= 0 ? (int32_t)call->enter->args[directory] : AT_FDCWD;
}

static bool argument_is_wanted(struct path_match *match, const struct call *call, unsigned place)
{
    const struct chunk *chunk = find_chunk(call, CHUNK_STRING, call->enter->args[place]);

    /* What a new link points to is only text, and is not looked up. */
    if (!chunk || call->syscall->directories[place] == NOT_LOOKED_UP)
        return false;

    struct span name = {chunk_data(chunk), chunk->length};
    struct text *path = &match->scratch;

    path->length = 0;
    if (name.length == 0 || name.text[0] != '/') {
        int64_t fd = directory_for(call, place);
        const struct chunk *directory = find_chunk(call, CHUNK_DESCRIPTOR, (uint64_t)fd);
        struct span start = directory ? path_of_descriptor(directory) : (struct span){"", 0};

        if (start.length == 0)
            return fd == AT_FDCWD && is_wanted(match, name);
        path_append(path, start.text, start.length);
    }
    path_append(path, name.text, name.length);
    return is_wanted(match, (struct span){path->data, path->length});
}

static bool has_wanted_descriptor(const struct path_match *match, const struct record *record)
{
    FOR_EACH_CHUNK(chunk, record) {
        if (chunk->kind != CHUNK_DESCRIPTOR || (int64_t)chunk->address == AT_FDCWD)
            continue;
        if (is_wanted(match, path_of_descriptor(chunk)) ||
            (chunk->phase == PHASE_ENTRY &&
             id_list_has(match->descriptors, (uint32_t)chunk->address)))
            return true;
    }
    return false;
}

bool path_match_passes(struct path_match *match, const struct call *call)
{
    if (has_wanted_descriptor(match, &call->enter->header) ||
        (call->exit && has_wanted_descriptor(match, &call->exit->header)))
        return true;
    for (unsigned place = 0; call->syscall && place < SYSCALL_ARGS; place++) {
        if (match->count && call->syscall->path_arguments & 1U << place &&
            argument_is_wanted(match, call, place))
            return true;
        /* One that is not open has no chunk. */
        if (id_list_has(match->descriptors, (uint32_t)call->enter->args[place]) &&
            register_is_descriptor(call->syscall, place))
            return true;
    }
    return false;
}
