#include "session/listing.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/table.h"
#include "base/alloc.h"
#include "base/escape.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "source/perf/pmu.h"
#include "tracefs/probe/installed.h"
#include "tracefs/tracepoints.h"

enum {
    NAME_COLUMNS = 50,
};

struct event_listing {
    bool verbose;
    char *glob;
    uint32_t classes; /* of syscalls; 0 for all */
    size_t shown;
    struct suggestions nearest;
    struct error failure; /* why tracepoints could not be listed; code 0 if they could */
};

static void print_escaped(const char *before, const char *untrusted, const char *after)
{
    SCOPED(text_free) struct text text = {0};

    escape_plain(&text, untrusted, strlen(untrusted));
    printf("%s%s%s", before, text_string(&text), after);
}

/* Prints a row if its name matches. */
static bool row(struct event_listing *listing, const char *name, const char *kind)
{
    if (fnmatch(listing->glob, name, FNM_CASEFOLD) != 0) {
        suggestions_offer(&listing->nearest, name);
        return false;
    }
    print_escaped("  ", name, "");
    printf("%*s [%s]\n", (int)(NAME_COLUMNS - MIN(strlen(name), NAME_COLUMNS)), "", kind);
    listing->shown++;
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct syscall *const *)a)->name,
                  (*(const struct syscall *const *)b)->name);
}

static void print_classes_of(const struct syscall *syscall)
{
    const char *before = "       ";

    for (const struct syscall_class *class = syscall_classes; class->name; class ++) {
        if (syscall->classes & class->bit) {
            printf("%s %%%s", before, class->name);
            before = "";
        }
    }
    if (!*before)
        putchar('\n');
}

static void list_syscalls(struct event_listing *listing)
{
    const struct syscall *all[CALL_COLUMNS];
    size_t count = 0;

    FOR_EACH_CALL_NUMBER(number)
        if ((all[count] = syscall_find(ABI_NATIVE, number)))
            count++;
    qsort(all, count, sizeof(*all), by_name);
    for (size_t i = 0; i < count; i++)
        if ((!listing->classes || all[i]->classes & listing->classes) &&
            row(listing, all[i]->name, all[i]->shape ? "io_uring request" : "Syscall") &&
            listing->verbose)
            print_classes_of(all[i]);
}

static void list_classes(struct event_listing *listing)
{
    for (const struct syscall_class *class = syscall_classes; class->name; class ++) {
        AUTO_FREE char *name = xasprintf("%%%s", class->name);

        row(listing, name, "Syscall class");
    }
}

static void list_named(struct event_listing *listing, uint32_t type, const char *kind)
{
    for (const struct named_event *event = named_events; event->name; event++) {
        if (event->type != type || (type == PERF_TYPE_HARDWARE && !named_event_opens(event)))
            continue;
        row(listing, event->name, kind);
        if (event->alias)
            row(listing, event->alias, kind);
    }
}

static void list_software(struct event_listing *listing)
{
    list_named(listing, PERF_TYPE_SOFTWARE, "Software event");
}

static void list_hardware(struct event_listing *listing)
{
    list_named(listing, PERF_TYPE_HARDWARE, "Hardware event");
}

static void print_dir(const char *pmu, const char *dir, const char *label)
{
    SCOPED(name_list_free) struct name_list names = {0};

    name_list_read(&names, PMU_DIRECTORY "/%s/%s", pmu, dir);
    for (size_t i = 0; i < names.count; i++)
        print_escaped(i ? ", " : label, names.names[i], i + 1 == names.count ? "\n" : "");
}

static void list_pmus(struct event_listing *listing)
{
    SCOPED(name_list_free) struct name_list pmus = {0};

    name_list_read(&pmus, PMU_DIRECTORY);
    for (size_t i = 0; i < pmus.count; i++) {
        AUTO_FREE char *name = xasprintf("%s//", pmus.names[i]);

        if (row(listing, name, pmu_has_aux(pmus.names[i]) ? "PMU with an AUX area" : "PMU") &&
            listing->verbose) {
            print_dir(pmus.names[i], "format", "        terms: ");
            print_dir(pmus.names[i], "events", "        events: ");
            print_dir(pmus.names[i], "sinks", "        sinks: ");
        }
    }
}

static void print_fields(const struct tracefs_dir *tracefs, const char *name)
{
    AUTO_FREE char *text = tracepoint_read_format(tracefs, name, IGNORED_ERROR);
    struct event_format *format = text ? event_format_parse(text, strlen(text)) : NULL;

    for (size_t i = 0; format && i < format->field_count; i++) {
        const struct event_field *field = &format->fields[i];
        const char *space = strchr(field->type, ' ');
        bool is_indirect = field->shape == FIELD_DYNAMIC || field->shape == FIELD_RELATIVE;

        if (!field->is_common)
            printf("        %s: %s\n", field->name, is_indirect && space ? space + 1 : field->type);
    }
    event_format_free(format);
}

static void list_traced(struct event_listing *listing, bool only_probes)
{
    SCOPED(probe_definitions_free) struct probe_definitions probes = {0};
    struct tracefs_dir tracefs;
    SCOPED(name_list_free) struct name_list names = {0};

    if (tracefs_dir_open(&tracefs, &listing->failure) < 0)
        return;
    if (!only_probes || installed_probes_read(&tracefs, &probes, &listing->failure) == 0)
        tracepoints_match(&tracefs, "*:*", &names, &listing->failure);
    for (size_t i = 0; i < names.count; i++)
        if ((!only_probes || probe_definitions_named(&probes, names.names[i])) &&
            row(listing, names.names[i], "Tracepoint event") && listing->verbose)
            print_fields(&tracefs, names.names[i]);
    tracefs_dir_close(&tracefs);
}

static void list_tracepoints(struct event_listing *listing)
{
    list_traced(listing, false);
}

static void list_probes(struct event_listing *listing)
{
    list_traced(listing, true);
}

/* Probes are among the tracepoints, so a search of every kind leaves out the last row. */
static const struct {
    const char *word, *other_word;
    void (*list)(struct event_listing *listing);
} kinds[] = {
    {"syscall", "syscalls", list_syscalls},
    {"class", "classes", list_classes},
    {"sw", "software", list_software},
    {"hw", "hardware", list_hardware},
    {"pmu", "pmus", list_pmus},
    {"tracepoint", "tracepoints", list_tracepoints},
    {"probe", "probes", list_probes},
};

/* Returns whether the word is a kind or a class, which may be empty without being wrong. */
static bool list_group(struct event_listing *listing, const char *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (typed_equals(word, kinds[i].word) || typed_equals(word, kinds[i].other_word)) {
            kinds[i].list(listing);
            return true;
        }
    }
    for (const struct syscall_class *class = syscall_classes; *word == '%' && class->name;
         class ++) {
        if (typed_equals(word + 1, class->name)) {
            listing->classes = class->bit;
            list_syscalls(listing);
            return true;
        }
    }
    return false;
}

int listing_print(const char *word, bool verbose, struct error *error)
{
    struct event_listing listing = {.verbose = verbose, .glob = "*", .nearest.wanted = word};

    if (list_group(&listing, word)) {
        *error = listing.failure;
        return -listing.failure.code;
    }
    listing.glob = xasprintf(strpbrk(word, "*?[") ? "%s" : "*%s*", word);
    for (size_t i = 0; i + 1 < ARRAY_SIZE(kinds); i++)
        kinds[i].list(&listing);
    free(listing.glob);
    fflush(stdout);
    if (listing.failure.code)
        notice("tracepoints are left out: %s", listing.failure.message);
    if (listing.shown)
        return 0;
    error_format(error, ENOENT, "nothing matches '%s'", word);
    return suggestions_append(&listing.nearest, error);
}
