/* Takes values apart, and formats them in the kernel's syntax. */
#include <inttypes.h>

#include "tracefs/probe/storage.h"

struct storage storage_whole(struct fetch fetch)
{
    return (struct storage){.pieces = {fetch}, .count = 1};
}

struct storage storage_of_result(void)
{
    return storage_whole((struct fetch){.base = FETCH_TEXT, .text = "$retval"});
}

struct storage storage_of_symbol(const struct target_symbol *symbol)
{
    return storage_whole((struct fetch){FETCH_FILE, .offset = symbol->address, .in_memory = true});
}

bool storage_is_available(const struct storage *storage)
{
    for (size_t i = 0; i < storage->count; i++)
        if (storage->pieces[i].base != FETCH_NOTHING)
            return true;
    return false;
}

static struct fetch part_of(struct fetch fetch, uint64_t offset, uint64_t size)
{
    if (fetch.in_memory)
        fetch.offset += offset;
    else if (offset >= 8 || offset + size > 8)
        return (struct fetch){0};
    else if (fetch.base == FETCH_CONSTANT)
        fetch.offset >>= offset * 8;
    else
        fetch.shift = (unsigned)offset * 8;
    return fetch;
}

struct fetch storage_part(const struct storage *storage, uint64_t offset, uint64_t size)
{
    for (size_t i = 0; i < storage->count; offset -= storage->sizes[i++]) {
        if (!storage->sizes[i])
            return part_of(storage->pieces[i], offset, size);
        if (offset >= storage->sizes[i])
            continue;
        if (size <= storage->sizes[i] - offset)
            return part_of(storage->pieces[i], offset, size);
        break;
    }
    return (struct fetch){0};
}

struct fetch fetch_follow(struct probe_site *site, struct fetch pointer)
{
    /* The kernel reads every pointer as 64 bits. */
    if (pointer.shift || (pointer.in_memory && site->target->machine == EM_386))
        return (struct fetch){0};
    if (pointer.in_memory) {
        const char *text = fetch_format(site, &pointer);

        pointer = (struct fetch){.base = text ? FETCH_TEXT : FETCH_NOTHING, .text = text};
    }
    pointer.in_memory = true;
    return pointer;
}

static const char *format_global(struct probe_site *site, uint64_t address)
{
    struct target *target = site->target;
    uint64_t offset;

    /* The kernel adds this to the probe's address less its offset in the file. */
    if (target->kind == TARGET_USER) {
        if (!elf_file_offset_of(target->file, site->place.address, &offset))
            return NULL;
        return probe_printf(site->arena, "@+%" PRId64,
                            (int64_t)(address - site->place.address + offset));
    }

    const struct target_symbol *symbol = target_symbol_at(target, address, false);
    const struct target_symbol *text = target_text_symbol(target);

    /* Per-CPU variables have only offsets for addresses. */
    if (text && address < text->address)
        return NULL;
    if (text && !(symbol && target_symbol_is_unique(target, symbol)))
        symbol = text;
    if (!symbol)
        return NULL;
    return probe_printf(site->arena, "@%s+%" PRIu64, symbol->name, address - symbol->address);
}

const char *fetch_format(struct probe_site *site, const struct fetch *fetch)
{
    int64_t offset = (int64_t)fetch->offset;

    switch (fetch->base) {
    case FETCH_TEXT:
        if (!fetch->in_memory)
            return offset ? NULL : fetch->text;
        return probe_printf(site->arena, "%c%s%" PRIu64 "(%s)", offset < 0 ? '-' : '+',
                            fetch->user_memory ? "u" : "",
                            offset < 0 ? -fetch->offset : fetch->offset, fetch->text);
    case FETCH_CONSTANT:
        if (fetch->in_memory)
            return probe_printf(site->arena, "@%#" PRIx64, fetch->offset);
        return probe_printf(site->arena, "\\%" PRId64, offset);
    case FETCH_FILE:
        return fetch->in_memory ? format_global(site, fetch->offset) : NULL;
    default:
        return NULL;
    }
}
