/* Keeps out of a trace the syscalls that its own probes cause. */
#include <fnmatch.h>

#include "abi/table.h"
#include "selection/selection.h"
#include "tracefs/probe/installed.h"
#include "tracefs/probe/selector.h"

static bool selects_installed_uprobe(const struct selector *selector)
{
    SCOPED(probe_definitions_free) struct probe_definitions probes = {0};
    struct tracefs_dir dir;
    bool found = false;

    if (tracefs_dir_open(&dir, IGNORED_ERROR) < 0)
        return false;
    installed_probes_read(&dir, &probes, IGNORED_ERROR);
    for (size_t i = 0; i < probes.count && !found; i++) {
        const struct probe_definition *place = &probes.items[i];
        const char *own = probe_printf(&probes.arena, "%s:%s", place->group, place->event);

        found = place->path && (selector_matches_event(selector, own) ||
                                fnmatch(selector->text, own, FNM_CASEFOLD) == 0 ||
                                fnmatch(selector->text, probe_definition_name(place, &probes.arena),
                                        FNM_CASEFOLD) == 0);
    }
    tracefs_dir_close(&dir);
    return found;
}

static bool selects_uprobe(const struct selector *selector)
{
    if (selector->kind == SELECT_PROBE)
        return selector->probe->target.binary != NULL;
    return selector->kind == SELECT_TRACEPOINT && selects_installed_uprobe(selector);
}

void selection_drop_probe_calls(struct selection *selection)
{
    bool has_uprobes = false;

    for (size_t i = 0; i < selection->count && selection->any_syscalls && !has_uprobes; i++)
        has_uprobes = selects_uprobe(&selection->selectors[i]);
    for (enum abi abi = 0; has_uprobes && abi < ABI_COUNT; abi++)
        for (int32_t number = 0; number < SYSCALL_NUMBERS; number++)
            if (syscall_has_role(syscall_find(abi, number), ROLE_SERVES_UPROBES))
                selection->syscalls[abi][number] = NULL;
}
