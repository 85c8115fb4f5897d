#include "abi/syscall_pattern.h"

#include <errno.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "base/affix.h"
#include "base/parse.h"
#include "base/suggest.h"

struct matcher {
    const char *text;
    uint32_t class_bit;
    const regex_t *regex;
};

uint32_t syscall_class_bit(const char *name)
{
    for (const struct syscall_class *class = syscall_classes; class->name; class ++)
        if (strcmp(class->name, name) == 0)
            return class->bit;
    return 0;
}

static bool matches(const struct matcher *matcher, const char *name, const struct syscall *syscall)
{
    if (matcher->class_bit)
        return syscall && syscall->classes & matcher->class_bit;
    if (matcher->regex)
        return regexec(matcher->regex, name, 0, NULL, 0) == 0;
    return fnmatch(matcher->text, name, 0) == 0;
}

/* Another machine's call has the classes of one with the same name. */
static const struct syscall *find_by_name(const char *name)
{
    const struct syscall *syscall = NULL;

    for (enum abi abi = 0; abi < ABI_COUNT && !syscall; abi++)
        syscall = syscall_find(abi, syscall_number(abi, name));
    return syscall;
}

/* The name of a multiplexer takes in all its subcalls, but each has classes of its own. */
static bool matches_subcall(const struct matcher *matcher, size_t subcall)
{
    const struct syscall *multiplexer = syscall_find(ABI_I386, multiplexer_of(subcall));
    const char *name = subcall_name(subcall);
    const struct syscall *own = name && matcher->class_bit ? find_by_name(name) : NULL;

    if (own)
        return matches(matcher, name, own);
    return matches(matcher, multiplexer->name, multiplexer) ||
           (name && matches(matcher, name, NULL));
}

bool syscall_pattern_names_requests(const char *pattern)
{
    pattern += strspn(pattern, "?%/^(");
    return starts_with(pattern, REQUEST_PREFIX) || strcmp(pattern, "uring") == 0 ||
           starts_with(pattern, "uring@");
}

/* A zero-copy send takes in its notification. */
static void match_requests(const struct matcher *matcher, struct syscall_set *set)
{
    FOR_EACH_REQUEST_NUMBER(number) {
        const struct syscall *request = syscall_find(ABI_NATIVE, number);

        if (!request || !matches(matcher, request->name, request))
            continue;
        for (enum abi abi = 0; abi <= ABI_OTHER; abi++) {
            set->has[abi][call_column(number)] = true;
            set->has[abi][call_column(REQUEST_NOTIFICATION)] |= request_shape_of(request)->notifies;
        }
    }
}

static void match_names(const struct matcher *matcher, const char *machine, struct syscall_set *set)
{
    char buffer[32];

    for (int32_t number = 0; number < SYSCALL_NUMBERS; number++) {
        for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
            const struct syscall *syscall = syscall_find(abi, number);

            set->has[abi][number] = syscall && matches(matcher, syscall->name, syscall);
        }
        if (machine) {
            const char *name = syscall_name(ABI_OTHER, number, machine, buffer);

            set->has[ABI_OTHER][number] = matches(matcher, name, find_by_name(name));
        }
    }
    for (size_t subcall = 0; subcall < SUBCALLS; subcall++)
        set->has_subcall[subcall] = matches_subcall(matcher, subcall);
    if (matcher->class_bit || syscall_pattern_names_requests(matcher->text))
        match_requests(matcher, set);
}

/* Compiling a counted repeat copies its operand, so nested ones take memory without bound. */
static int match_regex(const char *text, const char *machine, struct syscall_set *set,
                       struct error *error)
{
    regex_t regex;
    char reason[128];
    size_t repeats = 0;

    for (const char *place = text; *place; place++)
        repeats += *place == '+' ? 1 : *place == '{' ? 2 * strspn(place + 1, "0123456789,") : 0;
    if (repeats > 6 || strchr(text, '\\') || strstr(text, "**"))
        return error_set(error, E2BIG,
                         "the expression '/%s' has too many repeats, or a backslash; "
                         "split it, or use a glob",
                         text);

    int result = regcomp(&regex, text, REG_EXTENDED | REG_NOSUB);

    if (result != 0) {
        regerror(result, &regex, reason, sizeof(reason));
        return error_set(error, EINVAL, "bad regular expression '/%s': %s", text, reason);
    }
    match_names(&(struct matcher){.text = text, .regex = &regex}, machine, set);
    regfree(&regex);
    return 0;
}

static int refuse_class(const char *text, struct error *error)
{
    error_format(error, EINVAL, "unknown syscall class '%s'; the classes are", text);
    for (const struct syscall_class *class = syscall_classes; class->name; class ++)
        error_append(error, " %%%s", class->name);
    return -EINVAL;
}

static int refuse_name(const char *text, struct error *error)
{
    struct suggestions nearest = {.wanted = text};

    if (text[0] == '/' || strpbrk(text, "*?["))
        return error_set(error, EINVAL, "no syscall matches '%s'; 'weft list' shows them", text);
    if (strchr(text, '='))
        return error_set(error, EINVAL,
                         "unknown syscall '%s'; 'weft strace' takes strace's -e NAME=SET", text);
    FOR_EACH_CALL_NUMBER(number)
        if (syscall_find(ABI_NATIVE, number) &&
            is_request(number) == syscall_pattern_names_requests(text))
            suggestions_offer(&nearest, syscall_find(ABI_NATIVE, number)->name);
    error_format(error, EINVAL, "unknown syscall '%s'", text);
    suggestions_append(&nearest, error);
    if (nearest.count == 0 || nearest.distance > 1)
        error_append(
            error,
            "%s 'weft list %s' looks among the events too, and a function is kprobe:NAME or "
            "uprobe:FILE:NAME",
            nearest.count ? "" : ";", text);
    return -EINVAL;
}

static int match_text(const char *text, const char *machine, struct syscall_set *set,
                      struct error *error)
{
    /* strace takes the older classes without their '%'. */
    bool is_class = text[0] == '%' || (syscall_class_bit(text) && !strstr(text, "stat"));
    struct matcher matcher = {text, is_class ? syscall_class_bit(text + (text[0] == '%')) : 0,
                              NULL};
    uint64_t number;

    if (text[0] == '/')
        return match_regex(text + 1, machine, set, error);
    if (is_class && !matcher.class_bit)
        return refuse_class(text, error);
    if (strcmp(text, "all") == 0 || strcmp(text, "*") == 0) {
        memset(set, true, sizeof(*set));
        return 0;
    }
    if (parse_unsigned(text, &number) && number < SYSCALL_NUMBERS) {
        set->has[ABI_NATIVE][number] = true;
        return 0;
    }
    match_names(&matcher, machine, set);
    for (enum abi abi = 0; abi < ABI_COUNT && !is_class; abi++) {
        int32_t aliased = syscall_number(abi, text);

        if (aliased >= 0 && aliased < SYSCALL_NUMBERS)
            set->has[abi][aliased] = true;
    }
    return 0;
}

int syscall_pattern_match(const char *pattern, const char *machine, struct syscall_set *set,
                          struct error *error)
{
    char text[PATTERN_LIMIT + 1];
    bool may_be_absent = pattern[0] == '?';

    *set = (struct syscall_set){0};
    if (strlen(pattern) > PATTERN_LIMIT)
        return error_set(error, E2BIG,
                         "'%.20s...' is too long for a syscall: the limit is %d bytes", pattern,
                         PATTERN_LIMIT);
    snprintf(text, sizeof(text), "%s", pattern + may_be_absent);
    typed_lower(text);

    char *width = strrchr(text, '@');
    bool only_32 = width && strcmp(width, "@32") == 0;
    bool only_64 = width && strcmp(width, "@64") == 0;
    bool only_x32 = width && strcmp(width, "@x32") == 0;
    uint64_t number;

    if (only_32 || only_64 || only_x32)
        *width = '\0';
    if (match_text(text, machine, set, error) < 0)
        return error_result(error);
    if (only_32 && parse_unsigned(text, &number) && number < SYSCALL_NUMBERS)
        set->has[ABI_I386][number] = true;
    /* x32 has no table: its calls are among the numbers past every described one. */
    if (only_x32 && memchr(set, true, sizeof(*set))) {
        *set = (struct syscall_set){0};
        set->has[ABI_X86_64][SYSCALL_NUMBERS] = true;
    }
    for (enum abi abi = 0; abi < ABI_COUNT; abi++)
        if (abi == ABI_I386 ? only_64 : only_32)
            memset(set->has[abi], false, sizeof(set->has[abi]));
    if (only_64)
        memset(set->has_subcall, false, sizeof(set->has_subcall));
    if (only_64 && machine && abi_of_machine(machine) == ABI_AARCH64)
        memset(set->has[ABI_OTHER], false, sizeof(set->has[ABI_OTHER]));
    if (may_be_absent || strcmp(text, "none") == 0 || memchr(set, true, sizeof(*set)))
        return 0;
    return refuse_name(text, error);
}
