#include "filter/expression.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/parse.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

struct expression_parser {
    struct expression *expression;
    const char *source;
    size_t at, depth, node_count;
    struct error *error;
};

/* The loosest operators come first. Unlike in C, `flags & A|B == A` means what it seems to. */
enum level {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_COMPARISON,
    LEVEL_BIT_AND,
    LEVEL_BIT_OR,
    LEVEL_OPERAND,
};

static const struct infix {
    const char *text;
    enum level level;
    enum node_kind kind;
} infixes[] = {
    {"||", LEVEL_OR, NODE_OR},
    {"&&", LEVEL_AND, NODE_AND},
    {"==", LEVEL_COMPARISON, NODE_EQUAL},
    {"!=", LEVEL_COMPARISON, NODE_UNEQUAL},
    {"<=", LEVEL_COMPARISON, NODE_NOT_GREATER},
    {">=", LEVEL_COMPARISON, NODE_NOT_LESS},
    {"<", LEVEL_COMPARISON, NODE_LESS},
    {">", LEVEL_COMPARISON, NODE_GREATER},
    {"~", LEVEL_COMPARISON, NODE_MATCHES},
    {"&", LEVEL_BIT_AND, NODE_BIT_AND},
    {"|", LEVEL_BIT_OR, NODE_BIT_OR},
};

static struct node *fail(struct expression_parser *parser, size_t start, size_t end,
                         const char *what)
{
    error_format(parser->error, EINVAL, "bad filter: %s", what);
    expression_point_at(parser->expression, start, end, parser->error);
    return NULL;
}

static struct node *fail_here(struct expression_parser *parser, const char *what)
{
    return fail(parser, parser->at, parser->at + 1, what);
}

static char peek(struct expression_parser *parser)
{
    while (isspace((unsigned char)parser->source[parser->at]))
        parser->at++;
    return parser->source[parser->at];
}

/* The node runs from `start` to the parser's place. */
static struct node *make_node(struct expression_parser *parser, enum node_kind kind, size_t start)
{
    if (++parser->node_count > FILTER_MAX_NODES)
        return fail(parser, start, parser->at, "it has more than 256 names, values and operators");

    struct node *node = arena_alloc(&parser->expression->memory, sizeof(*node));

    *node = (struct node){.kind = kind, .start = start, .end = parser->at};
    while (node->end > start && isspace((unsigned char)parser->source[node->end - 1]))
        node->end--;
    return node;
}

static struct node *make_word(struct expression_parser *parser, enum node_kind kind, size_t start,
                              const char *text, size_t length)
{
    struct expression *expression = parser->expression;
    struct node *node = make_node(parser, kind, start);

    if (!node)
        return NULL;
    node->text = arena_copy(&expression->memory, length ? text : "", length);
    node->text_length = length;
    if (kind == NODE_NAME) {
        node->number = expression->name_count;
        *ARRAY_PUSH(expression->names, expression->name_count) = node;
    }
    return node;
}

static struct node *parse_bare(struct expression_parser *parser, enum node_kind kind, size_t length)
{
    size_t start = parser->at;

    parser->at += length;
    return make_word(parser, kind, start, parser->source + start, length);
}

/* Returns how many characters it took. Unknown escapes stay, for globs. */
static size_t take_character(const char *at, struct text *text)
{
    static const char letters[] = "nrt\\\"'";
    static const char meanings[] = "\n\r\t\\\"'";
    const char *letter = at[0] == '\\' && at[1] ? strchr(letters, at[1]) : NULL;

    if (letter) {
        text_add_char(text, meanings[letter - letters]);
        return 2;
    }
    if (at[0] == '\\' && at[1] == 'x' && strspn(at + 2, "0123456789abcdefABCDEF") >= 2) {
        text_add_char(text, (char)strtoul((char[]){at[2], at[3], '\0'}, NULL, 16));
        return 4;
    }
    text_add_char(text, at[0]);
    return 1;
}

static struct node *parse_quoted(struct expression_parser *parser)
{
    const char *source = parser->source;
    size_t start = parser->at++;
    SCOPED(text_free) struct text text = {0};
    struct node *node;

    while (source[parser->at] && source[parser->at] != source[start])
        parser->at += take_character(source + parser->at, &text);
    if (source[parser->at]) {
        parser->at++;
        node = make_word(parser, NODE_TEXT, start, text.data, text.length);
    } else {
        node = fail(parser, start, parser->at, "this string has no closing quote");
    }
    return node;
}

static struct node *parse_number(struct expression_parser *parser)
{
    size_t start = parser->at;
    char *end;

    parser->at += strspn(parser->source + start, NAME_CHARACTERS);
    errno = 0;

    uint64_t number = strtoull(parser->source + start, &end, 0);

    if (errno)
        return fail(parser, start, parser->at, "this number does not fit in 64 bits");
    if (end != parser->source + parser->at &&
        !parse_size_in_filter(parser->source + start, parser->at - start, &number))
        return fail(parser, start, parser->at, "a number is written as 12, 0x1f, 0644 or 4K");

    struct node *node = make_node(parser, NODE_NUMBER, start);

    if (node)
        node->number = number;
    return node;
}

static const char *misfit(enum node_kind kind, const struct node *operand)
{
    bool compares_text = kind == NODE_EQUAL || kind == NODE_UNEQUAL || kind == NODE_MATCHES;

    if (operand->kind == NODE_TEXT && !compares_text)
        return "a string can only be compared, with ==, != or ~";
    if (operand->kind >= NODE_EQUAL && kind < NODE_NOT)
        return "this is a condition, where a value is needed; join conditions with && or ||";
    return NULL;
}

static struct node *join(struct expression_parser *parser, enum node_kind kind, size_t start,
                         struct node *left, struct node *right)
{
    if (misfit(kind, left))
        return fail(parser, left->start, left->end, misfit(kind, left));
    if (right && misfit(kind, right))
        return fail(parser, right->start, right->end, misfit(kind, right));
    if (right && (left->kind == NODE_TEXT || right->kind == NODE_TEXT) && left->kind != NODE_NAME &&
        right->kind != NODE_NAME)
        return fail(parser, start, right->end, "a string can only be compared with a field");

    struct node *node = make_node(parser, kind, start);

    if (!node)
        return NULL;
    node->left = left;
    node->right = right;
    left->parent = node;
    if (right)
        right->parent = node;
    return node;
}

static struct node *parse_level(struct expression_parser *parser, enum level level);

static struct node *parse_nested(struct expression_parser *parser, enum level level)
{
    if (++parser->depth > FILTER_DEEPEST)
        return fail_here(parser, "it is nested more than 32 deep");
    parser->at++;

    struct node *node = parse_level(parser, level);

    parser->depth--;
    return node;
}

static struct node *fail_on_leftover(struct expression_parser *parser, size_t open_parenthesis)
{
    switch (peek(parser)) {
    case '\0':
        return fail(parser, open_parenthesis, open_parenthesis + 1, "this '(' is never closed");
    case ')':
        return fail_here(parser, "this ')' closes nothing");
    case '=':
        return fail_here(parser, "equality is written ==");
    default:
        return fail_here(parser, "expected one of == != < <= > >= ~ & | && ||");
    }
}

static struct node *parse_prefixed(struct expression_parser *parser, enum node_kind kind,
                                   enum level level)
{
    size_t start = parser->at;
    struct node *operand = parse_nested(parser, level);

    return operand ? join(parser, kind, start, operand, NULL) : NULL;
}

static struct node *parse_operand(struct expression_parser *parser)
{
    char first = peek(parser);
    size_t start = parser->at;

    if (first == '(') {
        struct node *inner = parse_nested(parser, LEVEL_OR);

        if (inner && peek(parser) != ')')
            return fail_on_leftover(parser, start);
        parser->at += inner != NULL;
        return inner;
    }
    if (first == '!')
        return parse_prefixed(parser, NODE_NOT, LEVEL_COMPARISON);
    if (first == '-' || first == '~')
        return parse_prefixed(parser, first == '-' ? NODE_NEGATE : NODE_COMPLEMENT, LEVEL_OPERAND);
    if (first == '"' || first == '\'')
        return parse_quoted(parser);
    if (isdigit((unsigned char)first))
        return parse_number(parser);
    if (isalpha((unsigned char)first) || first == '_')
        return parse_bare(parser, NODE_NAME, strspn(parser->source + start, NAME_CHARACTERS));
    return fail_here(parser, "expected a name, a number or a quoted string");
}

static struct node *parse_glob(struct expression_parser *parser)
{
    char first = peek(parser);
    size_t length = strcspn(parser->source + parser->at, WHITE_SPACE "()&|");

    if (first == '"' || first == '\'')
        return parse_quoted(parser);
    return length ? parse_bare(parser, NODE_TEXT, length)
                  : fail_here(parser, "expected a glob, such as \"*.conf\"");
}

static const struct infix *peek_infix(struct expression_parser *parser)
{
    peek(parser);
    for (size_t i = 0; i < ARRAY_SIZE(infixes); i++)
        if (starts_with(parser->source + parser->at, infixes[i].text))
            return &infixes[i];
    return NULL;
}

static struct node *parse_level(struct expression_parser *parser, enum level level)
{
    if (level == LEVEL_OPERAND)
        return parse_operand(parser);
    peek(parser);

    size_t start = parser->at;
    struct node *left = parse_level(parser, level + 1);
    const struct infix *infix;

    while (left && (infix = peek_infix(parser)) && infix->level == level) {
        parser->at += strlen(infix->text);

        struct node *right =
            infix->kind == NODE_MATCHES ? parse_glob(parser) : parse_level(parser, level + 1);

        left = right ? join(parser, infix->kind, start, left, right) : NULL;
    }
    return left;
}

int expression_check_length(const char *source, struct error *error)
{
    if (strlen(source) > FILTER_LONGEST)
        return error_set(error, E2BIG, "bad filter: it is longer than %d bytes", FILTER_LONGEST);
    return 0;
}

int expression_parse(struct expression *expression, const char *source, struct error *error)
{
    struct expression_parser parser = {.expression = expression, .source = source, .error = error};

    *expression = (struct expression){.source = source};
    if (expression_check_length(source, error) < 0)
        return error_result(error);

    const struct node *root = parse_level(&parser, LEVEL_OR);

    if (root && peek(&parser))
        root = fail_on_leftover(&parser, 0);
    if (root && root->kind == NODE_TEXT)
        root = fail(&parser, root->start, root->end, misfit(NODE_NOT, root));
    expression->root = root;
    return root ? 0 : -EINVAL;
}

void expression_free(struct expression *expression)
{
    free(expression->names);
    arena_free(&expression->memory);
}
