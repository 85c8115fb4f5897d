/* Parsing expressions, with C's operators and precedence. */
#include "base/alloc.h"
#include "model.h"

static struct expression *expression_new(const struct parser *parser, unsigned code)
{
    struct expression expression = {
        .code = code, .at = parser->at, .depth = parser->depth, .member = parser->member};

    return xmemdup(&expression, sizeof(expression));
}

struct expression *expression_constant(uint64_t value)
{
    return xmemdup(&(struct expression){.value = value}, sizeof(struct expression));
}

struct expression *expression_binary(unsigned code, struct expression *left,
                                     struct expression *right)
{
    struct expression expression = {
        .code = code, .left = left, .right = right, .at = left->at.token ? left->at : right->at};

    return xmemdup(&expression, sizeof(expression));
}

static struct expression *choose(struct expression *condition, struct expression *yes,
                                 struct expression *no)
{
    struct expression *expression = expression_binary(EXPRESSION_CHOOSE, yes, no);

    expression->condition = condition;
    expression->at = condition->at;
    return expression;
}

static struct expression *negation(struct expression *operand)
{
    return expression_binary(EXPRESSION_EQUAL, operand, expression_constant(0));
}

static struct expression *parse_function(struct parser *parser)
{
    const struct token *name = parser->at.token;
    struct expression *expression = NULL;

    parser->at.token += 2;
    if (token_is(name, "sizeof")) {
        expression = expression_new(parser, EXPRESSION_SIZEOF);
        cursor_skip_item(&parser->at, false);
    } else if (token_is(name, "take") || token_is(name, "old")) {
        expression =
            expression_new(parser, token_is(name, "old") ? EXPRESSION_OLD : EXPRESSION_TAKE);
        expression->left = parse_expression(parser);
    } else if (token_is(name, "is_netlink")) {
        expression = expression_new(parser, EXPRESSION_IS_NETLINK);
        expression->left = parse_expression(parser);
    } else if (token_is(name, "generic_family")) {
        expression = expression_new(parser, EXPRESSION_GENERIC_FAMILY);
        expression->left = parse_expression(parser);
    } else if (token_is(name, "sibling")) {
        expression = expression_new(parser, EXPRESSION_SIBLING);
        parse_sibling(parser, expression);
    } else if (token_is(name, "min") || token_is(name, "captured") || token_is(name, "faults")) {
        unsigned code = token_is(name, "min")      ? EXPRESSION_MINIMUM
                        : token_is(name, "faults") ? EXPRESSION_FAULTS
                                                   : EXPRESSION_CAPTURED;
        struct expression *left = parse_expression(parser);

        cursor_expect(&parser->at, ",");
        expression = expression_binary(code, left, parse_expression(parser));
    } else {
        fail(name, "unknown function '%s' for %s", name->text, abi_names[parser->abi]);
    }
    cursor_expect(&parser->at, ")");
    return expression;
}

static struct expression *parse_name(struct parser *parser)
{
    static const struct {
        const char *name;
        unsigned code;
    } built_in[] = {
        {"result", EXPRESSION_RESULT},
        {"verbose", EXPRESSION_VERBOSE},
        {"string_limit", EXPRESSION_STRING_LIMIT},
        {"array_limit", EXPRESSION_ARRAY_LIMIT},
        {"for_strace", EXPRESSION_FOR_STRACE},
        {"rest", EXPRESSION_REST},
        {"here", EXPRESSION_HERE},
        {"unread", EXPRESSION_UNREAD},
    };
    const struct token *name = parser->at.token;
    const struct declaration *declaration = find_declaration(parser, name->text);
    struct expression *expression;
    struct cursor back;

    if (!enter_parameter(parser, &back)) {
        if (!declaration || !token_is(declaration->keyword, "define")) {
            if (token_is(name + 1, "(") && !name[1].starts_line)
                return parse_function(parser);
            expression = expression_new(parser, EXPRESSION_NAME);
            cursor_expect_word(&parser->at);
            for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
                if (token_is(name, built_in[i].name))
                    expression->code = built_in[i].code;
            return expression;
        }
        parser->at.token++;
        back = enter_declaration(parser, declaration);
        cursor_expect(&parser->at, "=");
    }
    expression = parse_expression(parser);
    leave(parser, back);
    return expression;
}

static struct expression *parse_operand(struct parser *parser)
{
    struct cursor *at = &parser->at;
    struct expression *expression = expression_new(parser, EXPRESSION_CONSTANT);

    if (at->token->kind == TOKEN_NUMBER) {
        expression->value = at->token++->number;
    } else if (at->token->kind == TOKEN_STRING) {
        expression->value = name_key(at->token++->text);
    } else if (cursor_accept(at, "-")) {
        return expression_binary(EXPRESSION_SUBTRACT, expression, parse_operand(parser));
    } else if (cursor_accept(at, "~")) {
        expression->value = UINT64_MAX;
        return expression_binary(EXPRESSION_SUBTRACT, expression, parse_operand(parser));
    } else if (cursor_accept(at, "!")) {
        return negation(parse_operand(parser));
    } else if (cursor_accept(at, "*")) {
        expression->code = EXPRESSION_POINTEE;
        expression->left = parse_operand(parser);
    } else if (cursor_accept(at, "(")) {
        expression = parse_expression(parser);
        cursor_expect(at, ")");
    } else {
        expression = parse_name(parser);
    }
    while (token_is(at->token, ".") || token_is(at->token, "[")) {
        bool is_index = token_is(at->token++, "[");
        struct expression *selection =
            expression_new(parser, is_index ? EXPRESSION_INDEX : EXPRESSION_SELECT);

        if (is_index) {
            selection->right = parse_expression(parser);
            cursor_expect(at, "]");
        } else {
            cursor_expect_word(at);
        }
        selection->left = expression;
        expression = selection;
    }
    return expression;
}

struct binary_operator {
    const char *symbol;
    unsigned precedence, code;
    bool swaps, negates;
};

static const struct binary_operator *find_operator(const struct token *token)
{
    static const struct binary_operator operators[] = {
        {"||", 1, EXPRESSION_CHOOSE, true, false},
        {"&&", 2, EXPRESSION_CHOOSE, false, false},
        {"|", 3, EXPRESSION_OR, false, false},
        {"&", 4, EXPRESSION_AND, false, false},
        {"==", 5, EXPRESSION_EQUAL, false, false},
        {"!=", 5, EXPRESSION_EQUAL, false, true},
        {"<", 6, EXPRESSION_COMPARE, false, false},
        {">", 6, EXPRESSION_COMPARE, true, false},
        {">=", 6, EXPRESSION_COMPARE, false, true},
        {"<=", 6, EXPRESSION_COMPARE, true, true},
        {"<<", 7, EXPRESSION_SHIFT_LEFT, false, false},
        {">>", 7, EXPRESSION_SHIFT_RIGHT, false, false},
        {"+", 8, EXPRESSION_ADD, false, false},
        {"-", 8, EXPRESSION_SUBTRACT, false, false},
        {"*", 9, EXPRESSION_MULTIPLY, false, false},
        {"/", 9, EXPRESSION_DIVIDE, false, false},
    };

    /* A minus at the start of a line begins the next case of a switch. */
    if (token->starts_line && token_is(token, "-"))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
        if (token_is(token, operators[i].symbol))
            return &operators[i];
    return NULL;
}

static struct expression *parse_binary(struct parser *parser, unsigned above)
{
    struct expression *left = parse_operand(parser);
    const struct binary_operator *found;

    while ((found = find_operator(parser->at.token)) && found->precedence > above) {
        parser->at.token++;

        struct expression *right = parse_binary(parser, found->precedence);

        if (found->code == EXPRESSION_CHOOSE && found->swaps)
            left = choose(left, expression_constant(1), negation(negation(right)));
        else if (found->code == EXPRESSION_CHOOSE)
            left = choose(left, negation(negation(right)), expression_constant(0));
        else if (found->swaps)
            left = expression_binary(found->code, right, left);
        else
            left = expression_binary(found->code, left, right);
        if (found->negates)
            left = negation(left);
    }
    return left;
}

struct expression *parse_expression(struct parser *parser)
{
    struct expression *condition = parse_binary(parser, 0);

    if (!cursor_accept(&parser->at, "?"))
        return condition;

    struct expression *yes = parse_expression(parser);

    cursor_expect(&parser->at, ":");
    return choose(condition, yes, parse_expression(parser));
}
