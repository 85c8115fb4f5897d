/* Keys, modules, BPF, perf events and the kernel's log. Whatever would change the machine is
 * invalid. */
#include <linux/bpf.h>
#include <linux/keyctl.h>
#include <linux/perf_event.h>
#include <linux/reboot.h>

#include "harness.h"

static void kernel(void)
{
    uint64_t buffer[64] = {0};

    CALL(reboot, 0, LINUX_REBOOT_MAGIC2, LINUX_REBOOT_CMD_RESTART2, "text");
    CALL(reboot, LINUX_REBOOT_MAGIC1, 0, LINUX_REBOOT_CMD_CAD_ON, 0);
    EXPECT("reboot(magic1: MAGIC1, <*>cmd: CAD_ON)");
    CALL(syslog, 10, NULL, 0);
    CALL(syslog, 3, NULL, -1);
    CALL(syslog, 8, NULL, 99);
    CALL(syslog, 99, buffer, 1);
    CALL(init_module, NULL, 0, "a=1");
    CALL(finit_module, -1, "a=1", -1);
    CALL(delete_module, "no such module", 04000 | 01000);
    CALL(kexec_load, 0x1000, 1, ((long[]){0xbad, 1, 0x2000, 3}), 0x3e0000 | 0x8001);
    CALL(kexec_load, 0, 17, buffer, 0x8002);
#ifdef SYS_kexec_file_load
    CALL(kexec_file_load, -1, -1, 3, "ro", -1L);
#endif
#ifdef SYS_ioperm
    CALL(ioperm, 0x10000, 2, 1);
    CALL(iopl, 9);
#endif
}

static void keys(void)
{
    uint64_t buffer[64] = {0};

    CALL(add_key, "no such type", "name", "secret", 6, KEY_SPEC_THREAD_KEYRING);
    EXPECT("add_key(type: \"no such type\", <*>, ringid: THREAD_KEYRING)");
    CALL(request_key, "no such type", "name", NULL, 0);
    /* No key has the id 0, and no process a keyring of -99. */
    for (int command = 0; command <= 33; command++)
        if (command != KEYCTL_JOIN_SESSION_KEYRING && command != KEYCTL_SESSION_TO_PARENT)
            CALL(keyctl, command, -99, 0xbad, 5, 0xbad);
    CALL(keyctl, KEYCTL_SEARCH, 0, "user", "name", KEY_SPEC_USER_KEYRING);
    CALL(keyctl, KEYCTL_UPDATE, 0, "abc", 3);
    CALL(keyctl, KEYCTL_SETPERM, 0, -1);
    CALL(keyctl, KEYCTL_CAPABILITIES, buffer, 2);
    CALL(keyctl, KEYCTL_JOIN_SESSION_KEYRING, BAD_ADDRESS);
}

static void perf_events(void)
{
    struct perf_event_attr attributes = {
        .size = 128, .sample_period = 9, .disabled = 1, .precise_ip = 2};

    for (attributes.type = 0; attributes.type <= PERF_TYPE_MAX; attributes.type++) {
        attributes.config = attributes.type == PERF_TYPE_HW_CACHE ? 0x10002 : 1;
        CALL(perf_event_open, &attributes, -1, -1, -1, PERF_FLAG_FD_CLOEXEC);
    }
    memset(&attributes, 0, sizeof(attributes));
    memset(&attributes.sample_type, 0xff, 2 * sizeof(uint64_t) + 4); /* and the first 32 options */
    attributes.size = 128;
    CALL(perf_event_open, &attributes, -1, -1, -1, -1L);
    CALL(perf_event_open, &(struct perf_event_attr){0}, -1, -1, -1, 0);
    CALL(perf_event_open, NULL, -1, -1, -1, 0);
}

static void bpf_commands(void)
{
    uint64_t buffer[64] = {0};
    struct bpf_insn code[] = {{BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, 1},
                              {BPF_JMP | BPF_EXIT, 1, 2, 3, 4}};
    union bpf_attr map = {.map_type = BPF_MAP_TYPE_ARRAY, .map_flags = -1U, .map_name = "name"};
    union bpf_attr load = {.prog_type = BPF_PROG_TYPE_KPROBE,
                           .insn_cnt = 2,
                           .insns = (uintptr_t)code,
                           .license = (uintptr_t) "GPL",
                           .prog_flags = -1U,
                           .kern_version = 0x60102};

    CALL(bpf, BPF_MAP_CREATE, &map, 72);
    EXPECT("bpf(cmd: MAP_CREATE, uattr: {map_type: ARRAY, <*>}, size: 72)");
    CALL(bpf, BPF_MAP_CREATE | 1 << 16, &map, 72);
    EXPECT("bpf(cmd: MAP_CREATE|COMMON_ATTRS, uattr: {map_type: ARRAY, <*>}, size: 72<*>)");
    CALL(bpf, BPF_MAP_CREATE, &map, 16);
    CALL(bpf, BPF_PROG_LOAD, &load, 48);
    CALL(bpf, BPF_PROG_LOAD, NULL, 48);
    CALL(bpf, BPF_PROG_LOAD, &load, 0);
    /* That is no type, descriptor, id or address that a command accepts. */
    uint32_t *words = memset(buffer, 0, sizeof(buffer));

    words[0] = 999999;
    for (int command = 0; command <= 38; command++)
        CALL(bpf, command, words, 256);
    CALL(bpf, 999, words, 256);
}

int main(void)
{
    begin_calls();
    kernel();
    keys();
    perf_events();
    bpf_commands();
    return end_calls();
}
