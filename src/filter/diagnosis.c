#include "filter/diagnosis.h"

#include <ctype.h>
#include <errno.h>

#include "abi/constants.h"
#include "abi/nodes.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "filter/binding.h"

enum {
    MAX_CALLS_LISTED = 8,
    LONGEST_PREFIX = 16,
    LARGEST_NAMED_ERRNO = 600,
};

/* Start `*position` at 0. The call is NULL if it has no description. */
static bool next_filtered(const struct selection *selection, const char *filter, size_t *position,
                          enum abi *abi, const struct syscall **syscall)
{
    for (; *position < (size_t)ABI_COUNT * CALL_COLUMNS; ++*position) {
        int32_t number = (int32_t)(*position % CALL_COLUMNS);

        number += number > SYSCALL_NUMBERS ? FIRST_REQUEST - SYSCALL_NUMBERS - 1 : 0;
        *abi = (enum abi)((ABI_NATIVE + *position / CALL_COLUMNS) % ABI_COUNT);

        const struct selector *selector = selection_syscall(selection, *abi, number);

        if (selector && selector->filter && strcmp(selector->filter, filter) == 0) {
            *syscall = syscall_find(*abi, number);
            ++*position;
            return true;
        }
    }
    return false;
}

struct uses {
    bool any_call, is_field, has_number, has_memory;
};

static struct uses find_uses(const struct expression *expression, const struct node *name,
                             const struct selection *selection, struct suggestions *nearest)
{
    struct uses uses = {0};
    const struct syscall *syscall;
    enum abi abi;

    for (size_t at = 0; next_filtered(selection, expression->source, &at, &abi, &syscall);) {
        struct binding binding = binding_find(name, abi, syscall);

        uses.any_call = true;
        uses.is_field |= binding.kind != BOUND_FIXED || binding.value.kind == OPERAND_TEXT;
        FOR_EACH_ARGUMENT(argument, syscall) {
            uses.has_memory |= argument->is_pointer && argument_is_named(argument, name->text);
            uses.has_number |= !argument->is_pointer && argument_is_named(argument, name->text);
            if (nearest)
                suggestions_offer(nearest, syscall_argument_name(argument));
        }
    }
    return uses;
}

/* With a `prefix` length, only a name that is the wanted one after such a prefix. */
static void offer_constant(struct suggestions *nearest, const char *name, size_t prefix)
{
    const char *wanted = nearest->wanted;

    if (prefix && (strchr(name, '_') != name + MIN(prefix, strlen(name)) ||
                   strcmp(name + prefix + 1, wanted) != 0))
        return;
    nearest->wanted = prefix ? name : wanted;
    suggestions_offer(nearest, name);
    nearest->wanted = wanted;
}

static void offer_sets(struct suggestions *nearest, size_t prefix)
{
    for (size_t i = 0; i < named_type_count; i++) {
        const struct constant_set *set =
            constant_set_find(ABI_NATIVE, node_names + named_types[i].name);

        for (uint32_t k = 0; set && k < set->count; k++)
            offer_constant(nearest, all_constants[set_entries[set->first + k].constant].name,
                           prefix);
        for (uint32_t k = 0; set && k < set->catalog_count; k++)
            offer_constant(nearest, node_names + catalog_entries[set->catalog_first + k].name,
                           prefix);
    }
}

static void offer_constants(struct suggestions *nearest)
{
    /* Lines show constants without their prefixes. The commonest have the shortest: O_CLOEXEC. */
    for (size_t prefix = 1; prefix <= LONGEST_PREFIX; prefix++)
        offer_sets(nearest, prefix);
    offer_sets(nearest, 0);
    for (int number = 1; number < LARGEST_NAMED_ERRNO; number++)
        if (errno_name(number))
            suggestions_offer(nearest, errno_name(number));
}

static void offer_builtins(struct suggestions *nearest)
{
    static const struct {
        const char *name, *elsewhere;
    } builtins[] = {{"ret", "retval"},    {"ret", "result"},     {"errno", "error"},
                    {"comm", "execname"}, {"common_pid", "pid"}, {"common_pid", "tid"},
                    {"common_cpu", "cpu"}};
    const char *wanted = nearest->wanted;

    for (size_t i = 0; i < ARRAY_SIZE(builtins); i++) {
        nearest->wanted = strcmp(wanted, builtins[i].elsewhere) == 0 ? builtins[i].name : wanted;
        suggestions_offer(nearest, builtins[i].name);
    }
    nearest->wanted = wanted;
}

static void describe_unknown(const struct expression *expression, const struct node *name,
                             const struct selection *selection, struct error *error)
{
    struct suggestions nearest = {.wanted = name->text};
    const struct node *other = node_compared_with(name);

    if (isupper((unsigned char)name->text[0])) {
        offer_constants(&nearest);
        error_format(error, EINVAL, "bad filter: unknown constant '%s'", name->text);
    } else {
        find_uses(expression, name, selection, &nearest);
        offer_builtins(&nearest);
        error_format(error, EINVAL, "bad filter: no selected call has an argument '%.*s'",
                     (int)strcspn(name->text, "."), name->text);
    }
    suggestions_append(&nearest, error);
    if (!nearest.count && other && other->kind == NODE_NAME && name == name->parent->right)
        error_append(error, "; a string goes between quotes");
}

static bool is_known(const struct expression *expression, const struct node *name,
                     const struct selection *selection)
{
    bool known = find_uses(expression, name, selection, NULL).is_field;

    for (enum abi abi = 0; abi < ABI_COUNT && !known; abi++)
        known = binding_constant(name->text, abi).kind != OPERAND_ABSENT;
    return known;
}

/* A name that means nothing as typed may be a field in lower case, or a constant in upper case. */
static void settle_case(const struct expression *expression, const struct node *name,
                        const struct selection *selection)
{
    char *text = (char *)name->text;

    if (is_known(expression, name, selection))
        return;
    typed_lower(text);
    if (find_uses(expression, name, selection, NULL).is_field)
        return;
    for (char *at = text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (!is_known(expression, name, selection))
        memcpy(text, expression->source + name->start, name->text_length);
}

/* Returns whether the name is at fault. */
static bool describe_fault(const struct expression *expression, const struct node *name,
                           const struct selection *selection, struct error *error)
{
    struct uses uses = find_uses(expression, name, selection, NULL);
    struct operand constant = {.kind = OPERAND_ABSENT};
    bool is_comm = strcmp(name->text, "comm") == 0;

    for (enum abi abi = 0; abi < ABI_COUNT && !uses.is_field && !constant.kind; abi++)
        constant = binding_constant(name->text, abi);
    if (!uses.any_call)
        return false;
    if (!uses.is_field && !constant.kind)
        describe_unknown(expression, name, selection, error);
    else if (!uses.has_memory && !is_comm &&
             (node_is_compared_with_text(name) || (uses.has_number && strchr(name->text, '.'))))
        error_format(error, EINVAL, "bad filter: '%.*s' is a number, not a string or a struct",
                     (int)strcspn(name->text, "."), name->text);
    else if (constant.kind && !constant.bits && name->parent && name->parent->kind == NODE_BIT_AND)
        error_format(error, EINVAL,
                     "bad filter: %s is 0, so & never finds it; compare under a mask, as in "
                     "(flags & O_ACCMODE) == O_RDONLY",
                     name->text);
    else
        return false;
    return true;
}

static bool is_errno(const struct node *node)
{
    return node->kind == NODE_NAME && node->text[0] == 'E' && errno_number(node->text);
}

/* Finds a comparison that is valid, but almost never matches what was meant. */
static void warn_of_surprise(const struct node *name)
{
    const struct node *other = node_compared_with(name);
    const struct node *negated = other && other->kind == NODE_NEGATE ? other->left : NULL;
    bool is_result = strcmp(name->text, "ret") == 0;

    if (!other)
        return;
    if (is_result && negated && negated->kind == NODE_NUMBER && negated->number == 1)
        notice("in a filter, ret is -ERRNO for a failure, so -1 is only EPERM; 'ret < 0' is any");
    else if (is_result && is_errno(other))
        notice("in a filter, a failure's ret is negative; did you mean 'errno == %s'?",
               other->text);
    else if (strcmp(name->text, "errno") == 0 && negated)
        notice("in a filter, errno is never negative; leave out the '-'");
    else if (strcmp(name->text, "comm") == 0 && other->kind == NODE_NUMBER)
        notice("in a filter, comm is a string; put the name between quotes");
}

int check_syscall_filter(const struct expression *expression, const struct selection *selection,
                         struct error *error)
{
    /* COMM comes first, since it makes text of the word that it is compared with. */
    for (size_t i = 0; i < expression->name_count; i++)
        if (strcasecmp(expression->names[i]->text, "comm") == 0)
            settle_case(expression, expression->names[i], selection);
    for (size_t i = 0; i < expression->name_count; i++)
        settle_case(expression, expression->names[i], selection);
    for (size_t i = 0; i < expression->name_count; i++) {
        const struct node *name = expression->names[i];

        if (describe_fault(expression, name, selection, error)) {
            expression_point_at(expression, name->start, name->end, error);
            return -EINVAL;
        }
        warn_of_surprise(name);
    }
    return 0;
}

static void list_call(const struct syscall *syscall, struct error *error)
{
    const char *separator = "";

    error_append(error, "\n  %s(", syscall->name);
    FOR_EACH_ARGUMENT(argument, syscall) {
        const char *name = syscall_argument_name(argument);
        const struct syscall_argument *first = syscall_arguments(syscall);

        while (!argument_is_named(first, name))
            first++;
        if (first == argument)
            error_append(error, "%s%s", separator, name);
        separator = ", ";
    }
    error_append(error, ")");
}

void list_filter_arguments(const char *filter, const struct selection *selection,
                           struct error *error)
{
    const struct syscall *syscall;
    size_t count = 0;
    enum abi abi;

    for (size_t at = 0; next_filtered(selection, filter, &at, &abi, &syscall);) {
        if (count && abi != ABI_NATIVE)
            break;
        if (syscall && count++ < MAX_CALLS_LISTED)
            list_call(syscall, error);
    }
    if (count > MAX_CALLS_LISTED)
        error_append(error, "\n  and %zu more", count - MAX_CALLS_LISTED);
    error_append(error, "\n  every call also has ret, errno, arg0 to arg5, comm, common_pid and "
                        "common_cpu");
}
