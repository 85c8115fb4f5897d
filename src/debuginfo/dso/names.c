/* The symbol, the inlined functions and the source line of an address in a DSO. */

#include "base/alloc.h"
#include "debuginfo/demangle.h"
#include "debuginfo/dso/address.h"
#include "record/frames.h"

enum {
    LONGEST_NAME = 8192
};

static const char *readable_name(struct dso *dso, const char *name)
{
    if (!name)
        return NULL;

    AUTO_FREE char *plain = xstrndup(name, LONGEST_NAME);

    *strchrnul(plain, '@') = '\0';

    AUTO_FREE char *demangled = demangle(plain, false);
    const char *best = demangled ? demangled : plain;
    return arena_copy(&dso->arena, best, strlen(best));
}

static void find_symbol(struct dso *dso, uint64_t address, struct dso_address *info)
{
    struct unwind_rule unused;

    dso_load_symbols(dso);

    /* A handler returns to the first byte of the signal's code, which no call comes before. */
    bool is_before_signal = (code_is_signal_return(dso->file, address, &unused) ||
                             (info->rule && info->rule->kind == RULE_SIGNAL)) &&
                            !code_is_syscall(dso->file, address);
    const struct symtab_entry *symbol = symtab_at(&dso->symbols, address + is_before_signal);
    const struct file_runtime *runtime = symbol ? NULL : dso_runtime(dso);
    struct runtime_function function = {0};

    if (symbol)
        function = (struct runtime_function){symbol->name, symbol->address, symbol->size};
    else if (runtime && runtime->type->function_at)
        runtime->type->function_at(runtime->tables, address, &function);
    info->has_symbol = true;
    info->symbol = readable_name(dso, function.name);
    info->symbol_start = function.address;
}

static const char *source_path(struct dso *dso, const struct scope_line *scope)
{
    /* A relative directory, as reproducible builds have, is already part of the file's name. */
    if (!scope->file || scope->file[0] == '/' || !scope->directory || scope->directory[0] != '/')
        return scope->file;

    AUTO_FREE char *path = xasprintf("%.4096s/%.4096s", scope->directory, scope->file);
    return arena_copy(&dso->arena, path, strlen(path));
}

static void find_scopes(struct dso *dso, uint64_t address, struct dso_address *info)
{
    const struct file_runtime *runtime = dso_runtime(dso);
    bool with_lines = dso->settings->source_lines, had_failed = dso->scopes.split_failure;
    struct scope_line scopes[MAX_SCOPES];

    info->has_scopes = true;
    info->scope_count = 0;
    if (runtime && runtime->type->scopes_at)
        info->scope_count = runtime->type->scopes_at(runtime->tables, address, with_lines, scopes);
    if (!info->scope_count && dso_dwarf(dso))
        info->scope_count = scopes_at(&dso->scopes, address, with_lines, scopes);
    if (dso->scopes.split_failure && !had_failed)
        dso_notice(dso->settings, dso->scopes.split_failure->message);
    info->scopes = arena_alloc(&dso->arena, info->scope_count * sizeof(*info->scopes));
    for (size_t i = 0; i < info->scope_count; i++)
        info->scopes[i] = (struct named_scope){readable_name(dso, scopes[i].function),
                                               source_path(dso, &scopes[i]), scopes[i].line};
}

static const struct dso_address *name_frame(struct dso *dso, uint64_t address, bool with_scopes,
                                            struct frame *frame)
{
    struct dso_address *info = dso_at(dso, address);

    if (!info->has_symbol)
        find_symbol(dso, address, info);
    if (with_scopes && !info->has_scopes)
        find_scopes(dso, address, info);
    frame->symbol = info->symbol;
    if (info->symbol && frame->dso_address > info->symbol_start)
        frame->symbol_offset = frame->dso_address - info->symbol_start;
    return info;
}

size_t dso_pack_frames(struct dso *dso, uint64_t address, struct frame frame, size_t room,
                       struct text *frames)
{
    const struct dso_address *info = name_frame(dso, address, true, &frame);
    size_t count = MIN(MAX(info->scope_count, 1), room);

    for (size_t i = 0; i < count; i++) {
        struct frame one = frame;

        if (info->scope_count) {
            one.file = info->scopes[i].file;
            one.line = info->scopes[i].line;
        }
        if (i + 1 < info->scope_count) {
            one.symbol = info->scopes[i].function;
            one.flags |= FRAME_INLINED;
        }
        frame_pack(frames, &one);
    }
    return count;
}

void dso_name(struct dso *dso, uint64_t address, struct frame *frame)
{
    const struct dso_address *info = name_frame(dso, address, dso->settings->source_lines, frame);

    if (info->scope_count) {
        frame->file = info->scopes[0].file;
        frame->line = info->scopes[0].line;
    }
}

bool dso_is_interpreting(struct dso *dso, uint64_t address)
{
    const struct file_runtime *runtime = dso_runtime(dso);
    struct frame frame = {0};

    if (!runtime || !runtime->type->is_loop)
        return false;
    name_frame(dso, address, false, &frame);
    return frame.symbol && runtime->type->is_loop(frame.symbol);
}
