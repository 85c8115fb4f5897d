#pragma once

#include <stdint.h>

/* A return address of this machine, without the signature that aarch64 may put in its top bits. */
static inline uint64_t without_signature(uint64_t address)
{
#ifdef __aarch64__
    register uint64_t link __asm__("x30") = address;

    __asm__("hint #7" : "+r"(link)); /* xpaclri, which knows the size of an address */
    address = link;
#endif
    return address;
}
