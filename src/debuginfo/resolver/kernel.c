#include "debuginfo/resolver/kernel.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/clock.h"
#include "record/frames.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define CHECK_INTERVAL (100 * NS_PER_MS)

static bool is_core(const struct mapped_file *file)
{
    return starts_with(file->path, KERNEL_NAME);
}

void kernel_take_mapping(struct kernel_symbols *kernel, const struct record *record)
{
    const struct mapped_file *file = vma_list_add(&kernel->mappings, record);
    struct build_id running;

    if (!file || !is_core(file) || kernel->dsos->live)
        return;
    running = build_id_of_kernel(NULL);
    kernel->id = file->id;
    kernel->anchor = RECORD_AS(mapping, record)->file_offset;
    snprintf(kernel->anchor_name, sizeof(kernel->anchor_name), "%s",
             file->path + strlen(KERNEL_NAME));
    kernel->dsos->same_kernel = build_id_equal(&file->id, &running);
}

bool kernel_has_address(const struct kernel_symbols *kernel, uint64_t address)
{
    return address >> 63 || vma_list_at(&kernel->mappings, address);
}

static void load_table(struct kernel_symbols *kernel)
{
    uint64_t began = clock_now();
    struct error error;

    kallsyms_free(kernel->table);
    kernel->fingerprint = kallsyms_fingerprint();
    kernel->table = kallsyms_load(&error);

    /* However often programs come and go, loading takes a tenth of the time at most. */
    uint64_t now = clock_now();

    kernel->next_check = now + 10 * (now - began);
    if (!kernel->table) {
        notice("kernel addresses have no names: %s", error.message);
    } else if (kernel->table->hidden) {
        notice("kernel addresses have no names: kernel.kptr_restrict hides them; run with "
               "CAP_SYSLOG, and with that sysctl below 2");
        kallsyms_free(kernel->table);
        kernel->table = NULL;
    }
}

/* Each boot moves the kernel, so a recording's addresses are shifted by its anchor symbol. */
static const struct kallsyms *table_of(struct kernel_symbols *kernel)
{
    const struct dso_cache *dsos = kernel->dsos;

    if (kernel->has_table)
        return kernel->table;
    kernel->has_table = true;
    if (dsos->live || (dsos->same_kernel && kernel->anchor))
        load_table(kernel);
    if (dsos->live || !kernel->table)
        return kernel->table;

    const struct kallsym *anchor = kallsyms_named(kernel->table, kernel->anchor_name, NULL);

    if (anchor) {
        kernel->table_shift = anchor->address - kernel->anchor;
    } else {
        kallsyms_free(kernel->table);
        kernel->table = NULL;
    }
    return kernel->table;
}

/* "/lib/modules/6.1/kernel/fs/nls/nls-base.ko.xz" and "[nls_base]" are both nls_base. */
static const char *module_name(struct kernel_symbols *kernel, const struct mapped_file *file)
{
    const char *name = basename(file->path);

    name += name[0] == '[';
    snprintf(kernel->module, sizeof(kernel->module), "%.*s", (int)strcspn(name, ".]"), name);
    for (char *dash; (dash = strchr(kernel->module, '-'));)
        *dash = '_';
    return kernel->module;
}

/* Whether a recorded module is loaded now, and in the same place. */
static bool is_still_there(struct kernel_symbols *kernel, const struct vma *mapping,
                           const struct kallsym *symbol)
{
    if (!mapping || kernel->table_shift || is_core(mapping->file) ||
        strcmp(symbol->module, module_name(kernel, mapping->file)) != 0)
        return false;

    const struct kallsym *first = kallsyms_at(kernel->table, mapping->file->start);

    return first && first->address == mapping->file->start &&
           strcmp(first->module, symbol->module) == 0 &&
           (first == kernel->table->symbols || strcmp(first[-1].module, symbol->module) != 0 ||
            first[-1].address == first->address);
}

static const struct kallsym *find_in_table(struct kernel_symbols *kernel, uint64_t address)
{
    if (!table_of(kernel))
        return NULL;

    const struct kallsym *symbol = kallsyms_at(kernel->table, address + kernel->table_shift);

    if (!kernel->dsos->live) {
        const struct vma *mapping = vma_list_at(&kernel->mappings, address);

        if (symbol && !symbol->module[0])
            return !mapping || is_core(mapping->file) ? symbol : NULL;
        return symbol && is_still_there(kernel, mapping, symbol) ? symbol : NULL;
    }
    if ((symbol && !symbol->module[0]) || clock_now() < kernel->next_check)
        return symbol;
    kernel->next_check = clock_now() + CHECK_INTERVAL;
    if (kallsyms_fingerprint() == kernel->fingerprint)
        return symbol;
    load_table(kernel);
    return kernel->table ? kallsyms_at(kernel->table, address) : NULL;
}

static bool find_linked_address(const struct elf_file *file, const char *name, uint64_t *address)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *section = elf_file_section(file, ".symtab", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *found = elf_strptr(file->elf, header.sh_link, symbol.st_name);

        if (found && strcmp(found, name) == 0) {
            *address = symbol.st_value;
            return true;
        }
    }
    return false;
}

static struct dso *image_of(struct kernel_symbols *kernel)
{
    struct dso_cache *dsos = kernel->dsos;
    const struct debug_search search = {.symfs = dsos->settings.symfs};
    struct error error;
    uint64_t linked;

    if (kernel->has_image)
        return kernel->image.file ? &kernel->image : NULL;
    kernel->has_image = true;
    if (dsos->live) {
        const struct kallsym *text =
            table_of(kernel) ? kallsyms_named(kernel->table, "_stext", NULL) : NULL;

        kernel->id = build_id_of_kernel(NULL);
        kernel->anchor = text ? text->address : 0;
        strcpy(kernel->anchor_name, "_stext");
    }
    if (!kernel->anchor || !kernel->id.length)
        return NULL;

    struct elf_file *file = debuginfo_find_kernel(
        NULL, &kernel->id, kernel->release[0] ? kernel->release : NULL, &search, &error);

    if (!file && error.code == ESTALE)
        dso_notice(&dsos->settings, error.message);
    if (!file || !find_linked_address(file, kernel->anchor_name, &linked)) {
        elf_file_close(file);
        return NULL;
    }
    kernel->image_shift = linked - kernel->anchor;
    kernel->image.settings = &dsos->settings;
    dso_load(&kernel->image, file, NULL);
    return &kernel->image;
}

struct frame kernel_name(struct kernel_symbols *kernel, uint64_t address, bool steps_back)
{
    struct frame frame = {.address = address, .dso_address = address, .flags = FRAME_KERNEL};
    const struct kallsym *symbol = find_in_table(kernel, address - steps_back);
    const struct vma *mapping = symbol ? NULL : vma_list_at(&kernel->mappings, address);

    if (symbol) {
        frame.symbol = symbol->name;
        frame.symbol_offset = address + kernel->table_shift - symbol->address;
        frame.dso = symbol->module;
        frame.flags |= kallsym_is_code(symbol) ? 0 : FRAME_DATA;
    } else if (mapping && !is_core(mapping->file)) {
        frame.dso = module_name(kernel, mapping->file);
        frame.dso_address = frame.file_offset = address - mapping->file->start;
    } else if (!kernel->table && image_of(kernel)) {
        frame.dso_address = address + kernel->image_shift;
        dso_name(&kernel->image, frame.dso_address - steps_back, &frame);
    }
    return frame;
}

size_t kernel_pack_frames(struct kernel_symbols *kernel, uint64_t address, bool steps_back,
                          size_t room, struct text *frames)
{
    struct frame frame = kernel_name(kernel, address, steps_back);

    /* A vmlinux takes a while to read, so kernel frames show inlining only with source lines. */
    if (kernel->dsos->settings.source_lines && !(frame.dso && frame.dso[0]) && image_of(kernel)) {
        frame.dso_address = address + kernel->image_shift;
        return dso_pack_frames(&kernel->image, frame.dso_address - steps_back, frame, room, frames);
    }
    frame_pack(frames, &frame);
    return 1;
}

static bool is_tracing_code(const struct frame *frame)
{
    static const char *const prefixes[] = {
        "bpf_trace_run",        "__bpf_trace_",      "bpf_get_stack",         "__bpf_get_stack",
        "trace_call_bpf",       "perf_trace_",       "perf_tp_event",         "__traceiter_",
        "kprobe_perf_func",     "kprobe_dispatcher", "kprobe_ftrace_handler", "kretprobe_perf_func",
        "kretprobe_dispatcher", "perf_syscall_e",    "trace_syscall_e",
    };

    if (frame->dso && strcmp(frame->dso, "bpf") == 0)
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (starts_with(frame->symbol, prefixes[i]))
            return true;
    return false;
}

size_t kernel_count_own_frames(struct kernel_symbols *kernel, const uint64_t *addresses,
                               size_t count)
{
    size_t own = 0;

    /* A BPF program has no name once it is unloaded, but its caller still has one. */
    for (size_t i = 0; i < count; i++) {
        struct frame frame = kernel_name(kernel, addresses[i], i > 0);

        if (frame.symbol && !is_tracing_code(&frame))
            break;
        if (frame.symbol)
            own = i + 1;
    }
    return own;
}

void kernel_free(struct kernel_symbols *kernel)
{
    vma_list_free(&kernel->mappings);
    kallsyms_free(kernel->table);
    dso_unload(&kernel->image);
}
