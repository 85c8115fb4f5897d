/* What a user probe's file shows about the harm that the probe may do, or why it may not fire. */
#include <fnmatch.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/map.h"
#include "tracefs/probe/target.h"

#define UNWINDS "an exception or a panic passes through the function"
#define SWITCHES "a coroutine switches stacks inside the function"
#define RETURNS_TWICE "the function returns a second time, or on another stack"

enum hazard_evidence {
    IMPORTED = 1,
    DEFINED = 2, /* but not by the shared C library, which defines these for others to use */
    PROBED = 4,
};

/* A return probe replaces the return address, and the kernel keeps the real ones in one stack. */
static const struct {
    const char *symbol; /* a glob */
    enum hazard_evidence counts_if;
    const char *kills_if;
} return_hazards[] = {
    {"*setjmp", PROBED, RETURNS_TWICE},
    {"getcontext", PROBED, RETURNS_TWICE},
    {"swapcontext", PROBED, RETURNS_TWICE},
    {"swapcontext", IMPORTED | DEFINED, SWITCHES},
    {"makecontext", IMPORTED | DEFINED, SWITCHES},
    {"*jump_fcontext*", IMPORTED | DEFINED, SWITCHES}, /* Boost.Context and its copies */
    {"co_switch", IMPORTED | DEFINED, SWITCHES},       /* libco */
    {"co_resume", IMPORTED | DEFINED, SWITCHES},
    {"coctx_swap", IMPORTED | DEFINED, SWITCHES},
    {"coro_transfer", IMPORTED | DEFINED, SWITCHES},      /* libcoro */
    {"coroutine_transfer", IMPORTED | DEFINED, SWITCHES}, /* Ruby */
    {"[am]co_resume", IMPORTED | DEFINED, SWITCHES},      /* libaco, minicoro */
    {"st_thread_create", IMPORTED | DEFINED, SWITCHES},   /* State Threads */
    {"PyInit__greenlet", DEFINED, SWITCHES},
    {"__cxa_throw", IMPORTED | DEFINED, UNWINDS},
    {"__gxx_personality_*", IMPORTED | DEFINED, UNWINDS},
    {"*rust_panic*", IMPORTED | DEFINED, UNWINDS},
    {"_Unwind_RaiseException", IMPORTED, UNWINDS}, /* any static program defines it */
    {"_Z*", IMPORTED, UNWINDS},                    /* a C++ function of another file may throw */
};

/* The earliest row of `return_hazards` that a symbol has matched so far. */
struct hazard_search {
    uint64_t address; /* of the probe */
    bool is_libc;
    size_t row;
    const char *symbol;
    struct map *all_probed; /* if set, gets each address where a probe would be a hazard */
};

static void search_table(struct hazard_search *search, const struct elf_file *file,
                         const char *table)
{
    GElf_Shdr header;
    Elf_Scn *section = file ? elf_file_section(file, table, &header) : NULL;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym entry;

    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name);
        unsigned evidence = search->is_libc ? 0 : DEFINED;

        /* Start-up code refers weakly to functions that it does not need. */
        if (entry.st_shndx == SHN_UNDEF)
            evidence = GELF_ST_BIND(entry.st_info) == STB_WEAK ? 0 : IMPORTED;
        else if (entry.st_value == search->address || search->all_probed)
            evidence |= PROBED;
        for (size_t row = 0; name && row < search->row; row++) {
            const char *glob = return_hazards[row].symbol;

            if (!(return_hazards[row].counts_if & evidence) ||
                !(*glob == *name || strchr("*[", *glob)) || fnmatch(glob, name, 0) != 0)
                continue;
            if (search->all_probed) {
                map_put(search->all_probed, entry.st_value, search);
            } else {
                search->row = row;
                search->symbol = name;
            }
        }
    }
}

static size_t count_probed_rows(void)
{
    size_t rows = 0;

    while (return_hazards[rows].counts_if == PROBED)
        rows++;
    return rows;
}

static struct hazard_search search_hazards(struct target *target, uint64_t offset,
                                           bool is_file_known)
{
    struct hazard_search search = {.is_libc = fnmatch("*/libc[.-]*so*", target->name, 0) == 0 ||
                                              strstr(target->name, "/ld-musl-"),
                                   .row = ARRAY_SIZE(return_hazards)};

    /* After one notice about the file, only hazards of the probed function are reported. */
    if (is_file_known)
        search.row = count_probed_rows();
    elf_file_address_of(target->file, offset, &search.address);
    search_table(&search, target->file, ".dynsym");
    search_table(&search, target->file, ".symtab");
    if (!search.symbol && !is_file_known && !search.is_libc &&
        !elf_file_section(target->file, ".symtab", NULL) && target_dwarf(target))
        search_table(&search, target->debug_file, ".symtab");
    return search;
}

bool probe_returns_are_safe(const char *path)
{
    struct target *target = target_open(&(struct target_options){.binary = path}, IGNORED_ERROR);
    bool is_safe = target && !target->is_go && !strstr(basename(path), ".so") &&
                   !search_hazards(target, 0, false).symbol;

    target_close(target);
    return is_safe;
}

static void warn_of_return(struct target *target, const struct probe_definition *definition,
                           bool is_file_known)
{
    struct hazard_search search = search_hazards(target, definition->offset, is_file_known);

    if (target->is_go && !is_file_known)
        notice("the return probe %s will kill the program when Go moves a stack; probe the lines "
               "of the return statements instead",
               definition->event);
    else if (search.symbol)
        notice("the return probe %s will kill the program if %s (%s uses %s); a probe on the line "
               "of a return statement is safe",
               definition->event, return_hazards[search.row].kills_if, target->name, search.symbol);
}

/* The kernel sets a semaphore in the first writable mapping of its page of the file. */
static void warn_of_semaphore(const struct target *target,
                              const struct probe_definition *definition)
{
    uint64_t page = (uint64_t)getpagesize(), offset = definition->semaphore;

    for (size_t i = 0; i < target->file->segment_count; i++) {
        const GElf_Phdr *segment = &target->file->segments[i];

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) || !segment->p_filesz)
            continue;
        if (offset - segment->p_offset < segment->p_filesz)
            return;
        if (segment->p_offset / page <= offset / page &&
            offset / page <= (segment->p_offset + segment->p_filesz - 1) / page) {
            notice("the marker %s can never fire in a process that loads %s from now on: its "
                   "semaphore shares a page of the file with RELRO, "
                   "and the kernel sets the wrong copy; attach with -p once it runs, or link with "
                   "-z separate-loadable-segments",
                   definition->event, target->name);
            return;
        }
    }
}

void probe_definition_warn(const struct probe_definition *definition,
                           const struct probe_definition *previous)
{
    /* A path in /proc/self meant a file only to the process that installed the probe. */
    if (!definition->path || starts_with(definition->path, "/proc/self/") ||
        !(definition->is_return || definition->semaphore))
        return;

    bool is_same_file = previous && previous->path && strcmp(previous->path, definition->path) == 0;
    struct target *target =
        target_open(&(struct target_options){.binary = definition->path}, IGNORED_ERROR);

    if (target && definition->is_return)
        warn_of_return(target, definition, is_same_file && previous->is_return);
    if (target && definition->semaphore &&
        !(is_same_file && previous->semaphore == definition->semaphore))
        warn_of_semaphore(target, definition);
    target_close(target);
}

void probe_definitions_warn(const struct probe_definitions *list, bool as_returns)
{
    struct probe_definition previous = {0};
    struct target *target = NULL;
    struct map hazards = {0};

    /* One pass over the symbols, and not one for each of a glob's functions. */
    if (list->count > 1 && list->items->path && (as_returns || list->items->is_return))
        target = target_open(&(struct target_options){.binary = list->items->path}, IGNORED_ERROR);
    if (target) {
        struct hazard_search search = {.row = count_probed_rows(), .all_probed = &hazards};

        search_table(&search, target->file, ".dynsym");
        search_table(&search, target->file, ".symtab");
    }
    for (size_t i = 0; i < list->count; i++) {
        struct probe_definition next = list->items[i];
        uint64_t address;

        next.is_return |= as_returns;
        if (!i || !target || next.semaphore ||
            !elf_file_address_of(target->file, next.offset, &address) || map_get(&hazards, address))
            probe_definition_warn(&next, i ? &previous : NULL);
        previous = next;
    }
    map_free(&hazards, NULL);
    target_close(target);
}
