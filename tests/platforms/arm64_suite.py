"""The tests of the other layers that run in the arm64 guest, which has gcc but no clang."""

from e2e.decode import test_calls

NAMES = [
    "platforms.test_arm64",
    "platforms.test_one_file",
    "guest.test_stacks",
    "guest.test_requests.Kernels",
    "guest.test_functions.Singly",
    *(f"e2e.debuginfo.test_stacks.{backend}.test_{name}" for backend in ("Bpf", "Perf", "Ptrace")
      for name in ("through_libc_and_a_realigned_frame", "thread", "signal_frame", "vdso", "jit_code",
                   "a_short_copy_says_that_the_stack_is_cut", "attaching")),
    "e2e.debuginfo.test_stacks.Kernel",
    "e2e.tracefs.test_probe_values.Values.test_gcc_O0_gdwarf_4",
    *(f"e2e.decode.test_calls.{family.__name__}.{test}" for family in test_calls.Family.__subclasses__()
      for test in ("test_bpf_64", "test_perf_64", "test_ptrace_64") if hasattr(family, test)),
    "e2e.decode.test_calls.Unreadable",
    *(f"guest.test_{name}" for name in ("probe", "aux", "recordings", "ptrace")),
    "guest.test_syscalls.Edges",
    "guest.test_syscalls.WholeMachine",
    "guest.test_events.PerfBackend",
]


def load_tests(loader, _tests, _pattern):
    return loader.loadTestsFromNames(NAMES)
