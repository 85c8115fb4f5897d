#include "abi/table.h"

#include <fcntl.h>
#include <libaudit.h>
#include <stdio.h>
#include <string.h>

#include "abi/functions.h"
#include "abi/generated.h"
#include "abi/nodes.h"

static const struct {
    const char *name;
    int audit_machine;
} abis[ABI_COUNT] = {
    [ABI_X86_64] = {"x86_64", MACH_86_64},
    [ABI_I386] = {"i386", MACH_X86},
    [ABI_AARCH64] = {"aarch64", MACH_AARCH64},
};

const struct syscall *syscall_find(enum abi abi, int32_t number)
{
    uint16_t index = abi < ABI_COUNT ? syscall_indexes[abi][call_column(number)] : 0;

    return index ? &all_syscalls[index] : NULL;
}

const struct request_shape *request_shape_of(const struct syscall *request)
{
    return &request_shapes[request->shape];
}

const struct syscall_argument *syscall_arguments(const struct syscall *syscall)
{
    return &all_syscall_arguments[syscall->first_argument];
}

const char *syscall_argument_name(const struct syscall_argument *argument)
{
    return node_names + argument->name;
}

int32_t syscall_number(enum abi abi, const char *name)
{
    if (abi >= ABI_COUNT)
        return -1;
    FOR_EACH_CALL_NUMBER(number) {
        const struct syscall *syscall = syscall_find(abi, number);

        if (syscall && strcmp(syscall->name, name) == 0)
            return number;
    }
    for (const struct syscall_alias *alias = syscall_aliases; alias->name; alias++)
        if (alias->abi == abi && strcmp(alias->name, name) == 0)
            return alias->number;

    int number = audit_name_to_syscall(name, abis[abi].audit_machine);

    return number < 0 ? -1 : number;
}

/* On aarch64, the other ABI is that of its 32-bit programs. */
static int other_audit_machine(const char *machine)
{
    return abi_of_machine(machine) == ABI_AARCH64 ? MACH_ARM : audit_name_to_machine(machine);
}

const char *syscall_name(enum abi abi, int32_t number, const char *machine, char buffer[32])
{
    const struct syscall *syscall = syscall_find(is_request(number) ? ABI_NATIVE : abi, number);

    if (syscall)
        return syscall->name;

    int audit_machine = abi == ABI_OTHER && machine ? other_audit_machine(machine) : -1;
    const char *name = audit_machine >= 0 ? audit_syscall_to_name(number, audit_machine) : NULL;

    if (name)
        return name;
    snprintf(buffer, 32, "syscall_%#x", (unsigned)number);
    return buffer;
}

const char *abi_name(enum abi abi)
{
    return abi < ABI_COUNT ? abis[abi].name : "other";
}

enum abi abi_of_machine(const char *machine)
{
    if (strcmp(machine, "x86_64") == 0)
        return ABI_X86_64;
    if (strcmp(machine, "aarch64") == 0 || strcmp(machine, "arm64") == 0)
        return ABI_AARCH64;
    if (strlen(machine) == 4 && machine[0] == 'i' && strcmp(machine + 2, "86") == 0)
        return ABI_I386;
    return ABI_OTHER;
}

bool syscall_duplicates(const struct syscall *syscall, const uint64_t args[SYSCALL_ARGS])
{
    if (!syscall_has_role(syscall, ROLE_CONTROLS_DESCRIPTOR))
        return syscall_has_role(syscall, ROLE_DUPLICATES);
    return (uint32_t)args[1] == F_DUPFD || (uint32_t)args[1] == F_DUPFD_CLOEXEC;
}

int32_t syscall_exec_number(enum abi abi)
{
    for (int32_t number = 0; number < SYSCALL_NUMBERS; number++) {
        const struct syscall *syscall = syscall_find(abi, number);

        if (syscall_has_role(syscall, ROLE_EXECUTES) && syscall->path_arguments & 1)
            return number;
    }
    return -1;
}

bool syscall_function(enum abi abi, const struct syscall *syscall, char name[40])
{
    const struct served_syscall *served = served_syscalls;

    while (served->name[0] && (served->abi != abi || strcmp(served->name, syscall->name) != 0))
        served++;
    if (served->name[0])
        memcpy(name, served->function, sizeof(served->function));
    else
        snprintf(name, sizeof(served->function), "sys_%s", syscall->name);
    return *name;
}

const char *syscall_argument_label(const char *name, const char *constant, const char *argument,
                                   size_t *length)
{
    char start[64], condition[64] = "  ", key[64];

    snprintf(start, sizeof(start), "\n%s %c", name, constant ? ':' : ' ');
    snprintf(key, sizeof(key), " %s=", argument);
    if (constant) /* of "A or B", the first counts */
        snprintf(condition, sizeof(condition), ":%.*s ", (int)strcspn(constant, " "), constant);
    for (const char *row = argument_labels; (row = strstr(row, start)); row++) {
        size_t size = strcspn(row + 1, "\n") + 1;
        const char *pair = memmem(row, size, key, strlen(key));

        if (pair && memmem(row, size, condition, strlen(condition))) {
            *length = strcspn(pair + strlen(key), " \n");
            return pair + strlen(key);
        }
    }
    return NULL;
}

const char *syscall_successors(const char *name)
{
    for (const struct superseded_syscall *old = superseded_syscalls; old->name[0]; old++)
        if (strcmp(old->name, name) == 0)
            return old->successors;
    return NULL;
}
