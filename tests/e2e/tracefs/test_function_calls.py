"""--calls, --fields, --changes, --plot and --sched, on programs of the test's own."""

import json
import os
import pty
import re
import signal
import subprocess
import unittest

import jsonschema

import support
from support import TRACE, needs_root, thorough, wait_until
from support.probes import installed

APP = support.program("nested_calls")
CALLS = ("--calls", "-e", f"uprobe:{APP}:f_*")
METHODS = ("--methods", "account", "-x", APP)
SCHEMA = jsonschema.Draft202012Validator(json.loads((support.ROOT / "docs/json.schema.json").read_text()))


def bodies(lines):
    """Each line from its indentation on, without addresses."""
    return [re.sub(r"0x\w+", "P", re.sub(r"^.*? nested_calls/\d+ ", "", line)).replace("uprobe:", "")
            for line in lines]


def unsplit(lines):
    """A call with nothing inside it is in two lines if the task was kept from running."""
    text = "\n".join(lines)
    text = re.sub(r"(?m)^( *)\w+\(.*\) \.\.\.\n\1 ?\.\.\. \[continued\]: ", r"\1", text)
    return text.splitlines()


def many_functions(count):
    return "".join(f"__attribute__((noipa)) int fn_{n}(int a) {{ return a + {n}; }}\n" for n in range(count)) + \
        "int main(void) {" + "".join(f"fn_{n}(1);" for n in range(count)) + "return 0; }"


@needs_root
class Case(support.Case):
    def objects(self, *words, **options):
        objects = self.trace_json(*words, **options)
        for item in objects[:300]:
            SCHEMA.validate(item)
        return objects

    def calls(self, *words):
        """(depth, name, first argument, result), in the order of entry."""
        return [(item["depth"], item["name"].removeprefix("uprobe:"), *list(item["args"].values())[:1],
                 item.get("ret", "void") if "dur" in item else None)
                for item in sorted(self.objects(*words), key=lambda item: item["ts"])
                if item["type"] == "function"]


class Calls(Case):
    def test_lines_live_and_recorded(self):
        words = *CALLS, "-e", "getppid", APP, "outer"
        expected = ['f_outer(name: "abc") ...',
                    "  f_leaf(n: 1) = 2",
                    "  getppid() = N",
                    '  f_fill(buffer: "" => "filled", count: P)',
                    "  f_fail(colour: GREEN) = -6",
                    '... [continued]: f_outer(name: "abc") = 97']
        self.command(TRACE, "record", "-o", "plain", *words)
        self.command(TRACE, "record", "-o", "small", "--compact", *words)
        self.weft("convert", "-i", "small", "-o", "converted")
        for source in (*(("--backend", name, *words) for name in ("bpf", "perf", "ptrace")),
                       *(("-i", name) for name in ("plain", "small", "converted"))):
            lines = [re.sub(r"(getppid\(\) = )\d+", r"\1N", line) for line in bodies(self.trace(*source))]
            self.assertEqual(unsplit(lines), expected, source)
        self.assertRegex(self.weft("script", "-i", "plain").stdout, r'uprobe:f_outer: \(\w+\) name="abc"\n')

    def test_no_false_pairs(self):
        expected = [
            (0, "f_sum", 3, 6), (1, "f_sum", 2, 3), (2, "f_sum", 1, 1), (3, "f_sum", 0, 0),
            (0, "f_even", 3, 200), (1, "f_odd", 2, 200), (2, "f_even", 1, 200), (3, "f_odd", 0, 200),
            (0, "f_jump", 4, 4), (1, "f_jump", 3, 33), (2, "f_jump", 2, None), (3, "f_jump", 1, None),
            (4, "f_jump", 0, None),
            (0, "f_jump", 1, None), (1, "f_jump", 0, None),
            (0, "f_raise", "void"), (1, "f_leaf", 10, 20), (1, "f_leaf", 5, 10),
            (0, "f_exec", str(APP), None),
            (0, "f_sum", 3, 6), (1, "f_sum", 2, 3), (2, "f_sum", 1, 1), (3, "f_sum", 0, 0)]
        scenes = APP, "sum", "tail", "jump", "escape", "signal", "exec"
        singly = [word for name in ("f_[sr][ua]*", "f_[eo][vdx]*", "f_[jl]*")
                  for word in ("-e", f"uprobe:{APP}:{name}")]
        self.assertEqual(self.calls(*CALLS, *scenes), expected)
        self.assertEqual(self.calls("--calls", *singly, *scenes), expected)
        self.assertEqual(self.calls("--calls", "-e", f"uprobe:{APP}:f_even", APP, "tail"),
                         [(0, "f_even", 3, 200), (1, "f_even", 1, 200)])
        self.assertEqual(installed(str(APP)), [])

    @unittest.skipIf(support.ON_ARM64, "x86 code")
    def test_a_loop_at_the_entry_and_a_return_that_pops(self):
        (self.dir / "a.c").write_text(r"""struct big { long a[5]; }; int f_spin(void);
            asm(".type f_spin, @function; f_spin: inc %eax; cmp $100, %eax; jb f_spin; ret; .size f_spin, . - f_spin");
            struct big f_big(int n, int m) { return (struct big){n, m}; } int f_zero(void) { return 0; }
            int main(void) { f_big(7, -8); f_zero(); f_spin(); return f_zero(); }""")
        for bits in "-m64", "-m32":
            self.command("gcc", bits, "-g", "a.c", "-o", "app")
            calls = self.objects("--calls", "-e", "uprobe:./app:f_*", "./app")
            self.assertEqual(calls[0]["args"], {"n": 7, "m": -8})
            self.assertEqual([(call["depth"], call["name"], "dur" in call) for call in calls],
                             [(0, f"uprobe:f_{name}", True) for name in ("big", "zero", "spin", "zero")])

    def test_a_child_and_too_deep_a_recursion(self):
        calls = self.calls(*CALLS, APP, "fork", "deep")
        self.assertIn((0, "f_leaf", 7, 14), calls)
        self.assertIn((1, "f_leaf", 6, 12), calls)
        self.assertEqual([call for call in calls if call[1] == "f_sum"],
                         [(min(69 - n, 64), "f_sum", n, n * (n + 1) // 2 if n > 5 else None)
                          for n in range(69, -1, -1)])
        self.assertIn("6 calls have no result, since they were inside 64 others", self.done.stderr)

    def test_lost_records_pair_nothing_wrongly(self):
        output = self.dir / "out"
        tracer = self.start(TRACE, "-o", output, "--format", "json", "-m", "1", *CALLS, "sh", "-c",
                            f"for i in 1 2 3; do kill -STOP $PPID; {APP} 60; kill -CONT $PPID; {APP} 20; done",
                            stderr=subprocess.PIPE)
        self.assertEqual(tracer.wait(support.PATIENCE), 0)
        objects = [json.loads(line) for line in output.read_text().splitlines()]
        pairs = {(item["args"]["n"], item["ret"]) for item in objects if "ret" in item}
        self.assertIn("lost", {item["type"] for item in objects})
        self.assertTrue(pairs)
        self.assertLessEqual(pairs, {(n, n * (n + 1) // 2) for n in range(7)})

    def test_only_the_scope_is_traced(self):
        server = self.start(APP, "wait", "sum", stdin=subprocess.PIPE)
        other = self.start(APP, "wait", "outer", stdin=subprocess.PIPE)
        tracer = self.start(TRACE, "-vv", "-o", "out", *CALLS, "-p", server.pid, stderr=subprocess.PIPE)
        next(line for line in tracer.stderr if line == "weft: tracing\n")
        for process in other, server:
            process.communicate("\n")
        self.assertEqual(tracer.wait(support.PATIENCE), 0)
        self.assertEqual(set(re.findall(r"f_\w+", (self.dir / "out").read_text())), {"f_sum"})

    def test_filters_totals_and_pictures(self):
        self.command(TRACE, "record", *CALLS, "--no-syscalls", APP, "outer", "sum", "jump", "slow")
        replay = "-i", "perf.data"
        self.assertEqual(self.calls(*replay, "--failure"), [(1, "f_fail", "GREEN", -6)])
        self.assertLessEqual({(0, "f_slow", "void"), (1, "f_sleep", 200000, "void")},
                             set(self.calls(*replay, "--duration", "200ms")))
        self.assertNotIn("f_sleep", str(self.calls(*replay, "--duration", "1h")))
        self.assertEqual(self.calls(*replay, "-e", "uprobe:f_sum", "--filter", "n > 1 && ret < 6"),
                         [(1, "f_sum", 2, 3)])
        self.assertEqual([call[1] for call in self.calls(*replay, "--failure", "-B", "1")], ["f_fill", "f_fail"])

        calls = [item for item in self.objects(*replay) if "dur" in item]
        rows = {row["name"]: row for row in self.objects(*replay, "-s", "--histogram")}
        sums = [item for item in calls if item["name"] == "uprobe:f_sum"]
        self.assertEqual([rows["uprobe:f_sum"][key] for key in ("calls", "total", "own")],
                         [4, sums[-1]["dur"], sums[-1]["dur"]])
        self.assertEqual((rows["uprobe:f_fail"]["errors"], rows["uprobe:f_jump"]["unfinished"]), (1, 3))
        outermost = sum(item["dur"] for item in calls if item["depth"] == 0)
        self.assertEqual(sum(row["own"] for row in rows.values()), outermost)
        self.assertRegex("\n".join(self.trace(*replay, "--histogram")),
                         r"(?s)total +own.*f_jump +2 .* and 3 with no return.*uprobe:f_sleep:\n.*#")

        self.trace(*replay, "--flamegraph", "f.folded", "--timeline", "t.json")
        folded = dict(line.rsplit(" ", 1) for line in (self.dir / "f.folded").read_text().splitlines())
        self.assertEqual(sum(map(int, folded.values())), outermost)
        self.assertEqual(int(folded["nested_calls;uprobe:f_slow;uprobe:f_sleep"]), rows["uprobe:f_sleep"]["total"])
        slices = json.loads((self.dir / "t.json").read_text())["traceEvents"]
        self.assertEqual([item["args"]["ret"] for item in slices if item["name"] == "uprobe:f_sum"], [0, 1, 3, 6])
        self.trace(*replay, "--format", "strace")
        self.assertIn("calls of functions are left out here", self.done.stderr)

    def test_named_arguments(self):
        [call] = self.objects("--calls", "-e", f"uprobe:{APP}:f_fill count[0] who=$comm", APP, "outer")
        self.assertEqual(call["args"], {"count_0": {"before": 0, "after": 6}, "who": "nested_calls"})

    def test_a_stack_passes_the_calls_around_it(self):
        for glob in "f_*", "f_[of][ui]*":
            calls = self.objects("--calls", "-e", f"uprobe:{APP}:{glob}", "--call-graph", "dwarf", APP, "outer")
            stacks = {call["name"]: [frame.get("symbol") for frame in call["stack"]] for call in calls}
            self.assertEqual(stacks["uprobe:f_fill"][:4], ["f_fill", "f_outer", "play", "main"])

    def test_small_structs_and_very_many_values(self):
        (self.dir / "a.c").write_text("""struct two { int x; long y; }; struct box { struct two at; int n; } b;
            struct bytes { char a[3]; }; struct many { char %s; } m;
            struct two f_swap(struct two it) { return (struct two){it.y, it.x}; }
            struct bytes f_bytes(void) { return (struct bytes){}; } int f_many(struct many m) { return -1; }
            struct two f_move(struct box *box) { box->at.y = 4; return box->at; }
            int main(void) { f_swap((struct two){-1, 2}); f_bytes(); f_many(m); f_move(&b); return 0; }"""
                                      % ", ".join(f"m{n}" for n in range(40)))
        self.command("gcc", "-g", "a.c", "-o", "app")
        swap, _, many, _ = self.objects("--calls", "-e", "uprobe:./app:f_*", "./app")
        self.assertEqual((swap["args"], swap["ret"]), ({"it": {"x": -1, "y": 2}}, {"x": 2, "y": -1}))
        self.assertEqual((len(many["args"]["m"]), many["ret"]), (31, -1))
        self.assertIn("over the limit of a call's 32 values", self.done.stderr)
        self.command(TRACE, "record", "--no-syscalls", "--methods", "box", "-x", "app", "--fields", "at,n", "--calls", "./app")
        [line] = self.trace("-i", "perf.data", "--fields", "at", "--changes")
        self.assertRegex(line, r"f_move\(box: \w+, at: {y: 0} -> {y: 4}\)$")

    def test_a_probe_in_bulk_gives_what_tracefs_gives(self):
        """A filter keeps a probe in tracefs."""
        (self.dir / "a.c").write_text("struct s { short a[2]; unsigned b : 3, c : 9; char *p; } g = {{-1, 2}, 5, 300};"
                                      "long n = -7;" + "".join(
            f"__attribute__((noipa)) int fn_{i}(struct s *s, signed char c) {{ return c + {i}; }}" for i in range(17)) +
            'int main(void) { char t[] = "text"; g.p = t; n--; fn_3(&g, -4); g.p = 0; fn_16(&g, 1); return 0; }')
        self.command("gcc", "-O1", "-g", "-no-pie", "a.c", "-o", "app")
        probes = ("uprobe:./app:fn_* $params s->a s->b s->c s->p n x=+2(%di):x16 $comm".replace(
                      "%di", "%x0" if support.ON_ARM64 else "%di"), "uprobe:./app:fn_*%return $retval")
        runs = [[line.split(None, 2)[2] for line in
                 self.trace(*(word for probe in probes for word in ("-e", probe, *more)), "./app")]
                for more in ((), ("--filter", "common_pid > 0"))]
        self.assertEqual(runs[0], runs[1])
        self.assertRegex(runs[0][0], r'c: -4, a: \[-1, 2\], b: 5, c_1: 300, p: "text", n: -8, x: 0x2')
        wait_until(lambda: not installed(str(self.dir)), "the probes to be removed")

    def test_a_hazard_among_many_functions_is_named(self):
        (self.dir / "a.c").write_text("void fn_setjmp(void) {}" + many_functions(20) + "void fn_sigsetjmp(void) {}")
        self.command("gcc", "-g", "a.c", "-o", "app")
        self.trace("--calls", "-e", "uprobe:./app:fn_*", "./app")
        self.assertEqual(sorted(re.findall(r"the return probe (\w+) will kill", self.done.stderr)),
                         ["fn_setjmp", "fn_sigsetjmp"])

    def test_a_thousand_functions(self):
        (self.dir / "a.c").write_text(many_functions(1000))
        self.command("gcc", "-g", "a.c", "-o", "app")
        calls = self.trace_json("--calls", "-e", "uprobe:./app:fn_*", "./app")
        self.assertEqual([(call["name"], call["ret"]) for call in calls],
                         [(f"uprobe:fn_{n}", n + 1) for n in range(1000)])

    @thorough
    def test_an_interrupt_while_probes_are_made_one_by_one(self):
        (self.dir / "a.c").write_text(many_functions(3000))
        self.command("gcc", "-g", "a.c", "-o", "app")
        tracer = self.start(TRACE, "-e", "uprobe:./app:fn_*", "--filter", "common_pid > 0", "touch", "ran",
                            stderr=subprocess.PIPE, start_new_session=True)
        wait_until(lambda: installed(str(self.dir)), "the first probes")
        os.killpg(tracer.pid, signal.SIGINT)
        self.assertIn("interrupted while", tracer.communicate(timeout=support.PATIENCE)[1])
        self.assertEqual((tracer.returncode, (self.dir / "ran").exists()), (130, False))
        wait_until(lambda: not installed(str(self.dir)), "the probes to be removed")


class Members(Case):
    CHANGES = ["account_open(self: P, acc_state: 0 -> 1)",
               "account_add(account: P, balance: 0 -> 10)",
               'account_open(self: P, grade: 0 -> 5, colour: RED -> GREEN, users: 0 -> 1, owner: "" -> "ann")',
               "account_add(account: P, balance: 0 -> -3)",
               "account_peek(it: P, balance: 10 -> 99) (before the call)"]
    FIELDS = "--fields", "acc_state,balance,grade,colour,users,owner"

    def test_changes_live_and_recorded(self):
        lines = self.trace(*METHODS, *self.FIELDS, "--changes", APP, "accounts")
        first, second = self.done.stdout.split()
        self.assertEqual(bodies(lines), self.CHANGES)
        self.assertEqual(re.findall(r"0x\w+", "".join(lines)), [first, first, first, second, first])
        self.assertIn("taking common.acc_state for acc_state", self.done.stderr)
        for option in "--calls", "--changes":
            self.command(TRACE, "record", "--no-syscalls", *METHODS, *self.FIELDS, option, APP, "accounts")
            self.assertEqual(bodies(self.trace("-i", "perf.data", "--changes")), self.CHANGES)
            narrow = self.objects("-i", "perf.data", "--methods", "account:*_[ap]*", "--fields", "balance", "--changes")
            self.assertEqual([(item["changed"], item["args"]["balance"]["after"]) for item in narrow],
                             [("during", 10), ("during", -3), ("before", 99)])
        self.trace("-i", "perf.data", "--fields", "nope", status=125)
        self.assertIn("has no member 'nope'; it has acc_state, balance", self.done.stderr)

    def test_a_second_probe_takes_no_method_away(self):
        lines = self.trace("--calls", "-e", f"uprobe:{APP}:account_*", *METHODS, *self.FIELDS, "--changes", APP, "accounts")
        self.assertEqual([line for line in bodies(lines) if " -> " in line], self.CHANGES)
        self.assertRegex(self.done.stderr, "two probes name account_.* and others with different arguments")

    def test_members_at_each_method_and_as_counters(self):
        lines = self.trace("--methods", "account:*peek", "-x", APP, "--fields", "balance,is_open",
                           "--timeline", "t.json", APP, "accounts")
        self.assertEqual([line.split("it: ")[1] for line in bodies(lines)],
                         ["P, balance: 10, is_open: 1)", "P, balance: 99, is_open: 1)", "0, balance: ?, is_open: ?)"])
        first = self.done.stdout.split()[0]
        self.assertEqual([(item["name"], item["id"], item["args"]["value"])
                          for item in json.loads((self.dir / "t.json").read_text())["traceEvents"] if item["ph"] == "C"],
                         [(name, first, value) for balance in (10, 99)
                          for name, value in (("balance", balance), ("is_open", 1))])

    def test_listing_and_refusals(self):
        self.assertEqual(sorted(self.command(TRACE, "-n", "--methods", "account:!*add", "-x", APP).stdout.split()),
                         ["uprobe:account_open", "uprobe:account_peek"])
        for words, message in (((*METHODS, "--fields", "balanc"), "did you mean 'balance'"),
                               ((*METHODS, "--fields", ","), "--fields takes 1 to 24 members"),
                               (("--methods", "account:zz*", "-x", APP), "no function zz* in"),
                               (("--calls", "-e", f"uprobe:{APP}:f_outer:3"), "is a place inside one")):
            self.assertIn(message, self.command(TRACE, *words, "true", status=125).stderr)


class Plots(Case):
    def test_the_figures_are_those_of_the_calls(self):
        self.command(TRACE, "record", *CALLS, "--no-syscalls", APP, "50", "outer")
        calls = self.objects("-i", "perf.data")
        for name, values in (("f_sum.n", [item["args"]["n"] for item in calls if "sum" in item["name"]]),
                             ("ret", [item["ret"] for item in calls if "ret" in item]),
                             ("duration", [item["dur"] for item in calls])):
            [plot] = self.objects("-i", "perf.data", "--plot", name)
            self.assertEqual([plot[key] for key in ("count", "min", "max")], [len(values), min(values), max(values)])
            self.assertEqual(f"{plot['mean']:.9g}", f"{sum(values) / len(values):.9g}")
            self.assertEqual([row["count"] for row in plot["histogram"]],
                             [sum(row["from"] <= value < row["to"] for value in values) for row in plot["histogram"]])
            self.assertEqual(sum(point["count"] for point in plot["points"]), len(values))
        self.assertRegex("\n".join(self.trace("-i", "perf.data", "--plot", "ret")),
                         r"(?s)min -6, mean [\d.]+, max 97\n.*\n +96 \| +[.*] *\| +1 #\n")
        self.trace("-i", "perf.data", "--plot", "f_sum.m")
        self.assertIn("found no number 'm'; the first that fitted had duration, ret, n", self.done.stderr)

    def test_a_terminal_is_redrawn_while_the_trace_runs(self):
        near, far = pty.openpty()
        self.addCleanup(os.close, near)
        tracer = self.start(TRACE, "--plot", "write.count", "sh", "-c", "echo hello >/dev/null; read _",
                            stdin=subprocess.PIPE, stderr=far)
        os.close(far)
        shown = b""
        while not re.search(rb"(?s)now\r\n\033\[\d+F\033\[J.*min 6, mean 6.00, max 6.*now", shown):
            shown += os.read(near, 4096)
        tracer.communicate("\n")


# On an idle machine the kernel may count no wait at all, even for a migration. So the parent spins on
# the child's CPU, and the child stays until it has waited.
TWO_ON_ONE_CPU = """
import os
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
def schedstat(task): return open(f"/proc/{task}/schedstat").read().split()[1:]
child = os.fork()
while not child and schedstat("self")[0] == "0": pass
if not child: os._exit(0)
while not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT): pass
open("schedstat", "w").write(" ".join([str(child), *schedstat(child)]))
"""


class Scheduling(Case):
    def threads(self, *words):
        return [item for item in self.objects("--sched", *words) if item["type"] == "scheduling"]

    def test_settings_live_and_recorded(self):
        cpu = max(os.sched_getaffinity(0))
        words = "-e", "getppid", "taskset", "-c", cpu, "chrt", "-b", "0", "nice", "-n", "3", APP, "1"
        self.command(TRACE, "record", "--sched", *words)
        for source in words, ("-i", "perf.data"):
            self.assertEqual([[row[key] for key in ("comm", "policy", "nice", "affinity")]
                              for row in self.threads(*source)],
                             [["nested_calls", "BATCH", min(os.nice(0) + 3, 19), str(cpu)]] * 4)
        self.assertRegex("\n".join(self.trace("--sched", "-i", "perf.data")),
                         r"POLICY +PRIORITY +AFFINITY +MIGRATIONS +WORST WAIT\n.* BATCH +nice \d+")

    def test_migrations(self):
        cpus = sorted(os.sched_getaffinity(0))[:2]
        script = f"import os\nfor cpu in {cpus} * 10: os.sched_setaffinity(0, [cpu])"
        [row] = self.threads("-e", "getppid", "/usr/bin/python3", "-Sc", script)
        self.assertGreaterEqual(row["migrations"], 19 if len(cpus) > 1 else 0)

    def test_the_worst_wait_lies_between_the_mean_and_the_sum_that_the_kernel_counted(self):
        rows = self.threads("-e", "getppid", "/usr/bin/python3", "-Sc", TWO_ON_ONE_CPU)
        child, waited, turns = map(int, (self.dir / "schedstat").read_text().split())
        [worst] = [row["worst_wait"] for row in rows if row["tid"] == child]
        self.assertGreater(worst, 0)
        self.assertGreaterEqual(worst * turns, waited)
        self.assertLessEqual(worst, waited)
