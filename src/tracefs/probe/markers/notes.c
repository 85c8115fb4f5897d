/* USDT markers, from the notes that <sys/sdt.h> leaves in a file. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "tracefs/probe/arguments.h"

enum {
    NOTE_MARKER = 3,
    MAX_OPERANDS = 12,
};

struct marker {
    uint64_t address, semaphore;
    const char *provider, *name, *operands;
};

static bool read_marker(const struct elf_file *file, const char *bytes, size_t length,
                        struct marker *marker)
{
    size_t word = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4, at = 3 * word;
    const char **strings[] = {&marker->provider, &marker->name, &marker->operands};
    uint64_t base = 0;
    GElf_Shdr anchor;

    if (length < at)
        return false;
    memcpy(&marker->address, bytes, word);
    memcpy(&base, bytes + word, word);
    memcpy(&marker->semaphore, bytes + 2 * word, word);
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
        if (!memchr(bytes + at, '\0', length - at))
            return false;
        *strings[i] = bytes + at;
        at += strlen(bytes + at) + 1;
    }
    /* If the file was moved after linking, this section moved with it and the note did not. */
    if (base && elf_file_section(file, ".stapsdt.base", &anchor)) {
        marker->address += anchor.sh_addr - base;
        marker->semaphore += marker->semaphore ? anchor.sh_addr - base : 0;
    }
    return true;
}

static struct marker *read_markers(const struct target *target, size_t *count)
{
    Elf_Data *notes =
        target->kind == TARGET_USER ? elf_file_section_data(target->file, ".note.stapsdt") : NULL;
    struct marker *markers = NULL;
    size_t name, description;
    GElf_Nhdr header;

    *count = 0;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &header, &name, &description));) {
        struct marker marker = {0};

        if (header.n_type == NOTE_MARKER &&
            read_marker(target->file, (const char *)notes->d_buf + description, header.n_descsz,
                        &marker))
            *ARRAY_PUSH(markers, *count) = marker;
    }
    return markers;
}

void markers_list(struct target *target, const char ***names, size_t *count)
{
    size_t marker_count;
    AUTO_FREE struct marker *markers = read_markers(target, &marker_count);

    for (size_t i = 0; i < marker_count; i++)
        *ARRAY_PUSH(*names, *count) =
            probe_printf(&target->arena, "%%sdt_%s:%s", markers[i].provider, markers[i].name);
}

/* Spaces separate the operands, but arm64's "[sp, 12]" holds one. */
static size_t split_operands(char *text, const char *operands[MAX_OPERANDS])
{
    size_t count = 0;

    while (*(text += strspn(text, " ")) && count < MAX_OPERANDS) {
        operands[count++] = text;
        while (*text && (*text != ' ' || text[-1] == ','))
            text++;
        if (*text)
            *text++ = '\0';
    }
    return count;
}

/* If `argument` is NULL, an operand that cannot be fetched is left out. */
static int add_operand(struct argument_list *list, const char *operand, size_t number,
                       const struct argument_spec *argument, struct error *error)
{
    struct arena *arena = list->site->arena;
    const char *type = NULL, *fetch = marker_operand_fetch(list->site, operand, &type);
    const char *name = probe_printf(arena, "arg%zu", number);

    if (!fetch) {
        error_format(error, EINVAL, "%s at %s is %s, which the kernel cannot fetch", name,
                     place_label(&list->site->place, arena), operand);
        if (!argument)
            notice("left out: %s", error->message);
        return argument ? -EINVAL : 0;
    }
    if (argument && argument->type)
        type = argument->type[1] ? argument->type
                                 : probe_printf(arena, "%s%s", argument->type, type + 1);
    if (strstr(type, "string"))
        fetch = probe_printf(arena, "+0(%s)", fetch);
    argument_list_add_raw(list, argument && argument->name ? argument->name : name, fetch, type);
    return 0;
}

static int add_arguments(struct argument_list *list, const struct marker *marker,
                         const struct probe_spec *spec, struct error *error)
{
    const char *operands[MAX_OPERANDS];
    size_t count = split_operands(probe_strdup(list->site->arena, marker->operands), operands);
    int result = 0;

    for (size_t i = 0; i < count && !spec->argument_count; i++)
        add_operand(list, operands[i], i + 1, NULL, error);
    for (size_t i = 0; i < spec->argument_count && result == 0; i++) {
        const struct argument_spec *argument = &spec->arguments[i];
        const char *word = argument->expression + (*argument->expression == '$');
        uint64_t number;

        if (!starts_with(word, "arg") || !parse_unsigned(word + 3, &number))
            result = argument_list_add(list, argument, error);
        else if (number < 1 || number > count)
            result = error_set(error, EINVAL, "the marker %s:%s has %zu arguments, so no %s",
                               marker->provider, marker->name, count, word);
        else
            result = add_operand(list, operands[number - 1], number, argument, error);
    }
    return result;
}

static int add_marker(struct target *target, const struct marker *marker,
                      const struct probe_spec *spec, struct argument_list arguments,
                      struct probe_definitions *list, struct error *error)
{
    struct arena *arena = &list->arena;
    struct probe_site site = {target, place_at(target, marker->address), arena};
    uint64_t offset, semaphore = 0;

    if (!elf_file_offset_of(target->file, marker->address, &offset) ||
        (marker->semaphore && !elf_file_offset_of(target->file, marker->semaphore, &semaphore)))
        return error_set(error, ENOEXEC, "the note of the marker %s:%s points outside %s",
                         marker->provider, marker->name, target->name);
    if (place_check_boundary(target, &site.place, error) < 0)
        return error_result(error);

    const char *group = spec->group ? spec->group : probe_printf(arena, "sdt_%s", marker->provider);
    struct probe_definition definition = {
        .kind = "p",
        .group = probe_name_from(arena, group, MAX_EVENT_NAME),
        .event = probe_name_from(arena, spec->event ? spec->event : marker->name, MAX_EVENT_NAME),
        .path = probe_strdup(arena, target->name),
        .place = semaphore ? probe_printf(arena, "%#" PRIx64 "(%#" PRIx64 ")", offset, semaphore)
                           : probe_printf(arena, "%#" PRIx64, offset),
        .offset = offset,
        .semaphore = semaphore,
        .origin =
            probe_printf(arena, "%%%s:%s in %s", marker->provider, marker->name, target->name)};

    arguments.site = &site;

    int result = add_arguments(&arguments, marker, spec, error);

    argument_list_finish(&arguments, &definition);
    *ARRAY_PUSH(list->items, list->count) = definition;
    return result;
}

int markers_resolve(struct target *target, const struct probe_spec *spec,
                    const struct resolve_options *options, struct probe_definitions *list,
                    struct error *error)
{
    size_t count, found = 0;
    struct marker *markers = read_markers(target, &count);
    struct suggestions nearest = {
        .wanted = probe_printf(&list->arena, "%s:%s", spec->provider, spec->function)};
    struct omissions omissions = {0};
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        const struct marker *marker = &markers[i];

        if (fnmatch(spec->provider, marker->provider, 0) != 0 ||
            fnmatch(spec->function, marker->name, 0) != 0)
            suggestions_offer(&nearest,
                              probe_printf(&list->arena, "%s:%s", marker->provider, marker->name));
        else if (++found > options->max_probes)
            result = error_set(error, E2BIG,
                               "%s is in more than %" PRIu64
                               " places; give 'weft probe' a higher --max-probes",
                               spec->point, options->max_probes);
        else
            result = add_marker(target, marker, spec,
                                (struct argument_list){.by_type = options->by_type,
                                                       .omissions = &omissions,
                                                       .limit = MAX_PROBE_ARGUMENTS},
                                list, error);
    }
    free(markers);
    if (result == 0)
        omissions_report(&omissions, spec->point, found);
    if (found)
        return result;
    if (target->kind != TARGET_USER)
        return error_set(error, EINVAL, "a USDT marker is in a program; name the file with -x");
    error_format(error, ENOENT, "no USDT marker %s in %s%s", nearest.wanted, target->name,
                 count ? "" : ", which has none");
    suggestions_append(&nearest, error);
    if (count && !nearest.count)
        error_append(error, "; 'weft probe -x FILE -F %%*' lists them");
    return -ENOENT;
}
