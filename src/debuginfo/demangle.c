#include "debuginfo/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

/* This header declares its own xmalloc() and the like, and cannot meet base/alloc.h. */
#define HAVE_DECL_BASENAME 1
#include <demangle.h>

enum {
    LONGEST_NAME = 8192
};

struct demangler {
    jmp_buf too_long;
    size_t length;
    char text[LONGEST_NAME];
};

/* Back-references let a short name expand exponentially, and libiberty has no way to be stopped. */
static void add_piece(const char *piece, size_t length, void *context)
{
    struct demangler *demangler = context;

    if (length > LONGEST_NAME - demangler->length)
        longjmp(demangler->too_long, 1);
    if (length) /* an empty piece is NULL */
        memcpy(demangler->text + demangler->length, piece, length);
    demangler->length += length;
}

/* libiberty counts through the lifetimes of a Rust binder, also where it prints nothing. */
static bool has_huge_binder(const char *name)
{
    for (const char *binder = name; (binder = strchr(binder + 1, 'G'));) {
        size_t digits = 0;

        while (isalnum((unsigned char)binder[1 + digits]))
            digits++;
        if (strchr("DF", binder[-1]) && digits > 2 && binder[1 + digits] == '_')
            return true;
    }
    return false;
}

static bool run_demangler(struct demangler *demangler, const char *name, int options)
{
    if (setjmp(demangler->too_long))
        return false;
    /* Rust's older scheme is valid C++ too, so it goes first. */
    demangler->length = 0;
    if (rust_demangle_callback(name, options, add_piece, demangler))
        return true;
    demangler->length = 0;
    return cplus_demangle_v3_callback(name, options, add_piece, demangler);
}

char *demangle(const char *name, bool parameters)
{
    struct demangler demangler;

    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || strlen(name) > LONGEST_NAME ||
        (name[1] == 'R' && has_huge_binder(name)) ||
        !run_demangler(&demangler, name, parameters ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS))
        return NULL;
    return strndup(demangler.text, demangler.length);
}
