"""--why=deep, against origins that were read from the source of Linux 6.12 and 7.3."""

import json
import os
import pathlib
import re
import signal
import subprocess
import unittest

from support import PATIENCE, ROOT, TRACE, Case, program

KERNEL = ".".join(os.uname().release.split(".")[:2])
HAS_MULTI = KERNEL != "6.1"

# The function whose source makes the errno, then its callers. The first that the kernel has as a
# function of its own is the right answer.
ORIGINS = {
    "open a missing file": "step_into step_into_slowpath open_last_lookups path_openat",
    "open a loop of links": "reserve_stack pick_link step_into_slowpath step_into",
    "open a folder to write": "may_open",
    "remove a full folder": "shmem_rmdir",
    "get a missing attribute": "simple_xattr_get",
    "seek in a pipe": "vfs_llseek ksys_lseek",
    "lock a locked file": "flock_lock_inode",
    "poll a descriptor twice": "do_epoll_ctl_file do_epoll_ctl",
    "write to a closed pipe": "anon_pipe_write pipe_write",
    "fill a file system": "shmem_fallocate",
    "unmount a busy one": "do_umount path_umount",
    "mount an unknown type": "do_new_mount path_mount",
    "mount with a bad option": "shmem_parse_one",
    "link across mounts": "filename_linkat do_linkat",
    "change a read-only one": "mnt_get_write_access __mnt_want_write mnt_want_write",
    "bind a used port": "inet_csk_get_port",
    "bind a foreign address": "__inet_bind",
    "connect to a closed port": "__inet_stream_connect",
    "connect with no route": "ip_route_output_key_hash_rcu",
    "send to nobody": "udp_sendmsg",
    "make a mismatched socket": "inet_create",
    "set an unknown congestion control": "tcp_set_congestion_control",
    "ask for a missing interface": "dev_ifsioc_locked dev_ioctl",
    "map a read-only file to write": "do_mmap",
    "protect a hole": "do_mprotect_pkey",
    "seal a sealed file": "memfd_add_seals memfd_fcntl",
    "wait on a changed futex": "futex_wait_setup",
    "catch SIGKILL": "do_sigaction",
    "wait for no signal": "do_sigtimedwait",
    "wait for no child": "__do_wait do_wait",
    "execute a file of no format": "search_binary_handler exec_binprm bprm_execve"
                                   if KERNEL == "7.3" else "load_elf_binary",
    "ask a pseudo-terminal for its session": "tiocgsid tty_jobctrl_ioctl",
    "make an empty segment": "newseg",
    "take from an empty queue": "do_msgrcv",
    "lower a semaphore at zero": "perform_atomic_semop",
    "send too long a message": "do_mq_timedsend",
    "open a private file": "acl_permission_check generic_permission",
    "give a file away": "setattr_prepare",
    "signal another user's process": "check_kill_permission",
    "pass the limit of descriptors": "alloc_fd",
}
DECOYS = {
    "log on the way": "vfs_parse_fs_param",
    "handle other errors first": ORIGINS["open a missing file"],
    "fetch an error from an interrupt": "udp_recvmsg",
    "fail twice: first": "newseg",
    "fail twice: second": "ksys_shmctl __x64_sys_shmctl",
}
# What weft says instead.
MISSES = {
    # vfs_llseek is a function of its own, and also inlined here.
    "seek in a pipe": "ksys_lseek",
}
if KERNEL == "6.12":
    # Several formats refuse the file, and weft cannot tell whose ENOEXEC is passed on.
    MISSES["execute a file of no format"] = "bprm_execve"
# The only notes that leave a doubt, and what else they name.
DOUBTS = {"execute a file of no format": {"load_script", "load_elf_binary"}}


def origin_of(call):
    notes = [note for note in call.get("why", []) if note["kind"] in ("origin", "no_origin")]
    return notes[0] if notes else None


def first_function(names, functions):
    return next(name for name in names.split() if name in functions)


def probes_in_kernel():
    return (pathlib.Path("/sys/kernel/tracing/enabled_functions").read_text() +
            pathlib.Path("/sys/kernel/debug/kprobes/list").read_text())


class Origins(Case):
    """Attaching is slow under emulation, so one recording serves many checks."""

    def record(self, *words):
        """Each failure's name, with its call."""
        self.recorded = self.command(TRACE, "record", "--why=deep", *words, program("origins"))
        self.assertEqual(probes_in_kernel(), "")
        self.assertRegex(self.recorded.stderr, r"watches \d+ kernel functions, which slows every")
        calls = [call for call in self.trace_json("-i", "perf.data", "--why")
                 if call["type"] == "syscall"]
        failures = [call for call, after in zip(calls, calls[1:])
                    if after["name"] == "write" and after["args"]["fd"]["fd"] == 1]
        return list(zip(self.recorded.stdout.splitlines(), failures, strict=True))

    def right_answers(self):
        functions = set(re.findall(r" [tT] (?!__pfx)(\w+)", pathlib.Path("/proc/kallsyms").read_text()))
        return {name: first_function(names, functions)
                for name, names in {**ORIGINS, **DECOYS}.items()}

    def check_formats(self):
        sentence = r"from __inet_bind, through (inet_bind_sk, )?inet_bind and __sys_bind"
        self.assertRegex("\n".join(self.trace("-i", "perf.data", "--why", "-e", "bind")),
                         r"= -1 EADDRNOTAVAIL .*\n( +why: .*\n)* +why: " + sentence)
        self.command(TRACE, "-i", "perf.data", "--why", "-e", "bind", "--timeline", "t.json")
        self.assertRegex(json.dumps(json.loads((self.dir / "t.json").read_text())), sentence)

    @unittest.skipUnless(HAS_MULTI, "needs kprobe_multi")
    def test_forty_failures(self):
        notes = [(name, origin_of(call)) for name, call in self.record()]
        self.assertEqual(len(ORIGINS), 40)
        self.assertEqual([name for name, note in notes if not note], [], self.recorded.stderr)
        self.assertEqual({(name, note.get("function")) for name, note in notes},
                         set({**self.right_answers(), **MISSES}.items()))
        self.assertEqual({name: set(note["earlier"].split()) for name, note in notes
                          if "earlier" in note}, DOUBTS)
        self.assertEqual([name for name, note in notes if "watched" in note], [])
        self.assertNotIn("missed", self.recorded.stderr)
        self.check_formats()

    @unittest.skipIf(HAS_MULTI, "is for kernels without kprobe_multi")
    def test_short_lists(self):
        failures, right = self.record(), self.right_answers()
        listed = re.search(r"only for (.*), which -e", self.recorded.stderr)[1].split(", ")
        self.assertLessEqual({"openat", "connect", "bind", "execve"}, set(listed))
        right["execute a file of no format"] = "bprm_execve"
        for name, call in failures:
            note = origin_of(call)
            self.assertEqual(note and (note["function"], note["watched"]),
                             (right[name], "some") if call["name"] in listed else None, name)
        self.check_formats()

    @unittest.skipIf(HAS_MULTI, "takes too long to attach a second time")
    def test_recipe(self):
        [words] = re.findall(r"^trace (--why=deep .*) \./app", (ROOT / "docs/recipes.md").read_text(), re.M)
        self.assertRegex("\n".join(self.trace(*words.split(), program("origins"))),
                         r"= -1 EINVAL .*\n( +why: .*\n)* +why: from shmem_parse_one, through vfs_parse")

    @unittest.skipIf(HAS_MULTI, "kprobe_multi attaches in one step")
    def test_interrupt_while_attaching(self):
        tracer = self.start(TRACE, "--why=deep", "-o", "out", stderr=subprocess.PIPE)
        self.assertIn("--why=deep watches", tracer.stderr.readline())
        tracer.send_signal(signal.SIGINT)
        self.assertEqual(tracer.wait(PATIENCE), 0)
        self.assertEqual(probes_in_kernel(), "")
