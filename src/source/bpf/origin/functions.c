#include "functions.h"

#include <bpf/btf.h>
#include <errno.h>

#include "abi/table.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/map.h"
#include "base/name_list.h"
#include "source/bpf/kernel_btf.h"
#include "tracefs/mount.h"

#ifdef __x86_64__
#define SYSCALL_PREFIX "__x64_sys_"
#else
#define SYSCALL_PREFIX "__arm64_sys_"
#endif

#define BTF_DIRECTORY "/sys/kernel/btf"
#define IS_TYPED 1 /* keeps a map's value from being NULL */

enum {
    MAX_SHORT_LIST = 64, /* each takes a grace period to detach */
};

/* The rows of functions.txt, as "KEY...: WORD...". */
static const char *const rows[] = {
#include "origin_functions.h"
};

/* Steps over a word that ends at a space or a colon. `*length` starts as 0. */
static bool next_word(const char **word, size_t *length)
{
    *word += *length;
    *word += strspn(*word, " ");
    *length = strcspn(*word, " :");
    return *length;
}

static bool has_word(const char *words, const char *name, size_t name_length)
{
    for (size_t length = 0; next_word(&words, &length);)
        if (length == name_length && memcmp(words, name, length) == 0)
            return true;
    return false;
}

static const char *words_of(const char *row)
{
    return strchr(row, ':') + 1;
}

struct prefixes {
    struct map hashes;
    uint64_t lengths; /* bit N: some prefix has N bytes */
};

static void free_prefixes(struct prefixes *prefixes)
{
    map_free(&prefixes->hashes, NULL);
}

static struct prefixes read_prefixes(const char *key)
{
    struct prefixes prefixes = {0};

    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        const char *word = words_of(rows[i]);

        for (size_t length = 0; starts_with(rows[i], key) && next_word(&word, &length);) {
            map_put(&prefixes.hashes, hash_bytes(word, length, 0), (void *)word);
            prefixes.lengths |= UINT64_C(1) << length;
        }
    }
    return prefixes;
}

static bool has_prefix(const struct prefixes *prefixes, const char *name, size_t name_length)
{
    uint64_t lengths = prefixes->lengths;

    for (size_t length = 1; length <= name_length && (lengths >>= 1); length++)
        if (lengths & 1 && map_get(&prefixes->hashes, hash_bytes(name, length, 0)))
            return true;
    return false;
}

static uint64_t result_bits(const struct btf *btf, const struct btf_type *function)
{
    int id = btf__resolve_type(btf, btf__type_by_id(btf, function->type)->type);
    const struct btf_type *type = btf__type_by_id(btf, (uint32_t)MAX(id, 0));

    if (btf_is_ptr(type) || (btf_is_int(type) && type->size == sizeof(long)))
        return RETURNS_WORD;
    return btf_is_int(type) && type->size == sizeof(int) && btf_int_encoding(type) & BTF_INT_SIGNED
               ? RETURNS_INT
               : 0;
}

static void add_results(struct map *results, const struct btf *btf, uint32_t first_id)
{
    for (uint32_t id = first_id; btf && id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);

        if (!btf_is_func(type))
            continue;

        const char *name = btf__name_by_offset(btf, type->name_off);
        uint64_t key = hash_bytes(name, strlen(name), 0), bits = result_bits(btf, type) | IS_TYPED;
        uint64_t namesake = (uint64_t)map_put(results, key, (void *)bits);

        if (namesake && namesake != bits)
            map_put(results, key, (void *)RETURNS_UNKNOWN);
    }
}

/* What each function of the kernel and its modules returns, by the hash of its name. */
static struct map read_results(void)
{
    struct btf *kernel = btf__parse_raw(KERNEL_BTF);
    struct name_list modules = {0};
    struct map results = {0};

    add_results(&results, kernel, 1);
    name_list_read(&modules, BTF_DIRECTORY);
    for (size_t i = 0; kernel && i < modules.count; i++) {
        AUTO_FREE char *path = xasprintf(BTF_DIRECTORY "/%s", modules.names[i]);
        struct btf *module = strcmp(path, KERNEL_BTF) ? btf__parse_raw_split(path, kernel) : NULL;

        add_results(&results, module, btf__type_cnt(kernel));
        btf__free(module);
    }
    name_list_free(&modules);
    btf__free(kernel);
    return results;
}

int kernel_functions_load(struct kernel_functions *kernel, struct error *error)
{
    const struct kallsyms *symbols = kernel->symbols = kallsyms_load(error);

    if (!symbols)
        return error_result(error);
    if (symbols->hidden)
        return error_set(error, EPERM,
                         "the addresses in /proc/kallsyms are hidden; run as root, with "
                         "kernel.kptr_restrict below 2");

    SCOPED(free_prefixes) struct prefixes ignored = read_prefixes("%ignored");
    SCOPED(free_prefixes) struct prefixes syscalls = read_prefixes("%syscalls");
    SCOPED(free_prefixes) struct prefixes relays = read_prefixes("%relays");
    struct map results = read_results();

    kernel->cookies = xcalloc(symbols->count, sizeof(*kernel->cookies));
    for (size_t i = 0; i < symbols->count; i++) {
        const char *name = symbols->symbols[i].name;

        /* Half of all symbols name the padding before a function. */
        if (!kallsym_is_code(&symbols->symbols[i]) || starts_with(name, "__pfx_"))
            continue;

        size_t length = source_name_length(&symbols->symbols[i]);
        uint64_t bits = (uint64_t)map_get(&results, hash_bytes(name, length, 0)) ?: RETURNS_UNKNOWN;

        if (bits == IS_TYPED || has_prefix(&ignored, name, length))
            continue;
        /* A clone may have lost its result. */
        kernel->cookies[i] = i | (name[length] ? RETURNS_UNKNOWN : bits & RETURNS_UNKNOWN);
        if (!name[length] && has_prefix(&syscalls, name, length))
            kernel->cookies[i] |= RETURNS_FROM_SYSCALL;
        if (!strstr(name, ".part.") && has_prefix(&relays, name, length))
            kernel->cookies[i] |= RETURNS_ARGUMENT;
    }
    map_free(&results, NULL);
    return 0;
}

void kernel_functions_free(struct kernel_functions *kernel)
{
    kallsyms_free(kernel->symbols);
    free(kernel->cookies);
}

static void watch(struct watch_list *list, const struct kernel_functions *kernel, size_t index)
{
    *ARRAY_PUSH(list->addresses, (size_t){list->count}) = kernel->symbols->symbols[index].address;
    *ARRAY_PUSH(list->cookies, list->count) = kernel->cookies[index];
}

/* Adds to the count for a name. Counts are kept odd, so that none is NULL; 1 stands for zero. */
static intptr_t count_name(struct map *counts, const char *name, intptr_t change)
{
    uint64_t key = hash_bytes(name, strcspn(name, " "), 0);
    intptr_t count = ((intptr_t)map_get(counts, key) | 1) + 2 * change;

    map_put(counts, key, (void *)count);
    return count - 1;
}

/* ftrace lists only names, so it must list a name as often as kallsyms does. */
int watch_list_of_all(struct watch_list *list, const struct kernel_functions *kernel,
                      struct error *error)
{
    const struct kallsyms *symbols = kernel->symbols;
    struct tracefs_dir tracefs;
    struct map unlisted = {0};

    if (tracefs_dir_open(&tracefs, error) < 0)
        return error_result(error);

    AUTO_FREE char *listed = file_read(NULL, "%s/available_filter_functions", tracefs.path);
    int code = errno;

    tracefs_dir_close(&tracefs);
    if (!listed)
        return error_set(error, code, "cannot read ftrace's list of functions: %s", strerror(code));
    for (char *rest = listed, *line; (line = strsep(&rest, "\n"));)
        count_name(&unlisted, line, -1);
    for (size_t i = 0; i < symbols->count; i++)
        if (kernel->cookies[i])
            count_name(&unlisted, symbols->symbols[i].name, 1);
    for (size_t i = 0; i < symbols->count; i++)
        if (kernel->cookies[i] && count_name(&unlisted, symbols->symbols[i].name, 0) == 0)
            watch(list, kernel, i);
    map_free(&unlisted, NULL);
    return 0;
}

static void watch_once(struct watch_list *list, const struct kernel_functions *kernel, size_t index)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->addresses[i] == kernel->symbols->symbols[index].address)
            return;
    watch(list, kernel, index);
}

/* Adds a syscall's own function and those of its rows; or nothing, if they are too many. */
static bool watch_syscall(struct watch_list *list, const struct kernel_functions *kernel,
                          const char *syscall)
{
    AUTO_FREE char *own = xasprintf(SYSCALL_PREFIX "%s", syscall);
    struct map wanted = {0};
    size_t count = list->count;

    map_put(&wanted, hash_bytes(own, strlen(own), 0), own);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        const char *word = has_word(rows[i], syscall, strlen(syscall)) ? words_of(rows[i]) : "";

        for (size_t length = 0; next_word(&word, &length);)
            map_put(&wanted, hash_bytes(word, length, 0), own);
    }
    for (size_t i = 0; i < kernel->symbols->count; i++) {
        const struct kallsym *symbol = &kernel->symbols->symbols[i];

        if (kernel->cookies[i] &&
            map_get(&wanted, hash_bytes(symbol->name, source_name_length(symbol), 0)) &&
            !ends_with(symbol->name, ".cold"))
            watch_once(list, kernel, i);
    }
    map_free(&wanted, NULL);
    if (list->count > MAX_SHORT_LIST)
        list->count = count;
    return list->count > count;
}

static int32_t number_of(const char *name, size_t length)
{
    for (int32_t number = 0; number < SYSCALL_NUMBERS; number++) {
        const struct syscall *syscall = syscall_find(ABI_NATIVE, number);

        if (syscall && has_word(syscall->name, name, length))
            return number;
    }
    return -1;
}

void watch_list_of_syscalls(struct watch_list *list, const struct kernel_functions *kernel,
                            const struct selection *selection, struct text *names)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        const char *key = rows[i];

        for (size_t length = 0; next_word(&key, &length);) {
            int32_t number = number_of(key, length);

            if (number < 0 || list->has_syscall[number] ||
                !selection_syscall(selection, ABI_NATIVE, number))
                continue;
            if (!watch_syscall(list, kernel, syscall_find(ABI_NATIVE, number)->name))
                return;
            list->has_syscall[number] = true;
            text_printf(names, "%s%.*s", names->length ? ", " : "", (int)length, key);
        }
    }
}

void watch_list_free(struct watch_list *list)
{
    free(list->addresses);
    free(list->cookies);
}
