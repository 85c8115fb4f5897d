"""Runs each programs/calls_FAMILY.c, as a class named FAMILY. programs/harness.h says how."""

import platform
import shutil

import support
from support import expectations, strace_oracle, users

NEEDS_ROOT = 77
MAX_SHOWN = 5000  # characters


class Family(support.Case):
    source = None

    def empty_folder(self):
        folder = self.dir / "work"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        return folder

    def run_program(self, *tracer, bits, as_user=False):
        """The program's notes and the trace; or None if it needs root."""
        folder, output = self.empty_folder(), self.dir / "trace"
        output.unlink(missing_ok=True)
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
            self.fail("\n".join([f"{len(problems)} in {self.source.name}", *problems])[:MAX_SHOWN])

    def check_backend(self, backend, bits):
        tracer = (support.WEFT, "trace", "--backend", backend)
        outcome = backend == "ptrace" and self.run_program(*tracer, bits=bits, as_user=True)
        notes, trace = outcome or self.run_program(*tracer, bits=bits)
        self.report(expectations.unmet(notes, trace.split("\n"), has_memory=backend != "perf"))

    def compare(self, tracer, options, bits):
        """The unequal Pairs from begin_calls() to end_calls(), and the notes that allow some.

        Both are by task and the number of the call in it, which are the same in every run.
        """
        run = strace_oracle.trace_with_both(self, tracer, options,
                                            support.program(self.source.stem, bits),
                                            cwd=self.empty_folder())
        self.assertEqual(run.status, 0, run.stderr)
        notes, pairs, excuses = expectations.parse_notes(run.stdout), {}, {}
        for task, own in enumerate(run.tasks):
            calls = signals = 0
            for pair in own:
                index = expectations.mark_index(pair.theirs or "")
                kind = None if index is None else notes[index].kind
                if kind == "end":
                    break
                if kind == "begin":
                    pairs.clear()
                    calls = 0
                elif kind == "differs":
                    if notes[index].text.partition(":")[0] in ("", *options):
                        excuses[task, calls] = notes[index]
                elif (pair.theirs or pair.ours).startswith("---"):
                    signals += 1
                    pairs[task, -signals] = pair
                elif kind is None:
                    calls += 1
                    pairs[task, calls] = pair
        self.assertTrue(pairs)
        return {place: pair for place, pair in pairs.items() if pair.theirs != pair.ours}, excuses

    def check_against_strace(self, options, bits):
        unequal, excuses = self.compare([support.NEWEST_STRACE], options, bits)
        if bits == 32:
            to_debians, _ = self.compare(["strace"], options, bits)
            unequal = {place: pair for place, pair in to_debians.items() if place in unequal}
        by_ptrace, _ = self.compare(strace_oracle.WEFT_BY_PTRACE, options, bits)
        self.report([strace_oracle.describe(pair, "strace")
                     for place, pair in unequal.items() if place not in excuses] +
                    [f"line {note.line}: strace no longer differs at call {place[1]}"
                     for place, note in excuses.items() if place not in unequal] +
                    [strace_oracle.describe(pair, "ptrace") for pair in by_ptrace.values()])


class Unreadable(Family):
    source = support.ROOT / "tests/e2e/programs/calls_capture.c"

    def test_a_recording_keeps_what_was_read(self):
        notes = expectations.parse_notes(self.command(
            support.TRACE, "record", "-o", "calls.data", support.program("calls_capture")).stdout)
        self.report(expectations.unmet(notes, self.trace("-i", "calls.data")))
        calls = {each.get("name"): each for each in reversed(self.trace_json("-i", "calls.data"))}
        cut = calls["nanosleep"]["args"]["rqtp"]
        self.assertEqual(cut, {"tv_sec": 7, "unreadable": cut["unreadable"]})
        self.assertEqual(int(cut["unreadable"], 16) % 4096, 0)
        self.assertEqual(calls["writev"]["args"]["vec"].keys(), {"value", "truncated", "unreadable"})
        self.assertRegex("\n".join(self.trace("-i", "calls.data", "--format", "short")),
                         r'"0123"\.\.\.<unreadable 0x\w+000>')


def family_tests():
    for bits in (64, 32) if platform.machine() == "x86_64" else (64,):
        for backend in ("ptrace", "bpf", "perf"):
            def on_backend(self, backend=backend, bits=bits):
                self.check_backend(backend, bits)
            test = on_backend if backend == "ptrace" else support.needs_root(on_backend)
            yield f"test_{backend}_{bits}", support.thorough(test) if (backend, bits) == ("perf", 32) else test
        for name, options in (("plain", []), ("v", ["-v"]), ("y", ["-y"])):
            def against_strace(self, options=options, bits=bits):
                self.check_against_strace(options, bits)
            test = support.needs_root(support.needs_newest_strace(against_strace))
            yield f"test_strace_{name}_{bits}", support.thorough(test) if bits == 32 and name != "v" else test


for path in sorted((support.ROOT / "tests/e2e/programs").glob("calls_*.c")):
    family = path.stem.removeprefix("calls_")
    globals()[family] = type(family, (Family,), {"source": path, **dict(family_tests())})
