/* Reads arbitrary text as kallsyms, as a perf-PID.map and as a mangled name. */
#include <stdlib.h>

#include "base/alloc.h"
#include "debuginfo/demangle.h"
#include "debuginfo/kallsyms.h"
#include "debuginfo/resolver/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    uint64_t address = strtoull(text, NULL, 16);
    struct kallsyms *table = kallsyms_parse(xstrdup(text), text);
    struct perf_map map = {0};

    perf_map_parse(&map, (const char *)data, size);

    const struct jit_symbol *compiled = perf_map_at(&map, address);
    const struct kallsym *symbol = kallsyms_at(table, address);

    if ((compiled && address - compiled->address >= compiled->size) ||
        (symbol && symbol->address > address))
        abort();
    free(demangle(text, size % 2));
    perf_map_free(&map);
    kallsyms_free(table);
    free(text);
    return 0;
}
