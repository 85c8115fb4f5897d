/* The language of --filter, which trace(1) describes. What names mean is for its users. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"

enum {
    FILTER_LONGEST = 4096,
    FILTER_MAX_NODES = 256,
    FILTER_DEEPEST = 32,
};

enum node_kind {
    NODE_NUMBER,
    NODE_TEXT,
    NODE_NAME,
    NODE_NEGATE,
    NODE_COMPLEMENT,
    NODE_BIT_OR,
    NODE_BIT_AND,
    /* The rest are conditions. */
    NODE_EQUAL,
    NODE_UNEQUAL,
    NODE_LESS,
    NODE_NOT_LESS,
    NODE_GREATER,
    NODE_NOT_GREATER,
    NODE_MATCHES,
    NODE_NOT,
    NODE_AND,
    NODE_OR,
};

struct node {
    enum node_kind kind;
    const struct node *left, *right;
    const struct node *parent; /* or NULL */
    size_t start, end;         /* in the source */
    uint64_t number;           /* of a name: its index in `names` */
    const char *text;          /* of a text or a name; terminated */
    size_t text_length;
};

struct expression {
    const char *source;
    const struct node *root;
    const struct node **names;
    size_t name_count;
    struct arena memory;
};

/* The one limit that also holds for a filter that the kernel reads. */
int expression_check_length(const char *source, struct error *error);

/* `source` outlives the expression, which must be freed even after a failure. */
int expression_parse(struct expression *expression, const char *source, struct error *error);
void expression_free(struct expression *expression);

/* Adds lines that show the source, with a mark under the given part. */
void expression_point_at(const struct expression *expression, size_t start, size_t end,
                         struct error *error);

/* The other side of the ==, != or ~ that `node` is a side of; or NULL. */
const struct node *node_compared_with(const struct node *node);

enum operand_kind {
    OPERAND_ABSENT,  /* every comparison with it fails */
    OPERAND_PENDING, /* not known until the call returns */
    OPERAND_NUMBER,
    OPERAND_TEXT,
};

struct operand {
    enum operand_kind kind;
    uint8_t size; /* of a field in bytes; 0 for a literal or a constant */
    bool is_signed;
    bool is_cut;   /* a text goes on, or is absent only because it was not captured */
    uint64_t bits; /* extended to 64 */
    const char *text;
    size_t length;
};

struct operand operand_of_field(uint64_t bits, uint8_t size, bool is_signed);
struct operand operand_of_constant(uint64_t bits);
struct operand operand_of_text(const char *text, size_t length);

/* Applies -, ~, | or & to numbers. The first two ignore `right`. */
struct operand operand_compute(enum node_kind kind, struct operand left, struct operand right);
/* The bits that == compares, so that -1 equals a 32-bit field of all ones. */
uint64_t operands_equality_mask(const struct operand *left, const struct operand *right);
bool operands_order_as_signed(const struct operand *left, const struct operand *right);

enum filter_verdict {
    VERDICT_NO,
    VERDICT_PENDING,
    VERDICT_YES,
};

static inline enum filter_verdict verdict_of(bool passes)
{
    return passes ? VERDICT_YES : VERDICT_NO;
}

/* A user embeds this struct first. */
struct evaluator {
    struct operand (*look_up)(struct evaluator *evaluator, const struct node *name);
    struct text scratch; /* the user frees it */
    bool is_unsure;      /* gets set if a comparison hung on what was cut */
};

enum filter_verdict expression_judge(const struct node *node, struct evaluator *evaluator);
