/* The filter behind --seccomp-bpf. */
#pragma once

/*
 * A before_exec of struct workload_setup, with the resolved struct selection as its context.
 * Selected calls then stop for the tracer, and all others run at full speed.
 */
int ptrace_seccomp_install(const void *selection);
