#include "filter/event_match.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/suggest.h"
#include "filter/binding.h"
#include "filter/event_selector.h"
#include "filter/fields.h"
#include "record/chunks.h"
#include "record/function.h"
#include "tracefs/event_format.h"
#include "tracefs/probe/selector.h"

struct event_rule {
    const char *name;
    struct event_choice choice;
    bool has_result;
    const struct expression *filter; /* or NULL */
    struct event_format *format;     /* or NULL */
    struct operand *fixed;           /* by name, for those that are no field */
};

struct event_match {
    struct evaluator evaluator;
    const struct filter_options *options;
    const struct selection *selection;
    struct expression *filters; /* by selector; without a root where there is none to apply */
    struct map rules;           /* by type id */
    const struct event_rule *rule;
    const struct item *item;
};

static const uint8_t *bytes_in(const struct record *record, const struct event_field *field,
                               size_t *length)
{
    const struct chunk *raw = record_find_chunk(record, CHUNK_RAW);

    return raw && !event_field_is_unreadable(field, chunk_data(raw), raw->length)
               ? event_field_bytes(field, chunk_data(raw), raw->length, length)
               : NULL;
}

/* A function's argument is what it was at the entry, if that had it. */
static struct operand field_operand(const struct event_field *field, const struct item *item)
{
    size_t length;
    const uint8_t *bytes =
        item->operation ? bytes_in(&item->operation->enter->header, field, &length) : NULL;

    if (field->meaning == MEANS_FLOAT)
        return (struct operand){.kind = OPERAND_ABSENT};
    if (!bytes && !(bytes = bytes_in(item->record, field, &length)))
        return (struct operand){.kind =
                                    item->kind == ITEM_ENTERED ? OPERAND_PENDING : OPERAND_ABSENT};
    if (field->shape == FIELD_NUMBER)
        return operand_of_field(event_field_element(field, bytes), field->element_size,
                                field->is_signed);
    return operand_of_text((const char *)bytes, strnlen((const char *)bytes, length));
}

static const struct event_field *field_of(const struct event_rule *rule, const char *name)
{
    const struct event_field *field = rule->format ? event_format_field(rule->format, name) : NULL;

    if (!field && rule->format && rule->has_result && strcmp(name, "ret") == 0)
        return field_of(rule, "retval");
    return field;
}

static bool is_text_field(const struct event_rule *rule, const char *name)
{
    const struct event_field *field = field_of(rule, name);

    return field ? field->shape != FIELD_NUMBER : strcmp(name, "comm") == 0;
}

/* A name that is no field: a bare word beside a string, as the kernel allows, or a constant. */
static struct operand fixed_operand(const struct event_rule *rule, const struct node *name)
{
    const struct node *other = node_compared_with(name);

    if (other && other->kind == NODE_NAME && is_text_field(rule, other->text))
        return operand_of_text(name->text, name->text_length);
    for (size_t i = 0; rule->format && i < rule->format->field_count; i++) {
        const struct event_field *field = &rule->format->fields[i];

        for (size_t j = 0; j < field->name_count; j++)
            if (strcmp(field->names[j].name, name->text) == 0)
                return operand_of_constant(field->names[j].value);
    }
    return binding_constant(name->text, ABI_NATIVE);
}

static bool adopt_case(const struct node *name, const char *as)
{
    bool is_same = strcasecmp(name->text, as) == 0;

    if (is_same)
        memcpy((char *)name->text, as, name->text_length);
    return is_same;
}

/* A name that means nothing as typed may be a field, or a value's name, in another case. */
static void settle_case(const struct event_rule *rule, const struct node *name)
{
    if (field_of(rule, name->text) || fixed_operand(rule, name).kind != OPERAND_ABSENT ||
        adopt_case(name, "comm") || adopt_case(name, "common_pid") ||
        adopt_case(name, "common_cpu"))
        return;
    for (size_t i = 0; rule->format && i < rule->format->field_count; i++) {
        const struct event_field *field = &rule->format->fields[i];

        if (adopt_case(name, field->name))
            return;
        for (size_t j = 0; j < field->name_count; j++)
            if (adopt_case(name, field->names[j].name))
                return;
    }
}

static struct operand look_up(struct evaluator *evaluator, const struct node *name)
{
    const struct event_match *match = CONTAINER_OF(evaluator, struct event_match, evaluator);
    const struct event_field *field = field_of(match->rule, name->text);

    if (field)
        return field_operand(field, match->item);
    if (is_task_field(name->text))
        return task_field(name->text, match->item);
    return match->rule->fixed[name->number];
}

static struct event_rule *make_rule(struct event_match *match, const struct event_type *type)
{
    const struct filter_options *options = match->options;
    const struct selector *selector = event_selector_find(match->selection, type, options->replay);
    const struct chunk *format = record_find_chunk(type->definition, CHUNK_FORMAT);
    struct event_rule *rule = xcalloc(1, sizeof(*rule));
    bool shows_all = options->replay && match->selection->named_nothing;

    rule->name = type->name;
    rule->has_result = type->definition->flags & PROBE_HAS_RESULT;
    rule->choice = (struct event_choice){
        .is_shown = selector ? !selector->only_switches : shows_all || !options->replay,
        .switches_on = event_is_switch(options->switch_on, type, options->replay),
        .switches_off = event_is_switch(options->switch_off, type, options->replay),
        .selector = selector,
    };
    if (selector && match->filters[selector - match->selection->selectors].root)
        rule->filter = &match->filters[selector - match->selection->selectors];
    if (format && rule->filter)
        rule->format = event_format_parse(chunk_data(format), format->length);
    if (rule->filter) {
        rule->fixed = xcalloc(rule->filter->name_count + 1, sizeof(*rule->fixed));
        for (size_t i = 0; i < rule->filter->name_count; i++) {
            settle_case(rule, rule->filter->names[i]);
            rule->fixed[i] = fixed_operand(rule, rule->filter->names[i]);
        }
    }
    map_put(&match->rules, type->id, rule);
    return rule;
}

struct event_choice event_match_judge(struct event_match *match, const struct item *item)
{
    const struct event_rule *rule = map_get(&match->rules, item->event_type->id);

    match->rule = rule ? rule : make_rule(match, item->event_type);
    match->item = item;

    enum filter_verdict verdict =
        match->rule->filter ? expression_judge(match->rule->filter->root, &match->evaluator)
                            : VERDICT_YES;

    if (verdict != VERDICT_YES)
        return (struct event_choice){.is_refused = true, .is_pending = verdict == VERDICT_PENDING};
    return match->rule->choice;
}

static bool is_known(const struct event_match *match, const struct expression *filter,
                     const struct node *name)
{
    const struct event_rule *rule;

    FOR_EACH_MAP_VALUE(rule, &match->rules)
        if (rule->filter && strcmp(rule->filter->source, filter->source) == 0 &&
            (field_of(rule, name->text) || rule->fixed[name->number].kind != OPERAND_ABSENT))
            return true;
    return is_task_field(name->text);
}

static int refuse(const struct event_rule *rule, const struct node *name, struct error *error)
{
    struct suggestions nearest = {.wanted = name->text};
    SCOPED(text_free) struct text fields = {0};

    for (size_t i = 0; rule->format && i < rule->format->field_count; i++) {
        suggestions_offer(&nearest, rule->format->fields[i].name);
        if (!rule->format->fields[i].is_common)
            text_printf(&fields, "%s%s", fields.length ? ", " : "", rule->format->fields[i].name);
    }
    error_format(error, EINVAL, "bad filter: '%s' is not a field", name->text);
    suggestions_append(&nearest, error);
    expression_point_at(rule->filter, name->start, name->end, error);
    error_append(error, "\n  %s(%s)", rule->name, text_string(&fields));
    return -EINVAL;
}

int event_match_check(const struct event_match *match, struct error *error)
{
    const struct event_rule *rule;

    FOR_EACH_MAP_VALUE(rule, &match->rules) {
        for (size_t i = 0; rule->filter && i < rule->filter->name_count; i++) {
            const struct event_field *field = field_of(rule, rule->filter->names[i]->text);

            if (!is_known(match, rule->filter, rule->filter->names[i]))
                return refuse(rule, rule->filter->names[i], error);
            if (field && field->meaning == MEANS_FLOAT)
                return error_set(error, EINVAL,
                                 "bad filter: '%s' is floating-point, and filters compare only "
                                 "integers and strings",
                                 field->name);
        }
    }
    return 0;
}

struct event_match *event_match_new(const struct filter_options *options,
                                    const struct selection *selection, struct error *error)
{
    struct event_match *match = xcalloc(1, sizeof(*match));

    match->evaluator.look_up = look_up;
    match->options = options;
    match->selection = selection;
    match->filters = xcalloc(selection->count + 1, sizeof(*match->filters));
    for (size_t i = 0; i < selection->count && !options->serves_matcher; i++) {
        const struct selector *selector = &selection->selectors[i];

        if (selector->kind != SELECT_SYSCALLS && selector->filter &&
            (options->replay || selection->filters_only_mark ||
                     probe_selector_needs_bpf(selector->probe)
                 ? expression_parse(&match->filters[i], selector->filter, error)
                 : expression_check_length(selector->filter, error)) < 0) {
            event_match_free(match);
            return NULL;
        }
    }
    return match;
}

static void free_rule(void *memory)
{
    AUTO_FREE struct event_rule *rule = memory;

    if (rule->format)
        event_format_free(rule->format);
    free(rule->fixed);
}

void event_match_free(struct event_match *match)
{
    for (size_t i = 0; i < match->selection->count; i++)
        expression_free(&match->filters[i]);
    free(match->filters);
    map_free(&match->rules, free_rule);
    text_free(&match->evaluator.scratch);
    free(match);
}
