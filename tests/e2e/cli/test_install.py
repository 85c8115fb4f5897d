"""What `make deps` asks for, what `make install` leaves, and the completions."""

import os
import re
import shutil

from support import BUILD, ROOT, WEFT, Case, needs_root


class Dependencies(Case):
    """scripts/install-deps, with only stand-ins on its PATH."""

    def install(self, tools, *packages, status=0, **variables):
        """Each command that the package manager got, as its words."""
        folder = self.dir / "bin"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "grep").symlink_to(shutil.which("grep"))
        for name, script in {"id": "echo 0", "uname": "echo x86_64", **tools}.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        self.done = self.command(ROOT / "scripts/install-deps", *packages, status=status,
                                 env={"PATH": folder, "HOME": self.dir, **variables})
        return [line.split() for line in self.done.stdout.splitlines()]

    def test_dnf(self):
        dnf = {"dnf": 'echo "$@"'}
        [build] = self.install(dnf, WEFT_BUILD_ONLY="1")
        self.assertEqual(build[:2], ["install", "-y"])
        self.assertLessEqual({"clang", "bpftool", "libbpf-devel", "audit-libs-devel"}, set(build))
        [everything] = self.install(dnf, "extra")
        self.assertLessEqual(set(build), set(everything))
        self.assertLessEqual({"libcmocka-devel", "extra"}, set(everything) - set(build))
        [on_arm64] = self.install({**dnf, "uname": "echo aarch64"}, "extra")
        self.assertEqual(set(everything) - set(on_arm64), {"glibc-devel.i686", "libgcc.i686"})
        self.install({"dnf": "exit 7"}, status=7)

    def test_apt_takes_bpftool_from_where_the_system_has_it(self):
        for candidate, package in ("7.1.0", "bpftool"), ("(none)", "linux-tools-generic"):
            tools = {"apt-get": 'echo "$@"', "apt-cache": f"echo '  Candidate: {candidate}'"}
            update, install = self.install(tools, WEFT_BUILD_ONLY="1")
            self.assertEqual((update[0], install[0]), ("update", "install"))
            self.assertIn("--no-remove", install)
            self.assertEqual({"bpftool", "linux-tools-generic"} & set(install), {package})

    def test_without_root_or_a_known_package_manager(self):
        self.assertEqual(self.install({"id": "echo 1000", "dnf": "echo ran"}, status=1), [])
        self.assertIn("sudo make deps", self.done.stderr)
        self.install({}, status=1)
        self.assertRegex(self.done.stderr, "neither apt nor dnf.* libbpf-dev")


class Libraries(Case):
    def test_the_build_names_each_one_that_is_too_old_or_missing(self):
        (self.dir / "libbpf.pc").write_text("Name: libbpf\nDescription: old\nVersion: 0.5.0\n")
        done = self.command("make", "-C", ROOT, f"BUILD={self.dir}", f"{self.dir}/generated/weft.skel.h",
                            status=2, env={"PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": self.dir})
        self.assertIn("needs libbpf 1.1 or later, and this system has 0.5.0; run 'make static'", done.stderr)
        self.assertIn("needs libdw 0.188 or later, which is not installed; run 'sudo make deps'", done.stderr)


class Help(Case):
    def test_each_command_ends_with_examples(self):
        commands = re.findall(r"(?m)^  (\w+)  ", self.weft("help").stdout)
        self.assertIn("stuck", commands)
        for words in [[], ["trace", "record"], *([name] for name in commands)]:
            self.assertRegex(self.command(WEFT, *words, "--help").stdout,
                             r"\nExamples\n(  .*\n)*      +(sudo )?(weft|trace|ln) [^\\\n]*\n\Z", words)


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

    def test_the_installed_pages_have_no_dead_link(self):
        self.make("install")
        dead = []
        for page in self.dir.rglob("*.md"):
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor and target.exists() else []
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                if not target.exists() or anchor not in ["", *anchors]:
                    dead.append(f"{page.name}: {path}#{anchor}")
        self.assertEqual(dead, [])

    def test_the_trace_of_perf_stays(self):
        folder = self.dir / "a b/opt/bin"
        folder.mkdir(parents=True)
        (folder / "perf").write_text("perf")
        os.link(folder / "perf", folder / "trace")
        self.assertIn("bin/weft", self.make("install"))
        self.assertEqual(self.make("uninstall"), {"bin/perf", "bin/trace"})
        self.assertEqual((folder / "trace").read_text(), "perf")


class Completion(Case):
    def complete(self, line):
        """As bash calls it: with the program, and the word after its last colon."""
        script = (f'. {ROOT}/packaging/weft.bash; COMP_LINE=$1; COMP_POINT=${{#1}}; '
                  '_weft "${1%% *}" "${1##*[ :]}"; echo "${COMPREPLY[@]}"')
        return self.command("bash", "-c", script, "bash", f"{BUILD}/{line}").stdout.split()

    def test_commands_options_values_and_syscalls(self):
        for line, expected in (("weft re", ["record", "report"]), ("trace --max-e", ["--max-events"]),
                               ("weft trace --format ", ["perf", "strace", "json", "short"]),
                               ("trace -e read,statx", ["read,statx"]), ("trace -o ", [])):
            self.assertEqual(self.complete(line), expected, line)

    @needs_root
    def test_tracepoints(self):
        self.assertEqual(self.complete("trace -e sched:sched_swit"), ["sched_switch"])
