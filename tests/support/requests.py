"""io_uring requests, held against what tests/e2e/programs/requests_anyabi.c says and reaps."""

import collections
import errno
import json
import re
import subprocess

import support

PROGRAM = support.program("requests_anyabi")
SCENES = "files,late_memory,sockets,waits,registered,multishot,odd"
UNSUPPORTED = 77
SQPOLL, SQE128, CQE32, DEFER_TASKRUN = 0x2, 0x400, 0x800, 0x3000
NO_SQARRAY, SQE_MIXED, SQ_REWIND = 1 << 16, 1 << 19, 1 << 20
POLL_NAMES = {"IN": 1, "OUT": 4, "RDNORM": 0x40, "WRNORM": 0x100}


def finished(lines):
    """The requests that have their last line, without the columns and "uring:"."""
    return [line.split("uring:", 1)[1] for line in lines if " uring:" in line and not line.endswith("...")]


def result_of(line):
    result = line.rsplit(") = ", 1)[1]
    if result.startswith("-1 "):
        return -getattr(errno, result.split()[1].replace("EOPNOTSUPP", "ENOTSUP"))
    return sum(POLL_NAMES.get(name) or int(name) for name in result.split("|"))


class RequestCase(support.Case):
    def play(self, scenes, flags=0, count=0, options=(), bits=64, **more):
        """The requests of a trace. self.done.stdout has what the program said."""
        lines = self.trace(*options, support.program("requests_anyabi", bits), scenes, flags, count, status=None,
                           **more)
        if self.done.returncode == UNSUPPORTED:
            self.skipTest(f"the kernel has no ring with the flags {flags:#x}")
        self.assertEqual((self.done.returncode, self.done.stderr), (0, ""))
        return finished(lines)

    def check(self, requests, said):
        """Each completion has one line with its result, and each foretold line is there."""
        words = [line.split(" ", 2) for line in said.splitlines()]
        got = collections.Counter((data, int(result)) for kind, data, result in words if kind == "got")
        shown = collections.Counter((re.search(r"user_data: (\w+)", line)[1], result_of(line))
                                    for line in requests if not line.endswith("= ?"))
        self.assertTrue(got)
        self.assertEqual((got - shown, shown - got), (collections.Counter(),) * 2)
        left, missing = list(requests), []
        foretold = [(data, text) for kind, data, text in words if kind == "line"]
        for data, text in foretold:
            pattern = ".*".join(map(re.escape, text.replace("#", f"user_data: {data}").split("*")))
            match = next((line for line in left if re.fullmatch(pattern, line)), None)
            if match:
                left.remove(match)
            else:
                missing.append(text)
        self.assertEqual((missing, left if foretold else []), ([], []))

    def check_play(self, *words, **options):
        requests = self.play(*words, **options)
        self.check(requests, self.done.stdout)

    def check_attached(self, flags=0):
        program = self.start(PROGRAM, "early", flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        said = "".join(iter(program.stdout.readline, "ready\n"))
        output = self.dir / "attached"
        tracer = self.start(support.TRACE, "-o", output, "-p", program.pid)
        support.wait_until(lambda: output.exists() and " read(" in output.read_text(), "the trace")
        said += program.communicate("\n", support.PATIENCE)[0]
        self.assertEqual(tracer.wait(support.PATIENCE), 0)
        self.check(finished(output.read_text().splitlines()), said)

    def check_unfinished(self):
        """Both requests without a completion end while the program lives on."""
        output = self.dir / "unfinished"
        tracer = self.start(support.TRACE, "-o", output, "-e", "uring:nop", PROGRAM, "unfinished",
                            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        support.wait_until(lambda: output.exists() and output.read_text().count("= ?") == 2, "the ends")
        tracer.communicate("\n", support.PATIENCE)
        self.assertEqual(finished(output.read_text().splitlines()),
                         ["nop(user_data: 0x2) = ?", "nop(sqe_flags: CQE_SKIP_SUCCESS, user_data: 0x5) = ?"])
        for selected, others in ("%uring", "uring:read +3 +3 "), ("uring:nop", ""):
            text = "\n".join(self.trace("-s", "-e", selected, PROGRAM, "unfinished"))
            self.assertRegex(text, rf"(?s){others}.*never returned: uring:nop \(2\)")
            self.assertEqual(self.done.stderr, "")

    def check_notes(self, *words):
        objects = self.trace_json("--why", "--failure", "-e", "%uring", *words)
        self.assertEqual([(each["name"], [(note["kind"], note["path"], note.get("uid")) for note in each.get("why", [])])
                          for each in objects],
                         [("uring:openat", [("permission", "/etc/shadow", 33)]),
                          ("uring:mkdirat", [("missing", "/no", None)]), ("uring:socket", []),
                          ("uring:openat", [("permission", "/etc/shadow", 33)]), ("uring:timeout", [])])

    def check_counts(self, count, *options):
        """With totals that the kernel counts, and with failures that it picks."""
        lines = self.trace("-s", "-e", "uring:read", *options, PROGRAM, "flood", 0, count)
        self.assertEqual([line.split()[:3] for line in lines if "uring:" in line],
                         [["uring:read", str(count), str(count // 10)]])
        failures = self.play("flood", 0, count, ["--failure", "-e", "uring:read", *options])
        self.assertEqual([re.sub(r"buf: \w+", "", line) for line in failures],
                         [f"read(fd: 99, , count: 4, user_data: {data:#x}) = -1 EBADF (Bad file descriptor)"
                          for data in range(1, count, 10)])


def check_fio(case, *options):
    """The requests and bytes of each direction are those that fio itself reports."""
    objects = case.trace_json("-e", "%uring", "fio", "--name=job", "--ioengine=io_uring", "--filename=data",
                              "--size=2M", "--rw=randrw", "--bsrange=512-8k", "--iodepth=32", "--thread",
                              "--output-format=json", *options)
    job = json.loads(case.done.stdout)["jobs"][0]
    for direction in "read", "write":
        results = [each["ret"] for each in objects if each.get("name", "").startswith(f"uring:{direction}")
                   and each["args"]["fd"]["name"] == f"{case.dir}/data"]
        case.assertGreater(len(results), 100)
        case.assertEqual((len(results), sum(results)), (job[direction]["total_ios"], job[direction]["io_bytes"]))
