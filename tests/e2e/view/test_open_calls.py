"""Totals while weft is stopped, and calls that stay blocked or never return."""

import fcntl
import json
import os
import pathlib
import re
import select
import signal
import subprocess

import support
from support import program
from support.stream import StreamCase


@support.needs_root
class StoppedTracer(StreamCase):
    def test_totals_are_exact_with_20000_threads(self):
        rows = self.trace_json("--backend", "bpf", "-s", "-e", "lseek", program("crowd"), "threads", 20000)
        self.assertEqual({(row["type"], row.get("calls")) for row in rows}, {("summary", 100)})
        self.assertEqual(len(rows), 20000)


class OpenCalls:
    """The caller blocks in a read of its input until it is asked."""

    def start_on(self, *words):
        return self.start_trace("--backend", self.backend, "-e", "read", *words,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def blocked_lines(self):
        return [line for line in self.lines() if re.search(r"read\(fd: 0.*\) \.\.\.$", line)]

    def test_a_blocked_call_shows_before_it_returns(self):
        tracer = self.start_on("--duration", "150", program("edges"), "on_demand")
        support.wait_until(self.blocked_lines, "the ... line")
        tracer.communicate(timeout=support.PATIENCE)
        [returned] = [line for line in self.lines() if "[continued]" in line]
        self.assertGreaterEqual(float(re.search(r"\( *([\d.]+) ms", returned)[1]), 150)
        self.assertEqual(len(self.blocked_lines()), 1)

    def wait_for_read(self, pid):
        support.wait_until(lambda: "pipe" in pathlib.Path(f"/proc/{pid}/wchan").read_text(), "the read")

    def test_a_call_that_was_blocked_at_the_start(self):
        caller = self.start_caller()
        self.wait_for_read(caller.pid)
        self.start_on("--duration", "20", "-p", caller.pid)
        support.wait_until(self.blocked_lines, "the ... line")

    def test_totals_list_a_call_that_was_killed(self):
        tracer = self.start_on("-s", "--format", "json", "sh", "-c", "echo $$; read line")
        pid = int(tracer.stdout.readline())
        self.wait_for_read(pid)
        os.kill(pid, signal.SIGKILL)
        tracer.wait(support.PATIENCE)
        rows = map(json.loads, self.lines())
        if self.backend == "perf":  # it sees the kernel's return, and not the SIGKILL that is pending
            self.assertEqual([row["errors"] for row in rows if row.get("tid") == pid], [1])
            return
        self.assertEqual([(row["tid"], row["name"], row["unfinished"]) for row in rows if row["type"] == "unfinished"],
                         [(pid, "read", 1)])

    def test_totals_list_a_call_that_outlasts_the_trace(self):
        caller = self.start_caller()
        tracer = self.start_on("-s", "-p", caller.pid)
        self.ask(caller, 1)
        self.wait_for_read(caller.pid)
        tracer.send_signal(signal.SIGINT)
        tracer.wait(support.PATIENCE)
        self.assertEqual([line for line in self.lines() if "never" in line], ["   never returned: read (1)"])


class WithoutStops(OpenCalls):
    def test_a_call_that_is_made_again_is_not_taken_for_blocked(self):
        """strace stops weft twice while it examines cat, which meanwhile goes from read to read."""
        cat = self.start("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        call, stops = pathlib.Path(f"/proc/{cat.pid}/task/{cat.pid}/syscall"), self.dir / "stops"
        data = "x" * fcntl.fcntl(cat.stdout, fcntl.F_SETPIPE_SZ, 4096)

        def feed():
            os.write(cat.stdin.fileno(), data.encode())

        def at_stop(number, action, wait):
            support.wait_until(lambda: stops.read_text().count("stopped by") == number, "a stop")
            action()
            support.wait_until(wait, "cat")
            os.kill(int(pathlib.Path(f"/proc/{under.pid}/task/{under.pid}/children").read_text()),
                    signal.SIGCONT)

        feed()
        select.select([cat.stdout], [], [], support.PATIENCE)
        self.wait_for_read(cat.pid)
        reading = call.read_text()
        stops.touch()
        under = self.start("strace", "-o", stops, "-P", call, "--inject=read:signal=STOP:when=2",
                           "--inject=openat:signal=STOP:when=2", support.TRACE, "-o", "trace.out",
                           "--backend", self.backend, "--format", "json", "-e", "read", "-p", cat.pid)
        at_stop(1, feed, lambda: call.read_text().split()[1:2] == ["0x1"])
        at_stop(2, lambda: cat.stdout.read(2 * len(data)), lambda: call.read_text() == reading)
        support.wait_until(lambda: stops.read_text().count("read(") >= 4, "the second look")
        cat.stdin.close()
        under.wait(support.PATIENCE)
        self.assertEqual([row.get("ret") for row in map(json.loads, self.lines()) if row["type"] == "syscall"],
                         [4096, 0])


@support.needs_root
class Bpf(WithoutStops, StreamCase):
    backend = "bpf"


@support.needs_root
class Perf(WithoutStops, StreamCase):
    backend = "perf"


class Ptrace(OpenCalls, StreamCase):
    backend = "ptrace"
