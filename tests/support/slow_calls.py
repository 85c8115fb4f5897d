"""Notes on slow calls, and gaps, on any kernel. programs/waits.c makes each case."""

import json
import signal
import subprocess

from support import PATIENCE, TRACE, program, wait_until

WAITS = program("waits")
PAUSE = 30_000_000


def symbols(frames):
    return [frame.get("symbol") for frame in frames]


def of_type(objects, name):
    return [each for each in objects if each["type"] == name]


class Splits:
    def split_of(self, line):
        [note] = [note for note in line["why"] if note["kind"] == "time"]
        self.assertEqual(note["blocked"] + note["runnable"] + note["running"], line["dur"])
        return note


class SlowCalls(Splits):
    def last_call(self, case, name, *options, **more):
        """The note of the main thread's last call of this name."""
        objects = self.trace_json("--why", "-e", name, *options, WAITS, case, **more)
        self.call = [call for call in of_type(objects, "syscall") if call["comm"] == "waits"][-1]
        return self.split_of(self.call)

    def assert_woken_by_helper(self, note, function):
        self.assertEqual((note["waker"], note["waker_name"], note["waker_tid"]),
                         ("task", "helper", int(self.done.stdout)))
        self.assertRegex(note["function"], function)
        self.assertGreaterEqual(note["blocked"] + note["runnable"], PAUSE)

    def test_pipe_with_both_stacks(self):
        note = self.last_call("pipe", "read", "--max-stack", "16", "--duration", "20")
        self.assert_woken_by_helper(note, "pipe_read")
        self.assertIn("send_byte", symbols(note["waker_stack"]))
        self.assertRegex(" ".join(map(str, symbols(note["waker_stack"]))), "^try_to_wake_up .*pipe_write")
        self.assertEqual(symbols(note["blocked_stack"])[0], note["function"])
        self.assertIn("receive_byte", symbols(self.call["stack"]))

    def test_loopback_is_the_senders_doing(self):
        self.assert_woken_by_helper(self.last_call("loopback", "read"), "wait_woken|sk_wait_data")

    def test_futex_with_a_waker_outside_the_scope(self):
        note = self.last_call("futex", "futex", "--no-inherit")
        self.assert_woken_by_helper(note, "futex")
        self.assertEqual(note["waker_pid"], self.call["pid"])

    def test_exit_of_a_child(self):
        self.assert_woken_by_helper(self.last_call("child", "wait4"), "do_wait")

    def test_timer_that_lands_on_a_bystander(self):
        note = self.last_call("sleep", "clock_nanosleep", "--max-stack", "8")
        self.assertEqual(note["waker"], "timer")
        self.assertIn("nanosleep", note["function"])
        self.assertFalse({"waker_tid", "waker_name", "waker_stack"} & set(note))

    def test_gap_with_its_stack(self):
        gaps = of_type(self.trace_json("--gaps", "150ms", "-e", "getpid", WAITS, "compute"), "gap")
        [gap] = [gap for gap in gaps if symbols(gap.get("stack", []))[:1] == ["spin"]]
        self.assertIn("main", symbols(gap["stack"]))
        self.assertGreaterEqual(self.split_of(gap)["running"], 100_000_000)
        self.assertNotIn("partial", gap)

    def test_hidden_call_is_no_gap(self):
        objects = self.trace_json("--gaps", "10ms", "--no-syscalls", WAITS, "futex")
        self.assertEqual([gap for gap in of_type(objects, "gap")
                          if "futex" in gap["why"][0].get("function", "")], [])
        self.assertEqual(of_type(objects, "syscall"), [])

    def attach(self, pid, *options):
        tracer = self.start(TRACE, "-vv", "--format", "json", "-o", "lines", *options, "-p", pid,
                            stderr=subprocess.PIPE)
        self.assertIn("weft: tracing\n", iter(tracer.stderr.readline, ""))
        return tracer

    def objects_of(self, tracer):
        tracer.wait(PATIENCE)
        return [json.loads(line) for line in (self.dir / "lines").read_text().splitlines()]

    def test_call_that_was_blocked_before_the_trace(self):
        reader = self.start("head", "-c1", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        wait_until(lambda: "pipe_read" in self.command("cat", f"/proc/{reader.pid}/wchan").stdout, "the read")
        tracer = self.attach(reader.pid, "--why", "-e", "read")
        writer = self.start("sh", "-c", "sleep 0.03; echo", stdout=reader.stdin)
        [note] = of_type(self.objects_of(tracer), "syscall")[0]["why"]
        self.assertEqual(note["waker_tid"], writer.pid)
        self.assertIn("pipe_read", note["function"])
        self.assertNotIn("blocked", note)

    def test_gap_that_outlasts_the_trace_at_both_ends(self):
        spinner = self.start(WAITS, "forever", stdout=subprocess.PIPE)

        def ticks():
            with open(f"/proc/{spinner.pid}/stat") as status:
                return int(status.read().split()[13])

        spinner.stdout.readline()
        goal = ticks() + 2
        wait_until(lambda: ticks() > goal, "the loop")
        tracer = self.attach(spinner.pid, "--gaps", "20ms")
        goal = ticks() + 10
        wait_until(lambda: ticks() > goal, "more of the loop")
        tracer.send_signal(signal.SIGINT)
        [gap] = of_type(self.objects_of(tracer), "gap")
        self.assertEqual((gap["partial"], symbols(gap["stack"])[0]), (True, "spin"))
