"""io_uring requests as lines, and in everything else that takes operations."""

import json
import re
import shutil
import subprocess

import support
from support import requests
from support.requests import PROGRAM, SCENES, RequestCase, finished


@support.needs_root
class Lines(RequestCase):
    def test_every_opcode_has_its_line(self):
        shown = self.play(SCENES)
        self.check(shown, self.done.stdout)
        listed = set(re.findall(r"uring:(\w+) ", self.weft("list", "uring:*").stdout))
        self.assertGreater(len(listed), 64)
        if "pipe(" in self.done.stdout:
            self.assertEqual(listed - {line.split("(")[0] for line in shown}, {"nop128", "uring_cmd128"})

    def test_32_bit_program(self):
        if support.ON_ARM64:
            self.skipTest("needs x86")
        self.check_play(SCENES, bits=32)

    def test_polling_thread(self):
        self.check_play(SCENES, requests.SQPOLL)
        lines = self.trace("-e", "%uring", PROGRAM, "odd", requests.SQPOLL)
        self.assertEqual({re.search(r": (\S+)/\d+ ", line)[1] for line in lines}, {"requests_anyabi"})

    def test_large_entries(self):
        self.check_play("registered,odd", requests.SQE128 | requests.CQE32 | requests.DEFER_TASKRUN)

    def test_mixed_entries(self):
        self.check_play("odd", requests.SQE_MIXED)

    def test_rewinding_ring(self):
        self.check_play("waits,odd", requests.NO_SQARRAY | requests.SQ_REWIND)

    def test_full_completion_ring(self):
        self.check_play("overflow")

    def test_many_in_flight(self):
        self.check_play("crowd", 0, 5000)

    def test_ring_from_before_the_trace(self):
        self.check_attached()

    def test_completion_that_never_comes(self):
        self.check_unfinished()

    def test_syscall_cannot_pass_for_a_request(self):
        script = "import ctypes; c = ctypes.CDLL(None); c.syscall(0x55520018, 1); c.close(0x7a700003)"
        text = "\n".join(self.trace("--failure", "/usr/bin/python3", "-Sc", script))
        self.assertRegex(text, r"syscall_0x55520018\(arg0: 0x1.*\n.* close\(fd: 2054160387\)")

    def test_long_buffers(self):
        (self.dir / "input").write_text("x" * 300_000)
        with open(self.dir / "input") as text:
            shown = self.play("blocked", options=["--string-limit", "1M"], stdin=text)
        self.assertIn('"' + "x" * 300_000 + '"', shown[-1])

    def test_strace_format_shows_them_only_by_name(self):
        for words, count in ((), 0), (("-e", "%desc"), 0), (("-e", "!read"), 0), (("-e", "uring:nop"), 1):
            done = self.weft("strace", *words, PROGRAM, "blocked")
            self.assertEqual(re.findall(r"uring:.*", done.stderr), ["uring:nop(0x1)                          = 0"] * count)


@support.needs_root
class Choosing(RequestCase):
    def names(self, scenes, *options):
        return [line.split("(")[0] for line in self.play(scenes, options=options)]

    def test_names_globs_and_classes(self):
        self.assertEqual(self.names("files", "-e", "uring:*xattr"), ["setxattr", "fsetxattr", "getxattr", "fgetxattr"])
        self.assertEqual(self.names("sockets", "-e", "URING:send_zc"), ["send_zc", "notif"])
        self.assertEqual(self.names("waits,odd", "-e", "%file"), ["openat"])
        self.assertEqual(self.names("blocked", "-e", "!uring:nop"), ["read"])

    def test_syscall_alone_gets_one_remark(self):
        self.assertEqual(finished(self.trace("-e", "read", PROGRAM, "odd")), [])
        self.assertEqual(self.done.stderr.count("the program also reads through io_uring; add -e uring:read"), 1)
        self.assertEqual(self.names("odd", "-e", "mkdirat,uring:openat"), ["openat"])
        self.trace("-e", "write,uring:openat", PROGRAM, "odd")
        self.assertIn("also writes through io_uring", self.done.stderr)

    def test_path(self):
        self.assertEqual(self.names("registered", "-P", "other")[:2], ["openat", "read"])

    def test_filters(self):
        self.assertEqual(self.names("odd", "-e", "%uring", "--filter", "user_data == 2"), ["openat"])
        self.assertEqual(len(self.names("odd", "-e", "uring:read", "--filter", "count == 9 && ret == 5")), 1)
        self.assertEqual(self.names("odd", "-e", "%uring", "--errno", "ECANCELED"), ["close"])

    def test_totals_and_failures(self):
        self.check_counts(2000)

    def test_blocked_request_shows_under_duration(self):
        output = self.dir / "out"
        tracer = self.start(support.TRACE, "-o", output, "--duration", "100", "-e", "uring:read", PROGRAM, "blocked",
                            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        support.wait_until(lambda: output.exists() and output.read_text().endswith(" ...\n"), "the blocked read")
        tracer.communicate("go", support.PATIENCE)
        self.assertRegex(output.read_text().splitlines()[1], r'continued.*uring:read\(fd: 0<pipe:\d+>, buf: "go".* = 2')

    def test_printed_and_lost_are_all(self):
        lines = self.trace("-m", "16", "-e", "uring:read", PROGRAM, "flood", 0, 50000)
        lost = sum(int(count) for count in re.findall(r"LOST (\d+)", "\n".join(lines)))
        self.assertGreater(lost, 0)
        self.assertEqual(sum(not line.endswith("= ?") for line in finished(lines)) + lost, 50000)

    def test_other_backends_say_that_they_cannot(self):
        for words in ("--backend", "perf"), ("--backend", "ptrace"), ("--backend", "perf", "-e", "read"), \
                     ("--seccomp-bpf", "-e", "%file"):
            self.assertEqual(finished(self.trace(*words, PROGRAM, "odd")), [])
            self.assertEqual(self.done.stderr.count("uses io_uring, and its requests are not shown"), 1, words)
        self.trace("--backend", "ptrace", "-e", "uring:read", PROGRAM, "odd", status=None)
        self.assertEqual(self.done.stdout, "")
        self.assertIn("-e uring:read takes the bpf backend", self.done.stderr)


@support.needs_root
class OtherBackends(RequestCase):
    def test_a_ring_that_makes_no_calls_is_mentioned(self):
        for backend in "perf", "ptrace":
            program = self.start(PROGRAM, "early", requests.SQPOLL, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            list(iter(program.stdout.readline, "ready\n"))
            self.trace("--backend", backend, "-e", "read", "-p", program.pid, "true")
            self.assertEqual(self.done.stderr.count("uses io_uring, and its requests are not shown"), 1)

    def test_a_replay_says_that_it_lacks_them(self):
        for backend, count in ("ptrace", 1), ("perf", 1), ("bpf", 0):
            self.command(support.TRACE, "record", "--backend", backend, PROGRAM, "odd")
            self.trace("-i", "perf.data")
            self.assertEqual(self.done.stderr.count("the recording holds none of its requests"), count)

    def test_perf_keeps_no_name_that_a_request_has_ended(self):
        output = self.dir / "out"
        tracer = self.start(support.TRACE, "-o", output, "--backend", "perf", "-e", "fsync", PROGRAM, "swapped",
                            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, bufsize=0)
        for count in range(1, 5):
            support.wait_until(lambda: output.exists() and output.read_text().count(" = 0") == count, "an fsync")
            tracer.stdin.write("x")
            tracer.stdin.flush()
        self.assertEqual(re.findall(r" fsync\(fd: \d+(?:<.*/(\w+)>)?\) = 0", output.read_text())[1:],
                         ["before", "", "after"])


@support.needs_root
class Why(RequestCase):
    def test_live_and_recorded(self):
        self.check_notes(PROGRAM, "refused")
        for blind_spot in "which capability or security module refused an io_uring", "split the time of an io_uring":
            self.assertEqual(self.done.stderr.count(blind_spot), 1)
        self.command(support.TRACE, "record", "--why", "--keep", "1M", PROGRAM, "refused")
        self.check_notes("-i", "perf.data")

    def test_flags_behind_a_pointer(self):
        text = "\n".join(self.trace("--why", "--errno", "ENOENT", "-e", "%uring", PROGRAM, "files"))
        self.assertRegex(text, r"uring:openat2\(.*ENOENT.*\n +why: .*none")

    def test_deep_says_that_it_does_not_follow_them(self):
        self.check_notes("--why=deep", PROGRAM, "refused")
        self.assertEqual(self.done.stderr.count("where the errno of an io_uring request began"), 1)

    def test_other_backends_explain_only_the_syscalls(self):
        for backend in "perf", "ptrace":
            text = "\n".join(self.trace("--why", "--failure", "--backend", backend, PROGRAM, "refused"))
            self.assertEqual(self.done.stderr.count("uses io_uring, and its requests are not shown"), 1)
            self.assertNotIn("uring:", text)
            if "paths as addresses" not in self.done.stderr:
                self.assertIn("why: /nor does not exist", text)
            self.trace("--why", "--backend", backend, "-e", "%uring", PROGRAM, "refused", status=125)
            self.assertIn("-e %uring takes the bpf backend", self.done.stderr)


@support.needs_root
class Views(RequestCase):
    def test_recording(self):
        for form in (), ("--compact",), ("--keep", "1M"):
            said = self.command(support.TRACE, "record", "-o", "data", *form, PROGRAM, SCENES).stdout
            self.check(finished(self.trace("-i", "data")), said)
        self.assertEqual(finished(self.trace("-i", "data", "-e", "read")), [])
        self.assertEqual(self.done.stderr.count("also reads through io_uring"), 1)

    def test_json(self):
        calls = [each for each in self.trace_json("-e", "uring:read_fixed", PROGRAM, "registered") if "args" in each]
        self.assertEqual([(each["name"], each["args"]["fd"], each["args"]["buf"], each["ret"]) for each in calls],
                         [("uring:read_fixed", {"fixed": 1, "name": f"{self.dir}/file"}, "0123", 4)])

    def test_timeline(self):
        self.command(support.TRACE, "--timeline", "out", "-e", "uring:read", PROGRAM, "flood", 0, 10)
        halves = [each for each in json.loads((self.dir / "out").read_text())["traceEvents"]
                  if each.get("cat") == "uring"]
        self.assertEqual([each["ph"] for each in halves], ["b", "e"] * 10)
        self.assertEqual(len({each["id2"]["local"] for each in halves}), 10)
        self.assertLess(max(each["ts"] for each in halves[::2]), min(each["ts"] for each in halves[1::2]))

    def test_stack_is_the_submitters(self):
        text = "\n".join(self.trace("--call-graph", "dwarf", "-e", "uring:openat", PROGRAM, "leaky"))
        self.assertEqual(len(re.findall(r"uring:openat.*\n(?:\s+.*\n)*?\s+leaky\b", text)), 5)

    def test_bytes_by_file(self):
        rows = self.trace("--by", "file", "-e", "%uring", support.BUILD / "tests/ring_loop", 8, 800)
        self.assertEqual([row.split()[:4] for row in rows if "passwd" in row], [["800", "0", "51200", "0"]])

    def test_leaks(self):
        text = self.command(support.TRACE, "--leaks", PROGRAM, "leaky").stderr
        self.assertEqual(set(re.findall(rf"{self.dir}/(\w+)", text)), {"kept", "spared"})


@support.needs_root
class Fio(support.Case):
    def check(self, *options):
        if not shutil.which("fio"):
            self.skipTest("needs fio")
        requests.check_fio(self, *options)

    def test_plain(self):
        self.check()

    def test_registered_and_polled(self):
        self.check("--registerfiles", "--fixedbufs", "--sqthread_poll")
