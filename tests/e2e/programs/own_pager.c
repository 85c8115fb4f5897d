/*
 * Passes paths in pages that it supplies itself: `own_pager userfaultfd`, or `own_pager fuse DIR`.
 * Prints how many pages were asked for.
 */
#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "harness.h"

#define PATH "paged/in"

struct pager {
    int fd, requests;
    size_t page_size;
    char *page;
};

static void *serve_faults(void *argument)
{
    struct pager *pager = argument;
    struct uffd_msg message;

    while (read(pager->fd, &message, sizeof(message)) > 0) {
        pager->requests++;
        ioctl(pager->fd, UFFDIO_COPY,
              &(struct uffdio_copy){.dst = message.arg.pagefault.address & -pager->page_size,
                                    .src = (uintptr_t)pager->page,
                                    .len = pager->page_size});
    }
    return NULL;
}

static char *map_userfaults(struct pager *pager, size_t size)
{
    char *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_register range = {{(uintptr_t)pages, size}, UFFDIO_REGISTER_MODE_MISSING, 0};
    pthread_t thread;

    pager->fd = (int)MUST(CALL(userfaultfd, 0));
    MUST(ioctl(pager->fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}));
    MUST(ioctl(pager->fd, UFFDIO_REGISTER, &range));
    pthread_create(&thread, NULL, serve_faults, pager);
    return pages;
}

static void reply(const struct pager *pager, uint64_t id, int error, void *body, size_t size)
{
    struct fuse_out_header header = {sizeof(header) + size, error, id};

    MUST(writev(pager->fd, (struct iovec[]){{&header, sizeof(header)}, {body, size}}, 2));
}

static void *serve_fuse(void *argument)
{
    struct pager *pager = argument;
    struct fuse_init_out init = {.major = 7, .minor = 31, .max_write = 4096};
    struct fuse_entry_out entry = {.nodeid = 2, .entry_valid = 1000, .attr_valid = 1000};
    struct fuse_open_out opened = {0};
    struct fuse_in_header request[1024];

    entry.attr = (struct fuse_attr){.ino = 2, .size = 1 << 20, .mode = S_IFREG | 0444, .nlink = 1};
    while (read(pager->fd, request, sizeof(request)) > 0) {
        pager->requests += request->opcode == FUSE_READ;
        if (request->opcode == FUSE_INIT)
            reply(pager, request->unique, 0, &init, sizeof(init));
        else if (request->opcode == FUSE_LOOKUP)
            reply(pager, request->unique, 0, &entry, sizeof(entry));
        else if (request->opcode == FUSE_OPEN)
            reply(pager, request->unique, 0, &opened, sizeof(opened));
        else if (request->opcode == FUSE_READ)
            reply(pager, request->unique, 0, pager->page, pager->page_size);
        else
            reply(pager, request->unique, -ENOSYS, NULL, 0);
    }
    return NULL;
}

static char *map_fuse_file(struct pager *pager, size_t size, const char *dir)
{
    char text[4096];
    pthread_t thread;

    pager->fd = (int)MUST(open("/dev/fuse", O_RDWR));
    snprintf(text, sizeof(text), "fd=%d,rootmode=40000,user_id=0,group_id=0", pager->fd);
    MUST(mount("own", dir, "fuse", 0, text));
    pthread_create(&thread, NULL, serve_fuse, pager);
    snprintf(text, sizeof(text), "%s/file", dir);

    int fd = (int)MUST(open(text, O_RDONLY));
    char *pages = (char *)MUST(mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0));

    close(fd);
    MUST(madvise(pages, size, MADV_RANDOM));
    return pages;
}

int main(int argc, char **argv)
{
    size_t page_size = (size_t)getpagesize();
    static struct pager pager;

    pager = (struct pager){.page_size = page_size,
                           .page = memcpy(calloc(1, page_size), PATH, sizeof(PATH))};

    char *pages = argc > 2 ? map_fuse_file(&pager, 4 * page_size, argv[2])
                           : map_userfaults(&pager, 4 * page_size);

    /* The kernel refuses the first call before it reads the page. */
    CALL(write, -1, pages + 2 * page_size, 8);
    CALL(chdir, pages);
    printf("%d\n", pager.requests);
    munmap(pages, 4 * page_size);
    return 0;
}
