/* Keeps a trace from feeding on its own output, and from holding up whoever carries it. */
#include "session/state.h"

#include <fnmatch.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "proc/open_files.h"
#include "proc/socket.h"
#include "proc/task.h"

#define SETTLING_TIME (300 * NS_PER_MS)

/* Where a relay sends what it reads. */
enum route {
    TO_STANDARD_OUTPUT = 1,
    TO_PIPES = 2,
    TO_TERMINALS = 4,
    TO_NETWORK = 8,
    TO_CLIENTS = 16, /* over any unix socket */
    TO_DISPLAY = 32,
};

/* Following every descriptor of every relay would leave out processes that relay nothing. */
static const struct {
    const char *comm_glob;
    enum route routes;
} known_relays[] = {
    {"tmux*", TO_TERMINALS | TO_CLIENTS},
    {"sshd*", TO_NETWORK},
    {"dropbear", TO_NETWORK},
    {"ssh", TO_PIPES | TO_TERMINALS | TO_NETWORK},
    {"tee", TO_STANDARD_OUTPUT | TO_PIPES | TO_TERMINALS},
    {"nc*", TO_STANDARD_OUTPUT | TO_NETWORK},
    {"socat", TO_STANDARD_OUTPUT | TO_NETWORK | TO_CLIENTS},
};

struct relay_search {
    struct open_files all;
    struct socket_lookup *sockets;
    uint32_t weft, command; /* are never relays */
    struct id_list found;
    struct id_list terminal_owners; /* the relays that hold a terminal's master side */
};

static void describe_socket(struct relay_search *search, const struct open_file *file,
                            struct socket_details *socket)
{
    socket_describe(search->sockets,
                    &(struct socket_place){file->pid, file->pid, file->fd, file->id}, socket);
}

static bool is_display_server(struct relay_search *search, const struct open_file *file)
{
    struct socket_details socket;

    describe_socket(search, file, &socket);
    return memmem(socket.path, socket.path_length, "/.X11-unix/", strlen("/.X11-unix/")) ||
           memmem(socket.path, socket.path_length, "/wayland-", strlen("/wayland-"));
}

/* systemd keeps a copy of each stream to the journal, and reads none. */
static bool only_stores(uint32_t pid)
{
    char comm[COMM_SIZE] = "";

    return proc_read_comm(pid, comm) && strcmp(comm, "systemd") == 0;
}

static void add_readers(struct relay_search *search, const struct open_file *end,
                        bool displays_only)
{
    for (size_t i = 0; i < search->all.count; i++) {
        const struct open_file *file = &search->all.files[i];

        if (file->kind != end->kind || file->id != end->id || file->device != end->device ||
            !file->is_readable || file->pid == search->weft || file->pid == search->command ||
            only_stores(file->pid) || (displays_only && !is_display_server(search, file)))
            continue;
        id_list_add(&search->found, file->pid);
        if (file->kind == CHANNEL_MASTER)
            id_list_add(&search->terminal_owners, file->pid);
    }
}

static void follow_socket(struct relay_search *search, struct open_file file, enum route routes)
{
    struct socket_details socket;

    describe_socket(search, &file, &socket);
    if (socket.info.family == AF_UNIX && routes & (TO_CLIENTS | TO_DISPLAY))
        file.id = socket.info.peer;
    else if (socket.info.remote_port && routes & TO_NETWORK)
        file.id = socket_find_tcp_peer(file.pid, &socket.info);
    else
        return;
    add_readers(search, &file, socket.info.family == AF_UNIX && !(routes & TO_CLIENTS));
}

static void follow(struct relay_search *search, struct open_file file, enum route routes)
{
    if (!file.is_writable)
        return;
    if (file.kind == CHANNEL_PIPE && routes & TO_PIPES) {
        add_readers(search, &file, false);
    } else if (file.kind == CHANNEL_TERMINAL && routes & TO_TERMINALS) {
        file.kind = CHANNEL_MASTER;
        add_readers(search, &file, false);
    } else if (file.kind == CHANNEL_SOCKET && routes & (TO_NETWORK | TO_CLIENTS | TO_DISPLAY)) {
        follow_socket(search, file, routes);
    }
}

static enum route routes_of(const struct relay_search *search, uint32_t pid)
{
    char comm[COMM_SIZE] = "";

    proc_read_comm(pid, comm);
    for (size_t i = 0; i < ARRAY_SIZE(known_relays); i++)
        if (fnmatch(known_relays[i].comm_glob, comm, 0) == 0)
            return known_relays[i].routes;
    /* A terminal emulator, or one such as screen, script or sudo that writes to another. */
    if (id_list_has(&search->terminal_owners, pid))
        return TO_STANDARD_OUTPUT | TO_TERMINALS | TO_DISPLAY;
    return TO_STANDARD_OUTPUT;
}

static void search_from(struct relay_search *search, const struct open_file *output)
{
    const enum route anywhere = TO_PIPES | TO_TERMINALS | TO_NETWORK | TO_CLIENTS;

    id_list_free(&search->found);
    open_files_scan(&search->all);
    follow(search, *output, anywhere);
    for (size_t next = 0; next < search->found.count; next++) {
        uint32_t pid = search->found.ids[next];
        enum route routes = routes_of(search, pid);

        for (size_t i = 0; i < search->all.count; i++) {
            const struct open_file *file = &search->all.files[i];
            bool is_output = file->fd == STDOUT_FILENO && routes & TO_STANDARD_OUTPUT;

            if (file->pid == pid)
                follow(search, *file, is_output ? anywhere : routes);
        }
    }
    open_files_free(&search->all);
    id_list_free(&search->terminal_owners);
}

static bool is_busy(uint32_t pid)
{
    struct proc_status status;

    return proc_read_status(pid, &status) && (status.state == 'R' || status.state == 'D');
}

static bool any_is_busy(const struct id_list *pids)
{
    for (size_t i = 0; i < pids->count; i++)
        if (is_busy(pids->ids[i]))
            return true;
    return false;
}

static bool are_same(const struct id_list *a, const struct id_list *b)
{
    return a->count == b->count &&
           (!a->count || memcmp(a->ids, b->ids, a->count * sizeof(*a->ids)) == 0);
}

/* The shell may still be starting the rest of the pipeline, and holding its pipes meanwhile. */
static void search_until_settled(struct relay_search *search, const struct open_file *output)
{
    uint64_t deadline = clock_now() + SETTLING_TIME;

    for (bool is_settled = false; !is_settled && clock_now() < deadline;) {
        SCOPED(id_list_free) struct id_list before = search->found;
        bool was_busy = is_busy((uint32_t)getppid()) || any_is_busy(&before);

        if (was_busy)
            usleep(5000);
        search->found = (struct id_list){0};
        search_from(search, output);
        is_settled = !was_busy && are_same(&before, &search->found);
    }
}

/* The processes that pass on what is written to `fd`, nearest first; never weft or `command`. */
static struct id_list find_relays(int fd, uint32_t command)
{
    struct open_file output;

    if (!proc_is_ours() || !open_file_describe((uint32_t)getpid(), fd, &output))
        return (struct id_list){0};

    struct relay_search search = {
        .sockets = socket_lookup_new(), .weft = (uint32_t)getpid(), .command = command};

    search_from(&search, &output);
    if (output.kind == CHANNEL_PIPE)
        search_until_settled(&search, &output);
    socket_lookup_free(search.sockets);
    return search.found;
}

void feedback_find_readers(const struct session *session, uint32_t weft, struct id_list *readers)
{
    struct relay_search search = {.sockets = socket_lookup_new(), .weft = weft};

    /* Standard error takes the notices. */
    for (size_t i = 0; i <= session->output_count; i++) {
        int fd = i < session->output_count ? writer_fd(session->outputs[i].writer) : STDERR_FILENO;
        struct open_file output;

        if (open_file_describe(weft, fd, &output))
            search_from(&search, &output);
        for (size_t j = 0; j < search.found.count; j++)
            id_list_add(readers, search.found.ids[j]);
    }
    id_list_free(&search.found);
    socket_lookup_free(search.sockets);
}

/* Nearly any event can come from passing on text. */
static bool is_relaying_event(const struct selector *selector)
{
    return selector->kind != SELECT_SYSCALLS && selector->kind != SELECT_MARKER &&
           !selector->only_switches &&
           fnmatch("sched:sched_process_[ef]*", selector->text, FNM_CASEFOLD) != 0;
}

static bool would_feed(const struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        if (is_relaying_event(&selection->selectors[i]))
            return true;
    FOR_EACH_CALL_NUMBER(number)
        if (selection_syscall(selection, ABI_NATIVE, number) &&
            syscall_has_role(syscall_find(ABI_NATIVE, number), ROLE_RECURS))
            return true;
    return false;
}

void feedback_exclude(struct scope *scope, const struct selection *selection, int output_fd)
{
    SCOPED(id_list_free) struct id_list relays = {0};
    SCOPED(id_list_free) struct id_list family = {0};
    SCOPED(text_free) struct text names = {0};

    if (would_feed(selection))
        relays = find_relays(output_fd, scope->command);
    scope_list_processes(scope, &family);
    for (size_t i = 0; i < relays.count; i++) {
        uint32_t pid = relays.ids[i];
        char comm[COMM_SIZE] = "";

        if (id_list_has(&scope->pids, pid) || id_list_has(&scope->excluded, pid) ||
            (!scope->system_wide && !id_list_has(&family, pid)))
            continue;
        id_list_add(&scope->excluded, pid);
        proc_read_comm(pid, comm);
        text_add(&names, names.length ? ", " : "");
        escape_plain(&names, comm, strlen(comm));
        text_printf(&names, "/%u", pid);
    }
    if (names.length)
        notice("leaving out what carries this output: %s; -o FILE or -p PID brings them in",
               text_string(&names));
}
