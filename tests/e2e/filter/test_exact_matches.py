"""A filter keeps what the kernel looked at, whatever is shown, or says that it cannot tell."""

import os
import pathlib
import resource
import shutil
import unittest

import support
from support import needs_root, program

USER = program("file_users_anyabi")
BACKENDS = ["bpf", "ptrace"] if os.geteuid() == 0 else ["ptrace"]
FILE_SYSTEMS = pathlib.Path("/proc/filesystems").read_text().split()
OWN_MOUNTS = ["unshare", "-m"]


class Matching(support.Case):
    def setUp(self):
        super().setUp()
        (self.dir / "wanted").write_text("words")

    def calls(self, *words, **options):
        return [each for each in self.trace_json(*words, **options) if each["type"] == "syscall"]

    def check(self, outline, expected, selection, filters, *command, record=(), before=":"):
        """On each backend, live and on a recording, and without a word of doubt."""
        for backend in BACKENDS:
            for replay in False, True:
                with self.subTest(backend=backend, replay=replay, filters=filters):
                    source = ["--backend", backend, "-e", selection]
                    self.command("sh", "-c", before)
                    if replay:
                        self.weft("record", "-o", "recording", *source, *record, *command)
                        found = self.calls("-i", "recording", *filters)
                    else:
                        found = self.calls(*source, *filters, *command)
                    self.assertEqual([outline(call) for call in found], expected)
                    self.assertNotIn("judge", self.done.stderr)


def name_and_result(call):
    return call["name"].removesuffix("_time64"), call["ret"]


def written(call):
    return call["args"]["buf"].strip()


class Lists(Matching):
    CALLS = "poll,pselect6*,sendmsg,sendmmsg"
    KEPT = [("pselect6", 51), ("poll", 100), ("sendmmsg", 50), ("sendmsg", 1)]

    def test_the_file_is_the_last_of_a_list_whatever_is_shown(self):
        for shown in [], ["--string-limit", "1"], ["--no-deref"]:
            self.check(name_and_result, self.KEPT, self.CALLS, ["-P", "wanted", *shown], USER, "lists",
                       record=["-P", "wanted"])

    def test_a_descriptor_by_its_number(self):
        for backend in BACKENDS:
            self.weft("strace", "--backend", backend, "-o", "log", "-s", "1", "-qq", "-e", "poll,pselect6,sendmsg,sendmmsg",
                      "--trace-fds=900", USER, "lists")
            self.assertEqual([line.split("(")[0] for line in (self.dir / "log").read_text().splitlines()],
                             [name for name, _ in self.KEPT])

    def test_thousands_of_descriptors(self):
        count = min(4000, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        self.check(name_and_result, [("poll", count)], "poll", ["-P", "wanted"], USER, "poll", count,
                   record=["-P", "wanted"])

    def test_a_recording_that_holds_too_little_says_so(self):
        self.weft("record", "-o", "recording", "-e", "poll", USER, "poll", 100)
        self.assertEqual(self.calls("-i", "recording", "-P", "wanted"), [])
        self.assertIn("-P left out 2 calls that it could not judge", self.done.stderr)

    @needs_root
    def test_the_perf_backend_says_that_it_reads_no_lists(self):
        self.assertEqual(self.calls("--backend", "perf", "-e", "poll", "-P", "wanted", USER, "poll", 3), [])
        self.assertIn("-P left out 2 calls that it could not judge", self.done.stderr)

    def test_a_descriptor_that_the_kernel_ignores(self):
        def outline(call):
            args = call["args"]
            return call["name"], args.get("len") or args.get("newname") or args.get("pathname") or args["filename"]

        self.check(outline, [("mmap", 2), ("mkdirat", "below"), ("renameat", "b"), ("openat2", "/wanted")],
                   "mmap,mkdirat,renameat,openat2,symlinkat", ["-P", "wanted"], USER, "ignored")


class Names(Matching):
    def test_a_socket_address_from_any_directory(self):
        self.check(name_and_result, [("bind", 0), ("sendto", 0), ("sendmsg", 0), ("connect", 0)],
                   "bind,connect,sendto,sendmsg", ["-P", "socket"], USER, "sockets")

    @unittest.skipUnless(program("file_users_anyabi", 32).exists(), "needs 32-bit programs")
    def test_a_socket_address_behind_socketcall(self):
        self.check(lambda call: call["ret"], [0] * 4, "bind,connect,sendto,sendmsg", ["-P", "socket"],
                   program("file_users_anyabi", 32), "sockets")

    def test_only_strace_takes_a_relative_path_as_typed(self):
        command = ["sh", "-c", "cd /; exec rmdir wanted 2>&-"]
        for backend in BACKENDS:
            words = ["--backend", backend, "-e", "/^(rmdir|unlinkat)$", "-P", "wanted", *command]
            self.weft("strace", "-qq", "-o", "log", *words, status=1)
            self.assertRegex((self.dir / "log").read_text(), r'^\w+\(.*"wanted".*ENOENT.*\n$')
            self.assertEqual(self.calls(*words, status=1), [])

    def test_below_a_folder_at_any_depth(self):
        self.addCleanup(self.command, "rm", "-rf", "top")
        self.command("mkdir", "-p", "top/one", "top/two")
        levels, length = 40, 250
        command = [USER, "deep", levels, length]
        self.check(lambda call: call["args"]["filename"], ["leaf"], "openat", ["-P", "top/one/"], *command)
        for backend in BACKENDS:
            found = self.calls("--backend", backend, "-e", "openat,write", "-P", "top/one/", *command)
            self.assertEqual([call["args"].get("buf") for call in found], [None, "one"])
            found = self.calls("--backend", backend, "-e", "write", "-P", "top/one/", *command)
            # /proc gives no name for such a file, and no way to its folder.
            self.assertEqual([written(call) for call in found], ["one"] * (backend == "bpf"))
            self.assertEqual("left out 2 calls" in self.done.stderr, backend == "ptrace")
        leaf = "/".join(["top/two", *["d" * length] * levels, "leaf"])
        self.check(lambda call: call["name"], ["openat", "write"], "openat,write", ["-P", leaf], *command)

    @needs_root
    def test_below_thousands_of_folders(self):
        self.addCleanup(self.command, "rm", "-rf", "top")
        self.command("mkdir", "-p", "top/one", "top/two")
        found = self.calls("--backend", "bpf", "-e", "write", "-P", "top/one/", USER, "deep", 4200, 1)
        self.assertEqual([written(call) for call in found], ["one"])

    @needs_root
    @unittest.skipUnless(os.path.exists("/dev/fuse") and "fuse" in FILE_SYSTEMS, "needs FUSE")
    def test_names_of_more_than_255_bytes(self):
        (self.dir / "mount").mkdir()
        paths = [f"{self.dir}/mount/{'d' * length}/{'f' * length}" for length in (255, 256, 257, 300, 512, 1000)]
        for backend in BACKENDS:
            found = self.calls("--backend", backend, "-e", "read", "-P", "mount/", "cat", *paths,
                               under=[*OWN_MOUNTS, program("long_names"), "mount"])
            self.assertEqual([call["args"]["fd"]["name"] for call in found], paths)


class Identity(Matching):
    def check_writes(self, expected, script, path="wanted", before=":"):
        self.check(written, expected, "write", ["-P", path], "sh", "-c", script, before=before)

    def test_a_hard_link(self):
        self.check_writes(["link"], "echo link >link; echo other >other", before="ln -f wanted link")

    @needs_root
    def test_a_bind_mount_in_another_namespace(self):
        script = "mount --bind . inside; cd inside; echo mounted >wanted; echo other >other; rmdir wanted 2>&-; :"
        (self.dir / "inside").mkdir()
        self.check(lambda call: call["args"].get("buf", "rmdir"), ["mounted\n", "rmdir"], "/^(write|rmdir|unlinkat)$",
                   ["-P", "wanted", "--filter", "fd != 2 || !(count > 0)"], *OWN_MOUNTS, "sh", "-c", script)

    def test_a_file_that_is_made_and_then_renamed(self):
        self.check_writes(["first", "second"], "exec >new; echo first; mv new old; echo second", "new")

    def test_not_the_next_file_that_gets_its_inode(self):
        self.check_writes([], "rm wanted; echo other >other; rm other", before="echo >wanted; sleep 0.02")

    def writes_under(self, mounts, path, script):
        for backend in BACKENDS:
            under = [*OWN_MOUNTS, "sh", "-ec", f'{mounts}; exec "$@"', "sh"]
            yield [written(call) for call in
                   self.calls("--backend", backend, "-e", "write", "-P", path, "sh", "-c", script, under=under)]

    @needs_root
    @unittest.skipUnless("btrfs" in FILE_SYSTEMS and shutil.which("mkfs.btrfs") and os.path.exists("/dev/loop-control"),
                         "needs btrfs and a loop device")
    def test_btrfs_where_a_snapshot_has_the_same_inode(self):
        mounts = """truncate -s 128M image; mkfs.btrfs -qf image; mkdir -p disk; mount -o loop image disk
                    cd disk; btrfs -q subvolume create one; touch one/file; ln one/file one/link
                    btrfs -q subvolume snapshot one two"""
        for found in self.writes_under(mounts, "one/file", "echo link >one/link; echo snapshot >two/file"):
            self.assertEqual(found, ["link"])

    @needs_root
    @unittest.skipUnless("overlay" in FILE_SYSTEMS, "needs overlayfs")
    def test_an_overlay_of_two_file_systems(self):
        mounts = """mkdir -p low high merged; mount -t tmpfs low low; mount -t tmpfs high high
                    mkdir high/files high/work; touch high/files/file; ln high/files/file high/files/link
                    for i in 1 2 3 4 5 6; do touch low/$i; done
                    mount -t overlay -o lowerdir=low,upperdir=high/files,workdir=high/work,xino=off none merged"""
        script = "echo link >merged/link; for i in 1 2 3 4 5 6; do echo lower 1<merged/$i; done 2>&-; :"
        for found in self.writes_under(mounts, "merged/file", script):
            self.assertEqual(found, ["link"])


class Texts(Matching):
    def test_the_end_of_a_long_buffer_whatever_is_shown(self):
        (self.dir / "long").write_text("x" * 20000 + "needle")
        for shown in [], ["--string-limit", "1"], ["--no-deref"]:
            for text, kept in ("buf ~ '*needle'", [20006]), ("buf ~ '*x'", []), (f"buf == '{'x' * 32}'", []):
                if not shown or kept:
                    self.check(lambda call: call["ret"], kept, "write", ["--filter", text, *shown],
                               "dd", "if=long", "of=copy", "bs=32k", "status=none", record=["--string-limit", "30000"])

    def test_the_end_of_a_long_array(self):
        self.check(lambda call: call["name"], ["execve"], "execve", ["--filter", "argv ~ '* 499 end'"],
                   "true", *range(500), "end", record=["--string-limit", "1000"])

    def test_a_recording_that_holds_too_little_says_so_if_it_matters(self):
        self.weft("record", "-o", "recording", "-e", "write", "sh", "-c", f"echo {'x' * 99}y")
        for text, kept, is_unsure in [("buf ~ 'xx*'", 1, False), ("buf ~ 'y*'", 0, False),
                                      (f"buf == '{'x' * 32}'", 0, False), ("buf ~ '*x'", 0, True),
                                      ("buf ~ '*y*'", 0, True), (f"buf == '{'x' * 33}'", 0, True)]:
            with self.subTest(text):
                self.assertEqual(len(self.calls("-i", "recording", "--filter", text)), kept)
                self.assertEqual("may have misjudged 1 call" in self.done.stderr, is_unsure)
