/* What the running kernel, and the way that weft was linked, allow this process. */
#pragma once

#include <stdbool.h>

/* Whether a capability, such as CAP_BPF, is in effect. */
bool has_capability(unsigned number);

/* A number from /proc/sys/kernel, such as "perf_event_paranoid". */
long kernel_setting(const char *name, long if_missing);

/* Whether lockdown is in its mode "confidentiality". Works without securityfs. */
bool lockdown_forbids_tracing(void);
#define LOCKDOWN_CAUSE                                                                         \
    "the kernel is in lockdown (confidentiality), which forbids this even to root; boot with " \
    "lockdown=integrity"

/* Whether this process may open no perf event at all, by Debian's kernel.perf_event_paranoid=3. */
bool paranoid_forbids_perf(void);
#define PARANOID_CAUSE                                                                            \
    "kernel.perf_event_paranoid is above 2, so this kernel allows perf events only with "         \
    "CAP_SYS_ADMIN, and CAP_PERFMON is not enough; run as root with CAP_SYS_ADMIN, or lower the " \
    "setting to 2"

/* The licences of what a static weft holds; NULL in any other. */
extern const char static_notices[] __attribute__((weak));

/* To follow the message that a user's name is unknown. */
static inline const char *user_lookup_limits(void)
{
    return static_notices
               ? "; a static weft reads only /etc/passwd, and asks no LDAP or other NSS service"
               : "";
}
