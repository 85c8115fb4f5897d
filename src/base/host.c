#include "base/host.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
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
    return file_read_number(SHORT_PATH("/proc/sys/kernel/%s", name), "", if_missing);
}

/* Opens nothing: a cgroup event without a cgroup gets EINVAL, but only after the checks of
 * privilege. */
static int perf_refusal(uint64_t sample_type)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof(attr),
                                   .exclude_kernel = 1,
                                   .sample_type = sample_type,
                                   .sample_regs_intr = 1};

    syscall(SYS_perf_event_open, &attr, -1, -1, -1, PERF_FLAG_PID_CGROUP);
    return errno;
}

bool lockdown_forbids_tracing(void)
{
    char *modes = file_read(NULL, "/sys/kernel/security/lockdown");
    bool forbids = modes
                       ? strstr(modes, "[confidentiality]") != NULL
                       : perf_refusal(0) == EINVAL && perf_refusal(PERF_SAMPLE_REGS_INTR) == EPERM;

    free(modes);
    return forbids;
}

bool paranoid_forbids_perf(void)
{
    return kernel_setting("perf_event_paranoid", 2) > 2 && !has_capability(CAP_SYS_ADMIN) &&
           perf_refusal(0) == EACCES;
}

int error_advise_on_access(struct error *error)
{
    if (error->code == EMFILE)
        error_append(error, "; see 'ulimit -n'");
    else if ((error->code == EPERM || error->code == ENOENT) && lockdown_forbids_tracing())
        error_append(error, "; " LOCKDOWN_CAUSE);
    else if (error->code == EACCES || error->code == EPERM)
        error_append(error, "; run as root");
    return error_result(error);
}
