#include "source/bpf/kernel_btf.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"

struct extract {
    const struct btf *kernel;
    struct btf *small;
    struct map copies; /* ids in `small`, by id in `kernel` */
    int pointer;       /* CO-RE takes any pointer for any other */
};

/* Newer kernels let the file be mapped, which is much quicker than reading it a page at a time. */
static struct btf *load_kernel_btf(void)
{
    int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    size_t size = fd < 0 ? 0 : (size_t)lseek(fd, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    struct btf *btf = bytes == MAP_FAILED ? NULL : btf__new(bytes, (uint32_t)size);

    if (bytes != MAP_FAILED)
        munmap(bytes, size);
    if (fd >= 0)
        close(fd);
    return btf ? btf : btf__parse_raw(KERNEL_BTF);
}

static struct btf_type *copy_at(const struct extract *extract, int id)
{
    return (struct btf_type *)btf__type_by_id(extract->small, (uint32_t)id);
}

/* Copies a type and all that it holds by value. Returns its new id, or 0. */
static uint32_t copy_type(struct extract *extract, uint32_t kernel_id)
{
    int resolved = btf__resolve_type(extract->kernel, kernel_id);

    if (resolved <= 0)
        return 0;

    const struct btf_type *type = btf__type_by_id(extract->kernel, (uint32_t)resolved);
    int id = btf_is_ptr(type) ? extract->pointer
                              : (int)(intptr_t)map_get(&extract->copies, (uint64_t)resolved);

    if (id)
        return (uint32_t)id;
    id = btf__add_type(extract->small, extract->kernel, type);
    if (id <= 0)
        return 0;
    map_put(&extract->copies, (uint64_t)resolved, (void *)(intptr_t)id);
    if (btf_is_array(type)) {
        uint32_t element = copy_type(extract, btf_array(type)->type);
        uint32_t index = copy_type(extract, btf_array(type)->index_type);

        *btf_array(copy_at(extract, id)) =
            (struct btf_array){element, index, btf_array(type)->nelems};
    }
    for (size_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
        uint32_t member = copy_type(extract, btf_members(type)[i].type);

        btf_members(copy_at(extract, id))[i].type = member;
    }
    return (uint32_t)id;
}

static uint64_t name_key(const struct btf *btf, const struct btf_type *type)
{
    const char *name = btf__name_by_offset(btf, type->name_off);

    return hash_bytes(name, strlen(name), 0);
}

static uint32_t count_parameters(const struct btf *kernel, const struct btf_type *type)
{
    while (btf_is_typedef(type) || btf_is_ptr(type))
        type = btf__type_by_id(kernel, type->type);
    return btf_is_func_proto(type) ? btf_vlen(type) : 0;
}

/* Rules out nearly all of the kernel's names at a glance. */
struct name_sieve {
    uint32_t kinds;
    uint64_t lengths[UCHAR_MAX + 1]; /* a bit for each length, by the first letter */
};

static uint64_t length_bit(const char *text)
{
    return 1ULL << strlen(text) % 64;
}

static void note_id(const struct btf *kernel, uint32_t id, const struct name_sieve *sieve,
                    struct kernel_name *names, size_t count)
{
    const struct btf_type *type = btf__type_by_id(kernel, id);
    const char *text = btf__name_by_offset(kernel, type->name_off);
    uint64_t lengths = sieve->lengths[(unsigned char)*text];

    if (!lengths || !(lengths & length_bit(text)))
        return;
    for (struct kernel_name *name = names; name < names + count; name++) {
        if (btf_kind(type) == name->kind && !name->id && strcmp(text, name->name) == 0) {
            name->id = id;
            name->size = type->size;
            name->parameters = count_parameters(kernel, type);
        }
    }
}

static void note_offsets(const struct btf_type *section, struct kernel_name *names, size_t count)
{
    for (struct kernel_name *name = names; name < names + count; name++)
        for (size_t i = 0; name->kind == BTF_KIND_VAR && i < btf_vlen(section); i++)
            if (btf_var_secinfos(section)[i].type == name->id)
                name->offset = btf_var_secinfos(section)[i].offset;
}

static void copy_named_types(struct extract *extract, const struct btf *programs,
                             struct kernel_name *names, size_t name_count)
{
    struct map wanted = {0};
    struct name_sieve sieve = {0};
    const struct btf_type *per_cpu = NULL;

    for (const struct kernel_name *name = names; name < names + name_count; name++) {
        sieve.kinds |= 1U << name->kind;
        sieve.lengths[(unsigned char)*name->name] |= length_bit(name->name);
    }
    for (uint32_t id = 1; id < btf__type_cnt(programs); id++) {
        const struct btf_type *type = btf__type_by_id(programs, id);
        const char *name = btf__name_by_offset(programs, type->name_off);
        const char *flavour = strstr(name, "___"); /* CO-RE leaves it out */

        if (btf_is_struct(type) && type->name_off)
            map_put(&wanted, hash_bytes(name, flavour ? (size_t)(flavour - name) : strlen(name), 0),
                    (void *)type);
    }
    for (uint32_t id = 1, count = btf__type_cnt(extract->kernel); id < count; id++) {
        const struct btf_type *type = btf__type_by_id(extract->kernel, id);

        if (btf_is_struct(type) && map_get(&wanted, name_key(extract->kernel, type)))
            copy_type(extract, id);
        if (btf_is_datasec(type) &&
            strcmp(btf__name_by_offset(extract->kernel, type->name_off), ".data..percpu") == 0)
            per_cpu = type;
        if (sieve.kinds >> btf_kind(type) & 1)
            note_id(extract->kernel, id, &sieve, names, name_count);
    }
    if (per_cpu)
        note_offsets(per_cpu, names, name_count);
    map_free(&wanted, NULL);
}

int kernel_btf_extract(const struct btf *programs, int fd, struct kernel_name *names, size_t count)
{
    struct btf *kernel = load_kernel_btf();
    struct extract extract = {kernel, kernel ? btf__new_empty() : NULL, {0}, 0};
    int result = extract.small ? 0 : -errno;

    if (extract.small) {
        uint32_t size = 0;

        extract.pointer = btf__add_ptr(extract.small, 0);
        btf__set_pointer_size(extract.small, sizeof(void *));
        copy_named_types(&extract, programs, names, count);

        const void *bytes = btf__raw_data(extract.small, &size);

        if (fd >= 0)
            result = bytes ? file_write_all(fd, bytes, size) : -ENOMEM;
    }
    map_free(&extract.copies, NULL);
    btf__free(extract.small);
    btf__free(kernel);
    return result;
}

bool kernel_btf_path(int fd, char path[KERNEL_BTF_PATH_SIZE])
{
    const rlim_t largest_extract = 7 << 20;
    struct rlimit largest_file;

    snprintf(path, KERNEL_BTF_PATH_SIZE, "/proc/self/fd/%d", fd);
    return access(path, R_OK) == 0 && getrlimit(RLIMIT_FSIZE, &largest_file) == 0 &&
           largest_file.rlim_cur >= largest_extract;
}
