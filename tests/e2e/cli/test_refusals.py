"""A refused run says why in one message, starts no command, and leaves its output file alone."""

import os
import pty
import shlex

from support import OWN_NAMESPACE, TRACE, WEFT, Case, needs_root, program
from support.perf_data import SWITCH, Maker
from support.users import AS_ORDINARY_USER, hand_over, public_copy

TRACE_OPTIONS = {
    "--duration x": "takes milliseconds, such as 10",
    "--max-events 0": "takes a whole number from 1",
    "--failure=1": "--failure takes no value",
    "-C x": "not a list of CPUs",
    "-C 999": "this machine has no CPU 999",
    "-F x": "takes all, maj or min",
    "-P ''": "needs a path",
    "-G ''": "needs a cgroup, such as",
    "-G a --container b": "both name a cgroup; give one",
    "-u zzzzqqqq": "unknown user .*getent passwd",
    "--max-stack 9999": "from 0 to 1024",
    "--min-stack 5 --max-stack 2": "nothing can pass",
    "--max-probes 3": "needs --methods",
    "--calls": "--calls needs functions",
    "--fields a": "--fields needs --methods",
    "--methods a --changes": "--changes needs --fields",
    "--plot a,b": "--plot takes one of",
    "-B x": "take a number of lines, or a time",
    "-A 1.5": "take a number of lines, or a time",
    "-B 5m": "could be minutes or millions of lines",
    "-B 1 -s": "cannot go with -s; give them to 'trace record'",
    "--from 1": "name one with -i",
    "--to 25:00": "a time of day",
    "--to 2026-02-30": "a time of day",
    "--queue-size 0": "takes a size such as",
    "--seccomp-bpf -p 4194303": "name a command, without",
    "--seccomp-bpf -D 1": "leave out -D",
    "--seccomp-bpf --no-inherit": "leave out --no-inherit",
    "--seccomp-bpf --backend bpf": "only with --backend ptrace",
    "--hooks functions --backend ptrace": "--hooks works only with --backend bpf",
    "--hooks tracepoints -e sched:sched_switch": "--hooks is for syscalls",
    "--timeline ./out": "named twice; give --timeline a file",
    "--timeline missing/file": "cannot write to missing/file",
    "--flamegraph-weight time": "needs --flamegraph FILE",
    "--by files": "--by takes one or more of file, peer",
    "--sort time": "--sort needs --by",
    "--by peer --backend perf": "--by peer works only with --backend bpf or ptrace",
    "--peer :80 --backend perf": "--peer works only with",
    "--peer localhost:80": "It looks up no names",
    "--peer :65536": "takes an IP address, a port or both",
    "--leaks -e openat": "must see every call",
    "--leaks --failure": "must see every call",
    "--top -S": "cannot go with -S; use -s",
    "--top --format json": "-s gives totals as JSON",
    "-e openat/stack-size=1/": "from 8 to",
    "-e openat --switch-on read": "'read' cannot be a switch",
    "-e " + ",".join(["read"] * 5000): "at most 4096 items; use globs",
}

# These are found only while the sources are opened.
EVENTS = {
    "-e sched:sched_swich": "did you mean 'sched:sched_switch'",
    "-e sched:sched_switch --filter 'x == 1'": "has no field 'x'.*prev_comm",
    "-e cpu-clock/x=1/": "unknown term 'x'; there are period",
    "-e cpu-clock --filter 'x == 1'": "give 'cpu-clock' its own -e",
    "-e uprobe:./missing:main": "cannot open ./missing",
    "-e uprobe:main": "is not kprobe:FUNCTION, uprobe:FILE:FUNCTION",
    f"-e uprobe:{program('probed')}:membres": "did you mean 'members'",
    "-e sched:sched_process_exit -m 1 --call-graph dwarf,65000": "cannot hold one stack; raise -m",
    "--marker": "from inside a PID namespace; run weft on the host",
}

STAT = {
    "-p 4194303 -a": "give one target",
    "-e cpu-clock/nr=1/": "stat only counts",
    "-x, -j": "two formats",
    "-I 0.1": "at least 1 millisecond",
}

STRACE = {
    "--stack-trace=x": "it takes symbol, source",
    "-c -U x": "does not support 'x'; it takes time",
    "-ff -o missing/file": r"cannot write to missing/file\.\d+",
}

READERS = {
    "script --time 5,1": "START,END in seconds",
    "script --format json -F comm": "leave out -F",
    "report --percent-limit 101": "from 0 to 100",
    "report -g sideways": "takes graph, none, caller, callee",
    "report --sort symbl": "did you mean 'symbol'",
    "doctor x": "takes no arguments",
    "help x": "'weft help' lists the commands",
}


class RefusalCase(Case):
    def contents(self):
        return {path.name: path.read_bytes() for path in self.dir.iterdir() if path.is_file()}

    def assert_refused(self, words, message, status=125, **options):
        before = self.contents()
        done = self.command(*words, status=status, **options)
        self.assertRegex(done.stderr, f"^weft: .*{message}.*\n$")
        self.assertEqual(self.contents(), before)

    def assert_all_refused(self, command, table, status=125):
        (self.dir / "out").write_text("precious")
        (self.dir / "out.old").write_text("older")
        # Some of these would be system-wide, were they taken.
        confined = OWN_NAMESPACE if os.geteuid() == 0 else []
        for words, message in table.items():
            with self.subTest(f"{command} {words[:60]}"):
                self.assert_refused([*confined, WEFT, *command.split(), "-o", "out",
                                     *shlex.split(words), "touch", "ran"], message, status)


class Options(RefusalCase):
    def test_trace(self):
        self.assert_all_refused("trace", TRACE_OPTIONS)
        self.assert_refused([TRACE, "-o"], "-o needs a value: -o FILE")
        self.assert_refused(["sh", "-c", 'exec "$0" -p $$', TRACE], "is weft itself")

    @needs_root
    def test_events(self):
        for command in "trace", "trace record":
            self.assert_all_refused(command, EVENTS)

    @needs_root
    def test_a_new_file_is_not_made(self):
        for command in "trace", "record", "stat":
            self.assert_refused([WEFT, command, "-o", "out", "-e", "sched:x", "true"], "no event")

    @needs_root
    def test_record(self):
        self.assert_all_refused("record", {"-F 1 -c 1": "give one of them",
                                           "-e cpu-clock -F 999999999": "max_sample_rate"})

    def test_keep(self):
        self.assert_all_refused("trace record", {
            "--keep 30": "a time, a size of at least 64K, or both",
            "--keep 5m": "could be minutes or megabytes",
            "--keep 1K": "at least 64K",
            "--keep 1s -B 1": "give one of them",
            "--keep 1s --no-compact": "give the file to 'weft convert'",
            "--keep 1s -o -": "must name a plain file",
            "--keep 1s -o missing/file": "must name a plain file",
            "--max-files 2": "needs --keep"})

    def test_stat(self):
        self.assert_all_refused("stat", STAT)
        self.assert_refused([WEFT, "stat", "--append", "true"], "needs a file, named with -o")

    def test_strace(self):
        self.assert_all_refused("strace", STRACE, status=1)

    def test_the_other_commands(self):
        for words, message in READERS.items():
            with self.subTest(words):
                self.assert_refused([WEFT, *words.split()], message, status=2)

    def test_only_root_changes_the_user(self):
        hand_over(self.dir)
        self.assert_refused([public_copy(WEFT), "strace", "-u", "root", "touch", "ran"],
                            "only root .*; use sudo", status=1, **AS_ORDINARY_USER)


class Files(RefusalCase):
    def setUp(self):
        super().setUp()
        maker = Maker(SWITCH)
        event = maker.sample(SWITCH, 1, b"a", 7, 120, 0, b"b", 8, 120)
        (self.dir / "perf.data").write_bytes(maker.file([event]))

    def test_a_replay_takes_no_live_options(self):
        for words in ["-m", "4"], ["-D", "4"], ["--backend", "bpf"], ["--snapshot"], ["--hooks", "functions"]:
            self.assert_refused([TRACE, "-i", "perf.data", *words], f"cannot go with {words[0]}")

    def test_the_input_is_not_an_output(self):
        (self.dir / "link").symlink_to("perf.data")
        for option in "-o", "--timeline", "--flamegraph":
            for name in "perf.data", "./perf.data", "link":
                self.assert_refused([TRACE, "-i", "perf.data", option, name],
                                    f"named twice; give {option} a file of its own")

    def test_outputs_that_cannot_be_written(self):
        (self.dir / "loop").symlink_to("loop")
        (self.dir / "kept").write_text("precious")
        (self.dir / "kept.old").mkdir()
        for name, message in [("", "takes 1 to 4095 bytes"), (".", "Is a directory"),
                              (f"{self.dir}/", "Is a directory"), ("loop", "Too many levels"),
                              ("kept", "cannot keep kept as kept.old: .*choose another name")]:
            with self.subTest(name):
                self.assert_refused([TRACE, "-i", "perf.data", "-o", name], message)

    def test_ones_own_links_are_followed(self):
        (self.dir / "folder").mkdir()
        (self.dir / "near").symlink_to("folder")
        (self.dir / "far").symlink_to(self.dir / "near/out")
        self.command(TRACE, "-i", "perf.data", "-o", "far")
        self.assertIn("sched:sched_switch", (self.dir / "folder/out").read_text())

    def test_inputs_that_cannot_be_read(self):
        (self.dir / "folder/data").mkdir(parents=True)
        (self.dir / "cut").write_bytes((self.dir / "perf.data").read_bytes()[:50])
        for name, message in ("folder", "cannot read folder/data"), ("cut", "inside its header"):
            self.assert_refused([WEFT, "script", "-i", name], message, status=1)
        self.assert_refused(["sh", "-c", 'cat perf.data | TMPDIR=missing "$0" script -i -', WEFT],
                            "copying it to missing failed: .*name the file with -i", status=1)

    def test_a_full_standard_output(self):
        for words, status in [("version", 1), ("list read", 1), ("script", 1), ("report", 1),
                              ("trace -i perf.data -o -", 125)]:
            with self.subTest(words), open("/dev/full", "w") as full:
                done = self.weft(*words.split(), stdout=full, status=status)
                self.assertIn("cannot write to standard output: No space left", done.stderr)

    def test_terminals(self):
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        self.assert_refused([WEFT, "script", "-i", "-"], "is a terminal; name a recording with -i",
                            status=1, stdin=ends[1])
        self.assert_refused([TRACE, "record", "-o", "-", "touch", "ran"],
                            "cannot go to a terminal; name a file with -o", stdout=ends[1])


@needs_root
class Commands(RefusalCase):
    def test_a_script_without_its_first_line(self):
        (self.dir / "script").write_text("touch ran\n")
        (self.dir / "script").chmod(0o755)
        for words in "trace -e getppid", "trace -e getppid -D 5", "stat", "stat -D 5":
            with self.subTest(words):
                self.assert_refused([WEFT, *words.split(), "./script"], "needs a '#!' line", 126)

    def test_a_file_on_the_path_that_is_no_program(self):
        (self.dir / "plain").touch()
        self.assert_refused([TRACE, "plain"], "Permission denied", 126, env={"PATH": str(self.dir)})
