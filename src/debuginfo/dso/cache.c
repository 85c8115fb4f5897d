#include "debuginfo/dso/cache.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"

enum {
    MAX_LOADED = 128, /* each holds up to three descriptors */
    MAX_WEIGHT = 512 << 20,
    /* Counted in ticks. An open file keeps its file system from being unmounted. */
    IDLE_LIFE = 100,
    SWEEP_INTERVAL = 16,
};

static bool names_no_file(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};

    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return path[0] != '/' && strcmp(path, "[vdso]") != 0;
}

struct mapped_file *mapped_file_new(const struct record *record)
{
    const struct record_mapping *mapping = RECORD_AS(mapping, record);
    const struct chunk *name = record_find_chunk(record, CHUNK_NAME);
    const struct chunk *id = record_find_chunk(record, CHUNK_BUILD_ID);
    size_t length = name ? MIN(name->length, PATH_MAX) : 0;
    struct mapped_file *file = xcalloc(1, sizeof(*file) + length + 1);

    file->time = record->time;
    file->start = mapping->start;
    file->end = mapping->start + mapping->length;
    file->device = makedev(mapping->device_major, mapping->device_minor);
    file->inode = mapping->inode;
    if (id)
        file->id = build_id_from_bytes(chunk_data(id), id->length);
    if (name)
        memcpy(file->path, chunk_data(name), length);
    file->is_anonymous = file->is_missing = names_no_file(file->path);
    return file;
}

void mapped_file_release(struct mapped_file *file)
{
    if (--file->users)
        return;
    if (file->dso)
        file->dso->users--;
    pinned_file_release(file->held);
    free(file);
}

static uint64_t key_of_build(const struct build_id *id)
{
    return hash_bytes(id->bytes, BUILD_ID_MAX, 0);
}

uint64_t mapped_file_key(const struct mapped_file *file)
{
    const uint64_t numbers[] = {file->device, file->inode, file->inode ? 0 : file->start >> 32 != 0,
                                key_of_build(&file->id)};

    return hash_bytes(numbers, sizeof(numbers),
                      file->inode ? 0 : hash_bytes(file->path, strlen(file->path), 0));
}

static void unload(struct dso_cache *cache, struct dso *dso)
{
    for (size_t i = 0; i < cache->loaded_count; i++)
        if (cache->loaded[i] == dso)
            cache->loaded[i] = cache->loaded[--cache->loaded_count];
    dso_unload(dso);
    /* Once a file is closed, its inode may come back as another's. */
    map_free(&cache->by_inode, NULL);
}

static struct dso *least_recent(const struct dso_cache *cache)
{
    struct dso *oldest = cache->loaded[0];

    for (size_t i = 1; i < cache->loaded_count; i++)
        if (cache->loaded[i]->used_at < oldest->used_at)
            oldest = cache->loaded[i];
    return oldest;
}

static bool is_usable(struct dso_cache *cache, struct dso *dso)
{
    if (dso && dso->file && dso_has_changed(dso))
        unload(cache, dso);
    return dso && dso->file;
}

/* A loaded DSO of the same build can stand in for a file that can no longer be opened. */
static struct dso *find_twin(struct dso_cache *cache, const struct mapped_file *file)
{
    for (size_t i = 0; i < cache->loaded_count; i++) {
        struct dso *dso = cache->loaded[i];

        if (build_id_equal(&file->id, &dso->file->build_id))
            return is_usable(cache, dso) ? dso : NULL;
    }
    return NULL;
}

static void report_absence(struct dso_cache *cache, const struct mapped_file *file)
{
    if (!cache->has_reported_absence)
        notice("cannot find %s%s, so its addresses have no names; copy the recorded machine's "
               "programs and libraries into a folder, each under its full path, and name that with "
               "--symfs",
               file->path,
               cache->same_host || file->id.length ? "" : " as it was on the recorded machine");
    cache->has_reported_absence = true;
}

/*
 * Anyone can copy a build id into a damaged file, and a stripped copy has that of its original.
 * Sharing only between files of one size keeps either from costing the other its names.
 */
static struct dso *open_dso(struct dso_cache *cache, const struct mapped_file *file, uint32_t pid,
                            struct process_root *root)
{
    struct error refusal = {0};
    struct elf_file *opened = dso_search(cache, file, pid, &root, &refusal);

    if (!opened) {
        struct dso *twin = find_twin(cache, file);

        if (!twin && refusal.code && cache->refused.count < MAX_LOADED &&
            !map_put(&cache->refused, mapped_file_key(file), cache))
            dso_notice(&cache->settings, refusal.message);
        else if (!twin && !refusal.code && !cache->live && file->path[0] == '/')
            report_absence(cache, file);
        return twin;
    }

    uint64_t identity =
        opened->build_id.length ? key_of_build(&opened->build_id) : mapped_file_key(file);
    uint64_t key = hash_bytes(&opened->size, sizeof(opened->size), identity);
    struct dso *dso = map_get(&cache->dsos, key);

    if (is_usable(cache, dso)) {
        elf_file_close(opened);
        return dso;
    }
    if (!dso) {
        dso = xcalloc(1, sizeof(*dso));
        dso->settings = &cache->settings;
        dso->key = key;
        map_put(&cache->dsos, key, dso);
    }
    if (cache->loaded_count == MAX_LOADED)
        unload(cache, least_recent(cache));
    dso_load(dso, opened, root);
    *ARRAY_PUSH(cache->loaded, cache->loaded_count) = dso;
    map_put(&cache->by_inode, mapped_file_key(file), dso);
    return dso;
}

struct dso *dso_cache_get(struct dso_cache *cache, struct mapped_file *file, uint32_t pid,
                          struct process_root *root)
{
    struct dso *dso = file->dso;

    if (dso && dso->file && dso->used_at == cache->epoch)
        return dso;
    if (file->is_missing)
        return NULL;
    if (!dso || !is_usable(cache, dso)) {
        dso = map_get(&cache->by_inode, mapped_file_key(file));
        if (!is_usable(cache, dso))
            dso = open_dso(cache, file, pid, root);
        if (file->dso)
            file->dso->users--;
        file->dso = dso;
        file->is_missing = !dso;
        if (!dso)
            return NULL;
        dso->users++;
    }
    dso->used_at = cache->epoch;
    return dso;
}

static void drop_idle_dsos(struct dso_cache *cache)
{
    struct dso *dso, **idle = NULL;
    size_t count = 0;

    FOR_EACH_MAP_VALUE(dso, &cache->dsos)
        if (!dso->users && (!dso->file || cache->epoch - dso->used_at > IDLE_LIFE))
            *ARRAY_PUSH(idle, count) = dso;
    for (size_t i = 0; i < count; i++) {
        map_remove(&cache->dsos, idle[i]->key);
        unload(cache, idle[i]);
        free(idle[i]);
    }
    free(idle);
}

static void drop_heavy_dsos(struct dso_cache *cache)
{
    size_t weight = 0;

    for (size_t i = 0; i < cache->loaded_count; i++)
        weight += cache->loaded[i]->weight;
    while (weight > MAX_WEIGHT) {
        struct dso *oldest = least_recent(cache);

        /* A DSO that was used since the last sweep would only be loaded again. */
        if (cache->epoch - oldest->used_at <= SWEEP_INTERVAL)
            break;
        weight -= oldest->weight;
        unload(cache, oldest);
    }
}

static void drop_unused_roots(struct dso_cache *cache)
{
    for (size_t i = cache->root_count; i-- > 0;) {
        struct process_root *root = cache->roots[i];

        if (root->users)
            continue;
        close(root->fd);
        free(root);
        cache->roots[i] = cache->roots[--cache->root_count];
    }
}

void dso_cache_tick(struct dso_cache *cache, uint64_t now)
{
    if (++cache->epoch % SWEEP_INTERVAL)
        return;
    drop_idle_dsos(cache);
    drop_heavy_dsos(cache);
    pinned_files_sweep(&cache->held, now);
    drop_unused_roots(cache);
}

void dso_cache_free(struct dso_cache *cache)
{
    for (size_t i = 0; i < cache->loaded_count; i++)
        dso_unload(cache->loaded[i]);
    map_free(&cache->dsos, free);
    map_free(&cache->by_inode, NULL);
    map_free(&cache->refused, NULL);
    drop_unused_roots(cache);
    pinned_files_free(&cache->held);
    free(cache->loaded);
    free(cache->roots);
    text_free(&cache->vdso32);
}
