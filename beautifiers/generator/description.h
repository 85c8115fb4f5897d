/* What syscalls and io_uring requests have in common. */
#pragma once

#include "emitter.h"

struct description {
    struct type *signature;
    struct syscall row;
    unsigned number;
};

/* A signature or `like NAME`, and then classes, roles and aliases. `aliases` may be NULL. */
void parse_description(struct emitter *emitter, struct parser *parser,
                       struct description *description, struct names *aliases);

/* Returns its index among the syscalls. */
uint32_t emit_description(struct emitter *emitter, struct parser *parser, const char *name,
                          const struct description *description);
