/* Steps the frames whose DWARF expressions a rule cannot hold, such as those of the PLT. */
#include <libunwind.h>

#include "debuginfo/rule/rule.h"

/* libunwind exports this for remote unwinders, but declares it in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *procedure, int need_unwind_info, void *context);

enum {
    ROW_ADDRESS = 8 /* where no process has memory */
};

/* All that libunwind sees: registers, the stack's copy, .eh_frame, and a search table of one row.
 */
struct remote_frame {
    struct unwind_cursor cursor;
    const Elf_Data *entries;
    uint64_t ip, entries_address;
    int32_t row[2];
    bool found;
};

static int access_memory(UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                         int write, void *context)
{
    const struct remote_frame *frame = context;
    uint64_t offset = address - frame->entries_address;

    *value = 0;
    if (address == ROW_ADDRESS)
        memcpy(value, frame->row, sizeof(frame->row));
    else if (offset < frame->entries->d_size)
        memcpy(value, (const char *)frame->entries->d_buf + offset,
               MIN(sizeof(*value), frame->entries->d_size - offset));
    else if (-offset < sizeof(*value)) /* an aligned word that starts before the first entry */
        memcpy((char *)value - offset, frame->entries->d_buf, sizeof(*value) + offset);
    else if (!cursor_load(&frame->cursor, address, value))
        return -UNW_EINVAL;
    return write ? -UNW_EINVAL : 0;
}

/* On both architectures, libunwind's numbers are DWARF's, and the ip comes after them. */
static int access_register(UNUSED unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *context)
{
    const struct remote_frame *frame = context;
    bool is_ip = number == frame->cursor.arch->register_count;

    if (write || (!is_ip && (number < 0 || number >= REGISTER_COUNT ||
                             !(frame->cursor.known & SLOT_BIT(number)))))
        return -UNW_EBADREG;
    *value = is_ip ? frame->ip : frame->cursor.slots[number];
    return 0;
}

static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *procedure,
                          int need_unwind_info, void *context)
{
    struct remote_frame *frame = context;
    unw_dyn_info_t table = {
        .end_ip = UINT64_MAX,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = frame->entries_address, .table_data = ROW_ADDRESS, .table_len = 1},
    };
    int result = search_unwind_table(space, ip, &table, procedure, need_unwind_info, context);

    frame->found = result == 0;
    return result;
}

static void put_procedure(UNUSED unw_addr_space_t space, UNUSED unw_proc_info_t *procedure,
                          UNUSED void *context)
{
}

static int find_dynamic_list(UNUSED unw_addr_space_t space, UNUSED unw_word_t *address,
                             UNUSED void *context)
{
    return -UNW_ENOINFO;
}

bool libunwind_step(struct unwind_cursor *cursor, const struct cfi_table *table, uint32_t fde,
                    uint64_t address, uint64_t bias)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = put_procedure,
        .get_dyn_info_list_addr = find_dynamic_list,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    struct remote_frame frame = {*cursor, &table->entries, address + bias, table->address + bias,
                                 .row = {(int32_t)(address - table->address), (int32_t)fde}};
    uint8_t stack_pointer = cursor->arch->stack_pointer;
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    unw_cursor_t remote;
    /* Without `found`, the step was libunwind's guess at a frame pointer. */
    bool stepped = space && unw_init_remote(&remote, space, &frame) == 0 && unw_step(&remote) > 0 &&
                   frame.found && unw_get_reg(&remote, UNW_REG_IP, &cursor->slots[SLOT_IP]) == 0;

    cursor->known = 0;
    for (int number = 0; stepped && number < cursor->arch->register_count; number++)
        if (unw_get_reg(&remote, number, &cursor->slots[number]) == 0)
            cursor->known |= SLOT_BIT(number);
    unw_destroy_addr_space(space);
    cursor->slots[SLOT_IP] = arch_plain_address(cursor->arch, cursor->slots[SLOT_IP]);
    /* On aarch64, libunwind 1.6 passes off a failure as a step that leaves the stack alone. */
    return stepped && cursor->slots[stack_pointer] > frame.cursor.slots[stack_pointer];
}
