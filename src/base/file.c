#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    MAX_FILE_SIZE = 256 << 20
};

char *short_path(char buffer[64], const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(buffer, 64, format, arguments);
    va_end(arguments);
    return buffer;
}

void close_pointee(const int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    errno = saved;
}

int file_open_regular(int directory, const char *path)
{
    /* Opening a device can act on it, so look through a handle that opens nothing. */
    AUTO_CLOSE int handle = openat(directory, path, O_PATH | O_CLOEXEC);
    struct stat status;

    if (handle < 0)
        return -errno;
    if (fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
        return -EINVAL;

    /* The owner of a file can hold up a blocking open with a lease. */
    int fd = open(SHORT_PATH("/proc/self/fd/%d", handle), O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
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

    AUTO_CLOSE int fd = path_length < PATH_MAX ? file_open_regular(AT_FDCWD, path) : -ENAMETOOLONG;

    if (fd < 0) {
        errno = -fd;
        return NULL;
    }
    return read_to_end(fd, length);
}

int64_t file_read_number(const char *path, const char *label, int64_t if_missing)
{
    AUTO_FREE char *text = file_read(NULL, "%s", path);
    const char *found = text ? strstr(text, label) : NULL;

    return found ? strtoll(found + strlen(label), NULL, 10) : if_missing;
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
