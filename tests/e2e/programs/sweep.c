/* Failing calls with every number in a range, to find names that the descriptions lack. */
#include <arpa/inet.h>
#include <linux/ioctl.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BAD_TYPE = -1,
    LEVEL_RDS = 276,
    FIRST_RDS_INFO = 10000
};

static void sweep_options(long level, long first, long count)
{
    for (long name = first; name < first + count; name++) {
        syscall(SYS_getsockopt, -1, level, name, NULL, NULL);
        syscall(SYS_setsockopt, -1, level, name, NULL, 0);
    }
}

static void sweep_sockets(void)
{
    for (unsigned protocol = 0; protocol <= 0xffff; protocol++)
        syscall(SYS_socket, AF_PACKET, BAD_TYPE, htons((uint16_t)protocol));
    for (long family = 0; family < 50; family++)
        for (long protocol = 0; protocol < 270; protocol++)
            syscall(SYS_socket, family, BAD_TYPE, protocol);
    for (long level = 0; level < 300; level++)
        sweep_options(level, 0, 130);
    sweep_options(LEVEL_RDS, FIRST_RDS_INFO, 20);
}

/* The commonest kinds of request: without a size, and with that of an int in each direction. */
static void sweep_requests(void)
{
    for (unsigned request = 0; request <= 0xffff; request++)
        for (unsigned direction = _IOC_NONE; direction <= (_IOC_READ | _IOC_WRITE); direction++)
            syscall(SYS_ioctl, -1, _IOC(direction, 0, request, direction ? sizeof(int) : 0), 0xbad);
}

int main(void)
{
    sweep_sockets();
    sweep_requests();
    for (long operation = 0; operation < 0x1200; operation += 0x100)
        syscall(SYS_quotactl, operation << 8, NULL, 0, NULL);
    return 0;
}
