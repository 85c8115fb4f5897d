/* What an argument's expression leads to, and how the kernel can read it. */
#pragma once

#include "tracefs/probe/storage.h"

/* The variable, member or element that an expression has reached. */
struct lvalue {
    struct storage storage;
    uint64_t offset; /* in the storage */
    struct type type;
    uint32_t bit_size, bit_shift; /* of a bitfield, from `offset` */
    bool user_memory;             /* pointers lead to user memory from here on */
};

/* Follows ".member", "->member" and "[index]". */
int lvalue_follow(struct probe_site *site, struct lvalue *lvalue,
                  const struct argument_spec *argument, struct error *error);

/* What the kernel is to read, and as what. */
struct fetch_arg {
    struct fetch fetch;
    const char *type;     /* the caller sets the one that was asked for, or NULL */
    uint32_t signed_bits; /* of a signed number that is fetched as an unsigned bitfield; or 0 */
};

int lvalue_read(struct probe_site *site, struct lvalue *lvalue, const char *expression,
                bool by_type, struct fetch_arg *arg, struct error *error);

/* The value of a pointer becomes what it points to. */
void lvalue_dereference(struct probe_site *site, struct lvalue *lvalue);

/* marks.c: adds the words of tracefs/field_names.h for an lvalue that is read by its own type. */
void lvalue_add_marks(const struct probe_site *site, const struct lvalue *lvalue,
                      const char *expression, struct text *marks);
/* Whether it is the kernel's kernel_cap_t, a struct that is read as one word. */
bool lvalue_is_capability_set(const struct probe_site *site, const struct lvalue *lvalue);
