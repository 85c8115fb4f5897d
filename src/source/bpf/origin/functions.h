/* Chooses the kernel functions whose returns are watched, by their types and by functions.txt. */
#pragma once

#include "base/text.h"
#include "chain.h"
#include "selection/selection.h"

struct watch_list {
    unsigned long *addresses;
    uint64_t *cookies;
    size_t count;
    bool has_syscall[SYSCALL_NUMBERS]; /* of a short list, by native number */
};

int kernel_functions_load(struct kernel_functions *kernel, struct error *error);
void kernel_functions_free(struct kernel_functions *kernel);

/* Every function that may return an errno, and that ftrace can hook. */
int watch_list_of_all(struct watch_list *list, const struct kernel_functions *kernel,
                      struct error *error);
/* The lists of as many selected syscalls as make a short one. It adds their names to `names`. */
void watch_list_of_syscalls(struct watch_list *list, const struct kernel_functions *kernel,
                            const struct selection *selection, struct text *names);
void watch_list_free(struct watch_list *list);
