/*
 * The fields of perf_event records, from a live ring or a file. A record must be aligned to 8,
 * in this machine's byte order, and readable for header->size bytes; the rest is checked here.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* Pointers lead into the record. What it lacks is zero, but `cpu` is then CPU_UNKNOWN. */
#define PERF_LINK_REGISTER (UINT64_C(1) << 30) /* of aarch64; no x86 register has this bit */

struct perf_sample {
    uint64_t id, time, ip, address, period, cgroup;
    uint32_t pid, tid, cpu;
    uint32_t raw_size;
    const uint8_t *raw; /* aligned to 4 only */
    const uint64_t *callchain;
    uint32_t callchain_length;
    uint32_t register_abi;     /* PERF_SAMPLE_REGS_ABI_* */
    const uint64_t *registers; /* one for each bit of attr->sample_regs_user */
    uint64_t link_register;    /* if sample_regs_intr is PERF_LINK_REGISTER */
    const uint8_t *stack;
    uint64_t stack_size;
    bool stack_is_cut;
};

/* Reads a PERF_RECORD_SAMPLE, or any other kernel record's sample_id. False if it is too short. */
bool perf_sample_parse(const struct perf_event_attr *attr, const struct perf_event_header *header,
                       struct perf_sample *sample);

/* The id that says which event wrote a record, or 0. Any attr of the same stream will do. */
uint64_t perf_record_id(const struct perf_event_attr *attr, const struct perf_event_header *header);

/* The size of the sample_id that ends every record but a sample. */
uint32_t perf_trailer_size(const struct perf_event_attr *attr);
