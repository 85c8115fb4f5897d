"""weft stat, on commands and processes of the test's own."""

import json
import os
import pathlib
import signal
import subprocess
import unittest

from support import WEFT, Case, needs_root, program, wait_until

ASKING = "syscalls:sys_enter_getppid"


@needs_root
class Stat(Case):
    def counts(self, *words, status=3):
        lines = self.weft("stat", "-x", ";", *words, status=status).stderr.splitlines()
        return [line.split(";") for line in lines]

    def test_the_table(self):
        text = self.weft("stat", "-e", f"{ASKING},task-clock", program("recorded"), status=3).stderr
        self.assertRegex(text, rf"^\n Performance counter stats for '.*recorded':\n\n +4 +{ASKING} .*\n"
                               r" +\d+\.\d\d msec task-clock +# .* CPUs utilized\n\n"
                               r" +\d\.\d{9} seconds time elapsed\n\n.* seconds user\n.* seconds sys\n\n$")

    def test_the_usual_events(self):
        counts = {line[2]: float(line[0]) for line in self.counts(program("recorded"))[:4]}
        self.assertEqual(list(counts), ["task-clock", "context-switches", "cpu-migrations", "page-faults"])
        self.assertGreater(counts["page-faults"], 10)

    def test_children_filters_and_probes(self):
        twice = "sh", "-c", '"$0"; "$0"; exit 3', program("recorded")
        events = ("-e", "syscalls:sys_enter_write", "--filter", "count == 200000",
                  "-e", f"uprobe:{program('recorded')}:ask")
        self.assertEqual([line[0] for line in self.counts(*events, *twice)], ["2", "8"])
        self.assertEqual([line[0] for line in self.counts("-i", *events, *twice)], ["0", "0"])

    def test_intervals_add_up_and_an_interrupt_ends_them(self):
        shell = self.start("sh", "-c", 'read _; "$0"; "$0"; echo done; read _', program("recorded"),
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        wait_until(lambda: open(f"/proc/{shell.pid}/syscall").read().split()[1:2] == ["0x0"], "the shell")
        output = self.dir / "counts"
        stat = self.start(WEFT, "stat", "-j", "-I", "10", "-e", ASKING, "-p", shell.pid, "-o", output)
        wait_until(lambda: output.exists() and output.read_text(), "the first interval")
        print(file=shell.stdin, flush=True)
        shell.stdout.readline()
        stat.send_signal(signal.SIGINT)
        self.assertEqual(stat.wait(), 0)
        lines = list(map(json.loads, output.read_text().splitlines()))
        self.assertEqual(sum(int(line["counter-value"]) for line in lines), 8)
        self.assertEqual({line["event"] for line in lines}, {ASKING})
        self.assertEqual([line["interval"] for line in lines], sorted(line["interval"] for line in lines))

    def test_a_count_of_intervals_ends_the_command(self):
        lines = self.counts("-I", "5", "--interval-count", "3", "-e", ASKING, "sleep", "1000", status=0)
        self.assertEqual([line[1:4] for line in lines], [["0", "", ASKING]] * 3)

    def test_attaching_while_threads_start_loses_no_thread(self):
        for attach in range(40):  # about one in ten meets a fork just as the counting starts
            stop, output = self.dir / "stop", self.dir / f"counts{attach}"
            stop.unlink(missing_ok=True)
            target = self.start(program("event_maker"), "churn")
            wait_until(pathlib.Path(self.dir, f"started{target.pid}").exists, "the threads")
            stat = self.start(WEFT, "stat", "-j", "-I", "10", "-e", ASKING, "-p", target.pid, "-o", output)
            wait_until(lambda: output.exists() and output.read_text(), "the first interval")
            stop.touch()
            self.assertEqual(stat.wait(), 0)
            lines = map(json.loads, output.read_text().splitlines())
            self.assertEqual(sum(int(line["counter-value"]) for line in lines), 8)

    def test_nothing_counts_during_the_delay(self):
        self.assertEqual([line[0] for line in self.counts("-D", "600000", "-e", ASKING, program("recorded"))], ["0"])

    def test_each_cpu(self):
        lines = self.counts("-A", "-e", ASKING, "taskset", "-c", "0", program("recorded"))
        self.assertEqual(lines[0][:2], ["CPU0", "4"])
        lines = self.counts("-A", "-C", "0", "-p", os.getpid(), "-e", ASKING, "true", status=0)
        self.assertEqual([line[0] for line in lines], ["CPU0"])

    def test_mistakes(self):
        for words, message in ((["-e", "openat"], "trace -s"), (["-e", "sched:nothing"], "sched:nothing"),
                               (["--interval-count", "2"], "needs -I"), (["-r", "3"], "not supported")):
            self.assertIn(message, self.weft("stat", *words, "touch", "x", status=125).stderr)
        self.assertFalse((self.dir / "x").exists())
        self.weft("stat", "no-such-program", status=127)


MSR = pathlib.Path("/sys/bus/event_source/devices/msr")


@needs_root
@unittest.skipUnless(MSR.exists() and {0, 1} <= os.sched_getaffinity(0), "needs the msr PMU and two CPUs")
class Scaling(Case):
    """The msr PMU is never multiplexed, so nothing may be scaled, wherever the task runs."""

    def rows(self, *words):
        """The command runs on CPU 1. The PMUs "zero" and "one" are msr, limited to that CPU."""
        for name, cpus in ("both", "0-1"), ("zero", "0"), ("one", "1"):
            (self.dir / "pmus" / name).mkdir(parents=True, exist_ok=True)
            (self.dir / "pmus" / name / "type").write_text((MSR / "type").read_text())
            (self.dir / "pmus" / name / "cpus").write_text(cpus)
        done = self.command("unshare", "-m", "sh", "-c", f'mount --bind pmus {MSR.parent} && exec "$@"',
                            "sh", "taskset", "-c", "1", WEFT, "stat", "-x,", *words)
        return [line.split(",") for line in done.stderr.splitlines()]

    def test_each_cpu_has_its_own_count(self):
        rows = self.rows("-A", "-e", "both//,one//", "true")
        self.assertEqual([(row[0], int(row[1]) > 0, row[3], row[5]) for row in rows],
                         [("CPU0", False, "both//", "100.00"), ("CPU1", True, "both//", "100.00"),
                          ("CPU1", True, "one//", "100.00")])

    def test_time_on_a_cpu_without_the_pmu_is_not_scaled_for(self):
        rows = self.rows("-e", "zero//,one//", "true")
        self.assertEqual([(int(row[0]) > 0, row[4]) for row in rows], [(False, "100.00"), (True, "100.00")])
        rows = self.rows("-e", "zero//,one//", "taskset", "-c", "0", "true")
        self.assertEqual([(int(row[0]) > 0, row[4]) for row in rows], [(True, "100.00")] * 2)
