/* The symbol, the inlined functions and the source line of an address in an object. */
#include <stdlib.h>

#include "base/alloc.h"
#include "debuginfo/demangle.h"
#include "debuginfo/object/site.h"
#include "record/frames.h"

enum {
    LONGEST_NAME = 8192
};

static const char *readable_name(struct object *object, const char *name)
{
    if (!name)
        return NULL;

    char *plain = xstrndup(name, LONGEST_NAME);

    *strchrnul(plain, '@') = '\0';

    char *demangled = demangle(plain, false);
    const char *best = demangled ? demangled : plain;
    const char *copy = arena_copy(&object->arena, best, strlen(best));

    free(demangled);
    free(plain);
    return copy;
}

static void find_symbol(struct object *object, uint64_t address, struct site *site)
{
    struct rule unused;

    object_load_symbols(object);

    /* A handler returns to the first byte of the signal's code, which no call comes before. */
    bool is_before_signal = (code_is_signal_return(object->file, address, &unused) ||
                             (site->rule && site->rule->kind == RULE_SIGNAL)) &&
                            !code_is_syscall(object->file, address);
    const struct symbol *symbol = symtab_at(&object->symbols, address + is_before_signal);

    site->has_symbol = true;
    site->symbol = symbol ? readable_name(object, symbol->name) : NULL;
    site->symbol_start = symbol ? symbol->address : 0;
}

static const char *source_path(struct object *object, const struct scope_line *scope)
{
    /* A relative directory, as reproducible builds have, is already part of the file's name. */
    if (!scope->file || scope->file[0] == '/' || !scope->directory || scope->directory[0] != '/')
        return scope->file;

    char *path = xasprintf("%.4096s/%.4096s", scope->directory, scope->file);
    const char *copy = arena_copy(&object->arena, path, strlen(path));

    free(path);
    return copy;
}

static void find_scopes(struct object *object, uint64_t address, struct site *site)
{
    struct scope_line scopes[MAX_SCOPES];

    site->has_scopes = true;
    if (!object_dwarf(object))
        return;
    site->scope_count = scopes_at(&object->scopes, address, object->settings->source_lines, scopes);
    site->scopes = arena_alloc(&object->arena, site->scope_count * sizeof(*site->scopes));
    for (size_t i = 0; i < site->scope_count; i++)
        site->scopes[i] = (struct site_scope){readable_name(object, scopes[i].function),
                                              source_path(object, &scopes[i]), scopes[i].line};
}

static const struct site *name_frame(struct object *object, uint64_t address, bool with_scopes,
                                     struct frame *frame)
{
    struct site *site = object_site(object, address);

    if (!site->has_symbol)
        find_symbol(object, address, site);
    if (with_scopes && !site->has_scopes)
        find_scopes(object, address, site);
    frame->symbol = site->symbol;
    if (site->symbol && frame->dso_address > site->symbol_start)
        frame->symbol_offset = frame->dso_address - site->symbol_start;
    return site;
}

size_t object_pack_frames(struct object *object, uint64_t address, struct frame frame, size_t room,
                          struct text *frames)
{
    const struct site *site = name_frame(object, address, true, &frame);
    size_t count = MIN(MAX(site->scope_count, 1), room);

    for (size_t i = 0; i < count; i++) {
        struct frame one = frame;

        if (site->scope_count) {
            one.file = site->scopes[i].file;
            one.line = site->scopes[i].line;
        }
        if (i + 1 < site->scope_count) {
            one.symbol = site->scopes[i].function;
            one.flags |= FRAME_INLINED;
        }
        frame_pack(frames, &one);
    }
    return count;
}

void object_name(struct object *object, uint64_t address, struct frame *frame)
{
    const struct site *site = name_frame(object, address, object->settings->source_lines, frame);

    if (site->scope_count) {
        frame->file = site->scopes[0].file;
        frame->line = site->scopes[0].line;
    }
}
