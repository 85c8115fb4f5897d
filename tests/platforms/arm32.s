@ A 32-bit arm program. Each of its numbers is that of another call on aarch64.
	.globl _start
_start:
	mov r7, #64	@ getppid
	svc 0
	mov r0, #99
	mov r7, #6	@ close
	svc 0
	mov r0, #3
	mov r7, #248	@ exit_group
	svc 0
