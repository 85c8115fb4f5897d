"""Go's frames, against runtime.Callers()."""

import os
import shutil
import unittest

import support

PATHS = support.ROOT / "tests/e2e/programs/go_paths.go"
STRIPPED = "-ldflags=-s -w"
WITH_C = '''package main

// #include <unistd.h>
// extern void back(void);
// static void __attribute__((noinline)) in_c(void) { getpgid(0); back(); getpid(); }
import "C"

func init() { C.in_c() }
'''
CALLBACK = '''package main

import "C"

//export back
func back() { mark() }
'''


class GoCase(support.Case):
    go = shutil.which("go")

    def build(self, *flags, **variables):
        """The cache is kept, since from Go 1.20 on a first build compiles the runtime."""
        shutil.copy(PATHS, self.dir)
        environment = {"PATH": os.environ["PATH"], "GOCACHE": support.CACHE / "go-build",
                       "GOPATH": self.dir, "CC": "gcc", "CGO_ENABLED": "0", **variables}
        self.command(self.go, "build", "-o", "app", *flags, *sorted(self.dir.glob("*.go")),
                     env=environment, timeout=600)

    def check(self, *options):
        lines = self.trace_json("-e", "getppid", "--source-lines", *options, "./app")
        found = []
        for line in lines:
            if line["type"] == "syscall":
                self.assertNotIn("stack_truncated", line)
                frames = [f"{frame['symbol'].removesuffix('.abi0')} {frame['file']} {frame['line']} "
                          f"{str('inlined' in frame).lower()}" for frame in line["stack"]
                          # Go's account leaves out the wrappers that its compiler makes.
                          if not frame["symbol"].startswith("_cgoexp")]
                self.assertRegex(frames[1], "^syscall.Getppid ")
                found.append(";".join(frames[2:]) + ";")
        self.assertEqual(found, self.done.stderr.splitlines())
        self.assertIn(" true;", found[-2])

    def check_with_c(self, *flags):
        (self.dir / "c.go").write_text(WITH_C)
        (self.dir / "callback.go").write_text(CALLBACK)
        self.build(*flags, CGO_ENABLED="1")
        self.check()

    def check_probe(self):
        lines = self.trace("-e", "uprobe:./app:main.mark/max-stack=3/", "./app")
        self.assertIn("uprobe:main_mark", lines[0])
        self.assertEqual([line.split()[0] for line in lines[1:4]],
                         ["main.mark", "main.folded", "main.foldedTwice"])
        self.assertEqual(sum("uprobe:" in line for line in lines), 2)


@support.needs_root
@unittest.skipUnless(GoCase.go, "needs Go")
class DistributionsGo(GoCase):
    def test_stripped_on_each_backend_and_probed(self):
        self.build(STRIPPED)
        for backend in "bpf", "perf", "ptrace":
            self.check("--backend", backend)
        self.check_probe()
        listed = self.weft("probe", "-x", "./app", "-F", "runtime.main").stdout
        self.assertEqual(listed, "runtime.main\n")

    def test_with_symbols(self):
        self.build()
        self.check()


class Linkings:
    def test_position_independent(self):
        self.build(STRIPPED, "-buildmode=pie")
        self.check()
        self.check_probe()

    def test_with_c(self):
        for flags in ([STRIPPED], [STRIPPED, "-buildmode=pie"],
                      [STRIPPED + " -extldflags=-fuse-ld=lld", "-buildmode=pie"]):
            with self.subTest(flags):
                self.check_with_c(*flags)


@support.thorough
@support.needs_root
class DistributionsLinkings(Linkings, GoCase):
    pass


@support.thorough
@support.needs_root
class NewestGo(Linkings, GoCase):
    go = support.CACHE / "go-nocgo/bin/go"

    def test_stripped(self):
        self.build(STRIPPED)
        self.check()
        self.check_probe()
