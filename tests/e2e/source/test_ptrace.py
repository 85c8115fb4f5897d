"""The ptrace backend, as an ordinary user: what it shows, and that programs do not notice it."""

import json
import os
import pathlib
import platform
import re
import signal
import subprocess
import unittest

import support
from support import users
from support.users import AS_ORDINARY_USER

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def status_field(tid, name):
    return re.search(rf"^{name}:\s+(\S+)", pathlib.Path(f"/proc/{tid}/status").read_text(), re.M)[1]


class Unprivileged(support.Case):
    def setUp(self):
        super().setUp()
        users.hand_over(self.dir)
        self.program = users.public_copy(support.program("behaviours"))
        self.tracer = users.public_copy(support.TRACE)
        self.output = self.dir / "trace.out"
        self.words = [self.tracer, "--backend", "ptrace", "-o", self.output]

    def run_traced(self, *words, under=(), status=0):
        self.done = self.command(*under, *self.words, *words, status=status, **AS_ORDINARY_USER)
        return self.output.read_text()

    def calls(self, *words, **options):
        objects = map(json.loads, self.run_traced("--format", "json", *words, **options).splitlines())
        return [item for item in objects if item["type"] == "syscall"]

    def start_case(self, name):
        """The process, and the first line that it prints."""
        process = self.start(self.program, name, **PIPES, **AS_ORDINARY_USER)
        return process, process.stdout.readline().strip()

    def attach(self, *words):
        tracer = self.start(*self.words, "-vv", *words, stderr=subprocess.PIPE, **AS_ORDINARY_USER)
        self.assertIn("weft: tracing\n", iter(tracer.stderr.readline, ""))
        return tracer

    def wait_for_text(self, text):
        support.wait_until(lambda: self.output.exists() and text in self.output.read_text(), text)

    def finish(self, process, status=0):
        output = process.communicate("\n" if process.stdin else None, support.PATIENCE)[0]
        self.assertEqual(process.returncode, status)
        return output


class Commands(Unprivileged):
    def test_is_chosen_by_itself_with_one_notice(self):
        done = self.command(self.tracer, "-e", "chdir", "sh", "-c", "cd /usr; exit 9", status=9,
                            **AS_ORDINARY_USER)
        notice, line = done.stderr.splitlines()
        self.assertRegex(notice, "^weft: using the ptrace backend, .*: BPF needs root")
        self.assertRegex(line, r" sh/\d+ chdir\(filename: /usr\) = 0$")

    @support.needs_root
    def test_is_chosen_for_root_in_a_sandbox_with_the_reason(self):
        done = self.command("unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel; "$@"', "-",
                            self.program, "denying", "bpf", self.program, "denying", "fsopen",
                            self.tracer, "-e", "chdir", "sh", "-c", "cd /usr")
        notice, line = done.stderr.splitlines()
        self.assertRegex(notice, "^weft: using the ptrace backend, .*: BPF is not permitted here")
        self.assertIn("chdir(filename: /usr) = 0", line)

    def test_tracepoints_and_probes_ask_for_root(self):
        for event in "sched:sched_switch", "kprobe:vfs_read":
            done = self.command(self.tracer, "-e", event, "true", status=125, **AS_ORDINARY_USER)
            self.assertRegex(done.stderr, "^weft: [^;]*; run as root[^;]*$")

    def test_events_without_the_kernel_get_one_notice(self):
        if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
            self.skipTest("needs perf events for user space only")
        self.run_traced("-F", "all", "true")
        self.assertRegex(self.done.stderr, "^weft: .*kernel is left out of majfault, minfault\n$")

    def test_starts_with_the_execve(self):
        calls = self.calls("/bin/true")
        self.assertEqual((calls[0]["name"], calls[0]["args"]["filename"], calls[0]["ret"]),
                         ("execve", "/bin/true", 0))
        self.assertEqual(calls[-1]["name"], "exit_group")

    def test_loses_no_call_behind_a_slow_reader(self):
        tracer = self.start(self.tracer, "--backend", "ptrace", "--queue-size", "1K", "-o", "-",
                            "-e", "getppid", "--format", "json", self.program, "many_calls",
                            stdout=subprocess.PIPE, **AS_ORDINARY_USER)
        tids = [json.loads(line).get("tid") for line in tracer.stdout if "getppid" in line]
        self.assertEqual([tids.count(tid) for tid in set(tids)], [1500] * 4)

    def test_exec_by_a_thread(self):
        calls = self.calls("-e", "execve,write", self.program, "exec_in_thread")
        self.assertEqual(self.done.stdout, "replaced\n")
        self.assertEqual([(call["name"], call["ret"]) for call in calls],
                         [("execve", 0), ("execve", 0), ("write", 9)])
        self.assertEqual((calls[2]["tid"], calls[2]["comm"]), (calls[0]["pid"], "echo"))

    def test_vfork(self):
        calls = self.calls("-e", "execve", self.program, "vforks")
        self.assertEqual([call["args"]["filename"] for call in calls], [self.program, "/bin/sh"])
        self.assertNotEqual(calls[0]["pid"], calls[1]["pid"])

    def test_no_inherit(self):
        calls = self.calls("--no-inherit", self.program, "vforks")
        self.assertEqual(len({call["tid"] for call in calls}), 1)

    def test_children_of_a_parent_killed_while_forking_run_on(self):
        calls = self.calls("-e", "wait4", self.program, "dies_forking")
        self.assertEqual(sum(call.get("errno") == "ECHILD" for call in calls), 20)

    def test_job_control(self):
        self.assertEqual(self.run_traced(self.program, "stops_child").count("stopped by SIGSTOP"), 1)

    def test_signals_arrive_whole(self):
        trace = self.run_traced(self.program, "signals", status=128 + signal.SIGTERM)
        self.assertEqual(self.done.stdout, "handled\n")
        self.assertEqual(re.findall(r"--- (\w+)", trace), ["SIGUSR1", "SIGTERM"])
        self.assertRegex(trace, r"\+\+\+ killed by SIGTERM \+\+\+\n$")

    def test_names_follow_renames(self):
        calls = self.calls("-e", "*access*", self.program, "renames")
        self.assertEqual([call["comm"] for call in calls[-2:]], ["first", "second"])

    @unittest.skipUnless(platform.machine() == "x86_64", "needs x86_64")
    def test_32_bit_call_of_a_64_bit_program(self):
        call = self.calls("-e", "close", self.program, "legacy_call")[-1]
        self.assertEqual((call["abi"], call["args"]["fd"]["fd"], call["errno"]),
                         ("i386", 1234, "EBADF"))

    def test_sockets_are_named_with_and_without_borrowing_them(self):
        for under in ((), (self.program, "denying", "pidfd_getfd")):
            (self.dir / "place").unlink(missing_ok=True)
            calls = self.calls("-e", "fsync", self.program, "sockets", under=under)
            server, client, local = (call["args"]["fd"]["name"] for call in calls)
            address = f"127.0.0.1:{int(self.done.stdout)}"
            self.assertEqual(server, f"TCP:{address}")
            self.assertRegex(client, rf"^TCP:127.0.0.1:\d+->{address}$")
            self.assertRegex(local, "^UNIX.*place")

    def test_reads_memory_without_process_vm_readv(self):
        trace = self.run_traced("-e", "execve,write", "/bin/echo", "odd length",
                                under=(self.program, "denying", "process_vm_readv"))
        self.assertIn("filename: /bin/echo", trace)
        self.assertIn('"odd length\\n"', trace)

    def test_user_stack(self):
        call = self.calls("-e", "fsync", "--max-stack", "8", self.program, "sockets")[0]
        self.assertEqual([frame["symbol"] for frame in call["stack"]][1:3], ["sockets", "main"])

    def test_says_that_it_has_no_kernel_frames(self):
        self.run_traced("-e", "fsync", "--kernel-syscall-graph", "true")
        self.assertIn("sees no kernel frames", self.done.stderr)

    def test_delay_skips_the_start(self):
        tracer = self.start(*self.words, "-D", "300", self.program, "polls", **PIPES,
                            **AS_ORDINARY_USER)
        self.wait_for_text("epoll_")
        self.assertEqual(self.finish(tracer), "ready\ndone\n")
        self.assertNotIn("execve", self.output.read_text())

    def test_command_runs_on_after_the_last_event(self):
        trace = self.run_traced("--max-events", "1", "sh", "-c", "cat /dev/null; exit 4", status=4)
        self.assertEqual(trace.count("execve(filename"), 1)


class Attaching(Unprivileged):
    def check_unharmed_by(self, ending):
        if support.ON_ARM64:
            self.skipTest("attaching makes epoll_wait fail with EINTR on aarch64")
        process, _ = self.start_case("polls")
        support.wait_until(lambda: status_field(process.pid, "State") == "S", "the wait")
        tracer = self.attach("-p", process.pid)
        self.wait_for_text("epoll_")
        tracer.send_signal(ending)
        tracer.wait(support.PATIENCE)
        self.assertEqual(status_field(process.pid, "TracerPid"), "0")
        self.assertEqual(self.finish(process), "done\n")

    def test_attach_and_detach_interrupt_nothing(self):
        self.check_unharmed_by(signal.SIGINT)

    def test_program_runs_on_if_weft_is_killed(self):
        self.check_unharmed_by(signal.SIGKILL)

    def test_a_command_beside_a_pid_only_says_how_long(self):
        process, _ = self.start_case("polls")
        self.run_traced("-p", process.pid, "true")
        self.assertEqual(self.done.stderr, "")

    def test_stopped_process_stays_stopped(self):
        process, _ = self.start_case("two_threads")
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        tracer = self.attach("-p", process.pid)
        self.wait_for_text("stopped by SIGSTOP")
        tracer.send_signal(signal.SIGINT)
        tracer.wait(support.PATIENCE)
        support.wait_until(lambda: status_field(process.pid, "State") == "T", "the stop")
        process.send_signal(signal.SIGCONT)
        self.finish(process)

    def paths_seen(self, case, option):
        process, tid = self.start_case(case)
        if case == "leader_leaves":
            support.wait_until(lambda: status_field(process.pid, "State") == "Z", "the leader's end")
        tracer = self.attach(option, tid if option == "-t" else process.pid, "-e", "*access*")
        self.finish(process)
        self.finish(tracer)
        return re.findall(r"/from/(\w+)", self.output.read_text())

    def test_process_has_all_its_threads(self):
        self.assertEqual(self.paths_seen("two_threads", "-p"), ["thread", "leader"])

    def test_one_thread(self):
        self.assertEqual(self.paths_seen("two_threads", "-t"), ["thread"])

    def test_process_whose_leader_has_exited(self):
        self.assertEqual(self.paths_seen("leader_leaves", "-p"), ["thread"])


class Refusals(Unprivileged):
    def refusal(self, *words, under=()):
        return self.command(*under, *self.words, *words, status=125, **AS_ORDINARY_USER).stderr

    def test_system_wide(self):
        self.assertRegex(self.refusal("-a", "true"), "cannot trace the whole system.*root.*-p PID")

    def test_already_traced(self):
        process, _ = self.start_case("polls")
        tracer = self.attach("-p", process.pid)
        self.assertIn(f"process {tracer.pid} traces it already", self.refusal("-p", process.pid))

    @support.needs_root
    def test_another_users_process(self):
        self.assertIn("belongs to another user (uid 0)",
                      self.refusal("-p", self.start("sleep", "60").pid))

    def test_ptrace_is_forbidden(self):
        message = self.refusal("touch", "ran", under=(self.program, "denying", "ptrace"))
        self.assertIn("forbids ptrace", message)
        self.assertFalse((self.dir / "ran").exists())


class Seccomp(Unprivileged):
    def test_shows_the_same_calls(self):
        script = "cd /usr; cat /nonexistent; grep Seccomp: /proc/self/status"
        for selection in ("chdir,execve,exit_group", "!read,close,rt_sig*,wait4"):
            plain, filtered = (
                sorted(call["name"] for call in self.calls(*option, "-e", selection, "sh", "-c", script))
                for option in ((), ["--seccomp-bpf"]))
            self.assertEqual(plain, filtered)
            self.assertEqual(plain.count("execve"), 3)
            self.assertEqual(self.done.stdout.split(), ["Seccomp:", "2"])

    def test_calls_still_work_after_the_last_event(self):
        tracer = self.start(*self.words, "--seccomp-bpf", "--max-events", "1", "-e", "openat", "sh",
                            "-c", "read line; echo written > file; cat file; exit 6",
                            stderr=subprocess.PIPE, **PIPES, **AS_ORDINARY_USER)
        self.assertIn("waiting for the traced processes", tracer.stderr.readline())
        self.assertEqual(self.finish(tracer, status=6), "written\n")
