#include "plan.h"

#include <errno.h>
#include <stdio.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/parse.h"

#ifdef __aarch64__
#define POPPED_BY_RETURN(word) 0
#else
#define POPPED_BY_RETURN(word) (word)
#endif

struct compiled_field {
    const char *name;
    struct probe_fetch fetch;
    char letter; /* of its type: s, u or x; or S for a symbol, and c for a character */
    unsigned element_size;
    bool needs_result;
};

struct plan_compiler {
    struct probe_plans *plans;
    const struct probe_definition *definition;
    bool is_call;
    struct compiled_field fields[MAX_PROBE_FIELDS];
    size_t count;
    unsigned size; /* of the fixed fields so far */
    struct arena arena;
};

/* "SYMBOL+OFFSET" or "MODULE:SYMBOL+OFFSET"; 0 if it is unknown. */
static uint64_t kernel_address(struct probe_plans *plans, const char *place)
{
    const char *name = strchr(place, ':') ? strchr(place, ':') + 1 : place;
    AUTO_FREE char *bare = xstrndup(name, strcspn(name, "+-%"));
    AUTO_FREE char *module = xstrndup(place, (size_t)(name - place - (name > place)));
    const struct kallsym *symbol = plans->latest;

    if (!plans->kallsyms && !(plans->kallsyms = kallsyms_load(IGNORED_ERROR)))
        return 0;
    if (!symbol || strcmp(symbol->name, bare) != 0 || strcmp(symbol->module, module) != 0)
        for (symbol = NULL; (symbol = kallsyms_named(plans->kallsyms, bare, symbol));)
            if (!*module || strcmp(symbol->module, module) == 0)
                break;
    plans->latest = symbol;
    return symbol && symbol->address
               ? symbol->address + (uint64_t)strtoll(name + strlen(bare), NULL, 0)
               : 0;
}

static int register_word(const char *name)
{
#ifdef __aarch64__
    uint64_t number;

    if (*name == 'x' && parse_unsigned(name + 1, &number) && number <= WORD_LINK)
        return (int)number;
    return parse_choice(name, "lr|sp|pc") < 0 ? -1 : WORD_LINK + parse_choice(name, "lr|sp|pc");
#else
    return parse_choice(name, "r15|r14|r13|r12|bp|bx|r11|r10|r9|r8|ax|cx|dx|si|di|orig_ax|ip|cs|"
                              "flags|sp");
#endif
}

static bool add_hop(struct probe_fetch *fetch, int64_t offset)
{
    if (fetch->hops == MAX_HOPS || offset != (int32_t)offset)
        return false;
    fetch->offsets[fetch->hops++] = (int32_t)offset;
    return true;
}

static bool parse_numbered(struct probe_fetch *fetch, uint64_t number)
{
#ifdef __aarch64__
    static const uint8_t words[] = {0, 1, 2, 3, 4, 5, 6, 7};
#else
    static const uint8_t words[] = {14, 13, 12, 11, 9, 8};
#endif

    if (number - 1 >= ARRAY_SIZE(words))
        return false;
    fetch->word = words[number - 1];
    return true;
}

static bool parse_variable(const struct plan_compiler *compiler, struct compiled_field *field,
                           const char *name)
{
    struct probe_fetch *fetch = &field->fetch;
    uint64_t number;

    if (strcmp(name, "retval") == 0) {
        fetch->word = WORD_RESULT;
        field->needs_result = true;
        return compiler->is_call || compiler->definition->is_return;
    }
    if (strcasecmp(name, "comm") == 0) {
        fetch->word = WORD_COMM;
        return add_hop(fetch, 0);
    }
    if (starts_with(name, "arg") && parse_unsigned(name + strlen("arg"), &number))
        return !compiler->definition->is_return && parse_numbered(fetch, number);
    fetch->word = WORD_SP;
    return strcmp(name, "stack") == 0 ||
           (starts_with(name, "stack") && parse_unsigned(name + strlen("stack"), &number) &&
            number < INT16_MAX && add_hop(fetch, (int64_t)(number * sizeof(uint64_t))));
}

static bool parse_global(struct plan_compiler *compiler, struct probe_fetch *fetch,
                         const char *text)
{
    fetch->word = *text == '+' ? WORD_PLACE : WORD_ZERO;
    if (*text == '+')
        fetch->addend = (uint64_t)strtoll(text + 1, NULL, 0) - compiler->definition->offset;
    else if (!parse_unsigned(text, &fetch->addend) &&
             !(fetch->addend = kernel_address(compiler->plans, text)))
        return false;
    return add_hop(fetch, 0);
}

static bool parse_fetch(struct plan_compiler *compiler, struct compiled_field *field, char *text)
{
    struct probe_fetch *fetch = &field->fetch;
    char *end;

    switch (*text) {
    case '%':
        fetch->word = (uint8_t)register_word(text + 1);
        return register_word(text + 1) >= 0;
    case '$':
        return parse_variable(compiler, field, text + 1);
    case '@':
        return parse_global(compiler, fetch, text + 1);
    case '\\':
        fetch->word = WORD_ZERO;
        fetch->addend = strtoull(text + 1, &end, 0);
        return end > text + 1 && !*end;
    case '+':
    case '-':
        break;
    default:
        return false;
    }

    int64_t offset = strtoll(text + 1 + (text[1] == 'u'), &end, 0);

    if (*end != '(' || !ends_with(end, ")"))
        return false;
    end[strlen(end) - 1] = '\0';
    return parse_fetch(compiler, field, end + 1) && add_hop(fetch, *text == '-' ? -offset : offset);
}

static bool parse_type(struct compiled_field *field, const char *type)
{
    struct probe_fetch *fetch = &field->fetch;
    unsigned long bits = 0, count = 0, width = 0, shift = 0;
    char *end = "";

    field->letter = *type;
    if (strcmp(type, "string") == 0 || strcmp(type, "ustring") == 0) {
        fetch->action = FETCH_STRING;
        fetch->size = sizeof(uint32_t);
        return fetch->hops || add_hop(fetch, 0);
    }
    if (strcmp(type, "symbol") == 0 || strcmp(type, "char") == 0) {
        field->letter = *type == 's' ? 'S' : 'c';
        bits = *type == 's' ? 64 : 8;
    } else if (*type == 'b') {
        field->letter = 'u';
        width = strtoul(type + 1, &end, 0);
        shift = *end == '@' ? strtoul(end + 1, &end, 0) : 0;
        bits = *end == '/' ? strtoul(end + 1, &end, 0) : 0;
    } else if (*type && strchr("sux", *type)) {
        bits = strtoul(type + 1, &end, 10);
        count = *end == '[' ? strtoul(end + 1, &end, 10) : 0;
        end += count && *end == ']';
    }
    if (*end || (bits != 8 && bits != 16 && bits != 32 && bits != 64) || width > bits ||
        shift > bits - width || count > LARGEST_ARRAY_FIELD / (bits / 8) || (count && !fetch->hops))
        return false;
    field->element_size = (unsigned)bits / 8;
    fetch->action = count ? FETCH_ARRAY : FETCH_NUMBER;
    fetch->size = (uint16_t)(field->element_size * MAX(count, 1));
    fetch->left = (uint8_t)(width ? 64 - width - shift : 0);
    fetch->right = (uint8_t)(width ? 64 - width : 0);
    return true;
}

/* "[NAME=]FETCH[:TYPE]" */
static bool parse_field(struct plan_compiler *compiler, char *word)
{
    struct compiled_field *field = &compiler->fields[compiler->count];
    char *fetch = strchr(word, '=') ? strchr(word, '=') + 1 : word;
    char *type = fetch;

    field->name = fetch > word ? arena_copy(&compiler->arena, word, (size_t)(fetch - word - 1))
                               : probe_printf(&compiler->arena, "arg%zu", compiler->count + 1);
    strsep(&type, ":");
    if (!parse_fetch(compiler, field, fetch) ||
        !parse_type(field, type
                               ?: field->fetch.word == WORD_COMM ? "string"
                                                                 : "x64"))
        return false;
    field->needs_result |=
        compiler->is_call && compiler->definition->of_result >> compiler->count & 1;
    field->fetch.field = (uint8_t)compiler->count++;
    field->fetch.destination = (uint16_t)compiler->size;
    compiler->size += ALIGN8(field->fetch.size);
    return compiler->size <= LARGEST_FIXED_FIELDS;
}

static void add_fetch(struct probe_plans *plans, struct probe_plan *plan, enum hit_phase phase,
                      struct probe_fetch fetch)
{
    if (plan->fetch_count[phase]++ == 0)
        plan->first_fetch[phase] = (uint32_t)plans->fetch_count;
    *ARRAY_PUSH(plans->fetches, plans->fetch_count) = fetch;
    if (fetch.action != FETCH_KEEP)
        plan->absent[phase] &= ~(1U << fetch.field);
}

/*
 * Turns a fetch through a pointer into one that can run again at the return, from a word that the
 * entry keeps. A pointer that is passed on the stack is kept, and not its slot.
 */
static bool read_again(struct probe_fetch *fetch, struct probe_fetch kept[KEPT_WORDS])
{
    struct probe_fetch pointer = {.word = fetch->word,
                                  .hops = fetch->word == WORD_SP,
                                  .offsets = {fetch->word == WORD_SP ? fetch->offsets[0] : 0},
                                  .action = FETCH_KEEP,
                                  .size = sizeof(uint64_t)};

    if (fetch->hops <= pointer.hops || fetch->word >= REGISTER_WORDS)
        return fetch->hops > pointer.hops;
    for (unsigned i = 0; i < KEPT_WORDS; i++) {
        if (kept[i].size && (kept[i].word != pointer.word || *kept[i].offsets != *pointer.offsets))
            continue;
        kept[i] = pointer;
        kept[i].destination = fetch->word = (uint8_t)(WORD_KEPT + i);
        fetch->hops -= pointer.hops;
        memmove(fetch->offsets, fetch->offsets + pointer.hops, fetch->hops * sizeof(int32_t));
        return true;
    }
    return false;
}

static void add_fetches(struct plan_compiler *compiler, struct probe_plan *plan)
{
    struct probe_plans *plans = compiler->plans;
    struct probe_fetch kept[KEPT_WORDS] = {0}, later[MAX_PROBE_FIELDS];
    size_t later_count = 0;

    for (size_t i = 0; i < compiler->count; i++) {
        struct probe_fetch fetch = compiler->fields[i].fetch;
        bool is_late = compiler->fields[i].needs_result || compiler->definition->is_return;

        if (!is_late)
            add_fetch(plans, plan, HIT_ENTRY, fetch);
        if (is_late || (compiler->is_call && read_again(&fetch, kept)))
            later[later_count++] = fetch;
    }
    for (size_t i = 0; i < KEPT_WORDS && kept[i].size; i++)
        add_fetch(plans, plan, HIT_ENTRY, kept[i]);
    for (size_t i = 0; i < later_count; i++)
        add_fetch(plans, plan, HIT_RETURN, later[i]);
}

void add_format_head(struct text *format, const char *name, unsigned id)
{
    text_printf(format,
                "name: %s\nID: %u\nformat:\n"
                "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
                "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
                "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n",
                name, id);
}

static void describe_field(struct text *format, const struct compiled_field *field)
{
    const struct probe_fetch *fetch = &field->fetch;
    bool is_unprinted_hex = field->needs_result && field->letter == 'x';
    bool is_signed = fetch->action == FETCH_STRING || field->letter == 's';

    if (fetch->action == FETCH_STRING)
        text_printf(format, "\tfield:__data_loc char[] %s", field->name);
    else
        text_printf(format, "\tfield:%c%u %s",
                    is_signed          ? 's'
                    : is_unprinted_hex ? 'x'
                                       : 'u',
                    field->element_size * 8, field->name);
    if (fetch->action == FETCH_ARRAY)
        text_printf(format, "[%u]", fetch->size / field->element_size);
    text_printf(format, ";\toffset:%u;\tsize:%u;\tsigned:%d;\n", fetch->destination, fetch->size,
                is_signed);
}

static void print_field(struct text *text, struct text *values, const struct compiled_field *field)
{
    const struct probe_fetch *fetch = &field->fetch;
    bool is_array = fetch->action == FETCH_ARRAY;

    text_printf(text, " %s=%s", field->name, is_array ? "{" : "");
    if (fetch->action == FETCH_STRING) {
        text_add(text, "\\\"%s\\\"");
        return text_printf(values, ", __get_str(%s)", field->name);
    }
    for (unsigned i = 0; i < fetch->size / field->element_size; i++) {
        text_add(text, i ? "," : "");
        if (field->letter == 'S' || field->letter == 'c')
            text_add(text, field->letter == 'S' ? "%pS" : "'%c'");
        else
            text_printf(text, "%s%%%s%c", field->letter == 'x' ? "0x" : "",
                        field->element_size == 8 ? "L" : "",
                        field->letter == 's' ? 'd' : field->letter);
        text_printf(values, ", REC->%s", field->name);
        if (is_array)
            text_printf(values, "[%u]", i);
    }
    text_add(text, is_array ? "}" : "");
}

/* What perf prints of a call is its entry. */
static char *describe(const struct plan_compiler *compiler, const struct probe_plan *plan)
{
    const struct probe_definition *definition = compiler->definition;
    SCOPED(text_free) struct text text = {0}, values = {0};
    struct text format = {0};

    add_format_head(&format, definition->event, plan->type);
    text_add(&format, "\tfield:u32 " ABSENT_FIELD ";\toffset:8;\tsize:4;\tsigned:0;\n"
                      "\tfield:u32 common_unreadable;\toffset:12;\tsize:4;\tsigned:0;\n\n");
    text_printf(&format, "\tfield:unsigned long __probe_%s;\toffset:16;\tsize:8;\tsigned:0;\n",
                definition->is_return ? "func" : "ip");
    if (definition->is_return)
        text_add(&format,
                 "\tfield:unsigned long __probe_ret_ip;\toffset:24;\tsize:8;\tsigned:0;\n");
    text_add(&text, definition->is_return ? "(%lx <- %lx)" : "(%lx)");
    text_add(&values, definition->is_return ? ", REC->__probe_func, REC->__probe_ret_ip"
                                            : ", REC->__probe_ip");
    for (const struct compiled_field *field = compiler->fields;
         field < compiler->fields + compiler->count; field++) {
        describe_field(&format, field);
        if (!compiler->is_call || !field->needs_result)
            print_field(&text, &values, field);
    }
    text_printf(&format, "\nprint fmt: \"%s\"%s\n%s", text_string(&text), text_string(&values),
                definition->enums ?: "");
    return text_take(&format);
}

/* A failure is a negative number or, in the kernel, a pointer that holds an errno. */
static void describe_result(const struct plan_compiler *compiler, struct planned_event *event)
{
    const struct compiled_field *result = &compiler->fields[compiler->count - 1];

    event->result_is_signed = result->letter == 's';
    if (result->fetch.action == FETCH_NUMBER &&
        (event->result_is_signed || (result->letter == 'x' && !compiler->definition->path))) {
        event->result_at = result->fetch.destination;
        event->result_size = result->fetch.size;
    }
}

static int compile(struct plan_compiler *compiler, struct planned_event *event, struct error *error)
{
    const struct probe_definition *definition = compiler->definition;
    struct probe_plans *plans = compiler->plans;
    struct probe_plan plan = {
        .type = (uint16_t)(SCHEDULING_FORMAT_ID - 1 - plans->count),
        .absent = {UINT32_MAX, UINT32_MAX},
        .popped = POPPED_BY_RETURN(definition->is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t)),
        .is_call = compiler->is_call,
        .is_loop_head = definition->is_loop_head};

    if (plans->count == MAX_PLANS)
        return error_set(error, E2BIG, "one trace takes up to %d probes", MAX_PLANS);
    for (char *rest = probe_strdup(&compiler->arena, definition->arguments), *word;
         (word = strsep(&rest, " \t"));) {
        const char *whole = probe_strdup(&compiler->arena, word);

        if (*word && compiler->count == MAX_PROBE_FIELDS)
            return error_set(error, ENOTSUP, "%s has more than %d arguments", definition->origin,
                             MAX_PROBE_FIELDS);
        if (*word && !parse_field(compiler, word))
            return error_set(error, ENOTSUP, "'%s' cannot be fetched at %s", whole,
                             definition->event);
    }
    if (!definition->path &&
        !(plan.address = definition->address ?: kernel_address(plans, definition->place)))
        return error_set(error, ENOTSUP,
                         "/proc/kallsyms has no address for %s; see kernel.kptr_restrict",
                         definition->event);
    plan.fixed_size = (uint16_t)compiler->size;
    add_fetches(compiler, &plan);
    *ARRAY_PUSH(plans->plans, plans->count) = plan;
    *event = (struct planned_event){.format = describe(compiler, &plan)};
    if (definition->has_result && definition->result_is_typed)
        describe_result(compiler, event);
    return 0;
}

int probe_plans_add(struct probe_plans *plans, const struct probe_definition *definition,
                    bool is_call, struct planned_event *event, struct error *error)
{
    struct plan_compiler compiler = {plans, definition, is_call,
                                     .size = sizeof(struct probe_fields)};
    int result = compile(&compiler, event, error);

    arena_free(&compiler.arena);
    return result;
}

void probe_plans_free(struct probe_plans *plans)
{
    free(plans->plans);
    free(plans->fetches);
    kallsyms_free(plans->kallsyms);
}
