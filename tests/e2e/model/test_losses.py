"""What a trace lacks is said in every view, and trouble with the output costs no line."""

import fcntl
import json
import os
import signal
import subprocess
import sys

from support import PATIENCE, TRACE, WEFT, Case, needs_root, perf_data, program, wait_until
from support.perf_data import ENTER, EXIT, SWITCH, Maker
from support.stream import StreamCase

GETPID = 39
# It fills its CPU's ring while weft is stopped, so that the dup2() is lost.
CHANGE_DURING_LOSS = """
import os, signal, time
def wait_for(text, path):
    while text not in open(path).read():
        time.sleep(0.02)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
weft = os.getppid()
os.fsync(0)
wait_for("fsync(", "trace.out")
os.kill(weft, signal.SIGSTOP)
wait_for(") T ", f"/proc/{weft}/stat")
for _ in range(20000):
    os.getppid()
os.dup2(os.open("second", os.O_CREAT), 0)
os.kill(weft, signal.SIGCONT)
wait_for("LOST", "trace.out")
os.fsync(0)
"""


def recording(calls=1):
    """A call that fails with an errno that has no name, an event, a loss, and more calls."""
    maker = Maker(SWITCH, ENTER, EXIT)

    def call(time, result):
        return (maker.sample(ENTER, time, GETPID, *[0] * 6) +
                maker.sample(EXIT, time + 100, GETPID, result))

    return maker.file([maker.comm(7, b"seven"), call(500, -4000),
                       maker.sample(SWITCH, 1000, b"a", 7, 120, 0, b"b", 8, 100),
                       maker.lost(42, 2000), *(call(3000 + 200 * n, 7) for n in range(calls))])


class Views(Case):
    def replay(self, *words):
        (self.dir / "perf.data").write_bytes(recording())
        lines = self.trace("-i", "perf.data", *words)
        self.assertIn("42 events were lost while this was recorded", self.done.stderr)
        return lines

    def test_strace_format(self):
        self.assertEqual([" ".join(line.split()) for line in self.replay("--format", "strace")], [
            "7 getpid() = -1 (errno 4000)",
            '7 --- sched:sched_switch {prev_comm="a", prev_pid=7, prev_prio=120, prev_state=R, '
            'next_comm="b", next_pid=8, next_prio=100} ---',
            "--- LOST 42 events! ---",
            "7 getpid() = 7"])

    def test_summary(self):
        lines = [" ".join(line.split()) for line in self.replay("--errno-summary")]
        for line in "LOST 42 events, which are not counted!", "errno 4000: 1", "1 sched:sched_switch":
            self.assertIn(line, lines)

    def test_json_and_its_summary(self):
        loss = {"type": "lost", "ts": 1500, "count": 42}
        _, failed, _, lost, _ = map(json.loads, self.replay("--format", "json"))
        self.assertEqual((failed["errno"], lost), ("4000", loss))
        _, lost, row, _ = map(json.loads, self.replay("--format", "json", "--errno-summary"))
        self.assertEqual((row["errnos"], lost), ({"4000": 1}, loss))

    def test_top(self):
        self.assertIn("; LOST 42", self.replay("--top")[0])

    def test_tables(self):
        for words in ["--by", "syscall"], ["--tree"]:
            self.assertEqual(self.replay(*words)[0], "LOST 42 events, so this is incomplete!")
        found = [json.loads(line)["type"] for line in self.replay("--format", "json", "--by", "errno", "--tree")]
        self.assertEqual(found, ["header", "lost", "total", "total", "process"])
        self.assertIn("LOST 42 events in perf.data", self.weft("diff", "perf.data", "perf.data").stdout)

    def test_flame_graph(self):
        for name, mark in ("f.svg", ">LOST 42 events, which are not drawn<"), ("f.folded", "[LOST 42 events] 1"):
            self.replay("--flamegraph", name)
            self.assertIn(mark, (self.dir / name).read_text())

    def test_timeline(self):
        self.replay("--timeline", "timeline")
        events = json.loads((self.dir / "timeline").read_text())["traceEvents"]
        self.assertEqual([(event["name"], event["ts"]) for event in events if event["ph"] in "Xi"],
                         [("getpid", 0), ("sched:sched_switch", 0.5), ("LOST", 1.5), ("getpid", 2.5)])
        self.assertIn({"count": 42}, [event["args"] for event in events])

    def test_what_the_recording_does_not_hold(self):
        for words, message in [(["--wall-clock"], "holds no wall-clock time"),
                               (["-u", "0"], "does not tell a task's user"),
                               (["-G", "/some"], "does not tell a task's cgroup")]:
            self.replay(*words)
            self.assertIn(message, self.done.stderr)

    def test_samples_of_an_event_that_is_not_described(self):
        maker = Maker(SWITCH, EXIT)
        stranger = Maker(SWITCH, EXIT, ENTER).sample(ENTER, 1, GETPID, *[0] * 6)
        (self.dir / "perf.data").write_bytes(maker.file([stranger, maker.sample(EXIT, 2, GETPID, 7)]))
        done = self.weft("script")
        self.assertEqual(len(done.stdout.splitlines()), 1)
        self.assertIn("skipped 1 records of events that perf.data does not describe", done.stderr)


class Cuts(Case):
    def test_a_recording_that_is_cut_anywhere_gives_a_start_of_its_trace(self):
        self.command(TRACE, "record", "--backend", "ptrace", "true")
        data = (self.dir / "perf.data").read_bytes()
        whole = self.trace("-i", "perf.data", "--format", "json")
        starts = [place for place, _, _ in perf_data.records_of(data)]
        for length in [1, 8, 16, 103, *(place + step for place in starts[::12] for step in (0, 3, 9))]:
            with self.subTest(length):
                (self.dir / "cut").write_bytes(data[:length])
                done = self.command(TRACE, "-i", "cut", "--format", "json", "-o", "-", status=None)
                self.assertEqual(done.returncode, 125 if length < starts[0] + 16 else 0, done.stderr)
                self.assertRegex(done.stderr, "cut short|not a recording|is damaged")
                returned = [line for line in done.stdout.splitlines() if '"ret":' in line]
                self.assertEqual(returned, [line for line in whole if '"ret":' in line][:len(returned)])


class Pipes(Case):
    CALLS = 5000

    def start_replay(self, *words, blocking=True):
        """Returns once the replay has begun to write to a pipe that is too small for it."""
        (self.dir / "perf.data").write_bytes(recording(self.CALLS))
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        os.set_blocking(writer, blocking)
        replay = self.start(WEFT, *words, "-i", "perf.data", stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        pipe = open(reader)
        self.addCleanup(pipe.close)
        pipe.readline()
        return replay, pipe

    def test_a_pipe_that_does_not_block(self):
        for words, mark in (["trace", "-o", "-"], "getpid() = 7\n"), (["script"], "NR 39 = 7\n"):
            replay, pipe = self.start_replay(*words, blocking=False)
            self.assertEqual(pipe.read().count(mark), self.CALLS)
            self.assertEqual(replay.wait(PATIENCE), 0)

    def test_a_reader_that_has_seen_enough(self):
        for words in ["trace", "-o", "-"], ["script"]:
            replay, pipe = self.start_replay(*words)
            pipe.close()
            self.assertNotIn("pipe", replay.communicate(timeout=PATIENCE)[1])
            self.assertEqual(replay.returncode, 0)


@needs_root
class Live(StreamCase):
    def test_strace_mode_without_its_brake_says_that_it_is_incomplete(self):
        script = f"kill -STOP $PPID; {program('loops')} getppid 1000000 >/dev/null; kill -CONT $PPID"
        done = self.command("setpriv", "--bounding-set", "-sys_ptrace", WEFT, "strace", "--backend",
                            "bpf", "-f", "-e", "getppid", "-o", "/dev/null", "sh", "-c", script)
        self.assertRegex(done.stderr, r"INCOMPLETE: \d+ calls were lost; --backend ptrace")

    def test_children_that_outlive_the_command(self):
        self.addCleanup((self.dir / "stop").touch)
        with open(self.dir / "notes", "w") as notes:
            self.trace("-e", "getppid", "sh", "-c", "while [ -e notes -a ! -e stop ]; do sleep 0.05; "
                       "done &", stdout=notes, stderr=notes)
        self.assertIn("its children that still run are traced no further", self.lines("notes")[0])

    def test_a_command_that_ends_during_the_delay(self):
        self.assertEqual(self.trace("-D", "600000", "sh", "-c", "exit 3", status=3), [])
        self.assertIn("ended before the delay did, so nothing was traced", self.done.stderr)

    def test_a_second_signal_ends_weft_behind_a_stuck_output(self):
        tracer = self.start(TRACE, "-o", "-", "-e", "getppid", "sh", "-c",
                            f"{program('loops')} getppid 20000 >/dev/null; touch done",
                            stdout=subprocess.PIPE)
        wait_until((self.dir / "done").exists, "the calls")
        wait_until(lambda: tracer.terminate() or tracer.poll() is not None, "the end")
        self.assertEqual(tracer.returncode, 128 + signal.SIGTERM)

    def test_strace_mode_dies_of_the_commands_signal(self):
        self.weft("strace", "-e", "none", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)

    def test_a_descriptor_that_changed_during_a_loss_keeps_no_stale_name(self):
        (self.dir / "first").touch()
        with open(self.dir / "first") as first:
            lines = self.trace("--backend", "perf", "-m", 128, "-e", "fsync,getppid", sys.executable,
                               "-Sc", CHANGE_DURING_LOSS, stdin=first)
        before, after = [line for line in lines if " fsync(fd" in line]
        self.assertIn("/first>", before)
        self.assertNotIn("/first>", after)

    def test_more_programs_than_stay_loaded_all_get_names(self):
        original = program("loops").read_bytes()
        copies = [self.dir / f"copy{number}" for number in range(140)]
        for number, copy in enumerate(copies):
            copy.write_bytes(original + bytes(number))  # Files of one size and build are shared.
            copy.chmod(0o755)
        calls = self.trace_json("-e", "getppid", "--max-stack", 8, "sh", "-c",
                                'for each in "$@" "$1"; do "$each" getppid 1; done', "sh", *copies)
        mains = [frame["dso"] for call in calls for frame in call.get("stack", [])
                 if frame.get("symbol") == "main" and "copy" in frame["dso"]]
        self.assertEqual(mains, [str(copy) for copy in [*copies, copies[0]]])
