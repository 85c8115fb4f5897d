/* Who holds the address that a call found in use. */
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "proc/socket.h"
#include "proc/task.h"
#include "why/inquiry.h"

/* The process with the lowest id among those that have the socket open; or 0. */
static uint32_t find_process(struct inquiry *inquiry, uint64_t inode)
{
    const struct open_files *all = &inquiry->open_files;

    if (inquiry->open_files_read_at < inquiry->item->time) {
        open_files_free(&inquiry->open_files);
        open_files_scan(&inquiry->open_files);
        inquiry->open_files_read_at = clock_now();
    }
    for (size_t i = 0; i < all->count; i++)
        if (all->files[i].kind == CHANNEL_SOCKET && all->files[i].id == inode)
            return all->files[i].pid;
    return 0;
}

static void note_holder(struct inquiry *inquiry, const struct socket_holder *holder, uint64_t port)
{
    uint32_t pid = holder->inode ? find_process(inquiry, holder->inode) : 0;
    char comm[COMM_SIZE] = "";

    if (pid)
        proc_read_comm(pid, comm);
    inquiry_note(inquiry, NOTE_HOLDER, NOTE_LOOKED_UP,
                 NUMBERS(port, pid ?: NOTE_UNKNOWN, holder->inode ?: NOTE_UNKNOWN),
                 TEXTS(comm, holder->state == TCP_LISTEN      ? "listening"
                             : holder->state == TCP_TIME_WAIT ? "TIME_WAIT"
                             : holder->state == TCP_CLOSE     ? "bound"
                                                              : "connected"));
}

bool explain_address_in_use(struct inquiry *inquiry)
{
    const struct socket_info *socket = inquiry_socket(inquiry);
    const struct value *path = inquiry_value(inquiry, "sun_path");
    const struct value *port =
        inquiry_value(inquiry, "sin_port") ?: inquiry_value(inquiry, "sin6_port");
    uint32_t tid =
        inquiry->caller ? inquiry_task_in(inquiry, "net", inquiry->caller->net_namespace) : 0;
    struct socket_details wanted = {0};
    struct socket_holder holder;

    if (!tid || !socket)
        return false;
    wanted.info = *socket;
    FOR_EACH_VALUE(member, port) {
        if (member->kind == VALUE_PORT)
            wanted.info.local_port = (uint16_t)member->raw;
        if (member->kind == VALUE_IP_ADDRESS && member->count <= sizeof(wanted.info.local_address))
            memcpy(wanted.info.local_address, member->bytes, member->count);
    }
    if (path && path->count) {
        /* The kernel lists a path as it was given, so a relative one could be any file. */
        if (path->bytes[0] && path->bytes[0] != '/')
            return false;
        wanted.path_length = MIN(path->count, sizeof(wanted.path));
        memcpy(wanted.path, path->bytes, wanted.path_length);
    }
    if (socket_find_holder(tid, &wanted, &holder)) {
        note_holder(inquiry, &holder, wanted.info.local_port ?: NOTE_UNKNOWN);
        return true;
    }
    if (wanted.info.local_port)
        inquiry_admit(inquiry, BLIND_TO_HOLDER);
    return false;
}
