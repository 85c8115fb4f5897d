/*
 * A language's runtime knows frames that ELF and DWARF do not: from tables of its own, from an
 * interpreter's stack, or from a JIT compiler. Each has a file here, and a line in registry.c.
 */
#pragma once

#include "debuginfo/dso/scopes.h"
#include "debuginfo/rule/rule.h"
#include "debuginfo/runtime.h"

/* What an interpreter's chunk holds, innermost first. Zeroed is empty. */
struct interpreted_stack {
    struct text frames; /* packed */
    /* Each is the frames that one call of the interpreter's loop is running. */
    struct frame_group {
        size_t end;             /* in `frames` */
        uint64_t stack_address; /* in the native frame of that call; or 0 if unknown */
    } * groups;
    size_t group_count;
    bool is_cut;
    struct text names[2]; /* for the runtime's use */
};

void interpreted_stack_free(struct interpreted_stack *stack);

/* All but the first two members may be zero. `tables` is what open() gave. */
struct runtime {
    const char *name;
    const char *mark; /* a symbol that only its file exports; if NULL, open() tells */

    /* Adds the bytes that it keeps to `*weight`. The file outlives the tables. */
    void *(*open)(const struct elf_file *file, size_t *weight);
    void (*close)(void *tables);

    /* For compiled code. The first three give false or 0 for an address that is not its own. */
    bool (*function_at)(void *tables, uint64_t address, struct runtime_function *function);
    size_t (*scopes_at)(void *tables, uint64_t address, bool with_lines,
                        struct scope_line scopes[MAX_SCOPES]);
    bool (*rule_at)(void *tables, uint64_t address, struct unwind_rule *rule);
    void (*list_functions)(void *tables, void (*take)(void *, const struct runtime_function *),
                           void *context);

    /* For an interpreter. The data of its chunk starts with an address in its file's data. */
    uint8_t chunk_kind;
    bool (*is_loop)(const char *symbol);
    /* Fails if the chunk is not from the build in this file, which is loaded `bias` higher. */
    bool (*read_stack)(void *tables, uint64_t bias, const struct chunk *chunk,
                       struct interpreted_stack *stack);
    /* Says why a stack goes through its loop, and has none of its frames; else `advice` does. */
    void (*explain_absence)(void *tables);

    /* For code that it makes, by the name in /tmp/perf-PID.map. */
    bool (*jit_rule)(const char *symbol, uint64_t size, const struct unwind_arch *arch,
                     struct unwind_rule *rule);
    const char *variable, *flags; /* of the environment: with these, it writes that map */
    const char *advice;           /* on how to get names without --jit-names */
    /* Has a process with those flags write the whole map anew. `root` may be AT_FDCWD. */
    bool (*ask_for_map)(int root, uint32_t inner_pid, uint32_t pid);
};

extern const struct runtime go_runtime, python_runtime, node_runtime, jvm_runtime;
/* Ends with NULL. */
extern const struct runtime *const runtimes[];

/* The runtime in one file. Zeroed is none. */
struct file_runtime {
    const struct runtime *type;
    void *tables;
};

struct file_runtime runtime_open(const struct elf_file *file, size_t *weight);
void runtime_close(struct file_runtime *runtime);

/* The address of a symbol that the file exports, or 0. */
uint64_t exported_address(const struct elf_file *file, const char *name);
/* Copies what the file has at an address. False if it does not have all of it. */
bool read_at_address(const struct elf_file *file, uint64_t address, void *bytes, size_t length);
