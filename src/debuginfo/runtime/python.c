/* CPython: turns the objects in a CHUNK_PYTHON_STACK into functions, files and lines. */
#include "base/affix.h"
#include "base/alloc.h"
#include "debuginfo/python_stack.h"
#include "debuginfo/runtime/runtime.h"
#include "record/frames.h"

/* From each version's headers, in the order of struct python_layout. */
const struct python_layout_list python_layouts = {{
    {11, 152, 56, 8, 16, 32, 48, 69, 72, 168, 184, 48, 72},
    {12, 136, 56, 0, 8, 0, 8, 70, 68, 176, 192, 40, 56},
    {13, 152, 72, 0, 0, 0, 8, 70, 68, 184, 200, 40, 56},
    {14, 152, 72, 0, 0, 0, 8, 74, 68, 192, 208, 40, 56},
    {15, 176, 72, 0, 0, 0, 8, 74, 68, 192, 208, 40, 56},
}};

enum {
    RELEASE_CANDIDATE = 0xc, /* layouts change until then */
    CODE_UNIT = 2,
};

/* The kinds of entry in a line table that move the line, or have none. */
enum {
    LOCATION_ONE_LINE = 10, /* and the next two: the line moves by 0, 1 or 2 */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG,
    LOCATION_NONE,
};

struct python_build {
    uint32_t version; /* as PY_VERSION_HEX; 0 before 3.11 */
    bool is_free_threaded;
    uint64_t code_type;
    const struct python_layout *layout; /* NULL if the build is not known */
};

struct object {
    const uint8_t *bytes;
    size_t size;
};

static void *open_build(const struct elf_file *file, UNUSED size_t *weight)
{
    struct python_build build = {.is_free_threaded = exported_address(file, "_Py_DecRefShared"),
                                 .code_type = exported_address(file, "PyCode_Type")};
    uint64_t version = exported_address(file, "Py_Version");

    if (!version || !read_at_address(file, version, &build.version, sizeof(build.version)))
        build.version = 0;
    for (size_t i = 0; i < PYTHON_LAYOUTS; i++)
        if (build.version >> 16 == (3U << 8 | python_layouts.items[i].minor) &&
            (build.version & UINT16_MAX) >> 4 >= RELEASE_CANDIDATE && !build.is_free_threaded &&
            file->header.e_ident[EI_CLASS] == ELFCLASS64)
            build.layout = &python_layouts.items[i];
    return xmemdup(&build, sizeof(build));
}

static bool is_loop(const char *symbol)
{
    return starts_with(symbol, "_PyEval_EvalFrameDefault") || starts_with(symbol, "_TAIL_CALL_") ||
           strcmp(symbol, "PyEval_EvalFrameEx") == 0;
}

static void explain_absence(void *tables)
{
    const struct python_build *build = tables;
    SCOPED(text_free) struct text name = {0};

    if (build->layout) {
        notice("some stacks lack their Python frames: those are read at syscalls, signals and "
               "gaps, by the bpf and ptrace backends");
        return;
    }
    if (build->version)
        text_printf(&name, "this build of Python %u.%u", build->version >> 24,
                    build->version >> 16 & UINT8_MAX);
    notice("%s has only native frames: weft knows the 64-bit releases of CPython 3.%u to 3.%u that "
           "have the GIL",
           name.length ? text_string(&name) : "a Python before 3.11", python_layouts.items[0].minor,
           python_layouts.items[PYTHON_LAYOUTS - 1].minor);
}

/* As UTF-8. Python keeps a path's undecodable bytes as the surrogates from U+DC80. */
static void add_character(struct text *text, uint32_t point)
{
    unsigned tail = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;

    if (point < 0x80 || point >> 7 == 0xdc80 >> 7) {
        text_add_char(text, (char)point);
        return;
    }
    text_add_char(text, (char)(0xff80U >> tail | point >> 6 * tail));
    while (tail--)
        text_add_char(text, (char)(0x80 | (point >> 6 * tail & 0x3f)));
}

static void read_str(const struct python_layout *layout, struct object str, struct text *text)
{
    uint32_t start, width;

    text->length = 0;
    if (str.size < PYTHON_STR_HEAD ||
        !python_str_shape(layout, str.bytes[PYTHON_STR_STATE], &start, &width) ||
        start > str.size || !width || width > sizeof(uint32_t))
        return;
    if (start == layout->ascii_text) {
        text_add_bytes(text, str.bytes + start, str.size - start);
        return;
    }
    for (size_t at = start; at + width <= str.size; at += width) {
        uint32_t point = 0;

        memcpy(&point, str.bytes + at, width);
        add_character(text, point);
    }
}

/* Six bits a byte, lowest first, and the sign in the lowest bit of all. */
static uint32_t read_line_change(const uint8_t *at, const uint8_t *end)
{
    uint32_t value = 0;

    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (*at & 0x3fU) << shift;
        if (!(*at++ & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set. Gives 0 if the table does not tell. */
static uint32_t find_line(struct object table, const struct python_entry *frame)
{
    uint32_t line = (uint32_t)frame->first_line, reached = 0;

    for (size_t at = PYTHON_BYTES_DATA; at < table.size; at++) {
        unsigned head = table.bytes[at], kind = head >> 3 & 15;

        if (!(head & 0x80))
            continue;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += read_line_change(table.bytes + at + 1, table.bytes + table.size);
        else if (kind >= LOCATION_ONE_LINE && kind < LOCATION_NO_COLUMNS)
            line += kind - LOCATION_ONE_LINE;
        reached += ((head & 7) + 1) * CODE_UNIT;
        if (reached > frame->offset)
            return kind == LOCATION_NONE || line > INT32_MAX ? 0 : line;
    }
    return 0;
}

/* Takes an object off the front of `rest`. Returns false if it is the one that came before. */
static bool take_object(struct object *rest, size_t size, struct object *object)
{
    if (size == PYTHON_SAME)
        return false;
    *object = (struct object){rest->bytes, MIN(size, rest->size)};
    size = MIN(ALIGN8(size), rest->size);
    *rest = (struct object){rest->bytes + size, rest->size - size};
    return true;
}

static void end_group(struct interpreted_stack *stack, uint64_t stack_address)
{
    *ARRAY_PUSH(stack->groups, stack->group_count) =
        (struct frame_group){stack->frames.length, stack_address};
}

static bool read_stack(void *tables, uint64_t bias, const struct chunk *chunk,
                       struct interpreted_stack *stack)
{
    const struct python_build *build = tables;
    struct object rest = {chunk_data(chunk), chunk->length}, object = {0}, table = {0};
    struct text *name = &stack->names[0], *file = &stack->names[1];
    struct python_entry entry = {.is_boundary = true};
    uint64_t head[2];

    take_object(&rest, sizeof(head), &object);
    if (!build->layout || object.size < sizeof(head))
        return false;
    memcpy(head, object.bytes, sizeof(head));
    if (head[0] != build->code_type + bias || head[1] != build->layout->minor)
        return false;
    name->length = file->length = 0;
    while (rest.size >= sizeof(entry)) {
        take_object(&rest, sizeof(entry), &object);
        memcpy(&entry, object.bytes, sizeof(entry));
        if (entry.is_boundary) {
            end_group(stack, entry.address);
            continue;
        }
        if (take_object(&rest, entry.name_size, &object))
            read_str(build->layout, object, name);
        if (take_object(&rest, entry.file_size, &object))
            read_str(build->layout, object, file);
        take_object(&rest, entry.table_size, &table);
        frame_pack(&stack->frames, &(struct frame){.address = entry.address,
                                                   .symbol_offset = entry.offset,
                                                   .dso_address = entry.address,
                                                   .file_offset = entry.address,
                                                   .symbol = text_string(name),
                                                   .dso = "[python]",
                                                   .file = text_string(file),
                                                   .line = find_line(table, &entry),
                                                   .flags = FRAME_INTERPRETED});
    }
    if (!entry.is_boundary)
        end_group(stack, 0);
    stack->is_cut = chunk->status != CHUNK_COMPLETE;
    return true;
}

/*
 * With -X perf, each function is entered through a trampoline. The first kind, of 11 bytes or 15
 * with endbr64, takes a word of stack and sets no frame pointer.
 */
static bool jit_rule(const char *symbol, uint64_t size, const struct unwind_arch *arch,
                     struct unwind_rule *rule)
{
    if (arch->elf_machine != EM_X86_64 || !starts_with(symbol, "py::") ||
        (size != 11 && size != 15))
        return false;
    *rule =
        (struct unwind_rule){.kind = RULE_CALL, .cfa = {.base = arch->stack_pointer, .offset = 16}};
    rule_add(rule, (struct recovery){SLOT_IP, SLOT_CFA, RECOVER_LOAD, -8});
    return true;
}

const struct runtime python_runtime = {
    .name = "Python",
    .mark = "PyEval_EvalCode",
    .open = open_build,
    .close = free,
    .chunk_kind = CHUNK_PYTHON_STACK,
    .is_loop = is_loop,
    .read_stack = read_stack,
    .explain_absence = explain_absence,
    .jit_rule = jit_rule,
};
