/* What --secontext and --namespace add to a line. */
#include "format/strace/printer.h"

#include "record/chunks.h"
#include "record/identity.h"

const struct chunk *strace_find_inspection(const struct strace_printer *printer,
                                           enum inspection kind, uint64_t address, size_t size)
{
    for (size_t i = 0; i < ARRAY_SIZE(printer->inspected); i++)
        if (printer->inspected[i])
            FOR_EACH_CHUNK(chunk, printer->inspected[i])
                if (chunk->kind == CHUNK_INSPECTION && chunk->argument == kind &&
                    chunk->address == address && chunk->length >= size)
                    return chunk;
    return NULL;
}

void strace_add_context(struct strace_printer *printer, const char *context, size_t length)
{
    const char *end = context + length;
    const char *role = memchr(context, ':', length);
    const char *type = role ? memchr(role + 1, ':', (size_t)(end - role - 1)) : NULL;

    if (type && !(printer->style->contexts & CONTEXT_FULL)) {
        context = type + 1;
        end = memchr(context, ':', (size_t)(end - context)) ?: end;
    }
    strace_add(printer, "[");
    strace_add_bracketed(printer, context, (size_t)(end - context));
    strace_add(printer, "]");
}

void strace_add_file_context(struct strace_printer *printer, uint64_t address)
{
    const struct chunk *context = strace_find_inspection(printer, INSPECT_FILE_CONTEXT, address, 1);

    if (!context)
        return;
    strace_add(printer, " ");
    strace_add_context(printer, chunk_data(context), context->length);
}

static bool names_constant(const struct value *first, const char *name)
{
    FOR_EACH_VALUE(value, first) {
        if ((value->kind == VALUE_STRUCT || value->kind == VALUE_CHANGE) &&
            names_constant(value->children, name))
            return true;
        for (uint32_t i = 0; value->kind == VALUE_CONSTANTS && i < value->count; i++)
            if (strcmp(value->constants[i]->name, name) == 0)
                return true;
    }
    return false;
}

void strace_add_namespaces(struct strace_printer *printer)
{
    static const struct {
        enum namespace_kind kind;
        char name[8], flag[16];
    } kinds[] = {
        {NAMESPACE_CGROUP, "cgroup", "CLONE_NEWCGROUP"}, {NAMESPACE_IPC, "ipc", "CLONE_NEWIPC"},
        {NAMESPACE_MOUNT, "mnt", "CLONE_NEWNS"},         {NAMESPACE_NET, "net", "CLONE_NEWNET"},
        {NAMESPACE_PID, "pid", "CLONE_NEWPID"},          {NAMESPACE_TIME, "time", "CLONE_NEWTIME"},
        {NAMESPACE_UTS, "uts", "CLONE_NEWUTS"},          {NAMESPACE_USER, "user", "CLONE_NEWUSER"},
    };
    const struct chunk *chunk =
        strace_find_inspection(printer, INSPECT_NAMESPACES, 0, NAMESPACE_KINDS * sizeof(uint32_t));
    size_t shown = 0;

    for (size_t i = 0; chunk && i < ARRAY_SIZE(kinds); i++) {
        uint32_t inode = ((const uint32_t *)chunk_data(chunk))[kinds[i].kind];

        if (inode && names_constant(printer->call->arguments, kinds[i].flag))
            text_printf(printer->text, "%s%s:[%u]", shown++ ? ", " : " (", kinds[i].name, inode);
    }
    strace_add(printer, shown ? ")" : "");
}
