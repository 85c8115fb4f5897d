"""How the BPF backend handles what raw_syscalls really reports. It runs on every kernel."""

import json
import os
import platform
import re
import signal
import unittest

from support import OWN_NAMESPACE, PATIENCE, ROOT, among_cpus, program, wait_until
from support.stream import calls, tid_of, times


class KernelEdges:
    def edge(self, name, selection, *options, **more):
        return self.trace("--backend", "bpf", "-e", selection, *options, program("edges"), name,
                          **more)

    def test_call_denied_by_seccomp(self):
        self.assertEqual(calls(self.edge("denied", "mkdirat")), [
            "mkdirat(dfd: CWD, pathname: ./denied, mode: IRWXU) = -1 EPERM (Operation not permitted)"])

    def test_a_call_belongs_to_the_user_who_began_it(self):
        script = "import os; os.getpgid(0); os.setresuid(7, 0, 0); os.getsid(0); os.setuid(0); os.getppid()"
        for uid, expected in (7, ["getsid", "setuid"]), (0, ["getpgid", "setresuid", "getppid"]):
            lines = self.trace("--backend", "bpf", "-u", uid, "-e", "getpgid,getsid,getppid,setuid,setresuid",
                               "/usr/bin/python3", "-ISc", script, under=OWN_NAMESPACE)
            self.assertEqual([re.fullmatch(r"(\w+)\(.*\) = \d.*", call)[1] for call in calls(lines)], expected)

    def test_a_descriptor_is_named_as_proc_names_it_after_each_change(self):
        folders = "/".join("n" * length for length in (1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 40))
        changes = ["mv top/a/file top/a/other", "mv top/a top/b", f"mv top/b top/{folders}",
                   "mount --move top moved", "mv moved/n moved/m", "rm -r moved/m",
                   "exec 3<&-; mkdir moved/c; exec 3>moved/c/file",
                   "exec 3<&-; rm -r moved/c; mkdir moved/d; exec 3>moved/d/file", "umount -l moved"]
        script = (f"mkdir top moved; mount -t tmpfs none top; mkdir -p top/a top/{folders}; exec 3>top/a/file; "
                  + "".join(f"{change}; echo >&3; readlink /proc/self/fd/3; " for change in changes))
        lines = self.trace("--backend", "bpf", "-e", "write", "sh", "-ec", script, under=["unshare", "--mount"])
        named = re.findall(r'write\(fd: 1<(.*)>, buf: "\\n"', "\n".join(lines))
        self.assertEqual(len(set(named)), len(changes))
        self.assertEqual(named, self.done.stdout.splitlines())

    def test_a_remembered_path_is_never_stale(self):
        lines = self.trace("--backend", "bpf", "-e", "flock", "/usr/bin/python3", "-IS",
                           ROOT / "tests/e2e/programs/moving_folders.py", under=["unshare", "--mount"])
        named = re.findall(r"flock\(fd: \d+<(.*)>, ", "\n".join(lines))
        self.assertGreater(len(set(named)), 200)
        self.assertEqual(named, self.done.stdout.splitlines())

    def test_fork_is_one_call(self):
        lines = self.edge("forked", "clone,exit_group")
        self.assertEqual([call.split("(")[0] for call in calls(lines)],
                         ["clone", "exit_group", "exit_group"])
        child = next(tid_of(line) for line in lines if "exit_group(error_code: 7)" in line)
        self.assertRegex(calls(lines)[0], rf"\) = {child}\b")
        self.assertEqual(calls(lines)[1], "exit_group(error_code: 7) = ?")

    def test_exec_by_another_thread(self):
        execs = self.trace_json("-e", "execve", program("edges"), "thread_exec")
        self.assertEqual([(call["args"]["filename"], call["ret"]) for call in execs
                          if call["type"] == "syscall"],
                         [(str(program("edges")), 0), ("/bin/true", 0)])

    def test_execveat_keeps_its_name_and_untouched_inputs(self):
        [call] = calls(self.edge("exec_at", "execveat"))
        self.assertRegex(call, r'^execveat\(fd: \d<.*bin>, filename: "true", '
                               r'argv: \["zero", "one"\], .*\) = 0$')

    def test_script_keeps_its_own_arguments(self):
        (self.dir / "script").write_text("#!/bin/true option\n")
        (self.dir / "script").chmod(0o755)
        self.assertRegex(calls(self.edge("exec_script", "execve"))[1],
                         r'^execve\(filename: ./script, argv: \[("zero"|0x\w+), "one"\], .*= 0$')

    def test_untouched_argument_array(self):
        self.assertRegex(calls(self.edge("exec_untouched_array", "execve"))[1],
                         r'^execve\(.*filename: /bin/true, argv: \["zero", "one"\], .*= 0$')

    def test_interrupted_call_and_sigreturn(self):
        suspend, resume = calls(self.edge("interrupted", "rt_sigsuspend,rt_sigreturn"))
        self.assertRegex(suspend, r"^rt_sigsuspend\(.* ERESTARTNOHAND ")
        self.assertRegex(resume, r"^rt_sigreturn\(.*\) = -1 EINTR ")

    @unittest.skipUnless(platform.machine() == "x86_64", "needs int 0x80")
    def test_32_bit_call_from_a_64_bit_process(self):
        [call] = self.trace_json("-e", "getpid,writev", program("edges"), "compat_call")
        self.assertEqual((call["name"], call["abi"], call["ret"]), ("getpid", "i386", call["pid"]))

    def test_untouched_path(self):
        self.assertRegex(calls(self.edge("untouched_path", "openat"))[-1],
                         r"^openat\(dfd: CWD, filename: ./untouched, flags: RDONLY\) = -1 ENOENT")

    def test_input_that_the_kernel_never_reads(self):
        [call] = calls(self.edge("never_read", "write", "-vv"))
        shown = '"unread"' if "read at entry" in self.done.stderr else "0x[0-9a-f]+"
        self.assertRegex(call, rf"^write\(fd: 99, buf: {shown}, count: 6\) = -1 EBADF")

    def test_empty_string(self):
        lines = self.trace_json("--backend", "bpf", "-e", "execve", "sh", "-c", "exec /bin/true '' x")
        self.assertEqual(lines[-1]["args"]["argv"], ["/bin/true", "", "x"])

    def test_descriptor_is_named_as_it_is_at_each_call(self):
        self.assertEqual([call.split(")")[0].replace(f"{self.dir}/", "")
                          for call in calls(self.edge("changing_descriptor", "fsync"))],
                         [f"fsync(fd: 50{name}" for name in ("<old/a>", "<new/a>", "<b>", "", "<b>")])

    def test_names_of_every_length(self):
        folder, name, expected = str(self.dir), "", []
        for length in range(1, 256):
            name += chr(ord("a") + length % 26)
            expected.append(f"{folder}/{name}")
            if length % 8 == 0 and length < 50:
                folder = expected[-1]
        self.assertEqual([re.search("<(.*)>", line)[1] for line in self.edge("many_names", "lseek")],
                         expected)

    def test_longest_path(self):
        self.assertIn(f"filename: {'/' * 4094}x,", self.edge("longest_path", "openat")[-1])

    def test_call_newer_than_the_tables(self):
        self.assertRegex(calls(self.edge("newest_call", "510"))[0],
                         r"^syscall_0x1fe\(.*0x1, .*0x6\) = -1 ENOSYS")

    def test_order_across_cpus(self):
        for shards in "1", "2":
            with self.subTest(shards=shards):
                lines = self.edge("take_turns", "getpgid", "-vv",
                                  env={**os.environ, "WEFT_RING_SHARDS": shards})
                self.assertIn(f"BPF: {shards} ring", self.done.stderr)
                self.assertEqual([int(re.search(r"pid: (\d+)", line)[1]) for line in lines],
                                 list(range(5000000, 5000400)))
                self.assertEqual(times(lines), sorted(times(lines)))

    def offsets_read(self, case):
        """Checks each read's bytes. With this ring a per-CPU ring holds 1 MiB, so they go round it."""
        lines = self.edge(case, "pread64", "-m", "8M", "--string-limit", "500")
        letters, offsets = "abcdefghijklmnopqrstuvwxyz" * 21, []
        for line in lines:
            if "letters" in line:
                offset = int(re.search(r"pos: (\d+)", line)[1])
                size = 400 + offset % 97
                self.assertTrue(line.endswith(f'buf: "{letters[offset % 26:][:size]}", '
                                              f"count: {size}, pos: {offset}) = {size}"), line)
                offsets.append(offset)
        return offsets, sum(int(line.split()[2]) for line in lines if "LOST" in line)

    def test_records_of_many_sizes_arrive_whole(self):
        self.assertEqual(self.offsets_read("many_reads"), (list(range(1, 6001)), 0))

    def test_no_call_begins_once_its_exit_has_no_room(self):
        offsets, lost = self.offsets_read("unheard_reads")
        self.assertGreater(lost, 0)
        self.assertEqual(offsets, list(range(1, 20001 - lost)))

    def test_cpus_that_were_not_online_lose_nothing(self):
        """With the longest strings there is one spare ring, which all CPUs then contend for."""
        for options in ("-m", "64M"), ("--string-limit", "1M"):
            with self.subTest(options):
                lines = self.trace("--backend", "bpf", "-e", "getppid", *options, program("loops"),
                                   "getppid", 20000, 4, under=among_cpus(self.dir, "239", "0-239"))
                self.assertEqual(len(calls(lines)), 20000)
                self.assertEqual(self.done.stderr, "")

    def stall_and_call(self, *options):
        """The tracer is stopped while 3,000 calls are made; then one more is."""
        caller = self.start_caller()
        tracer = self.start_trace("-p", caller.pid, "-e", "lseek", "-m", "64K", *options)
        tracer.send_signal(signal.SIGSTOP)
        os.waitpid(tracer.pid, os.WUNTRACED)
        self.ask(caller, 3000)
        tracer.send_signal(signal.SIGCONT)
        wait_until(lambda: "lost" in "".join(self.lines()).lower(), "the loss")
        self.ask(caller, 1)
        caller.stdin.close()
        self.assertEqual(tracer.wait(PATIENCE), 0)
        return self.lines()

    def test_printed_plus_lost_is_made(self):
        for options in [], ["--format", "strace"]:
            with self.subTest(options):
                *kept, loss, last = self.stall_and_call(*options)
                lost = int(re.search(r"LOST (\d+) ", loss)[1])
                self.assertEqual([re.search(r"(\d+), \D*SET\) += (\d+)$", line).groups()
                                  for line in [*kept, last]],
                                 [(str(n), str(n)) for n in [*range(1, 3001 - lost), 3001]])
                self.assertIn(f"{lost} events were lost", self.lines("trace.out.notes")[-1])

    def test_printed_plus_lost_is_made_in_json(self):
        _, *kept, loss, last = map(json.loads, self.stall_and_call("--format", "json"))
        self.assertEqual([call["ret"] for call in [*kept, last]],
                         [*range(1, 3001 - loss["count"]), 3001])

    def test_summary_is_exact_while_the_tracer_is_stopped(self):
        caller = self.start_caller()
        tracer = self.start_trace("-p", caller.pid, "-e", "lseek", "-m", "4K", "-s", "--format",
                                  "json")
        tracer.send_signal(signal.SIGSTOP)
        self.ask(caller, 5000)
        tracer.send_signal(signal.SIGCONT)
        caller.stdin.close()
        self.assertEqual(tracer.wait(PATIENCE), 0)
        self.assertEqual([json.loads(line)["calls"] for line in self.lines()[1:]], [5000])
