"""Floating-point values, structs by value, and files in the root of a target."""

import json
import subprocess

import support

SOURCE = r"""
#include <unistd.h>
#define KEEP __attribute__((noipa))
struct point { int x, y; };
struct shape { struct point at; float weight; signed level : 5; unsigned on : 1; char name[8]; };
struct mixed { long count; double mean; };
double table[3] = {0.1, -1e300, 1.0 / 0};
KEEP double scale(double factor, float part) { return factor * part; }
KEEP struct point moved(struct point at) { at.x++; return at; }
KEEP int draw(struct shape shape) { return shape.on; }
KEEP long tally(struct mixed all) { return all.count + all.mean; }
int main(int count, char **words)
{
    char byte;
    if (count > 1) { write(1, "\n", 1); read(0, &byte, 1); }
    scale(1.5, 0.1f); moved((struct point){3, -4}); tally((struct mixed){7, 2.5});
    return !draw((struct shape){{-1, 2}, 0.25f, -3, 1, "disc"});
}
"""


def arguments(lines):
    return [{name: value for name, value in line["args"].items() if not name.startswith("__")}
            for line in lines if line["type"] == "event"]


@support.needs_root
class Types(support.Case):
    def build(self, *flags):
        self.command("gcc", "-xc", "-w", "-g", *flags, "-", "-o", "app", input=SOURCE)

    def test_in_memory_live_and_replayed(self):
        self.build("-O0")
        probes = ["-euprobe:./app:scale $params table", "-euprobe:./app:tally all",
                  "-euprobe:./app:draw shape"]
        self.weft("record", "-o", "data", *probes, "./app")
        self.assertEqual(arguments(self.trace_json("-i", "data")), [
            {"factor": 1.5, "part": 0.1, "table": [0.1, -1e300, "inf"]},
            {"all": {"count": 7, "mean": 2.5}},
            {"shape": {"at": {"x": -1, "y": 2}, "weight": 0.25, "level": -3, "on": 1,
                       "name": "disc"}}])
        text = "\n".join(self.trace(*probes, "./app"))
        self.assertIn("factor: 1.5, part: 0.1, table: [0.1, -1e+300, inf]", text)
        self.assertIn('{at: {x: -1, y: 2}, weight: 0.25, level: -3, on: 1, name: "disc"}', text)
        for words in ["./app"], ["-i", "data"]:
            self.trace(probes[0], "--filter", "factor > 1", *words, status=125)
            self.assertRegex(self.done.stderr, "'factor'.*(raw bits|floating-point)")

    def test_in_registers(self):
        self.build("-O2")
        lines = self.trace_json("-euprobe:./app:moved at", "-euprobe:./app:moved%return $retval",
                                "-euprobe:./app:tally all", "./app")
        self.assertEqual(arguments(lines), [{"at": {"x": 3, "y": -4}},
                                            {"retval": {"x": 4, "y": -4}}, {"all": {"count": 7}}])
        self.assertIn("the probe of tally leaves out all.mean (floating-point)", self.done.stderr)
        self.trace("-euprobe:./app:scale factor", "./app", status=125)
        self.assertIn("in a floating-point register", self.done.stderr)

    def test_a_path_is_the_targets(self):
        """Its root has an absolute link, separate debuginfo, and another file at one of our paths."""
        self.build("-O2", "-static")
        root = self.dir / "root"
        for folder in "opt", "bin":
            (root / folder).mkdir(parents=True)
        self.command("objcopy", "--only-keep-debug", "app", root / "opt/app.dbg")
        self.command("objcopy", "-S", f"--add-gnu-debuglink={root}/opt/app.dbg", "app", root / "opt/app")
        (root / "bin/true").symlink_to("/opt/app")
        process = self.start("unshare", "-m", "--root", root, "--wd", "/opt", "/bin/true", "wait",
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": "/usr/bin:/bin"})
        process.stdout.readline()
        self.trace("-p", process.pid, "-euprobe:/no/such:f", status=125)
        self.assertIn(f"process {process.pid} has no such file either", self.done.stderr)
        probes = [f"-euprobe:{path}:p{number}=moved at.x"
                  for number, path in enumerate(["/bin/true", "true", "./app"])]
        tracer = self.start(support.TRACE, "-vv", "-o", "out", "--format", "json", "-p", process.pid,
                            *probes, stderr=subprocess.PIPE)
        self.assertIn("weft: tracing\n", iter(tracer.stderr.readline, ""))
        process.communicate()
        tracer.communicate()
        self.assertEqual(arguments(map(json.loads, (self.dir / "out").open())), 3 * [{"x": 3}])
