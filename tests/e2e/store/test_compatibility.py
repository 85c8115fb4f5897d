"""Recordings of each released format version must always open, whole. Never rewrite the files."""

from support import ROOT, Case

FOLDER = ROOT / "tests/e2e/recordings"


class Version1(Case):
    def test_calls(self):
        """trace record busybox sh -c 'echo hello >/dev/null; cd /no/such; kill $$'"""
        path = FOLDER / "version1-calls.data"
        self.assertEqual(len(self.trace("-i", path)), 44)
        self.assertEqual(self.done.stderr, "")
        *calls, signal, end = self.trace_json("-i", path)
        self.assertEqual(calls[0]["args"]["argv"][:3], ["busybox", "sh", "-c"])
        self.assertIn({"type": "syscall", "ts": 382192620, "dur": 45810, "pid": 212, "tid": 212,
                       "comm": "busybox", "cpu": 0, "uid": 0, "cgroup": "/job", "name": "write",
                       "abi": "x86_64", "ret": 6,
                       "args": {"fd": {"fd": 1, "name": "/dev/null"}, "buf": "hello\n", "count": 6}},
                      calls)
        self.assertEqual([(call["args"]["filename"], call["errno"]) for call in calls
                          if call["name"] == "chdir"], [("/no/such", "ENOENT")])
        self.assertEqual([line["type"] for line in (signal, end)], ["signal", "exit"])
        self.assertEqual((signal["name"], end["signal"]), ("SIGTERM", "SIGTERM"))
        self.assertIn(8 << 20, [call["args"]["old_rlim"]["rlim_cur"] for call in calls
                                    if call["name"] == "prlimit64"])

    def test_events_frames_and_aux_notices_in_the_pipe_layout(self):
        """trace record -o - -g --max-stack 3 -e getppid,syscalls:sys_enter_getppid -e auxtest//"""
        lines = self.trace_json("-i", FOLDER / "version1-events.data")
        self.assertEqual([line["name"] for line in lines],
                         ["auxtest:itrace_start", *["auxtest:aux"] * 6,
                          *["syscalls:sys_enter_getppid", "getppid"] * 4])
        self.assertEqual([line["args"]["offset"] for line in lines[1:7]], list(range(0, 384, 64)))
        self.assertEqual([[frame["symbol"] for frame in line["stack"]] for line in lines[7:]],
                         [["ask", "often", "main"]] * 6 + [["ask", "seldom", "main"]] * 2)
        self.assertEqual(lines[-1]["ret"], 217)
        self.assertNotIn("cut short", self.done.stderr)


class Version2(Case):
    def test_calls_events_frames_and_checkpoints(self):
        """trace record --keep 4s --max-stack 3 -e lseek,nanosleep,openat,exit_group,syscalls:sys_enter_lseek
        steps 4 nap=600 fail forks=2 nap=600 4 nap=600 3 die"""
        *lines, end = self.trace_json("-i", FOLDER / "version2.data")
        self.assertEqual((len(lines), end["signal"], self.done.stderr), (36, "SIGKILL", ""))
        for name in "lseek", "syscalls:sys_enter_lseek":
            self.assertEqual([line["args"]["offset"] for line in lines if line["name"] == name],
                             list(range(1, 15)))
        self.assertEqual([line["args"]["filename"] for line in lines[:3]],
                         ["/etc/ld.so.cache", "/lib/x86_64-linux-gnu/libc.so.6", "/dev/null"])
        failed, = (line for line in lines if "errno" in line)
        self.assertEqual([frame["symbol"] for frame in failed.pop("stack")], ["syscall", "make_calls", "main"])
        self.assertLessEqual({"ts": 600924943, "dur": 1747, "pid": 11420, "comm": "steps", "cpu": 0, "uid": 0,
                              "cgroup": "/", "errno": "EBADF"}.items(), failed.items())
