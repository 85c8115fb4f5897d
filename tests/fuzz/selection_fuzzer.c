/* The input is an -e list. */
#include <stdlib.h>

#include "base/alloc.h"
#include "selection/selection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *list = xstrndup((const char *)data, size);
    struct selection selection = {0};
    struct error error;

    if (selection_add_list(&selection, list, &error) == 0)
        selection_resolve(&selection, SYSCALLS_UNLESS_EVENTS, &(struct stack_request){0});
    for (size_t i = 0; i < selection.count; i++)
        selector_matches_event(&selection.selectors[i], "probe:icmp_rcv_L3");
    selection_free(&selection);
    free(list);
    return 0;
}
