/* Folding constants, and binding the names in expressions to members. */
#include "base/alloc.h"
#include "model.h"

static uint64_t size_of(struct parser *parser, const struct expression *expression)
{
    struct parser inner = *parser;

    inner.at = expression->at;
    inner.depth = 0;

    unsigned size = parse_type(&inner)->size;

    cursor_expect(&inner.at, ")");
    return size;
}

static bool fold_name(struct parser *parser, const struct token *name, uint64_t *value)
{
    struct named_number *number = map_get(&parser->constants, name_key(name->text));

    if (!number)
        return false;
    if (number->is_evaluating)
        fail(name, "%s is defined in terms of itself", name->text);
    number->is_evaluating = true;
    *value = constant_value(parser, number->expression);
    number->is_evaluating = false;
    return true;
}

bool fold(struct parser *parser, struct expression *expression, uint64_t *value)
{
    uint64_t left, right;
    unsigned code = expression->code;

    if (code == EXPRESSION_CONSTANT) {
        *value = expression->value;
    } else if (code == EXPRESSION_SIZEOF) {
        *value = size_of(parser, expression);
    } else if (code == EXPRESSION_NAME) {
        if (!fold_name(parser, expression->at.token, value))
            return false;
    } else if (code == EXPRESSION_CHOOSE) {
        if (!fold(parser, expression->condition, &left) ||
            !fold(parser, left ? expression->left : expression->right, value))
            return false;
    } else if (code != EXPRESSION_INDEX && code != EXPRESSION_CAPTURED && expression->right &&
               fold(parser, expression->left, &left) && fold(parser, expression->right, &right)) {
        *value = expression_combine(code, left, right);
    } else {
        return false;
    }
    *expression = (struct expression){.value = *value, .at = expression->at};
    return true;
}

static void resolve(struct parser *parser, struct expression *expression);

uint64_t constant_value(struct parser *parser, struct expression *expression)
{
    uint64_t value;

    if (fold(parser, expression, &value))
        return value;
    resolve(parser, expression); /* which names what is unknown */
    fail(expression->at.token, "expected a constant");
}

/* Storage: in the struct at `depth`, or else at `address`, or else only a computed `value`. */
struct location {
    struct type *type;
    struct expression *address, *value;
    unsigned depth, offset;
};

static struct expression read_location(struct location location, const struct token *token)
{
    const struct type *type = storage_of(location.type);
    struct expression expression = {.code = EXPRESSION_FIELD,
                                    .size = type->size,
                                    .is_signed = type->options & TYPE_IS_SIGNED,
                                    .at.token = token};

    if (location.value)
        return *location.value;
    if (type->size != 1 && type->size != 2 && type->size != 4 && type->size != 8)
        fail(token, "'%s' is not a number", token->text);
    if (location.address) {
        expression.code = EXPRESSION_LOAD;
        expression.left = expression_binary(EXPRESSION_ADD, location.address,
                                            expression_constant(location.offset));
    } else {
        expression.depth = location.depth;
        expression.value = location.offset;
    }
    return expression;
}

static struct location follow(struct location pointer, const struct token *token)
{
    struct expression address = read_location(pointer, token);
    const struct type *type = storage_of(pointer.type);

    if (type->code != TYPE_POINTER)
        fail(token, "only a pointer can be followed");
    return (struct location){.type = type->inner, .address = xmemdup(&address, sizeof(address))};
}

static struct location locate_member(struct parser *parser, const struct expression *name)
{
    const struct token *token = name->at.token;
    struct member *member = find_member_in_scope(name->at.scope, token->text);

    if (name->code != EXPRESSION_NAME || !member)
        fail(token, "'%s' is no constant, argument or field for %s", token->text,
             abi_names[parser->abi]);
    if (member->value) {
        if (member->is_resolving)
            fail(token, "'%s' is defined in terms of itself", token->text);
        member->is_resolving = true;
        resolve(parser, member->value);
        member->is_resolving = false;
    }
    return (struct location){member->type, NULL, member->value, member->depth, member->offset};
}

static struct location locate_element(struct parser *parser, struct location location,
                                      const struct expression *indexing)
{
    const struct type *array = storage_of(location.type);
    const struct token *token = indexing->at.token;
    uint64_t index;

    if (array->code != TYPE_ARRAY || location.value)
        fail(token, "only a stored array has elements");
    location.type = array->inner;
    if (fold(parser, indexing->right, &index)) {
        if (array->size && index >= array->size / array->inner->size)
            fail(token, "the index is beyond the array");
        location.offset += (unsigned)index * array->inner->size;
        return location;
    }
    if (!location.address)
        fail(token, "an index must be constant, unless the array is behind a pointer");
    resolve(parser, indexing->right);
    location.address =
        expression_binary(EXPRESSION_ADD, location.address,
                          expression_binary(EXPRESSION_MULTIPLY, indexing->right,
                                            expression_constant(array->inner->size)));
    return location;
}

static struct location locate(struct parser *parser, const struct expression *expression)
{
    const struct token *token = expression->at.token;

    if (expression->code == EXPRESSION_POINTEE)
        return follow(locate(parser, expression->left), token);
    if (expression->code != EXPRESSION_SELECT && expression->code != EXPRESSION_INDEX)
        return locate_member(parser, expression);

    struct location location = locate(parser, expression->left);

    if (storage_of(location.type)->code == TYPE_POINTER)
        location = follow(location, token);
    if (expression->code == EXPRESSION_INDEX)
        return locate_element(parser, location, expression);

    const struct member *member = find_member(storage_of(location.type), token->text);

    if (!member || member->value)
        fail(token, "there is no stored field '%s'", token->text);
    location.type = member->type;
    location.offset += member->offset;
    return location;
}

static bool is_signed(const struct expression *expression)
{
    if (!expression)
        return false;
    if (expression->code == EXPRESSION_CONSTANT)
        return (int64_t)expression->value < 0 && (int64_t)expression->value > INT32_MIN;
    if (expression->code == EXPRESSION_LOAD)
        return expression->is_signed;
    return expression->is_signed || expression->code == EXPRESSION_RESULT ||
           is_signed(expression->left) || is_signed(expression->right);
}

static void resolve(struct parser *parser, struct expression *expression)
{
    uint64_t value;

    if (!expression || fold(parser, expression, &value))
        return;
    switch (expression->code) {
    case EXPRESSION_NAME:
    case EXPRESSION_POINTEE:
    case EXPRESSION_SELECT:
    case EXPRESSION_INDEX:
        *expression = read_location(locate(parser, expression), expression->at.token);
        return;
    case EXPRESSION_HERE:
        if (!expression->depth)
            fail(expression->at.token, "'here' only has a meaning in a struct");
        return;
    case EXPRESSION_REST:
        if (!expression->depth || !expression->member)
            fail(expression->at.token, "'rest' only has a meaning in a struct");
        expression->code = EXPRESSION_WINDOW;
        *expression =
            *expression_binary(EXPRESSION_SUBTRACT, xmemdup(expression, sizeof(*expression)),
                               expression_constant(expression->member->offset));
        return;
    default:
        resolve(parser, expression->condition);
        resolve(parser, expression->left);
        resolve(parser, expression->right);
        if (expression->code == EXPRESSION_COMPARE)
            expression->code = is_signed(expression) ? EXPRESSION_LESS : EXPRESSION_BELOW;
    }
}

void resolve_type(struct parser *parser, struct type *type)
{
    if (!type)
        return;
    resolve(parser, type->expression);
    resolve_type(parser, type->inner);
    for (size_t i = 0; i < type->choice_count; i++)
        resolve_type(parser, type->choices[i].type);
    for (struct member *member = type->members; member; member = member->next) {
        if (member->shown)
            member->offset = member->shown->offset;
        resolve(parser, member->condition);
        resolve(parser, member->value);
        resolve_type(parser, member->type);
    }
}
