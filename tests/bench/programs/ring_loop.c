/* ring_loop DEPTH COUNT: reads through liburing, or by pread at depth 0. Prints each read's ns. */
#include <fcntl.h>
#include <liburing.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    SIZE = 64,
};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static bool read_batch(struct io_uring *ring, int fd, char *buffer, unsigned depth)
{
    struct io_uring_cqe *completion;
    unsigned head, good = 0;

    for (unsigned i = 0; i < depth; i++) {
        struct io_uring_sqe *entry = io_uring_get_sqe(ring);

        io_uring_prep_read(entry, fd, buffer, SIZE, 0);
        io_uring_sqe_set_data64(entry, i + 1);
    }
    io_uring_submit_and_wait(ring, depth);
    io_uring_for_each_cqe(ring, head, completion) good += completion->res == SIZE;
    io_uring_cq_advance(ring, depth);
    return good == depth;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;

    unsigned depth = (unsigned)strtoul(argv[1], NULL, 10);
    unsigned long count = strtoul(argv[2], NULL, 10), done = 0;
    int fd = open("/etc/passwd", O_RDONLY);
    char buffer[SIZE];
    struct io_uring ring;

    if (depth && io_uring_queue_init(depth, &ring, 0) < 0)
        return 1;

    double start = now();

    for (; done < count; done += depth ?: 1)
        if (depth ? !read_batch(&ring, fd, buffer, depth) : pread(fd, buffer, SIZE, 0) != SIZE)
            return 1;
    printf("%.1f\n", (now() - start) / (double)done);
    return 0;
}
