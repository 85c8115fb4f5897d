#include "tracefs/probe/target.h"

#include <bpf/btf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "debuginfo/kallsyms.h"

#if defined(__x86_64__)
#define THIS_MACHINE EM_X86_64
#else
#define THIS_MACHINE EM_AARCH64
#endif

static bool is_go(const struct elf_file *file)
{
    return elf_file_section(file, ".go.buildinfo", NULL) ||
           elf_file_section(file, ".note.go.buildid", NULL) ||
           elf_file_section(file, ".gopclntab", NULL);
}

static int open_binary(struct target *target, struct error *error)
{
    target->kind = TARGET_USER;
    if (target_open_binary(target, error) < 0)
        return error_result(error);
    if (target->file->header.e_type != ET_EXEC && target->file->header.e_type != ET_DYN &&
        !(target->file->header.e_type == ET_REL && target->options.takes_objects))
        return error_set(error, ENOEXEC,
                         "%s is not a program or a shared library; a kernel module goes with -m",
                         target->name);
    target->is_go = is_go(target->file);
    return 0;
}

/* A file is used only if it is what runs, or if nothing will be installed. */
static int open_kernel_file(struct target *target, const char *path, struct error *error)
{
    target->file = elf_file_open_trusted(path, error);
    if (!target->file)
        return error_result(error);
    if ((target->file->header.e_type == ET_REL) != (target->module != NULL))
        return error_set(error, ENOEXEC, "%s is not %s", path,
                         target->module ? "a kernel module" : "a vmlinux; a module goes with -m");
    if (target->options.offline)
        return 0;

    struct build_id running = build_id_of_kernel(target->module);

    if (!running.length)
        return 0;
    return debuginfo_check(target->file, &running,
                           target->module ? "the loaded module" : "the running kernel", error);
}

static int open_module(struct target *target, struct error *error)
{
    const char *given = target->options.module;
    char *name = probe_strdup(&target->arena, basename(given));
    bool is_path = strchr(given, '/') || strstr(given, ".ko");

    name[strcspn(name, ".")] = '\0';
    for (char *dash; (dash = strchr(name, '-'));)
        *dash = '_';
    target->kind = TARGET_MODULE;
    target->module = name;
    target->name = probe_printf(&target->arena, "the module %s", name);
    if (is_path)
        return open_kernel_file(target, given, error);
    if (access(probe_printf(&target->arena, "/sys/module/%s/initstate", name), F_OK) == 0 ||
        target_dwarf(target))
        return 0;
    return error_set(error, ENOENT,
                     "no module %s is loaded; load it, give -m the path of its .ko file, or leave "
                     "out -m if it is built into the kernel",
                     name);
}

struct target *target_open(const struct target_options *options, struct error *error)
{
    struct target *target = xcalloc(1, sizeof(*target));
    int result = 0;

    target->options = *options;
    target->name = "the kernel";
    if (options->binary)
        result = open_binary(target, error);
    else if (options->module)
        result = open_module(target, error);
    else if (options->vmlinux)
        result = open_kernel_file(target, options->vmlinux, error);
    if (result < 0) {
        target_close(target);
        return NULL;
    }
    target->machine = target->file ? target->file->header.e_machine : THIS_MACHINE;
    return target;
}

void target_close(struct target *target)
{
    if (!target)
        return;
    target_close(target->latest_module);
    cfi_close(&target->frames[0]);
    dwfl_end(target->relocator);
    debuginfo_close(&target->info);
    btf__free(target->btf);
    btf__free(target->base_btf);
    kallsyms_free(target->kallsyms);
    elf_file_close(target->debug_file);
    elf_file_close(target->file);
    if (target->root)
        close(target->root);
    target_index_free(&target->index);
    free(target->symbols);
    arena_free(&target->arena);
    free(target);
}

struct target *target_module_with(struct target *kernel, const char *function)
{
    struct target_options options = kernel->options;
    const struct kallsym *symbol = NULL;

    if (kernel->kind != TARGET_KERNEL || (options.offline && options.vmlinux))
        return NULL;
    if (!kernel->kallsyms && !(kernel->kallsyms = kallsyms_load(IGNORED_ERROR)))
        return NULL;
    target_close(kernel->latest_module);
    kernel->latest_module = NULL;
    while ((symbol = kallsyms_named(kernel->kallsyms, function, symbol))) {
        options.module = symbol->module;
        if (*symbol->module && kallsym_is_code(symbol))
            return kernel->latest_module = target_open(&options, IGNORED_ERROR);
    }
    return NULL;
}

size_t target_read_code(const struct target *target, uint64_t address, void *bytes, size_t length)
{
    uint64_t offset;

    if (target->kind != TARGET_USER || !elf_file_offset_of(target->file, address, &offset))
        return 0;
    return elf_file_read(target->file, offset, bytes, length);
}
