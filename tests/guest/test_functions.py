"""--calls and --changes on the kernel's own functions."""

import os
import pathlib
import re
import signal
import subprocess

import support
from support import thorough, wait_until

WORKLOAD = support.program("probed_socket")
KPROBES = pathlib.Path("/sys/kernel/tracing/kprobe_events")


class InBulk(support.Case):
    def test_calls_and_changes(self):
        """One trace of everything, since each start of a program is slow here."""
        objects = self.trace_json("--calls", "-e", "kprobe:tcp_v4_rc?", "-e", "kprobe:do_faccessa?",
                                  "--methods", "sock:tcp_se*|tcp_v4_*", "--fields", "sk_state", "--changes", WORKLOAD)
        named = {item["name"]: item for item in objects if item["type"] != "event"}
        send, inner = named["kprobe:tcp_sendmsg"], named["kprobe:tcp_sendmsg_locked"]
        self.assertEqual([(call["depth"], call["ret"]) for call in (send, inner)], [(1, 1234), (2, 1234)])
        self.assertLessEqual(send["own"], send["dur"] - inner["dur"])
        self.assertLess(named["sendto"]["ts"], send["ts"])
        self.assertNotIn("mmap", named)
        self.assertEqual(named["kprobe:do_faccessat"]["errno"], "ENOENT")
        self.assertEqual((named["kprobe:tcp_v4_rcv"].get("interrupt"), send.get("interrupt")), (True, None))
        self.assertIn(("kprobe:tcp_set_state", send["args"]["sk"], {"before": 7, "after": 2}),
                      [(item["name"], *item["args"].values()) for item in objects if item["type"] == "event"])
        self.assertEqual([item for item in objects if item["type"] == "function" and "dur" not in item], [])
        wait_until(lambda: "weft_" not in KPROBES.read_text(), "the probes to be removed")


@thorough
class Singly(support.Case):
    """For a kernel without kprobe_multi."""

    test_calls_and_changes = InBulk.test_calls_and_changes

    def test_refused_functions_take_one_line(self):
        self.trace("-e", "kprobe:tcp_*_init", "true")
        self.assertEqual(len(re.findall(r"left out \d+ of \d+ places: \d+ that the kernel", self.done.stderr)), 1)
        wait_until(lambda: "weft_" not in KPROBES.read_text(), "the probes to be removed")

    def test_an_interrupt(self):
        tracer = self.start(support.TRACE, "--methods", "sock", "true", stderr=subprocess.PIPE, start_new_session=True)
        next(line for line in tracer.stderr if "one at a time" in line)
        os.killpg(tracer.pid, signal.SIGINT)
        self.assertIn("interrupted while making probes", tracer.stderr.read())
        self.assertEqual(tracer.wait(support.PATIENCE), 130)
        wait_until(lambda: "weft_" not in KPROBES.read_text(), "the probes to be removed")


@thorough
class Narrowing(support.Case):
    def test_functions_go_with_their_syscalls(self):
        for name in "wanted", "other":
            (self.dir / name).write_text(name)
        for backend in "bpf", "perf":
            objects = self.trace_json("--backend", backend, "--calls", "-e", "kprobe:vfs_read", "-P", self.dir / "wanted",
                                      "sh", "-c", "cat other wanted other | cat >/dev/null")
            self.assertEqual([(item["name"], item["ret"]) for item in objects if "name" in item],
                             [("kprobe:vfs_read", 6), ("read", 6), ("kprobe:vfs_read", 0), ("read", 0)])


@thorough
class Addresses(support.Case):
    def test_an_address_from_kallsyms(self):
        addresses = {name: address for address, _, name, *_ in map(str.split, open("/proc/kallsyms"))}
        for name in "tcp_sendmsg", "ovl_open":
            [by_address, by_name] = self.weft("probe", "-D", f"0x{addresses[name]}", "-D", name).stdout.splitlines()
            self.assertEqual(by_address.split()[1], by_name.split()[1])
