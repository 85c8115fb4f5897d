"""--lossless: threads wait for weft, notice nothing, and are never left stopped."""

import collections
import contextlib
import itertools
import os
import pathlib
import random
import re
import signal
import subprocess
import time

from support import (IN_GUEST, OWN_NAMESPACE, PATIENCE, TRACE, WEFT, Case, needs_root, program,
                     wait_until)

WATCHFUL = program("watchful")
LOOPS = program("loops")
FIRST = 10000000
# Their records are more than the rings hold.
THREADS, CALLS = 8, 25000
LOSSLESS = [TRACE, "--lossless", "--queue-size", "64K", "-e", "getpgid"]
STRACE = [WEFT, "strace", "-f", "-e", "getpgid"]
WITHOUT_PTRACE_RIGHTS = ["setpriv", "--bounding-set", "-sys_ptrace"]
# It makes calls until it has been held, and only then reads the trace of them.
LATE_READER = """
import os, sys
def switches():
    return int(open("/proc/self/status").read().split("voluntary_ctxt_switches:")[1].split()[0])
def flood():
    before = switches()
    for _ in range(1000):
        os.getpgid(0)
    return switches() == before
print(flush=True)
while flood():
    pass
os.getpgid(1)
sys.exit(not any("getpgid(pid: 1" in line for line in sys.stdin))
"""


def statuses(pid):
    for path in pathlib.Path(f"/proc/{pid}/task").glob("*/status"):
        with contextlib.suppress(OSError):
            yield dict(line.split(":\t", 1) for line in path.read_text().splitlines() if ":\t" in line)


def states(pid):
    return collections.Counter(status["State"][0] for status in statuses(pid))


def tracers(pid):
    return {int(status["TracerPid"]) for status in statuses(pid)} - {0}


def has_ended(pid):
    return set(states(pid)) <= {"Z"}


def is_at_rest(pid):
    before = list(statuses(pid))
    time.sleep(0.3)
    return before == list(statuses(pid))


def kill_quietly(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


class LosslessCase(Case):
    def start_watchful(self, *words, calls=CALLS, **options):
        """weft, if `words` name it, and the pid of the process with the threads."""
        weft = self.start(*words, WATCHFUL, THREADS, calls, stdout=subprocess.PIPE,
                          **{"stderr": subprocess.PIPE, **options})
        pid = int(weft.stdout.readline())
        self.addCleanup(kill_quietly, pid)
        return weft, pid

    def wait_until_held(self, pid):
        """Some busy threads may have ended. The process has three others."""
        wait_until(lambda: (now := states(pid))["t"] and now["t"] == sum(now.values()) - 3,
                   "every busy thread to wait")

    def check_whole(self, text, calls=CALLS):
        """Each thread's calls are all there, in order."""
        seen = collections.defaultdict(list)
        for tid, number in re.findall(r"(\d+)\]? +getpgid\((?:pid: )?(\d+)", text):
            seen[tid].append(int(number) - FIRST)
        self.assertNotIn("LOST", text)
        self.assertEqual([numbers == list(range(calls)) for numbers in seen.values()], [True] * THREADS)

    def finish(self, weft):
        """The trace, once the program has ended without noticing anything."""
        text = weft.stderr.read()
        self.assertEqual((weft.stdout.read(), weft.wait(PATIENCE)), ("done\n", 0))
        return text


@needs_root
class Waiting(LosslessCase):
    def test_a_reader_that_sleeps(self):
        weft, pid = self.start_watchful(*LOSSLESS)
        self.wait_until_held(pid)
        self.check_whole(self.finish(weft))

    def run_while_stopped(self, *words):
        """The command stops weft before it begins."""
        weft, pid = self.start_watchful(*words, "sh", "-c", 'kill -STOP $PPID; exec "$@"', "sh")
        self.wait_until_held(pid)
        weft.send_signal(signal.SIGCONT)
        return self.finish(weft)

    def test_it_is_the_default_of_strace(self):
        self.check_whole(self.run_while_stopped(*STRACE))

    def test_beside_injection(self):
        weft, pid = self.start_watchful(*LOSSLESS, "-e", "pipe2", "--inject", "pipe2:delay_exit=1us")
        # Each signal is a stop here, so a thread's state does not show that it is held.
        wait_until(lambda: is_at_rest(pid), "the program to wait")
        text = self.finish(weft)
        self.assertEqual(text.count("(DELAYED)"), 2)
        self.check_whole(text)

    def test_a_recording(self):
        self.run_while_stopped(WEFT, "record", "--lossless", "-e", "getpgid", "-o", "data")
        self.check_whole("\n".join(self.trace("-i", "data")))

    def test_signals_wait_too_when_their_calls_are_not_selected(self):
        weft = self.start(WEFT, "strace", "-e", "none", "-o", "out", "sh", "-c",
                          "echo $$; kill -STOP $PPID; trap : USR1; i=0; "
                          "while [ $((i += 1)) -le 150000 ]; do kill -USR1 $$; done",
                          stdout=subprocess.PIPE)
        pid = int(weft.stdout.readline())
        wait_until(lambda: states(pid)["t"], "the shell to wait")
        weft.send_signal(signal.SIGCONT)
        self.assertEqual(weft.wait(PATIENCE), 0)
        self.assertEqual((self.dir / "out").read_text().count("--- SIGUSR1 "), 150000)

    def test_nothing_is_seized_while_weft_keeps_up(self):
        done = self.command(*LOSSLESS, "grep", "TracerPid", "/proc/self/status")
        self.assertEqual(done.stdout.split(), ["TracerPid:", "0"])

    def test_attaching_and_leaving(self):
        target, pid = self.start_watchful(calls=0)
        weft = self.start(*LOSSLESS, "-p", pid, stderr=subprocess.PIPE)
        self.wait_until_held(pid)
        weft.send_signal(signal.SIGINT)
        self.assertNotIn("LOST", weft.stderr.read())
        self.assertEqual(tracers(pid), set())
        os.kill(pid, signal.SIGUSR1)
        self.finish(target)

    def test_a_real_stop_stays_one(self):
        loop = self.start(LOOPS, "getppid", 10**10)
        weft = self.start(TRACE, "--lossless", "--queue-size", "64K", "-p", loop.pid,
                          stderr=subprocess.PIPE)
        wait_until(lambda: states(loop.pid)["t"], "the loop to wait")
        loop.send_signal(signal.SIGSTOP)
        weft.kill()
        wait_until(lambda: states(loop.pid)["T"] and not tracers(loop.pid), "the stop")
        loop.send_signal(signal.SIGCONT)
        wait_until(lambda: states(loop.pid)["R"], "the loop to go on")

    def test_the_reader_of_the_output_is_not_held(self):
        reader = self.start("/usr/bin/python3", "-Sc", LATE_READER, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        reader.stdout.readline()
        self.start(*LOSSLESS, "-p", reader.pid, stderr=reader.stdin)
        self.assertEqual(reader.wait(PATIENCE), 0)


@needs_root
class Killing(LosslessCase):
    def test_sigkill_at_any_moment_leaves_nothing_stopped(self):
        chance = random.Random(1)
        target, pid = self.start_watchful(calls=0)
        for turn in range(4 if IN_GUEST else 12):
            weft = self.start(*LOSSLESS, "-p", pid, stderr=subprocess.PIPE, start_new_session=True)
            if turn % 4 == 0:
                time.sleep(chance.uniform(0, 0.1))
                brakes = set()
            else:
                brakes = wait_until(lambda: tracers(pid), "the brake")
            if turn % 4 == 1:
                self.wait_until_held(pid)
            if turn % 4 == 2:
                # Stops are then under way that nobody has seen.
                os.kill(min(brakes), signal.SIGSTOP)
            if turn % 4 == 3:
                weft.stderr.read(chance.randrange(1 << 22))
            os.killpg(weft.pid, signal.SIGKILL)
            weft.wait()
            for brake in brakes:
                if turn % 4 == 2:
                    os.kill(brake, signal.SIGCONT)
                wait_until(lambda: has_ended(brake), "the brake to end")
            wait_until(lambda: not tracers(pid), "the threads to be let go")
            self.assertFalse({"t", "T"} & set(states(pid)))
        os.kill(pid, signal.SIGUSR1)
        self.finish(target)

    def test_killing_the_brake_lets_the_threads_go_and_is_said(self):
        weft, pid = self.start_watchful(*LOSSLESS, calls=0)
        self.wait_until_held(pid)
        brake, = tracers(pid)
        wait_until(lambda: states(brake)["S"], "the brake to rest")
        os.kill(brake, signal.SIGKILL)
        self.assertTrue(any("'brake' was killed" in line
                            for line in itertools.islice(weft.stderr, 5_000_000)))
        os.kill(pid, signal.SIGUSR1)
        self.finish(weft)


@needs_root
class WithoutTheBrake(Case):
    WHO_TRACES = ["sh", "-c", "grep -c 'TracerPid:.0' /proc/$$/status; true"]

    def test_strace_uses_ptrace_silently(self):
        done = self.command(*WITHOUT_PTRACE_RIGHTS, *STRACE, "-o", "out", *self.WHO_TRACES)
        self.assertEqual((done.stdout, done.stderr), ("0\n", ""))

    def test_trace_says_so(self):
        self.trace("--lossless", *self.WHO_TRACES, under=WITHOUT_PTRACE_RIGHTS)
        self.assertEqual(self.done.stdout, "0\n")
        self.assertRegex(self.done.stderr, "using the ptrace backend.*without CAP_SYS_PTRACE")

    def test_a_target_that_has_a_tracer(self):
        other = self.start(TRACE, "--backend", "ptrace", "-o", "/dev/null", "sh", "-c",
                           "echo $$; while [ -d $PWD ]; do sleep 0.05; done", stdout=subprocess.PIPE)
        pid = other.stdout.readline().strip()
        self.assertIn("traces it already", self.command(*LOSSLESS, "-p", pid, status=125).stderr)
        done = self.weft("strace", "-e", "wait4", "--syscall-limit", "1", "-p", pid)
        self.assertIn("wait4(", done.stderr)

    def test_the_reader_of_the_output_is_refused(self):
        reader = self.start("cat", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        done = self.command(*LOSSLESS, "--backend", "ptrace", "-o", "-", "-p", reader.pid,
                            stdout=reader.stdin, status=125)
        self.assertIn(f"process {reader.pid} carries this output", done.stderr)

    def test_refusals(self):
        for words, message in [
                (["--backend", "bpf", "true"], "--lossless cannot hold threads under BPF"),
                (["--backend", "perf", "true"], "--lossless works only with"),
                (["-a", "true"], "--lossless would make the whole system wait"),
                (["-e", "sched:sched_switch", "true"], "--lossless is for syscalls"),
                (["-i", "data"], "cannot go with --lossless")]:
            with self.subTest(words):
                done = self.command(*OWN_NAMESPACE, *WITHOUT_PTRACE_RIGHTS, TRACE, "--lossless", *words,
                                    status=125)
                self.assertIn(message, done.stderr)
