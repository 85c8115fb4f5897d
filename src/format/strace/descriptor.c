/* What -y and -yy add after a descriptor. */
#include "format/strace/printer.h"
#include "format/words.h"
#include "record/chunks.h"

#include <linux/netlink.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

static void add_inode(struct strace_printer *printer, uint64_t inode)
{
    strace_add(printer, ":[");
    text_add_unsigned(printer->text, inode);
    strace_add(printer, "]");
}

static void add_unix_socket(struct strace_printer *printer,
                            const struct decoded_descriptor *descriptor)
{
    text_add_unsigned(printer->text, descriptor->info.inode);
    if (descriptor->socket->peer) {
        strace_add(printer, "->");
        text_add_unsigned(printer->text, descriptor->socket->peer);
    }
    if (descriptor->text_length) {
        size_t abstract = descriptor->text[0] == '\0';

        strace_add(printer, abstract ? ",@" : ",");
        strace_add_string(printer, descriptor->text + abstract, descriptor->text_length - abstract,
                          false);
    }
}

static void add_netlink_socket(struct strace_printer *printer, const struct socket_info *socket)
{
    static const char *const protocols[] = {
        [NETLINK_ROUTE] = "ROUTE",
        [NETLINK_UNUSED] = "UNUSED",
        [NETLINK_USERSOCK] = "USERSOCK",
        [NETLINK_FIREWALL] = "FIREWALL",
        [NETLINK_SOCK_DIAG] = "SOCK_DIAG",
        [NETLINK_NFLOG] = "NFLOG",
        [NETLINK_XFRM] = "XFRM",
        [NETLINK_SELINUX] = "SELINUX",
        [NETLINK_ISCSI] = "ISCSI",
        [NETLINK_AUDIT] = "AUDIT",
        [NETLINK_FIB_LOOKUP] = "FIB_LOOKUP",
        [NETLINK_CONNECTOR] = "CONNECTOR",
        [NETLINK_NETFILTER] = "NETFILTER",
        [NETLINK_IP6_FW] = "IP6_FW",
        [NETLINK_DNRTMSG] = "DNRTMSG",
        [NETLINK_KOBJECT_UEVENT] = "KOBJECT_UEVENT",
        [NETLINK_GENERIC] = "GENERIC",
        [NETLINK_SCSITRANSPORT] = "SCSITRANSPORT",
        [NETLINK_ECRYPTFS] = "ECRYPTFS",
        [NETLINK_RDMA] = "RDMA",
        [NETLINK_CRYPTO] = "CRYPTO",
        [NETLINK_SMC] = "SMC",
    };

    if (socket->protocol < ARRAY_SIZE(protocols) && protocols[socket->protocol])
        strace_add(printer, protocols[socket->protocol]);
    else
        text_add_unsigned(printer->text, socket->protocol);
    strace_add(printer, ":");
    text_add_unsigned(printer->text, socket->peer);
}

static void add_socket(struct strace_printer *printer, const struct decoded_descriptor *descriptor)
{
    const struct socket_info *socket = descriptor->socket;

    if (!(printer->style->descriptors & SHOW_SOCKET) || !socket || !socket->protocol_name[0]) {
        strace_add(printer, "socket");
        add_inode(printer, descriptor->info.inode);
        return;
    }
    strace_add_bracketed(printer, socket->protocol_name,
                         strnlen(socket->protocol_name, sizeof(socket->protocol_name)));
    strace_add(printer, ":[");
    if (socket->family == AF_UNIX) {
        add_unix_socket(printer, descriptor);
    } else if (socket->family == AF_NETLINK && socket->peer) {
        add_netlink_socket(printer, socket);
    } else if ((socket->family == AF_INET || socket->family == AF_INET6) && socket->local_port) {
        format_endpoint(printer->text, socket->family, socket->local_address, socket->local_port);
        if (socket->remote_port) {
            strace_add(printer, "->");
            format_endpoint(printer->text, socket->family, socket->remote_address,
                            socket->remote_port);
        }
    } else {
        text_add_unsigned(printer->text, descriptor->info.inode);
    }
    strace_add(printer, "]");
}

static bool shows_device(const struct strace_printer *printer, const struct descriptor_info *info)
{
    return printer->style->descriptors & SHOW_DEVICE && info->kind == DESCRIPTOR_PATH &&
           (S_ISCHR(info->mode) || S_ISBLK(info->mode));
}

static void add_file(struct strace_printer *printer, const struct decoded_descriptor *descriptor)
{
    const struct descriptor_info *info = &descriptor->info;

    if (info->kind == DESCRIPTOR_ANONYMOUS)
        strace_add(printer, "anon_inode:");
    if (info->kind == DESCRIPTOR_PIPE)
        strace_add(printer, "pipe");
    if (info->flags & DESCRIPTOR_CUT)
        strace_add(printer, "...");
    strace_add_bracketed(printer, descriptor->text, descriptor->text_length);
    if (info->kind == DESCRIPTOR_PIPE || info->kind == DESCRIPTOR_NAMESPACE)
        add_inode(printer, info->inode);
    if (shows_device(printer, info)) {
        strace_add(printer, S_ISCHR(info->mode) ? "<char " : "<block ");
        text_add_unsigned(printer->text, info->device_major);
        strace_add(printer, ":");
        text_add_unsigned(printer->text, info->device_minor);
        strace_add(printer, ">");
    }
}

static bool add_event_file(struct strace_printer *printer, uint64_t fd)
{
    unsigned shown = printer->style->descriptors;
    const struct chunk *chunk;

    if (shown & SHOW_SIGNALFD &&
        (chunk = strace_find_inspection(printer, INSPECT_SIGNALFD, fd, sizeof(uint64_t)))) {
        strace_add(printer, "<signalfd:");
        strace_add_signal_set(printer, *(const uint64_t *)chunk_data(chunk));
        strace_add(printer, ">");
        return true;
    }
    if (!(shown & SHOW_EVENTFD) || !(chunk = strace_find_inspection(printer, INSPECT_EVENTFD, fd,
                                                                    sizeof(struct eventfd_state))))
        return false;

    const struct eventfd_state *state = chunk_data(chunk);

    strace_add(printer, "<{eventfd-count=");
    text_add_hex(printer->text, state->count);
    text_printf(printer->text, ", eventfd-id=%d", state->id);
    if (state->is_semaphore >= 0)
        text_printf(printer->text, ", eventfd-semaphore=%d", state->is_semaphore);
    strace_add(printer, "}>");
    return true;
}

static void add_details(struct strace_printer *printer, const struct value *value)
{
    const struct decoded_descriptor *descriptor = value->descriptor;
    unsigned shown = printer->style->descriptors;

    if (descriptor->info.kind == DESCRIPTOR_ANONYMOUS && add_event_file(printer, value->raw))
        return;

    bool is_socket = descriptor->info.kind == DESCRIPTOR_SOCKET;
    bool as_pidfd = shown & SHOW_PIDFD && descriptor->info.process;

    if (!(shown & SHOW_PATH) && !as_pidfd && !(is_socket && shown & SHOW_SOCKET) &&
        !shows_device(printer, &descriptor->info))
        return;
    strace_add(printer, "<");
    if (as_pidfd) {
        strace_add(printer, "pid:");
        text_add_unsigned(printer->text, descriptor->info.process);
        strace_add_comm(printer, descriptor->info.process);
    } else if (is_socket) {
        add_socket(printer, descriptor);
    } else {
        add_file(printer, descriptor);
    }
    strace_add(printer, descriptor->info.flags & DESCRIPTOR_DELETED ? ">(deleted)" : ">");
}

void strace_add_descriptor(struct strace_printer *printer, const struct value *value)
{
    if (value->constants)
        strace_add_name(printer, value->raw, IN_DECIMAL, value->constants[0]->name);
    else
        format_descriptor_number(printer->text, value);
    if (printer->style->descriptors && value->descriptor)
        add_details(printer, value);
    if (UNLIKELY(printer->style->contexts))
        strace_add_file_context(printer, value->raw);
}
