/* Tells which runtime a file holds. */
#include "base/alloc.h"
#include "debuginfo/runtime/runtime.h"

const struct runtime *const runtimes[] = {&go_runtime, &python_runtime, &node_runtime, &jvm_runtime,
                                          NULL};

uint64_t exported_address(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section =
        elf_file_section(file, ".dynsym", &header) ?: elf_file_section(file, ".symtab", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *found = symbol.st_shndx == SHN_UNDEF
                                ? NULL
                                : elf_strptr(file->elf, header.sh_link, symbol.st_name);

        if (found && strcmp(found, name) == 0)
            return symbol.st_value;
    }
    return 0;
}

bool read_at_address(const struct elf_file *file, uint64_t address, void *bytes, size_t length)
{
    uint64_t offset;

    return elf_file_offset_of(file, address, &offset) &&
           elf_file_read(file, offset, bytes, length) == length;
}

struct file_runtime runtime_open(const struct elf_file *file, size_t *weight)
{
    for (const struct runtime *const *type = runtimes; *type; type++) {
        if ((*type)->mark && !exported_address(file, (*type)->mark))
            continue;

        void *tables = (*type)->open ? (*type)->open(file, weight) : NULL;

        if (tables || (*type)->mark)
            return (struct file_runtime){*type, tables};
    }
    return (struct file_runtime){0};
}

void runtime_close(struct file_runtime *runtime)
{
    if (runtime->tables)
        runtime->type->close(runtime->tables);
    *runtime = (struct file_runtime){0};
}

void interpreted_stack_free(struct interpreted_stack *stack)
{
    text_free(&stack->frames);
    for (size_t i = 0; i < ARRAY_SIZE(stack->names); i++)
        text_free(&stack->names[i]);
    free(stack->groups);
}

void runtime_list_functions(const struct elf_file *file,
                            void (*take)(void *context, const struct runtime_function *function),
                            void *context)
{
    SCOPED(runtime_close) struct file_runtime runtime = runtime_open(file, &(size_t){0});

    if (runtime.type && runtime.type->list_functions)
        runtime.type->list_functions(runtime.tables, take, context);
}

void runtime_list_jit_variables(struct name_list *variables)
{
    for (const struct runtime *const *type = runtimes; *type; type++) {
        const char *name = (*type)->variable, *own = name ? getenv(name) : NULL;

        if (name)
            *ARRAY_PUSH(variables->names, variables->count) =
                xasprintf("%s=%s%s%s", name, (*type)->flags, own ? " " : "", own ?: "");
    }
}
