"""Kernel callchains, from probes that only a guest has."""

import pathlib

import support
from support.stacks import PATH, names

PING = ["ping", "-c", "1", "127.0.0.1"]
PYTHON = ["/usr/bin/python3", "-I", "-S", "-c"]
ASK = "import posix\ndef ask(): posix.getppid(); sum(range(1000000))\nask()"


class Stacks(support.Case):
    def test_ping_shows_icmp_rcv_and_its_four_callers(self):
        lines = self.trace("--no-syscalls", "-e", "kprobe:icmp_rcv/max-stack=5/", *PING)
        self.assertEqual(len(lines), 2 * 6, lines)
        frames = [line.strip() for line in lines[1:6]]
        self.assertEqual(frames[:3],
                         ["icmp_rcv", "ip_protocol_deliver_rcu", "ip_local_deliver_finish"])
        self.assertRegex(" ".join(frames[3:]),
                         "^ip_local_deliver ip_rcv_finish$" if support.ON_ARM64
                         else r"^\w*netif_receive_skb\w* \w+$")

    def test_from_the_kernel_into_a_program(self):
        lines = self.trace_json("--backend", "bpf", "-e", "getppid", "--kernel-syscall-graph",
                                "--call-graph", "dwarf", support.program("stack_paths"))
        found = names(lines[0])
        self.assertNotRegex(" ".join(found), r"bpf|perf_|traceiter|\?")
        entry = "el0t_64_sync" if support.ON_ARM64 else "entry_SYSCALL_64_after_hwframe"
        self.assertEqual(found[-6:], [entry, *PATH, "main"])

    @support.thorough
    def test_python_frames_of_gaps_and_signals(self):
        """With the options that make the programs longest, which the verifier must still take."""
        code = ASK + "; posix.abort()"
        lines = self.trace_json("--backend", "bpf", "--errno", "EXDEV", "--why", "--gaps", "50ms",
                                "--max-stack", "12", *PYTHON, code, status=134)
        found = [(line["type"], frame["symbol"]) for line in lines
                 for frame in line.get("stack", []) if frame.get("file") == "<string>"]
        self.assertLessEqual({("gap", "ask"), ("signal", "<module>")}, set(found))
        done = self.weft("strace", "--backend", "bpf", "-k", "-e", "getppid", *PYTHON, code, status=-6)
        self.assertRegex(done.stderr, r"--- SIGABRT .*\n( > .*\n)* > \[python]\(<module>")

    def test_frames_of_a_module_carry_its_name(self):
        lines = self.trace("-e", "kprobe:p9_client_rpc/max-stack=2/",
                           "cat", support.ROOT / "Makefile")
        self.assertEqual(lines[1].strip(), "p9_client_rpc ([9pnet])")

    def test_hidden_addresses_are_mentioned_once(self):
        setting = pathlib.Path("/proc/sys/kernel/kptr_restrict")
        self.addCleanup(setting.write_text, setting.read_text())
        setting.write_text("2")
        lines = self.trace("-e", "net:netif_rx/max-stack=2/", *PING)
        self.assertEqual(self.done.stderr.count("kptr_restrict"), 1)
        self.assertRegex(lines[1], r"^ +0xffff\w+$")
