"""script, report and trace -i on files that perf wrote, or that are laid out as perf's."""

import json
import os
import pty
import re
import shutil
import struct
import subprocess
import unittest

from support import RECORDINGS, WEFT, Case, perf_data, wait_until
from support.perf_data import ENTER, EXIT, GETNAME, SWITCH, Maker

needs_perf = unittest.skipUnless(shutil.which("perf"), "needs perf")
needs_recordings = unittest.skipUnless(RECORDINGS, "needs WEFT_RECORDINGS; see CONTRIBUTING.md")
SECOND = 10**9


def switches(maker):
    """Two CPUs, each drained in turn, so that the file is not in time order."""
    def switch(step, cpu):
        return maker.sample(SWITCH, SECOND + step * 1000, b"a", 7, 120, [0, 1, 258][step % 3], b"b",
                            -step, 100, tid=7 + cpu, cpu=cpu)

    end_of_round = maker.record(perf_data.ROUND)
    return [maker.comm(7, b"seven"), switch(0, 0), switch(2, 0), switch(5, 0), switch(1, 1),
            end_of_round, switch(6, 0), switch(3, 1), switch(4, 1), end_of_round]


SWITCH_LINES = [
    f"{['seven', ':8'][cpu]:>16} {7 + cpu:5} [00{cpu}]     1.00000{step}: sched:sched_switch: "
    f"prev_comm=a prev_pid=7 prev_prio=120 prev_state={['R', 'S', 'D+'][step % 3]} ==> next_comm=b "
    f"next_pid={-step} next_prio=100" for step, cpu in enumerate([0, 1, 0, 1, 1, 0, 0])]


class FileCase(Case):
    def script(self, data, *words, **options):
        (self.dir / "perf.data").write_bytes(data)
        self.done = self.weft("script", *words, **options)
        return self.done.stdout.splitlines()

    def piped(self, path, *words):
        return self.command("sh", "-c", 'cat "$0" | "$@"', path, *words).stdout


class Layouts(FileCase):
    def test_files_and_pipes_in_both_byte_orders_and_of_any_age(self):
        for order in "<>":
            for attribute_size in 64, 128, 256:
                maker = Maker(ENTER, SWITCH, order=order, attribute_size=attribute_size)
                wanted = [line.replace(" sched:", "     sched:") for line in SWITCH_LINES]
                for layout in maker.file, maker.pipe:
                    with self.subTest(order=order, size=attribute_size, layout=layout.__name__):
                        self.assertEqual(self.script(layout(switches(maker))), wanted)
                        self.assertEqual(self.done.stderr, "")
                        self.assertEqual(self.piped("perf.data", WEFT, "script").splitlines(), wanted)

    @needs_perf
    def test_perf_reads_these_files_alike(self):
        for order in "<>":
            maker = Maker(SWITCH, order=order)
            (self.dir / "perf.data").write_bytes(maker.file(switches(maker)))
            self.assertEqual(self.command("perf", "script").stdout.splitlines(), SWITCH_LINES)

    def test_records_that_span_compressed_records(self):
        maker = Maker(SWITCH)
        for kind in perf_data.COMPRESSED, perf_data.COMPRESSED_PADDED:
            self.assertEqual(self.script(maker.file(maker.compressed(switches(maker), kind))),
                             SWITCH_LINES)

    def test_formats_inside_their_record_as_simpleperf_writes_them(self):
        maker = Maker(SWITCH)
        formats = maker.tracing_data()
        for kind in perf_data.TRACING_DATA, perf_data.SIMPLEPERF_TRACING_DATA:
            data = bytearray(maker.file([maker.record(kind, maker.pack("I", len(formats)) + formats),
                                         *switches(maker)]))
            data[72:80] = bytes(8)  # no features
            self.assertEqual(self.script(data), SWITCH_LINES)
            self.assertEqual(self.done.stderr, "")

    def test_deferred_callchains_join_their_samples_in_time_order(self):
        kernel, user, deferred = -128, -512, -640
        for order in "<>":
            maker = Maker(EXIT, order=order, callchains=True)
            end_of_round = maker.record(perf_data.ROUND)

            def sample(time, tid, *chain):
                return maker.sample(EXIT, time, 0, 0, tid=tid, callchain=[kernel, 0xf0 + time, *chain])

            def callchain(time, tid, cookie, *chain):
                body = maker.pack("Q", cookie) + maker.counted(chain)
                return maker.with_sample_id(perf_data.CALLCHAIN_DEFERRED, body, time, tid)

            lines = self.script(maker.file([
                sample(1, 7, deferred, 50), sample(2, 8, deferred, 50), sample(3, 9, user, 0xc),
                end_of_round, callchain(4, 8, 50, 0xb), sample(5, 8, deferred, 50), end_of_round,
                sample(6, 8, deferred, 51), sample(8, 8, deferred, 52), end_of_round, end_of_round,
                callchain(10, 7, 50, 0xa1, 0xa2), sample(9, 7, deferred, 50),
                callchain(11, 8, 52, 0xd), sample(12, 9, deferred, 53)]), "-F", "tid,ip")
            self.assertEqual([" ".join(each.split()) for each in "\n".join(lines).strip().split("\n\n")],
                             ["7 f1 a1 a2", "8 f2 b", "9 f3 c", "8 f5 b", "8 f6", "8 f8 d",
                              "7 f9 a1 a2", "9 fc"])
            self.assertRegex(self.done.stderr, r"^weft: the user frames of 2 samples are missing.*\n$")

    def test_a_folder_of_parts(self):
        maker = Maker(SWITCH)
        comm, *samples = [record for record in switches(maker) if len(record) > 8]
        (self.dir / "folder").mkdir()
        (self.dir / "folder/data").write_bytes(maker.file([comm]))
        (self.dir / "folder/data.0").write_bytes(b"".join(samples[:3]))
        (self.dir / "folder/data.1").write_bytes(b"".join(samples[3:]))
        self.assertEqual(self.weft("script", "-i", "folder").stdout.splitlines(), SWITCH_LINES)
        (self.dir / "folder/data.1").unlink()
        (self.dir / "folder/data.1").symlink_to("/dev/null")
        self.assertIn("data.1: not a regular file", self.weft("script", "-i", "folder").stderr)

    def test_unknown_records_are_skipped_and_counted(self):
        maker = Maker(SWITCH)
        unknown = [maker.record(50, bytes(8)), maker.record(200, bytes(4))]
        self.assertEqual(self.script(maker.file(unknown + switches(maker))), SWITCH_LINES)
        self.assertIn("skipped 2 records of unknown types", self.done.stderr)

    def test_loss_is_reported(self):
        maker = Maker(SWITCH)
        data = maker.file([maker.lost(42, SECOND + 500), *switches(maker)])
        self.assertRegex(self.script(data, "--show-lost-events")[1], "PERF_RECORD_LOST lost 42$")
        self.assertIn("42 events were lost", self.done.stderr)
        self.assertIn("# Total Lost Samples: 42\n", self.weft("report").stdout)
        self.assertRegex(self.trace("-i", "perf.data")[1], "LOST 42 events!$")

    def test_control_bytes_never_reach_the_terminal(self):
        maker = Maker(SWITCH)
        data = maker.file([maker.comm(7, b"\x1b[2J"),
                           maker.sample(SWITCH, 1, b"x\ny\x1b", 1, 1, 0, b"\xff", 1, 1)])
        self.assertEqual(len(self.script(data)), 1)
        for text in self.done.stdout, self.weft("report", "-s", "comm,trace").stdout:
            self.assertNotRegex(text, "[\x1b\ufffd]")
            self.assertIn(r"prev_comm=x\ny", text)


class Syscalls(FileCase):
    def calls(self, maker, number):
        (self.dir / "perf.data").write_bytes(maker.file([
            maker.comm(7, b"seven"),
            maker.sample(ENTER, SECOND, number, 2**64 - 100, 0x5000, 0, 0, 0, 0),
            maker.sample(GETNAME, SECOND + 1000, b"/etc/motd"),
            maker.sample(EXIT, SECOND + 12000, number, -2)]))
        return self.trace("-i", "perf.data")

    def test_raw_syscalls_replay_as_calls(self):
        for machine, number in ("x86_64", 257), ("aarch64", 56):
            self.assertEqual(self.calls(Maker(ENTER, EXIT, GETNAME, machine=machine), number), [
                "     0.000 ( 0.012 ms): seven/7 openat(dfd: CWD, filename: /etc/motd, "
                "flags: RDONLY) = -1 ENOENT (No such file or directory)"])

    def test_an_exit_without_its_entry_gets_no_made_up_arguments(self):
        maker = Maker(ENTER, EXIT)
        (self.dir / "perf.data").write_bytes(maker.file([maker.sample(EXIT, SECOND, 0, 5)]))
        line, = self.trace_json("-i", "perf.data")
        self.assertEqual((line["name"], line["args"]["ret"]), ("raw_syscalls:sys_exit", 5))

    def replayed(self, maker, *records):
        (self.dir / "perf.data").write_bytes(maker.file(records))
        return self.trace_json("-i", "perf.data")

    def test_an_exit_after_a_loss_is_not_taken_for_that_of_an_earlier_call(self):
        maker = Maker(ENTER, EXIT)
        found = self.replayed(maker, maker.sample(ENTER, SECOND, 3, 5, *[0] * 5),
                              maker.lost(2, SECOND + 1), maker.sample(EXIT, SECOND + 2, 3, -9))
        self.assertEqual([(each.get("name"), each.get("ret")) for each in found],
                         [(None, None), ("raw_syscalls:sys_exit", None), ("close", None)])

    def test_paths_are_placed_only_where_that_is_sure(self):
        other = ("probe:vfs_getname_1", *GETNAME[1:])
        maker = Maker(ENTER, EXIT, GETNAME, other)
        rename, symlink, pivot_root = 82, 88, 155
        for number, placed in (rename, False), (symlink, False), (pivot_root, True):
            *events, call = self.replayed(
                maker, maker.sample(ENTER, SECOND, number, 0x10, 0x20, *[0] * 4),
                maker.sample(GETNAME, SECOND + 1, b"/a"), maker.sample(other, SECOND + 2, b"/b"),
                maker.sample(EXIT, SECOND + 3, number, 0))
            self.assertEqual((list(call["args"].values()), [each["args"]["pathname"] for each in events]),
                             (["/a", "/b"], []) if placed else
                             (["0x10", "0x20"], ["/a", "/b"]))

    def test_what_the_file_lacks_is_named(self):
        maker = Maker(ENTER, EXIT, SWITCH, GETNAME)
        (self.dir / "perf.data").write_bytes(maker.file([
            maker.sample(ENTER, SECOND, 110, *[0] * 6), maker.sample(EXIT, SECOND + 1, 110, 1),
            *switches(maker)[1:2]]))
        for events, count, remark in (
                ("getppid,read,sched:*", 2, None),
                ("read,write", 0, "read, write; it holds other syscalls, sched:sched_switch"),
                ("getppid,sched:sched_swich", 1,
                 "sched:sched_swich; it holds syscalls, sched:sched_switch"),
                ("probe:vfs_getname", 0, "probe:vfs_getname; it holds syscalls, sched:sched_switch")):
            with self.subTest(events):
                self.assertEqual(len(self.trace_json("-i", "perf.data", "-e", events)), count)
                self.assertEqual(self.done.stderr,
                                 f"weft: perf.data has nothing for {remark}\n" if remark else "")

    def test_calls_of_an_architecture_without_tables_are_named(self):
        line, = self.calls(Maker(ENTER, EXIT, GETNAME, order=">", machine="s390x"), 288)
        self.assertRegex(line, r"seven/7 openat\(.*0x5000.* = -1 ENOENT")


class Damage(FileCase):
    def setUp(self):
        super().setUp()
        self.maker = Maker(SWITCH)
        self.data = self.maker.file(switches(self.maker))
        self.samples = [place for place, kind, _ in perf_data.records_of(self.data)
                        if kind == perf_data.SAMPLE]

    def patched(self, place, codes, *values):
        data = bytearray(self.data)
        struct.pack_into(codes, data, place, *values)
        return data

    def test_a_cut_pipe_gives_its_whole_records(self):
        self.assertEqual(self.script(self.maker.pipe(switches(self.maker))[:-20]),
                         SWITCH_LINES[:4] + SWITCH_LINES[5:])
        self.assertIn("cut short", self.done.stderr)

    def test_a_file_of_a_killed_perf_gives_its_events_without_formats(self):
        lines = self.script(self.patched(48, "<Q", 0)[:self.samples[2] + 9])
        self.assertEqual([line.split()[3:5] for line in lines],
                         [["1.000000:", "tracepoint:100:"], ["1.000002:", "tracepoint:100:"]])
        self.assertIn("cut short", self.done.stderr)

    def test_damage_is_an_error_with_the_offset(self):
        third = self.samples[2]
        for place, codes, value in ((third + 6, "<H", 0), (third + 6, "<H", 60000),
                                    (third + 56, "<I", 2**32 - 1)):
            lines = self.script(self.patched(place, codes, value), status=1)
            self.assertEqual(lines, [SWITCH_LINES[0], SWITCH_LINES[2]])
            self.assertIn(f"damaged at offset {third:#x}", self.done.stderr)

    def test_absurd_header_fields(self):
        for place in 8, 16, 24, 32, 48:
            self.script(self.patched(place, "<Q", 2**64 - 8), status=1)
            self.assertIn("damaged at offset", self.done.stderr)

    def test_what_is_not_a_recording(self):
        for data, message in ((b"", "is empty"), (b"hello, world, and more", "not a recording"),
                              (perf_data.zstd_frame(self.data), "zstd -dc")):
            self.script(data, status=1)
            self.assertIn(message, self.done.stderr)
        self.assertIn("cannot read absent", self.weft("report", "-i", "absent", status=1).stderr)
        self.assertIn("'-i x.data'", self.weft("script", "x.data", status=2).stderr)


class Options(FileCase):
    def setUp(self):
        super().setUp()
        maker = Maker(SWITCH)
        self.data = maker.file(switches(maker))

    def test_fields(self):
        self.assertEqual(self.script(self.data, "-F", "pid,tid,time", "--ns")[1],
                         "    8/8         1.000001000: ")
        self.assertEqual(self.script(self.data, "-F", "-trace,-comm", "-F", "+period")[0],
                         "    7 [000]     1.000000:          1 sched:sched_switch: ")
        self.assertEqual(self.script(self.data, "-F", "sym")[0], "             1000 [unknown]")
        self.assertEqual(self.script(self.data, "-F", "sw:comm"), SWITCH_LINES)
        self.assertEqual(self.script(self.data, "-F", "trace:"), [])
        self.script(self.data, "-F", "coom", status=2)
        self.assertIn("did you mean 'comm'", self.done.stderr)

    def test_choosing_events(self):
        for words, steps in ((["-c", "x,seven"], [0, 2, 5, 6]), (["--tid", "8"], [1, 3, 4]),
                             (["-C", "1"], [1, 3, 4]), (["--time", "1.000002,1.000003"], [2, 3])):
            self.assertEqual(self.script(self.data, *words), [SWITCH_LINES[step] for step in steps])

    def test_json(self):
        header, *events = map(json.loads, self.script(self.data, "--format", "json"))
        self.assertEqual((header["host"], header["arch"]), ("example", "x86_64"))
        self.assertEqual([(event["ts"], event["args"]["next_pid"]) for event in events],
                         [(SECOND + step * 1000, -step) for step in range(7)])

    def test_report(self):
        self.script(self.data)
        self.assertEqual(self.weft("report", "-n", "--stdio", "--sort", "comm,cpu").stdout,
                         "#\n# Total Lost Samples: 0\n#\n"
                         "# Samples: 7  of event 'sched:sched_switch'\n"
                         "# Event count (approx.): 7\n#\n"
                         "# Overhead       Samples  Command  CPU\n"
                         "# ........  ............  .......  ...\n#\n"
                         "    57.14%             4  seven    000\n"
                         "    42.86%             3  :8       001\n\n\n")
        self.assertEqual(self.weft("report", "-q").stdout.count("14.29%  prev_comm=a"), 7)

    def test_a_long_read_shows_progress_on_a_terminal(self):
        maker = Maker(SWITCH)
        batch = b"".join(switches(maker)) * 500
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        os.set_blocking(master, False)
        process = self.start("setsid", "-w", "sh", "-c", 'exec "$0" report -i - 2<>"$1"', WEFT,
                             os.ttyname(terminal), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        self.addCleanup(os.close, terminal)
        process.stdin.buffer.write(maker.pipe([]))

        def shown():
            process.stdin.buffer.write(batch)
            try:
                return os.read(master, 1000)
            except BlockingIOError:
                return None

        self.assertRegex(wait_until(shown, "progress"), rb"^weft: read \d+ MiB")


@needs_recordings
class PublicRecordings(FileCase):
    PT = [(0, 0x2fd0), (0, 0x3370), (0x3370, 0x3c0), (0x3730, 0x49b0), (0x80e0, 0x5540),
          (0xd620, 0x910), (0xdf30, 0x6e00), (0x14d30, 0x6cc0), (0x1b9f0, 0x1340), (0x1cd30, 0x4cd0)]
    PIPED_PT = [(0, 0x12a70), (0, 0x4a0), (0x4a0, 0x3db0), (0x4250, 0xc70), (0x4ec0, 0x58c0),
                (0xa780, 0x43a0), (0xeb20, 0xb20), (0xf640, 0x1420)]
    ETM = [(0, 0x50), (0x50, 0x50), (0xa0, 0x50), (0xf0, 0x90)]
    ETM_WITHOUT_DATA = [(0, 0xa6fc0), (0xa6fc0, 0x57870), (0xfe830, 0x74e30), (0x173660, 0x30),
                        (0x173690, 0x30), (0, 0x36b0)]

    def test_aux_notices(self):
        for name, pmu, notices, starts, samples in (
                ("perf.data.intel_pt-4.14", "intel_pt", self.PT, 2, 15),
                ("perf.data.piped.intel_pt-4.14", "intel_pt", self.PIPED_PT, 2, 11),
                ("simpleperf-perf_etm.data", "cs_etm", self.ETM, 2, 0),
                ("simpleperf-perf_with_missing_aux_data.data", "cs_etm", self.ETM_WITHOUT_DATA, 6, 0)):
            path = RECORDINGS / name
            for lines in self.trace("-i", path), self.weft("script", "-i", path).stdout.splitlines():
                with self.subTest(name):
                    text = "\n".join(lines)
                    found = re.findall(rf"{pmu}:aux\W+offset: (\w+), size: (\w+)", text)
                    self.assertCountEqual([(int(a, 0), int(b, 0)) for a, b in found], notices)
                    self.assertEqual(text.count(f"{pmu}:itrace_start"), starts)
                    self.assertEqual(len(lines), len(notices) + starts + samples)
                    self.assertNotIn("TRUNCATED", text)
            self.assertRegex(self.done.stderr,
                             rf"{pmu}\b.*\b{sum(size for _, size in notices)} bytes")
            objects = [line for line in self.trace_json("-i", path) if line["name"] == f"{pmu}:aux"]
            self.assertEqual([line["ts"] for line in objects], sorted(line["ts"] for line in objects))
            self.assertEqual(len(objects), len(notices))

    def test_sample_counts(self):
        for name, samples, lost in (("perf.data.lost_samples-4.4", 191, 2), ("ms-pipe.data", 551, 0),
                                    ("perf.data.ctx_switch_namespaces-4.14", 2, 0),
                                    ("perf.data.callgraph-3.8", 1768, 0)):
            done = self.weft("script", "-G", "-i", RECORDINGS / name)
            self.assertEqual(len(done.stdout.splitlines()), samples, name)
            self.assertEqual(re.sub(r"weft: cannot find .* --symfs\n", "", done.stderr),
                             "weft: 2 events were lost while this was recorded\n" * (lost > 0))

    @needs_perf
    def test_lines_are_those_of_perf(self):
        fields = ["-F", "comm,pid,tid,time,period,event,ip", "-G"]
        for name, words in (("perf.data.lost_samples-4.4", fields), ("perf.data.callgraph-3.8", fields),
                            ("perf.data.ctx_switch_namespaces-4.14", [])):
            words = ["script", "-i", RECORDINGS / name, *words]
            self.assertEqual(self.weft(*words).stdout, self.command("perf", *words).stdout, name)
        mine, perfs = ([line for line in self.piped(RECORDINGS / "ms-pipe.data", tool, "script", "-i", "-")
                        .splitlines() if "sched_switch" in line] for tool in (WEFT, "perf"))
        self.assertEqual(len(mine), 297)
        self.assertEqual(mine, perfs)

    @needs_perf
    def test_ranks_are_those_of_perf(self):
        words = ["report", "-i", RECORDINGS / "perf.data.callgraph-3.8", "--stdio", "-n", "-g", "none",
                 "--no-children", "--sort", "comm"]
        mine, perfs = ([line.split() for line in self.command(tool, *words).stdout.splitlines()
                        if line.startswith(" ")] for tool in (WEFT, "perf"))
        self.assertGreater(len(mine), 5)
        self.assertCountEqual(mine, perfs)
