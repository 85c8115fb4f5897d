"""Time namespaces, programs that supply their own pages, siblings, and a weft that is blocked."""

import fcntl
import os
import pathlib
import signal
import subprocess
import sys
import time
import unittest

import support
from support import TRACE, WEFT, needs_root, program, wait_until

BACKENDS = ["bpf", "perf", "ptrace"] if os.geteuid() == 0 else ["ptrace"]
PYTHON = [sys.executable, "-IS", "-c"]

BETWEEN_READINGS = """
import os, time
before = time.monotonic_ns(), time.time_ns()
os.getpgid(0)
if os.access("tracefs/trace_marker", os.W_OK):
    os.write(os.open("tracefs/trace_marker", os.O_WRONLY), b"now")
time.sleep(0.01)
print(*before, time.monotonic_ns(), time.time_ns())
"""

SIBLING = """
import ctypes, os, time
CLONE, CLONE_PARENT, SIGCHLD = {"x86_64": 56, "aarch64": 220}[os.uname().machine], 0x8000, 17
siblings = [ctypes.PyDLL(None).syscall(CLONE, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) or os._exit(3)
            for _ in range(5)]
while any(os.path.exists(f"/proc/{pid}") for pid in siblings):
    time.sleep(0.01)
os._exit(7)
"""


@needs_root
@unittest.skipUnless(os.path.exists("/proc/self/ns/time"), "needs time namespaces")
class TimeNamespace(support.Case):
    def namespaces(self):
        for offset in 100_000, -int(time.monotonic() / 2):
            yield offset * 10**9, ["unshare", "--time", "--monotonic", offset, "--fork"]

    def test_times_lie_between_the_programs_own_readings(self):
        sources = [("--backend", backend, "-e", "getpgid") for backend in BACKENDS]
        for _, inside in self.namespaces():
            for source in *sources, ("-e", "raw_syscalls:sys_enter", "--filter", "id == 121 || id == 155"):
                with self.subTest(source=source, inside=inside):
                    lines = self.trace("-T", *source, *PYTHON, BETWEEN_READINGS, under=inside)
                    self.check_last_line(lines)

    def check_last_line(self, lines, offset=0):
        """-T gives milliseconds, cut to three places."""
        before, _, after, _ = map(int, self.done.stdout.split())
        shown = [line for line in lines if "+++" not in line and "---" not in line][-1].split()[0]
        self.assertIn(int(shown.replace(".", "")),
                      range((before - offset) // 1000, (after - offset) // 1000))

    def test_a_target_inside_is_timed_by_wefts_clock(self):
        for offset, inside in self.namespaces():
            for backend in BACKENDS:
                lines = self.trace("-T", "--backend", backend, "-e", "getpgid", *inside, *PYTHON,
                                   BETWEEN_READINGS)
                self.check_last_line(lines, offset)

    def test_markers(self):
        (self.dir / "tracefs").mkdir()
        mounted = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none tracefs && exec "$@"', "sh"]
        if os.readlink("/proc/self/ns/pid") != "pid:[4026531836]":
            self.skipTest("needs the first PID namespace")
        for _, inside in self.namespaces():
            self.check_last_line(self.trace("-T", "--marker", "-e", "none", *PYTHON,
                                            BETWEEN_READINGS, under=mounted + inside))

    def test_a_recording_keeps_durations_and_the_time_of_day(self):
        for _, inside in self.namespaces():
            for backend in BACKENDS:
                readings = self.command(*inside, WEFT, "record", "-o", "data", "--backend", backend,
                                        "-e", "clock_nanosleep", *PYTHON, BETWEEN_READINGS).stdout
                before, wall_before, after, wall_after = map(int, readings.split())
                call, = (item for item in self.trace_json("-i", "data") if "dur" in item)
                self.assertIn(call["dur"], range(1, after - before))
                lines = self.trace("-i", "data", "--wall-clock", env={"TZ": "UTC"})
                seconds = range(wall_before // 10**9, wall_after // 10**9 + 1)
                self.assertIn(lines[0].strip()[:8],
                              [time.strftime("%T", time.gmtime(second)) for second in seconds])

    def test_stat_ends_at_its_timeout(self):
        for _, inside in self.namespaces():
            done = self.command(*inside, WEFT, "stat", "--timeout", 50, "-e", "task-clock",
                                "sleep", 1000)
            self.assertRegex(done.stderr, r" (0\.0[5-9]|0\.[1-9]|[1-9]\d?\.)\d* seconds time elapsed")


@needs_root
class OwnPager(support.Case):
    def check(self, *words):
        self.assertEqual(self.command(*words).stdout, "1\n")
        for backend in BACKENDS:
            with self.subTest(backend=backend):
                items = self.trace_json("--backend", backend, "-e", "write,chdir", *words)
                self.assertEqual(self.done.stdout, "1\n", "weft made the program supply a page")
                if backend != "perf":
                    self.assertEqual([item["args"] for item in items
                                      if item.get("name") == "chdir" and "dur" in item],
                                     [{"filename": "paged/in"}])
        done = self.weft("strace", "-f", "--seccomp-bpf", "--backend", "ptrace", "-e", "write,chdir",
                         *words)
        self.assertEqual(done.stdout, "1\n")

    def test_userfaultfd(self):
        self.check(program("own_pager"), "userfaultfd")

    @unittest.skipUnless(os.path.exists("/dev/fuse"), "needs FUSE")
    def test_fuse(self):
        self.check("unshare", "-m", program("own_pager"), "fuse", self.dir)


class Siblings(support.Case):
    def test_they_are_reaped_and_the_commands_status_is_kept(self):
        for backend in BACKENDS:
            for words in ["trace"], ["trace", "--no-inherit"], ["strace"], ["strace", "-f"]:
                with self.subTest(backend=backend, words=words):
                    self.weft(*words, "--backend", backend, "-o", "out", "-e", "clone",
                              *PYTHON, SIBLING, status=7)

    @needs_root
    def test_under_stat(self):
        self.weft("stat", "-e", "task-clock", *PYTHON, SIBLING, status=7)


@needs_root
class StoppedTarget(support.Case):
    def test_the_call_that_a_stop_interrupted_is_not_shown_as_open(self):
        target = self.start("cat", stdin=subprocess.PIPE)
        call = pathlib.Path(f"/proc/{target.pid}/syscall")
        wait_until(lambda: call.read_text().split()[1:2] == ["0x0"] and
                   "pipe" in call.with_name("wchan").read_text(), "the read")
        target.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, target.pid, os.WSTOPPED)
        self.assertEqual(self.trace("--backend", "bpf", "-e", "read", "-p", target.pid, "true"), [])


class Terminated(support.Case):
    def test_one_sigterm_ends_weft_wherever_it_is_blocked(self):
        reader, full = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, full)
        os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
        os.mkfifo(self.dir / "fifo")
        cases = {
            "output": [TRACE, "-o", "-"],
            "errors": [TRACE],
            "seccomp": [WEFT, "strace", "-f", "--seccomp-bpf", "--backend", "ptrace", "-e", "kill",
                        "-o", "/dev/null"],
            "reader": [WEFT, "strace", "-o", "|cat >/dev/null; cat fifo"],
        }
        if os.geteuid() == 0:
            cases["counts"] = [WEFT, "stat", "-e", "task-clock"]
        tracers = {name: self.start(*words, "sh", "-c", f": >{name}; exec sleep 1000", stdout=full,
                                    stderr=full, start_new_session=True)
                   for name, words in cases.items()}
        for name, tracer in tracers.items():
            self.addCleanup(end_group, tracer.pid)
            wait_until((self.dir / name).exists, name)
            tracer.terminate()
        self.assertEqual({name: tracer.wait(support.PATIENCE) for name, tracer in tracers.items()},
                         dict.fromkeys(cases, 128 + signal.SIGTERM))


def end_group(leader):
    subprocess.run(["sh", "-c", f"kill -KILL -{leader}"], stderr=subprocess.DEVNULL)
