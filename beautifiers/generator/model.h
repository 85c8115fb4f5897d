/*
 * The descriptions as trees for one ABI, and their parsers. A declaration is parsed anew wherever
 * it is used. Nothing is freed: the generator runs for a moment.
 */
#pragma once

#include "abi/nodes.h"
#include "base/text.h"
#include "record/record.h"
#include "tokens.h"

/* Expressions that resolve() replaces. */
enum {
    EXPRESSION_NAME = 100,
    EXPRESSION_SIZEOF,
    EXPRESSION_POINTEE, /* *name */
    EXPRESSION_SELECT,  /* left.name */
    EXPRESSION_INDEX,   /* left[right] */
    EXPRESSION_REST,
    EXPRESSION_COMPARE, /* signed or not, as the operands turn out */
};

struct expression {
    unsigned code, depth, size;
    bool is_signed;
    uint64_t value;
    struct expression *left, *right, *condition;
    struct cursor at;
    struct member *member; /* whose `rest` it is */
};

struct member {
    const struct token *token;
    const char *name;
    enum member_role role;
    unsigned options, depth, offset;
    bool is_hidden, is_clobbered, is_harmless;
    bool is_resolving;
    struct type *type;
    struct expression *condition, *value;
    const struct member *shown; /* the hidden member whose storage it shows */
    struct member *next;
};

struct choice {
    uint64_t value;
    struct type *type;
};

/* The fields mean what they do in struct type_node. */
struct type {
    const struct token *token;
    enum type_code code;
    unsigned kind, options, flags, size, alignment, max, min;
    bool is_flexible; /* it may reach beyond `size` */
    bool is_packed;
    const char *form, *decoder;
    struct set *set;
    struct type *inner;
    struct expression *expression;
    struct member *members;
    struct choice *choices;
    size_t choice_count;
};

struct named_number {
    const struct token *name;
    struct expression *expression;
    bool is_evaluating;
};

struct set_item {
    struct named_number *number;
    struct expression *mask; /* or NULL */
    unsigned prefix_length;
    bool is_own;
};

struct set {
    const char *family;
    bool is_flags, is_catalog, is_complete;
    bool numbers_bits;           /* flags whose names stand for the number of their bit */
    const struct token *storage; /* or NULL */
    struct set_item *items;
    size_t count;
    uint32_t index; /* once emitted */
};

struct parser {
    struct cursor at;
    const struct sources *sources;
    enum abi abi;
    unsigned word_size;
    struct map sets, constants;               /* by name_key() */
    unsigned depth;                           /* of structs around the cursor */
    unsigned nesting;                         /* of declarations that use each other */
    struct member *member;                    /* that is being parsed */
    unsigned first_word, extra_words;         /* of a request's arguments, beside the registers */
    const struct open_attributes *attributes; /* the innermost list around the cursor */
    struct text *facts;
};

extern const char *const abi_names[ABI_COUNT];

/* expansion.c */

const struct declaration *find_declaration(const struct parser *parser, const char *name);
/* Each moves the cursor into other tokens, and returns the place to give to leave(). */
struct cursor enter_declaration(struct parser *parser, const struct declaration *declaration);
bool enter_parameter(struct parser *parser, struct cursor *back);
void leave(struct parser *parser, struct cursor back);
/* Calls `parse` at the opening brace of each `extend NAME`, in the scope of the cursor. */
void parse_extensions(struct parser *parser, const char *name,
                      void (*parse)(struct parser *parser, void *context), void *context);
/* Takes @abi tags, and tells whether they allow the parser's ABI. */
bool applies(struct parser *parser);

/* expressions.c and resolve.c */

struct expression *expression_constant(uint64_t value);
struct expression *expression_binary(unsigned code, struct expression *left,
                                     struct expression *right);
struct expression *parse_expression(struct parser *parser);
/* Whether it needs no member and nothing else of a call. */
bool fold(struct parser *parser, struct expression *expression, uint64_t *value);
uint64_t constant_value(struct parser *parser, struct expression *expression);
/* Binds every name in a type whose members have all been laid out. */
void resolve_type(struct parser *parser, struct type *type);

/* sets.c */

struct set *parse_set(struct parser *parser, const struct declaration *declaration);
/* Parses every set of the ABI, and checks that a name has one value. */
void parse_sets(struct parser *parser);

/* Flags with the names of an enum, in which its value `first` is bit 0. */
struct set *set_of_bits(struct parser *parser, const struct set *names, uint64_t first);

/* attributes.c */

const struct set_item *set_find(const struct set *set, const char *name);
/* The list that `declaration` describes; if NULL, one with the payload type at the cursor. */
void parse_attributes(struct parser *parser, struct type *type,
                      const struct declaration *declaration);
/* Each is after the opening parenthesis. */
void parse_sibling(struct parser *parser, struct expression *expression);
void parse_messages(struct parser *parser, struct type *type);

/* types.c, constructors.c, switches.c and members.c */

struct type *type_new(const struct parser *parser, enum type_code code);
struct type *type_around(const struct parser *parser, enum type_code code, struct type *inner);
struct type *parse_type(struct parser *parser);
/* One of the built-in types that take operands, such as array(); or NULL. */
struct type *parse_constructor(struct parser *parser);
/* After the word `switch`. */
struct type *parse_switch(struct parser *parser, struct type *(*parse_case)(struct parser *));
void sort_choices(struct type *type);
struct type *type_of_set(struct parser *parser, struct set *set);
/* After a struct's name and parameters. */
struct type *parse_struct(struct parser *parser);
/* "(arguments) -> result" */
struct type *parse_signature(struct parser *parser);
struct member *find_member(const struct type *list, const char *name);
struct member *find_member_in_scope(const struct scope *scope, const char *name);

/* layout.c */

void lay_out_struct(struct type *type);
void lay_out_arguments(struct type *type, const struct parser *parser);
/* What is stored, without the wrappers that only change how it is shown. */
struct type *storage_of(struct type *type);
