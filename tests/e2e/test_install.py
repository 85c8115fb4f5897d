"""What `make install` leaves, and the completions."""

import os

from support import BUILD, ROOT, Case, needs_root


class Install(Case):
    def make(self, target):
        self.command("make", "-C", ROOT, "-o", "all", f"BUILD={BUILD}", f"DESTDIR={self.dir}/a b",
                     "PREFIX=/opt", target, env={"PATH": os.environ["PATH"]})
        return {str(path.relative_to(self.dir / "a b/opt")) for path in self.dir.rglob("*")
                if not path.is_dir()}

    def test_install_and_uninstall(self):
        files = self.make("install")
        self.assertEqual({name for name in files if name.startswith("bin")}, {"bin/weft", "bin/trace"})
        self.assertLessEqual({"share/man/man1/trace.1", "share/zsh/site-functions/_weft",
                              "share/bash-completion/completions/trace"}, files)
        folder = self.dir / "a b/opt/bin"
        self.assertTrue((folder / "trace").samefile(folder / "weft"))
        self.assertIn("exit_group()", self.command(folder / "trace", "true").stderr)
        self.assertEqual(self.make("uninstall"), set())


class Completion(Case):
    def complete(self, line):
        """As bash calls it: with the program, and the word after its last colon."""
        script = (f'. {ROOT}/packaging/weft.bash; COMP_LINE=$1; COMP_POINT=${{#1}}; '
                  '_weft "${1%% *}" "${1##*[ :]}"; echo "${COMPREPLY[@]}"')
        return self.command("bash", "-c", script, "bash", f"{BUILD}/{line}").stdout.split()

    def test_commands_options_values_and_syscalls(self):
        for line, expected in (("weft re", ["record", "report"]), ("trace --max-e", ["--max-events"]),
                               ("weft trace --format ", ["perf", "strace", "json"]),
                               ("trace -e read,statx", ["read,statx"]), ("trace -o ", [])):
            self.assertEqual(self.complete(line), expected, line)

    @needs_root
    def test_tracepoints(self):
        self.assertEqual(self.complete("trace -e sched:sched_swit"), ["sched_switch"])
