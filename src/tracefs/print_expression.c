#include "tracefs/print_expression.h"

#include "base/escape.h"

static uint64_t operate(enum operation operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case EITHER:
        return left || right;
    case BOTH:
        return left && right;
    case SHIFT_LEFT:
        return left << (right & 63);
    case SHIFT_RIGHT:
        return left >> (right & 63);
    case EQUAL:
    case UNEQUAL:
        return (left == right) == (operation == EQUAL);
    case AT_MOST:
    case ABOVE:
        return (left > right) == (operation == ABOVE);
    case AT_LEAST:
    case BELOW:
        return (left < right) == (operation == BELOW);
    case BIT_OR:
        return left | right;
    case BIT_XOR:
        return left ^ right;
    case BIT_AND:
        return left & right;
    case ADD:
        return left + right;
    case SUBTRACT:
        return left - right;
    case MULTIPLY:
        return left * right;
    default:
        return !right ? 0 : operation == DIVIDE ? left / right : left % right;
    }
}

static uint64_t read_element(const struct event_field *field, uint64_t index,
                             struct event_bytes event)
{
    uint64_t number = 0;
    size_t length;
    const uint8_t *bytes = event_field_bytes(field, event.raw, event.size, &length);

    if (bytes && index < length && (index + 1) * field->element_size <= length)
        memcpy(&number, bytes + index * field->element_size, field->element_size);
    return number;
}

uint64_t expression_number(const struct expression *expression, struct event_bytes event)
{
    if (expression->operation == CONSTANT)
        return expression->number;
    if (expression->operation == FIELD)
        return read_element(expression->field, 0, event);

    uint64_t first = expression_number(expression->first, event);

    if (expression->operation == ELEMENT)
        return read_element(expression->field, first, event);
    if (expression->operation == CHOICE)
        return expression_number(first ? expression->second : expression->third, event);
    return operate(expression->operation, first, expression_number(expression->second, event));
}

static void add_flags(const struct expression *flags, uint64_t value, struct text *out)
{
    const char *joint = "";

    for (const struct field_name *flag = flags->names; flag < flags->names + flags->number;
         flag++) {
        if (!value && (int64_t)flag->value < 0)
            return text_add(out, *joint ? "" : flag->name);
        if ((int64_t)flag->value <= 0 || (value & flag->value) != flag->value)
            continue;
        text_add(out, joint);
        text_add(out, flag->name);
        joint = flags->text;
        value &= ~flag->value;
        if (!value)
            return;
    }
    if (value) {
        text_add(out, joint);
        text_add_hex(out, value);
    }
}

static void add_symbolic(const struct expression *symbolic, uint64_t value, struct text *out)
{
    for (size_t i = 0; i < symbolic->number; i++)
        if (symbolic->names[i].value == value)
            return text_add(out, symbolic->names[i].name);
    if (!value)
        text_add(out, "0x");
    text_add_hex(out, value);
}

void expression_add_string(const struct expression *expression, struct event_bytes event,
                           struct text *out)
{
    if (expression->operation == LITERAL)
        return text_add_bytes(out, expression->text, expression->number);
    if (expression->operation == FIELD) {
        size_t length;
        const uint8_t *bytes = event_field_bytes(expression->field, event.raw, event.size, &length);

        if (bytes)
            escape_plain(out, bytes, strnlen((const char *)bytes, length));
        return;
    }

    uint64_t first = expression_number(expression->first, event);

    if (expression->operation == CHOICE)
        expression_add_string(first ? expression->second : expression->third, event, out);
    else if (expression->operation == FLAGS)
        add_flags(expression, first, out);
    else
        add_symbolic(expression, first, out);
}
