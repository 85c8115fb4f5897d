"""Nothing goes missing while tasks preempt each other inside tracepoints, as they can since 7.0."""

import collections
import re
import signal

from support import PATIENCE, program
from support.stream import StreamCase, WithHooks, calls

CROWD = program("crowd")
PROCESSES, CALLS, CHILDREN = 8, 600, 8
# The ring holds the whole run, so that no loss can be put down to a slow reader.
ROOMY = "-m", "64M"


class Crowd(WithHooks, StreamCase):
    hooks = "tracepoints"

    def check_calls(self, lines):
        pattern = r"statx\(dfd: CWD, filename: /proc/crowd-(\d+), .* = -1 ENOENT"
        shown = [int(found[1]) for call in calls(lines) if (found := re.match(pattern, call))]
        self.assertEqual((len(shown), len(set(shown))), (PROCESSES * CALLS,) * 2)
        self.assertEqual([line for line in lines if "LOST" in line], [])

    def test_every_statx_on_the_machine(self):
        tracer = self.start_trace(*ROOMY, "-e", "statx")
        self.command(CROWD, "calls", CALLS)
        tracer.send_signal(signal.SIGINT)
        self.assertEqual(tracer.wait(PATIENCE), 0)
        self.check_calls(self.lines())

    def test_every_call_of_a_command(self):
        self.check_calls(self.trace(*ROOMY, CROWD, "calls", CALLS))
        self.assertEqual(self.done.stderr, "")

    def test_the_kernel_counts_every_call(self):
        [row] = self.trace_json("--summary-mode", "total", "-e", "statx", CROWD, "calls", CALLS)
        self.assertEqual(row["calls"], PROCESSES * CALLS)

    def test_every_child_with_its_exec_signal_and_exit(self):
        self.weft("strace", "-f", "-o", "log", "-e", "execve", CROWD, "children", CHILDREN)
        stories = collections.defaultdict(str)
        for line in self.lines("log"):
            pid, text = line.split(None, 1)
            stories[pid] += text
        whole = r'execve\(.*"child".* = 0--- SIGUSR1 \{[^}]*\} ---\+\+\+ exited with 10 \+\+\+'
        children = [story for story in stories.values() if "SIGCHLD" not in story]
        self.assertEqual([story for story in children if not re.fullmatch(whole, story)], [])
        self.assertEqual(len(children), PROCESSES * CHILDREN)


class CrowdOnFunctions(Crowd):
    hooks = "functions"

    def test_every_call_of_a_command(self):
        self.check_calls(self.trace(*ROOMY, "-e", "statx", CROWD, "calls", CALLS))
        self.assertEqual(self.done.stderr, "")

    def test_every_child_with_its_exec_signal_and_exit(self):
        found = self.trace_json("-e", "execve", CROWD, "children", CHILDREN)
        self.assertEqual([call["ret"] for call in found if call["type"] == "syscall"],
                         [0] * (1 + PROCESSES * CHILDREN))
