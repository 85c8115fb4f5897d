"""Node and the JVM: the notice, its flags, and the recipe with --jit-names."""

import json
import pathlib
import re
import shlex
import subprocess

import support
from support.recipes import recipe_for

SCRIPT = """
function readConfig() { return require('fs').existsSync('/etc/app.conf'); }
function main() { readConfig(); }
main();
"""
CLASS = """
public class App {
    static boolean readConfig() { return new java.io.File("/etc/app.conf").exists(); }
    public static void main(String[] words) throws Exception {
        readConfig();
        if (words.length > 0) { System.out.println(); System.in.read(); readConfig(); }
    }
}
"""


def map_of(line):
    return pathlib.Path(f"/tmp/perf-{line['pid']}.map")


@support.thorough
@support.needs_root
class Jit(support.Case):
    def call(self, *words):
        (line,) = [line for line in self.trace_json(*words) if line["type"] == "syscall"]
        self.addCleanup(map_of(line).unlink, missing_ok=True)
        return line

    def assert_named(self, line):
        symbols = " ".join(frame.get("symbol", "?") for frame in line["stack"])
        self.assertRegex(symbols, r"readConfig\S* \S+ \S*main")

    def check(self, program):
        """Returns the options, the flags that the notice gives, and the rest of the command."""
        words = recipe_for(program)
        line = self.call(*words)
        self.assert_named(line)
        self.assertFalse(map_of(line).exists())
        self.assertNotIn("weft:", self.done.stderr)
        words.remove("--jit-names")
        self.assertNotIn("readConfig", str(self.call(*words)))
        (notice,) = self.done.stderr.splitlines()
        self.assertIn("--jit-names", notice)
        place = words.index(program) + 1
        return words[:place], shlex.split(re.search(r"start it with (.*?)( and |$)", notice)[1]), words[place:]

    def test_node(self):
        (self.dir / "app.js").write_text(SCRIPT)
        before, flags, after = self.check("node")
        line = self.call(*before, *flags, *after)
        self.assert_named(line)
        self.assertTrue(map_of(line).exists())

    def test_the_jvm(self):
        (self.dir / "App.java").write_text(CLASS)
        self.command("javac", "App.java")
        before, flags, after = self.check("java")
        process = self.start("java", *flags, *after, "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(map_of({"pid": process.pid}).unlink, missing_ok=True)
        process.stdout.readline()
        self.command("jcmd", process.pid, "Compiler.perfmap")
        tracer = self.start(support.TRACE, "-vv", "-o", "out", "--format", "json", *before[:-1],
                            "-p", process.pid, stderr=subprocess.PIPE)
        self.assertIn("weft: tracing\n", iter(tracer.stderr.readline, ""))
        process.communicate()
        tracer.communicate()
        (line,) = [line for line in map(json.loads, (self.dir / "out").open()) if "stack" in line]
        self.assert_named(line)


@support.needs_root
class Flags(support.Case):
    def test_they_come_before_the_users_own(self):
        script = 'echo "$NODE_OPTIONS"; echo "$JAVA_TOOL_OPTIONS"; echo 1 1 f >/tmp/perf-$$.map; echo $$'
        self.trace("--jit-names", "-e", "getppid", "/bin/sh", "-c", script,
                   env={"JAVA_TOOL_OPTIONS": "-Xmixed"})
        node, java, pid = self.done.stdout.splitlines()
        self.assertIn("--perf-basic-prof", node)
        self.assertRegex(java, "-Xcomp .* -Xmixed$")
        self.assertFalse(map_of({"pid": pid}).exists())

    def test_only_a_command_can_be_given_them(self):
        for words in ["-p", self.start("sleep", "60").pid], ["-i", "data"], ["-a", "true"]:
            self.trace("--jit-names", *words, under=support.OWN_NAMESPACE * ("-a" in words), status=125)
            self.assertIn("--jit-names", self.done.stderr)
