#include "source/unseen_requests.h"

#include "proc/descriptor.h"
#include "proc/task.h"

static bool is_owed(const struct source_config *config, bool has_said)
{
    return !has_said && !config->is_beside_backend;
}

static void mention(const struct source_config *config, bool *has_said)
{
    *has_said = true;
    if (selection_concerns_requests(config->selection))
        notice("the program uses io_uring, and its requests are not shown: that takes the bpf "
               "backend");
}

void mention_ring_of_call(const struct source_config *config, const struct syscall *syscall,
                          bool *has_said)
{
    if (syscall && syscall->uses_ring && is_owed(config, *has_said))
        mention(config, has_said);
}

void mention_ring_of_targets(const struct source_config *config, bool *has_said)
{
    SCOPED(id_list_free) struct id_list targets = {0};

    scope_list_processes(config->scope, &targets);
    for (size_t i = 0; i < config->scope->tids.count; i++)
        id_list_add(&targets, config->scope->tids.ids[i]);
    for (size_t i = 0; i < targets.count && is_owed(config, *has_said); i++)
        if (proc_is_ours() && proc_has_ring(targets.ids[i]))
            mention(config, has_said);
}
