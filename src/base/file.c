#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum {
    MAX_FILE_SIZE = 256 << 20
};

int file_open_regular(int directory, const char *path)
{
    /* Opening a device can act on it, so look through a handle that opens nothing. */
    int handle = openat(directory, path, O_PATH | O_CLOEXEC);
    struct stat status;
    char link[32];
    int fd = -EINVAL;

    if (handle < 0)
        return -errno;
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode)) {
        snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
        /* The owner of a file can hold up a blocking open with a lease. */
        fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
            fd = -errno;
    }
    close(handle);
    return fd;
}

static char *read_to_end(int fd, size_t *length)
{
    struct text text = {0};
    ssize_t got;

    do {
        size_t room = MAX(text.length, 4096);

        got = TEMP_FAILURE_RETRY(read(fd, text_reserve(&text, room), room));
        text.length += got > 0 ? (size_t)got : 0;
    } while (got > 0 && text.length <= MAX_FILE_SIZE);
    if (got != 0) {
        errno = got > 0 ? EFBIG : errno;
        text_free(&text);
        return NULL;
    }
    if (length)
        *length = text.length;
    return text_take(&text);
}

char *file_read(size_t *length, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    int path_length = vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);

    int fd = path_length < PATH_MAX ? file_open_regular(AT_FDCWD, path) : -ENAMETOOLONG;

    if (fd < 0) {
        errno = -fd;
        return NULL;
    }

    char *contents = read_to_end(fd, length);
    int saved = errno;

    close(fd);
    errno = saved;
    return contents;
}

int file_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}
