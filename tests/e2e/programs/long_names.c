/*
 * long_names FOLDER COMMAND...: runs a command with a FUSE file system mounted on the folder, in
 * which every name exists: as a folder if it starts with 'd', and otherwise as an empty file.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static void reply(int device, const struct fuse_in_header *request, int error, void *body,
                  size_t size)
{
    struct fuse_out_header header = {(uint32_t)(sizeof(header) + size), -error, request->unique};

    writev(device, (struct iovec[]){{&header, sizeof(header)}, {body, size}}, 2);
}

/* Folders have the odd numbers. */
static struct fuse_attr attributes(uint64_t node)
{
    return (struct fuse_attr){
        .ino = node, .mode = (node & 1 ? S_IFDIR : S_IFREG) | 0755, .nlink = 1};
}

static void serve(int device)
{
    static struct {
        struct fuse_in_header header;
        char body[1 << 16];
    } request;
    const struct fuse_in_header *header = &request.header;

    for (uint64_t next = 2; read(device, &request, sizeof(request)) > 0; next += 2) {
        struct fuse_init_out init = {.major = FUSE_KERNEL_VERSION, .minor = 31, .max_write = 4096};
        struct fuse_attr_out status = {.attr = attributes(header->nodeid)};
        uint64_t node = next + (request.body[0] == 'd');
        struct fuse_entry_out entry = {
            .nodeid = node, .entry_valid = 3600, .attr = attributes(node)};

        if (header->opcode == FUSE_INIT)
            reply(device, header, 0, &init, sizeof(init));
        else if (header->opcode == FUSE_LOOKUP)
            reply(device, header, 0, &entry, sizeof(entry));
        else if (header->opcode == FUSE_GETATTR)
            reply(device, header, 0, &status, sizeof(status));
        else if (header->opcode != FUSE_FORGET && header->opcode != FUSE_BATCH_FORGET)
            reply(device, header, ENOSYS, NULL, 0);
    }
}

int main(int argc, char **argv)
{
    int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    char options[64];

    snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    if (argc < 3 || mount("long_names", argv[1], "fuse", 0, options) != 0) {
        perror("mount");
        return 1;
    }
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        serve(device);
        return 0;
    }
    return execvp(argv[2], argv + 2);
}
