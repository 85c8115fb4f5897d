/* Any text is a filter or an error, and a filter's plans agree with the filter. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/map.h"
#include "support/filtered.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *filter = xstrndup(size ? (const char *)data : "", size);
    struct filtered *filtered = filtered_new("write,openat", filter, (struct filter_options){0});

    for (unsigned i = 0; i < 12 && filtered->filter; i++) {
        uint64_t bits = hash_bytes(data, size, i);
        struct made_call call = {i % ABI_COUNT,
                                 i % 2 ? "write" : "openat",
                                 {bits % 4, bits >> 32, bits >> 56, bits >> 48},
                                 (int64_t)(bits >> 8 & 7) - 4};

        if (!plans_agree(filtered, &call))
            abort();
    }
    filtered_free(filtered);
    free(filter);
    return 0;
}
