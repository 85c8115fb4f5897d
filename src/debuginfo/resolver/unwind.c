#include "debuginfo/resolver/unwind.h"

#include "base/affix.h"
#include "record/frames.h"

enum {
    FRAME_RECORD_SIZE = 16, /* on x86_64: the caller's frame pointer, and the return address */
    MAX_PUSHED = 48,
    SMALLEST_PAGE = 4096,
};

static bool recover(const struct unwind_cursor *cursor, const struct recovery *recovery,
                    uint64_t *value)
{
    if (recovery->way == RECOVER_NOTHING || !(cursor->known & SLOT_BIT(recovery->base)))
        return false;
    *value = cursor->slots[recovery->base] + (uint64_t)(int64_t)recovery->offset;
    if (recovery->way == RECOVER_VALUE || cursor_load(cursor, *value, value))
        return true;

    /* In an epilogue, the rule may still point to where a register was popped from. */
    if (recovery->target >= REGISTER_COUNT || recovery->target == recovery->base ||
        !cursor->stack || *value >= cursor->stack->address || cursor->stack->address - *value > 128)
        return false;
    *value = cursor->slots[recovery->target];
    return cursor->known & SLOT_BIT(recovery->target);
}

static bool step(struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
    uint8_t stack_pointer = cursor->arch->stack_pointer;
    struct recovery to_cfa = rule->cfa;
    uint64_t values[SLOT_COUNT], cfa;

    to_cfa.target = SLOT_CFA;
    if (!recover(cursor, &to_cfa, &cfa))
        return false;
    cfa += (uint64_t)(int64_t)rule->cfa_addend;

    /* Only a signal leads to another stack. */
    uint64_t bottom = cursor->slots[stack_pointer], ip = cursor->slots[SLOT_IP];

    if (rule->kind != RULE_SIGNAL && cfa < bottom)
        return false;
    cursor->slots[SLOT_CFA] = cfa;
    cursor->known |= SLOT_BIT(SLOT_CFA);

    uint64_t known = (cursor->known | SLOT_BIT(stack_pointer)) & ~SLOT_BIT(SLOT_IP);

    for (size_t i = 0; i < rule->count; i++) {
        uint64_t bit = SLOT_BIT(rule->registers[i].target);

        values[i] = cfa;
        known = recover(cursor, &rule->registers[i], &values[i]) ? known | bit : known & ~bit;
    }
    for (size_t i = 0; i < rule->count; i++)
        cursor->slots[rule->registers[i].target] = values[i];
    cursor->slots[stack_pointer] = cfa;
    cursor->slots[SLOT_IP] = arch_plain_address(cursor->arch, cursor->slots[SLOT_IP]);
    cursor->known = known;
    return (known & SLOT_BIT(SLOT_IP)) && (cfa != bottom || cursor->slots[SLOT_IP] != ip);
}

/*
 * On aarch64, a step by the frame pointer loses the stack pointer. It follows from where the next
 * function's rule puts its frame record, since the frame pointer points there.
 */
static bool guess_stack_pointer(struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
    uint8_t stack = cursor->arch->stack_pointer, frame = cursor->arch->frame_pointer;

    if (cursor->known & SLOT_BIT(stack) || !(cursor->known & SLOT_BIT(frame)) ||
        rule->cfa.base != stack || rule->cfa.way != RECOVER_VALUE)
        return false;
    for (const struct recovery *saved = rule->registers; saved < rule->registers + rule->count;
         saved++) {
        int64_t distance = (int64_t)saved->offset + rule->cfa.offset + rule->cfa_addend;
        uint64_t value = cursor->slots[frame] - (uint64_t)distance;

        if (saved->target == frame && saved->base == SLOT_CFA && saved->way == RECOVER_LOAD &&
            value >= cursor->slots[stack]) {
            cursor->slots[stack] = value;
            cursor->known |= SLOT_BIT(stack);
            return true;
        }
    }
    return false;
}

static bool is_code(const struct addr_location *location)
{
    return location->mapping && location->mapping->executable;
}

/* JIT code keeps a frame pointer, unless its runtime knows better. */
static void guess_jit_rule(const struct stack_owner *owner, const struct unwind_arch *arch,
                           const struct addr_location *location, struct unwind_rule *rule)
{
    const struct vma *vma = location->mapping;
    const struct jit_symbol *symbol =
        jit_symbol_at(owner, vma->start + location->file_offset - vma->file_offset);

    for (const struct runtime *const *type = runtimes; symbol && *type; type++)
        if ((*type)->jit_rule && (*type)->jit_rule(symbol->name, symbol->size, arch, rule))
            return;
    arch_frame_pointer_rule(arch, rule);
}

/* The rule at a location; or `guess`, filled in, where a convention stands in for one; or NULL. */
static const struct unwind_rule *rule_at(const struct stack_owner *owner,
                                         const struct unwind_arch *arch,
                                         const struct addr_location *location, bool is_first,
                                         struct unwind_rule *guess)
{
    struct dso *dso = location->dso;

    if (is_first && owner->is_signalled && !location->is_stale && !is_code(location)) {
        arch_entry_rule(arch, guess);
        return guess;
    }
    if (!location->mapping || (dso && dso->file->header.e_machine != arch->elf_machine))
        return NULL;

    const struct unwind_rule *rule = dso ? dso_rule(dso, location->address) : NULL;

    if (rule && rule->kind != RULE_NONE)
        return rule;
    if (!dso && is_first && arch->elf_machine == EM_386 &&
        strcmp(location->mapping->file->path, "[vdso]") == 0)
        arch_vsyscall_rule(guess);
    else if (dso && (owner->space->has_jit || dso_has_frame_pointer(dso, location->address)))
        arch_frame_pointer_rule(arch, guess);
    else if (!dso && owner->space->has_jit &&
             (location->mapping->file->is_anonymous ||
              strstr(location->mapping->file->path, "/memfd:")))
        guess_jit_rule(owner, arch, location, guess);
    else
        return NULL;
    return guess;
}

static bool follows_call(const struct addr_location *location)
{
    return !location->dso || dso_can_return_after(location->dso, location->address);
}

/*
 * /proc gives a blocked thread's stack pointer, but not its frame pointer. The function's prologue
 * tells how far apart they are, but for any arguments that it has pushed since.
 */
static void find_frame_pointer(const struct stack_owner *owner, struct unwind_cursor *cursor,
                               const struct unwind_rule *rule, const struct addr_location *location)
{
    uint8_t frame = cursor->arch->frame_pointer;
    const struct dso *dso = location->dso;
    int64_t lowest = -FRAME_RECORD_SIZE;
    uint64_t size, caller;

    if (!dso)
        return;
    for (size_t i = 0; i < rule->count; i++)
        if (rule->registers[i].base == SLOT_CFA)
            lowest = MIN(lowest, rule->registers[i].offset);
    if (!code_frame_size(dso->file, cfi_function_at(&dso->eh_frame, location->address),
                         location->address, (uint64_t)(-lowest - FRAME_RECORD_SIZE), &size))
        return;

    uint64_t record = (cursor->slots[cursor->arch->stack_pointer] + size + 15) & ~UINT64_C(15);

    for (uint64_t pushed = 0; pushed <= MAX_PUSHED; pushed += 16) {
        if (!cursor_load(cursor, record + pushed + 8, &caller))
            return;

        struct addr_location call = locate_address(owner, caller - 1);

        if (is_code(&call) && follows_call(&call)) {
            cursor->slots[frame] = record + pushed;
            cursor->known |= SLOT_BIT(frame);
            return;
        }
    }
}

/* A return probe leads to the start of a page that the kernel has mapped, perhaps unseen. */
static bool is_return_probe(const struct stack_owner *owner, const struct callchain *chain,
                            uint64_t address)
{
    if (!chain->returns || address % SMALLEST_PAGE || !owner->space)
        return false;

    const struct vma *vma = vma_list_at(&owner->space->mappings, address);

    return !vma || strcmp(vma->file->path, "[uprobes]") == 0;
}

static bool read_replaced(const struct callchain *chain, size_t index,
                          struct replaced_return *entry)
{
    if (index >= chain->returns->length / sizeof(*entry))
        return false;
    memcpy(entry, (const char *)chunk_data(chain->returns) + index * sizeof(*entry),
           sizeof(*entry));
    return true;
}

/* For a cursor that has just stepped to a return probe. */
static void restore_return_address(struct unwind_cursor *cursor, const struct callchain *chain)
{
    uint64_t pushed = cursor->arch->elf_machine == EM_AARCH64 ? 0 : cursor->arch->word_size;
    uint64_t mask = cursor->arch->word_size == sizeof(mask) ? UINT64_MAX : UINT32_MAX;
    struct replaced_return entry;

    for (size_t i = 0; read_replaced(chain, i, &entry); i++) {
        if (entry.stack_pointer + pushed == cursor->slots[cursor->arch->stack_pointer] &&
            (entry.address & mask) != cursor->slots[SLOT_IP]) {
            cursor->slots[SLOT_IP] = arch_plain_address(cursor->arch, entry.address & mask);
            return;
        }
    }
}

/*
 * The frame pointer tells whether a function has left a stack, since it stays behind there. If the
 * function was called on this one, there is a guess at best: from a frame pointer that it has set.
 */
static const struct unwind_rule *undo_switch(struct unwind_cursor *cursor, const struct chunk *left,
                                             const struct unwind_rule *rule,
                                             struct unwind_rule *guess)
{
    uint8_t frame = cursor->arch->frame_pointer;

    if (left && cursor->stack != left && cursor->known & SLOT_BIT(frame) &&
        cursor->slots[frame] - left->address < left->length) {
        cursor->stack = left;
        cursor->slots[cursor->arch->stack_pointer] = left->address;
        return rule;
    }
    arch_frame_pointer_rule(cursor->arch, guess);
    for (size_t i = 0; i < rule->count; i++)
        if (rule->registers[i].target == frame)
            return guess;
    return NULL;
}

/* Returns whether more frames are wanted. */
static bool add_frame(struct callchain *chain, uint64_t address, bool steps_back,
                      uint64_t stack_pointer)
{
    chain->stack_pointers[chain->count] = stack_pointer;
    chain->addresses[chain->count] = address;
    chain->steps_back[chain->count++] = steps_back;
    return chain->count < chain->wanted;
}

static bool start_cursor(struct unwind_cursor *cursor, const struct chunk *chunk)
{
    struct user_registers registers;

    if (chunk->length < sizeof(registers))
        return false;
    memcpy(&registers, chunk_data(chunk), sizeof(registers));
    memcpy(cursor->slots, registers.values, sizeof(registers.values));
    cursor->slots[SLOT_IP] = registers.ip;
    cursor->known = registers.known;
    cursor->arch = arch_of_abi(registers.abi);
    return true;
}

void unwind_copy(const struct stack_owner *owner, const struct chunk *registers,
                 const struct chunk *stack, struct callchain *chain)
{
    struct unwind_cursor cursor = {.stack = stack};
    bool steps_back = owner->in_syscall, was_guessed = false;
    struct unwind_rule guess;

    if (!start_cursor(&cursor, registers) || (!cursor.slots[SLOT_IP] && !owner->is_signalled))
        return;
    for (;;) {
        uint64_t ip = cursor.slots[SLOT_IP];
        struct addr_location location = locate_address(owner, ip - steps_back);

        if (chain->count && (!is_code(&location) || (was_guessed && !follows_call(&location))))
            break;
        if (!add_frame(chain, ip, steps_back,
                       cursor.arch ? cursor.slots[cursor.arch->stack_pointer] : 0))
            return;

        const struct unwind_rule *rule =
            cursor.arch ? rule_at(owner, cursor.arch, &location, chain->count == 1, &guess) : NULL;

        if (rule && rule->kind == RULE_OUTERMOST)
            return;
        if (rule && rule->kind == RULE_SWITCHED)
            rule = undo_switch(&cursor, chain->left_stack, rule, &guess);
        if (rule && !rule->fde && !(cursor.known & SLOT_BIT(cursor.arch->frame_pointer)) &&
            rule->cfa.base == cursor.arch->frame_pointer) {
            find_frame_pointer(owner, &cursor, rule, &location);
            /* That has looked at other files, which ends the life of the rule. */
            location = locate_address(owner, ip - steps_back);
            rule = rule_at(owner, cursor.arch, &location, chain->count == 1, &guess);
        }
        was_guessed = rule == &guess || (rule && guess_stack_pointer(&cursor, rule));
        if (!rule ||
            !(rule->fde ? libunwind_step(&cursor, &location.dso->eh_frame, rule->fde,
                                         location.address, ip - steps_back - location.address)
                        : step(&cursor, rule)))
            break;
        steps_back = rule->kind != RULE_SIGNAL;
        if (is_return_probe(owner, chain, cursor.slots[SLOT_IP]))
            restore_return_address(&cursor, chain);
        /* Some runtimes end a stack with a return address of zero. */
        if (!cursor.slots[SLOT_IP] && !was_guessed && steps_back)
            return;
    }
    chain->is_cut = true;
}

static const char *symbol_at(const struct addr_location *location)
{
    struct frame frame = {0};

    if (location->dso)
        dso_name(location->dso, location->address, &frame);
    return frame.symbol;
}

/*
 * Whether frame pointers ran out before the start of the task. The code that calls main() or a
 * thread's function keeps none either, but nothing of interest lies beyond it.
 */
static bool ends_early(const struct stack_owner *owner, const struct callchain *chain)
{
    static const char *const starters[] = {"__libc_start_",  "libc_start_",    "start_thread",
                                           "runtime.goexit", "runtime.mstart", "runtime.rt0_go"};
    size_t last = chain->count - 1;
    struct addr_location end =
        locate_address(owner, chain->addresses[last] - chain->steps_back[last]);
    uint8_t kind = end.dso ? dso_rule(end.dso, end.address)->kind : RULE_NONE;

    if (kind == RULE_OUTERMOST || kind == RULE_NONE || !last)
        return kind != RULE_OUTERMOST && !last;

    const char *symbol = symbol_at(&end);

    for (size_t i = 0; symbol && i < ARRAY_SIZE(starters); i++)
        if (starts_with(symbol, starters[i]))
            return false;
    if (symbol || !starts_with(basename(end.mapping->file->path), "libc.so"))
        return true;

    /* A stripped libc has no names for its start code, so the function that it called decides. */
    struct addr_location callee = locate_address(owner, chain->addresses[last - 1] - 1);

    symbol = symbol_at(&callee);
    return owner->is_main_thread && symbol && strcmp(symbol, "main") != 0;
}

void unwind_callchain(const struct stack_owner *owner, const struct chunk *callchain,
                      struct callchain *chain)
{
    const uint64_t *addresses = chunk_data(callchain);
    /* Some recordings have no mappings, and nothing to check against. */
    bool can_check = owner->space && owner->space->mappings.count;
    bool steps_back = owner->in_syscall;
    struct replaced_return replaced;

    for (size_t i = 0, probes = 0; i < callchain->length / sizeof(*addresses) && addresses[i];
         i++) {
        uint64_t address = addresses[i];

        /* From Linux 6.11 on, the kernel has done this in the chains that it collects. */
        if (i && is_return_probe(owner, chain, address) &&
            chain->returns->status == CHUNK_COMPLETE && read_replaced(chain, probes++, &replaced))
            address = replaced.address;

        struct addr_location location = locate_address(owner, address - steps_back);

        if (i && can_check && !location.is_stale &&
            (!is_code(&location) || (steps_back && !follows_call(&location)))) {
            chain->is_cut = true;
            return;
        }
        if (!add_frame(chain, address, steps_back, 0))
            return;

        /* A chain that was unwound for a recording has the interrupted instruction next. */
        steps_back = !location.dso || !dso_is_signal_return(location.dso, location.address);
    }
    chain->is_cut = callchain->status != CHUNK_COMPLETE ||
                    (can_check && (!chain->count || ends_early(owner, chain)));
}
