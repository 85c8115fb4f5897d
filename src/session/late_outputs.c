#include "session/late_outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

struct late_output {
    const char *path;
    enum existing_file existing;
    mode_t mode;
    int fd;
};

int late_outputs_add(struct late_outputs *outputs, const char *path, enum existing_file existing,
                     mode_t mode, struct error *error)
{
    int fd = file_output_can_wait(path) ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;

    if (fd < 0)
        return file_open_output(path, existing, mode, error);
    *ARRAY_PUSH(outputs->items, outputs->count) = (struct late_output){path, existing, mode, fd};
    return fd;
}

static int open_in_place(const struct late_output *output, struct error *error)
{
    int fd = file_open_output(output->path, output->existing, output->mode, error);
    int result = 0;

    if (fd < 0)
        return fd;
    if (dup3(fd, output->fd, O_CLOEXEC) < 0)
        result = error_set(error, errno, "cannot write to %s: %s", output->path, strerror(errno));
    close(fd);
    return result;
}

int late_outputs_open(const struct late_outputs *outputs, struct error *error)
{
    for (size_t i = 0; i < outputs->count; i++)
        if (open_in_place(&outputs->items[i], error) < 0)
            return error_result(error);
    return 0;
}

void late_outputs_free(struct late_outputs *outputs)
{
    free(outputs->items);
}
