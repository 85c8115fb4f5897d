/* The generated tables, as rows of C. Equal rows are shared, also between ABIs. */
#pragma once

#include "abi/table.h"
#include "model.h"

struct table {
    struct text rows;
    uint32_t count;
    struct map known; /* struct known_rows, by name_key() */
};

struct names {
    const char **items;
    size_t count;
};

struct emitter {
    struct table types, members, choices, expressions, strings;
    struct table constants, entries, catalogs, sets;
    struct table plans, syscalls, arguments, shapes;
    struct text aliases, multiplexers, superseded, served, labels;
    uint32_t syscall_indexes[ABI_COUNT][CALL_COLUMNS];
    struct names forms, decoders;
};

/* The index of the first of `count` rows, which are added unless they are there. Frees `rows`. */
uint32_t table_add(struct table *table, char *rows, size_t count);
/* The position of a name, which is added unless it is there. */
uint32_t names_add(struct names *names, const char *name);

/* Fills index 0 of every table. */
void emitter_init(struct emitter *emitter);
uint32_t emit_string(struct emitter *emitter, const char *string);
uint32_t emit_type(struct emitter *emitter, struct parser *parser, const struct type *type);
uint32_t emit_set(struct emitter *emitter, struct parser *parser, struct set *set);
void emit_syscall(struct emitter *emitter, struct parser *parser,
                  const struct declaration *declaration);
void emit_request(struct emitter *emitter, struct parser *parser,
                  const struct declaration *declaration);
void emit_classes(struct text *out);
