"""io_uring requests on kernels whose tracepoints and structs differ from the newest."""

import support
from support import requests
from support.requests import SCENES, RequestCase


class Kernels(RequestCase):
    def test_every_opcode(self):
        self.check_play(SCENES)


@support.thorough
class Everything(RequestCase):
    def test_every_opcode(self):
        self.check_play(SCENES)

    def test_full_completion_ring(self):
        self.check_play("overflow")

    def test_polling_thread(self):
        self.check_play("registered,multishot,odd", requests.SQPOLL)

    def test_32_bit_program(self):
        self.check_play("files,sockets", bits=32)

    def test_with_notes_and_stacks(self):
        shown = requests.finished(self.trace("--why", "--failure", "--call-graph", "dwarf", "-e", "%uring",
                                             requests.PROGRAM, "odd"))
        self.assertEqual([line.split("(")[0] for line in shown], ["unknown", "openat", "close", "read", "close"])

    def test_notes(self):
        self.check_notes(requests.PROGRAM, "refused")

    def test_completion_that_never_comes(self):
        self.check_unfinished()

    def test_ring_from_before_the_trace(self):
        self.check_attached()

    def test_totals_and_failures(self):
        self.check_counts(500)

    def test_beside_hooks_on_functions(self):
        self.check_play("odd", options=["--hooks", "functions", "-e", "getppid,%uring"])

    def test_fio(self):
        requests.check_fio(self, "--registerfiles", "--fixedbufs")
