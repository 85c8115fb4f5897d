#include "debuginfo/kallsyms.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/map.h"
#include "debuginfo/sorted.h"

enum {
    LARGEST_SYMBOL = 1 << 20,
    SIZE_BEFORE_A_GAP = 4096,
    MAX_BPF_FUNCTIONS = 256,
};

/* "ffffffffc0401000 t name\t[module]" */
static bool parse_line(char *line, struct kallsym *symbol)
{
    char *rest;

    symbol->address = strtoull(line, &rest, 16);
    if (rest == line || rest[0] != ' ' || !rest[1] || rest[2] != ' ' || !rest[3])
        return false;
    symbol->type = rest[1];
    rest += 3;
    symbol->name = strsep(&rest, "\t");
    symbol->module = "";
    if (rest && *rest++ == '[')
        symbol->module = strsep(&rest, "]");
    /* Arm's markers of code and data are not names. */
    return symbol->name[0] != '$';
}

/* Labels such as _stext and __irqentry_text_start share their address with a real function. */
static int merit(const struct kallsym *symbol)
{
    const char *name = symbol->name;

    if (strstr(name, "text_start") || strstr(name, "text_end") ||
        (name[0] == '_' && strlen(name) <= strlen("_sinittext") && strstr(name, "text")))
        return 0;
    if (starts_with(name, "__ia32_"))
        return 1;
    return symbol->type == 'T' ? 3 : 2;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct kallsym *a = left, *b = right;

    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->address && merit(a) != merit(b))
        return merit(a) - merit(b);
    return a->name < b->name ? -1 : a->name > b->name;
}

static struct kallsym *last_at_or_before(const struct kallsyms *table, uint64_t address)
{
    size_t after = count_up_to(table->symbols, table->count, sizeof(*table->symbols), address);

    return after ? &table->symbols[after - 1] : NULL;
}

static void set_sizes(struct kallsyms *table)
{
    uint64_t end = UINT64_MAX;

    for (size_t i = table->count; i-- > 0;) {
        struct kallsym *symbol = &table->symbols[i];

        if (i + 1 < table->count && symbol[1].address != symbol->address)
            end = symbol[1].address;
        symbol->size = end - symbol->address > LARGEST_SYMBOL ? SIZE_BEFORE_A_GAP
                                                              : (uint32_t)(end - symbol->address);
    }
}

/* Keeps a symbol from claiming the gap after its owner, where other code may be loaded later. */
static void end_at(struct kallsyms *table, uint64_t end, const char *module)
{
    struct kallsym *symbol = last_at_or_before(table, end - 1);

    if (symbol && strcmp(symbol->module, module) == 0 && end - symbol->address < symbol->size)
        symbol->size = (uint32_t)(end - symbol->address);
}

static void end_modules(struct kallsyms *table, const char *modules)
{
    for (const char *line = modules; line; line = strchr(line + 1, '\n')) {
        char name[64];
        uint64_t size, start;

        if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &size, &start) == 3)
            end_at(table, start + size, name);
        if (!*line)
            break;
    }
}

static void end_bpf_programs(struct kallsyms *table)
{
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        uint64_t starts[MAX_BPF_FUNCTIONS] = {0};
        uint32_t lengths[MAX_BPF_FUNCTIONS] = {0};
        struct bpf_prog_info info = {
            .nr_jited_ksyms = MAX_BPF_FUNCTIONS,
            .nr_jited_func_lens = MAX_BPF_FUNCTIONS,
            .jited_ksyms = (uintptr_t)starts,
            .jited_func_lens = (uintptr_t)lengths,
        };
        uint32_t size = sizeof(info);
        AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);

        if (fd < 0)
            continue;
        if (bpf_obj_get_info_by_fd(fd, &info, &size) == 0)
            for (size_t i = 0; i < MAX_BPF_FUNCTIONS && starts[i] && lengths[i]; i++)
                end_at(table, starts[i] + lengths[i], "bpf");
    }
}

uint64_t kallsyms_fingerprint(void)
{
    AUTO_FREE char *modules = file_read(NULL, "/proc/modules");
    uint64_t hash = 0;

    for (char *rest = modules, *line; (line = strsep(&rest, "\n"));) {
        const char *address = strstr(line, " 0x");

        hash = hash_bytes(line, strcspn(line, " "), hash);
        hash = address ? hash_bytes(address, strlen(address), hash) : hash;
    }
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;)
        hash = hash_bytes(&id, sizeof(id), hash);
    return hash;
}

struct kallsyms *kallsyms_parse(char *text, const char *modules)
{
    struct kallsyms *table = xcalloc(1, sizeof(*table));
    struct kallsym symbol = {0};

    table->text = text;
    table->hidden = true;
    for (char *line; (line = strsep(&text, "\n"));) {
        if (!parse_line(line, &symbol))
            continue;
        *ARRAY_PUSH(table->symbols, table->count) = symbol;
        table->hidden &= symbol.address == 0;
    }
    if (table->hidden)
        return table;
    qsort(table->symbols, table->count, sizeof(symbol), compare_symbols);
    set_sizes(table);
    end_modules(table, modules);
    return table;
}

struct kallsyms *kallsyms_load(struct error *error)
{
    char *text = file_read(NULL, "/proc/kallsyms");

    if (!text)
        return error_null(error, errno, "cannot read /proc/kallsyms: %s", strerror(errno));

    AUTO_FREE char *modules = file_read(NULL, "/proc/modules");
    struct kallsyms *table = kallsyms_parse(text, modules);

    end_bpf_programs(table);
    return table;
}

void kallsyms_free(struct kallsyms *table)
{
    if (!table)
        return;
    free(table->symbols);
    free(table->text);
    free(table);
}

const struct kallsym *kallsyms_at(const struct kallsyms *table, uint64_t address)
{
    const struct kallsym *symbol = last_at_or_before(table, address);

    return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

const struct kallsym *kallsyms_named(const struct kallsyms *table, const char *name,
                                     const struct kallsym *previous)
{
    for (size_t i = previous ? (size_t)(previous - table->symbols) + 1 : 0; i < table->count; i++)
        if (strcmp(table->symbols[i].name, name) == 0)
            return &table->symbols[i];
    return NULL;
}
