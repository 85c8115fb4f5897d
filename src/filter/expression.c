#include "filter/expression.h"

#include <fnmatch.h>

#include "base/escape.h"

enum {
    CONTEXT_SHOWN = 60 /* bytes on each side of a fault */
};

/* Appends a part of the source, and returns the columns that it takes. */
static size_t show(struct text *line, const char *source, size_t start, size_t end)
{
    size_t before = line->length;
    size_t columns = 0;

    escape_plain(line, source + start, end - start);
    for (size_t i = before; i < line->length; i++)
        columns += (line->data[i] & 0xc0) != 0x80;
    return columns;
}

void expression_point_at(const struct expression *expression, size_t start, size_t end,
                         struct error *error)
{
    const char *source = expression->source;
    size_t length = strlen(source);
    size_t first = start > CONTEXT_SHOWN ? start - CONTEXT_SHOWN : 0;
    size_t last = MIN(length, start + CONTEXT_SHOWN);
    SCOPED(text_free) struct text lines = {0};

    end = MIN(end, last);
    text_add(&lines, first ? "\n ..." : "\n    ");

    size_t indent = show(&lines, source, first, start);
    size_t width = show(&lines, source, start, end);

    show(&lines, source, end, last);
    text_add(&lines, last < length ? "...\n    " : "\n    ");
    text_add_repeated(&lines, ' ', indent);
    text_add_repeated(&lines, '^', MAX(width, 1));
    error_append(error, "%s", text_string(&lines));
}

const struct node *node_compared_with(const struct node *node)
{
    const struct node *parent = node->parent;

    if (!parent || (parent->kind != NODE_EQUAL && parent->kind != NODE_UNEQUAL &&
                    parent->kind != NODE_MATCHES))
        return NULL;
    return parent->left == node ? parent->right : parent->left;
}

static uint64_t mask_of(uint8_t size)
{
    return size && size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
}

struct operand operand_of_field(uint64_t bits, uint8_t size, bool is_signed)
{
    uint64_t mask = mask_of(size);

    bits &= mask;
    if (is_signed && bits > mask / 2)
        bits |= ~mask;
    return (struct operand){OPERAND_NUMBER, size && size < 8 ? size : 8, is_signed, .bits = bits};
}

struct operand operand_of_constant(uint64_t bits)
{
    return (struct operand){OPERAND_NUMBER, .is_signed = true, .bits = bits};
}

struct operand operand_of_text(const char *text, size_t length)
{
    return (struct operand){OPERAND_TEXT, .text = length ? text : "", .length = length};
}

struct operand operand_compute(enum node_kind kind, struct operand left, struct operand right)
{
    if (kind == NODE_NEGATE || kind == NODE_COMPLEMENT) {
        left.bits = kind == NODE_NEGATE ? -left.bits : ~left.bits;
        left.is_signed |= kind == NODE_NEGATE;
        return left;
    }
    left.bits = kind == NODE_BIT_OR ? left.bits | right.bits : left.bits & right.bits;
    left.size = MAX(left.size, right.size);
    left.is_signed &= right.is_signed;
    return left;
}

static bool fits(const struct operand *operand, uint64_t mask)
{
    return operand->size || operand->bits <= mask || ~operand->bits <= mask / 2;
}

uint64_t operands_equality_mask(const struct operand *left, const struct operand *right)
{
    uint64_t mask = mask_of(MAX(left->size, right->size));

    return fits(left, mask) && fits(right, mask) ? mask : UINT64_MAX;
}

bool operands_order_as_signed(const struct operand *left, const struct operand *right)
{
    return (left->is_signed || left->size < 8) && (right->is_signed || right->size < 8);
}

/* A number and a text have nothing in common. */
static enum operand_kind common_kind(const struct operand *left, const struct operand *right)
{
    if (left->kind <= OPERAND_PENDING || right->kind <= OPERAND_PENDING)
        return MIN(left->kind, right->kind);
    return left->kind == right->kind ? left->kind : OPERAND_ABSENT;
}

static struct operand evaluate(const struct node *node, struct evaluator *evaluator)
{
    if (node->kind == NODE_NUMBER)
        return operand_of_constant(node->number);
    if (node->kind == NODE_TEXT)
        return operand_of_text(node->text, node->text_length);
    if (node->kind == NODE_NAME)
        return evaluator->look_up(evaluator, node);

    struct operand left = evaluate(node->left, evaluator);
    struct operand right = node->right ? evaluate(node->right, evaluator) : left;
    enum operand_kind kind = common_kind(&left, &right);

    if (kind != OPERAND_NUMBER)
        return (struct operand){.kind = kind == OPERAND_PENDING ? kind : OPERAND_ABSENT};
    return operand_compute(node->kind, left, right);
}

static bool is_less(const struct operand *lower, const struct operand *upper)
{
    if (operands_order_as_signed(lower, upper))
        return (int64_t)lower->bits < (int64_t)upper->bits;
    return lower->bits < upper->bits;
}

static bool compare_numbers(enum node_kind kind, const struct operand *first,
                            const struct operand *second)
{
    if (kind == NODE_LESS || kind == NODE_NOT_LESS)
        return is_less(first, second) == (kind == NODE_LESS);
    if (kind == NODE_GREATER || kind == NODE_NOT_GREATER)
        return is_less(second, first) == (kind == NODE_GREATER);

    bool equal = ((first->bits ^ second->bits) & operands_equality_mask(first, second)) == 0;

    return equal == (kind == NODE_EQUAL);
}

static bool matches_glob(const struct operand *subject, const char *glob, struct text *scratch)
{
    scratch->length = 0;
    /* A NUL would hide the rest of a buffer from fnmatch. */
    for (size_t i = 0; i < subject->length; i++)
        text_add_char(scratch, (char)(subject->text[i] ? subject->text[i] : 1));
    return fnmatch(glob, text_string(scratch), 0) == 0;
}

/* Whether the rest of a cut text could make it equal `whole`, or match it as a glob. */
static bool may_go_on_as(const struct operand *cut, const struct operand *whole, bool is_glob)
{
    size_t literal = is_glob ? strcspn(whole->text, "*?[\\") : whole->length;

    return cut->is_cut && (literal < whole->length || literal > cut->length) &&
           memcmp(cut->text, whole->text, MIN(literal, cut->length)) == 0;
}

static bool compare_texts(const struct operand *left, const struct operand *right, bool is_glob,
                          struct evaluator *evaluator)
{
    bool matches = is_glob ? matches_glob(left, right->text, &evaluator->scratch)
                           : left->length == right->length &&
                                 memcmp(left->text, right->text, left->length) == 0;
    bool takes_any_end = is_glob && right->length && right->text[right->length - 1] == '*';

    if (matches && (takes_any_end || (!left->is_cut && !right->is_cut)))
        return true;
    evaluator->is_unsure |= may_go_on_as(left, right, is_glob) || may_go_on_as(right, left, false);
    return false;
}

static enum filter_verdict compare(const struct node *node, struct evaluator *evaluator)
{
    struct operand left = evaluate(node->left, evaluator);
    struct operand right = evaluate(node->right, evaluator);
    enum operand_kind kind = common_kind(&left, &right);

    if (kind == OPERAND_NUMBER)
        return verdict_of(compare_numbers(node->kind, &left, &right));
    if (kind == OPERAND_ABSENT)
        evaluator->is_unsure |= (left.is_cut && right.kind == OPERAND_TEXT) ||
                                (right.is_cut && left.kind == OPERAND_TEXT);
    if (kind != OPERAND_TEXT)
        return kind == OPERAND_PENDING ? VERDICT_PENDING : VERDICT_NO;
    if (node->kind == NODE_MATCHES)
        return verdict_of(compare_texts(&left, &right, true, evaluator));
    return verdict_of(node->kind ==
                      (compare_texts(&left, &right, false, evaluator) ? NODE_EQUAL : NODE_UNEQUAL));
}

enum filter_verdict expression_judge(const struct node *node, struct evaluator *evaluator)
{
    if (node->kind == NODE_NOT)
        return VERDICT_YES - expression_judge(node->left, evaluator);
    if (node->kind == NODE_AND || node->kind == NODE_OR) {
        enum filter_verdict left = expression_judge(node->left, evaluator);

        if (left == verdict_of(node->kind == NODE_OR))
            return left;

        enum filter_verdict right = expression_judge(node->right, evaluator);

        return node->kind == NODE_OR ? MAX(left, right) : MIN(left, right);
    }
    if (node->kind >= NODE_EQUAL)
        return compare(node, evaluator);

    struct operand value = evaluate(node, evaluator);

    if (value.kind == OPERAND_PENDING)
        return VERDICT_PENDING;
    return verdict_of(value.kind == OPERAND_TEXT ? value.length > 0 : value.bits != 0);
}
