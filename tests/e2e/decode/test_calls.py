"""Runs each programs/calls_FAMILY.c, as a class named FAMILY. programs/harness.h says how."""

import platform
import shutil

import support
from support import expectations, strace_oracle, users

NEEDS_ROOT = 77
ATTEMPTS = 4  # what varies, such as a time, can be the same in two runs of strace by chance
MOST_SHOWN = 5000  # characters


class Family(support.Case):
    source = None

    def run_program(self, *tracer, bits, as_user=False):
        """The program's notes and the trace; or None if it needs root."""
        folder, output = self.dir / "work", self.dir / "trace"
        shutil.rmtree(folder, ignore_errors=True)
        output.unlink(missing_ok=True)
        folder.mkdir()
        program = support.program(self.source.stem, bits)
        if as_user:
            users.hand_over(self.dir)
            users.hand_over(folder)
            tracer, program = (users.public_copy(tracer[0]), *tracer[1:]), users.public_copy(program)
        done = self.command(*strace_oracle.SAME_ADDRESSES, *tracer, "-o", output, program,
                            cwd=folder, status=None, **(users.AS_ORDINARY_USER if as_user else {}))
        if done.returncode == NEEDS_ROOT:
            if as_user:
                return None
            self.skipTest("needs root")
        self.assertEqual(done.returncode, 0, done.stderr)
        return expectations.parse_notes(done.stdout), output.read_text(errors="replace")

    def report(self, problems):
        if problems:
            self.fail("\n".join([f"{len(problems)} in {self.source.name}", *problems])[:MOST_SHOWN])

    def check_backend(self, backend, bits):
        tracer = (support.WEFT, "trace", "--backend", backend)
        outcome = backend == "ptrace" and self.run_program(*tracer, bits=bits, as_user=True)
        notes, trace = outcome or self.run_program(*tracer, bits=bits)
        self.report(expectations.unmet(notes, trace.split("\n"), has_memory=backend != "perf"))

    def strace_lines(self, *tracer, bits):
        """Each task's lines between the program's first and last mark, without known differences."""
        notes, trace = self.run_program(*tracer, "-f", bits=bits)
        tasks = {}
        for task, lines in strace_oracle.parse(trace).items():
            kept = tasks[task] = []
            for line in lines:
                index = expectations.mark_index(line)
                kind = None if index is None else notes[index].kind
                if kind == "end":
                    break
                if kind == "begin":
                    kept.clear()
                elif kind == "differs":
                    kept[-1:] = ["known_difference()"]
                elif kind is None:
                    kept.append(line)
        return tasks

    def differences(self, strace, weft, options, bits):
        """After each attempt, the lines that weft has not yet had as this strace has them."""
        first, others, unequal = self.strace_lines(strace, *options, bits=bits), [], None
        for _ in range(ATTEMPTS):
            ours = self.strace_lines(*weft, *options, bits=bits)
            others.append(self.strace_lines(strace, *options, bits=bits))
            now = {(pair.task, pair.position): pair
                   for pair in strace_oracle.pairs(first, others, ours)
                   if not strace_oracle.agrees(pair)}
            unequal = {place: pair for place, pair in now.items()
                       if unequal is None or place in unequal}
            yield unequal

    def check_against_strace(self, options, bits):
        oracles = [support.NEWEST_STRACE] + (["strace"] if bits == 32 else [])
        for backend in ["bpf", "ptrace"] if users.AS_ORDINARY_USER else ["ptrace"]:
            weft = (support.WEFT, "strace", "--backend", backend)
            rounds = zip(*(self.differences(strace, weft, options, bits) for strace in oracles))
            for newest, *older in rounds:
                unequal = [pair for place, pair in newest.items()
                           if all(place in other for other in older)]
                if not unequal:
                    break
            self.report([f"on {backend}:\n{strace_oracle.describe(pair)}" for pair in unequal])


def family_tests():
    for bits in (64, 32) if platform.machine() == "x86_64" else (64,):
        for backend in ("ptrace", "bpf", "perf"):
            def on_backend(self, backend=backend, bits=bits):
                self.check_backend(backend, bits)
            yield (f"test_{backend}_{bits}",
                   on_backend if backend == "ptrace" else support.needs_root(on_backend))
        for name, options in (("plain", []), ("v", ["-v"]), ("y", ["-y"])):
            def against_strace(self, options=options, bits=bits):
                self.check_against_strace(options, bits)
            yield f"test_strace_{name}_{bits}", support.needs_newest_strace(against_strace)


for path in sorted((support.ROOT / "tests/e2e/programs").glob("calls_*.c")):
    family = path.stem.removeprefix("calls_")
    globals()[family] = type(family, (Family,), {"source": path, **dict(family_tests())})
