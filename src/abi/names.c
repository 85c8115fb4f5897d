/* The names of errors and signals, which are the same in every ABI that has tables. */
#include <libaudit.h>
#include <string.h>

#include "abi/constants.h"
#include "abi/table.h"
#include "abi/trapped.h"
#include "base/util.h"

static const char *name_in(const char *set, int number)
{
    const struct constant *constant =
        constant_set_choose(constant_set_find(ABI_NATIVE, set), (uint64_t)number);

    return constant ? constant->name : NULL;
}

const char *errno_name(int number)
{
    return name_in("errno", number);
}

const char *errno_text(int number)
{
    enum {
        WRONG_FILE_TYPE = 134, /* newer than the C library */
        FIRST_INTERNAL = 512,
    };
    static const char *const internal[] = {
        "To be restarted if SA_RESTART is set",
        "To be restarted",
        "To be restarted if no handler",
        "No such ioctl command",
        "Interrupted by signal",
        "Driver asks to be probed again",
        "Open found a stale entry",
        "Parameter not supported",
        NULL,
        "Illegal NFS file handle",
        "Update synchronization mismatch",
        "Cookie is stale",
        "Operation is not supported",
        "Buffer or request is too small",
        "Untranslatable server error",
        "Type not supported by server",
        "Request will not complete in time",
        "Request is queued",
        "Conflict with recalled state",
        "Lock reclaim refused",
    };

    if (number >= FIRST_INTERNAL && number < FIRST_INTERNAL + (int)ARRAY_SIZE(internal))
        return internal[number - FIRST_INTERNAL];
    if (number == WRONG_FILE_TYPE)
        return "Wrong file type";
    if (number == ESECCOMP)
        return "Trapped or killed by seccomp";
    return number > 0 ? strerrordesc_np(number) : NULL;
}

int errno_number(const char *name)
{
    const struct set_entry *entry = &set_entries[constant_set_find(ABI_NATIVE, "errno")->first];

    for (; entry->constant; entry++)
        if (strcasecmp(all_constants[entry->constant].name, name) == 0)
            return (int)all_constants[entry->constant].value;
    return audit_name_to_errno(name);
}

const char *signal_name(int number)
{
    return name_in("signal_names", number);
}
