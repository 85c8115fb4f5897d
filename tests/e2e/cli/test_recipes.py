"""Runs the commands of docs/recipes.md, each in a PID namespace of its own."""

import os
import pty
import re
import shutil

import support
from support import OWN_NAMESPACE, TRACE, needs_root, program, users
from support.manual import examples
from support.recipes import recipes

# What each must show, and what it must leave out.
ANSWERS = {
    "-P /etc/resolv.conf": (r'filename: "resolv.conf"', "passwd"),
    "-P /etc/": (r'filename: "resolv.conf"', "getppid"),
    "-e %network ./app": (r"sendto\(.*\(dns: A a\?\)", "getppid"),
    "-e %uring ./app": (r'uring:read\(fd: 10<.*/file>, buf: "0123"', "io_uring_enter"),
    "-e sendto,sendmsg,recvmsg ./app": (r'(?s)GETLINK.*IFNAME\W.*"lo"', "getppid"),
    "-vv -e getppid": (r"(?s)hooks are on the .*getppid\(", "nanosleep"),
    "--lossless make": (r"php-fpm/\d+ getppid\(", "LOST|ptrace backend"),
    "--failure": ("EBADF", "getppid"),
    "--errno EACCES,EPERM": ("EACCES", "EBADF"),
    "--errno EBADF -B 50 ./app": (r"(?s)\) = 0\n.*EBADF", "nanosleep"),
    "--why --errno EACCES ./app": (r"why: uid 33 may not read /etc/shadow \(", "EBADF"),
    "--why -e execve --failure ./app": ("why: the script .* needs the interpreter /no/such", "openat"),
    "--why --errno EADDRINUSE ./app": ("why: a listening socket of python3/", "ENOENT"),
    "--why --errno ECONNREFUSED ./app": ("why: fails with ECONNREFUSED", "EINPROGRESS"),
    "--why --errno EMFILE,EROFS,EINVAL ./app": ("why: RLIMIT_NOFILE is 3", "ENOENT"),
    "--inject openat:error=ENOSPC -P /etc/resolv.conf ./app":
        (r'"resolv.conf".* ENOSPC .*\(INJECTED\)', "passwd"),
    "--inject getppid:delay_exit=2ms -e getppid ./app": (r"getppid\(.*\(DELAYED\)", "nanosleep"),
    "--inject %network:error=EIO:probability=5%:seed=1 --failure ./app": ("EBADF", "getppid"),
    "--duration 10 --max-stack 8": (r"nanosleep.*\n(.*\n){1,3}.*outer_wait", "exit_group"),
    "--duration 10 --why --max-stack 8": (r"nanosleep.*\n +why: blocked .* woken by a timer", r"exit_group\("),
    "-s --no-idle make": ("getppid", "wait4|nanosleep"),
    "--gaps 100ms --no-syscalls ./app": (r"no syscalls ---\n +why: .*\n +spin ", "getppid"),
    "-u www-data": ("php-fpm/.* getppid", "nanosleep"),
    "--comm-filter php*": ("php-fpm/.* getppid", "execve"),
    "-p nginx --children": ("php-fpm/.* getppid", "nanosleep"),
    "-e kill,wait4 unshare --pid --fork ./app": (r"wait4\(.* = 2<chores_anyabi/\d+>", "getppid"),
    "-e openat --filter flags & O_CREAT && ret >= 0": ("made.conf", "ENOENT"),
    "-e write --filter fd == 2": (r"write\(fd: 2", "fd: 3"),
    '-e openat --filter filename ~ "*.conf"': ("made.conf", "no/such"),
    "-s make": (r" make \(\d+\), \d+ events", r"getppid\("),
    "-S make": (r"(?s)getppid\(.*Summary of events", "LOST"),
    "--errno-summary make": (r"ESRCH: 12\n", r"getppid\("),
    "--summary-mode total make": (r" total, \d+ events", r"make \("),
    "--histogram make": (r"getppid:\n.*\|#", r"getppid\("),
    "--sched make": (r"(?s)make \(.* msec on CPU.*WORST WAIT", "sched_stat_runtime"),
    "-s --format json make": (r'"comm":"php-fpm","name":"getppid".*"calls":1,', '"syscall"'),
    "--by file make": (r"(?s)/made.conf\n.*Never found:.*/no/such", "getppid"),
    "--by process,file --sort time make": (r"make/\d+ +/.*/Makefile\n", "getppid"),
    "--tree bash -lic true": (r"(?s)Longest chain .*: bash/.* \*  bash -lic true", "execve"),
    "--by process,peer -a": (r"python3/\d+ +TCP 127.0.0.1:5432 python3/", "/etc"),
    "--peer :5432": (r"connect\(.*5432", "openat"),
    "--leaks -p nginx": (r"\n +1 +0 +1 +nginx/\d+ +\w+ +/etc/passwd\n +\S", "/go"),
    "--seccomp-profile p.json ./app": (r'(?s)SCMP_ACT_ERRNO.*"exit_group".*"setresuid".*"seen in', '"mount"'),
    "--calls -e uprobe:./app:f_* ./app": (r'\d   uprobe:f_fill\(buffer: "" => "filled"', "getppid"),
    "--calls -e uprobe:./app:f_* -s ./app": (r"(?s)total +own.*f_leaf +1 ", "getppid"),
    "--methods account -x ./app --fields balance --changes ./app": (r"account_add\(.* balance: 0 -> 10", "account_open"),
    "--plot read.ret make": (r"(?s)min -?\d+, mean .*\| +\d+ #", "getppid"),
    "--top": (r"(?s)PROCESS.*php-fpm.*SYSCALL", r"getppid\("),
    "--timeline t.json make": (r'"ph":"X".*"name":"getppid"', "LOST"),
    "--flamegraph f.svg -e futex ./app": (r"<title>futex \(", "getppid"),
    "--flamegraph f.folded --flamegraph-weight count ./app":
        (r"(?m)^php-fpm;.*;getppid 1$", "<svg"),
    "--format short make": (r"s php-fpm/\d+ getppid\(\) = ", "filename:"),
    "--format short --show-cpu -q make": (r"\[\d{3}\] .*getppid\(", "exited with"),
    "--wall-clock --failure": (r"(?m)^ *\d\d:\d\d:\d\d\.\d+ .*EBADF", "getppid"),
}

FAILURES = """import os, resource, select, socket, time
def fail(call, *arguments):
    try: call(*arguments)
    except OSError: pass
os.write(fd := os.open("script", os.O_CREAT | os.O_WRONLY), b"#!/no/such"); os.close(fd)
fail(os.execv, "script", ["script"])
server, closed, client = socket.create_server(("127.0.0.1", 0)), socket.socket(), socket.socket()
fail(closed.bind, server.getsockname()); closed.bind(("127.0.0.1", 0))
client.settimeout(9); fail(client.connect, closed.getsockname())
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3)); fail(os.dup, 0)
time.sleep(0.3)  # weft looks for the port holder afterwards"""

LOOKUP = r"""import socket
try: socket.socket(type=2).sendto(b"\0\0\0\0\0\1" + bytes(6) + b"\1a\0\0\1\0\1", ("127.0.0.1", 53))
except OSError: pass"""


@needs_root
class Recipes(support.Case):
    def setUp(self):
        super().setUp()
        chores = users.public_copy(program("chores_anyabi"))
        (self.dir / "Makefile").write_text("all:\n\t@./app\n")
        (self.dir / "app").write_text(f"""#!/bin/sh
            [ "$OPTION" != --gaps ] || {program("waits")} compute
            {chores} mix; {chores} wait; /usr/bin/python3 -Sc 'import _thread
l = _thread.allocate_lock(); l.acquire(); l.acquire(timeout=.001)'
            cd /etc; setpriv --reuid www-data sh -c 'true <resolv.conf; true <shadow
                {chores} count 1 php-fpm' 2>/dev/null""")
        (self.dir / "app").chmod(0o755)
        (self.dir / "nginx").write_text(f"""#!/bin/sh
            (echo >ready; read _ <go; {chores} count 1 php-fpm; echo >done) & wait""")
        (self.dir / "nginx").chmod(0o755)
        for name in "ready", "go", "done":
            os.mkfifo(self.dir / name)
        near, self.terminal = pty.openpty()
        self.addCleanup(os.close, near)
        self.addCleanup(os.close, self.terminal)

    def answer(self, words):
        target = [] if words[-1] in ("make", "./app") else ["-a", "./app"]
        server = []
        if "-p" in words:  # The server's worker waits for the command, which then waits for it.
            server = ["sh", "-c", './nginx & read _ <ready; exec "$@"', "sh"]
            target = ["sh", "-c", "echo >go; read _ <done"]
        if words[0] == "--leaks":
            (self.dir / "nginx").write_text("#!/bin/sh\necho >ready; read _ <go; exec 7</etc/passwd; echo >done")
        if words[0] in ("--calls", "--methods"):
            shutil.copy(program("nested_calls"), self.dir / "nested")
            words = [word.replace("./app", "./nested") for word in words]
        if words[0] == "--tree":
            target = []
        if "--peer" in words or "process,peer" in words:
            server = ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"]
            target = ["-a", "/usr/bin/python3", "-Sc", "import socket; address = '127.0.0.1', 5432;"
                      "s = socket.create_server(address); socket.create_connection(address); s.accept()"]
        if words[0] == "--why":
            words = [*words[:-1], "sh", "-c", f"./app; /usr/bin/python3 -Sc '{FAILURES}'"]
        if "%uring" in words:
            words = [*words[:-1], program("requests_anyabi"), "flood", "0", "10"]
        if "sendto,sendmsg,recvmsg" in words:
            words = [*words[:-1], "unshare", "--net", "ip", "link"]
        if words[:2] == ["-e", "%network"]:
            words = [*words[:-1], "unshare", "--net", "/usr/bin/python3", "-Sc", LOOKUP]
        done = self.command(*OWN_NAMESPACE, *server, "setsid", "--ctty", "--wait", TRACE, *words, *target,
                            stdin=self.terminal,
                            env={"PATH": os.environ["PATH"], "TERM": "vt100", "OPTION": words[0],
                                 "HOME": str(self.dir)})
        is_file = words[0] in ("--timeline", "--flamegraph", "--seccomp-profile")
        return (self.dir / words[1]).read_text() if is_file else done.stderr

    def test_each_recipe_answers_its_question(self):
        commands = recipes(on_cgroups=False)
        self.assertEqual([" ".join(words) for words in commands], list(ANSWERS))
        for words in commands:
            with self.subTest(words=words):
                shown, left_out = ANSWERS[" ".join(words)]
                answer = self.answer(words)
                self.assertRegex(answer, shown)
                self.assertNotRegex(answer, left_out)

    def test_the_recipe_and_the_example_of_weft_diff(self):
        [recipe] = re.findall(r"^weft diff .*", (support.ROOT / "docs/recipes.md").read_text(), re.M)
        done = self.command("sh", "-c", "\n".join([*examples("weft-diff.1"), recipe]), status=1,
                            env={"PATH": f"{TRACE.parent}:{os.environ['PATH']}"})
        self.assertEqual(len(re.findall("First difference: the file /etc/passwd\n.*\n.*\n.*none, but:\n.*/etc/password.*ENOENT", done.stdout)), 2)

    def test_the_recipe_and_the_examples_of_weft_stuck(self):
        lines = re.findall(r"^weft stuck .*", (support.ROOT / "docs/recipes.md").read_text(), re.M)
        shutil.copy(program("stuck_anyabi"), self.dir / "app")
        answers = ["deadlock:\n.* waits for mutex first_lock, held by forward"] * 2 + ['"type":"deadlock"']
        for line, answer in zip(lines + examples("weft-stuck.1"), answers, strict=True):
            script = f"""./app abba & until [ $(grep -l futex /proc/$!/task/*/wchan | wc -l) = 3 ] &&
                ! grep -q '^State:.R' /proc/$!/task/*/status; do sleep .01; done; {line}"""
            done = self.command(*OWN_NAMESPACE, "sh", "-c", script, status=3,
                                env={"PATH": f"{TRACE.parent}:{os.environ['PATH']}"})
            self.assertRegex(done.stdout, answer)
