"""Mistakes get one clear message, before the command is started."""

import os
import re

from support import ROOT, TRACE, WEFT, Case, needs_root

REFUSALS = [
    (["-e", "opnat"], "unknown syscall 'opnat'; did you mean 'openat'"),
    (["-e", "%flie"], "unknown syscall class '%flie'; the classes are .*%file"),
    (["-e", "zz*"], r"no syscall matches 'zz\*'"),
    (["-e", " ,"], "list is empty"),
    (["-e", "read,!write"], "'!' negates a whole list"),
    (["-e", "openat/max-stak=3/"], "unknown term 'max-stak'.*did you mean 'max-stack'"),
    (["-e", "openat/nr=0/"], "'nr=0' takes a whole number from 1"),
    (["-e", "/(((a{99}){99}){99}){99}"], "too many repeats"),
    (["-e", "x" * 100000], "the limit is 256 bytes"),
    (["-e", "\u2018openat\u2019"], "typographic"),
    (["--max-evnts", "1"], "unknown option '--max-evnts'; did you mean '--max-events'"),
    (["-f"], "-f is not supported.*'weft strace' takes strace's options"),
    (["-y"], "unknown option '-y'.*'weft strace' takes strace's options"),
    (["--json"], r"did you mean '--format json'\?"),
    (["--zzzz"], "'weft trace --help' lists the options"),
    (["-e", "malloc"], r"did you mean 'mlock'.*a function is kprobe:NAME or uprobe:FILE:NAME"),
    (["--max-events", "1,000"], "write thousands without a separator"),
    (["--max-events", "1.000"], "write thousands without a separator"),
    (["--duration", "1,5"], "takes milliseconds, such as 10 or 0.5"),
    (["--duration", "10K"], "or a time such as"),
    (["-e", "signal=none"], "'weft strace' takes strace's -e NAME=SET"),
    (["-tt"], "'t' is not a list of ids.*'weft strace' takes strace's options"),
    (["-e", "sched_switch"], "'weft list sched_switch' looks among the events too"),
    (["--sort-events"], "--sort-events is not supported"),
    (["--format", "xml"], "--format takes perf|strace|json, not 'xml'"),
    (["--errno", "ENOET"], "unknown errno 'ENOET'.*did you mean .*'ENOENT'"),
    (["--no-syscalls"], "nothing is left to trace"),
    (["-m", "5G"], "up to 1G"),
    (["-p", "4194303"], "there is no process 4194303"),
    (["-p", "0"], "'0' is not a list of ids"),
    (["--children"], "--children needs -p"),
    (["-o", "missing/out"], "missing/out.*No such file or directory"),
    (["-i", "file"], "-i reads a recording, so it cannot go with a command"),
]


class BadInput(Case):
    def test_refusals(self):
        for words, message in REFUSALS:
            with self.subTest(words[0]):
                done = self.command(TRACE, *words, "touch", "ran", status=125)
                self.assertRegex(done.stderr, f"^weft: .*{message}.*\n$")
                self.assertEqual(list(self.dir.iterdir()), [])

    def test_command_that_cannot_run(self):
        (self.dir / "plain").write_text("echo\n")
        (self.dir / "script").write_text("#!/no/such/shell\n")
        (self.dir / "script").chmod(0o755)
        (self.dir / "own-tool").symlink_to("script")
        for name, status, message in (("no-such", 127, "no such command on PATH"),
                                      ("own-tool", 127, "the one in this folder is ./own-tool"),
                                      ("doctor", 127, "did you mean 'weft doctor'"),
                                      ("ls -l", 127, "leave out the quotes"),
                                      ("./plain", 126, "Permission denied"),
                                      ("./script", 127, "interpreter")):
            self.assertIn(message, self.command(TRACE, name, status=status).stderr)

    def test_a_number_in_the_place_of_the_command(self):
        for words, advice in ((["-s", "100", "true"], "strace's -s 100 is --string-limit 100"),
                              (["-p", os.getpid(), "100"], "put commas between the ids of -p"),
                              (["100"], "give -p 100")):
            self.assertIn(advice, self.command(TRACE, *words, status=127).stderr)

    def test_every_command_refuses_a_vast_range_of_ids(self):
        for name, status in ("trace", 125), ("stat", 125), ("script", 2), ("report", 2):
            for option in "--pid", "--tid", "--cpu":
                done = self.weft(name, option, "1-2000000000", status=status)
                self.assertIn("is not a list of", done.stderr)

    def test_process_that_has_exited(self):
        zombie = self.start("true")
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        self.assertIn("has exited", self.command(TRACE, "-p", zombie.pid, status=125).stderr)

    def test_trace_tells_its_version(self):
        self.assertEqual(self.command(TRACE, "--version").stdout, self.weft("version").stdout)

    def test_mistake_keeps_the_existing_output(self):
        (self.dir / "out").write_text("precious")
        self.command(TRACE, "-o", "out", "no-such", status=127)
        self.assertEqual((self.dir / "out").read_text(), "precious")
        self.command(TRACE, "-o", "out", "true")
        self.assertEqual((self.dir / "out.old").read_text(), "precious")

    @needs_root
    def test_missing_privileges_are_named(self):
        for dropped, named in (("-bpf", "CAP_BPF beside"), ("-perfmon", "CAP_PERFMON beside")):
            done = self.command("setpriv", "--bounding-set", f"-sys_admin,{dropped}", TRACE,
                                "--backend", "bpf", "touch", "ran", status=125)
            self.assertIn(named, done.stderr)
            self.assertFalse((self.dir / "ran").exists())

    @needs_root
    def test_two_capabilities_suffice(self):
        lines = self.trace("--backend", "bpf", "-e", "openat", "cat", "/etc/passwd",
                           under=["setpriv", "--bounding-set", "-all,+bpf,+perfmon"])
        self.assertIn("/etc/passwd", lines[-1])

    @needs_root
    def test_refuses_setuid(self):
        done = self.command("setpriv", "--ruid", "65534", TRACE, "true", status=125)
        self.assertIn("refusing to run setuid", done.stderr)

    @needs_root
    def test_follows_no_planted_link(self):
        (self.dir / "victim").write_text("precious")
        (self.dir / "out").symlink_to("victim")
        os.lchown(self.dir / "out", 65534, 65534)
        self.assertIn("link", self.command(TRACE, "-o", "out", "true", status=125).stderr)
        self.assertEqual((self.dir / "victim").read_text(), "precious")


class Manual(Case):
    def test_every_option_is_in_its_page(self):
        for command in re.findall(r"^  (\w+)  ", self.weft("help").stdout, re.M) + ["trace record"]:
            if command in ("help", "version"):
                continue
            page = "trace.1" if command == "trace" else f"weft-{command.split()[-1]}.1"
            text = re.sub(r"\\f[BIRP]|\\%|\\&", "", (ROOT / "man" / page).read_text()).replace("\\-", "-")
            usage = self.weft(*command.split(), "--help").stdout
            self.assertEqual(self.weft("help", *command.split()).stdout, usage)
            rows = re.findall(r"^ +(-\S.*?)(?:  |$)", usage, re.M)
            for option in re.findall(r"(?<![\w-])--?\w[\w-]*", " ".join(rows)):
                with self.subTest(f"{command} {option}"):
                    self.assertTrue(re.search(rf"(?<![\w-]){option}(?![\w-])", text))

    def test_trace_record_completes_its_own_options(self):
        self.assertEqual(self.weft("help", "--complete", "trace", "record", "--q").stdout.split(),
                         ["--quiet", "--queue-size"])

    def test_unknown_command(self):
        self.assertIn("did you mean 'trace'", self.command(WEFT, "trcae", status=2).stderr)
