"""Native stacks that something stands in the way of: a lost file, a return probe, a crash."""

import os
import shutil
import signal
import subprocess
import unittest

import support
from support.stacks import PATH, SOURCE, names

PROGRAM = support.program("stack_paths")
STACKS = ["-e", "getppid", "--max-stack", "32"]
BACKENDS = "bpf", "perf", "ptrace"
CRASH = r"""
#include <signal.h>
#include <unistd.h>
void (*volatile nothing)(void);
static void handle(int number) {}
__attribute__((noipa)) void fall(char how)
{
    signal(SIGUSR1, handle); raise(SIGUSR1);
    if (how == 'w') *(volatile int *)8 = 1;
    if (how == 'c') nothing();
    kill(getpid(), SIGTERM); pause();
}
int main(int count, char **words) { fall(words[1][0]); return 1; }
"""


@support.needs_root
class Obstacles(support.Case):
    def test_a_file_that_is_gone_before_its_first_stack(self):
        """weft is stopped from when it has seen the program until the program and its file are gone."""
        for backend, removal in ("bpf", "rm box/app"), ("perf", "umount box"):
            (self.dir / "box").mkdir(exist_ok=True)
            out = self.dir / backend
            script = f"cp {PROGRAM} box/app && box/app wait && {removal} && echo removed"
            tracer = self.start(
                "unshare", "-m", "sh", "-c", 'mount -t tmpfs none box && exec "$@"', "-",
                support.TRACE, "-o", out, "--backend", backend, "-e", "getppid/max-stack=4/,write",
                "sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            support.wait_until(lambda: out.exists() and " app/" in out.read_text(), "the program")
            tracer.send_signal(signal.SIGSTOP)
            tracer.stdin.close()
            self.assertEqual([tracer.stdout.readline() for _ in range(2)], ["ready\n", "removed\n"])
            tracer.send_signal(signal.SIGCONT)
            tracer.wait()
            self.assertRegex(out.read_text(), r"getppid.*\n +leaf .*\n +folded .*\n +middle .*\n +outer ")

    def test_return_probes(self):
        returns = [f"-euprobe:{PROGRAM}:{name}%return" for name in ("middle", "outer")]
        for backend in BACKENDS:
            with self.subTest(backend):
                lines = self.trace_json("--backend", backend, *returns, f"-euprobe:{PROGRAM}:leaf",
                                        *STACKS, PROGRAM)
                self.assertEqual([(line["name"], names(line)) for line in lines], [
                    ("uprobe:leaf", [*PATH, "main"]), ("getppid", [*PATH, "main"]),
                    ("uprobe:middle__return", ["outer", "main"]), ("uprobe:outer__return", ["main"])])

    def test_a_fatal_signal(self):
        self.command("gcc", "-xc", "-O1", "-", "-o", "app", input=CRASH)
        for backend, how, status, first in (("bpf", "w", 139, []), ("bpf", "c", 139, ["?"]),
                                            ("bpf", "k", 143, ["kill"]), ("perf", "k", 143, ["kill"]),
                                            ("ptrace", "w", 139, [])):
            with self.subTest(backend=backend, how=how):
                lines = self.trace_json("--backend", backend, "--errno", "EXDEV", "--max-stack", "9",
                                        "./app", how, status=status)
                handled, fatal = [line for line in lines if line["type"] == "signal"]
                self.assertNotIn("stack", handled)
                self.assertEqual(names(fatal), [*first, "fall", "main"])
        done = self.weft("strace", "-k", "-e", "none", "./app", "c", status=-signal.SIGSEGV)
        self.assertRegex(done.stderr, r"--- SIGSEGV .*\n > .*\n > .*\(fall\+.*\n > .*\(main\+")

    @unittest.skipUnless(shutil.which("perf"), "needs perf")
    def test_a_recording_whose_files_are_elsewhere(self):
        shutil.copy(PROGRAM, self.dir / "app")
        self.command("perf", "record", "-N", "-o", "data", "-e", "page-faults:u", "-c", "1", "./app")
        moved = self.dir / "copy" / self.dir.relative_to("/")
        moved.mkdir(parents=True)
        shutil.move(self.dir / "app", moved)
        done = self.weft("script", "-i", "data")
        self.assertRegex(done.stderr, rf"\Aweft: cannot find {self.dir}/app.* --symfs\n\Z")
        done = self.weft("script", "-i", "data", "--symfs", "copy")
        self.assertRegex(done.stdout, rf" _start.* \({self.dir}/app\)")
        self.assertEqual(done.stderr, "")


class SplitDwarf(support.Case):
    def build(self, *command):
        self.command(*command, "-O2", "-gsplit-dwarf", "-D_GNU_SOURCE", "-c", SOURCE, "-o", "app.o")
        self.command("gcc", "app.o", "-pthread", "-o", "app")

    def stack(self, **options):
        return self.trace_json("--backend", "ptrace", *STACKS, "--source-lines", "./app", **options)[0]

    def lines(self, line):
        return [(frame["symbol"], frame["file"], frame["line"]) for frame in line["stack"][1:4]]

    def test_frames_are_those_of_an_ordinary_build(self):
        expected = self.lines(self.trace_json("--backend", "ptrace", *STACKS, "--source-lines", PROGRAM)[0])
        for command in ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("clang", "-gdwarf-5"):
            self.build(*command)
            self.assertEqual(self.lines(self.stack()), expected)

    def test_a_unit_that_cannot_be_had_is_named(self):
        self.build("gcc", "-gdwarf-4")
        self.command("dwp", "-e", "app")
        os.remove(self.dir / "app.dwo")
        newest = support.CACHE / "elfutils/lib"
        if newest.exists() and not support.IS_STATIC:
            line = self.stack(env={**os.environ, "LD_LIBRARY_PATH": str(newest)})
            self.assertEqual(names(line), [*PATH, "main"])
        os.remove(self.dir / "app.dwp")
        for cause in "is missing", "no ELF file":
            self.assertEqual(names(self.stack()), ["leaf", "middle", "outer", "main"])
            self.assertRegex(self.done.stderr, rf"\Aweft: .*split DWARF.* {cause}.*\n\Z")
            if cause == "is missing":
                os.mkfifo(self.dir / "app.dwo")
