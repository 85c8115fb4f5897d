"""Inputs that are untouched, overwritten or huge, and calls that seccomp refuses, on any kernel."""

import json
import os
import signal
import string
import subprocess

from support import OWN_NAMESPACE, PATIENCE, TRACE, program, wait_until

MARK = 77
LINK = "/proc/self/exe"
TIMEOUT = {"tv_sec": 0, "tv_nsec": 2000000}


def is_address(value):
    return isinstance(value, dict) and list(value) == ["addr"]


def arguments(objects, name):
    return [call["args"] for call in objects if call["type"] == "syscall" and call["name"] == name]


class HardInputs:
    """`scope` is the options of a trace, and `under` the words before it."""

    scope, under = ["--backend", "bpf"], ()
    reads_at_entry = False

    def inputs(self, case, selection, *options, **more):
        return self.trace_json(*self.scope, "-e", selection, *options, program("inputs"), case,
                               under=self.under, **more)

    def assert_given(self, shown, given):
        if self.reads_at_entry or not is_address(shown):
            self.assertEqual(shown, given)

    def test_overwritten_inputs_are_never_shown(self):
        objects = self.inputs("overwritten", "pselect6,rt_sigprocmask,readlinkat,ppoll,nanosleep", "-vv")
        self.reads_at_entry |= "read at entry" in self.done.stderr
        [select], [poll] = arguments(objects, "pselect6"), arguments(objects, "ppoll")
        same, overlapping, failed, beside = (
            args["pathname"] for args in arguments(objects, "readlinkat") if args["dfd"]["fd"] == MARK)
        self.assert_given(select["inp"] if is_address(select["inp"]) else
                          [each["fd"] for each in select["inp"]], [9])
        self.assert_given(select["tsp"], TIMEOUT)
        self.assert_given(poll["tsp"], TIMEOUT)
        self.assert_given(arguments(objects, "rt_sigprocmask")[-1]["nset"], ["SIGUSR1"])
        self.assert_given(arguments(objects, "nanosleep")[-1]["rqtp"], TIMEOUT)
        self.assert_given(same, LINK)
        self.assert_given(overlapping, LINK)
        self.assertEqual((failed, beside), (LINK[5:], LINK))
        self.assertEqual([(each["fd"]["fd"], each["events"]) for each in poll["ufds"]], [(9, ["POLLIN"])])

    def test_inputs_that_no_call_reads(self):
        objects = self.inputs("unread", "mkdirat,unlinkat,pwrite64")
        self.assertEqual([arguments(objects, "mkdirat")[0]["pathname"],
                          arguments(objects, "unlinkat")[0]["pathname"],
                          arguments(objects, "pwrite64")[0]["buf"]], ["literal"] * 3)

    def path_while_alive(self, case):
        output = self.dir / "lines"
        tracer = self.start(*self.under, TRACE, *self.scope, "--format", "json", "-o", output, "-e",
                            "mkdirat", program("inputs"), case, stdin=subprocess.PIPE)
        wait_until(lambda: output.exists() and '"mkdirat"' in output.read_text(), "the call")
        tracer.stdin.close()
        self.assertEqual(tracer.wait(PATIENCE), 0)
        [args] = arguments(map(json.loads, output.read_text().splitlines()), "mkdirat")
        return args["pathname"]

    def test_unread_input_of_a_living_process(self):
        self.assertEqual(self.path_while_alive("unread_data"), LINK)

    def test_memory_that_changes_after_the_call(self):
        self.assert_given(self.path_while_alive("changed_after"), LINK)

    def test_file_that_changes_after_the_call(self):
        (self.dir / "mapped").write_bytes(b"before\0")
        [args] = arguments(self.inputs("file_changed_after", "mkdirat"), "mkdirat")
        self.assert_given(args["pathname"], "before")

    def test_trapped_and_killed_calls_are_failures(self):
        objects = self.inputs("trapped", "mkdirat,unlinkat", "--failure", status=128 + signal.SIGSYS)
        self.assertEqual([(call["name"], call["args"]["pathname"], call["ret"], call["errno"])
                          for call in objects if call["type"] == "syscall"],
                         [(name, "refused", -1, "ESECCOMP") for name in ("mkdirat", "unlinkat")])

    def test_every_buffer_of_a_big_vector(self):
        objects = self.inputs("vectors", "pwritev,preadv,pwrite64", "--string-limit", "65536")
        for name in "pwritev", "preadv":
            [args] = arguments(objects, name)
            self.assertEqual([(set(part["iov_base"]), len(part["iov_base"])) for part in args["vec"]],
                             [({letter}, 65536) for letter in string.ascii_lowercase])
        cut = arguments(objects, "pwrite64")[0]["buf"]
        self.assertRegex(cut.pop("unreadable"), "^0x[0-9a-f]+000$")
        self.assertEqual(cut, {"value": "z" * 100, "truncated": True})

    def test_big_exec(self):
        words = ["/bin/true", *map(str, range(30000))]
        environment = {f"V{number}": "1" for number in range(12000)} | {"PATH": os.defpath}
        objects = self.trace_json(*self.scope, "-e", "execve", "--string-limit", "65536", *words,
                                  under=self.under, env=environment)
        [args] = arguments(objects, "execve")
        self.assertTrue(args["argv"] == words, f"{len(args['argv'])} arguments")
        self.assertEqual(args["envp"], {"count": len(environment)})


class SystemWideInputs(HardInputs):
    """No program reads untouched pages at entry then."""

    scope, under = ["--backend", "bpf", "-a"], OWN_NAMESPACE
