/* What a weft that is linked statically has in place of the system's shared libraries. */
#include <nss.h>
#include <stddef.h>

#include "base/host.h"

void *__wrap_dlopen(const char *file, int mode);

/* A library of the system's would bring a second C library with it. */
void *__wrap_dlopen(const char *file __attribute__((unused)), int mode __attribute__((unused)))
{
    return NULL;
}

/* Every other source of names is such a library. */
__attribute__((constructor)) static void read_names_only_from_files(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}

__asm__(".section .rodata\n"
        ".global static_notices\n"
        "static_notices: .incbin \"NOTICES\"\n"
        ".byte 0\n"
        ".previous");
