"""-p NAME and --children. Each test runs again in a PID namespace of its own, as its process 1."""

import functools
import json
import os
import subprocess
import sys

from support import OWN_NAMESPACE, ROOT, TRACE, WEFT, Case, needs_root, program, wait_until

BACKENDS = "bpf", "perf", "ptrace"
LONG_NAME = "a-very-long-program-name"


def in_own_namespace(test):
    @functools.wraps(test)
    def run(self):
        if os.getpid() == 1:
            test(self)
        else:
            self.command(*OWN_NAMESPACE, sys.executable, "-m", "unittest", self.id(),
                         cwd=ROOT / "tests")
    return run


@needs_root
class Families(Case):
    def family(self, *words, name="elder"):
        if not (self.dir / name).exists():
            (self.dir / name).symlink_to(program("family"))
        process = self.start(self.dir / name, *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def finish(self, families):
        """The ids of all their members."""
        for family in families:
            family.stdin.close()
        return sorted(int(line) for family in families for line in family.stdout)

    def attach(self, families, *words):
        """Returns the ids of all members, and what weft said."""
        with open(self.dir / "log", "w") as log:
            weft = self.start(TRACE, *words, "-vv", "-e", "getsid", "-o", "out", stderr=log)
        said = (self.dir / "log").read_text
        wait_until(lambda: "weft: tracing" in said() or weft.poll() is not None, "the start")
        members = self.finish(families)
        self.assertEqual(weft.wait(), 0, said())
        return members, said()

    def callers(self, text=None):
        lines = map(json.loads, (text or (self.dir / "out").read_text()).splitlines())
        return sorted(line["pid"] for line in lines if line.get("name") == "getsid")

    @in_own_namespace
    def test_a_name_is_every_process_that_has_it(self):
        for backend in BACKENDS:
            with self.subTest(backend):
                families = [self.family(), self.family(), self.family(name="elders")]
                _, said = self.attach(families, "--backend", backend, "--format=json", "-p", " elder,")
                self.assertEqual(self.callers(), [families[0].pid, families[1].pid])
                self.assertEqual(said.count("4 descendants that already exist; --children"), 1)

    @in_own_namespace
    def test_a_long_name_is_matched_whole(self):
        families = [self.family(name=LONG_NAME), self.family(name=LONG_NAME + "2")]
        self.attach(families, "--format=json", "-p", LONG_NAME)
        self.assertEqual(self.callers(), [families[0].pid])

    @in_own_namespace
    def test_a_name_that_no_process_has(self):
        self.family()
        for command in "trace", "record", "stat":
            self.assertIn("no process is named 'Elder'; did you mean 'elder'?",
                          self.weft(command, "-p", "elder,Elder", status=125).stderr)
        self.assertIn("no process is named 'trace'", self.command(TRACE, "-p", "trace", status=125).stderr)
        self.assertIn("not a list of ids", self.weft("strace", "-p", "elder", status=1).stderr)

    @in_own_namespace
    def test_no_child_is_missed_while_they_are_being_forked(self):
        for backend in BACKENDS:
            with self.subTest(backend):
                family = self.family("storm")
                members, said = self.attach([family], "--backend", backend, "--format=json",
                                            "-p", family.pid, "--children")
                self.assertGreater(len(members), 3)
                self.assertEqual(self.callers(), members)
                self.assertNotIn("leaves out", said)

    @in_own_namespace
    def test_a_recording(self):
        for backend in BACKENDS:
            families = [self.family(), self.family(name="other")]
            elder = families[0].pid
            members, _ = self.attach(families, "record", "--backend", backend, "--children",
                                     "-p", f"other,{elder}")
            for words, expected in [([], members), (["-p", "elder"], members[:1]),
                                    (["-p", "the child"], members[1::3]),
                                    (["-p", "elder", "--children"], members[:3]),
                                    (["-p", elder + 1, "--children"], members[1:3])]:
                with self.subTest(f"{backend} {words}"):
                    done = self.command(TRACE, "-i", "out", "--format=json", "-o", "-", *words)
                    self.assertEqual(self.callers(done.stdout), expected)
        self.assertIn("no recorded process is named 'x'",
                      self.command(TRACE, "-i", "out", "-p", "x", status=125).stderr)

    @in_own_namespace
    def test_stat(self):
        for words, count in (["-p", "elder"], 1), (["-p", "elder", "--children"], 3):
            family = self.family()
            # The command starts once counting has, and lasts until the family has ended.
            weft = self.start(WEFT, "stat", "-x,", "-e", "syscalls:sys_enter_getsid", *words,
                              "sh", "-c", "echo; cat", stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            weft.stdout.readline()
            self.finish([family])
            said = weft.communicate()[1]
            self.assertRegex(said, f"(?m)^{count},,syscalls")
            self.assertEqual("--children" in said, count == 1)

    @in_own_namespace
    def test_weft_and_its_reader_are_no_descendants(self):
        os.mkfifo(self.dir / "ready")
        done = self.command("sh", "-c", """{ read _ <ready; exec "$0" -p $$ --children -e read true 2>&1; } |
                                           { echo >ready; exec cat; }""", TRACE)
        self.assertRegex(done.stdout, r"^weft: leaving out what carries this output: \w+/\d+;")
        self.assertNotRegex(done.stdout, r"(cat|trace)/\d+ read")
