/*
 * Learns a rule by letting libunwind take one step over a made-up machine, in which each register
 * and each word of the stack holds a token. Where the tokens end up is the rule. libunwind's own
 * cache belongs to one address space and blocks signals at each step; this one is shared, and free.
 */
#include <libunwind.h>

#include "debuginfo/rule/rule.h"

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define NATIVE_MACHINE EM_AARCH64
#else
#define NATIVE_MACHINE EM_NONE
#endif

/* Exported for remote unwinders, but in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *procedure, int need_unwind_info, void *context);

enum {
    FIRST_TOKEN = 0x100,
    TOKEN_SHIFT = 40,
    MAX_LOADS = 96,
    MAX_READS = 1 << 18,
    TABLE_ADDRESS = 0x1000, /* a row of .eh_frame_hdr, and after it the entries */
    CODE_ADDRESS = 0x40000000,
    CODE_ALIGNMENT = 0x1000, /* the PLT's rule depends on the low bits of the address */
};

/* Odd, so that an expression that rounds a token gives itself away. */
#define TOKEN_MIDDLE ((UINT64_C(1) << 31) + 1)

/* A token with an offset. Sources below REGISTER_COUNT are registers, and the rest are loads. */
struct term {
    uint64_t source;
    int32_t offset;
};

struct trial {
    const struct unwind_arch *arch;
    struct text image;
    uint64_t address;
    unw_dyn_info_t table;
    bool found;
    size_t reads;

    struct term loads[MAX_LOADS]; /* the address of each */
    size_t load_count;
};

static uint64_t token(uint64_t source)
{
    return (FIRST_TOKEN + source) << TOKEN_SHIFT | TOKEN_MIDDLE;
}

static bool read_term(const struct trial *trial, uint64_t value, struct term *term)
{
    term->source = (value >> TOKEN_SHIFT) - FIRST_TOKEN;

    int64_t offset = (int64_t)(value - token(term->source));

    term->offset = (int32_t)offset;
    return term->source < REGISTER_COUNT + trial->load_count && offset % 4 == 0 &&
           offset > -(1 << 30) && offset < 1 << 30;
}

/* Zero outside the image, where libunwind looks only for what unwinding does not need. */
static unw_word_t read_image_word(const struct trial *trial, uint64_t address)
{
    uint64_t offset = address - TABLE_ADDRESS;
    unw_word_t value = 0;

    if (offset < trial->image.length)
        memcpy(&value, trial->image.data + offset,
               MIN(sizeof(value), trial->image.length - offset));
    return value;
}

static int access_memory(UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                         int write, void *context)
{
    struct trial *trial = context;
    struct term term;
    size_t load = 0;

    if (write || ++trial->reads > MAX_READS)
        return -UNW_EINVAL;
    if (!read_term(trial, address, &term)) {
        *value = read_image_word(trial, address);
        return 0;
    }
    while (load < trial->load_count &&
           (trial->loads[load].source != term.source || trial->loads[load].offset != term.offset))
        load++;
    if (load == MAX_LOADS)
        return -UNW_EINVAL;
    trial->loads[load] = term;
    trial->load_count = MAX(trial->load_count, load + 1);
    *value = token(REGISTER_COUNT + load);
    return 0;
}

static int access_register(UNUSED unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *context)
{
    const struct trial *trial = context;
    int count = trial->arch->register_count;

    /* On both machines, libunwind's numbers are DWARF's, and the ip comes after them. */
    if (write || number < 0)
        return -UNW_EBADREG;
    *value = number < count ? token((uint64_t)number) : number == count ? trial->address : 0;
    return 0;
}

static int access_float(UNUSED unw_addr_space_t space, UNUSED unw_regnum_t number,
                        UNUSED unw_fpreg_t *value, UNUSED int write, UNUSED void *context)
{
    return -UNW_EBADREG;
}

static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *procedure,
                          int need_unwind_info, void *context)
{
    struct trial *trial = context;
    int result =
        search_unwind_table(space, ip, &trial->table, procedure, need_unwind_info, context);

    trial->found = result == 0;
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

static bool make_table(struct trial *trial, Dwarf_Frame *frame)
{
    int32_t row[2] = {(int32_t)trial->address - TABLE_ADDRESS};

    text_add_bytes(&trial->image, row, sizeof(row));
    row[1] = (int32_t)frame_encode(trial->arch, frame, trial->address, &trial->image);
    memcpy(trial->image.data, row, sizeof(row));
    trial->table = (unw_dyn_info_t){
        .end_ip = UINT64_MAX,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = TABLE_ADDRESS,
                  .table_data = TABLE_ADDRESS,
                  .table_len = 1 /* in words */},
    };
    return row[1] != 0;
}

/* Says how a value came about, in terms of a register, or of the CFA if that was itself loaded. */
static struct recovery explain(const struct trial *trial, struct term term, const struct term *cfa)
{
    struct recovery recovery = {.way = RECOVER_VALUE};

    if (term.source >= REGISTER_COUNT && term.offset == 0) {
        term = trial->loads[term.source - REGISTER_COUNT];
        recovery.way = RECOVER_LOAD;
    }
    if (term.source < REGISTER_COUNT)
        return (struct recovery){0, (uint8_t)term.source, recovery.way, term.offset};
    if (cfa && term.source == cfa->source)
        return (struct recovery){0, SLOT_CFA, recovery.way, term.offset - cfa->offset};
    return (struct recovery){.way = RECOVER_NOTHING};
}

static bool read_outcome(struct trial *trial, unw_cursor_t *cursor, struct unwind_rule *rule)
{
    const struct unwind_arch *arch = trial->arch;
    struct term cfa, term;
    unw_word_t value;

    if (unw_get_reg(cursor, UNW_REG_SP, &value) != 0 || !read_term(trial, value, &cfa))
        return false;
    rule->cfa = explain(trial, (struct term){cfa.source, 0}, NULL);
    rule->cfa_addend = cfa.offset;
    for (uint8_t number = 0; number <= arch->register_count; number++) {
        bool is_ip = number == arch->register_count;
        struct recovery recovery = {.way = RECOVER_NOTHING};

        if (unw_get_reg(cursor, is_ip ? UNW_REG_IP : number, &value) == 0 &&
            read_term(trial, value, &term))
            recovery = explain(trial, term, &cfa);
        recovery.target = is_ip ? SLOT_IP : number;
        if (number != arch->stack_pointer && (is_ip || value != token(number)))
            rule_add(rule, recovery);
    }
    return rule->cfa.way != RECOVER_NOTHING;
}

bool rule_from_libunwind(const struct unwind_arch *arch, Dwarf_Frame *frame, uint64_t address,
                         struct unwind_rule *rule)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = put_procedure,
        .get_dyn_info_list_addr = find_dynamic_list,
        .access_mem = access_memory,
        .access_reg = access_register,
        .access_fpreg = access_float,
    };
    struct trial trial = {.arch = arch, .address = CODE_ADDRESS + address % CODE_ALIGNMENT};
    unw_addr_space_t space = arch->elf_machine == NATIVE_MACHINE && make_table(&trial, frame)
                                 ? unw_create_addr_space(&accessors, 0)
                                 : NULL;
    unw_cursor_t cursor;
    /* Without `found`, the step was libunwind's guess at a frame pointer. */
    bool learned = space && unw_init_remote(&cursor, space, &trial) == 0 && unw_step(&cursor) > 0 &&
                   trial.found && read_outcome(&trial, &cursor, rule);

    if (space)
        unw_destroy_addr_space(space);
    text_free(&trial.image);
    return learned;
}
