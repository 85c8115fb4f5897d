"""--inject: against strace, and where trace goes further."""

import collections
import json
import pathlib
import signal
import subprocess

import support
from e2e.view.test_formats import SCHEMA
from support import NEWEST_STRACE, TRACE, WEFT, needs_newest_strace, needs_root, program, users
from support.strace_oracle import SAME_ADDRESSES

SHOWN = "trace=chdir,getcwd,umask,dup,socket,exit_group"
# Each is given after -f and -e SHOWN, to strace and to weft.
AS_STRACE = [
    "-e inject=chdir:error=ENOENT:when=2+2",
    "--inject=chdir:error=eio:when=2..5+3 --inject=dup,umask:retval=0x7",
    "-e fault=chdir:when=3+ --fault=dup:error=4000 -e fault=socket:error=3001",
    "-e inject=chdir,dup:error=EIO:when=1 -e inject=chdir:error=EPERM:when=9:when=2..3",
    "-e inject=access:error=EIO -e fault=none",
    "-e inject=chdir:signal=USR1:when=2",
    "-e inject=chdir:signal=10:error=ERESTARTSYS:delay_exit=1e3:when=1",
    "-e inject=getcwd:signal=SIGKILL",
    "-e inject=chdir:retval=5:syscall=getpid -e trace=chdir,getpid",
    "-e inject=chdir:delay_enter=1ms:when=1 -e inject=getcwd:delay_exit=0.001s:error=EIO",
    "-e inject=chdir:poke_enter=@arg1=2f00:when=2 -e inject=getcwd:poke_exit=@arg1=4142",
    "-e inject=getcwd:retval=3:poke_exit=@arg1=2f7800:delay_exit=1",
    "-e trace=/access -e inject=/access:poke_enter=@arg1=2f00,@arg2=00:when=2",
    "-e inject=chdir:poke_exit=@arg1=2f00:when=3 -e raw=dup -e inject=dup:retval=77",
    "-e inject=chdir,dup:retval=-5000:when=1",
    "-e inject=exit_group:error=EIO:when=1",
    "-e inject=all:error=EROFS -P /usr",
    "-e trace=getsockname,socket -e inject=socket:error=EMFILE",
    "-Z -e inject=chdir:error=EIO:when=6",
]
BAD_RULES = {
    "write:error=EFOO": "at column 7: error= takes a name such as ENOSPC",
    "write:error=4096": "from 1 to 4095",
    "write:error=EIO:retval=1": "at column 17: error= and retval= both",
    "write:eror=EIO": "'eror' is unknown; a rule is SYSCALLS followed by any of :error=ERRNO",
    "write": "it does nothing",
    ":error=EIO": "a rule starts with syscalls",
    "wirte:error=EIO": "did you mean 'write'",
    "write:signal=0": "signal= takes",
    "write:delay_exit=-1": "delay_exit= takes",
    "write:delay_exit=1:delay_exit=2": "comes twice",
    "write:error=1:when=3..2": "when= takes FIRST[..LAST][+[STEP]]",
    "write:error=1:when=1+0": "when= takes",
    "write:error=1:syscall=read": "%pure",
    "write:poke_enter=@arg8=00": "poke_enter= takes",
    "write:poke_enter=@arg1=0": "poke_enter= takes",
    "write:poke_exit=@arg1=" + "00" * 1025: "up to 1024 bytes",
}


class Case(support.Case):
    def setUp(self):
        super().setUp()
        users.hand_over(self.dir)
        self.program = users.public_copy(program("injected_anyabi"))


@needs_newest_strace
class AsStrace(Case):
    def outcome(self, tracer, options, command, **how):
        """The status, the program's output, and each task's lines."""
        for log in self.dir.glob("log.*"):
            log.unlink()
        done = self.command(*SAME_ADDRESSES, *tracer, "-ff", "-o", "log", "-e", SHOWN, *options.split(),
                            *command, status=None, **how)
        logs = "".join(sorted(log.read_text() for log in self.dir.glob("log.*")))
        return f"status {done.returncode}\n{done.stdout}--- logs\n{logs}"

    def compare(self, rows, tracers, bits=64, **how):
        strace, traced = map(users.public_copy, (NEWEST_STRACE, program("injected_anyabi", bits)))
        for options in rows:
            theirs = self.outcome([strace], options, [traced], **how)
            self.assertIn("+++", theirs, options)
            for tracer in tracers:
                with self.subTest(options=options, tracer=tracer):
                    weft = [users.public_copy(WEFT), "strace", *tracer]
                    self.assertEqual(self.outcome(weft, options, [traced], **how), theirs)

    @needs_root
    def test_as_root(self):
        self.compare(AS_STRACE, [["--backend", "bpf"], ["--backend", "ptrace"]])

    def test_as_an_ordinary_user(self):
        self.compare(AS_STRACE, [[]], **users.AS_ORDINARY_USER)

    def test_32_bit_program(self):
        if support.ON_ARM64:
            self.skipTest("weft has no tables for 32-bit Arm")
        self.compare(AS_STRACE[:2] + AS_STRACE[5:], [[]], bits=32)

    def test_the_first_execve_is_neither_counted_nor_altered(self):
        options = "-e trace=execve -e raw=execve -e inject=execve:error=EIO:when=1"
        for tracer in [NEWEST_STRACE], [WEFT, "strace"]:
            self.assertRegex(self.outcome(tracer, options, ["env", "/bin/true"]),
                             r"^status 126\n.*\nexecve.* = 0\nexecve.* = -1 EIO .* \(INJECTED\)\n\+\+\+")

    def test_calls_that_are_not_traced_are_left_alone(self):
        for limit in [], ["--syscall-limit=2"]:
            ours, theirs = (self.command(*tracer, *limit, "-o", name, "-e", "chdir", "--fault=chdir", self.program)
                            for name, tracer in (("ours", [WEFT, "strace"]), ("theirs", [NEWEST_STRACE])))
            self.assertEqual(ours.stdout, theirs.stdout)
            self.assertEqual((self.dir / "ours").read_text(), (self.dir / "theirs").read_text())

    def test_both_refuse_the_same_rules(self):
        for option in [f"--inject={rule}" for rule in BAD_RULES] + [
                "--fault=write:retval=1", "--inject=write:error=1:when=65536",
                "--inject=write:error=1:probability=1"]:
            for tracer in [NEWEST_STRACE], [WEFT, "strace"]:
                self.command(*tracer, option, "touch", "ran", status=1)
        self.assertFalse((self.dir / "ran").exists())


class Trace(Case):
    def writes(self, *options, count=6, files=("a", "b"), **how):
        """For each file, the second letter of each write's errno, or a dot."""
        self.lines = self.trace(*options, self.program, count, *files, **how)
        return self.done.stdout.split()

    def test_each_rule_has_its_own_paths_filter_and_count(self):
        self.assertEqual(self.writes("--inject", "pwrite64:error=ENOSPC:when=3+", "-P", "./b"),
                         ["......", "..NNNN"])
        self.assertEqual(sum(line.endswith("device) (INJECTED)") for line in self.lines), 4)
        self.assertEqual(self.writes("--inject", "pwrite64:error=EIO:when=2", "-P", "a",
                                     "--inject", "pwrite64:error=EPERM:when=2+", "-P", "b",
                                     "--filter", "pos != 3",
                                     "--inject", "pwrite64:error=EBADF", "--filter", "pos >= 5"),
                         [".I...B", ".PP.PP"])

    def test_a_rule_obeys_the_filter_of_e_but_not_its_list(self):
        rule = "--inject", "pwrite64:error=EIO"
        self.assertEqual(self.writes("-e", "pwrite64", "--filter", "pos == 1", *rule), [".I...."] * 2)
        self.assertEqual(self.writes("-e", "exit_group", *rule), ["IIIIII"] * 2)
        self.assertEqual(len(self.lines), 1)
        self.assertEqual(self.writes("--comm-filter", "other", *rule), ["......"] * 2)
        self.assertIn("--inject pwrite64:error=EIO applied to no call", self.done.stderr)

    def test_a_seed_repeats_a_run(self):
        def run(seed, *options):
            return self.writes(*options, "--inject", f"pwrite64:error=EIO:probability=25%{seed}",
                               count=400, files=["a"])[0]

        first = run(":seed=1")
        self.assertIn(first.count("I"), range(70, 130))
        self.assertEqual(run(":seed=1", "--backend", "ptrace"), first)
        self.assertNotEqual(run(":seed=2"), first)
        unseeded = run("")
        self.assertEqual(run(":seed=" + self.done.stderr.split(":seed=")[1].split()[0]), unseeded)

    def test_json_stacks_and_recordings_have_the_mark(self):
        options = ["-e", "pwrite64", "--max-stack", "4", "--inject", "pwrite64:error=ENOENT:when=1",
                   "--inject", "pwrite64:delay_enter=1:when=1..2", self.program, 3, "a"]
        self.weft("record", "-o", "data", *options)
        for source in options, ["-i", "data"]:
            calls = [each for each in self.trace_json(*source) if each["type"] == "syscall"]
            self.assertEqual([call.get("injected") for call in calls], [["error", "delay"], ["delay"], None])
            SCHEMA.validate(calls[0])
            self.assertIn("write_files", json.dumps(calls[0]["stack"]))
        self.assertRegex(self.trace("-i", "data")[0], r"= -1 ENOENT .* \(INJECTED\) \(DELAYED\)$")
        self.trace("-i", "data", "--flamegraph", "f.folded", "--flamegraph-weight", "count")
        self.assertRegex((self.dir / "f.folded").read_text(), r"write_files;.*pwrite64;\(INJECTED\) 1\n")

    def test_a_call_whose_path_is_poked_still_passes_its_filter(self):
        lines = self.trace("-q", "--inject", "/access:poke_enter=@arg1=2f00", "-P", "/read-only", self.program)
        self.assertRegex("\n".join(lines), r'^.*filename: "?/\W.* = 0 \(INJECTED: args\)$')

    def test_a_signal_alone_marks_its_call(self):
        lines = self.trace("-e", "dup", "--inject", "dup:signal=USR1", self.program)
        self.assertRegex(lines[0], r"= 3 \(INJECTED: signal\)$")

    def test_why_does_not_explain_what_was_injected(self):
        lines = self.trace("--why", "-e", "/access", "--inject", "/access:error=ENOENT", "-P", "/read-only",
                           self.program)
        self.assertRegex("\n".join(lines), r"^.*\(INJECTED\)$")

    @needs_root
    def test_other_calls_are_traced_and_do_not_stop(self):
        objects = self.trace_json("--inject", "fsync:delay_enter=30ms:delay_exit=50ms", self.program, "measure")
        took, stops = map(int, self.done.stdout.split())
        self.assertGreaterEqual(took, 80)
        self.assertLess(stops, 100)
        calls = [each for each in objects if each["type"] == "syscall"]
        counts = collections.Counter(call["name"] for call in calls)
        self.assertEqual((counts["execve"], counts["fsync"], counts["getppid"]), (1, 1, 10000))
        self.assertGreaterEqual(next(call["dur"] for call in calls if call["name"] == "fsync"), 80e6)

    def test_a_summary_counts_calls_of_both_backends(self):
        text = "\n".join(self.trace("-s", "--inject", "pwrite64:error=EIO:when=2+", self.program, 5, "a"))
        self.assertRegex(text, r"pwrite64 +5 +4 ")
        self.assertRegex(text, r"execve +1 +0 ")

    def test_a_running_process_goes_on_unaltered_afterwards(self):
        for how in {}, users.AS_ORDINARY_USER:
            if how and pathlib.Path("/proc/sys/kernel/yama").exists() and int(
                    pathlib.Path("/proc/sys/kernel/yama/ptrace_scope").read_text()):
                continue
            server = self.start(self.program, "serve", stdin=subprocess.PIPE, stdout=subprocess.PIPE, **how)

            def ask(server=server):
                server.stdin.write("x")
                server.stdin.flush()
                self.assertEqual(server.stdout.readline(), "ready\n")

            ask()
            self.assertIn("= 0", server.stdout.readline())
            tracer = self.start(users.public_copy(WEFT), "trace", "-vv", "-p", server.pid, "-e", "chdir",
                                "--inject", "chdir:error=EIO", "--inject", "chdir:delay_enter=1h:when=2",
                                stderr=subprocess.PIPE, **how)
            next(line for line in tracer.stderr if "tracing" in line)
            ask()
            self.assertIn("= -1, errno 5", server.stdout.readline())
            ask()
            next(line for line in tracer.stderr if line.endswith("...\n"))
            tracer.send_signal(signal.SIGKILL if how else signal.SIGINT)
            tracer.wait(support.PATIENCE)
            self.assertIn("= -1, errno 5", server.stdout.readline())
            ask()
            self.assertIn("= 0", server.stdout.readline())

    def test_a_child_that_outlives_the_trace_keeps_a_tracer(self):
        tracer = self.start(TRACE, "-o", "log", "-e", "chdir", "--inject", "chdir:error=EIO", "sh", "-c",
                            "exec 3<&0; (read _ <&3; cd / && echo works) &", stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        next(line for line in tracer.stderr if "waiting for the traced processes" in line)
        self.assertEqual(tracer.communicate("\n")[0], "works\n")

    def test_refusals(self):
        rule = "--inject", "write:error=EIO"
        rows = [(["--inject", text, "touch", "ran"], message) for text, message in BAD_RULES.items()]
        for words, message in rows + [
            (["--inject", "write:error=1:probability=2", "touch", "ran"], "from 0 to 1"),
            (["--inject", "write:error=1:seed=2", "touch", "ran"], "needs a probability"),
            ([*rule, "--filter", "ret < 0", "touch", "ran"], "before a call has a result"),
            ([*rule, "--backend", "perf", "touch", "ran"], "needs ptrace"),
            ([*rule, "-i", "data"], "cannot go with --inject"),
            ([*rule, "-a", "touch", "ran"], "never alters the whole system"),
        ]:
            with self.subTest(words=words):
                under = support.OWN_NAMESPACE if "-a" in words and users.AS_ORDINARY_USER else []
                done = self.command(*under, TRACE, *words, status=None)
                self.assertNotEqual(done.returncode, 0)
                self.assertIn(message, done.stderr)
                self.assertFalse((self.dir / "ran").exists())
