"""-B and -A. The oracle is grep, on the lines of the whole trace."""

import json
import random
import re

import jsonschema

from support import ROOT, needs_root, wait_until
from support.steps import STEPS, StepsCase, numbers

FAILURES = "--errno", "EBADF"


def shape(lines):
    """Each call's number, and the separators."""
    return " ".join(line if line == "--" else re.search(r"(?:offset: |, )(\d+)\b", line)[1] for line in lines)


@needs_root
class Live(StepsCase):
    def test_each_format_and_backend(self):
        words = "-e", "lseek", *FAILURES, "-B", 2, "-A", 1, STEPS, 5, "fail", 3, "fail", 4, "fail", "fail", 3
        for options in ([], ["--format", "strace"], ["--format", "short"], ["--backend", "ptrace"],
                        ["--backend", "perf"]):
            with self.subTest(options):
                self.assertEqual(shape(self.trace(*options, *words)), "4 5 6 7 8 9 10 11 -- 13 14 15 16 17")

    def test_json_marks_matches_and_groups(self):
        objects = self.trace_json("-e", "lseek", *FAILURES, "-B", 1, STEPS, 2, "fail", 2, "fail")
        self.assertEqual([(each["args"]["offset"], each["match"], each["group"]) for each in objects],
                         [(2, False, 1), (3, True, 1), (5, False, 2), (6, True, 2)])
        for each in objects:
            jsonschema.validate(each, json.loads((ROOT / "docs/json.schema.json").read_text()))

    def test_a_filter_matches_only_the_calls_that_it_is_for(self):
        objects = self.trace_json("-e", "lseek", "--filter", "offset == 3", "-e", "nanosleep", "-B", 2,
                                  STEPS, "nap=1", 2, "nap=1", 2)
        self.assertEqual([each["name"] for each in objects], ["lseek", "nanosleep", "lseek"])
        self.assertEqual(numbers(objects), [2, 3])

    def test_an_event_matches_by_its_filter(self):
        objects = self.trace_json("-e", "syscalls:sys_enter_lseek", "--filter", "offset == 4", "-B", 1,
                                  "-A", 1, STEPS, 9)
        self.assertEqual([(each["args"]["offset"], each["match"]) for each in objects],
                         [(3, False), (4, True), (5, False)])

    def test_a_death_matches_whatever_is_selected(self):
        *calls, death = self.trace("-e", "lseek", "-B", 2, STEPS, 9, "die", status=137)
        self.assertEqual(shape(calls), "8 9")
        self.assertIn("+++ killed by SIGKILL +++", death)
        self.assertEqual(self.trace("-B", 2, STEPS, 9), [])

    def test_a_call_matches_while_it_is_blocked(self):
        for option in ["--duration", "150ms"], ["--filter", "fd == 0"]:
            with self.subTest(option):
                tracer = self.start_trace("-e", "lseek", "-e", "read", *option, "-B", 2, STEPS, 9, "wait")
                wait_until(lambda: " ...\n" in self.said(), "the blocked call")
                self.assertEqual(shape(self.said().splitlines()[-3:-1]), "8 9")
                self.go_on(tracer)
                tracer.wait()
                self.assertRegex(self.said(), r"read\(fd: 0.* \.\.\.\n.*continued.* = 1\n$")

    def test_max_events_counts_matches(self):
        lines = self.trace("-e", "lseek", *FAILURES, "--max-events", 1, "-B", 1, "-A", 2, STEPS, 3,
                           "fail", "fail", 5, "fail")
        self.assertEqual(shape(lines), "3 4 5 6")

    def test_lines_outlive_their_tasks(self):
        lines = self.trace("-e", "lseek", "--format", "strace", *FAILURES, "-B", 1100, STEPS,
                           "forks=1100", "fail")
        self.assertEqual(shape(lines).split(), [str(number) for number in range(1, 1102)])

    def test_a_recording_holds_only_the_groups(self):
        self.record("-e", "lseek", *FAILURES, "-B", 2, "-A", 1, STEPS, 5, "fail", 9, "fail")
        self.assertEqual(self.recorded("perf.data"), [4, 5, 6, 7, 14, 15, 16])


@needs_root
class Recorded(StepsCase):
    def setUp(self):
        super().setUp()
        chance = random.Random(1)
        steps = [chance.choice(["fail", "nap=1", "forks=1", 1, 3, 8]) for _ in range(80)]
        self.record("--compact", STEPS, *steps)

    def replay(self, *words):
        return self.trace_json("-i", "perf.data", *words)

    def test_it_agrees_with_grep(self):
        whole = self.trace("-i", "perf.data", "--format", "json")[1:]
        for before, after, option, pattern in (
                (0, 0, FAILURES, "EBADF"), (3, 0, FAILURES, "EBADF"), (0, 4, ["--failure"], '"errno"'),
                (7, 2, ["-P", "/dev/null"], '"/dev/null"'), (999, 999, FAILURES, "EBADF")):
            with self.subTest(before=before, after=after):
                found = self.command("grep", f"-B{before}", f"-A{after}", pattern,
                                     input="\n".join(whole) + "\n").stdout.split("--\n")
                self.assertEqual(self.replay(*option, "-B", before, "-A", after),
                                 [{**json.loads(line), "group": group, "match": pattern in line}
                                  for group, lines in enumerate(found, 1) for line in lines.splitlines()])

    def test_times(self):
        whole = self.replay("-e", "lseek")
        matches = [each for each in whole if "errno" in each]
        near = [each for each in whole if any(
            match["ts"] - 500_000 <= each["ts"] + each["dur"] <= match["ts"] + match["dur"] + 20_000
            for match in matches)]
        self.assertEqual(numbers(self.replay("-e", "lseek", *FAILURES, "-B", "0.5ms", "-A", "20us")),
                         numbers(near))

    def test_it_says_when_the_lines_before_do_not_fit(self):
        self.replay(*FAILURES, "-B", 100, "--queue-size", "2K")
        self.assertRegex(self.done.stderr, "less before it than -B asks for.* raise --queue-size")
