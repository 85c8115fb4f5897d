#include "abi/subcalls.h"

const char *subcall_name(size_t subcall)
{
    const char *name = multiplexers[subcall / SUBCALL_CODES].names[subcall % SUBCALL_CODES];

    return name[0] ? name : NULL;
}

const char *selectable_name(const struct record_enter *enter, const char *machine, char buffer[32])
{
    if (is_multiplexer(enter->abi, enter->number) && subcall_name(subcall_of(enter)))
        return subcall_name(subcall_of(enter));
    return syscall_name(enter->abi, enter->number, machine, buffer);
}
