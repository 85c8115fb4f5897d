/* ioctl: the requests for network interfaces and block devices. What would change one gets no fd.
 */
#include <net/if.h>
#include <netinet/in.h>

#include <linux/blkpg.h>
#include <linux/blktrace_api.h>
#include <linux/fs.h>
#include <linux/hdreg.h>
#include <linux/if_tun.h>
#include <linux/loop.h>
#include <linux/sockios.h>

#include "harness.h"

#define FOR_EACH(request, ...) \
    for (const unsigned *request##s = (const unsigned[]){__VA_ARGS__, 0}; *request##s; request##s++)

static void interface_requests(long fd)
{
    struct sockaddr_in address = {AF_INET, htons(1), {htonl(0x7f000002)}, {0}};
    struct ifreq request = {.ifr_name = "lo"};

    CALL(ioctl, fd, SIOCGIFINDEX, &request);
    EXPECT("ioctl(fd: <*>, cmd: SIOCGIFINDEX, arg: {ifr_name: \"lo\", ifr_ifindex: 1})");
    CALL(ioctl, fd, SIOCGIFNAME, &request);
    CALL(ioctl, -1, SIOCGIFNAME, &request);
    FOR_EACH(read, SIOCGIFFLAGS, SIOCGIFADDR, SIOCGIFDSTADDR, SIOCGIFBRDADDR, SIOCGIFNETMASK,
             SIOCGIFMETRIC, SIOCGIFMTU, SIOCGIFHWADDR, SIOCGIFTXQLEN, SIOCGIFMAP, SIOCGIFSLAVE)
    {
        CALL(ioctl, fd, *reads, &(struct ifreq){.ifr_name = "lo"});
        CALL(ioctl, fd, *reads, &(struct ifreq){.ifr_name = "no such name"});
    }
    memcpy(&request.ifr_addr, &address, sizeof(address));
    FOR_EACH(write, SIOCSIFFLAGS, SIOCSIFADDR, SIOCSIFDSTADDR, SIOCSIFBRDADDR, SIOCSIFNETMASK,
             SIOCSIFMETRIC, SIOCSIFMTU, SIOCSIFHWADDR, SIOCSIFTXQLEN, SIOCSIFMAP, SIOCSIFSLAVE,
             SIOCSIFNAME, SIOCDIFADDR, SIOCADDMULTI, SIOCDELMULTI, SIOCSIFHWBROADCAST, SIOCBRADDIF,
             SIOCBRDELIF, SIOCETHTOOL, SIOCGMIIPHY, SIOCBONDENSLAVE, SIOCSHWTSTAMP, SIOCBRADDBR,
             SIOCBRDELBR, SIOCSIFPFLAGS, SIOCSIFENCAP, SIOCSIFLINK, SIOCWANDEV, SIOCADDRT,
             TUNSETIFF)
    CALL(ioctl, -1, *writes, &request);
    CALL(ioctl, fd, SIOCGIFMTU, NULL);
    CALL(ioctl, -1, SIOCSIFMTU, at_page_end(8));
}

static void sockets(void)
{
    uint64_t buffer[128] = {0};
    long fd = MUST(CALL(socket, AF_INET, SOCK_DGRAM, 0));

    interface_requests(fd);
    CALL(ioctl, fd, SIOCGIFCONF, &(struct ifconf){0});
    CALL(ioctl, fd, SIOCGIFCONF, (&(struct ifconf){sizeof(buffer), {(char *)buffer}}));
    CALL(ioctl, fd, SIOCGIFCONF, (&(struct ifconf){sizeof(struct ifreq), {(char *)buffer}}));
    CALL(ioctl, fd, SIOCGIFCONF, (&(struct ifconf){3, {(char *)buffer}}));
    CALL(ioctl, -1, SIOCGIFCONF, (&(struct ifconf){-1, {BAD_ADDRESS}}));
    FOR_EACH(number, FIOGETOWN, SIOCGPGRP, SIOCATMARK, FIOSETOWN, SIOCSPGRP, SIOCOUTQNSD)
    CALL(ioctl, fd, *numbers, &(int){0});
}

static void block_devices(void)
{
    uint64_t buffer[128] = {0};
    static const uint64_t numbers[] = {4096, 1ULL << 40, 0, 0, 1, 2, 3, 4, 5};
    struct blkpg_partition partition = {512, 1024, 3, "device", "volume"};
    struct loop_config loop = {.fd = 1, .block_size = 512, .info = {.lo_offset = 9, .lo_flags = 5}};

    FOR_EACH(request, BLKROSET, BLKROGET, BLKRRPART, BLKGETSIZE, BLKFLSBUF, BLKRASET, BLKRAGET,
             BLKFRASET, BLKSECTGET, BLKSSZGET, BLKBSZGET, BLKBSZSET, BLKGETSIZE64, BLKTRACESTART,
             BLKTRACESETUP, BLKDISCARD, BLKSECDISCARD, BLKZEROOUT, BLKIOMIN, BLKGETDISKSEQ,
             HDIO_GETGEO, LOOP_SET_FD, LOOP_CLR_FD, LOOP_SET_BLOCK_SIZE, LOOP_SET_DIRECT_IO,
             LOOP_CTL_ADD, LOOP_CTL_GET_FREE)
    {
        CALL(ioctl, -1, *requests, memcpy(buffer, numbers, sizeof(numbers)));
        CALL(ioctl, -1, *requests, 0);
    }
    CALL(ioctl, -1, BLKDISCARD, ((uint64_t[]){512, 4096}));
    EXPECT("ioctl(fd: -1, cmd: BLKDISCARD, arg: [512, 4096])");
    CALL(ioctl, -1, BLKPG, (&(struct blkpg_ioctl_arg){1, 0, sizeof(partition), &partition}));
    CALL(ioctl, -1, BLKPG, (&(struct blkpg_ioctl_arg){9, 1, -1, BAD_ADDRESS}));
    CALL(ioctl, -1, LOOP_CONFIGURE, &loop);
    CALL(ioctl, -1, LOOP_SET_STATUS64, &loop.info);
}

int main(void)
{
    begin_calls();
    sockets();
    block_devices();
    return end_calls();
}
