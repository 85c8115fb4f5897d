/* The kernel's limits on perf events, and its reasons for refusing one. */
#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "source/perf/opener.h"

static void advise_on_privileges(struct error *error)
{
    if (paranoid_forbids_perf())
        error_append(error, "; " PARANOID_CAUSE);
    else if (error->code == EPERM && lockdown_forbids_tracing())
        error_append(error, "; " LOCKDOWN_CAUSE);
    else if (geteuid() == 0 || has_capability(CAP_PERFMON))
        error_append(error, "; the kernel, a container's limits or lockdown forbids it");
    else
        error_append(error,
                     "; run as root or with CAP_PERFMON, or lower kernel.perf_event_paranoid "
                     "from %ld",
                     kernel_setting("perf_event_paranoid", 2));
}

int perf_explain_refusal(const char *name, const struct perf_event_attr *attr, int code,
                         struct error *error)
{
    struct rlimit limit = {0};

    error_format(error, code == ENOSYS ? ENOTSUP : code, "cannot open %s: %s", name,
                 strerror(code));
    if (code == EACCES || code == EPERM) {
        advise_on_privileges(error);
    } else if (code == EMFILE) {
        getrlimit(RLIMIT_NOFILE, &limit);
        error_append(error,
                     "; each event takes a descriptor for every CPU and thread, so select fewer or "
                     "raise 'ulimit -n' from %llu",
                     (unsigned long long)limit.rlim_cur);
    } else if (code == ENOSYS) {
        error_append(error, "; this kernel has no perf events");
    } else if (code == EBUSY) {
        error_append(error, "; another tracer is using it");
    } else if (code == ENOENT && attr->type == PERF_TYPE_HARDWARE) {
        error_append(error, "; this machine has no such counter, so try cpu-clock");
    } else if (attr->freq &&
               attr->sample_freq > (uint64_t)kernel_setting("perf_event_max_sample_rate", 0)) {
        error_append(error, "; the frequency is above kernel.perf_event_max_sample_rate");
    } else if ((code == EINVAL || code == EOPNOTSUPP) && attr->type >= PERF_TYPE_MAX) {
        error_append(error, "; the PMU does not take these terms or modifiers, cannot be sampled, "
                            "or works only with -a");
    }
    return error_result(error);
}

/* The kernel makes this directory anew for a CPU that comes online, before its events can work. */
uint64_t perf_cpu_generation(uint32_t cpu)
{
    struct stat status;

    if (file_read_number(SHORT_PATH("/sys/devices/system/cpu/cpu%u/online", cpu), "", 1) != 1 ||
        stat(SHORT_PATH("/sys/devices/system/cpu/cpu%u/topology", cpu), &status) != 0)
        return 0;
    return status.st_ino;
}
