/* What an argument's expression leads to, and how the kernel can read it. */
#pragma once

#include "tracefs/probe/storage.h"

/* An object that an expression has reached. */
struct object {
    struct storage storage;
    uint64_t offset; /* in the storage */
    struct type type;
    uint32_t bit_size, bit_shift; /* of a bitfield, from `offset` */
    bool user_memory;             /* what pointers lead to from here on */
};

/* Follows ".member", "->member" and "[index]". */
int object_follow(struct site *site, struct object *object, const struct argument_spec *argument,
                  struct error *error);

/* What the kernel is to read, and as what. */
struct reading {
    struct fetch fetch;
    const char *type; /* comes in as the one that was asked for, or NULL */
};

int object_read(struct site *site, struct object *object, const char *expression, bool by_type,
                struct reading *reading, struct error *error);

/* The value of a pointer becomes what it points to. */
void object_dereference(struct site *site, struct object *object);
