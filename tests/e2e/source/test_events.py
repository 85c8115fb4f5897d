"""Tracepoints and page faults, live."""

import os
import re
import resource
import subprocess
import unittest

import support
from support import users
from support.events import BASE, MAKER, MARK, bodies, lost, marks

needs_two_cpus = unittest.skipUnless({0, 1} <= os.sched_getaffinity(0), "needs two CPUs")


@support.needs_root
class Events(support.Case):
    def refusal(self, *words, **options):
        return self.command(support.TRACE, *words, "touch", "ran", status=125, **options).stderr

    def tearDown(self):
        self.assertFalse((self.dir / "ran").exists())

    def test_event_in_a_call_comes_between_its_entry_and_return(self):
        for backend in ("bpf", "perf"):
            lines = self.trace("--backend", backend, "-e", "kill,signal:signal_generate",
                               "sh", "-c", "kill -CONT $$")
            self.assertEqual(len(lines), 3, lines)
            self.assertRegex(lines[0], r"kill\(pid: \d+, sig: CONT\) \.\.\.$")
            self.assertRegex(lines[1], r'signal:signal_generate\(sig: CONT, comm: "sh", pid: \d+')
            self.assertRegex(lines[2], r"\[continued\]: kill\(pid: \d+\) = 0$")

    @needs_two_cpus
    def test_events_of_two_cpus_keep_their_order(self):
        events = self.trace_json("-e", MARK, MAKER, "alternate", 600)
        self.assertEqual([(event["args"]["pid"] - BASE, event["cpu"]) for event in events],
                         [(number, number % 2) for number in range(600)])

    @needs_two_cpus
    def test_one_cpu(self):
        lines = self.trace("-C", 1, "-e", MARK, MAKER, "alternate", 8, under=support.OWN_NAMESPACE)
        self.assertEqual(marks(lines), [1, 3, 5, 7])

    def test_fields_have_names_and_symbols(self):
        text = "\n".join(self.trace("-e", "kmem:kmalloc,sched:sched_switch", "sleep", "0.05"))
        self.assertRegex(text, r"kmem:kmalloc\(call_site: [a-z_][\w.]+\+0x[0-9a-f]+, ptr: 0x.* "
                               r"gfp_flags: GFP_KERNEL\|__GFP_ZERO")
        self.assertRegex(text, r'sleep/\d+ sched:sched_switch\(prev_comm: "sleep", .*prev_state: S,')

    def test_print_format(self):
        lines = self.trace("--libtraceevent_print", "-e", "sched:sched_process_exec", "/bin/true")
        self.assertRegex(lines[0], r"exec\(filename=/bin/true pid=(\d+) old_pid=\1\)$")

    def test_filters_join_and_take_names(self):
        lines = self.trace("-e", MARK, "--filter", f"pid == {BASE + 2}",
                           "-e", MARK, "--filter", f"pid > {BASE + 6}", MAKER, "marks", 9)
        self.assertEqual(marks(lines), [2, 7, 8])
        events = self.trace_json("-e", "sched:sched_switch", "--filter", "prev_state == S",
                                 "sleep", "0.05")
        self.assertEqual({tuple(event["args"]["prev_state"]) for event in events}, {("S",)})

    def test_count_and_switches(self):
        self.assertEqual(marks(self.trace("-e", MARK + "/nr=2/", MAKER, "marks", 9)), [0, 1])
        lines = self.trace("-e", MARK, "--switch-on", "signal:signal_generate", "sh", "-c",
                           f"{MAKER} marks 3; kill -CONT $$; {MAKER} marks 2")
        self.assertEqual(marks(lines), [0, 1])

    def test_wrapped_records_arrive_whole_and_every_loss_is_counted(self):
        lines = self.trace("-m", 1, "-e", MARK, MAKER, "marks", 20000)
        self.assertEqual(marks(lines), sorted(set(marks(lines)) & set(range(20000))))
        self.assertEqual(len(marks(lines)) + lost(lines), 20000)

    def test_loss_at_the_very_end_is_shown_in_place(self):
        lines = self.trace("-m", 4, "-e", MARK, MAKER, "overflow", 1000)
        kept = len(marks(lines))
        self.assertEqual(marks(lines[:kept]), list(range(kept)))
        self.assertEqual(kept + lost(lines[kept:]), 1000)
        self.assertLess(kept, 1000)

    def test_attaching_while_threads_start_misses_and_repeats_nothing(self):
        for attach in range(30):  # about one in ten meets a fork just as the events start
            self.attach_to_churn(self.dir / f"out{attach}")

    def attach_to_churn(self, output):
        (self.dir / "stop").unlink(missing_ok=True)
        target = self.start(MAKER, "churn")
        tracer = self.start(support.TRACE, "-o", output, "-e", MARK, "-p", target.pid)
        support.wait_until(lambda: output.exists() and output.read_text().count("\n") > 200, "marks")
        (self.dir / "stop").touch()
        self.assertEqual(tracer.wait(support.PATIENCE), 0)
        lines = output.read_text().splitlines()
        self.assertTrue(all(" event_maker/" in line for line in lines))
        for starter in range(4):
            own = [number for number in marks(lines) if number % 4 == starter]
            self.assertEqual(own[1:], list(range(own[1], own[-1] + 1, 4)))

    def test_target_that_has_just_ended(self):
        target = self.start("true")
        os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
        done = self.weft("trace", "-e", MARK, "-p", target.pid, status=125)
        self.assertRegex(done.stderr, f"^weft: .*{target.pid}.* (ended|exited)")

    def test_whole_namespace_leaves_out_the_tracer_and_outsiders(self):
        self.start(MAKER, "churn")
        events = self.trace_json("-a", "-e", f"{MARK},syscalls:sys_enter_epoll_*wait", MAKER,
                                 "marks", 3, under=support.OWN_NAMESPACE)
        self.assertEqual([(event["comm"], event["args"]["pid"] - BASE) for event in events],
                         [("event_maker", number) for number in range(3)])

    def test_user_follows_a_change_of_uid(self):
        lines = self.trace("-u", users.NOBODY, "-e", MARK, MAKER, "become_user", users.NOBODY,
                           under=support.OWN_NAMESPACE)
        self.assertEqual(marks(lines), [1])

    def test_delay_follows_children_that_started_before(self):
        os.mkfifo(self.dir / "go")
        tracer = self.start(support.TRACE, "-vv", "-o", "out", "-D", 300, "-e", MARK, "sh", "-c",
                            f"(read x < go; {MAKER} marks 2); true", stderr=subprocess.PIPE)
        self.assertTrue(any(line == "weft: tracing\n" for line in tracer.stderr))
        (self.dir / "go").write_text("\n")
        self.assertEqual(tracer.wait(support.PATIENCE), 0)
        self.assertEqual(marks((self.dir / "out").read_text().splitlines()), [0, 1])

    def test_page_fault_names_the_code_and_the_mapping(self):
        lines = bodies(self.trace("--no-syscalls", "-F", "all", MAKER, "fault"))
        wanted = rf"m..fault \[touch_page(\+0x\w+)?\] => {re.escape(str(self.dir))}/mapped@0x2010 "
        self.assertTrue(any(re.match(wanted, line) for line in lines), lines[-5:])

    def test_mistakes_get_the_nearest_names(self):
        self.assertIn("did you mean 'sched:sched_switch'", self.refusal("-e", "sched:sched_swich"))
        self.assertIn("did you mean 'kmem:kmalloc'", self.refusal("-e", "slab:kmalloc"))
        self.assertIn("no event matches 'none:*'", self.refusal("-e", "none:*"))
        self.assertIn("did you mean 'prev_pid'",
                      self.refusal("-e", "sched:sched_switch", "--filter", "prev_pd == 1"))
        self.assertIn("refuses the filter 'prev_pid ~ 1'",
                      self.refusal("-e", "sched:sched_switch", "--filter", "prev_pid ~ 1"))
        self.assertRegex(self.refusal("-e", "no_pmu//"), "no PMU 'no_pmu'; it has .*software")
        self.assertIn("did you mean 'cpu-clock'", self.refusal("-e", "cpu-clok"))
        self.assertIn("needs an event with an AUX area", self.refusal("--snapshot", "-e", "cs"))

    def test_low_limits_are_named_or_fitted(self):
        def few_descriptors():
            resource.setrlimit(resource.RLIMIT_NOFILE, (14, 14))

        def no_locked_memory():
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

        self.assertIn("ulimit -n", self.refusal("-e", "sched:*", preexec_fn=few_descriptors))
        unlocked = {"under": ("setpriv", "--bounding-set=-ipc_lock"), "preexec_fn": no_locked_memory}
        self.trace("-m", 65536, "-e", MARK, "true", status=125, **unlocked)
        self.assertIn("ulimit -l", self.done.stderr)

    def test_tracefs_need_not_be_mounted_and_stays_unmounted(self):
        script = 'umount -qa -t tracefs,debugfs; exec "$@"'
        lines = self.trace("-e", "sched:sched_process_exit", "grep", "-c", "tracefs", "/proc/mounts",
                           under=("unshare", "-m", "sh", "-c", script, "sh"), status=1)
        self.assertEqual(len(lines), 1)
        self.assertEqual(self.done.stdout, "0\n")
