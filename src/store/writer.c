#include "store/writers.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

int recording_file_open(const char *path, bool *is_pipe, struct error *error)
{
    int fd = file_open_output(path, EXISTING_KEEP_AS_OLD, RECORDING_MODE, error);
    struct stat status;

    if (fd < 0)
        return fd;
    if (isatty(fd)) {
        close(fd);
        return error_set(error, ENOTTY,
                         "a recording is binary, and cannot go to a terminal; name a file with -o");
    }

    bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);

    *is_pipe = !is_file || strcmp(path, "-") == 0;
    /* An empty file that was there already, as a shell's ">" makes it, keeps its mode otherwise. */
    if (is_file)
        (void)fchmod(fd, RECORDING_MODE);
    return fd;
}

struct recording_writer *recording_writer_new(const struct recording_options *options,
                                              struct recording_totals *totals, int *fd,
                                              struct error *error)
{
    *totals = (struct recording_totals){0};
    *fd = -1;
    if (recording_keeps_latest(options))
        return flight_recorder_new(options, totals, error);
    return (options->compact ? compact_writer_new : perf_writer_new)(options, totals, fd, error);
}
