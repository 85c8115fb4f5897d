/* Go: functions, inlined calls, lines and frame sizes from the runtime's own tables. */
#include "base/alloc.h"
#include "debuginfo/runtime/go_table.h"
#include "debuginfo/runtime/runtime.h"

/* Offsets in the runtime's _func. From its flags on, they are 4 less before Go 1.20. */
enum {
    FUNC_NAME = 4,
    FUNC_FRAME_SIZES = 16,
    FUNC_FILES = 20,
    FUNC_LINES = 24,
    FUNC_TABLE_COUNT = 28,
    FUNC_UNIT = 32,
    FUNC_FLAGS = 40, /* a word: an id, the flags, padding, and the count of data offsets */
    FUNC_TABLES = 44,
};

enum {
    FLAG_OUTERMOST = 1 << 8,
    FLAG_WRITES_SP = 2 << 8,
    TABLE_OF_INLINE_INDEXES = 2,
    DATA_OF_INLINE_TREE = 3,
    MAX_TABLE_STEPS = 1 << 20,
    CHECKED_TREES = 16,
    X86_64_R12 = 12,
};

struct go_tables {
    struct go_table table;
    uint64_t data_base; /* or 0 if inline trees cannot be found */
};

struct function {
    const struct go_table *table;
    uint64_t record; /* in the table's `functions` */
    uint64_t address, size;
};

struct inlined_call {
    uint32_t name;
    uint32_t parent_offset; /* of an instruction whose line is that of the call */
};

static struct function function_of_index(const struct go_table *table, uint64_t index)
{
    uint32_t entry = go_part_word(table->functions, index * 8);

    return (struct function){table, go_part_word(table->functions, index * 8 + 4),
                             table->text + entry,
                             go_part_word(table->functions, index * 8 + 8) - entry};
}

static bool find_function(const struct go_table *table, uint64_t address, struct function *function)
{
    uint64_t low = 0;

    for (uint64_t high = table->function_count; high - low > 1;) {
        uint64_t middle = (low + high) / 2;

        if (function_of_index(table, middle).address <= address)
            low = middle;
        else
            high = middle;
    }
    *function = function_of_index(table, low);
    return address - function->address < function->size;
}

static uint32_t field(const struct function *function, uint64_t offset)
{
    if (offset >= FUNC_FLAGS && function->table->is_before_1_20)
        offset -= 4;
    return go_part_word(function->table->functions, function->record + offset);
}

static const char *string_at(struct go_part part, uint32_t offset)
{
    return offset < part.size ? (const char *)part.bytes + offset : "";
}

static const char *name_of(const struct function *function)
{
    return string_at(function->table->names, field(function, FUNC_NAME));
}

static uint32_t read_varint(struct go_part part, uint64_t *at)
{
    uint32_t value = 0;

    for (unsigned shift = 0; *at < part.size && shift < 32; shift += 7) {
        value |= (part.bytes[*at] & 0x7fU) << shift;
        if (!(part.bytes[(*at)++] & 0x80))
            break;
    }
    return value;
}

/*
 * A table is pairs: a change of the value, and for how much code that holds. This gives the value
 * at an offset in the function, or -1.
 */
static int32_t value_at(const struct function *function, uint64_t at, uint64_t offset)
{
    const struct go_table *table = function->table;
    uint32_t value = UINT32_MAX;
    uint64_t reached = 0;

    for (size_t step = 0; at && step < MAX_TABLE_STEPS; step++) {
        uint32_t change = read_varint(table->values, &at);

        if (!change && step)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        reached += (uint64_t)read_varint(table->values, &at) * table->quantum;
        if (offset < reached)
            return (int32_t)value;
    }
    return -1;
}

static const char *file_at(const struct function *function, uint64_t offset)
{
    const struct go_table *table = function->table;
    int32_t index = value_at(function, field(function, FUNC_FILES), offset);
    uint64_t place = ((uint64_t)field(function, FUNC_UNIT) + (uint32_t)index) * 4;

    return index < 0 ? "" : string_at(table->files, go_part_word(table->units, place));
}

/* All ones if nothing was inlined. */
static uint32_t inline_tree_of(const struct function *function)
{
    uint64_t tables = field(function, FUNC_TABLE_COUNT);

    if (tables <= TABLE_OF_INLINE_INDEXES ||
        field(function, FUNC_FLAGS) >> 24 <= DATA_OF_INLINE_TREE)
        return UINT32_MAX;
    return field(function, FUNC_TABLES + (tables + DATA_OF_INLINE_TREE) * 4);
}

static bool read_inlined_call(const struct function *function, uint64_t data_base, uint32_t index,
                              struct inlined_call *call)
{
    const struct go_table *table = function->table;
    uint64_t place = table->is_before_1_20 ? index * UINT64_C(20) + 12 : index * UINT64_C(16) + 4;

    return read_at_address(table->file, data_base + inline_tree_of(function) + place, call,
                           sizeof(*call)) &&
           call->parent_offset < function->size && call->name < table->names.size &&
           (!call->name || !table->names.bytes[call->name - 1]);
}

/* The right base makes the first call of each tree lie in its function, and start at a name. */
static bool is_data_base(const struct go_table *table, uint64_t base)
{
    struct inlined_call call;
    size_t checked = 0, named = 0;

    for (uint64_t i = 0; i < table->function_count && checked < CHECKED_TREES; i++) {
        struct function function = function_of_index(table, i);

        if (inline_tree_of(&function) == UINT32_MAX)
            continue;
        if (!read_inlined_call(&function, base, 0, &call))
            return false;
        checked++;
        named += call.name != 0;
    }
    return named > checked / 2;
}

static void *open_tables(const struct elf_file *file, size_t *weight)
{
    struct go_tables tables = {0};

    if (!go_table_read(&tables.table, file))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(tables.table.data_bases) && !tables.data_base; i++)
        if (is_data_base(&tables.table, tables.table.data_bases[i]))
            tables.data_base = tables.table.data_bases[i];
    *weight += tables.table.size;
    return xmemdup(&tables, sizeof(tables));
}

static void close_tables(void *memory)
{
    AUTO_FREE struct go_tables *tables = memory;

    free(tables->table.bytes);
}

/* Sets `*offset` to the address's in the function. The padding after a function is not its own. */
static bool find_own_function(const struct go_tables *tables, uint64_t address,
                              struct function *function, uint64_t *offset)
{
    /* Under a callback from C, older versions make up a return to this function's first byte. */
    if (find_function(&tables->table, address + 1, function) && function->address == address + 1 &&
        strcmp(name_of(function), "runtime.systemstack_switch") == 0)
        address++;
    if (!find_function(&tables->table, address, function))
        return false;
    *offset = address - function->address;
    return value_at(function, field(function, FUNC_LINES), *offset) >= 0;
}

static bool function_at(void *tables, uint64_t address, struct runtime_function *found)
{
    struct function function;

    if (!find_own_function(tables, address, &function, &(uint64_t){0}))
        return false;
    *found = (struct runtime_function){name_of(&function), function.address, function.size};
    return true;
}

static size_t go_scopes_at(void *memory, uint64_t address, bool with_lines,
                           struct scope_line scopes[MAX_SCOPES])
{
    const struct go_tables *tables = memory;
    struct function function;
    struct inlined_call call;
    uint64_t offset;

    if (!find_own_function(tables, address, &function, &offset))
        return 0;

    uint32_t indexes = inline_tree_of(&function) == UINT32_MAX
                           ? 0
                           : field(&function, FUNC_TABLES + TABLE_OF_INLINE_INDEXES * 4);

    for (size_t count = 0; count < MAX_SCOPES; count++) {
        int32_t index = value_at(&function, indexes, offset);
        int32_t line = with_lines ? value_at(&function, field(&function, FUNC_LINES), offset) : 0;

        scopes[count] = (struct scope_line){.function = name_of(&function),
                                            .file = line > 0 ? file_at(&function, offset) : NULL,
                                            .line = (uint32_t)MAX(line, 0)};
        if (index < 0)
            return count + 1;
        if (!tables->data_base ||
            !read_inlined_call(&function, tables->data_base, (uint32_t)index, &call))
            break;
        scopes[count].function = string_at(tables->table.names, call.name);
        offset = call.parent_offset;
    }
    return 0;
}

static void add_saved_registers(const struct unwind_arch *arch, int32_t size,
                                struct unwind_rule *rule)
{
    uint8_t stack = arch->stack_pointer, frame = arch->frame_pointer;

    if (arch->elf_machine == EM_AARCH64) {
        rule_add(rule, size ? (struct recovery){SLOT_IP, stack, RECOVER_LOAD, 0}
                            : (struct recovery){SLOT_IP, AARCH64_LINK, RECOVER_VALUE, 0});
        return;
    }
    rule->cfa.offset += arch->word_size;
    /* Around vfork, the return address is popped into a register. */
    rule_add(rule, size < 0 ? (struct recovery){SLOT_IP, X86_64_R12, RECOVER_VALUE, 0}
                            : (struct recovery){SLOT_IP, stack, RECOVER_LOAD, size});
    if (arch->elf_machine == EM_X86_64 && size > 0)
        rule_add(rule, (struct recovery){frame, stack, RECOVER_LOAD, size - 8});
}

/* For a function that sets the stack pointer by itself. */
static enum rule_kind kind_after_switch(const char *name)
{
    static const struct {
        const char *name;
        enum rule_kind kind;
    } known[] = {
        /* They leave their own stack pointer in the goroutine, as they go to the system stack. */
        {"runtime.asmcgocall", RULE_SWITCHED},
        {"runtime.systemstack", RULE_SWITCHED},
        /* They only align it, so their frame pointer serves. */
        {"runtime.callCgoMmap", RULE_SWITCHED},
        {"runtime.callCgoMunmap", RULE_SWITCHED},
        {"runtime.callCgoSigaction", RULE_SWITCHED},
        /* A callback from C has its frame on both stacks. */
        {"runtime.cgocallback", RULE_CALL},
        /* The scheduler starts here, and works for no goroutine. */
        {"runtime.mcall", RULE_OUTERMOST},
    };

    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (strcmp(name, known[i].name) == 0)
            return known[i].kind;
    return RULE_NONE;
}

static bool rule_at(void *memory, uint64_t address, struct unwind_rule *rule)
{
    const struct go_tables *tables = memory;
    const struct unwind_arch *arch = arch_of_file(tables->table.file);
    struct function function;
    uint64_t offset;

    if (!arch || !find_own_function(tables, address, &function, &offset))
        return false;

    uint32_t flags = field(&function, FUNC_FLAGS);
    int32_t size = value_at(&function, field(&function, FUNC_FRAME_SIZES), offset);

    *rule = (struct unwind_rule){.kind = flags & FLAG_OUTERMOST ? RULE_OUTERMOST : RULE_CALL};
    /* clone() switches only in the child. */
    if (rule->kind == RULE_CALL && flags & FLAG_WRITES_SP &&
        !code_is_syscall(tables->table.file, address))
        rule->kind = (uint8_t)kind_after_switch(name_of(&function));
    if (rule->kind != RULE_OUTERMOST && (size == -1 || size < -8 || size > 1 << 30))
        rule->kind = RULE_NONE;
    if (rule->kind == RULE_OUTERMOST || rule->kind == RULE_NONE)
        return true;
    rule->cfa = (struct recovery){.base = arch->stack_pointer, .offset = size};
    add_saved_registers(arch, size, rule);
    return true;
}

static bool is_generated(const struct function *function)
{
    return strcmp(file_at(function, 0), "<autogenerated>") == 0;
}

/* A wrapper between calling conventions has the name of its function, and is left out. */
static void list_functions(void *memory, void (*take)(void *, const struct runtime_function *),
                           void *context)
{
    const struct go_table *table = &((const struct go_tables *)memory)->table;
    struct map written = {0};

    for (int generated = 0; generated <= 1; generated++) {
        for (uint64_t i = 0; i < table->function_count; i++) {
            struct function function = function_of_index(table, i);
            const char *name = name_of(&function);

            if (!*name || is_generated(&function) != generated)
                continue;
            if (!map_put(&written, hash_bytes(name, strnlen(name, UINT16_MAX), 0), memory) ||
                !generated)
                take(context, &(struct runtime_function){name, function.address, function.size});
        }
    }
    map_free(&written, NULL);
}

const struct runtime go_runtime = {
    .name = "Go",
    .open = open_tables,
    .close = close_tables,
    .function_at = function_at,
    .scopes_at = go_scopes_at,
    .rule_at = rule_at,
    .list_functions = list_functions,
};
