#include "filter/wanted_files.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/path.h"
#include "proc/file_identity.h"

struct pattern {
    char *path; /* relative if the working directory may be unknown */
    size_t length;
    bool takes_all_below;
};

/* A file that -P names, or the directory that it is in. */
struct known_file {
    char *path;
    struct file_identity identity;
};

struct wanted_files {
    const struct filter_options *options;
    struct pattern *patterns;
    size_t pattern_count;
    struct known_file *known;
    size_t known_count;
    struct map added; /* struct descriptor_info, by key_of() */
    struct text path, name;
};

static void add_pattern(struct wanted_files *files, const char *path, bool takes_all_below)
{
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    *ARRAY_PUSH(files->patterns, files->pattern_count) =
        (struct pattern){xstrndup(path, length), length, takes_all_below};
}

static void add_known(struct wanted_files *files, const char *path)
{
    struct file_identity identity;

    if (file_identity_read(&identity, path))
        *ARRAY_PUSH(files->known, files->known_count) =
            (struct known_file){xstrdup(path), identity};
}

/* Descriptors and working directories are named without symbolic links. */
static void add_local_file(struct wanted_files *files, char *path, bool takes_all_below)
{
    char *slash = strrchr(path, '/');
    char *real = realpath(path, NULL);

    if (real)
        add_pattern(files, real, takes_all_below);
    add_known(files, real ? real : path);
    free(real);

    /* The file itself may be a link, or not exist yet. */
    *slash = '\0';
    real = realpath(path, NULL);
    if (real) {
        AUTO_FREE char *joined = xasprintf("%s/%s", real, slash + 1);

        add_pattern(files, joined, takes_all_below);
    }
    add_known(files, real ? real : path);
    free(real);
}

struct wanted_files *wanted_files_new(const struct filter_options *options, bool is_local)
{
    struct wanted_files *files = xcalloc(1, sizeof(*files));
    AUTO_FREE char *directory = get_current_dir_name();

    files->options = options;
    for (size_t i = 0; i < options->path_count; i++) {
        const char *given = options->paths[i];
        size_t length = strlen(given);
        bool takes_all_below = length && given[length - 1] == '/';

        files->path.length = 0;
        if (directory && given[0] != '/')
            path_append(&files->path, directory, strlen(directory));
        path_append(&files->path, given, length);
        add_pattern(files, text_string(&files->path), takes_all_below);
        if (given[0] != '/')
            add_pattern(files, given, takes_all_below);
        if (is_local)
            add_local_file(files, files->path.data, takes_all_below);
    }
    return files;
}

void wanted_files_free(struct wanted_files *files)
{
    for (size_t i = 0; i < files->pattern_count; i++)
        free(files->patterns[i].path);
    for (size_t i = 0; i < files->known_count; i++)
        free(files->known[i].path);
    free(files->patterns);
    free(files->known);
    map_free(&files->added, free);
    text_free(&files->path);
    text_free(&files->name);
    free(files);
}

/* A pattern that is the path, or else one that takes it in; or NULL. */
static const struct pattern *find_pattern(const struct wanted_files *files, struct path_text path)
{
    const struct pattern *above = NULL;

    for (size_t i = 0; i < files->pattern_count; i++) {
        const struct pattern *pattern = &files->patterns[i];

        if (path.length < pattern->length || memcmp(path.text, pattern->path, pattern->length) != 0)
            continue;
        if (path.length == pattern->length)
            return pattern;
        if (pattern->takes_all_below &&
            (path.text[pattern->length] == '/' || strcmp(pattern->path, "/") == 0))
            above = pattern;
    }
    return above;
}

static bool is_wanted_from(struct wanted_files *files, struct path_text start,
                           struct path_text name)
{
    files->path.length = 0;
    path_append(&files->path, start.text, start.length);
    path_append(&files->path, name.text, name.length);
    return find_pattern(files, (struct path_text){files->path.data, files->path.length}) != NULL;
}

static enum filter_verdict judge_head(const struct wanted_files *files, struct path_text head)
{
    const struct pattern *found = find_pattern(files, head);

    if (found && found->takes_all_below)
        return VERDICT_YES;
    for (size_t i = 0; i < files->pattern_count; i++) {
        const struct pattern *pattern = &files->patterns[i];

        if (pattern->takes_all_below && pattern->length > head.length &&
            memcmp(pattern->path, head.text, head.length) == 0)
            return VERDICT_PENDING;
    }
    return VERDICT_NO;
}

/* Judges `name` in a directory, or the file itself if that is empty, by every path it has. */
static enum filter_verdict judge_from(struct wanted_files *files,
                                      const struct named_descriptor *start, struct path_text name)
{
    if (!start->info)
        return VERDICT_NO;
    if (name.length && start->path.length && is_wanted_from(files, start->path, name))
        return VERDICT_YES;
    for (size_t i = 0; i < files->known_count; i++) {
        const struct known_file *known = &files->known[i];

        if (known->identity.inode != start->info->inode ||
            !is_wanted_from(files, (struct path_text){known->path, strlen(known->path)}, name))
            continue;
        files->name.length = 0;
        text_add_bytes(&files->name, start->path.text, start->path.length);
        if (file_identity_matches(&known->identity, known->path, start->info,
                                  text_string(&files->name), start->tid))
            return VERDICT_YES;
    }
    return start->info->flags & DESCRIPTOR_CUT ? judge_head(files, start->head) : VERDICT_NO;
}

enum filter_verdict wanted_files_judge_path(struct wanted_files *files,
                                            const struct named_descriptor *directory,
                                            struct path_text name)
{
    if (name.length && name.text[0] == '/')
        return verdict_of(is_wanted_from(files, (struct path_text){"", 0}, name));
    if ((!directory || files->options->paths_as_typed) && find_pattern(files, name))
        return VERDICT_YES;
    return directory ? judge_from(files, directory, name) : VERDICT_NO;
}

/* Returns 0 if nothing tells the file from a later one with its inode number. */
static uint64_t key_of(const struct descriptor_info *info)
{
    if (!(info->flags & (DESCRIPTOR_HAS_GENERATION | DESCRIPTOR_HAS_BIRTH)) || !info->generation)
        return 0;
    return info->inode ^ (uint64_t)info->filesystem << 32;
}

static bool was_added(const struct wanted_files *files, const struct descriptor_info *info)
{
    const struct descriptor_info *added =
        key_of(info) ? map_get(&files->added, key_of(info)) : NULL;

    return added && added->inode == info->inode && added->generation == info->generation;
}

void wanted_files_add(struct wanted_files *files, const struct descriptor_info *info)
{
    for (size_t i = 0; i < files->known_count; i++)
        if (files->known[i].identity.inode == info->inode &&
            files->known[i].identity.device != files->known[i].identity.filesystem)
            return; /* its copy in another subvolume would look the same */
    if (key_of(info) && !was_added(files, info))
        free(map_put(&files->added, key_of(info), xmemdup(info, sizeof(*info))));
}

enum filter_verdict wanted_files_judge_open(struct wanted_files *files,
                                            const struct named_descriptor *file)
{
    const struct pattern *pattern = find_pattern(files, file->path);

    if (!file->info)
        return VERDICT_NO;
    if (pattern && pattern->length == file->path.length)
        wanted_files_add(files, file->info);
    if (pattern || was_added(files, file->info))
        return VERDICT_YES;
    return file->info->kind == DESCRIPTOR_PATH ? judge_from(files, file, (struct path_text){"", 0})
                                               : VERDICT_NO;
}
