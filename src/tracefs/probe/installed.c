#include "tracefs/probe/installed.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/host.h"

/*
 * tracefs has no field for the probe that a place belongs to, so a further place gets an ftrace
 * filter that names it. Every event passes, since no comm is this long, and perf ignores it.
 */
#define FURTHER_PLACE "COMM != \"a further place of "

enum {
    LONGEST_LINE = 4094
};

static const char *list_name(bool user)
{
    return user ? "uprobe_events" : "kprobe_events";
}

static int explain_access(bool user, int code, struct error *error)
{
    if ((code == ENOENT || code == EPERM) && lockdown_forbids_tracing())
        return error_set(error, EPERM, "cannot open %s in tracefs: " LOCKDOWN_CAUSE,
                         list_name(user));
    if (code == ENOENT && user)
        return error_set(error, ENOTSUP,
                         "this kernel has no uprobes; it needs CONFIG_UPROBE_EVENTS");
    if (code == ENOENT)
        return error_set(error, ENOTSUP,
                         "this kernel has no kprobes (it needs CONFIG_KPROBE_EVENTS); 'weft list' "
                         "shows the tracepoints that it has instead");
    return error_set(error, code, "cannot open %s in tracefs: %s%s", list_name(user),
                     strerror(code), code == EACCES ? "; probes need root" : "");
}

/* Opening the list with O_TRUNC would delete every probe. */
static int open_list(const struct tracefs_dir *dir, bool user, struct error *error)
{
    int fd = openat(dir->fd, list_name(user), O_WRONLY | O_APPEND | O_CLOEXEC);

    return fd < 0 ? explain_access(user, errno, error) : fd;
}

int installed_probes_check(const struct tracefs_dir *dir, bool user, struct error *error)
{
    int fd = open_list(dir, user, error);

    return fd < 0 ? fd : close(fd);
}

static void mark_further_place(const struct tracefs_dir *dir, const struct probe_definition *place)
{
    AUTO_FREE char *path = xasprintf("events/%s/%s/filter", place->group, place->event);
    AUTO_CLOSE int fd = openat(dir->fd, path, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || dprintf(fd, FURTHER_PLACE "%s\"", place->first_event) < 0)
        notice("%s will not be selected with %s: cannot write %s in tracefs: %s", place->event,
               place->first_event, path, strerror(errno));
}

static void read_first_event(const struct tracefs_dir *dir, struct probe_definitions *list,
                             size_t index)
{
    struct probe_definition *place = &list->items[index];
    const struct probe_definitions later = {.items = place, .count = list->count - index};
    AUTO_FREE char *filter =
        file_read(NULL, "%s/events/%s/%s/filter", dir->path, place->group, place->event);
    char name[MAX_EVENT_NAME + 1];

    /* The list is in order of creation. A later probe has only taken over a name that was freed. */
    if (filter && sscanf(filter, FURTHER_PLACE "%63[^\"]", name) == 1 &&
        !probe_definitions_find(&later, place->group, name))
        place->first_event = probe_strdup(&list->arena, name);
}

int installed_probes_read(const struct tracefs_dir *dir, struct probe_definitions *list,
                          struct error *error)
{
    for (int user = 0; user <= 1; user++) {
        char *text = file_read(NULL, "%s/%s", dir->path, list_name(user));

        if (!text && errno != ENOENT)
            return explain_access(user, errno, error);
        for (char *rest = text; rest && *rest;)
            probe_definitions_parse(list, strsep(&rest, "\n"), error);
        free(text);
    }
    for (size_t i = 0; i < list->count; i++)
        if (isxdigit((uint8_t)list->items[i].event[strlen(list->items[i].event) - 1]))
            read_first_event(dir, list, i);
    return 0;
}

/* A profile has a line for each definition, in the same order, but does not name the group. */
static void read_profile(const struct tracefs_dir *dir, bool user, struct probe_definitions *list)
{
    AUTO_FREE char *text = file_read(NULL, "%s/%cprobe_profile", dir->path, user ? 'u' : 'k');
    char event[MAX_EVENT_NAME + 1];
    size_t next = 0;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t hits, misses = 0;
        int fields = user ? sscanf(line, "%*s %63s %" SCNu64, event, &hits)
                          : sscanf(line, "%63s %" SCNu64 " %" SCNu64, event, &hits, &misses);

        for (size_t i = next; fields >= 2 && i < list->count; i++) {
            struct probe_definition *item = &list->items[i];

            if ((item->path != NULL) == user && strcmp(item->event, event) == 0) {
                item->hits = hits;
                item->misses = misses;
                next = i + 1;
                break;
            }
        }
    }
}

int installed_probes_count(const struct tracefs_dir *dir, struct probe_definitions *list,
                           struct error *error)
{
    int result = installed_probes_read(dir, list, error);

    read_profile(dir, false, list);
    read_profile(dir, true, list);
    return result;
}

/* An entry of error_log is a reason, the command, and a caret under the fault. */
static bool quote_error_log(const struct tracefs_dir *dir, const char *line, struct error *error)
{
    AUTO_FREE char *log = file_read(NULL, "%s/error_log", dir->path);
    AUTO_FREE char *wanted = xasprintf("  Command: %.*s ", (int)strcspn(line, " "), line);
    const char *reason = NULL, *command = NULL, *caret = NULL, *previous = "";

    for (char *rest = log; rest;) {
        const char *entry = strsep(&rest, "\n");

        if (rest && starts_with(entry, wanted)) {
            reason = strstr(previous, "] ");
            command = entry;
            caret = strsep(&rest, "\n");
        }
        previous = entry;
    }
    if (reason)
        error_append(error, "; its error_log says:\n  %s\n%s\n%s", reason + 2, command, caret);
    return reason != NULL;
}

static bool is_blacklisted(const char *symbol)
{
    AUTO_CLOSE int debugfs = mount_detached("debugfs");
    AUTO_FREE char *list = file_read(NULL, "/proc/self/fd/%d/kprobes/blacklist", debugfs);
    bool found = false;

    for (char *rest = list; rest && !found;) {
        char *line = strsep(&rest, "\n");

        strsep(&line, "\t");
        found = line && strcmp(strsep(&line, " "), symbol) == 0;
    }
    return found;
}

/* Returns -EDEADLK or -EADDRNOTAVAIL if the place is at fault, and not the arguments. */
static int explain_refusal(const struct tracefs_dir *dir, const struct probe_definition *definition,
                           const char *line, int code, struct error *error)
{
    if (definition->symbol && is_blacklisted(definition->symbol))
        return error_set(error, EDEADLK,
                         "%s is on the kernel's blacklist, since kprobes themselves depend on it; "
                         "probe a function that it calls, or one that calls it",
                         definition->symbol);
    error_format(error, code, "the kernel refused the probe on %s (%s)", definition->origin,
                 code == EILSEQ ? "not the start of an instruction" : strerror(code));
    if (!quote_error_log(dir, line, error))
        error_append(error, ": %s", line);
    if (definition->is_return && strstr(definition->arguments, "$arg"))
        error_append(error, "\nparameters at a function's return need Linux 6.9");
    if (strstr(error->message, "Invalid register name"))
        error_append(error,
                     "\nregisters are %%ax, %%di, %%r8 and so on, or on arm64 %%x0 to %%x30");
    if (!definition->path && (strstr(error->message, "Failed to register") ||
                              strstr(error->message, "Invalid probed address"))) {
        error_append(error,
                     "\nit takes no probe in notrace functions, in start-up code that it has "
                     "freed, or on instructions that it patches");
        error->code = EADDRNOTAVAIL;
    }
    return error_result(error);
}

/* Returns 0, a negative errno with the error set, or the positive errno of the kernel's refusal. */
static int write_line(const struct tracefs_dir *dir, bool user, const char *line,
                      struct error *error)
{
    if (strlen(line) > LONGEST_LINE)
        return error_set(error, E2BIG,
                         "the probe's definition is over the kernel's limit of %d bytes; fetch "
                         "fewer arguments",
                         LONGEST_LINE);

    AUTO_CLOSE int fd = open_list(dir, user, error);

    if (fd < 0)
        return fd;
    return write(fd, line, strlen(line)) < 0 ? errno : 0;
}

static int add_one(const struct tracefs_dir *dir, const struct probe_definition *definition,
                   struct error *error)
{
    struct probe_definition written = *definition;
    char link[32];
    AUTO_CLOSE int file = -1;

    /* The kernel's syntax has no quoting, but it follows links. */
    if (written.path && strpbrk(written.path, " \t\n\v\f\r#\xa0")) {
        file = open(written.path, O_PATH | O_CLOEXEC);
        snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
        written.path = link;
    }

    AUTO_FREE char *line = probe_definition_format(&written);
    int result = write_line(dir, written.path != NULL, line, error);

    if (result > 0)
        result = explain_refusal(dir, definition, line, result, error);
    else if (result == 0 && definition->first_event)
        mark_further_place(dir, definition);
    return result;
}

int installed_probes_remove(const struct tracefs_dir *dir,
                            const struct probe_definition *definition, struct error *error)
{
    AUTO_FREE char *line = xasprintf("-:%s/%s", definition->group, definition->event);
    int result = write_line(dir, definition->path != NULL, line, error);

    if (result <= 0)
        return result;
    return error_set(error, result, "cannot delete %s:%s: %s", definition->group, definition->event,
                     result == EBUSY ? "it is in use; stop what traces it first"
                                     : strerror(result));
}

int installed_probes_add(const struct tracefs_dir *dir, struct probe_definitions *list,
                         struct probe_progress *progress, struct error *error)
{
    struct probe_refusals refusals = {0};
    sigset_t all, before;
    size_t made = 0;
    int result = 0;

    /* A signal must not end weft with only some of the probes made. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    for (size_t i = 0; i < list->count && result == 0; i++) {
        const struct probe_definition *item = &list->items[i];

        result = probe_progress_step(progress, "making", i, list->count, error)
                     ?: add_one(dir, item, error);
        if (result == 0) {
            list->items[made++] = *item;
        } else if (item->optional && (result == -EADDRNOTAVAIL || result == -EDEADLK) &&
                   (made || i + 1 < list->count)) {
            probe_refusals_add(&refusals,
                               result == -EDEADLK ? REFUSED_BLACKLISTED : REFUSED_UNTRACEABLE,
                               item->event);
            result = 0;
        }
    }
    probe_progress_end(progress);
    if (result == 0)
        probe_refusals_report(&refusals, list->count);
    while (result < 0 && result != -EINTR && made)
        installed_probes_remove(dir, &list->items[--made], IGNORED_ERROR);
    list->count = made;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}
