"""Whatever happens to weft, the traced program does what it would have done."""

import json
import os
import random
import re
import resource
import signal
import subprocess
import time

from support import OWN_NAMESPACE, PATIENCE, TRACE, needs_root, program, wait_until
from support.stream import StreamCase, calls

# It counts until it is told to stop, and then leaves the proof in a file.
COUNTER = "i=0; until [ -e stop ]; do i=$((i+1)); echo $i; done >count; echo $i >last; exit 5"


@needs_root
class Faults(StreamCase):
    def assert_counter_is_unharmed(self):
        (self.dir / "stop").touch()
        last = wait_until(lambda: (self.dir / "last").exists() and self.lines("last"), "the end")
        self.assertEqual(self.lines("count"), [str(n + 1) for n in range(int(last[0]))])
        for name in "stop", "last", "count":
            (self.dir / name).unlink()

    def programs_of(self, pid):
        folder = f"/proc/{pid}/fdinfo"
        text = "".join(open(f"{folder}/{fd}").read() for fd in os.listdir(folder))
        return set(re.findall(r"^link_id:\s+(\d+)", text, re.M))

    def test_signals_at_random_moments(self):
        chance = random.Random(1)
        for backend in "bpf", "ptrace":
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL:
                with self.subTest(f"{backend} {number.name}"):
                    tracer = self.start_trace("--backend", backend, "--format", "json", "-e",
                                              "write", "sh", "-c", COUNTER)
                    wait_until((self.dir / "count").exists, "the command")
                    links = self.programs_of(tracer.pid) if backend == "bpf" else set()
                    time.sleep(chance.random() * 0.03)
                    tracer.send_signal(number)
                    status = tracer.wait(PATIENCE)
                    self.assert_counter_is_unharmed()
                    self.assertEqual(status, -number if number == signal.SIGKILL else 128 + number)
                    whole = (self.dir / "trace.out").read_text().split("\n")
                    self.assertTrue(number == signal.SIGKILL or whole[-1] == "")
                    for line in whole[:-1]:
                        json.loads(line)
                    for link in links:
                        wait_until(lambda: self.command("bpftool", "link", "show", "id", link,
                                                        status=None).returncode, "the link to go")

    def test_signal_during_start_up(self):
        chance = random.Random(2)
        for _ in range(4):
            tracer = self.start(TRACE, "-o", "/dev/null", "sh", "-c", "echo whole",
                                stdout=subprocess.PIPE)
            time.sleep(chance.random() * 0.08)
            tracer.send_signal(chance.choice([signal.SIGTERM, signal.SIGKILL]))
            self.assertIn(tracer.communicate(timeout=PATIENCE)[0], ("", "whole\n"))

    def test_stopped_tracer_does_not_stop_the_program(self):
        tracer = self.start_trace("-e", "write", "sh", "-c", COUNTER)
        wait_until((self.dir / "count").exists, "the command")
        tracer.send_signal(signal.SIGSTOP)
        self.assert_counter_is_unharmed()
        tracer.send_signal(signal.SIGCONT)
        self.assertEqual(tracer.wait(PATIENCE), 5)

    def test_full_disk(self):
        done = self.command(TRACE, "-o", "/dev/full", "sh", "-c", "sleep 0.1; echo whole", status=125)
        self.assertEqual(done.stdout, "whole\n")
        self.assertRegex(done.stderr, "^weft: cannot write to /dev/full: No space left.*\n$")

    def test_closed_pipe(self):
        tracer = self.start(TRACE, "-o", "-", "sh", "-c", COUNTER, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE)
        tracer.stdout.readline()
        tracer.stdout.close()
        self.assertIn("Broken pipe; tracing has ended", tracer.stderr.readline())
        wait_until((self.dir / "count").exists, "the command")
        self.assert_counter_is_unharmed()
        self.assertEqual(tracer.wait(PATIENCE), 125)

    def count_behind_stalled_pipe(self, *options):
        script = f"{program('loops')} getppid 60000 >/dev/null; touch done"
        (self.dir / "done").unlink(missing_ok=True)
        tracer = self.start(TRACE, "-o", "-", "-e", "getppid", "--tool_stats", *options, "bash", "-c",
                            script, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        wait_until((self.dir / "done").exists, "the calls")
        text, notes = tracer.communicate(timeout=PATIENCE)
        self.assertRegex(notes, r"bpf: \d+ records, \d+ lost; ring peak .*\n.*queue: peak [1-9]")
        return len(re.findall(r"getppid\(\) = ", text)), sum(map(int, re.findall(r"LOST (\d+)", text)))

    def test_slow_reader(self):
        made, lost = self.count_behind_stalled_pipe()
        self.assertGreaterEqual(made, 60000)
        self.assertEqual(lost, 0)
        printed, lost = self.count_behind_stalled_pipe("--queue-size", "64K", "-m", "256K")
        self.assertGreater(lost, 0)
        self.assertEqual(printed + lost, made)

    def test_reused_id_is_not_followed(self):
        script = f"""
            mkfifo gate hold
            sh -c 'read x <gate; sh -c "echo \\$\\$ >child"; read x <hold' & target=$!
            {TRACE} -vv -o trace.out -e mkdir,mkdirat,getppid -p $target 2>notes &
            until grep -q tracing notes; do sleep 0.01; done
            echo >gate; until [ -s child ] && [ ! -e /proc/$(cat child) ]; do sleep 0.01; done
            until [ -s trace.out ]; do sleep 0.01; done # weft's writer thread takes an id too
            read child <child; echo $((child - 1)) >/proc/sys/kernel/ns_last_pid
            mkdir stranger & [ $! = $child ] || exit 9; wait $!
            echo >hold; wait"""
        self.command(*OWN_NAMESPACE, "sh", "-c", script)
        self.assertEqual([call.split("(")[0] for call in calls(self.lines())], ["getppid"])

    def test_fork_storm(self):
        lines = self.trace("-e", "getppid", program("loops"), "processes", 2000, 8)
        self.assertEqual(sum("getppid() = " in line for line in lines), 2000)

    def test_target_that_exits_while_being_attached(self):
        for backend in "bpf", "ptrace":
            for seconds in "0", "0.01", "0.04":
                target = self.start("sleep", seconds)
                done = self.command(TRACE, "--backend", backend, "-p", target.pid, status=None)
                self.assertTrue(done.returncode == 0 or
                                done.returncode == 125 and str(target.pid) in done.stderr, done)

    def test_two_tracers_at_once(self):
        caller = self.start_caller()
        tracers = [self.start_trace("-p", caller.pid, "-e", "lseek", output=name) for name in "ab"]
        self.ask(caller, 50)
        caller.stdin.close()
        for tracer, name in zip(tracers, "ab"):
            self.assertEqual(tracer.wait(PATIENCE), 0)
            self.assertEqual([int(call.split()[-1]) for call in calls(self.lines(name))],
                             list(range(1, 51)))

    def test_low_limits(self):
        cases = [(resource.RLIMIT_NOFILE, count) for count in (5, 8, 16, 32, 48)]
        cases += [(resource.RLIMIT_AS, size << 20) for size in (30, 50, 80)]
        for limit, value in cases + [(resource.RLIMIT_MEMLOCK, 0), (resource.RLIMIT_FSIZE, 100)]:
            with self.subTest(f"{limit} {value}"):
                done = self.command(TRACE, "-e", "write", "echo", "whole", status=None,
                                    preexec_fn=lambda: resource.setrlimit(limit, (value, value)))
                if done.returncode == 0:
                    self.assertEqual(done.stdout, "whole\n")
                    self.assertIn("write(", done.stderr)
                else:
                    self.assertEqual(done.returncode, 125, done.stderr)
                    self.assertRegex(done.stderr, "open files|memory")
                    self.assertIn(done.stdout, ("", "whole\n"))
