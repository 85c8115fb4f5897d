#include "proc/time_namespace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"

int64_t time_namespace_offset(void)
{
    struct stat own, for_children;

    /* The file describes the children's namespace. Older kernels do not enter that at exec. */
    if (stat("/proc/self/ns/time", &own) != 0 ||
        stat("/proc/self/ns/time_for_children", &for_children) != 0 ||
        own.st_ino != for_children.st_ino)
        return 0;

    /* The first line is "monotonic SECONDS NANOSECONDS". */
    AUTO_FREE char *text = file_read(NULL, "/proc/self/timens_offsets");
    char *rest = NULL;
    int64_t seconds = text ? strtoll(text + strcspn(text, " "), &rest, 10) : 0;

    return text ? seconds * (int64_t)NS_PER_SECOND + strtoll(rest, NULL, 10) : 0;
}
