"""Hooks on the functions of the selected syscalls give the stream that the tracepoints give."""

import os
import pathlib
import platform
import re
import signal
import unittest

from support import ON_ARM64, PATIENCE, ROOT, program, wait_until
from support.kernel_edges import KernelEdges
from support.stream import StreamCase, WithHooks, calls

ON_7 = platform.release().startswith("7.")
on_x86 = unittest.skipIf(ON_ARM64, "function hooks are for x86_64")


@on_x86
class Edges(WithHooks, KernelEdges, StreamCase):
    hooks = "functions"

    def test_call_newer_than_the_tables(self):
        self.edge("newest_call", "510", status=None)
        self.assertRegex(self.done.stderr, "--hooks functions cannot work: .* has no known function")


@on_x86
class Functions(StreamCase):
    def notes(self, name="trace.out"):
        return (self.dir / f"{name}.notes").read_text()

    def test_odd_functions_and_seccomp_in_both_abis(self):
        both = "sh", "-c", f"{program('hooked_anyabi')}; {program('hooked_anyabi', 32)}"
        denials = ["fchown EBADF", "fchown ENOSYS", "fchown EDOM", "fchown ESECCOMP"]
        native = ["fchown EBADF", "getppid", "listen EBADF"]
        for hooks in "tracepoints", "functions":
            with self.subTest(hooks):
                lines = calls(self.trace("--hooks", hooks, "-e", "fchown,getppid,listen", *both))
                found = [re.match(r"(\w+)\(.*\) = (?:-1( \w+))?", line) for line in lines]
                self.assertEqual([call[1] + (call[2] or "") for call in found if call],
                                 ["getppid", *native, *denials, *native, "socketcall EBADF", *denials])

    def block_in_read(self):
        caller = self.start_caller()
        wait_until(lambda: pathlib.Path(f"/proc/{caller.pid}/syscall").read_text()[:2] == "0 ",
                   "the read")
        return caller

    def test_call_under_way_returns_and_then_frees_the_tracepoint(self):
        caller = self.block_in_read()
        tracer = self.start_trace("-p", caller.pid, "-e", "read", "--hooks", "functions")
        self.ask(caller, 1)
        wait_until(lambda: "sys_exit is unhooked" in self.notes(), "the tracepoint's end")
        self.ask(caller, 22)
        caller.stdin.close()
        self.assertEqual(tracer.wait(PATIENCE), 0)
        self.assertEqual([call.split()[-1] for call in calls(self.lines()) if "read(" in call],
                         ["2", "3", "0"])

    def test_a_second_tracer_takes_nothing_unseen(self):
        caller = self.block_in_read()
        tracer = self.start_trace("-p", caller.pid, "-e", "read", "--hooks", "functions")
        self.ask(caller, 1)
        wait_until(lambda: "sys_exit is unhooked" in self.notes(), "the tracepoint's end")
        self.weft("trace", "-o", "second", "--hooks", "functions", "-e", "read", "true")
        self.ask(caller, 22)
        caller.stdin.close()
        self.assertEqual(tracer.wait(PATIENCE), 0)
        self.assert_line(self.lines(), r"= 3$" if ON_7 else r"= 3$|LOST 1 ")

    def test_a_short_selection_has_them_by_default_and_leaves_nothing(self):
        hooked = pathlib.Path("/sys/kernel/tracing/enabled_functions")
        wait_until(lambda: not hooked.read_text(), "earlier hooks to go")
        for ending in signal.SIGINT, signal.SIGKILL:
            tracer = self.start_trace("-e", "statx")
            self.assertIn("as fprobes" if ON_7 else "as trampolines", self.notes())
            self.assertIn("__ia32_sys_statx", hooked.read_text())
            tracer.send_signal(ending)
            tracer.wait(PATIENCE)
            wait_until(lambda: not hooked.read_text(), "the hooks to go")

    @unittest.skipIf(ON_7, "its fprobes cannot be preempted")
    def test_full_preemption_sends_the_trace_to_the_tracepoints(self):
        mode = pathlib.Path("/sys/kernel/debug/sched/preempt")
        self.addCleanup(mode.write_text, re.search(r"\((\w+)\)", mode.read_text())[1])
        mode.write_text("full")
        self.assertEqual(len(self.trace("-vv", "-e", "mkdirat", program("edges"), "denied")), 1)
        self.assertIn("on the tracepoints: the kernel may preempt", self.done.stderr)

    @unittest.skipUnless(os.environ.get("AUXTEST_MODULE"), "needs the kernel's headers")
    def test_the_described_functions_are_the_kernels(self):
        kernel = next(folder for folder in pathlib.Path(os.environ["AUXTEST_MODULE"]).parents
                      if (folder / "headers").exists())
        [generated] = kernel.glob("headers/usr/src/*/arch/x86/include/generated")
        served = re.findall(r"^@(\w+) served (\w+) (.*?)$(?!\n )",
                            (ROOT / "beautifiers/functions.desc").read_text(), re.M | re.S)
        symbols = set(pathlib.Path("/proc/kallsyms").read_text().split())
        for abi, bits in ("x86_64", 64), ("i386", 32):
            described = {item.split()[0]: f"{prefix}_{item.split()[-1]}"
                         for which, prefix, items in served if which == abi
                         for item in items.split(",")}
            table = dict(re.findall(r"\((\d+), (?:\w+, )?(\w+)\)",
                                    (generated / f"asm/syscalls_{bits}.h").read_text()))
            for name, number in re.findall(r"__NR_(\w+) (\d+)",
                                           (generated / f"uapi/asm/unistd_{bits}.h").read_text()):
                function = described.get(name, f"sys_{name}")
                if ("__x64_" if bits == 64 else "__ia32_") + function in symbols:
                    self.assertEqual(function, table[number], f"{name} of {abi}")
