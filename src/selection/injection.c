/* The syntax of an --inject rule: CALLS:KEY=VALUE[:KEY=VALUE...]. */
#include "selection/injection.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "abi/syscall_pattern.h"
#include "base/alloc.h"
#include "base/parse.h"
#include "base/text.h"

enum {
    KEY_WHEN = INJECT_ACTIONS,
    KEY_SYSCALL,
    KEY_PROBABILITY,
    KEY_SEED,
    KEYS,

    STRACE_LARGEST_COUNT = 65535,
    LARGEST_SIGNAL = 64,
};

#define LONGEST_DELAY (UINT64_MAX / 4)
#define TIME_FORM "TIME", "a time such as 200ms or 1.5s; a bare number is microseconds"
#define POKE_FORM "@argN=HEX,...", "up to 1024 bytes in hex for each of @arg1 to @arg7: @arg2=00ff"

static const struct {
    const char *name, *value, *form;
} keys[KEYS] = {
    [INJECT_ERROR] = {"error", "ERRNO", "a name such as ENOSPC, or a number from 1 to 4095"},
    [INJECT_RETVAL] = {"retval", "NUMBER", "a whole number"},
    [INJECT_SIGNAL] = {"signal", "SIGNAL", "a name such as SIGSEGV, or a number from 1 to 64"},
    [INJECT_DELAY_ENTER] = {"delay_enter", TIME_FORM},
    [INJECT_DELAY_EXIT] = {"delay_exit", TIME_FORM},
    [INJECT_POKE_ENTER] = {"poke_enter", POKE_FORM},
    [INJECT_POKE_EXIT] = {"poke_exit", POKE_FORM},
    [KEY_WHEN] = {"when", "FIRST[..LAST][+[STEP]]",
                  "FIRST[..LAST][+[STEP]], counted from 1: 3, 3+, 2..5 or 1+2"},
    [KEY_SYSCALL] = {"syscall", "NAME", "a syscall of the class %pure, such as getpid"},
    [KEY_PROBABILITY] = {"probability", "P", "a number from 0 to 1, or a percentage such as 5%"},
    [KEY_SEED] = {"seed", "NUMBER", "a whole number"},
};

static bool parse_error(const char *value, int64_t *result)
{
    uint64_t number;

    if (!parse_unsigned(value, &number))
        number = (uint64_t)errno_number(value);
    *result = -(int64_t)number;
    return number && number <= LARGEST_ERRNO;
}

static bool parse_retval(const char *value, int64_t *result)
{
    char *end;

    errno = 0;
    *result = (int64_t)strtoull(value, &end, 0);
    return end > value && !*end && !errno;
}

int parse_signal(const char *value)
{
    uint64_t number;

    if (parse_unsigned(value, &number))
        return number <= LARGEST_SIGNAL ? (int)number : 0;
    for (int signal = 1; signal <= LARGEST_SIGNAL; signal++)
        if (signal_name(signal) && (typed_equals(value, signal_name(signal)) ||
                                    typed_equals(value, signal_name(signal) + strlen("SIG"))))
            return signal;
    return 0;
}

/* The number may have an exponent, which parse_duration() does not take. */
static bool parse_delay(const char *value, uint64_t *delay)
{
    char *unit;
    double number = strtod(value, &unit);
    AUTO_FREE char *plain = xasprintf("%.9f%s", number, unit);

    return unit > value && parse_duration(plain, NS_PER_US, delay) && *delay <= LONGEST_DELAY;
}

static bool parse_pokes(char *value, struct poke *pokes)
{
    bool has_any = false;

    for (char *item; (item = strtok_r(value, ",", &value)); has_any = true) {
        if (strncasecmp(item, "@arg", 4) != 0 || item[4] < '1' || item[4] > '0' + POKE_ARGUMENTS ||
            item[5] != '=' || pokes[item[4] - '1'].length)
            return false;

        struct poke *poke = &pokes[item[4] - '1'];

        for (item += 6; isxdigit(item[0]) && isxdigit(item[1]) && poke->length < LARGEST_POKE;
             item += 2)
            poke->bytes[poke->length++] = (uint8_t)strtoul((char[]){item[0], item[1], 0}, NULL, 16);
        if (*item || !poke->length)
            return false;
    }
    return has_any;
}

/* 0 if there is none up to `largest`. */
static uint64_t take_count(char **text, uint64_t largest)
{
    uint64_t count = isdigit(**text) ? strtoull(*text, text, 10) : 0;

    return count <= largest ? count : 0;
}

static bool parse_when(char *value, struct injection_rule *rule, uint64_t largest)
{
    rule->last = rule->first = take_count(&value, largest);
    rule->step = 1;
    if (value[0] == '.' && value[1] == '.') {
        value += 2;
        rule->last = take_count(&value, largest - 1);
    } else if (*value == '+') {
        rule->last = UINT64_MAX;
    }
    if (*value == '+' && *++value)
        rule->step = take_count(&value, largest);
    return !*value && rule->first && rule->first <= rule->last && rule->step;
}

static bool parse_substitute(char *value, struct injection_rule *rule)
{
    struct syscall_set pure;

    syscall_pattern_match("%pure", NULL, &pure, IGNORED_ERROR);
    for (enum abi abi = 0; abi < ABI_COUNT; abi++)
        rule->substitutes[abi] = syscall_number(abi, typed_lower(value));
    rule->has_substitute = true;
    return rule->substitutes[ABI_NATIVE] >= 0 &&
           pure.has[ABI_NATIVE][rule->substitutes[ABI_NATIVE]];
}

static bool parse_probability(const char *value, double *probability)
{
    char *end;

    *probability = strtod(value, &end);
    if (end > value && *end == '%') {
        *probability /= 100;
        end++;
    }
    return end > value && !*end && *probability >= 0 && *probability <= 1;
}

static bool parse_value(struct injection_rule *rule, int key, char *value,
                        enum injection_syntax syntax)
{
    switch (key) {
    case INJECT_ERROR:
        return parse_error(value, &rule->result);
    case INJECT_RETVAL:
        return parse_retval(value, &rule->result);
    case INJECT_SIGNAL:
        rule->signal = parse_signal(value);
        return rule->signal;
    case INJECT_DELAY_ENTER:
    case INJECT_DELAY_EXIT:
        return parse_delay(value, &rule->delays[key == INJECT_DELAY_EXIT]);
    case INJECT_POKE_ENTER:
    case INJECT_POKE_EXIT:
        return parse_pokes(value, rule->pokes[key == INJECT_POKE_EXIT]);
    case KEY_WHEN:
        return parse_when(value, rule, syntax == SYNTAX_TRACE ? INT64_MAX : STRACE_LARGEST_COUNT);
    case KEY_SYSCALL:
        return parse_substitute(value, rule);
    case KEY_PROBABILITY:
        return parse_probability(value, &rule->probability);
    default:
        rule->has_seed = true;
        return parse_unsigned(value, &rule->seed);
    }
}

static bool takes_key(enum injection_syntax syntax, int key)
{
    if (syntax == SYNTAX_STRACE_FAULT)
        return key == INJECT_ERROR || key == KEY_WHEN;
    return syntax == SYNTAX_TRACE || key < KEY_PROBABILITY;
}

static int append_forms(enum injection_syntax syntax, struct error *error)
{
    error_append(error, "; a rule is SYSCALLS followed by any of");
    for (int key = 0; key < KEYS; key++)
        if (takes_key(syntax, key))
            error_append(error, " :%s=%s", keys[key].name, keys[key].value);
    return error_result(error);
}

/* `*seen` has a bit for each key. */
static int parse_part(struct injection_rule *rule, char *part, enum injection_syntax syntax,
                      unsigned *seen, struct error *error)
{
    const unsigned results = 1U << INJECT_ERROR | 1U << INJECT_RETVAL;
    const char *name = typed_trim(strsep(&part, "="));
    int key = 0;

    while (key < KEYS && !(takes_key(syntax, key) && typed_equals(name, keys[key].name)))
        key++;
    if (key == KEYS) {
        error_format(error, EINVAL, "'%.40s' is unknown", name);
        return append_forms(syntax, error);
    }
    if (*seen & 1U << key && key != KEY_WHEN)
        return error_set(error, EINVAL, "%s= comes twice; give it once", keys[key].name);
    *seen |= 1U << key;
    if ((*seen & results) == results)
        return error_set(error, EINVAL, "error= and retval= both set the result; give one of them");
    if (part && parse_value(rule, key, typed_trim(part), syntax))
        return 0;
    return error_set(error, EINVAL, "%s= takes %s%s", keys[key].name, keys[key].form,
                     key == KEY_WHEN && syntax != SYNTAX_TRACE ? ", below 65536" : "");
}

static int parse_calls(struct selection *calls, const char *list, struct error *error)
{
    if (typed_is_empty(list))
        return error_set(error, EINVAL, "a rule starts with syscalls, as in write:error=EIO");
    if (selection_add_list(calls, list, error) < 0)
        return error_result(error);
    for (const struct selector *item = calls->selectors; item < calls->selectors + calls->count;
         item++)
        if (item->kind != SELECT_SYSCALLS || item->max_count || item->stack.depth ||
            item->stack.method)
            return error_set(error, EINVAL,
                             "a rule starts with syscalls alone, not events or terms");
    if (selection_names_requests(calls))
        return error_set(error, EINVAL, "nothing can be injected into io_uring requests");
    selection_resolve(calls, SYSCALLS_ON, &(struct stack_request){0});
    return 0;
}

/* `*place` is where the part that fails begins. */
static int parse_rule(struct injection_rule *rule, enum injection_syntax syntax, size_t *place,
                      struct error *error)
{
    AUTO_FREE char *copy = xstrdup(rule->text);
    char *rest = copy;
    unsigned seen = 0;

    if (check_typography(copy, error) < 0 ||
        parse_calls(&rule->calls, strsep(&rest, ":"), error) < 0)
        return error_result(error);
    for (char *part; (part = strsep(&rest, ":"));) {
        *place = (size_t)(part - copy);
        if (!typed_is_empty(part) && parse_part(rule, part, syntax, &seen, error) < 0)
            return error_result(error);
    }
    *place = strlen(rule->text);
    rule->actions =
        syntax == SYNTAX_STRACE_FAULT ? 1U << INJECT_ERROR : seen & ((1U << INJECT_ACTIONS) - 1);
    if (rule->has_seed && !(seen & 1U << KEY_PROBABILITY))
        return error_set(error, EINVAL, "seed= needs a probability=, such as probability=5%%");
    if (rule->actions || !rule->calls.any_syscalls)
        return 0;
    error_format(error, EINVAL, "it does nothing without an error, retval, signal, delay or poke");
    return append_forms(syntax, error);
}

static void mention_doubtful_retval(const struct injection_rule *rule)
{
    if (rule->actions & 1U << INJECT_RETVAL && syscall_error(rule->result))
        notice("a program takes retval=%" PRId64 " for the errno %d", rule->result,
               syscall_error(rule->result));
}

int selection_add_injection(struct selection *selection, const char *text,
                            enum injection_syntax syntax, size_t paths_before, struct error *error)
{
    struct injection *injection = selection->injection ?: xcalloc(1, sizeof(*injection));
    struct injection_rule *rule = xmalloc(sizeof(*rule));
    size_t place = 0;

    *rule = (struct injection_rule){
        .text = xstrdup(text),
        .result = -ENOSYS,
        .substitutes = {[0 ... ABI_OTHER] = -1},
        .first = 1,
        .last = UINT64_MAX,
        .step = 1,
        .probability = 1,
        .selectors_before = selection->count,
        .paths_before = paths_before,
    };
    selection->injection = injection;
    injection->as_strace = syntax != SYNTAX_TRACE;
    *ARRAY_PUSH(injection->rules, injection->count) = rule;
    if (parse_rule(rule, syntax, &place, error) < 0)
        return error_set(error, EINVAL, "the injection rule '%.200s', at column %zu: %s", text,
                         place + 1, error->message);
    mention_doubtful_retval(rule);
    for (size_t i = 0; i + 1 < injection->count && injection->as_strace; i++)
        injection_rule_drop(injection->rules[i], &rule->calls, true);
    return 0;
}

void injection_rule_drop(struct injection_rule *rule, const struct selection *other,
                         bool drops_selected)
{
    for (enum abi abi = 0; abi <= ABI_OTHER; abi++)
        for (int32_t number = 0; number <= SYSCALL_NUMBERS; number++)
            if (!is_multiplexer(abi, number) &&
                (other->syscalls[abi][number] != NULL) == drops_selected)
                rule->calls.syscalls[abi][number] = NULL;
    for (size_t subcall = 0; subcall < SUBCALLS; subcall++)
        if ((other->subcalls[subcall] != NULL) == drops_selected)
            rule->calls.subcalls[subcall] = NULL;
}

bool injection_names(const struct injection *injection, enum abi abi, int32_t number)
{
    for (size_t i = 0; injection && i < injection->count; i++)
        if (selection_syscall(&injection->rules[i]->calls, abi, number))
            return true;
    return false;
}

void injection_free(struct injection *injection)
{
    for (size_t i = 0; injection && i < injection->count; i++) {
        selection_free(&injection->rules[i]->calls);
        free(injection->rules[i]->text);
        free(injection->rules[i]);
    }
    if (injection)
        free(injection->rules);
    free(injection);
}
