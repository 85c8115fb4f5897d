"""--why names the cause of each kind of failure, and names none that it did not see."""

import json
import os
import shutil
import socket
import struct
import time
import unittest
import urllib.error
import urllib.request

import jsonschema

from support import CACHE, ROOT, TRACE, needs_root, users, wait_until
from support.causes import (ABORTED, BAD_ROUTE, MOUNT_FAILURES, MOUNT_MESSAGES, NO_SOCKET,
                            SOCKET_FAILURES, CauseCase)

NGINX = shutil.which("nginx", path=f"{CACHE}/nginx/usr/sbin:/usr/sbin")


def set_acl(path, *entries):
    """Each entry is a tag, its permissions and an id, in the kernel's order."""
    os.setxattr(path, "system.posix_acl_access",
                struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries))


@needs_root
class Paths(CauseCase):
    def setUp(self):
        super().setUp()
        self.command("sh", "-ec", """umask 022
            mkdir -p closed/sub open team acl root/etc; touch closed/sub/a open/file team/a
            chmod 700 closed; chmod 750 team; chgrp 4242 team; chmod 600 team/a
            ln -s closed/sub into; ln -s nowhere/x dangling; ln -s loop loop; ln -s /etc/gone root/link""")

    def check(self, code, *expected):
        for backend in "bpf", "ptrace":
            with self.subTest(backend):
                self.assertEqual(self.causes(code, "--backend", backend), list(expected))

    def test_the_component_that_refuses(self):
        closed = "EACCES: uid 33 may not search ./closed (0700 root:root)"
        in_open = "EACCES: uid 33 may not write in ./open (0755 root:root)"
        self.check("""
            folder = os.open("open", os.O_RDONLY)
            become(33)
            fail(os.stat, os.getcwd() + "/closed/sub/a")
            fail(os.open, "../closed/sub/a", 0, dir_fd=folder)
            fail(os.stat, "into/a")
            fail(os.chdir, "closed")
            fail(socket.socket(socket.AF_UNIX).connect, "closed/socket")
            fail(os.open, "open/file", os.O_RDWR)
            fail(os.truncate, "open/file", 0)
            os.access("open/file", os.R_OK | os.X_OK)
            fail(os.open, "open/new", os.O_CREAT | os.O_WRONLY)
            fail(os.mkdir, "open/new")
            fail(os.unlink, "open/file")
            fail(os.symlink, "closed/x", "open/new")
            fail(socket.socket(socket.AF_UNIX).bind, "open/new")
            fail(os.rename, "open/file", "closed/sub/b")""",
                   closed, closed, closed + ", reached by the link ./into", closed, closed,
                   *["EACCES: uid 33 may not write ./open/file (0644 root:root)"] * 2,
                   "EACCES: uid 33 may not execute ./open/file (0644 root:root)",
                   *[in_open] * 5, closed)

    def test_groups_acls_and_capabilities(self):
        set_acl(self.dir / "acl", (1, 7, -1), (2, 0, 33), (4, 5, -1), (16, 5, -1), (32, 5, -1))
        set_acl(self.dir / "closed", (1, 7, -1), (4, 0, -1), (8, 1, 4242), (16, 1, -1), (32, 0, -1))
        self.check("""
            os.setgroups([7, 4242]); os.setegid(33); os.seteuid(33)
            fail(os.open, "team/a", 0)
            fail(os.stat, "acl/x")
            fail(os.open, "closed/sub/a", os.O_WRONLY)
            os.access("team/a", os.X_OK)
            os.seteuid(0); os.setgroups([]); os.seteuid(33)
            fail(os.open, "team/a", 0)
            header, sets = struct.pack("II", 0x20080522, 0), struct.pack("6I", 4, 4, 0, 0, 0, 0)
            assert libc.capset(header, sets) == 0  # CAP_DAC_READ_SEARCH
            fail(os.open, "team/a", os.O_RDWR)""",
                   "EACCES: uid 33 may not read ./team/a (0600 root:root)",
                   "EACCES: uid 33 may not search ./acl (0755 root:root), by the ACL entry user:33:---",
                   "EACCES: uid 33 may not write ./closed/sub/a (0644 root:root)",
                   "EACCES: uid 0 may not execute ./team/a (0600 root:root)",
                   "EACCES: uid 33 may not search ./team (0750 root:4242)",
                   "EACCES: uid 33 may not write ./team/a (0600 root:root)")

    def test_what_is_missing_or_in_the_way(self):
        self.check("""
            fail(os.stat, "open/no/such/file")
            fail(os.stat, "dangling")
            fail(os.rename, "open/file", "open/no/b")
            fail(os.link, "dangling", "no/b")
            fail(os.mkdir, "open/no/b")
            mount("target", source=b"nothing")
            fail(os.stat, "open/file/x")
            fail(os.stat, "open/file/")
            fail(os.rmdir, "open/file")
            fail(os.stat, "loop")
            fail(os.open, "into", os.O_NOFOLLOW)
            fail(os.stat, "/proc/self/nothing")
            os.mkdir("gone"); os.chdir("gone"); os.rmdir("../gone")
            fail(os.mkdir, "x")""",
                   "ENOENT: ./open/no does not exist",
                   "ENOENT: ./nowhere does not exist, reached by the link ./dangling",
                   "ENOENT: ./open/no does not exist", "ENOENT: ./no does not exist",
                   "ENOENT: ./open/no does not exist", "ENOENT: ./target does not exist",
                   *["ENOTDIR: ./open/file (0644 root:root) is not a directory"] * 3,
                   "ELOOP: the links go on after 40 of them, with ./loop -> loop",
                   "ELOOP: ./into (0777 root:root) is a symbolic link, which the call does not follow",
                   "ENOENT: ", "ENOENT: the directory ./gone has been deleted")

    def test_the_root_is_the_tasks_own(self):
        self.check("""
            os.chroot("root"); os.chdir("/etc")
            fail(os.stat, "/../../etc/passwd")
            fail(os.stat, "../link")
            become(33)
            fail(os.mkdir, "x")""",
                   "ENOENT: /etc/passwd does not exist",
                   "ENOENT: /etc/gone does not exist, reached by the link /link",
                   "EACCES: uid 33 may not write in /etc (0755 0:0)")

    def test_mounts_of_another_namespace(self):
        self.check("""
            assert libc.unshare(0x20000) == 0; assert mount("/", 0x44000) == 0
            mount("acl", 1); mount("open", 4 | 8)
            os.mknod("open/null", 0o20666, os.makedev(1, 3)); os.mknod("open/tool", 0o100755)
            fail(os.mkdir, "acl/x")
            fail(os.chmod, "acl", 0o777)
            fail(os.open, "open/null", 0)
            fail(os.execv, "open/tool", ["tool"])
            fail(os.stat, "open/file")""",
                   *["EROFS: ./acl is on the read-only mount ./acl (tmpfs)"] * 2,
                   "EACCES: ./open/null is on the nodev mount ./open (tmpfs)",
                   "EACCES: ./open/tool is on the noexec mount ./open (tmpfs)",
                   "ENOENT: ./open/file does not exist")

    def test_interpreters(self):
        program = bytearray(open("/bin/true", "rb").read())
        start = program.index(b"/lib")
        program[start:program.index(0, start) + 1] = b"/no/ld.so".ljust(program.index(0, start) + 1 - start, b"\0")
        for name, content in ("elf", program), ("dos", b"#! /usr/bin/env\r\n"), ("nested", b"#!./elf -x\n"):
            (self.dir / name).write_bytes(content)
            (self.dir / name).chmod(0o755)
        elf = "the ELF program ./elf needs the interpreter /no/ld.so | /no does not exist"
        self.check("""
            for name in "elf", "dos", "nested", "open":
                fail(os.execv, name, [name])""",
                   "ENOENT: " + elf,
                   "ENOENT: the script ./dos needs the interpreter /usr/bin/env\\r | /usr/bin/env\\r does not exist",
                   "ENOENT: the script ./nested needs the interpreter ./elf | " + elf,
                   "EACCES: ./open (0755 root:root) is not a regular file")

    def test_a_process_that_is_gone(self):
        """It stops weft, and its parent lets weft go on only once it has ended."""
        time.sleep(0.02)  # a file's times are this coarse
        lines = self.trace("--why", "--errno", "EACCES", "sh", "-c", """kill -STOP $PPID; cd team
            setpriv --reuid 33 --regid 33 --groups 4242 cat a; kill -CONT $PPID""")
        self.assertIn(f"why: uid 33 may not read {self.dir}/team/a (0600 root:root)",
                      [line.strip() for line in lines])

    def test_what_changed_or_ended_before_weft_looked(self):
        lines = "\n".join(self.trace("--why", "--failure", "sh", "-c", """kill -STOP $PPID
            cat late; sleep 0.02; touch late
            unshare -m sh -c 'mount -t tmpfs -o ro none open; mkdir open/a open/b'; kill -CONT $PPID"""))
        self.assertIn(f"{self.dir}/late does not exist; seen after the call, so it may have changed", lines)
        self.assertRegex(lines, "EROFS")
        self.assertNotRegex(lines, r"EROFS.*\n *why: [^b]")
        self.assertEqual(self.done.stderr.count("a namespace that has no task left"), 1)

    def test_an_ordinary_user(self):
        done = self.command(users.public_copy(TRACE), "--why", "--errno", "EACCES", "cat", "closed/sub/a",
                            status=1, **users.AS_ORDINARY_USER)
        self.assertIn(f"why: uid 65534 may not search {self.dir}/closed (0700 root:root)", done.stderr)


@needs_root
class Refusals(CauseCase):
    def test_capabilities(self):
        self.assertEqual(self.causes("""
            own_network(); os.mknod("file"); become(33)
            fail(socket.socket().bind, ("", 80))
            fail(os.chown, "file", 33, -1)
            fail(socket.socket, type=socket.SOCK_RAW, proto=1)
            assert libc.unshare(0x10000000) == 0
            fail(socket.sethostname, "name")"""),
                         ["EACCES: lacks CAP_NET_BIND_SERVICE", "EPERM: lacks CAP_CHOWN",
                          "EPERM: lacks CAP_NET_RAW",
                          f"EPERM: lacks CAP_SYS_ADMIN outside its user namespace, {self.notes[-1]['user_namespace']}"])

    def test_seccomp(self):
        for backend, note in (("bpf", "a seccomp filter refused it"),
                              ("perf", "a seccomp filter refused it"), ("ptrace", "")):
            self.assertEqual(self.causes("""
                refuse_by_seccomp(49 if ARM else 80, 1)
                fail(os.chdir, "/")
                fail(os.dup2, 99, 98)""", "--backend", backend), ["EPERM: " + note, "EBADF: "])
        self.assertIn("see 'weft doctor'", self.done.stderr)

    def test_landlock(self):
        if "not Landlock" in self.weft("doctor").stdout:
            self.skipTest("this kernel has no tracepoints for Landlock")
        code = "forbid_reading_by_landlock(); fail(os.open, '/etc/passwd', 0)"
        self.assertEqual(self.causes(code), ["EACCES: Landlock refused it, for /etc/passwd"])
        self.assertEqual(self.causes(code, "--backend", "ptrace"),
                         ["EACCES: the modes, ACLs and mounts along the path allow it"])

    def test_the_mount_log(self):
        self.assertEqual(self.causes(MOUNT_FAILURES), MOUNT_MESSAGES)

    def test_the_limit_of_descriptors(self):
        for backend in "bpf", "ptrace", "perf":
            with self.subTest(backend):
                self.assertEqual(self.causes("""
                    resource.setrlimit(resource.RLIMIT_NOFILE, (70, 70))
                    [os.dup2(0, fd) for fd in range(LOG + 1, 70)]
                    fail(os.pipe)""", "--backend", backend),
                                 ["EMFILE: RLIMIT_NOFILE is 70, with 70 in use"])
                self.assertEqual("may_have_changed" in self.notes[0], backend == "perf")

    def test_another_limit_is_not_taken_for_it(self):
        self.assertEqual(self.causes("""
            resource.setrlimit(resource.RLIMIT_NOFILE, (70, 70))
            assert libc.unshare(0x10000000) == 0
            fd = os.open("/proc/sys/user/max_inotify_instances", os.O_WRONLY); os.write(fd, b"0")
            libc.inotify_init()"""), ["EMFILE: not RLIMIT_NOFILE, which is 70, with 5 in use"])


@needs_root
class Sockets(CauseCase):
    def test_the_holder_of_an_address(self):
        with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix, \
                socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind(("127.0.0.1", 0))
            unix.bind(f"\0{self.dir}")
            socket.socket(socket.AF_UNIX).bind(str(self.dir / "stale"))
            (self.dir / "stale").chmod(0o700)
            ports = tcp.getsockname()[1], udp.getsockname()[1]
            holds = f"socket of {open('/proc/self/comm').read().strip()}/{os.getpid()} holds the address"
            for backend in "bpf", "ptrace":
                self.assertEqual(self.causes(f"""
                    fail(socket.socket().bind, ("127.0.0.1", {ports[0]}))
                    fail(socket.socket(socket.AF_INET6).bind, ("::ffff:127.0.0.1", {ports[0]}))
                    fail(socket.socket(type=socket.SOCK_DGRAM).bind, ("127.0.0.1", {ports[1]}))
                    fail(socket.socket(socket.AF_UNIX).bind, "\\0{self.dir}")
                    fail(socket.socket(socket.AF_UNIX).bind, "{self.dir}/stale")""", "--backend", backend),
                                 [*[f"EADDRINUSE: a listening {holds}, on port {ports[0]}"] * 2,
                                  f"EADDRINUSE: a bound {holds}, on port {ports[1]}",
                                  f"EADDRINUSE: a bound {holds}",
                                  "EADDRINUSE: ./stale (0700 root:root) exists already"])

    @unittest.skipIf(tuple(map(int, os.uname().release.split(".")[:2])) < (6, 8), "needs Linux 6.8")
    def test_a_holder_that_does_not_listen(self):
        with socket.socket() as holder:
            holder.bind(("127.0.0.1", 0))
            self.causes(f"fail(socket.socket().bind, {holder.getsockname()})")
        self.assertEqual((self.notes[0]["pid"], self.notes[0]["state"]), (os.getpid(), "bound"))

    def test_drops_and_resets(self):
        sees_resets = "not reset reasons" not in self.weft("doctor").stdout
        self.assertEqual(self.causes(SOCKET_FAILURES),
                         [NO_SOCKET] * 3 + [ABORTED if sees_resets else "ECONNRESET: "])
        self.assertEqual(self.causes(SOCKET_FAILURES, "--backend", "ptrace"),
                         ["ECONNREFUSED: "] * 3 + ["ECONNRESET: "])
        self.assertEqual(self.done.stderr.count("cannot see why a packet was dropped"), 1)

    def test_a_pending_error_is_a_failure(self):
        code = """
            own_network()
            s = socket.socket(); s.setblocking(False); s.connect_ex(("127.0.0.1", 9))
            select.select([], [s], [])
            s.getsockopt(1, socket.SO_TYPE), s.getsockopt(1, socket.SO_ERROR), s.getsockopt(1, socket.SO_ERROR)"""
        delivered = "0: fails with ECONNREFUSED, delivered by SO_ERROR"
        self.assertEqual(self.causes(code, "--errno", "EBADF,ECONNREFUSED"),
                         [delivered + " | this machine dropped its packet: NO_SOCKET"])
        self.assertEqual(self.causes(code, "--backend", "ptrace"), ["EINPROGRESS: ", delivered])
        self.assertEqual(self.causes(code, "--errno", "EBADF,ECONNRESET"), [])

    def test_a_netlink_error_is_a_failure(self):
        own = "\n    own_network()"
        said = " | the kernel said (netlink): Nexthop has invalid gateway"
        unreachable = "fails with ENETUNREACH, delivered by netlink"
        self.assertEqual(self.causes(own + BAD_ROUTE), [f"56: {unreachable}{said}"])
        self.assertEqual(self.causes(own + "; become(33)" + BAD_ROUTE),
                         ["56: fails with EPERM, delivered by netlink | lacks CAP_NET_ADMIN"])
        lines = self.trace("--why", "--errno", "ENETUNREACH", "-q", "--backend", "ptrace", "unshare", "-n",
                           "ip", "route", "add", "10.0.0.0/8", "via", "1.2.3.4", status=2)
        self.assertEqual(" | ".join(line.split("why: ")[1] for line in lines[1:3]), unreachable + said)


@needs_root
class Formats(CauseCase):
    COMMAND = ("sh", "-c", "true <'no\x1b[31m'; ip route add 10.0.0.0/8 via 1.2.3.4; sleep 0.1")

    def test_live_and_recorded(self):
        schema = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/json.schema.json").read_text()))
        note = f"why: {self.dir}/no\\33[31m does not exist"
        self.command(TRACE, "record", "--why", "unshare", "-n", *self.COMMAND)
        for source in ("unshare", "-n", *self.COMMAND), ("-i", "perf.data"):
            for name in "perf", "short", "strace":
                with self.subTest(source=source[0], format=name):
                    text = "\n".join(self.trace("--why", "--failure", "--format", name, *source))
                    self.assertIn(note, text)
                    self.assertIn("why: fails with ENETUNREACH", text)
                    self.assertNotIn("\x1b", text)
        calls = self.trace_json("--why", "--failure", "--timeline", "t.json", "-i", "perf.data")
        for call in calls:
            schema.validate(call)
        notes = [call["why"] for call in calls if "why" in call]
        self.assertIn(f"{self.dir}/no\x1b[31m", [why[0].get("path") for why in notes])
        events = json.loads((self.dir / "t.json").read_text())["traceEvents"]
        self.assertEqual([event["args"]["why"] for event in events if "why" in event.get("args", ())], notes)
        self.assertNotRegex("\n".join(self.trace("--failure", "-i", "perf.data")), "why:|ENETUNREACH")

    def test_a_recording_without_notes_says_so(self):
        self.command(TRACE, "record", "cat", "nothing", status=1)
        self.assertNotIn("why:", "\n".join(self.trace("--why", "-i", "perf.data")))
        self.assertIn("holds no notes", self.done.stderr)


@needs_root
@unittest.skipUnless(NGINX, "needs nginx")
class Nginx(CauseCase):
    def test_a_403_and_a_502(self):
        (self.dir / "private/sub").mkdir(parents=True)
        (self.dir / "private/sub/a.html").touch()
        (self.dir / "private").chmod(0o700)
        # The upstream port is bound, so that nobody else can listen there.
        with socket.socket() as upstream, socket.create_server(("127.0.0.1", 0)) as listener:
            upstream.bind(("127.0.0.1", 0))
            port = listener.getsockname()[1]
            (self.dir / "nginx.conf").write_text(f"""
                daemon off; user nobody {"nogroup" if os.path.exists("/etc/debian_version") else "nobody"};
                pid pid; events {{}}
                http {{ access_log off;
                    {"".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))}
                    server {{ listen 127.0.0.1:{port}; root {self.dir};
                        location /app {{ proxy_pass http://127.0.0.1:{upstream.getsockname()[1]}; }} }} }}""")
            tracer = self.start(TRACE, "--why", "--errno", "EACCES,ECONNREFUSED", "-o", "lines", NGINX,
                                "-p", self.dir, "-c", "nginx.conf", "-e", "errors",
                                pass_fds=[listener.fileno()], env={"NGINX": f"{listener.fileno()};"})
            master = int(wait_until(lambda: (self.dir / "pid").exists() and (self.dir / "pid").read_text(),
                                    "nginx to start"))
            try:
                for path, status in ("private/sub/a.html", 403), ("app", 502):
                    with self.assertRaises(urllib.error.HTTPError) as failure:
                        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                            f"http://127.0.0.1:{port}/{path}")
                    self.assertEqual(failure.exception.code, status)
            finally:
                os.kill(master, 15)
            tracer.wait()
        text = (self.dir / "lines").read_text()
        self.assertRegex(text, rf"a\.html.*EACCES.*\n *why: uid 65534 may not search {self.dir}/private \(0700 root:root\)")
        self.assertRegex(text, r"nginx.*ECONNREFUSED.*\n(.*delivered by SO_ERROR\n)? *why: this machine dropped its packet: NO_SOCKET")
