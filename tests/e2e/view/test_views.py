"""Summaries, --top, timelines and flame graphs."""

import json
import math
import os
import re
import shutil
import statistics
import unittest
import xml.etree.ElementTree as ElementTree

import support
from support import TRACE, needs_root, program, wait_until

CHORES = program("chores_anyabi")
BACKENDS = ["bpf", "ptrace"] if os.geteuid() == 0 else ["ptrace"]
COUNTED = ["-e", "getppid,fchdir"]
HOSTILE = "<script>\x1b&\"]]>"
SVG = "{http://www.w3.org/2000/svg}"


def rows(objects):
    return {each["name"]: each for each in objects if each["type"] == "summary" and "name" in each}


class Summaries(support.Case):
    @needs_root
    def test_the_kernel_counts_exactly_through_the_smallest_ring(self):
        found = rows(self.trace_json("--backend", "bpf", "-m", 16, "--summary-mode", "total",
                                     "--tool_stats", CHORES, "count", 200_000))
        self.assertEqual((found["getppid"]["calls"], found["getppid"]["errors"]), (400_000, 0))
        self.assertEqual(found["fchdir"]["errnos"], {"EBADF": 100_000})
        self.assertRegex(self.done.stderr, r"bpf: \d{1,4} records, 0 lost")

    def test_figures_follow_from_the_lines(self):
        found = self.trace_json("-S", "--summary-mode", "total", *COUNTED, CHORES, "count", 500)
        times = sorted(each["dur"] for each in found
                       if each.get("name") == "getppid" and "dur" in each)
        row = rows(found)["getppid"]
        self.assertEqual([row[key] for key in ("calls", "total", "min", "max", "avg")],
                         [1000, sum(times), times[0], times[-1], sum(times) // 1000])
        self.assertAlmostEqual(row["stddev"], statistics.stdev(times), delta=1)
        for percent in 50, 99:
            exact = times[math.ceil(len(times) * percent / 100) - 1]
            self.assertAlmostEqual(row[f"p{percent}"], exact, delta=exact / 32)

    def test_narrowing_applies_wherever_the_counting_happens(self):
        for backend in BACKENDS:
            for options, count in [(["--filter", "count > 8"], 3), (["--failure"], 8),
                                   (["--filter", "buf == 'hello'"], 1), (["-P", "made.conf"], 8)]:
                with self.subTest(backend=backend, options=options):
                    found = self.trace_json("--backend", backend, "-s", "-e", "write", *options,
                                            CHORES, "mix")
                    self.assertEqual(rows(found)["write"]["calls"], count)

    def test_the_table_has_a_part_for_each_thread_under_its_last_name(self):
        text = "\n".join(self.trace("--errno-summary", *COUNTED, "sh", "-c",
                                    f"exec {CHORES} count 40 'a\x1b[2Jb'"))
        headings = re.findall(r"^ a\\\w+\[2Jb \(\d+\), 5[01] events, [\d.]+%$", text, re.M)
        self.assertEqual(len(headings), 2)
        self.assertRegex(text, r"syscall +calls +errors +total +min +avg +max +stddev +p50 +p99")
        self.assertEqual(len(re.findall(r"fchdir +10 +10( +[\d.]+%?){7}\n +EBADF: 10\n", text)), 2)
        self.assertNotIn("getppid(", text)

    def test_histogram(self):
        words = ["--histogram", "-e", "nanosleep", CHORES, "wait"]
        row = rows(self.trace_json(*words))["nanosleep"]
        self.assertEqual(sum(each["count"] for each in row["histogram"]), 2)
        self.assertTrue(row["histogram"][-1]["from"] <= row["max"] < row["histogram"][-1]["to"])
        bars = re.findall(r"s \.\. .* (\d+) \|(#*) *\|", "\n".join(self.trace(*words)))
        self.assertEqual(sum(int(count) for count, _ in bars), 2)
        self.assertEqual([bool(bar) for _, bar in bars], [count != "0" for count, _ in bars])

    def test_a_recording_gives_the_same_counts(self):
        self.command(TRACE, "record", "-o", "count.data", CHORES, "count", 100)
        found = rows(self.trace_json("-i", "count.data", "--summary-mode", "total"))
        self.assertEqual((found["getppid"]["calls"], found["fchdir"]["errors"]), (200, 50))
        self.assertRegex("\n".join(self.trace("-i", "count.data", "--top")), r" 200 +0 .* getppid")

    @needs_root
    def test_sched_adds_up_the_time_on_a_cpu_and_shows_no_lines_for_it(self):
        found = self.trace_json("-S", "--sched", "-e", "execve", CHORES, "spin")
        self.assertNotIn("event", {each["type"] for each in found})
        [runtime] = [each["runtime"] for each in found if "runtime" in each]
        self.assertTrue(30e6 < runtime < 200e6, runtime)

    @needs_root
    def test_events_are_counted(self):
        found = rows(self.trace_json("--summary-mode", "total", "-e", "syscalls:sys_enter_fchdir",
                                     CHORES, "count", 40))
        self.assertEqual(found["syscalls:sys_enter_fchdir"]["events"], 20)


@unittest.skipUnless(shutil.which("tmux"), "needs tmux")
class Top(support.Case):
    def tmux(self, *words, **options):
        return self.command("tmux", "-f", "/dev/null", "-S", self.dir / "socket", *words,
                            **options).stdout

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p")), pattern)

    def start_top(self, *command):
        chore = self.start(*command or (CHORES, "steady", "0", "busy\x1b[2J"))
        self.addCleanup(self.tmux, "kill-server", status=None)
        self.tmux("new-session", "-d", "-x", 100, "-y", 30,
                  f"trap : INT; stty -g >before; {TRACE} --top -p {chore.pid}; echo ended with $?; "
                  "stty -g >after; echo restored; exec sleep 600")
        self.wait_for(rf"{chore.pid} busy\\\w+\[2J")

    def check_restored(self):
        self.wait_for(r"(?s)All [\d.]+ s: .* getppid\n.*ended with 0\nrestored")
        self.assertEqual(self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}"), "01\n")
        self.assertEqual((self.dir / "before").read_text(), (self.dir / "after").read_text())

    def test_sorts_resizes_and_quits(self):
        self.start_top()
        self.wait_for(r"SYSCALL\n.* getppid\n.* fchdir\n")
        self.tmux("send-keys", "e")
        self.wait_for(r"by errors(?s:.*)SYSCALL\n.* fchdir\n")
        self.tmux("send-keys", "t")
        self.wait_for(r"by time(?s:.*)SYSCALL\n.* nanosleep\n")
        self.tmux("resize-window", "-x", 10, "-y", 2)
        self.wait_for(r"\ALast .*\nsort: r ra\n\Z")
        self.tmux("resize-window", "-x", 120, "-y", 50)
        self.wait_for(r"\A(.*\n){49}sort: .* q quit\n\Z")
        self.tmux("send-keys", "q")
        self.check_restored()

    def test_pages_search_pause_and_a_row_s_own_lines(self):
        self.start_top("/usr/bin/python3", "-Sc", """import os, socket, time
open("/proc/self/comm", "w").write("busy\\x1b[2J"); near, far = socket.socketpair()
journal, other = (os.open(name, os.O_CREAT | os.O_WRONLY) for name in ("journal", "other"))
while True:
    os.write(journal, b"entry"); os.write(other, b"x"); near.send(b"ping"); far.recv(4); time.sleep(0.05)""")
        self.tmux("send-keys", "3", "b")
        self.wait_for(r"by bytes.*\n.*\n.*WRITTEN.*FILE\n.*/journal\n.*/other\n")
        self.tmux("send-keys", "Down", "Enter")
        lines = self.wait_for(r"\ACalls of .*/other\n(.* write\(fd: \d+<.*/other>.*\n){3,}\n*Escape").group()
        self.assertNotIn("journal", lines)
        self.tmux("send-keys", "Enter", "/", "j", "O", "u", "Enter")
        self.wait_for(r"FILE\n.*/journal\n\n+find: jOu")
        self.tmux("send-keys", "Tab")
        self.wait_for(r"PEER\n.* UNIX busy.*/\d+\n")
        self.tmux("send-keys", "Enter")
        self.wait_for(r"Calls of UNIX busy.*\n(.* (sendto|recvfrom)\(.*\n){4}")
        self.tmux("send-keys", "5", "a", "Space")
        paused = self.wait_for(r"(?s)\AAll .*SYSCALL.*PAUSED").group()
        size = (self.dir / "other").stat().st_size
        wait_until(lambda: (self.dir / "other").stat().st_size > size + 25, "more than a second")
        self.assertEqual(self.wait_for(r"(?s).*PAUSED").group(), paused)
        self.tmux("send-keys", "Space")
        wait_until(lambda: not self.tmux("capture-pane", "-p").startswith(paused[:12]), "a new second")

    def test_an_interrupt_restores_the_terminal(self):
        self.start_top()
        self.tmux("send-keys", "C-c")
        self.check_restored()

    def test_without_a_terminal(self):
        done = self.command(TRACE, "--top", "touch", "started", status=125, start_new_session=True)
        self.assertIn("--top needs a terminal", done.stderr)
        self.assertFalse((self.dir / "started").exists())


class Pictures(support.Case):
    @support.needs_root
    def test_a_flame_graph_by_time_says_that_it_lacks_the_events(self):
        for weight, is_drawn in ("time", False), ("count", True):
            done = self.weft("trace", "--flamegraph", "f.folded", "--flamegraph-weight", weight,
                             "-e", "execve,sched:sched_process_exec", "true")
            self.assertEqual("sched_process_exec" in (self.dir / "f.folded").read_text(), is_drawn)
            self.assertEqual("leaves out 1 events" in done.stderr, not is_drawn)

    def test_timeline_says_that_a_stack_is_cut(self):
        self.trace("--timeline", "t.json", "--call-graph", "dwarf,8", "-e", "getppid",
                   CHORES, "count", 2)
        events = json.loads((self.dir / "t.json").read_text())["traceEvents"]
        self.assertEqual({each["args"].get("stack_truncated") for each in events
                          if each["ph"] == "X"}, {True})

    def test_timeline_has_the_calls_of_the_lines(self):
        script = f"trap : USR1; kill -USR1 $$; {CHORES} count 4 '{HOSTILE}'"
        found = self.trace_json("--timeline", "t.json", "sh", "-c", script)
        events = json.loads((self.dir / "t.json").read_text())["traceEvents"]
        slices = [each for each in events if each["ph"] == "X"]
        calls = [each for each in found if each["type"] == "syscall"]
        self.assertEqual([(each["tid"], each["name"], round(each["ts"] * 1000)) for each in slices],
                         [(each["tid"], each["name"], each["ts"]) for each in calls])
        for piece, call in zip(slices, calls):
            self.assertLessEqual(call["args"].items(), piece["args"].items())
            self.assertEqual(piece["args"].get("errno"), call.get("errno"))
            if "dur" in call:
                self.assertEqual(round(piece["dur"] * 1000), call["dur"])
        self.assertLessEqual({"SIGUSR1", "exited with 0"},
                             {each["name"] for each in events if each["ph"] == "i"})
        tracks = {each["tid"]: each["args"]["name"] for each in events
                  if each["name"] == "thread_name"}
        self.assertEqual(sorted(tracks.values()), [HOSTILE, HOSTILE, "sh"])

    def test_timeline_has_spans_forks_and_bytes(self):
        found = self.trace_json("--timeline", "t.json", "sh", "-c", "seq 9 >/dev/null; true")
        events = json.loads((self.dir / "t.json").read_text())["traceEvents"]
        phases = {phase: [each for each in events if each["ph"] == phase] for phase in "besfCX"}
        shell, child = found[0]["pid"], phases["f"][0]["pid"]
        self.assertEqual([(each["pid"], each["name"], each["args"]["argv"][:2]) for each in phases["b"]],
                         [(child, "seq", ["seq", "9"]), (shell, "sh", ["sh", "-c"])])
        for begin, end in zip(phases["b"], phases["e"], strict=True):
            self.assertEqual(*[[each[key] for key in ("pid", "cat", "name", "id2")] for each in (begin, end)])
            calls = [each["ts"] for each in phases["X"] if each["pid"] == begin["pid"]]
            self.assertTrue(begin["ts"] <= min(calls) and max(calls) <= end["ts"])
        [start], [finish] = phases["s"], phases["f"]
        self.assertEqual(*[[each[key] for key in ("cat", "name", "id")] for each in (start, finish)])
        [around] = [each["name"] for each in phases["X"] if each["tid"] == shell == start["tid"] and
                    each["ts"] <= start["ts"] <= each["ts"] + each["dur"]]
        self.assertRegex(around, "fork|clone")
        self.assertEqual([each["args"] for each in phases["C"] if each["pid"] == child][-1], {
            "written": 18, "read": sum(each["ret"] for each in found if each["pid"] == child and
                                       each.get("name") in ("read", "pread64"))})

    def test_a_flame_graph_without_idle_waits(self):
        for options, has_sleeps in ([], True), (["--no-idle"], False):
            self.trace("--flamegraph", "f.folded", *options, "sh", "-c", "sleep 0.01; true")
            leaves = set(re.findall(r";(\w+) \d+$", (self.dir / "f.folded").read_text(), re.M))
            self.assertEqual(leaves & {"clock_nanosleep", "wait4", "openat"},
                             {"openat", *["clock_nanosleep", "wait4"] * has_sleeps})

    def test_a_picture_takes_the_place_of_the_lines(self):
        self.assertEqual(self.command(TRACE, "--timeline", "t.json", "true").stderr, "")

    def test_an_unwritable_picture_starts_nothing(self):
        done = self.command(TRACE, "--flamegraph", "no/f.svg", "touch", "started", status=125)
        self.assertIn("no/f.svg", done.stderr)
        self.assertFalse((self.dir / "started").exists())

    def folded(self, *options):
        found = self.trace_json("--flamegraph", "f.folded", *options, "-e", "nanosleep",
                                CHORES, "wait", 0, "a;b")
        lines = (self.dir / "f.folded").read_text().splitlines()
        return found, {stack: int(weight)
                       for stack, weight in (line.rsplit(" ", 1) for line in lines)}

    @needs_root
    def test_folded_stacks_by_time_and_by_count(self):
        found, stacks = self.folded()
        [deep] = [stack for stack in stacks if "outer_wait" in stack]
        self.assertRegex(deep, r"^a:b;.*;main;outer_wait;inner_wait;(nap;)?syscall;nanosleep$")
        self.assertEqual(stacks[deep], found[1]["dur"])
        self.assertEqual(list(self.folded("--flamegraph-weight", "count")[1].values()), [1, 1])

    def test_traced_strings_stay_text_in_the_svg(self):
        self.command(TRACE, "--flamegraph", "f.svg", "--flamegraph-weight", "count", *COUNTED,
                     CHORES, "count", 4, HOSTILE)
        root = ElementTree.parse(self.dir / "f.svg").getroot()
        frames = {frame.find(SVG + "text").text: frame for frame in root.find(SVG + "g")}
        self.assertEqual(len(list(root.iter(SVG + "script"))), 1)
        self.assertTrue(any(re.fullmatch(r'<script>\\\w+&"]]>', name) for name in frames), frames)
        self.assertIn("count 10, 100.00%", frames["all"].find(SVG + "title").text)
        widths = [float(frame.get("width")[:-1]) for frame in root.find(SVG + "g")
                  if frame.find(SVG + "text").text == "getppid"]
        self.assertAlmostEqual(sum(widths), 80, places=3)
