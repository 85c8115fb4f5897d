"""What each backend shows of inputs that are hard to capture, and of calls that seccomp refuses."""

import signal

import support
from support import WEFT, needs_root, program
from support.hard_inputs import HardInputs, SystemWideInputs

KILLED = 128 + signal.SIGSYS
REFUSED = r"= -1 ESECCOMP \(Trapped or killed by seccomp\)$"


@needs_root
class Command(HardInputs, support.Case):
    pass


@needs_root
class SystemWide(SystemWideInputs, support.Case):
    pass


class Ptrace(HardInputs, support.Case):
    scope, reads_at_entry = ["--backend", "ptrace"], True


@needs_root
class Seccomp(support.Case):
    words = ["-e", "mkdirat,unlinkat", program("inputs"), "trapped"]

    def test_lines_and_summaries(self):
        for backend in ["bpf", "ptrace"] + ([] if support.ON_ARM64 else ["perf"]):
            with self.subTest(backend):
                lines = self.trace("--backend", backend, "--errno", "ESECCOMP", *self.words, status=KILLED)
                self.assertEqual(len(lines), 2, lines)
                for line in lines:
                    self.assertRegex(line, REFUSED)
                summary = self.trace("--backend", backend, "-s", *self.words, status=KILLED)
                self.assertRegex("\n".join(summary), r"(?m)^ *mkdirat +1 +1 ")

    def test_recording(self):
        self.weft("record", "-o", "data", *self.words, status=KILLED)
        self.assertRegex(self.trace("-i", "data")[0], r"mkdirat\(.*refused.*" + REFUSED)

    @support.needs_newest_strace
    def test_strace_keeps_its_text(self):
        def output(*words):
            self.command(*words, "-o", "log", "-e", "signal=none", *self.words, status=-signal.SIGSYS)
            return sorted((self.dir / "log").read_text().splitlines())

        for options in [], ["-z"], ["-Z"], ["-c", "-U", "errors,calls,name"]:
            theirs = output(support.NEWEST_STRACE, *options)
            for backend in "bpf", "ptrace":
                self.assertEqual(output(WEFT, "strace", "--backend", backend, *options), theirs)
