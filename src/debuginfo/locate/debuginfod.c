/* libdebuginfod brings in curl and TLS, so it is loaded only when a server is to be asked. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "debuginfo/locate/lookup.h"

#define LIBRARY "libdebuginfod.so.1"

struct debuginfod_download {
    const char *what;
    uint64_t reported_at;
    bool announced;
};

typedef int progress_function(void *client, long done, long total);

struct client_library {
    void *(*begin)(void);
    void (*end)(void *client);
    int (*find_debuginfo)(void *client, const unsigned char *id, int length, char **path);
    void (*set_progressfn)(void *client, progress_function *progress);
    void (*set_user_data)(void *client, void *data);
    void *(*get_user_data)(void *client);
};

#define BIND(library, handle, name) ((library)->name = dlsym(handle, "debuginfod_" #name))

static bool load_library(struct client_library *library)
{
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_NODELETE);
    bool complete = handle && BIND(library, handle, begin) && BIND(library, handle, end) &&
                    BIND(library, handle, find_debuginfo) &&
                    BIND(library, handle, set_progressfn) && BIND(library, handle, set_user_data) &&
                    BIND(library, handle, get_user_data);

    if (handle)
        dlclose(handle);
    return complete;
}

static int report_progress(void *client, long done, long total)
{
    struct client_library library;

    if (!load_library(&library))
        return 0;

    struct debuginfod_download *download = library.get_user_data(client);
    uint64_t now = clock_now();

    if (now - download->reported_at < 2 * NS_PER_SECOND)
        return 0;
    if (total > 0)
        notice("downloading debuginfo for %s: %ld of %ld KiB", download->what, done >> 10,
               total >> 10);
    else
        notice("asking debuginfod for the debuginfo of %s", download->what);
    download->reported_at = now;
    download->announced = true;
    return 0;
}

char *debuginfod_fetch(const struct build_id *id, const char *what)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    struct debuginfod_download download = {.what = what};
    struct client_library library;
    char *path = NULL;

    if (!id->length || !servers || !servers[strspn(servers, " ")])
        return NULL;
    if (!load_library(&library)) {
        notice("DEBUGINFOD_URLS is set, but fetching debuginfo for %s needs " LIBRARY "%s", what,
               static_notices ? ", which a static weft cannot load" : "");
        return NULL;
    }

    void *client = library.begin();

    if (!client)
        return NULL;
    library.set_user_data(client, &download);
    library.set_progressfn(client, report_progress);

    int fd = library.find_debuginfo(client, id->bytes, id->length, &path);

    library.end(client);
    if (fd < 0) {
        if (fd != -ENOENT)
            notice("debuginfod gave no debuginfo for %s: %s", what, strerror(-fd));
        return NULL;
    }
    if (download.announced)
        notice("downloaded debuginfo for %s", what);
    close(fd);
    return path;
}
