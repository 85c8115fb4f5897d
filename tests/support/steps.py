"""For the tests that trace programs/steps.c."""

import subprocess

from support import TRACE, Case, program

STEPS = program("steps")


def numbers(objects):
    """Those of the program's own calls."""
    return [each["args"]["offset"] for each in objects if each.get("name") == "lseek"]


class StepsCase(Case):
    def record(self, *words, **options):
        return self.command(TRACE, "record", *words, **options)

    def start_trace(self, *words, under=()):
        """Returns at the program's first `wait`. weft's standard error goes to self.said()."""
        with open(self.dir / "said", "w") as said:
            tracer = self.start(*under, TRACE, *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                stderr=said)
        self.assertEqual(tracer.stdout.readline(), "\n", self.said())
        return tracer

    def go_on(self, tracer):
        """To the next `wait`, or to the program's end."""
        tracer.stdin.write("x")
        tracer.stdin.flush()
        tracer.stdout.readline()

    def said(self):
        return (self.dir / "said").read_text()

    def recorded(self, name, *words):
        return numbers(self.trace_json("-i", name, *words))
