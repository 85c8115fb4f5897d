/* The name of an ioctl request. */
#include <errno.h>
#include <inttypes.h>
#include <linux/ioctl.h>
#include <sys/stat.h>

#include "abi/nodes.h"
#include "decode/decoding.h"

enum {
    SOUND_MAJOR = 14,
    FIRST_SHARED_WITH_SOUND = 0x5402, /* TCSETS, TCSETSW and TCSETSF */
    LAST_SHARED_WITH_SOUND = 0x5404,
};

struct request_names {
    const struct catalog_entry *listed;
    size_t count;
    struct value *macro; /* the member of `request_macro`, or NULL */
};

/* Where the descriptor was not captured, anything that takes the request passes for a terminal. */
static bool is_terminal(struct decoding *decoding, int32_t fd)
{
    const struct decoded_descriptor *descriptor = decoding_descriptor(decoding, fd)->descriptor;

    if (descriptor && descriptor->info.mode)
        return S_ISCHR(descriptor->info.mode) && descriptor->info.device_major != SOUND_MAJOR;
    return fd >= 0 && decoding->result != -ENOTTY && decoding->result != -EBADF;
}

static struct request_names find_names(struct decoding *decoding, uint32_t request, int32_t fd)
{
    struct request_names names = {0};
    const struct value *found =
        _IOC_DIR(request) ? decode_number_as(decoding, "request_macro", request) : NULL;

    names.macro = found ? found->children : NULL;
    names.listed =
        catalog_choose(constant_set_find(decoding->abi, "ioctl_request"), request, &names.count);
    if (request >= FIRST_SHARED_WITH_SOUND && request <= LAST_SHARED_WITH_SOUND && names.count &&
        is_terminal(decoding, fd)) {
        names.listed += names.count - 1;
        names.count = 1;
    }
    return names;
}

/* A number that several drivers use has all their names. */
static const char *listed_name(struct decoding *decoding, const struct request_names *names)
{
    const char *name = node_names + names->listed[0].name;

    for (size_t i = 1; i < names->count; i++)
        name = decoding_printf(decoding, "%s or %s", name, node_names + names->listed[i].name);
    return name;
}

static const char *macro_name(struct decoding *decoding, const struct value *macro)
{
    const char *name = macro->name;

    FOR_EACH_VALUE(operand, macro->children) {
        const char *text = operand->kind != VALUE_CONSTANTS
                               ? decoding_printf(decoding, "%" PRIu64, operand->raw)
                           : operand->count ? operand->constants[0]->name
                                            : decoding_printf(decoding, "%#" PRIx64, operand->raw);

        name = decoding_printf(decoding, "%s%s%s%s", name, operand == macro->children ? "(" : ", ",
                               text, operand->next ? "" : ")");
    }
    return name;
}

static const char *name_by_parts(struct decoding *decoding, uint32_t request)
{
    static const char directions[][24] = {"_IOC_NONE", "_IOC_WRITE", "_IOC_READ",
                                          "_IOC_READ|_IOC_WRITE"};

    return decoding_printf(decoding, "_IOC(%s, %#x, %#x, %#x)", directions[_IOC_DIR(request)],
                           _IOC_TYPE(request), _IOC_NR(request), _IOC_SIZE(request));
}

/* A macro yields to a listed name, but a request's earlier number does not. */
static const char *own_name(struct decoding *decoding, const struct request_names *names,
                            uint32_t request)
{
    if (!names->count)
        return names->macro ? macro_name(decoding, names->macro) : name_by_parts(decoding, request);
    if (!names->macro || names->macro->children)
        return listed_name(decoding, names);
    return decoding_printf(decoding, "%s or %s", names->macro->name, listed_name(decoding, names));
}

static bool strace_lacks(struct decoding *decoding, const struct catalog_entry *entry)
{
    size_t count;
    const struct catalog_entry *own =
        catalog_choose(constant_set_find(decoding->abi, "ioctl_own_name"), entry->value, &count);

    while (count && own[count - 1].name != entry->name)
        count--;
    return count;
}

static void add_name(struct decoding *decoding, struct value *list, const char *name)
{
    value_append(list, name, decoding_value(decoding, VALUE_STRUCT, 0));
}

/* strace's alternatives, as structs of operands: a macro, the listed names, an earlier number. */
static struct value *names_of_strace(struct decoding *decoding, struct request_names names,
                                     uint32_t request)
{
    struct value list = {0};

    if (names.macro && names.macro->children)
        value_append(&list, names.macro->name, names.macro);
    for (size_t i = 0; i < names.count; i++)
        if (!strace_lacks(decoding, &names.listed[i]))
            add_name(decoding, &list, node_names + names.listed[i].name);
    if (names.macro && !names.macro->children)
        add_name(decoding, &list, names.macro->name);
    if (!list.count)
        add_name(decoding, &list, name_by_parts(decoding, request));
    return list.children;
}

DECODER(ioctl_request)
{
    uint32_t request = (uint32_t)value->raw;
    struct request_names names = find_names(decoding, request, (int32_t)operands[0]);

    decoding_give_name(decoding, value, own_name(decoding, &names, request));
    if (decoding->options.for_strace) {
        value->children = names_of_strace(decoding, names, request);
        value->form = FORM_request_names;
    }
    return value;
}
