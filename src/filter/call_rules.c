#include "filter/call_rules.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "decode/call.h"
#include "filter/diagnosis.h"
#include "filter/fields.h"
#include "model/request.h"
#include "model/view.h"
#include "record/note.h"

struct call_rules {
    struct evaluator evaluator;
    const struct filter_options *options;
    const struct selection *selection;
    struct syscall_filter *filters;
    size_t filter_count;
    struct bound_filter *rules[ABI_OTHER + 1][CALL_COLUMNS];
    struct bound_filter *subcall_rules[SUBCALLS];
    bool reads_paths, reads_memory, reads_texts;
    uint64_t unsure_calls;
    struct decoders *decoders;
    struct call_decoder *decoder;

    /* What is known of the call that is being filtered. */
    const struct item *item;
    const struct bound_filter *rule;
    const struct decoded_call *decoded;
    struct arena texts;
};

static const struct syscall_filter *find_filter(const struct call_rules *rules, const char *source)
{
    for (size_t i = 0; i < rules->filter_count; i++)
        if (strcmp(rules->filters[i].expression.source, source) == 0)
            return &rules->filters[i];
    return NULL;
}

static void note_needs(struct call_rules *rules, const struct syscall *syscall,
                       const struct binding *binding, const struct node *name)
{
    if (binding->place >= SYSCALL_ARGS) /* a number in a request's entry */
        return;

    /* Under another command, the register of a path may hold another string. */
    bool is_path = syscall->path_arguments >> binding->place & 1 &&
                   syscall->directories[binding->place] < binding->place;

    rules->reads_paths = true;
    rules->reads_memory |= !is_path;
    rules->reads_texts |= !is_path && node_is_compared_with_text(name);
}

static const struct bound_filter *find_rule(struct call_rules *rules, struct bound_filter **slot,
                                            const struct selector *selector, enum abi abi,
                                            int32_t number)
{
    if (!selector || !selector->filter || !rules->filter_count)
        return NULL;
    if (*slot)
        return *slot;

    const struct syscall_filter *filter = find_filter(rules, selector->filter);
    size_t count = filter->expression.name_count;
    struct bound_filter *rule = xcalloc(1, sizeof(*rule) + count * sizeof(rule->bindings[0]));

    rule->filter = filter;
    for (size_t i = 0; i < count; i++) {
        struct binding *binding = &rule->bindings[i];

        *binding = binding_find(filter->expression.names[i], abi, syscall_find(abi, number));
        if (binding->kind == BOUND_FIXED && binding->value.kind == OPERAND_ABSENT)
            binding->value = filter->constants[abi][i];
        rule->uses_result |= binding->kind == BOUND_RESULT || binding->kind == BOUND_ERRNO;
        if (binding->kind == BOUND_DECODED)
            note_needs(rules, syscall_find(abi, number), binding, filter->expression.names[i]);
    }
    return *slot = rule;
}

const struct bound_filter *call_rules_find(struct call_rules *rules, enum abi abi, int32_t number)
{
    return find_rule(rules, &rules->rules[abi][call_column(number)],
                     selection_syscall(rules->selection, abi, number), abi, number);
}

const struct bound_filter *call_rules_find_subcall(struct call_rules *rules, size_t subcall)
{
    return find_rule(rules, &rules->subcall_rules[subcall], rules->selection->subcalls[subcall],
                     ABI_I386, multiplexer_of(subcall));
}

static struct operand look_up_decoded(struct call_rules *rules, const struct node *name)
{
    const struct syscall_filter *filter = rules->rule->filter;
    const struct value *argument;

    if (!rules->decoder)
        rules->decoder = decoders_for_calls(
            rules->decoders, &(struct decode_options){.verbose = true,
                                                      .string_limit = FILTER_STRING_LIMIT,
                                                      .array_limit = FILTER_ARRAY_LIMIT});
    if (!rules->decoded)
        rules->decoded = decode_call(rules->decoder, rules->item);

    const struct value *value = value_find(rules->decoded->arguments, name->text, &argument);

    /* An input that could not be read at entry may come with the exit. */
    if (rules->item->kind == ITEM_ENTERED &&
        (!value || value->kind == VALUE_ADDRESS || value->kind == VALUE_ARRAY ||
         value->flags & VALUE_CUT || argument->flags & (VALUE_AT_EXIT | VALUE_IN_AND_OUT)))
        return (struct operand){.kind = OPERAND_PENDING};
    filter->found[name->number] |= value != NULL;
    filter->missed[name->number] |= !value && argument && argument->kind != VALUE_ADDRESS;

    struct operand operand = operand_of_value(value, &rules->texts);

    /* An output stays an address if the call fails. */
    operand.is_cut |=
        value && value->kind == VALUE_ADDRESS && value->raw && !(value->flags & VALUE_UNREADABLE) &&
        (!(argument->flags & VALUE_AT_EXIT) || (rules->decoded->result && !rules->decoded->error));
    return operand;
}

static struct operand look_up(struct evaluator *evaluator, const struct node *name)
{
    struct call_rules *rules = CONTAINER_OF(evaluator, struct call_rules, evaluator);
    const struct binding *binding = &rules->rule->bindings[name->number];
    const struct operation *call = rules->item->operation;
    uint64_t bits;

    switch (binding->kind) {
    case BOUND_REGISTER:
        bits = call->enter->args[binding->place];
        break;
    case BOUND_RESULT:
        bits = (uint64_t)call->exit->result;
        break;
    case BOUND_ERRNO:
        bits = (uint64_t)syscall_error(call->exit->result);
        break;
    case BOUND_DECODED:
        return look_up_decoded(rules, name);
    case BOUND_TASK:
        return task_field(name->text, rules->item);
    default:
        return binding->value;
    }
    return operand_of_field(bits, binding->value.size, binding->value.is_signed);
}

static bool outcome_passes(const struct filter_options *options, const struct operation *call)
{
    int failure = syscall_error(call->exit->result);

    if (!failure && options->notes_tell_failures)
        FOR_EACH_CHUNK(chunk, &call->exit->header)
            if (chunk->kind == CHUNK_NOTE && chunk->argument == NOTE_DELIVERED &&
                chunk->length >= sizeof(uint64_t) &&
                !id_list_has(&options->errnos, (uint32_t)failure))
                failure = (int)*(const uint64_t *)chunk_data(chunk);
    if (options->errnos.count)
        return id_list_has(&options->errnos, (uint32_t)failure);
    return failure || !options->failures_only;
}

/* A call with no result has lasted at least until the item's time. */
static bool has_lasted(const struct item *item, uint64_t least)
{
    const struct operation *call = item->operation;

    if (item->kind == ITEM_FINISHED && call->exit)
        return operation_is_timed(call) && operation_duration(call) >= least;
    return !call->untimed && !call->has_ended && !operation_has_role(call, ROLE_NEVER_RETURNS) &&
           !operation_skips_success(call) && item->time >= call->entry_time + least;
}

/* A subcall, or a call of an ABI without tables, has the roles of the native one of its name. */
static enum filter_verdict judge_idleness(const struct item *item)
{
    const struct operation *call = item->operation;
    const struct syscall *syscall = call->syscall;
    char buffer[32];

    if (call->kind == OPERATION_SYSCALL && (!syscall || syscall->roles & ROLE_MULTIPLEXES))
        syscall = syscall_find(
            ABI_NATIVE,
            syscall_number(ABI_NATIVE,
                           selectable_name(call->enter, item->stream->session.machine, buffer)));
    if (syscall_has_role(syscall, ROLE_WAITS_IDLY))
        return VERDICT_NO;
    if (!syscall_has_role(syscall, ROLE_IDLES_UNTIL) || !call->enter->args[syscall->buffer])
        return VERDICT_YES;
    if (item->kind == ITEM_ENTERED)
        return VERDICT_PENDING;
    return call->exit && call->exit->result == -ETIMEDOUT ? VERDICT_NO : VERDICT_YES;
}

enum filter_verdict call_rules_judge(struct call_rules *rules, const struct item *item)
{
    const struct filter_options *options = rules->options;
    const struct operation *call = item->operation;
    const struct record_enter *enter = call->enter;
    const struct bound_filter *rule = call->function ? NULL
                                      : is_multiplexer(enter->abi, enter->number)
                                          ? call_rules_find_subcall(rules, subcall_of(enter))
                                          : call_rules_find(rules, enter->abi, enter->number);

    if (UNLIKELY(options->no_idle) && judge_idleness(item) != VERDICT_YES)
        return judge_idleness(item);
    if (options->min_duration && !has_lasted(item, options->min_duration))
        return item->kind == ITEM_ENTERED ? VERDICT_PENDING : VERDICT_NO;
    if (options->failures_only || options->errnos.count || (rule && rule->uses_result)) {
        if (item->kind == ITEM_ENTERED)
            return VERDICT_PENDING;
        if (!call->exit || !outcome_passes(options, call))
            return VERDICT_NO;
    }
    if (!rule)
        return VERDICT_YES;
    if (rules->decoded)
        arena_reset(&rules->texts);
    rules->item = item;
    rules->rule = rule;
    rules->decoded = NULL;
    rules->evaluator.is_unsure = false;

    enum filter_verdict verdict =
        expression_judge(rule->filter->expression.root, &rules->evaluator);

    rules->unsure_calls += rules->evaluator.is_unsure && verdict != VERDICT_PENDING;
    return verdict;
}

static int add_filter(struct call_rules *rules, const char *source, struct error *error)
{
    struct syscall_filter *filter = ARRAY_PUSH(rules->filters, rules->filter_count);

    if (expression_parse(&filter->expression, source, error) < 0 ||
        check_syscall_filter(&filter->expression, rules->selection, error) < 0) {
        list_filter_arguments(source, rules->selection, error);
        return error_result(error);
    }

    struct expression *expression = &filter->expression;
    size_t count = expression->name_count;

    filter->missed = arena_alloc(&expression->memory, count);
    filter->found = arena_alloc(&expression->memory, count);
    for (enum abi abi = 0; abi <= ABI_OTHER; abi++) {
        filter->constants[abi] = arena_alloc(&expression->memory, count * sizeof(struct operand));
        for (size_t i = 0; i < count; i++)
            filter->constants[abi][i] = binding_constant(expression->names[i]->text, abi);
    }
    return 0;
}

struct call_rules *call_rules_new(const struct filter_options *options,
                                  const struct selection *selection, struct decoders *decoders,
                                  struct error *error)
{
    struct call_rules *rules = xcalloc(1, sizeof(*rules));

    rules->evaluator.look_up = look_up;
    rules->options = options;
    rules->selection = selection;
    rules->decoders = decoders;
    for (size_t i = 0; i < selection->count && !options->serves_matcher; i++) {
        const struct selector *selector = &selection->selectors[i];

        if (selector->kind == SELECT_SYSCALLS && selector->filter &&
            !find_filter(rules, selector->filter) &&
            add_filter(rules, selector->filter, error) < 0) {
            call_rules_free(rules);
            return NULL;
        }
    }
    /* ABI_OTHER waits until a recording has named its machine. */
    for (enum abi abi = 0; abi < ABI_COUNT && rules->filter_count; abi++)
        FOR_EACH_CALL_NUMBER(number)
            call_rules_find(rules, abi, number);
    for (size_t subcall = 0; subcall < SUBCALLS; subcall++)
        call_rules_find_subcall(rules, subcall);
    return rules;
}

void call_rules_add_wants(const struct call_rules *rules, struct capture_wants *wants)
{
    wants->paths |= rules->reads_paths;
    wants->memory |= rules->reads_memory;
    if (rules->reads_memory)
        wants->string_limit = MAX(wants->string_limit, (uint32_t)DEFAULT_STRING_LIMIT);
    if (rules->reads_texts) {
        wants->string_limit = MAX(wants->string_limit, (uint32_t)FILTER_STRING_LIMIT);
        wants->array_limit = MAX(wants->array_limit, (uint32_t)FILTER_ARRAY_LIMIT);
    }
    for (size_t i = 0; i < rules->filter_count; i++)
        wants->verbose |= strstr(rules->filters[i].expression.source, "envp") != NULL;
}

void call_rules_report(const struct call_rules *rules)
{
    if (rules->unsure_calls)
        notice("the filter may have misjudged %" PRIu64 " call%s: a string or array that it "
               "compares was not captured whole%s",
               rules->unsure_calls, rules->unsure_calls == 1 ? "" : "s",
               rules->options->replay ? "; record with the same filter, or a higher --string-limit"
                                      : "");
    for (const struct syscall_filter *filter = rules->filters;
         filter && filter < rules->filters + rules->filter_count; filter++)
        for (size_t i = 0; i < filter->expression.name_count; i++)
            if (filter->missed[i] && !filter->found[i])
                notice("no call had '%s' for the filter; -v --format json shows the members' names",
                       filter->expression.names[i]->text);
}

void call_rules_free(struct call_rules *rules)
{
    for (size_t abi = 0; abi <= ABI_OTHER; abi++)
        for (size_t column = 0; column < CALL_COLUMNS; column++)
            free(rules->rules[abi][column]);
    for (size_t subcall = 0; subcall < SUBCALLS; subcall++)
        free(rules->subcall_rules[subcall]);
    for (size_t i = 0; i < rules->filter_count; i++)
        expression_free(&rules->filters[i].expression);
    free(rules->filters);
    text_free(&rules->evaluator.scratch);
    arena_free(&rules->texts);
    free(rules);
}
