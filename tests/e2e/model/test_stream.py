"""The stream of `weft trace`: targets, selection, order and the options that spell a line."""

import os
import pty
import re
import signal
import subprocess
import time

from support import OWN_NAMESPACE, PATIENCE, TRACE, WEFT, needs_root, program, wait_until
from support.kernel_edges import KernelEdges
from support.stream import StreamCase, calls, tid_of, times

TOUCH = r"openat\(dfd: CWD, filename: ./x, flags: WRONLY\|CREAT\|NOCTTY\|NONBLOCK, mode: IRUGO\|IWUGO\) = 3"


def names(lines):
    return {call.split("(")[0] for call in calls(lines)}


@needs_root
class Edges(KernelEdges, StreamCase):
    pass


class Command(StreamCase):
    def test_from_execve_to_exit(self):
        lines = self.trace("sh", "-c", "exit 3", status=3)
        self.assertRegex(lines[0], r'^     0\.000 \(.*execve\(filename: /\S*/sh, argv: \["sh", ')
        self.assertRegex(lines[-1], r" sh/\d+ \+\+\+ exited with 3 \+\+\+$")

    def test_death_by_signal(self):
        lines = self.trace("sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)
        self.assertEqual(calls(lines)[-2:], [
            f"--- SIGTERM (code: USER, pid: {tid_of(lines[0])}, uid: {os.getuid()}) ---",
            "+++ killed by SIGTERM +++"])

    def test_children_and_threads(self):
        script = f"{program('loops')} getppid 30 3; :"
        lines = self.trace("-e", "getppid", "sh", "-c", script)
        self.assertEqual(len({tid_of(line) for line in lines if " loops/" in line}), 3)
        lines = self.trace("--no-inherit", "sh", "-c", script)
        self.assertEqual(len({tid_of(line) for line in lines}), 1)

    def test_names_of_the_program(self):
        for name, words in ("trace", []), ("perf", ["trace"]), ("anything", ["trace"]):
            (self.dir / name).symlink_to(WEFT)
            done = self.command(f"./{name}", *words, "-e", "openat", "touch", "./x")
            self.assertRegex(done.stderr, TOUCH)
            self.assertEqual(done.stdout, "")

    def test_blocked_call_shows_before_it_returns(self):
        tracer = self.start_trace("-e", "read", "cat", stdin=subprocess.PIPE,
                                  stdout=subprocess.DEVNULL)
        wait_until(lambda: re.search(r"read\(fd: 0<pipe:\d+>, count: \d+\) \.\.\.$",
                                     "".join(self.lines())), "the blocked read")
        tracer.communicate("hi\n", PATIENCE)
        self.assert_line(self.lines(), r'\.\.\. \[continued\]: read\(fd: \d+<pipe:\d+>, buf: "hi\\n"\) = 3$')

    def test_time_never_goes_back(self):
        for options in [], ["--duration", "0.001"], ["--failure"]:
            lines = self.trace(*options, "sh", "-c", "for i in 1 2 3 4; do ls -l /etc & done; wait")
            self.assertGreater(len(lines), 8)
            self.assertEqual(times(lines), sorted(times(lines)))

    def test_delay(self):
        lines = self.trace("-D", "1", "-e", "openat", "sh", "-c",
                           "until grep -q null trace.out; do : </dev/null; sleep 0.01; done")
        self.assertIn("/dev/null", "".join(lines))

    def test_delay_follows_children_that_started_before(self):
        os.mkfifo(self.dir / "go")
        tracer = self.start_trace("-D", "300", "-e", "chdir", "sh", "-c",
                                  "(read x <go; cd /usr); cd /etc")
        (self.dir / "go").write_text("\n")
        self.assertEqual(tracer.wait(PATIENCE), 0)
        self.assertEqual(re.findall(r"chdir\(filename: (.*)\) = 0",
                                    (self.dir / "trace.out").read_text()), ["/usr", "/etc"])

    def test_inherits_no_descriptor_signal_or_limit(self):
        script = "ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; nice"
        self.trace("sh", "-c", script)
        self.assertEqual(self.done.stdout, self.command("sh", "-c", script).stdout)


class Selection(StreamCase):
    def test_globs_classes_and_negation(self):
        everything = names(self.trace("-e", "!exit_group", "cat", "/etc/passwd"))
        self.assertLessEqual({"execve", "openat", "read", "mmap", "close"}, everything)
        for selection, expected in (("clos*,read", {"close", "read"}), ("trace=openat", {"openat"}),
                                    ("%process", {"execve", "exit_group"}),
                                    ("!read,mmap,exit_group", everything - {"read", "mmap"})):
            with self.subTest(selection):
                found = names(self.trace("-e", selection, "cat", "/etc/passwd"))
                self.assertEqual(found - {"arch_prctl"}, expected - {"arch_prctl"})

    def test_modern_sibling(self):
        self.assertEqual(self.trace("-e", "open", "cat", "/etc/passwd"), [])
        self.assertRegex(self.done.stderr, r"nothing called open; .* try -e openat\n$")
        self.trace("-e", "open,openat", "cat", "/etc/passwd")
        self.assertNotIn("nothing called", self.done.stderr)

    def test_max_events_waits_for_the_command(self):
        lines = self.trace("--max-events", "2", "sh", "-c", "sleep 0.2; exit 4", status=4)
        self.assertEqual(len(calls(lines)), 2)


class Spelling(StreamCase):
    def test_zeros_prefixes_and_addresses(self):
        def last_statx(*options):
            return calls(self.trace("-e", "statx", *options, "stat", "/etc/passwd"))[-1]

        self.assertRegex(last_statx(), r"dfd: CWD, filename: /etc/passwd, .*buffer: \{.*REG\|0644")
        self.assertRegex(last_statx("--show-prefix"), r"dfd: AT_FDCWD, .*AT_SYMLINK_NOFOLLOW")
        self.assertRegex(last_statx("--no-deref"), r"filename: /etc/passwd, .*buffer: 0x\w+\) = 0")
        self.assertEqual(calls(self.trace("-e", "exit_group", "true")), ["exit_group() = ?"])
        self.assertEqual(calls(self.trace("-e", "exit_group", "--show-zeros", "true")),
                         ["exit_group(error_code: 0) = ?"])

    def test_clock_time(self):
        before = time.monotonic()
        [shown] = times(self.trace("-T", "-e", "exit_group", "true"))
        self.assertLess(before, shown / 1000)
        self.assertLess(shown / 1000, time.monotonic())

    def test_colour_only_on_a_terminal(self):
        def on_terminal(**variables):
            master, slave = pty.openpty()
            self.command(TRACE, "-e", "exit_group", "true", stderr=slave,
                         env={"PATH": os.environ["PATH"], "TERM": "xterm", **variables})
            os.close(slave)
            with open(master, "rb", 0) as stream:
                return stream.read(4096)

        self.assertIn(b"\x1b[", on_terminal())
        self.assertNotIn(b"\x1b[", on_terminal(NO_COLOR="1"))
        self.assertNotIn("\x1b[", "".join(self.trace("true")))


@needs_root
class Attaching(StreamCase):
    def test_shows_the_blocked_call_and_leaves_the_process_running(self):
        caller = self.start_caller()
        wait_until(lambda: open(f"/proc/{caller.pid}/wchan").read() != "0", "the read")
        tracer = self.start_trace("-p", caller.pid)
        wait_until(self.lines, "the blocked read")
        self.ask(caller, 1)
        tracer.send_signal(signal.SIGINT)
        self.assertEqual(tracer.wait(PATIENCE), 0)
        self.assertRegex(calls(self.lines())[0], r'^read\(fd: 0<pipe:\d+>, count: \d+, buf: "1\\n"\) = 2')
        self.assertRegex(calls(self.lines())[1], r"^lseek\(fd: 3</memfd:offset.*offset: 1, .* = 1$")
        self.ask(caller, 1)

    def test_one_thread(self):
        threads = self.start("/usr/bin/python3", "-uc", "import os, threading\n"
                             "def work():\n print(threading.get_native_id()); input(); os.getppid()\n"
                             "t = threading.Thread(target=work); t.start(); t.join(); os.getppid()",
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        tid = int(threads.stdout.readline())
        tracer = self.start_trace("-t", tid, "-e", "getppid")
        threads.communicate("\n", PATIENCE)
        self.assertEqual(tracer.wait(PATIENCE), 0)
        self.assertEqual([tid_of(line) for line in self.lines()], [tid])

    def test_one_cpu(self):
        lines = self.trace("-C", "1", "-e", "getpgid", program("edges"), "take_turns",
                           under=OWN_NAMESPACE)
        self.assertEqual([int(re.search(r"pid: (\d+)", line)[1]) for line in lines],
                         list(range(5000001, 5000400, 2)))

    def test_whole_namespace_with_its_own_ids(self):
        self.start("sh", "-c", "while :; do stat /outside; done", stderr=subprocess.DEVNULL)
        lines = self.trace("-a", "-e", "statx", "stat", "/etc/passwd", under=OWN_NAMESPACE)
        self.assertEqual([(tid_of(line), "/etc/passwd" in line) for line in lines], [(2, True)])
