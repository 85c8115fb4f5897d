#include "proc/containers.h"

#include <glob.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"

struct container_visitor {
    void (*visit)(void *context, const struct named_container *container);
    void *context;
};

static const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void offer(const struct container_visitor *visitor, struct named_container container)
{
    if (container.name && (container.id || container.cgroup_directory))
        visitor->visit(visitor->context, &container);
}

static void read_docker(const struct container_visitor *visitor, const json_t *config)
{
    const char *name = string_at(config, "Name");

    if (name)
        offer(visitor,
              (struct named_container){name + (*name == '/'), .id = string_at(config, "ID")});
}

static void read_storage(const struct container_visitor *visitor, const json_t *containers)
{
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *container = json_array_get(containers, i);
        const json_t *names = json_object_get(container, "names");

        for (size_t k = 0; k < json_array_size(names); k++)
            offer(visitor, (struct named_container){json_string_value(json_array_get(names, k)),
                                                    .id = string_at(container, "id")});
    }
}

static void read_runc(const struct container_visitor *visitor, const json_t *state)
{
    offer(visitor, (struct named_container){
                       string_at(state, "id"),
                       .cgroup_directory = string_at(json_object_get(state, "cgroup_paths"), "")});
}

void containers_walk(void (*visit)(void *context, const struct named_container *container),
                     void *context)
{
    static const struct {
        const char *pattern;
        void (*read)(const struct container_visitor *visitor, const json_t *contents);
    } stores[] = {
        {"/var/lib/docker/containers/*/config.v2.json", read_docker},
        {"/var/lib/containers/storage/*-containers/*containers.json", read_storage},
        {"/run/containers/storage/*-containers/*containers.json", read_storage},
        {"/run/runc/*/state.json", read_runc},
        {"/run/containerd/runc/*/*/state.json", read_runc},
    };
    const struct container_visitor visitor = {visit, context};

    for (size_t i = 0; i < ARRAY_SIZE(stores); i++) {
        glob_t found = {0};

        glob(stores[i].pattern, 0, NULL, &found);
        for (size_t k = 0; k < found.gl_pathc; k++) {
            size_t length;
            AUTO_FREE char *text = file_read(&length, "%s", found.gl_pathv[k]);
            json_t *contents =
                text ? json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL) : NULL;

            stores[i].read(&visitor, contents);
            json_decref(contents);
        }
        globfree(&found);
    }
}
