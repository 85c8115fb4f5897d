"""What `weft strace` does to processes, pipes and exit statuses, held against strace itself."""

import os
import re
import signal
import subprocess

import support
from support import users


def state_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0]


def is_gone(pid):
    try:
        return state_of(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@support.needs_newest_strace
class AsOrdinaryUser(support.Case):
    user = users.AS_ORDINARY_USER

    def setUp(self):
        super().setUp()
        users.hand_over(self.dir)
        self.strace = [users.public_copy(support.NEWEST_STRACE)]
        self.ours = [users.public_copy(support.WEFT), "strace"]

    def run_tracer(self, tracer, *words):
        done = self.command(*tracer, *words, status=None, **self.user)
        text = done.stderr.replace(f"{self.strace[0]}: ", "strace: ")
        return re.sub(r"(?<=Process )\d+", "N", text), done.stdout, done.returncode

    def same(self, *words, view=lambda outcome: outcome):
        expected = view(self.run_tracer(self.strace, *words))
        with self.subTest(words):
            self.assertEqual(expected, view(self.run_tracer(self.ours, *words)))
        return expected

    def for_both(self, observe, expected):
        for tracer in self.strace, self.ours:
            with self.subTest(tracer[0]):
                self.assertEqual(observe(tracer), expected)

    def test_argv0(self):
        self.assertEqual(self.same("--argv0=other", "-enone", "sh", "-c", "echo $0")[1], "other\n")

    def test_detaching_at_exec(self):
        self.same("-b", "execve", "-echdir", "sh", "-c", "cd /; exec sh -c 'cd /tmp'",
                  view=lambda outcome: (outcome[0], outcome[2]))

    def test_syscall_limit(self):
        self.same("--syscall-limit=1", "-echdir", "sh", "-c", "cd /; cd /tmp; exit 3")
        self.same("--syscall-limit=1", "-Z", "-echdir", "sh", "-c", "cd /; cd /absent 2>&-; cd /")

    def test_full_output_leaves_the_status(self):
        for status in 0, 3:
            self.same("-o", "/dev/full", "sh", "-c", f"exit {status}", view=lambda out: out[2])

    def test_descriptor_sets(self):
        for expression in "!1", "all", "none", "!0,2":
            self.same(f"--trace-fds={expression}", "-ewrite", "sh", "-c",
                      "echo a; exec 2>/dev/null; echo b >&2")

    def test_selection_by_number_and_personality(self):
        for expression in ",chdir", "chdir,", "chdir@x32", "12@32", "80@64", "80":
            self.same("-e", expression, "sh", "-c", "cd /")

    def test_unknown_call_is_always_shown(self):
        self.same("-echdir", "perl", "-e", "syscall(1000, 1, 2, 3, 4, 5, 6)")

    def test_second_timestamps_option_adds_to_the_first(self):
        self.same("--timestamps=unix", "--timestamps=ms", "-enone", "true",
                  view=lambda outcome: re.sub(r"\d", "0", outcome[0]))

    def test_options_without_effect(self):
        for options in ("-F", "-S calls", "-A", "--output-separately", "--seccomp-bpf",
                        "-f --seccomp-bpf -b execve", "-c -intTry", "-O 1 -c"):
            self.same("-enone", *options.split(), "true")

    def test_conflicts(self):
        for options in ("", "-c -C true", "-c -ff -o out true", "-ff -o |cat true", "-w true",
                        "-U calls true", "-q --quiet=all true", "--argv0=a -p 99999", "-D -p 99999",
                        "--kill-on-exit -p 99999"):
            self.same(*options.split(), view=lambda outcome: (outcome[0].split("\n")[0], outcome[2]))

    def test_table_counts_system_time(self):
        def slept(tracer, *options):
            table = self.run_tracer(tracer, "-c", *options, "-eclock_nanosleep", "sleep", "0.2")[0]
            return float(table.split("\n")[2].split()[0]) >= 0.2

        self.for_both(lambda tracer: [slept(tracer, "-U", "total_time"),
                                      slept(tracer, "-w", "-U", "total-time"),
                                      slept(tracer, "-U", "wall-total")], [False, True, True])

    def test_table_of_calls_that_took_no_time(self):
        self.assertRegex(self.same("-c", "-O", "1s", "-ebrk", "true")[0], r"\n100\.00 .* total\n")

    def test_daemon_leaves_the_command_its_parent(self):
        for option in "-D", "-DD", "-DDD", "--daemonize=session":
            outcome = self.same(option, "-echdir", "sh", "-c", "echo $PPID; cd /")
            self.assertEqual(outcome[1], f"{os.getpid()}\n")

    def start_sleeper(self, tracer, *options):
        process = self.start(*tracer, *options, "-enone", "-o", "/dev/null", "sh", "-c",
                             "echo $$; read line; echo $line", stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE, **self.user)
        return process, int(process.stdout.readline())

    def test_kill_on_exit(self):
        for tracer in self.strace, self.ours:
            process, pid = self.start_sleeper(tracer, "--kill-on-exit")
            process.kill()
            support.wait_until(lambda: is_gone(pid), "the command's end")

    def test_uninterruptible(self):
        def outcome(tracer):
            process, _ = self.start_sleeper(tracer, "-I3")
            process.send_signal(signal.SIGTERM)
            return process.communicate("alive\n")[0], process.returncode

        self.for_both(outcome, ("alive\n", 0))

    def test_closed_output_is_seen_at_the_other_end(self):
        for tracer in self.strace, self.ours:
            process = self.start(*tracer, "-enone", "-o", "/dev/null", "sh", "-c",
                                 "exec >&-; read line", stdin=subprocess.PIPE,
                                 stdout=subprocess.PIPE, **self.user)
            self.assertEqual(process.stdout.read(), "")
            self.assertIsNone(process.poll())

    def test_options_about_the_tracer_itself_leave_the_lines(self):
        for option in "-d", "--tips":
            self.same(option, "-echdir", "-o", "out", "sh", "-c", "cd /",
                      view=lambda outcome: ((self.dir / "out").read_text(), *outcome[1:]))


@support.needs_root
class AsRoot(AsOrdinaryUser):
    user = {}

    def test_attaching_to_a_stopped_process(self):
        def first_line(tracer):
            cat = self.start("cat", stdin=subprocess.PIPE)
            cat.send_signal(signal.SIGSTOP)
            support.wait_until(lambda: state_of(cat.pid) == "T", "the stop")
            process = self.start(*tracer, "-q", "-p", cat.pid, stderr=subprocess.PIPE)
            return process.stderr.readline()

        self.for_both(first_line, "--- stopped by SIGSTOP ---\n")

    def test_process_outlives_the_command(self):
        def lines(tracer):
            shell = self.start("sh", "-c", "echo; read line; cd /", stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE)
            shell.stdout.readline()
            process = self.start(*tracer, "-q", "-echdir", "-p", shell.pid, "true",
                                 stderr=subprocess.PIPE)
            first = process.stderr.readline()
            shell.communicate("\n")
            return re.sub(r"\[pid +\d+\] | +(?==)", "", first + process.stderr.read())

        ended = "+++ exited with 0 +++\n"
        self.for_both(lines, f'{ended}chdir("/")= 0\n{ended}')

    def test_sibling_made_with_clone_parent_is_reaped(self):
        """The sibling is the tracer's child, and a zombie would answer to signal 0 for ever."""
        script = ("$p = syscall(56, 0x8011, 0, 0, 0, 0); syscall(60, 0) if !$p;"
                  "select(undef, undef, undef, 0.01) while kill(0, $p); print 'reaped'")
        # Only strace remarks on the sibling's exit.
        self.assertEqual(self.same("-enone", "perl", "-e", script, view=lambda out: out[1]), "reaped")
