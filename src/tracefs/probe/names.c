#include "tracefs/probe/names.h"

#include <ctype.h>
#include <dwarf.h>
#include <fnmatch.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/text.h"
#include "debuginfo/demangle.h"
#include "tracefs/probe/units.h"

bool name_is_glob(const char *wanted)
{
    const char *mark = wanted + strcspn(wanted, "*?[(");

    return *mark && *mark != '(' && !memmem(wanted, (size_t)(mark - wanted), "operator", 8);
}

size_t name_base_length(const char *symbol)
{
    static const char *const marks[] = {".isra.", ".constprop.", ".part.",      ".cold",
                                        ".llvm.", ".lto_priv.",  ".localalias", ".__uniq."};

    for (const char *dot = symbol; (dot = strchr(dot, '.')); dot++)
        for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
            if (starts_with(dot, marks[i]))
                return (size_t)(dot - symbol);
    return strlen(symbol);
}

const char *name_demangled(struct arena *arena, const char *symbol)
{
    AUTO_FREE char *readable = demangle(symbol, false);
    return readable ? probe_strdup(arena, readable) : symbol;
}

const char *name_last_part(const char *name, size_t *length)
{
    const char *start = name;
    int depth = 0;

    for (const char *at = name; *at; at++) {
        if (at == start && starts_with(at, "operator") && ispunct((uint8_t)at[8]) && at[8] != '_') {
            *length = 9 + strcspn(at + 9, "(");
            return at;
        }
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (!depth && at[0] == ':' && at[1] == ':')
            start = ++at + 1;
    }
    *length = strstr(start, ".(") ? strlen(start) : strcspn(start, "<(");
    return start;
}

/* The name without spaces and ABI tags, and without template arguments unless `templates`. */
static char *simplify(const char *name, bool templates)
{
    struct text simple = {0};
    const char *sign = strstr(name, "operator");
    int depth = 0;

    for (const char *at = name; *at; at++) {
        bool nests = !templates && !(sign && at >= sign);

        if (starts_with(at, "[abi:") && strchr(at, ']'))
            at = strchr(at, ']');
        else if (nests && (*at == '<' || *at == '>'))
            depth += *at == '<' ? 1 : -1;
        else if (*at != ' ' && depth <= 0)
            text_add_char(&simple, *at);
    }
    return text_take(&simple);
}

/* Outer namespaces may be left out, and so may a method's "const". */
static bool matches_qualified(const char *wanted, const char *name)
{
    AUTO_FREE char *plain = simplify(wanted, true);
    AUTO_FREE char *simple = simplify(name, strchr(wanted, '<') != NULL);
    char *qualifier = strstr(simple, ")const");
    bool glob = name_is_glob(wanted), found = false;

    if (qualifier && !qualifier[6] && !strstr(plain, ")const"))
        qualifier[1] = '\0';
    for (const char *at = simple; at && !found; at = strstr(at, "::")) {
        at += *at == ':' && at[1] ? 2 : 0;
        found = glob ? fnmatch(plain, at, 0) == 0 : strcmp(plain, at) == 0;
    }
    return found;
}

static bool matches_mangled(const char *wanted, const char *symbol)
{
    size_t length;
    const char *last = name_last_part(wanted, &length);

    if (!name_is_glob(wanted) && *last != '~' && !starts_with(last, "operator") &&
        !memmem(symbol, strlen(symbol), last, length))
        return false;

    AUTO_FREE char *readable = demangle(symbol, last[length] && strchr(last + length, '('));
    /* A template's parameters come with its result's type, which ends at a space. */
    const char *space = readable ? memchr(readable, ' ', strcspn(readable, "<(")) : NULL;
    return readable && (matches_qualified(wanted, readable) ||
                        (space && strchr(readable, '<') && matches_qualified(wanted, space)));
}

bool name_matches_symbol(const char *wanted, const char *symbol)
{
    bool mangled = symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');

    if (*wanted != *symbol && !mangled && !strchr("*?[", *wanted))
        return false;
    if (strcmp(wanted, symbol) == 0)
        return true;

    size_t length = name_base_length(symbol);

    if (strstr(symbol + length, ".cold") || starts_with(symbol, "__pfx_"))
        return false;

    AUTO_FREE char *base = xstrndup(symbol, length);
    bool found = name_is_glob(wanted) ? fnmatch(wanted, base, 0) == 0 : strcmp(wanted, base) == 0;

    found = found || (mangled && matches_mangled(wanted, base));
    return found;
}

/* For a function without a mangled name: the names of the scopes around its declaration. */
static bool matches_scopes(const char *wanted, Dwarf_Die die)
{
    SCOPED(text_free) struct text name = {0};
    AUTO_FREE Dwarf_Die *scopes = NULL;

    for (int depth = 0; depth < DEEPEST_NESTING; depth++)
        if (!die_reference(&die, DW_AT_abstract_origin, &die) &&
            !die_reference(&die, DW_AT_specification, &die))
            break;
    for (int i = dwarf_getscopes_die(&die, &scopes) - 2; i >= 0; i--)
        if (dwarf_diename(&scopes[i]))
            text_printf(&name, "%s%s", dwarf_diename(&scopes[i]), i ? "::" : "");

    return matches_qualified(wanted, text_string(&name));
}

bool name_matches_die(const char *wanted, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    bool glob = name_is_glob(wanted);
    Dwarf_Attribute attribute;
    size_t length;

    if (!name)
        return false;
    if (glob ? fnmatch(wanted, name, 0) == 0 : strcmp(wanted, name) == 0)
        return true;

    const char *last = name_last_part(wanted, &length);

    if (glob ? last == wanted
             : strncmp(last, name, length) != 0 || (name[length] && name[length] != '<'))
        return false;

    const char *mangled =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

    return mangled ? matches_mangled(wanted, mangled) : matches_scopes(wanted, *die);
}
