"""Tasks in other PID namespaces. What the program reads of itself in /proc is the truth."""

import json
import os
import re
import subprocess

from support import (NEWEST_STRACE, OWN_NAMESPACE, TRACE, WEFT, Case, needs_newest_strace, needs_root,
                     program, wait_until)

PROGRAM = program("pid_namespace")
CALLS = "gettid,clone,getpgid,tgkill,kill,waitid,wait4"
BACKENDS = "bpf", "perf", "ptrace"
INSIDE = {"init": (1, 1), "child": (2, 2), "thread": (2, 3), "deep": (1, 1)}
# What init does last: the call, its first argument, and whom its pids mean.
USES = [
    ("getpgid", 2, {"2": "child"}),
    ("tgkill", 2, {"2": "child", "3": "thread"}),
    ("kill", 4, {"4": "deep"}),
    ("kill", -2, {"-2": "child"}),
    ("kill", -1, {}),
    ("kill", 77, {}),
    ("kill", 2, {"2": "child"}),
    ("waitid", "P_PID", {"2": "child"}),
    ("wait4", 2, {"2": "child"}),
    ("kill", 2, {}),
]


@needs_root
class PidNamespaces(Case):
    def learn(self, lines):
        self.ids = {name: tuple(map(int, ids.split("/task/"))) for name, ids in map(str.split, lines)}
        self.names = {ids: name for name, ids in self.ids.items()}

    def launch(self, *words):
        process = self.start(*words, PROGRAM, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.learn(process.stdout.readline() for _ in INSIDE)
        return process

    def joins(self, line):
        return {id: self.names[task["pid"], task["tid"]] for id, task in line.get("ns_tasks", {}).items()}

    def check(self, lines):
        for line in lines:
            name = self.names.get((line["pid"], line["tid"]))
            self.assertEqual((line.get("ns_pid"), line.get("ns_tid")), INSIDE.get(name, (None, None)), line)
            self.assertTrue(name or "ns_tasks" not in line, line)
        calls = [line for line in lines if line["type"] == "syscall" and line["tid"] == self.ids["init"][1]]
        self.assertEqual([(call["name"], next(iter(call["args"].values())), self.joins(call))
                          for call in calls[-len(USES):]], USES)

    def check_births(self, lines):
        def joins_of(name):
            return [self.joins(line) for line in lines if line.get("name") == name and "ns_pid" in line]

        self.assertCountEqual(joins_of("gettid"), [{str(tid): name} for name, (_, tid) in INSIDE.items()])
        self.assertEqual(joins_of("clone"), [{"2": "child"}, {"4": "deep"}])

    def has_said(self, name, words):
        return (self.dir / name).exists() and words in (self.dir / name).read_text()

    def output(self):
        return [json.loads(line) for line in (self.dir / "out").read_text().splitlines()[1:]]

    def test_a_command(self):
        for backend in BACKENDS:
            with self.subTest(backend):
                weft = self.launch(TRACE, "--backend", backend, "--format", "json", "-o", "out", "-e", CALLS)
                inodes = {tid: os.stat(f"/proc/{tid}/ns/pid").st_ino for _, tid in self.names}
                wait_until(lambda: (self.dir / "out").read_text().count('"gettid"') == 4, "the tasks")
                weft.stdin.close()
                self.assertEqual(weft.wait(), 0)
                lines = self.output()
                self.check(lines)
                self.check_births(lines)
                self.assertEqual({line["tid"]: line["pid_ns"] for line in lines if "pid_ns" in line}, inodes)

    def test_a_signal(self):
        for backend in "bpf", "ptrace":
            with self.subTest(backend):
                lines = self.trace_json("--backend", backend, PROGRAM)
                self.learn(self.done.stdout.splitlines())
                self.assertEqual([self.joins(line) for line in lines if line["type"] == "signal"],
                                 [{"2": "child"}, {}])

    def test_tasks_that_were_running(self):
        for backend in BACKENDS:
            with self.subTest(backend), open(self.dir / "log", "w") as log:
                family = self.launch()
                weft = self.start(TRACE, "--backend", backend, "--format", "json", "-o", "out", "-e", CALLS,
                                  "-vv", "-p", family.pid, "--children", stderr=log)
                wait_until(lambda: self.has_said("log", "weft: tracing"), "the start")
                family.stdin.close()
                self.assertEqual(weft.wait(), 0)
                self.check(self.output())

    def test_a_recording(self):
        # With an event, a second source reports each fork, and does so first.
        for words in ["--backend", "bpf"], ["--backend", "ptrace"], ["-e", "sched:sched_process_fork"]:
            with self.subTest(words):
                self.learn(self.weft("record", "-o", "data", *words, "-e", CALLS, PROGRAM).stdout.splitlines())
                lines = self.trace_json("-i", "data")
                self.check([line for line in lines if line["type"] != "event"])
                self.check_births(lines)

    def test_a_whole_namespace(self):
        for name in "go", "up":
            os.mkfifo(self.dir / name)
        script = f"""{PROGRAM} <go >up & exec 3>go 4<up; head -n 4 <&4
            exec "$@" sh -c 'echo >&3; cat <&4'"""
        for backend in "bpf", "perf":
            with self.subTest(backend):
                lines = self.trace_json("--backend", backend, "-a", "-e", CALLS,
                                        under=[*OWN_NAMESPACE, "sh", "-c", script, "sh"])
                self.learn(self.done.stdout.splitlines())
                self.check(lines)

    def test_text(self):
        for form in [], ["--format", "short"]:
            text = "\n".join(self.trace(*form, "-e", "gettid,tgkill,wait4", PROGRAM))
            self.learn(self.done.stdout.splitlines())
            self.assertRegex(text, rf"2<child/{self.ids['child'][1]}>, .*3<thread/{self.ids['thread'][1]}>")
            self.assertRegex(text, rf"(?m) = {self.ids['init'][1]}$")

    def strace_lines(self, *words):
        done = self.command(*words, "-ff", "-o", "log", "-e", "signal=none", "-e",
                            "gettid,getpgid,setpgid,tgkill,kill,wait4", PROGRAM)
        self.learn(done.stdout.splitlines())
        names = {str(tid): name for (_, tid), name in self.names.items()}
        text = "".join((self.dir / f"log.{self.ids[name][1]}").read_text() for name in INSIDE)
        return re.sub(r" +=", " =", re.sub(r"(?<=/\* )\d+", lambda id: names[id[0]], text)).splitlines()

    @needs_newest_strace
    def test_as_strace(self):
        for option in "-Y", "--pidns-translation", "--decode-pids=all":
            expected = self.strace_lines(NEWEST_STRACE, option)
            for backend in "bpf", "ptrace":
                with self.subTest(option=option, backend=backend):
                    self.assertEqual(self.strace_lines(WEFT, "strace", f"--backend={backend}", option), expected)

    def test_strace_names_a_task_that_is_not_traced(self):
        if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 11):
            self.skipTest("needs Linux 6.11")
        family = self.launch()
        weft = self.start(WEFT, "strace", "--decode-pids=all", "-o", "out", "-e", "read,getpgid", "-p",
                          self.ids["init"][1], stderr=subprocess.DEVNULL)
        wait_until(lambda: self.has_said("out", "read(0"), "the start")
        family.stdin.write("h")
        family.stdin.flush()
        wait_until(lambda: self.has_said("out", "getpgid("), "the call")
        family.stdin.close()
        self.assertEqual(weft.wait(), 0)
        self.assertTrue(self.has_said("out", f"getpgid(2<child> /* {self.ids['child'][1]} in strace's PID NS */)"))
