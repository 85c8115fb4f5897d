"""--lossless on other kernels, which differ in when a program's signal is sent."""

import os
import signal

from e2e.source import test_lossless
from support import wait_until

CALLS = 16000


class OtherKernels(test_lossless.LosslessCase):
    def test_stopping_and_killing_weft(self):
        weft, pid = self.start_watchful(*test_lossless.LOSSLESS, "-o", "/dev/null", "sh", "-c",
                                        'kill -STOP $PPID; exec "$@"', "sh", calls=0)
        self.wait_until_held(pid)
        weft.kill()
        wait_until(lambda: not test_lossless.tracers(pid), "the threads to be let go")
        os.kill(pid, signal.SIGUSR1)
        self.assertEqual(weft.stdout.read(), "done\n")

    def test_no_call_is_lost(self):
        weft, pid = self.start_watchful(*test_lossless.LOSSLESS, calls=CALLS)
        self.wait_until_held(pid)
        self.check_whole(self.finish(weft), CALLS)
