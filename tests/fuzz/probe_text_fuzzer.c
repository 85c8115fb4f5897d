/* Reads arbitrary text as each of the things that users and notes give to `weft probe`. */
#include <stdlib.h>

#include "base/alloc.h"
#include "tracefs/probe/arguments.h"
#include "tracefs/probe/names.h"
#include "tracefs/probe/places.h"
#include "tracefs/probe/selector.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct probe_definitions list = {0};
    struct target target = {.machine = size % 2 ? EM_X86_64 : EM_AARCH64, .symbols_tried = true};
    struct probe_site site = {.target = &target, .arena = &list.arena};
    struct probe_spec spec;
    struct error error;
    const char *type;

    if (probe_spec_parse(&spec, text, &error) == 0 && spec.function) {
        name_matches_symbol(spec.function, "_ZNK3app6parser4feedIlEEiPKc.isra.0");
        if (!probe_name_is_valid(probe_name_from(&list.arena, spec.function, MAX_EVENT_NAME)))
            abort();
    }
    probe_spec_free(&spec);
    probe_spec_parse_lines(&spec, text, &error);
    probe_spec_free(&spec);
    if (probe_definitions_parse(&list, text, &error) == 0)
        free(probe_definition_format(list.items));
    name_filter_matches(text, "probe:name", &error);
    for (int i = 0; i < 2; i++) {
        struct probe_selector *selector = probe_selector_new(i ? text : "uprobe:./app:parse");

        probe_selector_fits(selector, text, "uprobe:parse");
        probe_selector_free(selector);
    }
    marker_operand_fetch(&site, text, &type);
    if (x86_instruction_length(data, size, size % 2) > size)
        abort();
    probe_definitions_free(&list);
    free(text);
    return 0;
}
