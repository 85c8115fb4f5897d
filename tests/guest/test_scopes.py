"""Cgroups and containers, on a whole machine."""

import json
import pathlib
import re
import tempfile

import support
from support import TRACE, program
from support.recipes import recipes

CHORES = program("chores_anyabi")
CONTAINER = "3f4e5d6c7b8a" + "0" * 52
SERVICE = "system.slice/nginx.service"
BOX = f"system.slice/docker-{CONTAINER}.scope"


class Cgroups(support.Case):
    def setUp(self):
        super().setUp()
        mounts = re.findall(r"^\S+ (\S+) cgroup2 ", pathlib.Path("/proc/mounts").read_text(), re.M)
        self.cgroups = pathlib.Path(mounts[0] if mounts else tempfile.mkdtemp(dir="/dev/shm"))
        if not mounts:
            self.command("mount", "-t", "cgroup2", "none", self.cgroups)
        # As systemd does. Until some controller is enabled, perf events see no cgroup but the root.
        (self.cgroups / "cgroup.subtree_control").write_text("+pids")
        for name in SERVICE, SERVICE + "2", BOX:
            (self.cgroups / name).mkdir(parents=True, exist_ok=True)

    def inside(self, cgroup, command):
        return f"(echo 0 >{self.cgroups / cgroup}/cgroup.procs; {command})"

    def script(self):
        return "; ".join([f"mkdir -p {self.cgroups / SERVICE}/later",
                          self.inside(SERVICE + "/later", f"{CHORES} count 1 nested"),
                          self.inside(SERVICE + "2", f"{CHORES} count 2 namesake"),
                          self.inside(BOX, f"{CHORES} count 3 boxed")])

    def test_live_and_on_a_recording(self):
        command = ["sh", "-c", self.script()]
        self.command(TRACE, "record", "-e", "getppid", "-o", "all.data", *command)
        for source in ["--backend", "perf", *command], ["-i", "all.data"]:
            with self.subTest(source=source[:2]):
                found = self.trace_json("-e", "getppid", "-G", SERVICE, *source)
                self.assertEqual([(each["comm"], each["cgroup"]) for each in found],
                                 [("nested", f"/{SERVICE}/later")] * 2)
        found = self.trace_json("-e", "getppid", "--container", CONTAINER[:5], "-i", "all.data")
        self.assertEqual([(each["comm"], each["container"]) for each in found],
                         [("boxed", CONTAINER)] * 6)

    def test_the_recipes(self):
        *scopes, profile = recipes(on_cgroups=True)
        for words, name in zip(scopes, ["nested", "boxed"], strict=True):
            found = self.trace_json(*words, "sh", "-c", self.script())
            self.assertEqual({each["comm"] for each in found if each.get("name") == "getppid"},
                             {name})
        self.name_container("web")
        self.command(TRACE, *profile, "sh", "-c", self.script())
        self.assertIn("getppid", json.loads((self.dir / "p.json").read_text())["syscalls"][0]["names"])

    def name_container(self, name):
        config = pathlib.Path(f"/var/lib/docker/containers/{CONTAINER}/config.v2.json")
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(f'{{"ID": "{CONTAINER}", "Name": "/{name}", "Size": 18446744073709551615}}')

    def test_a_container_by_the_name_that_docker_keeps(self):
        self.name_container("cafe")
        found = self.trace_json("-e", "getppid", "--container", "Cafe", "sh", "-c", self.script())
        self.assertEqual([each["comm"] for each in found], ["boxed"] * 6)
        self.assertIn("did you mean 'cafe'", self.command(TRACE, "--container", "caft", "true", status=125).stderr)

    def test_totals_by_container(self):
        found = self.trace_json("-e", "getppid", "--by", "container", "sh", "-c", self.script())
        self.assertEqual([each["calls"] for each in found if each.get("container") == CONTAINER], [6])

    def test_a_summary_by_cgroup(self):
        found = self.trace_json("-e", "fchdir,getppid", "--summary-mode", "cgroup",
                                "sh", "-c", self.script())
        self.assertLessEqual({(f"/{SERVICE}2", None, 4), (f"/{BOX}", CONTAINER, 6)},
                             {(each["cgroup"], each.get("container"), each["calls"])
                              for each in found})

    def test_unclear_names_are_refused(self):
        twin = self.cgroups / f"libpod-3f4e{'1' * 60}.scope"
        twin.mkdir()
        self.addCleanup(twin.rmdir)
        self.assertIn("give more of the id",
                      self.command(TRACE, "--container", "3f4e", "true", status=125).stderr)
        self.assertIn(f"did you mean '{SERVICE}'",
                      self.command(TRACE, "-G", "nginx.service", "true", status=125).stderr)
