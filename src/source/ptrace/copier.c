#include "source/ptrace/copier.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "abi/plan_step.h"
#include "base/file.h"
#include "debuginfo/signed_address.h"
#include "proc/descriptor.h"
#include "record/chunks.h"
#include "source/ptrace/goroutine.h"
#include "source/ptrace/python.h"
#include "source/ptrace/registers.h"

enum {
    DEFAULT_STACK_COPY = 128 << 10,
};

/* How much the next chunk may hold. */
static size_t budget_left(const struct copier *copier)
{
    size_t used = copier->record->length;

    return used + PLAN_SHORT_COPY < PLAN_COPY_BUDGET ? PLAN_COPY_BUDGET - used : PLAN_SHORT_COPY;
}

static void add_scratch(struct copier *copier, struct chunk chunk)
{
    chunk.phase = (uint8_t)copier->phase;
    chunk.length = (uint32_t)copier->scratch.length;
    if (copier->record->length + sizeof(chunk) + chunk.length <= RECORD_MAX_SIZE &&
        !plan_outputs_touch(&copier->outputs, &chunk))
        record_add_chunk(copier->record, chunk, copier->scratch.data);
}

static size_t read_to_scratch(struct copier *copier, uint64_t address, size_t size)
{
    copier->scratch.length = 0;
    copier->scratch.length =
        task_memory_read(&copier->memory, address, text_reserve(&copier->scratch, size), size);
    return copier->scratch.length;
}

static void add_memory(struct copier *copier, struct chunk chunk, uint64_t size)
{
    size_t allowed = MIN(size, budget_left(copier));

    chunk.kind = CHUNK_MEMORY;
    if (read_to_scratch(copier, chunk.address, allowed) < allowed)
        chunk.status = CHUNK_FAULTED;
    else if (allowed < size)
        chunk.status = CHUNK_CUT;
    add_scratch(copier, chunk);
}

static void add_string(struct copier *copier, struct chunk chunk, uint64_t limit)
{
    copier->scratch.length = 0;
    chunk.kind = CHUNK_STRING;
    chunk.status = task_memory_read_string(&copier->memory, chunk.address,
                                           MIN(limit, budget_left(copier)), &copier->scratch);
    add_scratch(copier, chunk);
}

void copier_forget(struct copier *copier, uint32_t tid)
{
    page_guard_forget(&copier->memory.guard, tid);

    struct fd_dir *dir = &copier->fd_dirs[tid % CACHED_FD_DIRS];

    if (dir->tid)
        close(dir->fd);
    dir->tid = 0;
}

static int fd_dir(struct copier *copier)
{
    uint32_t tid = copier->memory.tid;
    struct fd_dir *dir = &copier->fd_dirs[tid % CACHED_FD_DIRS];

    if (dir->tid != tid) {
        copier_forget(copier, tid);
        dir->fd = open(SHORT_PATH("/proc/%u/fd", tid), O_PATH | O_CLOEXEC);
        dir->tid = dir->fd < 0 ? 0 : tid;
    }
    return dir->tid ? dir->fd : AT_FDCWD;
}

static void name_descriptor(struct copier *copier, struct chunk chunk, int fd)
{
    chunk.kind = CHUNK_DESCRIPTOR;
    chunk.address = (uint64_t)(int64_t)fd;
    if (copier->is_late ||
        !proc_describe_descriptor_at(fd_dir(copier), copier->sockets, copier->pid,
                                     copier->memory.tid, fd, &copier->scratch))
        return;
    add_scratch(copier, chunk);

    const struct descriptor_info *info = (const void *)copier->scratch.data;
    uint64_t *string_limit = &copier->host.registers[PLAN_STRING_LIMIT];

    if (info->kind == DESCRIPTOR_SOCKET && socket_is_on_dns_port((const void *)(info + 1)))
        *string_limit = MAX(*string_limit, DNS_COPY);
    chunk.kind = CHUNK_PATH_HEAD;
    if (copier->wants.file_identities && info->flags & DESCRIPTOR_CUT &&
        proc_read_path_head(copier->memory.tid, fd, &copier->scratch))
        add_scratch(copier, chunk);
}

static void add_descriptor(struct copier *copier, struct chunk chunk, int fd)
{
    if (fd == AT_FDCWD) {
        if (!copier->wants.working_directory || copier->has_working_directory)
            return;
        copier->has_working_directory = true;
    } else if (fd < 0 || !copier->wants.descriptors) {
        return;
    }
    name_descriptor(copier, chunk, fd);
}

/* Names one that decoding depends on, though no descriptors may be wanted. */
static void examine_descriptor(struct copier *copier, struct chunk chunk, int fd)
{
    if (!copier->sockets)
        copier->sockets = socket_lookup_new();
    name_descriptor(copier, chunk, fd);
}

static bool is_netlink(struct plan_host *host, int fd)
{
    struct copier *copier = CONTAINER_OF(host, struct copier, host);
    const char *link = SHORT_PATH("/proc/%u/fd/%d", copier->memory.tid, fd);
    char protocol[16] = "";
    struct statx file;

    /* Asking another kind of file for an attribute could wait for the task that is stopped. */
    if (!copier->wants.memory || statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &file) < 0 ||
        !S_ISSOCK(file.stx_mode) ||
        getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1) < 0 ||
        strcmp(protocol, "NETLINK") != 0)
        return false;
    if (!copier->wants.descriptors)
        examine_descriptor(copier, (struct chunk){0}, fd);
    return true;
}

static void capture(struct plan_host *host, const struct plan_op *op, uint64_t a, uint64_t operand)
{
    struct copier *copier = CONTAINER_OF(host, struct copier, host);
    struct chunk chunk = {.argument = op->flags & PLAN_ARGUMENT_MASK, .address = a};

    if (op->code == PLAN_OUTPUT) {
        plan_outputs_add(&copier->outputs, a, operand);
    } else if (op->code == PLAN_DESCRIPTOR && operand && copier->wants.memory && (int)a >= 0) {
        examine_descriptor(copier, chunk, (int)a);
    } else if (op->code == PLAN_DESCRIPTOR) {
        add_descriptor(copier, chunk, (int)a);
    } else if (op->code == PLAN_PATH && a && copier->wants.paths) {
        add_string(copier, chunk, PLAN_PATH_LIMIT);
        if (copier->scratch.length && copier->scratch.data[0] != '/')
            add_descriptor(copier, chunk, AT_FDCWD);
    } else if (op->code == PLAN_STRING && a && copier->wants.memory) {
        add_string(copier, chunk, operand);
    } else if (op->code == PLAN_COPY && a && operand && copier->wants.memory) {
        add_memory(copier, chunk, operand);
    }
}

static uint64_t load(struct plan_host *host, uint64_t address, uint32_t size)
{
    struct copier *copier = CONTAINER_OF(host, struct copier, host);
    uint64_t number;

    return task_memory_read_number(&copier->memory, address, size, &number) ? number : 0;
}

void copier_init(struct copier *copier, const struct capture_wants *wants)
{
    *copier = (struct copier){.host = {load, capture, is_netlink, NULL}, .wants = *wants};
    copier->sockets = wants->descriptors ? socket_lookup_new() : NULL;
    task_memory_init(&copier->memory);
}

void copier_destroy(struct copier *copier)
{
    for (uint32_t slot = 0; slot < CACHED_FD_DIRS; slot++)
        copier_forget(copier, slot);
    socket_lookup_free(copier->sockets);
    text_free(&copier->scratch);
}

void copier_begin(struct copier *copier, struct text *record, enum chunk_phase phase)
{
    copier->record = record;
    copier->pid = record_in(record)->pid;
    copier->phase = phase;
    copier->has_working_directory = copier->is_late = false;
    copier->outputs.count = 0;
    task_memory_select(&copier->memory, record_in(record)->tid);
}

void copier_add_late_inputs(struct copier *copier, const struct syscall *syscall,
                            uint64_t registers[PLAN_REGISTERS])
{
    copier->is_late = true;
    plan_run(syscall_plans, syscall->output_plan, registers, &copier->host);
    plan_run(syscall_plans, syscall->entry_plan, registers, &copier->host);
}

/* On every processor here, a frame starts with the caller's frame pointer and a return address. */
static void add_callchain(struct copier *copier, const struct task_registers *registers,
                          uint32_t depth)
{
    struct chunk chunk = {.kind = CHUNK_USER_CALLCHAIN};
    uint64_t address = registers->dwarf.ip, frame = registers->frame_pointer;
    uint64_t lowest = registers->stack_pointer;
    size_t word = registers->word_size;

    copier->scratch.length = 0;
    for (uint32_t count = 0; address; count++) {
        if (count == depth) {
            chunk.status = CHUNK_CUT;
            break;
        }
        text_add_bytes(&copier->scratch, &address, sizeof(address));
        if (frame < lowest ||
            !task_memory_read_number(&copier->memory, frame + word, word, &address))
            break;
        address = without_signature(address);
        lowest = frame + 1;
        task_memory_read_number(&copier->memory, frame, word, &frame);
    }
    add_scratch(copier, chunk);
}

static void add_stack_copy(struct copier *copier, const struct task_registers *registers,
                           size_t size)
{
    struct chunk values = {.kind = CHUNK_USER_REGISTERS, .length = sizeof(registers->dwarf)};
    struct chunk stack = {.kind = CHUNK_USER_STACK, .address = registers->stack_pointer};

    record_add_chunk(copier->record, values, &registers->dwarf);
    if (read_to_scratch(copier, stack.address, size) == size)
        stack.status = CHUNK_CUT;
    add_scratch(copier, stack);
    goroutine_add_stack(copier->record, &copier->memory, registers, copier->go_thread,
                        &copier->scratch);
}

static void add_python_frames(struct copier *copier, const struct task_registers *registers,
                              uint32_t depth)
{
    if (copier->seeks_python && registers->dwarf.abi == ABI_NATIVE)
        python_add_stack(copier->record, &copier->memory, registers, depth, &copier->scratch);
}

void copier_add_stack(struct copier *copier, const struct stack_request *request)
{
    struct chunk depth = {.kind = CHUNK_STACK_DEPTH, .address = request->depth};
    struct task_registers registers;

    if (request->method == CALL_GRAPH_NONE || !task_registers_read(copier->memory.tid, &registers))
        return;
    record_add_chunk(copier->record, depth, NULL);
    if (request->method == CALL_GRAPH_FP)
        add_callchain(copier, &registers, request->depth);
    else
        add_stack_copy(copier, &registers,
                       request->copy_size ? request->copy_size : DEFAULT_STACK_COPY);
    add_python_frames(copier, &registers, request->depth);
}

void copier_add_stack_at(struct copier *copier, const struct stack_request *request,
                         const struct task_registers *registers)
{
    struct chunk depth = {.kind = CHUNK_STACK_DEPTH, .address = request->depth};

    if (request->method == CALL_GRAPH_NONE || !request->depth)
        return;
    record_add_chunk(copier->record, depth, NULL);
    add_stack_copy(copier, registers, request->copy_size ?: DEFAULT_STACK_COPY);
    add_python_frames(copier, registers, request->depth);
}
