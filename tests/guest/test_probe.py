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
                for item in self.trace_json(*words, WORKLOAD) if item["type"] in ("event", "syscall")]

    def refusal(self, *words):
        return self.weft("probe", *words, status=1).stderr

    def test_values_for_one_run_and_installed(self):
        self.weft("probe", "-a", "tcp_sendmsg size sk->sk_sndbuf sk->sk_kern_sock "
                  "sk->__sk_common.skc_prot->name:string", "-a", "tcp_sendmsg%return sent=$retval")
        names, values = zip(*self.events("-e", "probe:tcp_sendmsg*", "-e", "sendto", "-e",
                                         "kprobe:tcp_sendmsg_locked size sk->sk_socket->state"))
        self.assertEqual(names, ("probe:tcp_sendmsg", "kprobe:tcp_sendmsg_locked",
                                 "probe:tcp_sendmsg__return", "sendto"))
        self.assertEqual(values[:3], (
            {"size": 1234, "sk_sndbuf": 60000, "sk_kern_sock": 0, "name": "TCP"},
            {"size": 1234, "state": ["SS_CONNECTED"]}, {"sent": 1234}))
        self.assertNotIn("weft_", KPROBES.read_text())

    def test_refusals_leave_nothing(self):
        self.assertIn("blacklist", self.refusal("-a", "p:probe/good vfs_read", "-a", "do_int3"))
        self.assertRegex(self.refusal("p:probe/bad vfs_read %xyz"),
                         "error_log says:\n.*Invalid register name")
        self.assertIn("running kernel", self.refusal("-k", WORKLOAD, "main"))
        self.assertIn("no module absent", self.refusal("-m", "absent", "anything"))
        self.assertNotIn(":probe/", KPROBES.read_text())

    def test_a_module_is_found_and_read_from_its_btf(self):
        self.weft("probe", "ovl_open file->f_path.dentry->d_name.name:string")
        self.assertIn(" overlay:ovl_open ", KPROBES.read_text())
        self.assertIn(("probe:ovl_open", {"name": "libc.so.6"}), self.events("-e", "probe:ovl_open"))

    @unittest.skipUnless(HAS_DWARF, "needs the kernel's debuginfo")
    def test_a_line_with_a_local_and_a_global(self):
        self.weft("probe", "vfs_getname=getname_flags:72 pathname=result->name:string "
                  "names_cachep->name:string")
        self.assertIn(("probe:vfs_getname", {"pathname": "/weft/probe/marker", "name": "names_cache"}),
                      self.events("-e", "probe:vfs_getname"))
        self.assertIn("(on getname_flags.part.0:72@fs/namei.c with pathname name)",
                      self.weft("probe", "-l").stdout)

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

    @unittest.skipIf(HAS_DWARF, "one kernel is enough")
    def test_methods(self):
        self.assertIn("kprobe:tcp_parse_options",
                      [name for name, _ in self.events("--methods", "tcp_fastopen_cookie")])
