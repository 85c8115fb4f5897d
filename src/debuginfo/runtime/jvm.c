/* HotSpot names the methods that it has compiled, when it is asked to and as it exits. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "debuginfo/runtime/runtime.h"

/* Interpreted and inlined methods have no frames of their own. The first compiler starts soonest.
 */
#define FRAME_FLAGS "-XX:+PreserveFramePointer -Xcomp -XX:TieredStopAtLevel=1 -XX:-Inline"

/* This is what jcmd sends: the protocol's version, a command, and three arguments. */
static bool ask_for_map(int root, uint32_t inner_pid, uint32_t pid)
{
    static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
    const struct timeval patience = {.tv_sec = 1};
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                           .resolve = root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT};
    AUTO_CLOSE int file = (int)syscall(SYS_openat2, root, SHORT_PATH("/tmp/.java_pid%u", inner_pid),
                                       &how, sizeof(how));
    AUTO_CLOSE int fd = file < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {AF_UNIX, ""};
    struct ucred peer;
    char answer[256];

    if (fd < 0)
        return false;
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    /* Anyone can put a socket in /tmp. The answer comes once the map is written. */
    return connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           peer.pid == (pid_t)pid && send(fd, request, sizeof(request), MSG_NOSIGNAL) > 0 &&
           TEMP_FAILURE_RETRY(recv(fd, answer, sizeof(answer), MSG_WAITALL)) > 0 &&
           answer[0] == '0';
}

const struct runtime jvm_runtime = {
    .name = "JVM",
    .mark = "JNI_CreateJavaVM",
    .variable = "JAVA_TOOL_OPTIONS",
    .flags = "-XX:+IgnoreUnrecognizedVMOptions " FRAME_FLAGS
             " -XX:+StartAttachListener -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
    .advice = "start it with " FRAME_FLAGS " and run 'jcmd PID Compiler.perfmap'",
    .ask_for_map = ask_for_map,
};
