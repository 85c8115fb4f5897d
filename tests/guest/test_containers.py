"""Real runc and podman: profiles, names, and the image beside another container."""

import json
import os
import re
import shlex
import shutil
import subprocess

import support
from support import BUILD, ROOT, TRACE, thorough

WORK = "trap 'echo caught' USR1; kill -USR1 $$; cat /note; sleep 0.1; exit 7"
PODMAN = ["podman", "--cgroup-manager=cgroupfs", "--events-backend=none", "--runtime=runc",
          "--storage-driver=vfs"]
ALONE = ["--network=none", "--ulimit=host"]


def recipe(start):
    [line] = re.findall(rf"(?m)^{start}.*", (ROOT / "docs/containers.md").read_text().replace("\\\n", ""))
    return shlex.split(line, comments=True)


@thorough
class Containers(support.Case):
    def setUp(self):
        super().setUp()
        self.root = self.dir / "rootfs"
        (self.root / "bin").mkdir(parents=True)
        shutil.copy("/bin/busybox", self.root / "bin")
        for name in "sh", "cat", "sleep", "mkdir":
            (self.root / "bin" / name).symlink_to("busybox")
        (self.root / "note").write_text("a note\n")
        (self.root / "tmp").mkdir()

    def configure(self, script, profile=None, no_new_privileges=True):
        (self.dir / "config.json").unlink(missing_ok=True)
        self.command("runc", "spec")
        config = json.loads((self.dir / "config.json").read_text())
        config["process"].update(terminal=False, args=["sh", "-c", script], noNewPrivileges=no_new_privileges)
        config["root"]["readonly"] = False
        config["linux"].update({"seccomp": profile} if profile else {})
        (self.dir / "config.json").write_text(json.dumps(config))

    def test_the_same_run_succeeds_in_runc_under_its_profile(self):
        self.configure(WORK)
        self.command("runc", "create", "web", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.command(TRACE, "--seccomp-profile", "p.json", "--container", "web", "sh", "-c",
                     "runc start web; until runc state web | grep -q stopped; do sleep 0.1; done")
        self.command("runc", "delete", "web")
        profile = json.loads((self.dir / "p.json").read_text())
        self.assertLessEqual({"exit_group", "rt_sigreturn", "kill"}, set(profile["syscalls"][0]["names"]))
        for no_new_privileges in True, False:
            self.configure(WORK, profile, no_new_privileges)
            self.assertEqual(self.command("runc", "run", "web", status=7).stdout, "caught\na note\n")
        self.configure("mkdir /tmp/new", profile)
        self.assertIn("Operation not permitted", self.command("runc", "run", "web", status=1).stderr)

    def test_podman_by_name_and_from_the_image(self):
        os.makedirs("/var/lib/containers", exist_ok=True)
        self.command("mount", "-t", "tmpfs", "none", "/var/lib/containers")
        self.addCleanup(self.command, "umount", "-l", "/var/lib/containers")
        self.addCleanup(self.command, *PODMAN, "rm", "-af", "-t0")
        self.command(*PODMAN, "create", *ALONE, "--name=web", "--rootfs", self.root, "sh", "-c", WORK)
        self.command(*PODMAN, "init", "web")
        words = recipe("trace --seccomp-profile")
        self.command(TRACE, *words[1:words.index("podman")], *PODMAN, *words[words.index("podman") + 1:], status=7)
        done = self.command(*PODMAN, "run", "--rm", *ALONE, "--security-opt", f"seccomp={self.dir}/p.json",
                            "--rootfs", self.root, "sh", "-c", WORK, status=7)
        self.assertEqual(done.stdout, "caught\na note\n")

        self.command(*PODMAN, "rm", "web")
        self.command(*PODMAN, "run", "-d", *ALONE, "--name=web", "--rootfs", self.root,
                     "sh", "-c", "while :; do cat /note; sleep 1; done")
        self.command(*PODMAN, "load", "-i", BUILD / "static/weft-image.tar")
        done = self.command(*PODMAN, "run", *ALONE, *recipe("podman run --rm --privileged")[2:],
                            "-P", "/note", "--max-events", "1", "-q")
        self.assertRegex(done.stderr, r"cat/\d+ openat\(dfd: CWD, filename: /note, flags: RDONLY\) = 3")
