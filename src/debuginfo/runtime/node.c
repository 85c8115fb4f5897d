/* Node names its JavaScript functions only if it was started with flags for that. */
#include "debuginfo/runtime/runtime.h"

#define FLAGS "--perf-basic-prof-only-functions --interpreted-frames-native-stack"

static bool is_loop(const char *symbol)
{
    return strcmp(symbol, "Builtins_InterpreterEntryTrampoline") == 0;
}

const struct runtime node_runtime = {
    .name = "Node",
    .mark = "node_module_register",
    .is_loop = is_loop,
    .variable = "NODE_OPTIONS",
    .flags = FLAGS,
    .advice = "start it with " FLAGS,
};
