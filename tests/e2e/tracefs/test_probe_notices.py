"""What weft says when a probe leaves something out, cannot fire, or may harm the program."""

import shutil
import unittest

import support
from support.probes import PROGRAMS, own_group

NESTED = """#include <stdlib.h>
int down(int n) { return n ? down(n - 1) + 1 : 0; }
int main(int n, char **words) { for (int i = 0; i < 3; i++) down(atoi(words[1]) - 1); }"""

COROUTINES = """#include <ucontext.h>
ucontext_t home, task[2];
char stack[2][65536];
int step(int i) { return swapcontext(&task[i], &home); }
int main(void) {
    for (int i = 0; i < 2; i++) {
        getcontext(&task[i]);
        task[i].uc_stack = (stack_t){stack[i], 0, sizeof stack[i]};
        task[i].uc_link = &home;
        makecontext(&task[i], (void (*)(void))step, 1, i);
    }
    for (int turn = 0; turn < 4; turn++) swapcontext(&home, &task[turn % 2]);
}"""

THROWS = """int step(int i) { throw i; }
int main() { try { step(1); } catch (int) {} }"""


class Case(support.Case):
    def build(self, source, *flags, compiler="gcc"):
        name = "a.cc" if "++" in compiler else "a.c"
        (self.dir / name).write_text(source)
        self.command(compiler, "-g", name, *flags, "-o", "app")

    def notices(self, probe, binary="./app"):
        return self.weft("probe", "-x", binary, "-D", probe).stderr

    def run_trace(self, *words, **options):
        """(the notices, the lines)"""
        done = self.weft("trace", "-o", "log", *words, **options)
        return done.stderr, (self.dir / "log").read_text()


class LeftOut(Case):
    def test_each_variable_is_named_with_its_reason(self):
        self.build("struct point { long x, y; };"
                   "__attribute__((noipa)) long f(double factor, struct point at, int n, __int128 w)"
                   "{ volatile int local = n; return factor * local + at.x + w; }"
                   "int main(int n) { return f(1.5, (struct point){3, 4}, n, 1); }", "-O2")
        self.assertEqual(self.notices("f $params"),
                         "weft: $params of f leaves out factor (floating-point), "
                         "at (a struct: name its members), w (too wide: give it a type)\n")
        self.assertRegex(self.notices("f $vars"), r"^weft: \$vars .*, local \(no value yet\)\n$")
        self.assertEqual(self.notices("main $params") + self.notices("f n"), "")

    def test_parameters_without_names(self):
        for compiler in "g++", "clang++":
            self.build("template <class... T> int pack(T... rest) { return 0; }"
                       "int bare(int, int n) { return n; }"
                       "int main() { return pack(1, 2) + bare(1, 0); }", compiler=compiler)
            for function in "pack", "bare":
                self.assertIn("without a name of their own", self.notices(f"{function} $params"))

    def test_more_than_the_kernel_takes(self):
        self.build(f"int f({', '.join(f'int a{n}' for n in range(130))}) {{ return 0; }}"
                   "int main(void) {}")
        self.assertRegex(self.notices("f $params"), r"out a128 \(over the limit.*\), a129 \(")


@support.needs_root
class Returns(Case):
    def test_returns_that_the_kernel_drops_are_counted(self):
        self.build(NESTED)
        for depth, dropped in (64, 0), (65, 3), (100, 108):
            notices, lines = self.run_trace("-e", "uprobe:./app:down%return", "./app", str(depth))
            self.assertEqual(lines.count("down__return("), 3 * depth - dropped)
            self.assertRegex(notices, f"no return for {dropped} of {3 * depth} calls.* nested in 64"
                             if dropped else "^$")

    def test_an_installed_probe_in_stat_and_record(self):
        self.build(NESTED)
        group = self.enterContext(own_group())
        self.weft("probe", "-x", "./app", f"{group}:down=down%return")
        for command in "stat", "record":
            done = self.weft(command, "-e", f"{group}:down__return", "./app", "70")
            self.assertIn("no return for 18 of 210 calls", done.stderr)

    def test_a_filter_is_not_taken_for_a_loss(self):
        self.build(NESTED)
        notices, lines = self.run_trace("-e", "uprobe:./app:down%return $retval", "--filter",
                                        "retval == 7", "./app", "50")
        self.assertEqual((lines.count("down__return("), notices), (3, ""))

    def test_the_calls_of_the_kernels_trampoline_are_not_shown(self):
        self.build(NESTED)
        group = self.enterContext(own_group())
        self.weft("probe", "-x", "./app", f"{group}:down=down%return")
        for backend in "bpf", "perf", "ptrace":
            for probe in "uprobe:./app:down%return", f"{group}:down__return":
                for view in [], ["-s"]:
                    with self.subTest(backend=backend, probe=probe, view=view):
                        _, text = self.run_trace("--backend", backend, "-e", probe, "-e", "all",
                                                 *view, "./app", "2")
                        self.assertIn("mmap", text)
                        self.assertNotRegex(text, r"uretprobe|\buprobe[( ]")


class Hazards(Case):
    def test_the_file_shows_the_risk(self):
        for source, compiler, flags, risk in [
                (COROUTINES, "gcc", [], "switches stacks"),
                (COROUTINES, "gcc", ["-static"], "switches stacks"),
                ("void co_switch(void) {} int step(void) {} int main(void) {}", "gcc", [],
                 "switches stacks"),
                (THROWS, "g++", [], "an exception"),
                (THROWS, "g++", ["-static"], "an exception"),
                ("int step(void) {} int main(void) {}", "gcc", [], None),
                ("int step(void) {} int main(void) {}", "gcc", ["-static"], None)]:
            with self.subTest(source=source, flags=flags):
                self.build(source, *flags, compiler=compiler)
                self.assertRegex(self.notices("step%return"),
                                 f"^weft: the return probe .* kill .*{risk}.*\n$" if risk else "^$")
                self.assertEqual(self.notices("step"), "")

    def test_libc_is_judged_by_the_function(self):
        self.assertEqual(self.notices("getpid%return", "libc"), "")
        for function in "swapcontext", "_setjmp":
            self.assertIn("returns a second time", self.notices(f"{function}%return", "libc"))

    @unittest.skipUnless(shutil.which("rustc"), "needs rustc")
    def test_rust(self):
        (self.dir / "app.rs").write_text("fn main() {}")
        self.command("rustc", "app.rs")
        self.assertIn("a panic", self.notices("main%return"))

    @support.needs_root
    def test_the_warning_comes_before_the_program_starts(self):
        self.build(THROWS, compiler="g++")
        group = self.enterContext(own_group())
        self.assertIn("will kill", self.weft("probe", "-x", "./app", f"{group}:e=step%return").stderr)
        for probe in "uprobe:./app:step%return", f"{group}:e__return":
            notices, _ = self.run_trace("-e", probe, "sh", "-c", "echo started >&2")
            self.assertRegex(notices, "^weft: the return probe .* will kill .*\nstarted\n")

    @support.needs_root
    @unittest.skipUnless(shutil.which("ld.lld"), "needs lld")
    def test_a_semaphore_gets_a_notice_exactly_if_the_kernel_misses_it(self):
        outcomes = set()
        for flags in [], ["-fuse-ld=lld"], ["-fuse-ld=lld", "-Wl,-z,separate-loadable-segments"]:
            self.command("gcc", "-O2", PROGRAMS / "probed.c", *flags, "-o", "app")
            done = self.weft("trace", "-o", "log", "-e", "usdt:./app:demo:step", "./app")
            outcomes.add(("semaphore value=1" in done.stdout, "can never fire" in done.stderr))
        self.assertEqual(outcomes, {(True, False), (False, True)})
