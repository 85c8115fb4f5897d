"""The causes that need fexit, or whose kernel types and tracepoints differ between versions."""

import os

from support.causes import ABORTED, MOUNT_FAILURES, MOUNT_MESSAGES, NO_SOCKET, SOCKET_FAILURES, CauseCase


class Causes(CauseCase):
    def test_all_in_one_trace(self):
        """Attaching is slow under emulation."""
        causes = self.causes(MOUNT_FAILURES + SOCKET_FAILURES + """
    os.mkdir("closed", 0o700); libc.prctl(38, 1, 0, 0, 0); become(33)
    fail(socket.socket().bind, ("", 81))
    fail(os.chown, "closed", 33, -1)
    fail(os.stat, "closed/file")
    forbid_reading_by_landlock(); fail(os.open, "/etc/passwd", 0)
    refuse_by_seccomp(80, 1); fail(os.chdir, "/")""")
        self.assertEqual(causes, [
            *MOUNT_MESSAGES, *[NO_SOCKET] * 3,
            "ECONNRESET: " if os.uname().release.startswith("6.1.") else ABORTED,
            "EACCES: lacks CAP_NET_BIND_SERVICE", "EPERM: lacks CAP_CHOWN",
            "EACCES: uid 33 may not search ./closed (0700 0:0)",
            "EACCES: a security module refused it, in security_file_open",
            "EPERM: a seccomp filter refused it"])
