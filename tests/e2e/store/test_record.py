"""weft's own recordings: made live, and read by weft and by perf."""

import json
import os
import re
import shutil
import struct
import subprocess

from e2e.store.test_perf_files import needs_perf
from support import ROOT, TRACE, WEFT, Case, needs_root, perf_data, program, users, wait_until

ASKING = ["-e", "syscalls:sys_enter_getppid"]
FAILURE = ("openat(dfd: CWD, filename: /no/such/file, flags: RDONLY) = -1 ENOENT "
           "(No such file or directory)")


def timeless(lines):
    """Without what differs from run to run."""
    return [re.sub(r"0x[0-9a-f]+|(?<=[ /=(\[])\d{3,}\b|\b\d+\.\d+", "N",
                   re.sub(r"^[ \d.]+(\([ \d.ms]*\):)?|(getppid|getrandom).*", "", line))
            for line in lines]


class RecordCase(Case):
    def record(self, *words, **options):
        return self.command(TRACE, "record", *words, program("recorded"), status=3, **options)


@needs_root
class Replay(RecordCase):
    def test_it_prints_what_the_live_trace_prints(self):
        wanted = "-e", "getppid,openat,write,exit_group"
        for words in (["--failure"], wanted, [*wanted, "--max-stack", "3"],
                      ["-e", "getppid", "--max-events", "2"], ["-e", "getppid/nr=1/,openat"],
                      ["-e", "write", "--filter", "ret > 1000"], ["-e", "write", "--backend", "ptrace"],
                      ["-P", "/dev/null"]):
            with self.subTest(words):
                live = self.trace(*words, program("recorded"), status=3)
                self.record(*words)
                replayed = self.trace("-i", "perf.data")
                self.assertTrue(live)
                self.assertEqual(timeless(replayed), timeless(live))

    def test_it_takes_filters_and_formats(self):
        self.assertRegex(self.record("-o", "t.data").stderr, r"wrote .* to t.data \(\d+ calls\)")
        self.assertRegex(self.trace("-i", "t.data")[-1], r"\+\+\+ exited with 3 \+\+\+$")
        self.assertIn(FAILURE, self.trace("-i", "t.data", "-e", "openat", "--failure")[-1])
        self.assertIn('openat(AT_FDCWD, "/dev/null", O_WRONLY) = 3',
                      self.trace("-i", "t.data", "-e", "openat", "--format", "strace")[-1])
        self.assertEqual([call["ret"] for call in self.trace_json("-i", "t.data", "-e", "write")],
                         [200000])
        self.assertRegex("\n".join(self.trace("-i", "t.data", "-s")), r"getppid +4 ")

    def test_a_buffer_longer_than_a_perf_record(self):
        self.record("-e", "write", "--string-limit", "300000")
        line, = self.trace("-i", "perf.data", "--string-limit", "300000")
        self.assertTrue('"large' + r"\0" * 199995 + '", count: 200000' in line, line[:200])

    def test_it_needs_neither_privileges_nor_the_program(self):
        copy = shutil.copy(program("recorded"), self.dir)
        self.weft("record", "-g", *ASKING, copy, status=3)
        os.remove(copy)
        users.hand_over(self.dir)
        users.hand_over(self.dir / "perf.data")
        text = self.command(users.public_copy(WEFT), "script", **users.AS_ORDINARY_USER).stdout
        self.assertEqual(re.findall(r" (ask|often|seldom)\+0x", text),
                         ["ask", "often"] * 3 + ["ask", "seldom"])

    def test_through_a_pipe(self):
        done = self.command("sh", "-c", '"$0" record -q -o - -e write echo hello | "$0" -i - -o -', TRACE)
        self.assertRegex(done.stdout, r'^[^\n]* write\(fd: 1<.*>, buf: "hello\\n", count: 6\) = 6\n$')
        self.assertEqual(done.stderr, "hello\n")


@needs_root
class Files(RecordCase):
    def test_mode_and_the_old_file(self):
        path = self.dir / "perf.data"
        path.write_text("precious")
        self.weft("record", "-e", "sched:no_such_event", "true", status=125)
        self.assertEqual([file.read_text() for file in self.dir.iterdir()], ["precious"])
        self.record(umask=0)
        self.assertEqual((self.dir / "perf.data.old").read_text(), "precious")
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)

    def test_a_failure_to_start_leaves_no_file(self):
        self.weft("record", "-e", "sched:no_such_event", "true", status=125)
        self.assertIn("cannot write to a/b", self.weft("record", "-o", "a/b", "touch", "x", status=125).stderr)
        self.assertEqual(list(self.dir.iterdir()), [])

    def test_a_killed_recorder_leaves_calls_formats_and_frames(self):
        recorder = self.start(TRACE, "record", "-g", *ASKING, program("recorded"), "wait",
                              stdin=subprocess.PIPE)

        def replay():
            return self.command(TRACE, "-i", "perf.data", status=None).stderr

        wait_until(lambda: "read(fd: 0" in replay(), "the blocked call")
        recorder.kill()
        recorder.wait()
        text = replay()
        self.assertIn(FAILURE, text)
        self.assertIn("cut short", text)
        self.assertEqual(text.count("syscalls:sys_enter_getppid("), 4)
        self.assertRegex(self.weft("script").stdout, r"sys_enter_getppid: \n\t.* ask\+.*\n\t.* often\+")

    def test_a_kill_before_the_first_record(self):
        (self.dir / "perf.data").write_bytes(b"PERFILE2" + struct.pack("<12Q", 104, 0, 0, 0, 104, *[0] * 7))
        self.assertEqual(self.trace("-i", "perf.data"), [])
        self.assertIn("cut short", self.done.stderr)

    def test_a_full_disk(self):
        (self.dir / "small").mkdir()
        done = self.command("unshare", "-m", "sh", "-c", """mount -t tmpfs -o size=20k none small
            "$0" record -o small/perf.data ls; echo $?; cp small/perf.data .""", TRACE)
        self.assertTrue(done.stdout.endswith("small\n125\n"))
        self.assertIn("cannot write to small/perf.data: No space left", done.stderr)
        self.assertIn("execve(", self.trace("-i", "perf.data")[0])
        self.assertTrue(self.weft("script").stderr.startswith("weft: perf.data was cut short"))

    def test_damage_and_later_versions(self):
        self.record()
        path = self.dir / "perf.data"
        data = path.read_bytes()
        place = [place for place, kind, _ in perf_data.records_of(data) if kind == perf_data.CARRIER][-9]
        for offset, codes, value, message in ((16, "<I", 2**31, f"damaged at offset {place:#x}"),
                                              (12, "B", 200, "use a later weft")):
            changed = bytearray(data)
            struct.pack_into(codes, changed, place + offset, value)
            path.write_bytes(changed)
            self.assertIn("execve(", self.trace("-i", path, status=125)[0])
            self.assertIn(message, self.done.stderr)


@needs_root
class Events(RecordCase):
    def test_callers(self):
        self.weft("record", "-g", *ASKING, program("recorded"), status=3)
        words = "report", "-n", "-q", "--sort", "sym", "--max-stack", "3"
        self.assertEqual(self.weft(*words, "--no-children").stdout.split("\n")[:9], [
            "   100.00%             4  [.] ask",
            "            |",
            "            ---ask",
            "               |          ",
            "               |--75.00%--often",
            "               |          main",
            "               |          ",
            "                --25.00%--seldom",
            "                          main"])
        self.assertEqual([line.split() for line in self.weft(*words, "-g", "none").stdout.splitlines()][:4],
                         [["100.00%", "100.00%", "4", "[.]", "ask"], ["100.00%", "0.00%", "0", "[.]", "main"],
                          ["75.00%", "0.00%", "0", "[.]", "often"], ["25.00%", "0.00%", "0", "[.]", "seldom"]])

    def test_a_probe_without_arguments_ranks_by_symbol(self):
        self.weft("record", "-R", "-e", f"uprobe:{program('recorded')}:ask", program("recorded"), status=3)
        self.assertRegex(self.weft("report", "-n", "--stdio").stdout,
                         r"\n +100.00% +4  recorded +recorded +\[\.\] ask\n")

    def test_markers_and_faults(self):
        self.command("unshare", "-m", "sh", "-c", 'mkdir t && mount -t tracefs none t && exec "$@"', "sh",
                     TRACE, "record", "--marker", "-F", "min", "-e", "write",
                     "sh", "-c", "echo hello >t/trace_marker")
        text = self.weft("script").stdout
        self.assertIn("ftrace:marker: hello\n", text)
        self.assertRegex(text, r"minfault: .* \(/.*/ld-linux")

    def test_markers_in_weft_record(self):
        self.command("unshare", "-m", "sh", "-c", 'mkdir t && mount -t tracefs none t && exec "$@"', "sh",
                     WEFT, "record", "--marker", "-B", *ASKING, "sh", "-c", "echo hello >t/trace_marker")
        self.assertIn("ftrace:marker: hello\n", self.weft("script").stdout)

    def test_the_header(self):
        for form in "--no-compact", "--compact":
            self.weft("record", form, *ASKING, program("recorded"), status=3)
            header = self.weft("report", "--header-only").stdout
            for line in (f"hostname : {os.uname().nodename}", f"os release : {os.uname().release}",
                         f"event : name = {ASKING[1]}"):
                self.assertIn(f"\n# {line}\n", header)
            for command in "report", "script":
                self.assertEqual(self.weft(command, "--header").stdout, header + self.weft(command).stdout)
        self.assertIn("a pipe takes --header-only", self.weft("report", "--header", "-i", "-", input="", status=1).stderr)

    def test_ranks_by_source_line(self):
        (self.dir / "a.c").write_text("void once(void) {}\nvoid twice(void) {}\nint main(void) { once(); twice(); twice(); }")
        self.command("gcc", "-g", "a.c", "-o", "app")
        self.weft("record", "-e", "uprobe:./app:once", "-e", "uprobe:./app:twice", "./app")
        self.assertEqual(self.weft("report", "-qn", "--sort", "srcline").stdout.split(),
                         ["100.00%", "1", "a.c:1", "100.00%", "2", "a.c:2"])

    def test_the_sampling_period(self):
        self.weft("record", "-e", "page-faults:u", "-c", "5", program("recorded"), status=3)
        self.assertEqual(set(self.weft("script", "-F", "period").stdout.split()), {"5"})
        self.assertIn("-F applies to", self.weft("record", "-F", "9", *ASKING, "true", status=125).stderr)

    def test_json(self):
        self.weft("record", "-g", *ASKING, program("recorded"), status=3)
        events = list(map(json.loads, self.weft("script", "--format", "json").stdout.splitlines()[1:]))
        self.assertEqual([event["stack"][1]["symbol"] for event in events], ["often"] * 3 + ["seldom"])


@needs_root
@needs_perf
class ReadByPerf(RecordCase):
    def test_events_and_callchains(self):
        for method in "fp", "dwarf":
            self.weft("record", "--call-graph", method, "--max-stack", "3", *ASKING,
                      program("recorded"), status=3)
            perfs = self.command("perf", "script", "--no-inline").stdout
            self.assertEqual(perfs.count(" often+0x"), 3)
            self.assertEqual(self.weft("script").stdout, perfs)
        self.assertRegex(self.command("perf", "report", "--stdio", "--no-inline", "-s", "sym").stdout,
                         r"75.00% +0.00% +\[\.\] often")

    def test_syscalls_and_tracepoints(self):
        self.record("-e", "sched:sched_process_ex*,task:task_rename,kmem:mm_page_alloc")
        perfs = self.command("perf", "script")
        self.assertEqual(perfs.stdout.count("raw_syscalls:sys_exit: NR 1 = 200000"), 1)
        self.assertEqual(self.weft("script").stdout, perfs.stdout)

    def test_a_pipe(self):
        with open(self.dir / "piped", "wb") as file:
            self.record("-o", "-", *ASKING, stdout=file)
        text = self.command("sh", "-c", "cat piped | perf script -i -").stdout
        self.assertEqual(text.count("syscalls:sys_enter_getppid"), 4)
        self.assertEqual(self.weft("script", "-i", "piped").stdout, text)
