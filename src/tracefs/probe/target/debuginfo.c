/* A target's DWARF and BTF. */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "tracefs/probe/target.h"
#include "tracefs/probe/units.h"

static int find_nothing(UNUSED Dwfl_Module *module, UNUSED void **data, UNUSED const char *name,
                        UNUSED Dwarf_Addr base, UNUSED const char *file, UNUSED const char *link,
                        UNUSED GElf_Word crc, UNUSED char **found)
{
    return -1;
}

/* A module's sections all start at 0 until they are laid out. */
static void relocate_module(struct target *target, const struct elf_file *file)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_nothing,
                                             .section_address = dwfl_offline_section_address};
    int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);

    target->relocator = dwfl_begin(&callbacks);
    target->relocated = dwfl_report_offline(target->relocator, target->name, file->path, fd);
    dwfl_report_end(target->relocator, NULL, NULL);
    if (target->relocated)
        target->dwarf = dwfl_module_getdwarf(target->relocated, &target->bias);
    else
        close(fd);
    if (!target->dwarf && !target->no_dwarf.code)
        error_format(&target->no_dwarf, ENODATA, "cannot read %s: %s", file->path, dwfl_errmsg(-1));
}

static struct elf_file *find_debug_file(struct target *target, const struct debug_search *search)
{
    if (target->kind == TARGET_USER)
        return debuginfo_find(target->file, search, &target->no_dwarf);
    return debuginfo_find_kernel(target->module, target->file ? &target->file->build_id : NULL,
                                 NULL, search, &target->no_dwarf);
}

Dwarf *target_dwarf(struct target *target)
{
    const struct debug_search search = {target->options.symfs, target->root};

    if (target->dwarf_tried)
        return target->dwarf;
    target->dwarf_tried = true;
    if (!target->file || !debuginfo_has_dwarf(target->file))
        target->debug_file = find_debug_file(target, &search);

    const struct elf_file *file = target->debug_file ? target->debug_file : target->file;

    if (file && (target->kind == TARGET_MODULE || file->header.e_type == ET_REL))
        relocate_module(target, file);
    else if (file && (target->debug_file || debuginfo_has_dwarf(file)) &&
             debuginfo_open(&target->info, file, &search, &target->no_dwarf) == 0)
        target->dwarf = target->info.dwarf;
    return target->dwarf;
}

const char *target_why_no_dwarf(struct target *target)
{
    const struct error *why = &target->no_dwarf;

    if (why->code != ENOENT && why->code != ESTALE && why->code != ENODATA)
        return why->message;
    return probe_printf(&target->arena, "%s; %s", why->message, target_debuginfo_advice(target));
}

void target_mention_split_dwarf(struct target *target, struct error *error)
{
    free(units_with_name(target, NULL).dies);
    if (target->no_split_unit.code)
        error_append(error, "\n%s", target->no_split_unit.message);
}

int target_lacks_dwarf(struct target *target, const char *what, struct error *error)
{
    if (!target_dwarf(target))
        return error_set(error, ENODATA, "%s needs debuginfo: %s", what,
                         target_why_no_dwarf(target));
    error_format(error, ENODATA,
                 "%s needs debuginfo, and that of %s does not cover this code; it may be "
                 "assembly, or compiled without -g",
                 what, target->name);
    target_mention_split_dwarf(target, error);
    return -ENODATA;
}

static struct btf *read_btf_section(const struct elf_file *file)
{
    const Elf_Data *data = elf_file_section_data(file, ".BTF");

    return data && data->d_size <= UINT32_MAX ? btf__new(data->d_buf, (uint32_t)data->d_size)
                                              : NULL;
}

const struct btf *target_btf(struct target *target)
{
    if (target->btf_tried)
        return target->btf;
    target->btf_tried = true;

    libbpf_print_fn_t printer = libbpf_set_print(NULL);

    if (target->kind == TARGET_MODULE) {
        const char *path = probe_printf(&target->arena, "/sys/kernel/btf/%s", target->module);

        target->base_btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
        target->btf = target->base_btf ? btf__parse_raw_split(path, target->base_btf) : NULL;
    } else {
        target->btf = target->file ? read_btf_section(target->file)
                                   : btf__parse_raw("/sys/kernel/btf/vmlinux");
    }
    libbpf_set_print(printer);
    return target->btf;
}
