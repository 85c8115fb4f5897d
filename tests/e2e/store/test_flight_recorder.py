"""trace record --keep."""

import re
import shlex
import shutil
import signal
import unittest

from support import OWN_NAMESPACE, ROOT, TRACE, WEFT, needs_root, thorough, wait_until
from support.steps import STEPS, StepsCase, numbers

FAILURES = "--errno", "EBADF"


@needs_root
class FlightRecorder(StepsCase):
    def files(self):
        return sorted(path.name for path in self.dir.glob("perf.data*"))

    def wait_for(self, name):
        wait_until(lambda: f"MB to {name} (" in self.said(), name)

    def assert_latest(self, name, last):
        """It has the calls up to that one without a gap, and lacks the first."""
        kept = self.recorded(name)
        self.assertEqual(self.done.stderr, "")
        self.assertEqual(kept, list(range(kept[0], last + 1)))
        self.assertLess(1, kept[0])
        return kept

    def test_each_trigger_writes_a_file_while_tracing_goes_on(self):
        (self.dir / "perf.data.1").write_text("precious")
        tracer = self.start_trace("record", "--keep", "64K", *FAILURES, STEPS, 20000, "fail", "wait", 10,
                                  "wait", 10, "thread", "die")
        self.wait_for("perf.data.1")
        self.go_on(tracer)
        tracer.send_signal(signal.SIGUSR2)
        self.wait_for("perf.data.2")
        self.go_on(tracer)
        self.assertEqual(tracer.wait(), 137)
        self.assertEqual(re.findall(r"after (.*?)(?:/\d+)?\)", self.said()),
                         ["lseek in steps", "SIGUSR2", "the death of steps"])
        self.assertEqual((self.dir / "perf.data.1.old").read_text(), "precious")
        (self.dir / "perf.data.1.old").unlink()
        self.assertEqual(self.files(), ["perf.data", "perf.data.1", "perf.data.2", "perf.data.3"])
        for name, last in zip(self.files(), [20021, 20001, 20011, 20021]):
            self.assertGreater(len(self.assert_latest(name, last)), 2000)
            self.assertEqual((self.dir / name).stat().st_mode & 0o777, 0o600)

    def test_a_file_stands_alone(self):
        self.record("--keep", "256K", "-e", "lseek,pause,syscalls:sys_enter_lseek", "--max-stack", 4,
                    "--call-graph", "dwarf,2048", "-m", "64M",  # The rings hold the whole run.
                    "unshare", "--pid", "--fork", STEPS, "thread", "nap=50", 20000)
        objects = self.trace_json("-i", "perf.data")
        self.assertLess(1, numbers(objects)[0])
        self.assertEqual({each["name"] for each in objects}, {"lseek", "pause", "syscalls:sys_enter_lseek"})
        for each in objects[0], objects[1], objects[-1]:
            self.assertEqual((each["comm"], each["ns_pid"]), ("steps", 1))
            self.assertIn("cgroup", each)
        self.assertIn("main", [frame.get("symbol") for frame in objects[0]["stack"]])
        self.assertIn("steps thread nap=50 20000", "".join(self.trace("-i", "perf.data", "--tree")))
        if shutil.which("perf"):  # It names frames from the mappings.
            self.weft("convert", "-o", "for-perf")
            self.assertRegex(self.command("perf", "script", "-i", "for-perf", "--no-inline").stdout,
                             r" main\+0x\w+ \(.*/steps\)")

    def test_a_process_keeps_the_start_that_the_file_lacks(self):
        self.record("--keep", "64K", STEPS, "nap=20", "apart=20000")
        _, child = [each for each in self.trace_json("-i", "perf.data", "--tree") if "pid" in each]
        self.assertGreater(child["ts"], 20_000_000)
        self.assertLess(child["ts"], self.trace_json("-i", "perf.data", "-e", "lseek")[0]["ts"])
        self.assertTrue(child["only_forked"])

    def test_a_time_keeps_that_much(self):
        self.record("--keep", "200ms", "-e", "lseek", STEPS, 1, "nap=700", *[1, "nap=20"] * 15, 1)
        objects = self.trace_json("-i", "perf.data")
        self.assertNotIn(1, numbers(objects))
        self.assertEqual(numbers(objects)[-1], 17)

    def test_a_stall_and_what_follows_it(self):
        done = self.record("--keep", "30s", "--duration", "150ms", "-A", 2, "-e", "lseek,nanosleep", STEPS,
                           3, "nap=200", 2)
        self.assertRegex(done.stderr, r"perf.data.1 \(the last [\d.]+ s, after nanosleep in steps/\d+\)")
        self.assertEqual(self.recorded("perf.data.1", "--duration", "150ms", "-B", 2, "-A", 2), [2, 3, 4, 5])

    def test_an_injected_error_is_a_match_on_each_backend(self):
        words = "--keep", "1M", "--inject", "lseek:error=EIO:when=5", "--errno", "EIO"
        for backend in ["--backend", "bpf"], ["--backend", "ptrace"], ["--seccomp-bpf"]:
            with self.subTest(backend):
                for path in self.dir.glob("perf.data*"):
                    path.unlink()
                self.record(*words, *backend, STEPS, 9)
                self.assertEqual(self.files(), ["perf.data", "perf.data.1"])
                objects = self.trace_json("-i", "perf.data.1", "--errno", "EIO", "-B", 5)
                self.assertEqual([(each["name"], each.get("injected")) for each in objects],
                                 [("openat", None)] + [("lseek", None)] * 4 + [("lseek", ["error"])])
        done = self.record(*words, "--backend", "perf", STEPS, 9, status=125)
        self.assertIn("--inject needs ptrace", done.stderr)

    def test_an_injected_signal_or_delay_is_a_match(self):
        self.record("--keep", "1M", "--inject", "lseek:signal=TERM:when=3", STEPS, 9, status=143)
        self.assertEqual(self.recorded("perf.data.1"), [1, 2, 3])
        self.record("--keep", "1M", "-e", "lseek", "--inject", "lseek:delay_exit=200ms:when=3", "--duration", 200,
                    STEPS, 3)
        self.assertEqual(self.trace_json("-i", "perf.data.1")[2]["injected"], ["delay"])

    def test_the_filter_of_a_rule_is_no_trigger(self):
        self.record("--keep", "1M", "--inject", "lseek:error=EIO", "--filter", "offset == 3", STEPS, 5)
        self.assertEqual(self.files(), ["perf.data"])
        self.assertEqual(self.recorded("perf.data", "--errno", "EIO"), [3])

    def test_a_storm_is_merged_and_limited(self):
        tracer = self.start_trace("record", "--keep", "200ms", "--max-files", 1, "-e", "lseek", *FAILURES,
                                  STEPS, *["fail"] * 300, "wait", *["fail"] * 200, "wait", "fail")
        self.wait_for("perf.data.1")
        self.go_on(tracer)
        wait_until(lambda: "--max-files is 1" in self.said(), "the limit")
        written = len(self.recorded("perf.data.1"))
        (self.dir / "perf.data.1").unlink()
        self.go_on(tracer)
        tracer.wait()
        self.assertEqual(self.files(), ["perf.data", "perf.data.2"])
        counts = [int(more or 0) + 1 for more in re.findall(r"steps/\d+(?: and (\d+) more)?\)", self.said())]
        self.assertEqual(counts[0], written)
        self.assertEqual(sum(counts) + int(re.search(r"left out (\d+) matches", self.said())[1]), 501)

    def test_it_leaves_room_on_the_disk(self):
        (self.dir / "small").mkdir()
        done = self.command("unshare", "-m", "sh", "-c", """mount -t tmpfs -o size=4m none small
            head -c 3950K /dev/zero >small/other; "$@"; ls small""", "sh", TRACE, "record", "--keep", "1s",
                            "-o", "small/perf.data", *FAILURES, STEPS, "fail")
        self.assertEqual(done.stdout.split(), ["other", "perf.data"])
        self.assertRegex(done.stderr, "perf.data.1: too little space .*\n.*left out 1 match,")

    def test_a_noisy_process_is_named(self):
        done = self.record("--keep", "1min,0.1M", STEPS, 5, "apart=30000", 5)
        self.assertRegex(done.stderr, r"holds only the last .* noisy/\d+ made 99% of it, and pushed")
        self.assertNotIn("holds only", self.record("--keep", "64K", STEPS, 30000).stderr)

    def test_the_systemd_unit_and_the_recipe(self):
        unit = (ROOT / "packaging/weft-flight-recorder.service").read_text()
        record, replay = re.findall(r"^\$ trace (.*(?:--keep|perf.data.1).*)",
                                    (ROOT / "docs/recipes.md").read_text(), re.M)
        started = re.search("ExecStart=weft trace (.*)", unit)[1]
        stall = "sh", "-c", "mkfifo pipe; sleep 0.6 >pipe & cat pipe; rm pipe"
        for line in record, started.replace("${STATE_DIRECTORY}/flight.data", "perf.data"):
            (self.dir / "perf.data.1").unlink(missing_ok=True)
            self.command(*OWN_NAMESPACE, TRACE, *shlex.split(line), *stall)
            self.assertRegex("\n".join(self.trace(*shlex.split(replay))), r"(?s)openat.*cat/\d+ read\(fd: 3")

    @unittest.skipUnless(shutil.which("systemd-analyze"), "needs systemd")
    def test_systemd_accepts_the_unit(self):
        unit = (ROOT / "packaging/weft-flight-recorder.service").read_text()
        (self.dir / "weft.service").write_text(unit.replace("ExecStart=weft", f"ExecStart={WEFT}"))
        self.assertEqual(self.command("systemd-analyze", "verify", "--man=no", "./weft.service").stderr, "")

    @thorough
    def test_the_other_backends(self):
        for backend in "ptrace", "perf":
            self.record("--keep", "64K", "--backend", backend, *FAILURES, STEPS, 12000, "fail")
            self.assert_latest("perf.data.1", 12001)
