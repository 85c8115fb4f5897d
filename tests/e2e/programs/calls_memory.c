/* The calls on memory, apart from mmap, munmap, mprotect and brk. */
#include <fcntl.h>
#include <linux/membarrier.h>
#include <linux/mempolicy.h>
#include <sys/uio.h>

#include "harness.h"

#define PAGE ((size_t)getpagesize())

enum {
    MAP_SHADOW_STACK_CALL = 453,
    MSEAL_CALL = 462,
    UNALIGNED = 1, /* an address that makes a call fail */
};

static void ranges(char *pages)
{
    unsigned char resident[64];

    CALL(madvise, pages, PAGE, MADV_DONTNEED);
    EXPECT("madvise(start: %p, len_in: %zu, behavior: DONTNEED)", (void *)pages, PAGE);
    for (int advice = -1; advice < 106; advice += advice == 27 ? 72 : 1)
        CALL(madvise, UNALIGNED, -1, advice);
    CALL(mremap, pages, PAGE, PAGE, MREMAP_MAYMOVE, 5);
    EXPECT("mremap(<*>, flags: MAYMOVE) = %p", (void *)pages);
    for (int flags = 0; flags < 9; flags++) {
        CALL(mremap, UNALIGNED, -1, 0, flags, pages);
        CALL(msync, UNALIGNED, 1, flags);
    }
    pages[PAGE] = 1;
    CALL(mincore, pages, 2 * PAGE + 1, resident);
    EXPECT("mincore(<*>, vec: [0, 1, 0])");
    CALL(mincore, pages, 64 * PAGE, resident);
    CALL(mincore, pages, 0, resident);
    CALL(mincore, UNALIGNED, -1, resident);
    CALL(mlock, pages, 1);
    CALL(mlock2, pages, 1, MLOCK_ONFAULT);
    CALL(mlock2, NULL, -1, 6);
    CALL(munlock, pages, 1);
    CALL(mlockall, -1);
    CALL(mlockall, 0);
    CALL(munlockall);
    CALL(remap_file_pages, pages, PAGE, PROT_READ, 3, MAP_SHARED | MAP_NONBLOCK);
    CALL(remap_file_pages, NULL, -1, 0, -1, 0);
    CALL_NUMBER(MSEAL_CALL, UNALIGNED, PAGE, 5);
    CALL_NUMBER(MAP_SHADOW_STACK_CALL, NULL, 1, -1);
    CALL_NUMBER(MAP_SHADOW_STACK_CALL, UNALIGNED, -1, 0);
}

static void nodes(char *pages)
{
    unsigned long *mask = at_page_end(2 * sizeof(long)), answer[1024 / BITS];
    int mode, status[2];

    mask[0] = 1;
    CALL(mbind, pages, PAGE, MPOL_BIND | MPOL_F_STATIC_NODES, mask, 2, MPOL_MF_STRICT);
    EXPECT("mbind(<*>, mode: BIND|<*>STATIC_NODES, nmask: [0x1], maxnode: 2, flags: STRICT)");
    CALL(mbind, UNALIGNED, 0, -1, mask, 3 * BITS, -1);
    CALL(mbind, UNALIGNED, 0, 9, mask, -1, 8);
    CALL(mbind, UNALIGNED, 0, 9 | MPOL_F_STATIC_NODES, NULL, 5, 0);
    CALL(mbind, UNALIGNED, 0, 0x10001, BAD_ADDRESS, 5, 0);
    for (int i = 0; i < 8; i++)
        CALL(set_mempolicy, i, mask, i < 2 ? i : BITS - 3 + i);
    CALL(set_mempolicy, MPOL_DEFAULT, NULL, 0);
    CALL(get_mempolicy, &mode, answer, 1024, pages, MPOL_F_ADDR);
    CALL(get_mempolicy, &mode, answer, 1024, NULL, 0);
    CALL(get_mempolicy, &mode, NULL, 0, pages, MPOL_F_ADDR | MPOL_F_NODE);
    CALL(get_mempolicy, &mode, answer, 1024, NULL, -1);
    CALL(migrate_pages, 0, BITS + 1, mask, mask);
    CALL(move_pages, 0, 2, ((void *[]){pages + PAGE, NULL}), NULL, status, MPOL_MF_MOVE);
    CALL(move_pages, -1, 2, BAD_ADDRESS, ((int[]){0, -1}), status, -1);
    CALL(set_mempolicy_home_node, pages, PAGE, -1, 5);
}

static void other_process(void)
{
    char text[] = "some text", copy[16] = "";
    struct iovec whole = {text, 9}, parts[] = {{copy, 4}, {copy + 4, 12}};

    CALL(process_vm_readv, getpid(), parts, 2, &whole, 1, 0);
    EXPECT("process_vm_readv(<*>lvec: [{iov_base: \"some\", iov_len: 4}, {iov_base: \" text\", "
           "iov_len: 12}], liovcnt: 2, rvec: [{iov_base: %p, iov_len: 9}], riovcnt: 1)",
           (void *)text);
    CALL(process_vm_readv, getpid(), parts, 2, BAD_ADDRESS, -1, 9);
    CALL(process_vm_writev, getpid(), &whole, 1, parts, 2, 0);
    CALL(process_vm_writev, 0, NULL, 1, NULL, 0, -1);
    CALL(process_madvise, -1, parts, 2, MADV_COLD, 0);
    CALL(process_madvise, -10000, NULL, 2, 99, 5);
    CALL(process_mrelease, -1, 5);
}

static void descriptors_and_keys(void)
{
    char name[300] = "";

    CALL(memfd_create, "scratch", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    EXPECT("memfd_create(uname: <*>scratch<*>, flags: CLOEXEC|ALLOW_SEALING) = <*>");
    CALL(memfd_create, memset(name, 'n', sizeof(name) - 1), 0);
    CALL(memfd_create, NULL, -1);
    CALL(memfd_create, BAD_ADDRESS, MFD_HUGETLB | 21 << 26);
    CALL(memfd_create, BAD_ADDRESS, 21 << 26);
    CALL(memfd_create, BAD_ADDRESS, 0x100);
    CALL(memfd_secret, O_CLOEXEC | 1);
    CALL(memfd_secret, 1);
    CALL(userfaultfd, O_CLOEXEC | O_NONBLOCK | 1);
    CALL(userfaultfd, -1);
    CALL(userfaultfd, 4);
    CALL(pkey_alloc, 1, -1);
    CALL(pkey_alloc, 1, 0);
    CALL(pkey_alloc, 1, 16);
    CALL(pkey_free, -1);
    CALL(membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
    EXPECT("membarrier(cmd: QUERY) = <*>PRIVATE_EXPEDITED<*>");
    CALL(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ, MEMBARRIER_CMD_FLAG_CPU, 1);
    CALL(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ, 0, 1);
    CALL(membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 1);
    CALL(membarrier, 512, 0, 0);
    CALL(membarrier, 3, -1, -1);
}

int main(void)
{
    char *pages = mmap(NULL, 64 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    begin_calls();
    ranges(pages);
    nodes(pages);
    other_process();
    descriptors_and_keys();
    return end_calls();
}
