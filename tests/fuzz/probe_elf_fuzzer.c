/* Resolves probes in an arbitrary file. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "tracefs/probe/reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

const char *__lsan_default_suppressions(void);

/* With some damaged headers, elf_end() does not free the sections that libelf has read. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so\n";
}

static void ask(struct target *target)
{
    static const char *const probes[] = {"f $vars n->p->s n->e g.a", "i v", "s.c:4 l", "f+3",
                                         "f%return $retval",         "%p:m"};
    const struct resolve_options options = {.max_probes = DEFAULT_MAX_PROBES, .by_type = true};
    const struct variables_options shown = {.externs = true, .ranges = true};
    const struct type_report_options packed = {.pack = true, .statics = true};
    struct probe_definitions list = {0};
    struct text out = {0};
    struct error error;

    for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
        probe_resolve(target, probes[i], &options, &list, &error);
    probe_resolve_methods(target, "n", &options, &list, &error);
    report_variables(&out, target, "f", &options, &shown, &error);
    report_functions(&out, target, "* | %*", true, &error);
    report_layout(&out, target, "n", &(struct type_report_options){0}, &error);
    report_layout(&out, target, "n", &packed, &error);
    report_layout(&out, target, NULL, &packed, &error);
    report_globals(&out, target, &packed, &error);
    report_diff(&out, target, target, NULL, &packed, &error);
    if (out.length && memchr(out.data, '\033', out.length))
        abort();
    text_free(&out);
    probe_definitions_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    struct error error;
    char path[32];

    unsetenv("DEBUGINFOD_URLS");
    file_write_all(fd, data, size);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

    struct target *target = target_open(&(struct target_options){.binary = path}, &error);

    if (target)
        ask(target);
    target_close(target);
    close(fd);
    return 0;
}
