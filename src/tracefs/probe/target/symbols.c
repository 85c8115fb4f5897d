/* A target's symbols, from its ELF files or from kallsyms. */
#include <elfutils/libdwfl.h>
#include <errno.h>

#include "base/alloc.h"
#include "debuginfo/kallsyms.h"
#include "debuginfo/runtime.h"
#include "tracefs/probe/target.h"

enum {
    VERSION_HIDDEN = 0x8000,
    MAX_VERSIONS = 1024,
    LONGEST_NAME = 1024,
    HIDDEN_SPACING = 1 << 20,
};

static struct target_symbol *add_symbol(struct target *target, const char *name,
                                        const GElf_Sym *entry, uint64_t address)
{
    unsigned type = GELF_ST_TYPE(entry->st_info);
    bool label = type == STT_NOTYPE && target->kind == TARGET_KERNEL;

    if (!name || !*name || *name == '$' || entry->st_shndx == SHN_UNDEF ||
        entry->st_shndx == SHN_ABS ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT && !label))
        return NULL;

    struct target_symbol *symbol = ARRAY_PUSH(target->symbols, target->symbol_count);
    const char *at = strchr(name, '@');

    *symbol = (struct target_symbol){.address = address,
                                     .size = entry->st_size,
                                     .name = name,
                                     .is_code = type != STT_OBJECT && !(label && !entry->st_size),
                                     .is_global = GELF_ST_BIND(entry->st_info) != STB_LOCAL,
                                     .is_indirect = type == STT_GNU_IFUNC};
    if (at) {
        symbol->name = arena_copy(&target->arena, name, (size_t)(at - name));
        symbol->is_old_version = at[1] != '@';
        symbol->version = at + 1 + !symbol->is_old_version;
    }
    return symbol;
}

static void read_version_names(const struct elf_file *file, const char *names[MAX_VERSIONS])
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".gnu.version_d", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Verdef version;
    GElf_Verdaux name;

    for (size_t at = 0; data && at < data->d_size && gelf_getverdef(data, (int)at, &version);
         at += version.vd_next) {
        if (version.vd_ndx > VER_NDX_GLOBAL && version.vd_ndx < MAX_VERSIONS &&
            gelf_getverdaux(data, (int)(at + version.vd_aux), &name))
            names[version.vd_ndx] = elf_strptr(file->elf, header.sh_link, name.vda_name);
        if (!version.vd_next)
            break;
    }
}

static bool read_table(struct target *target, const struct elf_file *file, const char *table)
{
    const char *version_names[MAX_VERSIONS] = {0};
    GElf_Shdr header;
    Elf_Scn *section = file ? elf_file_section(file, table, &header) : NULL;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    Elf_Data *versions = NULL;
    GElf_Sym entry;
    GElf_Versym version;

    if (data && header.sh_type == SHT_DYNSYM) {
        versions = elf_file_section_data(file, ".gnu.version");
        read_version_names(file, version_names);
    }
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name);
        struct target_symbol *symbol = add_symbol(target, name, &entry, entry.st_value);

        if (symbol && versions && gelf_getversym(versions, i, &version)) {
            symbol->is_old_version = version & VERSION_HIDDEN;
            if (version % VERSION_HIDDEN < MAX_VERSIONS)
                symbol->version = version_names[version % VERSION_HIDDEN];
        }
    }
    return data != NULL;
}

static void read_embedded(struct target *target)
{
    struct elf_file *file = debuginfo_embedded(target->file);
    size_t first = target->symbol_count;

    read_table(target, file, ".symtab");
    for (size_t i = first; i < target->symbol_count; i++) {
        target->symbols[i].name = probe_strdup(&target->arena, target->symbols[i].name);
        target->symbols[i].version = NULL;
    }
    elf_file_close(file);
}

static void add_runtime_function(void *context, const struct runtime_function *function)
{
    struct target *target = context;

    *ARRAY_PUSH(target->symbols, target->symbol_count) = (struct target_symbol){
        .address = function->address,
        .size = function->size,
        .name = arena_copy(&target->arena, function->name, strnlen(function->name, LONGEST_NAME)),
        .is_code = true,
        .is_global = true};
}

static void read_relocated(struct target *target)
{
    for (int i = 0, count = dwfl_module_getsymtab(target->relocated); i < count; i++) {
        GElf_Sym entry;
        GElf_Addr address = 0;
        const char *name =
            dwfl_module_getsym_info(target->relocated, i, &entry, &address, NULL, NULL, NULL);

        if (name)
            add_symbol(target, name, &entry, address - target->bias);
    }
}

static int read_kallsyms(struct target *target, struct error *error)
{
    if (!target->kallsyms && !(target->kallsyms = kallsyms_load(error)))
        return error_result(error);
    target->addresses_hidden = target->kallsyms->hidden;
    for (size_t i = target->kallsyms->count; i-- > 0;) {
        const struct kallsym *symbol = &target->kallsyms->symbols[i];

        if (strcmp(symbol->module, target->module ? target->module : "") == 0)
            *ARRAY_PUSH(target->symbols, target->symbol_count) = (struct target_symbol){
                .address = target->addresses_hidden ? (i + 1) * HIDDEN_SPACING : symbol->address,
                .size = target->addresses_hidden ? HIDDEN_SPACING : symbol->size,
                .name = symbol->name,
                .is_code = kallsym_is_code(symbol),
                .is_global = symbol->type < 'a'};
    }
    return 0;
}

int target_load_symbols(struct target *target, struct error *error)
{
    if (target->symbols_tried)
        return 0;
    target_dwarf(target);
    if (target->relocated) {
        read_relocated(target);
    } else if (target->kind == TARGET_USER) {
        read_table(target, target->file, ".dynsym");
        if (!read_table(target, target->file, ".symtab") &&
            !read_table(target, target->debug_file, ".symtab")) {
            read_embedded(target);
            runtime_list_functions(target->file, add_runtime_function, target);
        }
    } else if (!read_table(target, target->debug_file, ".symtab") &&
               !read_table(target, target->file, ".symtab")) {
        if (target->file)
            return error_set(error, ENODATA, "%s has no symbols; give one that is not stripped",
                             target->file->path);
        if (read_kallsyms(target, error) < 0)
            return error_result(error);
    }
    target->symbols_tried = true;
    return 0;
}

const struct target_symbol *target_symbol_named(struct target *target, const char *name)
{
    const struct target_symbol *found = NULL;

    target_load_symbols(target, IGNORED_ERROR);
    for (const struct target_symbol *symbol = NULL;
         !(found && found->is_global) && (symbol = target_next_named(target, name, symbol));)
        if (!found || symbol->is_global)
            found = symbol;
    return found;
}

bool target_symbol_is_unique(struct target *target, const struct target_symbol *symbol)
{
    for (const struct target_symbol *other = NULL;
         (other = target_next_named(target, symbol->name, other));)
        if (other->address != symbol->address)
            return false;
    return true;
}

static bool is_better_alias(const struct target_symbol *symbol, const struct target_symbol *other)
{
    if (!symbol->size != !other->size)
        return symbol->size;
    if (symbol->is_global != other->is_global)
        return symbol->is_global;
    return strspn(symbol->name, "_") < strspn(other->name, "_");
}

const struct target_symbol *target_symbol_at(struct target *target, uint64_t address, bool code)
{
    const struct target_symbol *found = NULL;

    target_load_symbols(target, IGNORED_ERROR);
    for (const struct target_symbol *symbol = NULL;
         (symbol = target_next_starting_at(target, address, symbol));)
        if (symbol->is_code == code && (!found || is_better_alias(symbol, found)))
            found = symbol;
    if (found)
        return found;
    for (size_t i = 0; i < target->symbol_count; i++) {
        const struct target_symbol *symbol = &target->symbols[i];

        if (address - symbol->address >= MAX(symbol->size, 1) || symbol->is_code != code)
            continue;
        if (!found || symbol->address > found->address ||
            (symbol->address == found->address && is_better_alias(symbol, found)))
            found = symbol;
    }
    return found;
}

const struct target_symbol *target_text_symbol(struct target *target)
{
    /* arm64's kallsyms begins after _text. */
    const char *name = target->machine == EM_AARCH64 ? "_stext" : "_text";

    return target->module ? NULL : target_symbol_named(target, name);
}

bool target_same_section(const struct target *target, uint64_t a, uint64_t b)
{
    Dwarf_Addr first = a + target->bias, second = b + target->bias, bias;

    return !target->relocated || dwfl_module_address_section(target->relocated, &first, &bias) ==
                                     dwfl_module_address_section(target->relocated, &second, &bias);
}
