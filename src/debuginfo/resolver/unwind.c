#include "debuginfo/resolver/unwind.h"

#include "record/frames.h"

struct cursor {
    const struct machine *machine;
    uint64_t known; /* bit N: slots[N] has a value */
    uint64_t slots[SLOT_COUNT];
    const struct chunk *stack; /* or NULL */
};

#define BIT(slot) (UINT64_C(1) << (slot))

static bool load(const struct cursor *cursor, uint64_t address, uint64_t *value)
{
    const struct chunk *stack = cursor->stack;
    size_t size = cursor->machine->word_size;
    uint32_t narrow;

    if (!stack || stack->length < size || address - stack->address > stack->length - size)
        return false;

    const char *bytes = (const char *)chunk_data(stack) + (address - stack->address);

    if (size == sizeof(*value)) {
        memcpy(value, bytes, sizeof(*value));
    } else {
        memcpy(&narrow, bytes, sizeof(narrow));
        *value = narrow;
    }
    return true;
}

static bool recover(const struct cursor *cursor, const struct recovery *recovery, uint64_t *value)
{
    if (recovery->way == RECOVER_NOTHING || !(cursor->known & BIT(recovery->base)))
        return false;
    *value = cursor->slots[recovery->base] + (uint64_t)(int64_t)recovery->offset;
    if (recovery->way == RECOVER_VALUE || load(cursor, *value, value))
        return true;

    /* In an epilogue, the rule may still point to where a register was popped from. */
    if (recovery->target >= REGISTER_COUNT || recovery->target == recovery->base ||
        !cursor->stack || *value >= cursor->stack->address || cursor->stack->address - *value > 128)
        return false;
    *value = cursor->slots[recovery->target];
    return cursor->known & BIT(recovery->target);
}

static bool step(struct cursor *cursor, const struct rule *rule)
{
    uint8_t stack_pointer = cursor->machine->stack_pointer;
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
    cursor->known |= BIT(SLOT_CFA);

    uint64_t known = (cursor->known | BIT(stack_pointer)) & ~BIT(SLOT_IP);

    for (size_t i = 0; i < rule->count; i++) {
        uint64_t bit = BIT(rule->registers[i].target);

        values[i] = cfa;
        known = recover(cursor, &rule->registers[i], &values[i]) ? known | bit : known & ~bit;
    }
    for (size_t i = 0; i < rule->count; i++)
        cursor->slots[rule->registers[i].target] = values[i];
    cursor->slots[stack_pointer] = cfa;
    cursor->slots[SLOT_IP] = machine_plain_address(cursor->machine, cursor->slots[SLOT_IP]);
    cursor->known = known;
    return (known & BIT(SLOT_IP)) && (cfa != bottom || cursor->slots[SLOT_IP] != ip);
}

/*
 * On aarch64, a step by the frame pointer loses the stack pointer. It follows from where the next
 * function's rule puts its frame record, since the frame pointer points there.
 */
static bool guess_stack_pointer(struct cursor *cursor, const struct rule *rule)
{
    uint8_t stack = cursor->machine->stack_pointer, frame = cursor->machine->frame_pointer;

    if (cursor->known & BIT(stack) || !(cursor->known & BIT(frame)) || rule->cfa.base != stack ||
        rule->cfa.way != RECOVER_VALUE)
        return false;
    for (const struct recovery *saved = rule->registers; saved < rule->registers + rule->count;
         saved++) {
        int64_t distance = (int64_t)saved->offset + rule->cfa.offset + rule->cfa_addend;
        uint64_t value = cursor->slots[frame] - (uint64_t)distance;

        if (saved->target == frame && saved->base == SLOT_CFA && saved->way == RECOVER_LOAD &&
            value >= cursor->slots[stack]) {
            cursor->slots[stack] = value;
            cursor->known |= BIT(stack);
            return true;
        }
    }
    return false;
}

/* The rule at a place; or `guess`, filled in, where a convention stands in for one; or NULL. */
static const struct rule *rule_at(const struct walker *walker, const struct machine *machine,
                                  const struct place *place, bool is_first, struct rule *guess)
{
    struct object *object = place->object;

    if (!place->mapping || (object && object->file->header.e_machine != machine->elf_machine))
        return NULL;

    const struct rule *rule = object ? object_rule(object, place->address) : NULL;

    if (rule && rule->kind != RULE_NONE)
        return rule;
    if (!object && is_first && machine->elf_machine == EM_386 &&
        strcmp(place->mapping->file->path, "[vdso]") == 0)
        machine_vsyscall_rule(guess);
    else if (object ? walker->process->has_jit || object_has_frame_pointer(object, place->address)
                    : walker->process->has_jit && (place->mapping->file->is_anonymous ||
                                                   strstr(place->mapping->file->path, "/memfd:")))
        machine_frame_pointer_rule(machine, guess);
    else
        return NULL;
    return guess;
}

static bool is_code(const struct place *place)
{
    return place->mapping && place->mapping->executable;
}

static bool follows_call(const struct place *place)
{
    return !place->object || object_can_return_after(place->object, place->address);
}

/* Returns whether more frames are wanted. */
static bool add_frame(struct walk *walk, uint64_t address, bool steps_back)
{
    walk->addresses[walk->count] = address;
    walk->steps_back[walk->count++] = steps_back;
    return walk->count < walk->wanted;
}

static bool start_cursor(struct cursor *cursor, const struct chunk *chunk)
{
    struct user_registers registers;

    if (chunk->length < sizeof(registers))
        return false;
    memcpy(&registers, chunk_data(chunk), sizeof(registers));
    memcpy(cursor->slots, registers.values, sizeof(registers.values));
    cursor->slots[SLOT_IP] = registers.ip;
    cursor->known = registers.known;
    cursor->machine = machine_of_abi(registers.abi);
    return registers.ip != 0;
}

void unwind_copy(const struct walker *walker, const struct chunk *registers,
                 const struct chunk *stack, struct walk *walk)
{
    struct cursor cursor = {.stack = stack};
    bool steps_back = walker->in_syscall, was_guessed = false;
    struct rule guess;

    if (!start_cursor(&cursor, registers))
        return;
    for (;;) {
        uint64_t ip = cursor.slots[SLOT_IP];
        struct place place = process_locate(walker->processes, walker->process, ip - steps_back);

        if (walk->count && (!is_code(&place) || (was_guessed && !follows_call(&place))))
            break;
        if (!add_frame(walk, ip, steps_back))
            return;

        const struct rule *rule =
            cursor.machine ? rule_at(walker, cursor.machine, &place, walk->count == 1, &guess)
                           : NULL;

        if (rule && rule->kind == RULE_OUTERMOST)
            return;
        was_guessed = rule == &guess || (rule && guess_stack_pointer(&cursor, rule));
        if (!rule || !step(&cursor, rule))
            break;
        steps_back = rule->kind != RULE_SIGNAL;
        /* Some runtimes end a stack with a return address of zero. */
        if (!cursor.slots[SLOT_IP] && !was_guessed && steps_back)
            return;
    }
    walk->is_cut = true;
}

void unwind_callchain(const struct walker *walker, const struct chunk *callchain, struct walk *walk)
{
    const uint64_t *addresses = chunk_data(callchain);
    /* Some recordings have no mappings, and nothing to check against. */
    bool can_check = walker->process && walker->process->mappings.count;
    bool steps_back = walker->in_syscall;

    for (size_t i = 0; i < callchain->length / sizeof(*addresses) && addresses[i]; i++) {
        struct place place =
            process_locate(walker->processes, walker->process, addresses[i] - steps_back);

        if (i && can_check && (!is_code(&place) || (steps_back && !follows_call(&place)))) {
            walk->is_cut = true;
            return;
        }
        if (!add_frame(walk, addresses[i], steps_back))
            return;

        /* A chain that was unwound for a recording has the interrupted instruction next. */
        steps_back = !place.object || !object_is_signal_return(place.object, place.address);
    }
    walk->is_cut = callchain->status != CHUNK_COMPLETE;
}
