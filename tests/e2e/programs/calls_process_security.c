/* Credentials, capabilities, Landlock, security modules and seccomp. */
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "harness.h"

enum {
    NOBODY = 0x7fffffff, /* above the highest pid */
    LSM_GET_SELF_ATTR = 459,
    LSM_SET_SELF_ATTR,
    LSM_LIST_MODULES,
    LSM_ATTR_CURRENT = 100,
};

static void ids(void)
{
    uint32_t real, effective, saved, groups[40] = {5, 6, -1};

    CALL(setresuid, -1, -1, -1);
    EXPECT("setresuid(ruid: -1, euid: -1, suid: -1)");
    CALL(setregid, -1, getegid());
    CALL(setfsuid, -1);
    CALL(getresuid, &real, &effective, &saved);
    CALL(getresgid, &real, NULL, &saved);
    CALL(setgroups, 2, groups);
    EXPECT("setgroups(gidsetsize: 2, grouplist: [5, %d])", BY_BITS(6, 0));
    CALL(setgroups, 40, groups);
    CALL(getgroups, 0, NULL);
    CALL(getgroups, 40, groups);
    CALL(setgroups, 5, at_page_end(8));
    CALL(setgroups, -1, groups);
    CALL(setgroups, 0, groups);
#ifdef SYS_setgroups32
    CALL(setgroups32, 3, groups);
    CALL(getresuid32, &real, &effective, &saved);
    CALL(setreuid32, -1, -1);
#endif
}

static void capabilities(void)
{
    struct __user_cap_header_struct header = {0};
    struct __user_cap_data_struct sets[2];

    CALL(capget, &header, NULL);
    CALL(capget, &header, sets);
    CALL(capget, BAD_ADDRESS, sets);
    header.pid = NOBODY;
    sets[0] = (struct __user_cap_data_struct){1 << CAP_KILL, 1 << CAP_CHOWN, 0};
    sets[1] = (struct __user_cap_data_struct){1 << (CAP_BPF - 32), 1 << 30, 0};
    CALL(capset, &header, sets);
    EXPECT("capset(header: {version: 3, pid: %d}, data: {effective: KILL|BPF, "
           "permitted: CHOWN|0x4000000000000000, inheritable: 0<*>})",
           NOBODY);
    CALL(capget, &header, sets);
    header.version = _LINUX_CAPABILITY_VERSION_1;
    CALL(capset, &header, sets);
    header.version = 7;
    CALL(capset, &header, sets);
}

static void landlock(void)
{
    uint64_t attr[8] = {5, 1, 2};

    CALL(landlock_create_ruleset, NULL, 0, 1);
    CALL(landlock_create_ruleset, attr, 8, 0);
    EXPECT("landlock_create_ruleset(attr: {handled_access_fs: EXECUTE|READ_FILE}, size: 8) = <*>");
    CALL(landlock_create_ruleset, attr, 7, 0);
    CALL(landlock_add_rule, -1, 1, attr, 0);
    CALL(landlock_add_rule, -1, 2, attr, -1);
    CALL(landlock_add_rule, -1, 3, attr, 0);
    CALL(landlock_restrict_self, -1, 0x102);
    memset(attr, 0xff, sizeof(attr));
    CALL(landlock_create_ruleset, attr, sizeof(attr), -1);
}

static void security_modules(void)
{
    uint64_t buffer[64] = {104, 0, 40, 8};
    uint32_t size = sizeof(buffer);

    memcpy(&buffer[4], "context", 8);
    CALL_NUMBER(LSM_SET_SELF_ATTR, LSM_ATTR_CURRENT, buffer, 40, 1);
    EXPECT("lsm_set_self_attr(attr: CURRENT, ctx: {id: APPARMOR, <*>ctx: \"context<*>\"}, <*>)");
    CALL_NUMBER(LSM_SET_SELF_ATTR, 1, buffer, 31, 1);
    CALL_NUMBER(LSM_GET_SELF_ATTR, LSM_ATTR_CURRENT, buffer, &size, 1);
    size = sizeof(buffer);
    CALL_NUMBER(LSM_GET_SELF_ATTR, LSM_ATTR_CURRENT, buffer, &size, 0);
    size = 1;
    CALL_NUMBER(LSM_LIST_MODULES, buffer, &size, 0);
    CALL_NUMBER(LSM_LIST_MODULES, buffer, &size, 0);
    CALL_NUMBER(LSM_LIST_MODULES, NULL, BAD_ADDRESS, 0);
}

static void seccomp(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 9999, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, 0x1230000),
        BPF_STMT(BPF_RET | BPF_A, 0),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_X, 1),
        BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 2),
        BPF_STMT(BPF_ST, 3),
        BPF_STMT(BPF_MISC | BPF_TXA, 0),
    };
    struct sock_fprog program = {sizeof(code) / sizeof(*code), code};
    struct seccomp_notif_sizes sizes;

    CALL(seccomp, SECCOMP_SET_MODE_FILTER, -1, &program);
    CALL(seccomp, SECCOMP_SET_MODE_FILTER, 0, (&(struct sock_fprog){3, BAD_ADDRESS}));
    CALL(seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL);
    CALL(seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &(uint32_t){SECCOMP_RET_LOG});
    EXPECT("seccomp(op: GET_ACTION_AVAIL, uargs: LOG)");
    CALL(seccomp, SECCOMP_GET_NOTIF_SIZES, 0, &sizes);
    CALL(seccomp, 9, 1, &sizes);
    program.len = 4;
    CALL(prctl, PR_SET_NO_NEW_PRIVS, 1);
    CALL(prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    CALL(seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    EXPECT("seccomp(op: SET_MODE_FILTER, flags: NEW_LISTENER, uargs: {len: 4, <*>}) = <*>");
    CALL(prctl, PR_GET_SECCOMP);
}

int main(void)
{
    begin_calls();
    ids();
    capabilities();
    landlock();
    security_modules();
    seccomp();
    return end_calls();
}
