"""Reading the default line format, and driving a tracer that runs in the background."""

import re
import subprocess

from support import TRACE, Case, program, wait_until
from support.expectations import by_name, split_call

PREFIX = re.compile(r" *(\d+\.\d{3}) (?:\( *(?:[\d.]+ ms)?\): )?(?:\S.*?/(\d+) )?")


def times(lines):
    return [float(PREFIX.match(line)[1]) for line in lines]


def tid_of(line):
    return int(PREFIX.match(line)[2])


def join_parts(unfinished, continued):
    """The second part repeats the first argument, or all if an input came only after the entry."""
    name, first = unfinished.removesuffix(" ...").split("(", 1)
    inputs, _ = split_call(f"{name}({first}")
    outputs, ending = split_call(name + "(" + continued.split("(", 1)[1])
    if set(by_name(inputs)) <= set(by_name(outputs)):
        inputs = []
    return f"{name}({', '.join({**by_name(inputs), **by_name(outputs)}.values())}){ending}"


def calls(lines):
    """Each line from its call's name on, with the two parts of a split call joined."""
    joined, waiting = [], {}
    for line in lines:
        text, tid = line[PREFIX.match(line).end():], PREFIX.match(line)[2]
        if text.endswith(") ..."):
            waiting[tid] = len(joined)
            joined.append(text)
        elif "[continued]" in text and tid in waiting:
            place = waiting.pop(tid)
            joined[place] = join_parts(joined[place], text)
        else:
            joined.append(text)
    return joined


class StreamCase(Case):
    def assert_line(self, lines, pattern):
        self.assertRegex("\n".join(lines), re.compile(pattern, re.M))

    def start_trace(self, *words, under=(), output="trace.out", **options):
        """Returns once weft has begun to trace. Its messages go to the file `output`.notes."""
        notes = self.dir / f"{output}.notes"
        with open(notes, "w") as stream:
            tracer = self.start(*under, TRACE, "-vv", "-o", output, *words, stderr=stream, **options)
        wait_until(lambda: "weft: tracing\n" in notes.read_text() or tracer.poll() is not None,
                   "the start")
        self.assertIsNone(tracer.poll(), notes.read_text())
        return tracer

    def lines(self, name="trace.out"):
        return (self.dir / name).read_text().splitlines()

    def start_caller(self):
        """A process that makes numbered lseek calls when ask() says so."""
        caller = self.start(program("edges"), "on_demand", stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        self.assertEqual(caller.stdout.readline(), "ready\n")
        return caller

    def ask(self, caller, count):
        print(count, file=caller.stdin, flush=True)
        self.assertEqual(caller.stdout.readline(), "ready\n")


class WithHooks:
    """Put before a StreamCase, this gives every trace of it the --hooks in `hooks`."""

    def trace(self, *words, **options):
        return super().trace("--hooks", self.hooks, *words, **options)

    def start_trace(self, *words, **options):
        return super().start_trace("--hooks", self.hooks, *words, **options)
