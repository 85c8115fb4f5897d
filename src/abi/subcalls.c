#include "abi/subcalls.h"

#include <linux/ipc.h>
#include <linux/net.h>

static const char *const socket_calls[SUBCALL_CODES] = {
    [SYS_SOCKET] = "socket",
    [SYS_BIND] = "bind",
    [SYS_CONNECT] = "connect",
    [SYS_LISTEN] = "listen",
    [SYS_ACCEPT] = "accept",
    [SYS_GETSOCKNAME] = "getsockname",
    [SYS_GETPEERNAME] = "getpeername",
    [SYS_SOCKETPAIR] = "socketpair",
    [SYS_SEND] = "send",
    [SYS_RECV] = "recv",
    [SYS_SENDTO] = "sendto",
    [SYS_RECVFROM] = "recvfrom",
    [SYS_SHUTDOWN] = "shutdown",
    [SYS_SETSOCKOPT] = "setsockopt",
    [SYS_GETSOCKOPT] = "getsockopt",
    [SYS_SENDMSG] = "sendmsg",
    [SYS_RECVMSG] = "recvmsg",
    [SYS_ACCEPT4] = "accept4",
    [SYS_RECVMMSG] = "recvmmsg",
    [SYS_SENDMMSG] = "sendmmsg",
};

static const char *const ipc_calls[SUBCALL_CODES] = {
    [SEMOP] = "semop",   [SEMGET] = "semget", [SEMCTL] = "semctl", [SEMTIMEDOP] = "semtimedop",
    [MSGSND] = "msgsnd", [MSGRCV] = "msgrcv", [MSGGET] = "msgget", [MSGCTL] = "msgctl",
    [SHMAT] = "shmat",   [SHMDT] = "shmdt",   [SHMGET] = "shmget", [SHMCTL] = "shmctl",
};

const char *subcall_name(size_t subcall)
{
    return (subcall < SUBCALL_CODES ? socket_calls : ipc_calls)[subcall % SUBCALL_CODES];
}

const char *selectable_name(const struct record_enter *enter, const char *machine, char buffer[32])
{
    if (is_multiplexer(enter->abi, enter->number) && subcall_name(subcall_of(enter)))
        return subcall_name(subcall_of(enter));
    return syscall_name(enter->abi, enter->number, machine, buffer);
}
