"""Totals while weft is stopped, and calls that stay blocked or never return."""

import json
import os
import pathlib
import re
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


@support.needs_root
class Bpf(OpenCalls, StreamCase):
    backend = "bpf"


@support.needs_root
class Perf(OpenCalls, StreamCase):
    backend = "perf"


class Ptrace(OpenCalls, StreamCase):
    backend = "ptrace"
