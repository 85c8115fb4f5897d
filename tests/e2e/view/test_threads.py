"""Lines are the same on one CPU as on several, and only a heavy trace starts threads for them."""

import os
import unittest

from support import OWN_NAMESPACE, TRACE, WEFT, Case, needs_root, program
from support.perf_data import ENTER, EXIT, ROUND, SWITCH, Maker

CPUS = os.sched_getaffinity(0)
FORMATS = [["--format", name] for name in ("perf", "short", "json")]


@unittest.skipIf(len(CPUS) < 2, "needs two CPUs")
class Threads(Case):
    def starts_printers(self, *words):
        lines = self.trace("--backend", "ptrace", "-e", "prctl", *words)
        return any("weft-printer" in line for line in lines)

    def assert_same_on_one_cpu(self, *words):
        alone = self.command("taskset", "--cpu-list", min(CPUS), WEFT, *words)
        shared = self.weft(*words)
        self.assertEqual(shared.stderr, alone.stderr)
        for number, pair in enumerate(zip(shared.stdout.split("\n"), alone.stdout.split("\n"))):
            self.assertEqual(*pair, f"line {number} of {words}")
        self.assertEqual(len(shared.stdout), len(alone.stdout))
        return shared.stdout

    def test_split_calls_events_stacks_and_losses(self):
        maker = Maker(ENTER, EXIT, SWITCH, callchains=True)
        records = []
        for step in range(1, 6000):
            time, tid, chain = step * 10_000, 10 + step % 50, [-512, 0x400000 + step]
            records += [
                maker.sample(ENTER, time, 3, step, 0, 0, 0, 0, 0, tid=tid, callchain=chain),
                maker.sample(SWITCH, time + 1000, b"a", tid, 120, step % 3, b"b", step, 120,
                             tid=tid, callchain=chain),
                maker.sample(EXIT, time + 2000 * (step % 4), 3, -(step % 20), tid=tid, callchain=[])]
            if step % 700 == 0:
                records += [maker.lost(step, time + 9000), maker.record(ROUND)]
        (self.dir / "made.data").write_bytes(maker.file(records))
        replay = ["trace", "-i", "made.data", "-o", "-"]
        for options in *FORMATS[1:], ["-S", "--libtraceevent_print"]:
            text = self.assert_same_on_one_cpu(*replay, *options)
        for part in "[continued]", "sched_switch(", "LOST 700", "0x400001":
            self.assertIn(part, text)
        self.assert_same_on_one_cpu("script", "-i", "made.data", "--format", "json")
        self.assertTrue(self.starts_printers(WEFT, *replay))
        self.assertFalse(self.starts_printers("taskset", "--cpu-list", min(CPUS), WEFT, *replay))

    @needs_root
    def test_tasks_in_another_pid_namespace(self):
        loops = program("loops")
        self.command(TRACE, "record", "-o", "nested.data", *OWN_NAMESPACE, "sh", "-c",
                     f"{loops} files 8000 8; {loops} processes 100 & {loops} getppid 4000; "
                     f"{loops} files 4000; wait")
        for options in FORMATS:
            text = self.assert_same_on_one_cpu("trace", "-i", "nested.data", "-o", "-", *options)
        self.assertIn('"ns_tasks"', text)

    @needs_root
    def test_a_light_trace_starts_none(self):
        self.assertFalse(self.starts_printers(TRACE, "-o", "inner.out", "true"))
