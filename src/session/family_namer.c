#include "session/family_namer.h"

#include <linux/genetlink.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "abi/syscall_pattern.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "record/descriptor.h"

static void learn(struct family_namer *namer, const struct nlmsghdr *message)
{
    struct netlink_family family = {0};
    struct nlattr header;
    size_t i = 0;

    for (size_t at = NLMSG_LENGTH(GENL_HDRLEN); at + ATTRIBUTE_HEADER_SIZE <= message->nlmsg_len;
         at += netlink_align(header.nla_len)) {
        const char *start = (const char *)message + at;

        memcpy(&header, start, sizeof(header));
        if (header.nla_len < ATTRIBUTE_HEADER_SIZE || at + header.nla_len > message->nlmsg_len)
            return;

        size_t length = header.nla_len - ATTRIBUTE_HEADER_SIZE;

        if (header.nla_type == CTRL_ATTR_FAMILY_ID)
            memcpy(&family.id, start + ATTRIBUTE_HEADER_SIZE, MIN(length, sizeof(family.id)));
        else if (header.nla_type == CTRL_ATTR_FAMILY_NAME)
            memcpy(family.name, start + ATTRIBUTE_HEADER_SIZE, MIN(length, sizeof(family.name)));
    }
    while (i < namer->count && namer->families[i].id != family.id)
        i++;
    *(i < namer->count ? &namer->families[i] : ARRAY_PUSH(namer->families, namer->count)) = family;
}

/* If the kernel does not answer, the families stay numbers. */
static void ask_kernel(struct family_namer *namer)
{
    const struct {
        struct nlmsghdr header;
        struct genlmsghdr generic;
    } request = {{sizeof(request), GENL_ID_CTRL, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
                 {CTRL_CMD_GETFAMILY, 1, 0}};
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);
    _Alignas(struct nlmsghdr) char reply[32768];
    ssize_t left;

    namer->asked_at = clock_now();
    if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0)
        return;
    while ((left = recv(fd, reply, sizeof(reply), MSG_DONTWAIT)) > 0)
        for (struct nlmsghdr *message = (void *)reply; NLMSG_OK(message, left);
             message = NLMSG_NEXT(message, left))
            if (message->nlmsg_type == GENL_ID_CTRL)
                learn(namer, message);
}

static bool is_generic_socket(const struct chunk *chunk)
{
    const struct descriptor_info *info = chunk_data(chunk);
    const struct socket_info *socket = (const void *)(info + 1);

    return chunk->kind == CHUNK_DESCRIPTOR && chunk->length >= sizeof(*info) + sizeof(*socket) &&
           info->kind == DESCRIPTOR_SOCKET && socket->family == AF_NETLINK &&
           socket->protocol == NETLINK_GENERIC;
}

const struct record *family_namer_add(struct family_namer *namer, const struct record *record)
{
    FOR_EACH_CHUNK(chunk, record) {
        if (!is_generic_socket(chunk))
            continue;
        /* Records come in rounds, so this asks once in each at most. */
        if (record->time >= namer->asked_at)
            ask_kernel(namer);

        size_t size = namer->count * sizeof(*namer->families);

        if (!size || record->size + sizeof(*chunk) + ALIGN8(size) > RECORD_MAX_SIZE)
            break;
        record_copy(&namer->copy, record);
        record_add_chunk(&namer->copy,
                         (struct chunk){CHUNK_NETLINK_FAMILIES, .length = (uint32_t)size},
                         namer->families);
        return record_in(&namer->copy);
    }
    return record;
}

void family_namer_init(struct family_namer *namer)
{
    uint32_t network = syscall_class_bit("network");

    *namer = (struct family_namer){0};
    for (enum abi abi = 0; abi < ABI_COUNT; abi++) {
        for (int32_t number = 0; number < SYSCALL_NUMBERS; number++) {
            const struct syscall *syscall = syscall_find(abi, number);

            namer->is_network[abi][number] = syscall && syscall->classes & network;
        }
    }
}

void family_namer_destroy(struct family_namer *namer)
{
    free(namer->families);
    text_free(&namer->copy);
}
