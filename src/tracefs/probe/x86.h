/* Just enough of x86's encoding to step from one instruction to the next. */
#pragma once

#include <stdbool.h>

#include "base/util.h"

/* The length of the 64-bit or 32-bit instruction that starts here, or 0 if it is not known. */
size_t x86_instruction_length(const uint8_t *code, size_t available, bool is_64_bit);

/* For "lea DISTANCE(%rip), REGISTER", the distance from the instruction's end. */
bool x86_relative_address(const uint8_t *code, size_t length, int32_t *distance);
