/* ioctl requests on no descriptor, with structs as a driver would leave them after a success. */
#include <linux/btrfs.h>
#include <linux/dm-ioctl.h>
#include <linux/input.h>
#include <linux/kvm.h>
#include <linux/userfaultfd.h>
#include <linux/videodev2.h>
#include <stddef.h>

#include "harness.h"

#define REQUEST(request, argument) CALL(ioctl, -1, request, argument)

static void input(void)
{
    uint8_t keys[96] = {1 << KEY_ESC, [KEY_A / 8] = 1 << KEY_A % 8};

    REQUEST(EVIOCGBIT(EV_KEY, sizeof(keys)), keys);
    REQUEST(EVIOCGABS(ABS_Y), (&(struct input_absinfo){5, -127, 127, 1, 2, 3}));
}

static void mapper(void)
{
    struct table {
        struct dm_ioctl header;
        struct {
            struct dm_target_spec spec;
            char parameters[24];
        } targets[3];
    } table = {
        {{4}, sizeof(table), offsetof(struct table, targets), 3, .name = "joined"},
        {{{0, 8, 0, sizeof(table.targets[0]), "linear"}, "/dev/loop0 0"},
         {{8, 8, 0, sizeof(table.targets[0]), "zero"}, ""},
         {{16, 8, 0, 0, "error"}, ""}},
    };

    REQUEST(DM_TABLE_LOAD, &table);
    /* In an answer, the offsets count from the first target. */
    table.targets[1].spec.next *= 2;
    REQUEST(DM_TABLE_STATUS, &table);
    table.targets[0].spec.next = 8;
    REQUEST(DM_TABLE_LOAD, &table);
}

static void btrfs(void)
{
    struct btrfs_ioctl_search_args search = {.key = {.tree_id = 1, .nr_items = 2}};
    const struct btrfs_ioctl_search_header items[] = {{7, 5, 0, 132, 3}, {8, 257, 1, 144, 0}};

    memcpy(search.buf, &items[0], sizeof(*items));
    memcpy(search.buf + sizeof(*items) + items[0].len, &items[1], sizeof(*items));
    REQUEST(BTRFS_IOC_TREE_SEARCH, &search);
}

/* Not every system has DRM's headers. */
static void graphics(void)
{
    uint32_t handles[] = {3, 4}, dumb_buffer[] = {480, 640, 32, 0, 1, 2560, 1228800, 0};
    struct {
        int major, minor, patchlevel;
        struct {
            size_t length;
            const char *bytes;
        } name, date, description;
    } version = {1, 0, 0, .name = {4, "vkms"}};
    struct {
        uint64_t handles, timeout;
        uint32_t count, flags, first_signaled, padding;
    } wait_of_linux_6_1 = {(uintptr_t)handles, 1000, 2, 1, 1, 0};

    REQUEST(_IOWR('d', 0, version), &version);
    REQUEST(_IOWR('d', 0xb2, dumb_buffer), dumb_buffer);
    REQUEST(_IOWR('d', 0xc3, wait_of_linux_6_1), &wait_of_linux_6_1);
    REQUEST(VIDIOC_G_FMT, (&(struct v4l2_format){V4L2_BUF_TYPE_VIDEO_CAPTURE,
                                                 .fmt.pix = {640, 480, V4L2_PIX_FMT_YUYV}}));
}

static void machines(void)
{
    uint64_t number = 0x1234;

    REQUEST(KVM_IRQ_LINE, (&(struct kvm_irq_level){.irq = 4, .level = 1}));
    REQUEST(KVM_GET_ONE_REG, (&(struct kvm_one_reg){KVM_REG_SIZE_U64 | 2, (uintptr_t)&number}));
    REQUEST(UFFDIO_API, (&(struct uffdio_api){UFFD_API, 0, 1ULL << _UFFDIO_API}));
}

int main(void)
{
    input();
    mapper();
    btrfs();
    graphics();
    machines();
    return 0;
}
