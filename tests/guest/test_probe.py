"""Kernel probes. The guest with debuginfo reads DWARF; the other has only BTF and kallsyms."""

import os
import sys
import unittest

import support
from support.probes import installed

RELEASE = os.uname().release
HAS_DWARF = os.path.exists(f"/usr/lib/debug/boot/vmlinux-{RELEASE}")
PATTERN = "/weft/probe/marker"

# Sends 1234 bytes from a socket whose buffer has a known size, and asks for a missing file.
WORKLOAD = f"""
import os, socket
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 30000)
client.sendto(bytes(1234), server.getsockname())
os.access("{PATTERN}", 0)
"""


class Probes(support.Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.weft, "probe", "-q", "--del", "probe:*")

    def events(self, *words):
        objects = self.trace_json(*words, sys.executable, "-ISc", WORKLOAD)
        return [(item["name"], {name: value for name, value in item["args"].items()
                                if not name.startswith("__probe")})
                for item in objects if item["type"] in ("event", "syscall")]

    def refusal(self, *words):
        return self.weft("probe", *words, status=1).stderr

    def test_values_for_one_run_and_installed(self):
        self.weft("probe", "-a", "tcp_sendmsg size sk->sk_sndbuf sk->sk_kern_sock "
                  "sk->__sk_common.skc_prot->name:string", "-a", "tcp_sendmsg%return sent=$retval")
        events = self.events("-e", "probe:tcp_sendmsg*", "-e", "sendto", "-e",
                             "kprobe:tcp_sendmsg_locked size sk->sk_socket->state $comm")
        self.assertEqual([name for name, _ in events],
                         ["probe:tcp_sendmsg", "kprobe:tcp_sendmsg_locked",
                          "probe:tcp_sendmsg__return", "sendto"])
        self.assertEqual(events[0][1],
                         {"size": 1234, "sk_sndbuf": 60000, "sk_kern_sock": 0, "name": "TCP"})
        self.assertEqual(events[1][1]["size"], 1234)
        self.assertIn("SS_CONNECTED", events[1][1]["state"])
        self.assertEqual(events[2][1], {"sent": 1234})
        self.assertEqual(installed("weft_"), [])

    def test_refusals(self):
        self.assertIn("blacklist", self.refusal("do_int3"))
        message = self.refusal("-a", "p:probe/good vfs_read", "-a", "p:probe/bad vfs_read %xyz")
        self.assertRegex(message, "error_log says:\n.*Invalid register name")
        self.assertEqual(installed("probe"), [])

    def test_modules(self):
        self.weft("probe", "-m", "overlay", "ovl_open file->f_flags")
        self.assertRegex(installed("ovl_open")[0], r"overlay:ovl_open(\+0)? f_flags=\+\d+\(%di\):u32")
        module = os.environ["AUXTEST_MODULE"]
        self.assertIn("p:probe/auxtest_", self.weft("probe", "-m", module, "-D", "auxtest_*").stdout)
        self.assertIn("no module absent", self.refusal("-m", "absent", "anything"))

    def test_perf_and_weft_share_their_probes(self):
        self.weft("probe", "tcp_sendmsg size")
        self.command("perf", "probe", "-q", "-x", support.program("probed"),
                     "probe:by_perf=members")
        self.assertRegex(self.weft("probe", "-l").stdout,
                         r"probe:tcp_sendmsg +\(on tcp_sendmsg(@net/ipv4/tcp.c)? with size\)\n"
                         r" +probe:by_perf +\(on members")
        counted = self.command("perf", "stat", "-x,", "-e", "probe:tcp_sendmsg", sys.executable,
                               "-ISc", WORKLOAD).stderr
        self.assertRegex(counted, r"(?m)^1,,probe:tcp_sendmsg,")
        self.assertEqual(len(self.trace("-e", "probe:by_perf", support.program("probed"))), 1)

    @unittest.skipUnless(HAS_DWARF, "needs the kernel's debuginfo")
    def test_lines_locals_and_globals(self):
        self.weft("probe", "vfs_getname=getname_flags:72 pathname=result->name:string "
                  "init_uts_ns.name.release")
        self.assertIn(("probe:vfs_getname", {"pathname": PATTERN, "release": RELEASE}),
                      self.events("-e", "probe:vfs_getname"))

    @unittest.skipUnless(HAS_DWARF, "needs the kernel's debuginfo")
    def test_a_file_of_another_build_is_refused(self):
        self.assertRegex(self.refusal("-k", support.program("probed"), "main"), "running kernel")

    @unittest.skipIf(HAS_DWARF, "needs a kernel without debuginfo")
    def test_without_debuginfo(self):
        self.assertIn(f"linux-image-{RELEASE}-dbg", self.refusal("tcp_sendmsg:3"))
        self.assertIn("did you mean 'size'", self.refusal("tcp_sendmsg sise"))
        self.weft("probe", "ovl_open")
        self.assertIn("overlay:ovl_open", installed("ovl_open")[0])

    def test_methods(self):
        events = self.events("--methods", "tcp_fastopen_cookie")
        self.assertIn("kprobe:tcp_parse_options", [name for name, _ in events])
        self.assertEqual(installed("weft_"), [])
