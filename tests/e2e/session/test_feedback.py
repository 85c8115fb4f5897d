"""A system-wide trace leaves out what carries its output. Each test has a PID namespace."""

import os
import re
import shutil
import socket
import sys
import unittest

import support

# The marker is written late enough for earlier lines to have gone around, if they could.
WORK = "sh -c 'echo early > /dev/null; sleep 0.15; echo late > /dev/null'"
TRACE = f"{support.TRACE} -a -e read,write"


@support.needs_root
class Feedback(support.Case):
    def run_script(self, script):
        (self.dir / "script").write_text(script)
        return self.command(*support.OWN_NAMESPACE, "sh", "-e", "script",
                            env={**os.environ, "NO_COLOR": "1", "SHELL": "/bin/sh"}).stdout

    def check(self, output, relays):
        """Exactly those are named, none of them has a line, and other processes have."""
        notice = re.search(r"leaving out what carries this output: (.*?);", output)
        self.assertTrue(notice, output[:2000])
        named = notice[1].split(", ")
        self.assertEqual(sorted(name.rpartition("/")[0] for name in named), sorted(relays))
        pids = {name.rpartition("/")[2] for name in named}
        self.assertEqual(pids & set(re.findall(r"/(\d+) +(?:read|write|\.\.\.)", output)), set())
        self.assertIn('"late\\n"', output)

    def test_pipeline(self):
        output = self.run_script(f"sleep 60 | sleep 60 & {TRACE} {WORK} 2>&1 | cat | tr X X > out\n"
                                 "cat out")
        self.check(output, ["cat", "tr"])

    def test_tee_to_a_named_pipe(self):
        output = self.run_script(f"""mkfifo copy input
            cat < copy > out &
            tee copy < input > /dev/null &
            exec 3> input
            until [ -e /proc/$!/fd/3 ] && [ -e out ]; do sleep 0.01; done
            {TRACE} {WORK} 2>&3
            exec 3>&-; wait; cat out""")
        self.check(output, ["tee", "cat"])

    def test_calls_that_cannot_feed_leave_nobody_out(self):
        output = self.run_script(f"{support.TRACE} -a -e chdir sh -c 'cd /usr' 2>&1 | cat")
        self.assertRegex(output, r"\A.*chdir\(filename: /usr\) = 0\n\Z")

    def test_a_file_has_no_relays(self):
        output = self.run_script(f"{TRACE} -o out {WORK} 2>&1 | cat; cat out")
        self.assertNotIn("leaving out", output)
        self.assertIn('"late\\n"', output)

    def test_named_process_is_traced_all_the_same(self):
        output = self.run_script(f"""mkfifo input
            cat < input > out &
            {TRACE} -p $! --max-events 200 {WORK} 2> input
            wait; cat out""")
        self.assertNotIn("leaving out", output)
        self.assertRegex(output, r" cat/\d+ write\(")

    def test_terminal(self):
        (self.dir / "terminal.py").write_text("import pty, sys; pty.spawn(sys.argv[1:])")
        output = self.run_script(f"{sys.executable} terminal.py {TRACE} {WORK}")
        self.check(output, [os.path.basename(sys.executable)])

    def test_socket(self):
        (self.dir / "relay.py").write_text(
            "import socket, subprocess, sys\n"
            "ours, theirs = socket.socketpair()\n"
            "subprocess.Popen(sys.argv[1:], stderr=theirs); theirs.close()\n"
            "print(ours.makefile().read())")
        output = self.run_script(f"{sys.executable} relay.py {TRACE} {WORK}")
        self.check(output, [os.path.basename(sys.executable)])

    @unittest.skipUnless(shutil.which("tmux"), "needs tmux")
    def test_tmux_with_a_client_in_a_terminal(self):
        (self.dir / "pane").write_text(f"""
            until tmux list-clients | grep -q pts; do sleep 0.01; done
            {TRACE} {WORK}
            tmux capture-pane -p -J -S - > out""")
        output = self.run_script("export TERM=xterm; unset TMUX; mkfifo keys\n"
                                 "script -qc 'tmux -S socket -f /dev/null new sh pane' /dev/null "
                                 "<> keys > /dev/null; cat out")
        self.check(output, ["tmux: server", "tmux: client", "script"])

    @unittest.skipUnless(os.path.exists("/usr/sbin/sshd") and shutil.which("ssh"), "needs OpenSSH")
    def test_ssh_on_loopback(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (self.dir / "config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {self.dir}/key\nPidFile {self.dir}/pid\n"
            f"AuthorizedKeysFile {self.dir}/key.pub\nStrictModes no\nPermitUserRC no\n"
            "PasswordAuthentication no\nSetEnv NO_COLOR=1\n")
        output = self.run_script(f"""mount -t tmpfs none /run; mkdir /run/sshd
            mount -t tmpfs none /var/log
            ssh-keygen -q -t ed25519 -N '' -f key
            /usr/sbin/sshd -f config
            until [ -s pid ]; do sleep 0.01; done
            for terminal in -T -tt; do
                ssh $terminal -F none -i key -p {port} -o StrictHostKeyChecking=no -o BatchMode=yes \\
                    -o UserKnownHostsFile=/dev/null -o KexAlgorithms=curve25519-sha256 127.0.0.1 \\
                    "{TRACE} {WORK}" 2>&1 | cat > out
                cat out; echo ====
            done""")
        for session in output.replace("sshd-session", "sshd").split("====\n")[:2]:
            self.check(session, ["sshd", "ssh", "cat"])
