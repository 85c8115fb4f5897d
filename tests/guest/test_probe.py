"""Kernel probes. The guest with debuginfo reads DWARF; the other has only BTF and kallsyms."""

import os
import pathlib
import unittest

import support

RELEASE = os.uname().release
HAS_DWARF = os.path.exists(f"/usr/lib/debug/boot/vmlinux-{RELEASE}")
WORKLOAD = support.program("probed_socket")
KPROBES = pathlib.Path("/sys/kernel/tracing/kprobe_events")


class Probes(support.Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.weft, "probe", "-q", "--del", "probe:*")

    def events(self, *words):
        return [(item["name"], {name: value for name, value in item["args"].items()
                                if not name.startswith("__probe")})
                for item in self.trace_json(*words, WORKLOAD)
                if item["type"] in ("event", "syscall")]

    def refusal(self, *words):
        return self.weft("probe", *words, status=1).stderr

    def test_modes_capabilities_and_errnos_are_named(self):
        probes = ["vfs_mkdir mode", "cap_capable cap held=cred->cap_effective cred->uid",
                  "do_filp_open%return $retval"]
        script = "mkdir -m 750 made; chown 1 made; true <none"
        text = "\n".join(self.trace(*(f"-ekprobe:{probe}" for probe in probes), "sh", "-c", script,
                                    status=2))
        self.assertRegex(text, r"vfs_mkdir\(.*mode: IRWXU\|IRGRP\|IXGRP\)")
        self.assertRegex(text, r"cap: CHOWN, held: CHOWN\|DAC_OVERRIDE\|.*uid: \{val: 0}")
        self.assertRegex(text, r"do_filp_open__return\(.*retval: -ENOENT\)")
        self.assertRegex(text, r"do_filp_open__return\(.*retval: 0xf")

    def test_values(self):
        """One trace of everything, since each start of a program is slow here."""
        probes = ["tcp_sendmsg size sk->sk_sndbuf sk->sk_kern_sock "
                  "sk->__sk_common.skc_prot->name:string", "tcp_sendmsg%return sent=$retval"]
        more = []
        if HAS_DWARF:
            probes.append("vfs_getname=getname_flags:72 pathname=result->name:string "
                          "names_cachep->name:string")
            also = ("probe:vfs_getname", {"pathname": "/weft/probe/marker", "name": "names_cache"})
        else:
            probes.append("ovl_open file->f_path.dentry->d_name.name:string")
            also = ("probe:ovl_open", {"name": "libc.so.6"})
            more = ["--methods", "tcp_fastopen_cookie"]
        self.weft("probe", *(f"--add={probe}" for probe in probes))
        events = self.events("-e", "probe:*", "-e", "sendto", *more, "-e",
                             "kprobe:tcp_sendmsg_locked size sk->sk_socket->state")
        self.assertEqual([event for event in events if "tcp_sendmsg" in event[0]], [
            ("probe:tcp_sendmsg",
             {"size": 1234, "sk_sndbuf": 60000, "sk_kern_sock": 0, "name": "TCP"}),
            ("kprobe:tcp_sendmsg_locked", {"size": 1234, "state": "SS_CONNECTED"}),
            ("probe:tcp_sendmsg__return", {"sent": 1234})])
        self.assertIn(also, events)
        self.assertIn("sendto", dict(events))
        self.assertNotIn("weft_", KPROBES.read_text())
        if HAS_DWARF:
            self.assertIn("(on getname_flags:72@fs/namei.c with pathname name)",
                          self.weft("probe", "-l", "vfs_getname").stdout)
        else:
            self.assertIn("kprobe:tcp_parse_options", dict(events))

    def test_missed_returns_are_counted(self):
        """Three processes sleep at once, under a probe that can follow one."""
        self.weft("probe", "r1:probe/slept hrtimer_nanosleep")
        script = ("for i in 1 2 3; do sleep 999 & p=\"$p $!\"; "
                  "until grep -qE '^(230|115) ' /proc/$!/syscall; do :; done; done; kill $p; wait")
        done = self.weft("trace", "-o", "log", "-e", "probe:slept", "sh", "-c", script)
        self.assertIn("missed 2 hits of probe:slept", done.stderr)

    def test_a_name_stands_for_every_place(self):
        self.weft("probe", "both=tcp_sendmsg*")
        self.assertGreater(len(KPROBES.read_text().splitlines()), 1)
        self.assertGreater(len(dict(self.events("-e", "probe:both"))), 1)
        self.weft("probe", "--del", "both")
        self.assertEqual(KPROBES.read_text(), "")

    def test_refusals_leave_nothing(self):
        forbidden = "do_debug_exception" if support.ON_ARM64 else "exc_int3"
        self.assertIn("blacklist", self.refusal("-a", "p:probe/good vfs_read", "-a", forbidden))
        self.assertRegex(self.refusal("p:probe/bad vfs_read %xyz"),
                         "error_log says:\n.*Invalid register name")
        self.assertIn("running kernel", self.refusal("-k", WORKLOAD, "main"))
        self.assertIn("no module absent", self.refusal("-m", "absent", "anything"))
        self.assertNotIn(":probe/", KPROBES.read_text())

    @unittest.skipIf(HAS_DWARF, "perf is slow with the kernel's debuginfo")
    def test_perf_and_weft_share_their_probes(self):
        self.weft("probe", "tcp_sendmsg size")
        self.command("perf", "probe", "tcp_close")
        counted = self.command("perf", "stat", "-x,", "-e", "probe:tcp_sendmsg", WORKLOAD).stderr
        self.assertRegex(counted, r"(?m)^1,,probe:tcp_sendmsg,")
        self.assertEqual(self.weft("probe", "-l").stdout,
                         "  probe:tcp_sendmsg    (on tcp_sendmsg with size)\n"
                         "  probe:tcp_close      (on tcp_close)\n")

    @unittest.skipIf(HAS_DWARF, "needs a kernel without debuginfo")
    def test_the_missing_package_is_named(self):
        self.assertIn(f"linux-image-{RELEASE}-dbg", self.refusal("tcp_sendmsg:3"))
