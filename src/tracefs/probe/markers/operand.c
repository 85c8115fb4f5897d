/* A marker's operands are in the assembler's syntax. */
#include <stdlib.h>

#include "base/parse.h"
#include "tracefs/probe/arguments.h"

/* A sum of numbers and at most one symbol: "-8", "table+16", "16+table". */
static struct fetch parse_displacement(struct probe_site *site, const char *text)
{
    struct fetch fetch = {.base = FETCH_CONSTANT};

    while (*text) {
        bool negative = *text == '-';
        const char *start = text + (*text == '-' || *text == '+');
        const char *term = arena_copy(site->arena, start, strcspn(start, "+-"));
        const struct target_symbol *symbol;
        uint64_t number;

        text = start + strlen(term);
        if (!parse_unsigned(term, &number)) {
            symbol = target_symbol_named(site->target, term);
            if (!symbol || negative || fetch.base == FETCH_FILE ||
                !target_symbol_is_unique(site->target, symbol))
                return (struct fetch){0};
            number = symbol->address;
            fetch.base = FETCH_FILE;
        }
        fetch.offset += negative ? -number : number;
    }
    return fetch;
}

static struct fetch parse_operand(struct probe_site *site, char *text)
{
    unsigned machine = site->target->machine;
    const char *displacement = "", *base = text + (*text == '%');
    bool in_memory = *text != '%';

    if (machine == EM_AARCH64 && *text == '[') {
        text++;
        base = strsep(&text, ",]");
        displacement = text ? strsep(&text, "]") : "";
        displacement += strspn(displacement, " #");
    } else if (*text == '$' || (machine == EM_AARCH64 && strchr("-0123456789", *text))) {
        return parse_displacement(site, text + (*text == '$'));
    } else if (machine == EM_AARCH64) {
        in_memory = false;
    } else if (in_memory) {
        displacement = strsep(&text, "(");
        base = text ? strsep(&text, ")") : "%rip";
        base += *base == '%';
    }

    struct fetch fetch = parse_displacement(site, displacement);

    fetch.in_memory = in_memory;
    if (strcmp(base, "rip") == 0 && fetch.base == FETCH_FILE)
        return fetch;
    fetch.text = register_from_assembler(machine, base, site->arena);
    fetch.base = fetch.text && fetch.base == FETCH_CONSTANT ? FETCH_TEXT : FETCH_NOTHING;
    return fetch;
}

const char *marker_operand_fetch(struct probe_site *site, const char *operand, const char **type)
{
    char *end;
    long size = strtol(operand, &end, 10);
    bool floating = *end == 'f';

    end += floating;
    if (*end != '@' || size < -8 || size > 8 || !size || (labs(size) & (labs(size) - 1)))
        return NULL;
    *type = probe_printf(site->arena, "%c%ld",
                         floating   ? 'x'
                         : size < 0 ? 's'
                                    : 'u',
                         labs(size) * 8);

    struct fetch fetch = parse_operand(site, probe_strdup(site->arena, end + 1));

    return fetch_format(site, &fetch);
}
