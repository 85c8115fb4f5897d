#include "filter/binding.h"

#include <signal.h>

#include "abi/constants.h"
#include "base/affix.h"
#include "filter/fields.h"

static struct binding bound(enum binding_kind kind, uint8_t place, uint8_t size, bool is_signed)
{
    return (struct binding){kind, place, operand_of_field(0, size, is_signed)};
}

bool argument_is_named(const struct syscall_argument *argument, const char *path)
{
    const char *name = syscall_argument_name(argument);
    size_t length = strcspn(path, ".");

    return strncmp(name, path, length) == 0 && !name[length];
}

bool node_is_compared_with_text(const struct node *name)
{
    const struct node *other = node_compared_with(name);

    return other && other->kind == NODE_TEXT;
}

static struct binding bind_argument(const struct node *name, enum abi abi,
                                    const struct syscall *syscall)
{
    const struct syscall_argument *found = NULL;
    bool needs_decoding = strchr(name->text, '.') || node_is_compared_with_text(name);

    FOR_EACH_ARGUMENT(argument, syscall) {
        if (!argument_is_named(argument, name->text))
            continue;
        /* In a call such as fcntl, an argument's register and type depend on the command. */
        needs_decoding |=
            found && (found->index != argument->index || found->size != argument->size ||
                      found->is_signed != argument->is_signed);
        needs_decoding |=
            (abi == ABI_I386 && argument->size > 4) || argument->index >= SYSCALL_ARGS;
        found = argument;
    }
    if (!found)
        return (struct binding){.kind = BOUND_FIXED};
    return bound(needs_decoding ? BOUND_DECODED : BOUND_REGISTER, found->index, found->size,
                 found->is_signed);
}

struct binding binding_find(const struct node *name, enum abi abi, const struct syscall *syscall)
{
    const struct node *other = node_compared_with(name);
    const char *text = name->text;

    if (other && other->kind == NODE_NAME && strcmp(other->text, "comm") == 0)
        return (struct binding){BOUND_FIXED, .value = operand_of_text(text, name->text_length)};
    if (strcmp(text, "ret") == 0)
        return bound(BOUND_RESULT, 0, sizeof(int64_t), true);
    if (strcmp(text, "errno") == 0)
        return bound(BOUND_ERRNO, 0, sizeof(int), true);
    if (is_task_field(text))
        return (struct binding){.kind = BOUND_TASK};

    struct binding argument = bind_argument(name, abi, syscall);

    if (argument.kind == BOUND_FIXED && starts_with(text, "arg") && text[3] >= '0' &&
        text[3] < '0' + SYSCALL_ARGS && !text[4])
        return bound(BOUND_REGISTER, (uint8_t)(text[3] - '0'), abi == ABI_I386 ? 4 : 8, false);
    return argument;
}

struct operand binding_constant(const char *name, enum abi abi)
{
    const struct constant *constant = constant_find(abi, name);

    if (constant)
        return operand_of_constant(constant->value);

    const struct catalog_entry *listed = catalog_find(abi, name);

    if (listed)
        return operand_of_constant(listed->value);
    if (strcmp(name, "NULL") == 0)
        return operand_of_constant(0);
    if (errno_number(name))
        return operand_of_constant((uint64_t)errno_number(name));
    for (int number = 1; number < NSIG; number++)
        if (signal_name(number) && strcmp(signal_name(number), name) == 0)
            return operand_of_constant((uint64_t)number);
    return (struct operand){.kind = OPERAND_ABSENT};
}
