/* Compiling a syscall's description into the capture plan of its entry or its exit. */
#pragma once

#include "abi/plan.h"
#include "model.h"

struct operand {
    uint8_t base; /* a register */
    uint64_t offset;
};

/* Where a type is stored while the plan runs. */
struct site {
    enum {
        SITE_ARGUMENTS, /* `at.offset` bytes into the row of argument words */
        SITE_VALUE,     /* in `at` itself, from byte `shift` */
        SITE_MEMORY,    /* at the address `at` */
    } kind;
    struct operand at;
    struct operand length; /* of the memory, if `is_bounded` */
    unsigned shift;
    bool is_bounded;
    bool needs_copy;
    enum chunk_phase phase; /* in which the decoder reads it */
};

struct planner {
    const struct token *token; /* for errors */
    enum chunk_phase phase;
    bool finds_outputs; /* an exit plan in which each copy is a PLAN_OUTPUT, free of limits */
    bool is_clobbered;  /* the next pointer is */
    unsigned word_size;
    struct plan_op *ops; /* a jump's target is a label until the plan is finished */
    size_t count, effects;
    uint32_t *labels;
    size_t label_count;
    uint8_t next_register;
    uint8_t budget; /* its register, or 0 */
    uint8_t argument;
    unsigned depth;
    struct site structs[STRUCT_DEPTH_LIMIT];
};

/* plan_code.c */

struct operand operand_constant(uint64_t value);
struct operand operand_register(uint8_t index);
struct plan_op *plan_emit(struct planner *planner, enum plan_code code, uint8_t a,
                          struct operand operand);
uint32_t plan_label(struct planner *planner);
void plan_bind(struct planner *planner, uint32_t label);
void plan_jump_if(struct planner *planner, enum plan_code code, uint8_t a, struct operand operand,
                  uint32_t label);
void plan_jump(struct planner *planner, uint32_t label);
/* A fresh register. Restoring `next_register` frees it. */
uint8_t plan_temporary(struct planner *planner, struct operand operand);
uint8_t plan_in_register(struct planner *planner, struct operand operand);
struct site site_advance(struct site site, unsigned offset);
/* The number that is stored at a site. */
struct operand plan_read(struct planner *planner, struct site site, unsigned size, bool is_signed);
/* Ends the plan, and turns labels into indexes from its start. */
void plan_finish(struct planner *planner);

/* plan_expressions.c */

/* Whether this plan can compute it: the entry has no result, and the exit no old memory. */
bool plan_knows(const struct planner *planner, const struct expression *expression);
/* The expression with `for_strace` as given and no fault; the same one if it names neither. */
const struct expression *plan_assume(const struct expression *expression, bool for_strace);
/* A condition that holds if the given one does in any format. */
const struct expression *plan_for_any_format(const struct expression *condition);
struct operand plan_evaluate(struct planner *planner, const struct expression *expression);
/* Jumps if the condition's truth equals `sense`. */
void plan_branch(struct planner *planner, const struct expression *condition, bool sense,
                 uint32_t label);

/* plan_types.c and plan_memory.c */

void plan_type(struct planner *planner, const struct type *type, struct site site);
/* Adds a copy if the site still needs one. */
void plan_copy(struct planner *planner, struct site *site, enum plan_code code,
               struct operand length);
/* For the types whose size the call decides. */
void plan_extent(struct planner *planner, const struct type *type, struct site site);

enum plan_kind {
    ENTRY_PLAN,
    EXIT_PLAN,
    OUTPUT_PLAN,
};

/* The operations, with targets counted from 0; none if the plan would do nothing. */
struct plan_op *plan_signature(const struct type *signature, unsigned word_size,
                               enum plan_kind kind, size_t *count);
