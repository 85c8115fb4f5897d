"""The BPF backend on the guests' kernels, and across the whole machine."""

import collections
import pathlib
import signal
import subprocess

from e2e.decode import test_calls
from support import PATIENCE, ROOT, TRACE, program, wait_until
from support.kernel_edges import KernelEdges
from support.stream import StreamCase, WithHooks, calls


class Edges(WithHooks, KernelEdges, StreamCase):
    hooks = "tracepoints"


class Families(test_calls.Family):
    """Those that lean most on what differs between kernels: strings, descriptors and sockets."""

    def test_expected_lines(self):
        for name, bits in ("exec_mmap", 64), ("files", 32), ("network", 64), ("signal", 64):
            with self.subTest(name):
                self.source = ROOT / f"tests/e2e/programs/calls_{name}.c"
                self.check_backend("bpf", bits)


class DeepestCalls(StreamCase):
    """Each option adds functions, and a kernel limits the depth and the stack of any chain of them."""

    def test_the_programs_load_with_all_that_nests(self):
        for more in (["--duration", "1", "--call-graph", "fp", "--gaps", "100"],
                     ["--failure", "--call-graph", "dwarf", "--hooks", "functions", "-e", "openat"]):
            self.trace("--backend", "bpf", "-P", "/etc/passwd", "--why", *more, "true")
            self.assertEqual(self.done.stderr, "")


class Hotplug(StreamCase):
    def test_a_cpu_that_comes_online_loses_nothing(self):
        online = pathlib.Path("/sys/devices/system/cpu/cpu1/online")
        online.write_text("0")
        self.addCleanup(online.write_text, "1")
        loop = f"{program('loops')} getppid 3000"
        script = f"echo 1 >{online}; taskset -c 0 {loop} & taskset -c 1 {loop}; wait"
        found = self.trace_json("--backend", "bpf", "-e", "getppid", "sh", "-c", script)
        self.assertEqual(collections.Counter(call["cpu"] for call in found if call["type"] == "syscall"
                                             and call["comm"] == "loops"), {0: 3000, 1: 3000})


class WholeMachine(StreamCase):
    def test_every_statx(self):
        tracer = self.start_trace("-e", "statx")
        self.command("unshare", "-pf", "stat", "/etc/passwd")
        wait_until(self.lines, "the line")
        tracer.send_signal(signal.SIGINT)
        self.assertEqual(tracer.wait(PATIENCE), 0)
        [call] = calls(self.lines())
        self.assertRegex(call, r"^statx\(dfd: CWD, filename: /etc/passwd, flags: SYMLINK_NOFOLLOW.*"
                               r"buffer: \{.*mode: REG\|0644.*\}\) = 0$")

    def test_does_not_feed_on_a_pipe(self):
        done = self.command("sh", "-c", f"{TRACE} -a -o - sleep 0.5 | cat", stdout=subprocess.PIPE)
        self.assertRegex(done.stderr, r"\bcat\b")
        self.assertIn("clock_nanosleep", done.stdout)
        self.assertNotRegex(done.stdout, r'(?m)^[^"]* (trace/\d+ (?!execve)|cat/\d+ write\(fd: 1<pipe)')

    def test_stacks_filters_and_signals_load(self):
        lines = self.trace("--failure", "--call-graph", "dwarf", "--comm-filter", "edg*",
                           program("edges"), "untouched_path")
        self.assert_line(lines, r"filename: ./untouched.* ENOENT.*\n +syscall \(.*libc")
