#include "base/host.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

bool has_capability(unsigned number)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[number / 32].effective >> number % 32 & 1;
}

long kernel_setting(const char *name, long if_missing)
{
    char *text = file_read(NULL, "/proc/sys/kernel/%s", name);
    long value = text ? strtol(text, NULL, 10) : if_missing;

    free(text);
    return value;
}
