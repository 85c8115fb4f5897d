/* What -e says of io_uring requests, beside which it selects. */
#include "selection/selection.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "abi/syscall_pattern.h"

const struct selector *selection_names_requests(const struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++) {
        const struct selector *selector = &selection->selectors[i];

        if (selector->kind == SELECT_SYSCALLS && !selector->negated &&
            syscall_pattern_names_requests(selector->text))
            return selector;
    }
    return NULL;
}

bool selection_overlooks_request(const struct selection *selection, int32_t number)
{
    const struct syscall *request = syscall_find(ABI_NATIVE, number);
    char name[sizeof(request_shape_of(request)->syscalls)];

    if (!request || selection->hides_requests || selection_syscall(selection, ABI_NATIVE, number))
        return false;
    for (const char *rest = request_shape_of(request)->syscalls; *rest; rest += strlen(name) + 1) {
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(rest, " "), rest);
        for (size_t i = 0; i < selection->count; i++)
            if (!selection->selectors[i].negated && !selection->selectors[i].implied &&
                strcmp(selection->selectors[i].text, "*") != 0 &&
                fnmatch(selection->selectors[i].text, name, 0) == 0)
                return true;
    }
    return false;
}

void selection_mention_overlooked(int32_t number)
{
    const struct syscall *request = syscall_find(ABI_NATIVE, number);
    const char *verb = syscall_has_role(request, ROLE_READS)    ? "reads"
                       : syscall_has_role(request, ROLE_WRITES) ? "writes"
                                                                : "makes such calls";

    notice("the program also %s through io_uring; add -e %s, or -e %%uring for all its requests",
           verb, request->name);
}

bool selection_concerns_requests(const struct selection *selection)
{
    FOR_EACH_REQUEST_NUMBER(number)
        if (selection_overlooks_request(selection, number))
            return true;
    return selection->any_requests;
}
