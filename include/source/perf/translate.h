/* Turns perf_event records into weft's, for live rings and for files alike. */
#pragma once

#include "record/chunks.h"
#include "record/frames.h"
#include "source/perf/sample.h"
#include "tracefs/event_format.h"

/* What translation knows of the event that wrote a record. */
struct perf_origin {
    struct perf_event_attr attr;
    uint32_t type_id;
    enum event_kind kind;
    enum abi abi;                      /* the kernel's own; says how registers are numbered */
    uint32_t stack_depth;              /* for CHUNK_STACK_DEPTH; or 0 */
    uint64_t aux_size;                 /* of the AUX area; or 0 */
    const struct event_format *format; /* says which fields to ask symbols for; or NULL */
    int64_t clock_offset;              /* a record's time less the kernel's time stamp */
    bool names_ip; /* also ask a symbol for the ip of a tracepoint that has no callchain */
};

/* EVENT_TRACEPOINT, a fault or EVENT_SAMPLE. Whether a PMU has an AUX area is not in its attr. */
enum event_kind perf_event_kind(const struct perf_event_attr *attr);

/*
 * Builds the RECORD_EVENT_TYPE, with time 0. `format_text` may be NULL. The `address` of its
 * CHUNK_ATTRIBUTES is the clock offset.
 */
struct record *perf_describe(struct text *buffer, const struct perf_origin *origin,
                             const char *name, const char *format_text);

/*
 * Builds the record for a SAMPLE, MMAP, MMAP2, COMM, FORK, EXIT, LOST, LOST_SAMPLES, AUX,
 * ITRACE_START, AUX_OUTPUT_HW_ID or CGROUP; any other type becomes RECORD_PASSTHROUGH. `sample` is
 * from perf_sample_parse(). Returns NULL if the record is too short for its type.
 * Faults, samples and the fields of `format` that hold code addresses get empty CHUNK_SYMBOLs.
 */
struct record *perf_translate(struct text *buffer, const struct perf_origin *origin,
                              const struct perf_event_header *header,
                              const struct perf_sample *sample);

/* Starts a record with a sample's time, task, CPU and cgroup. */
void *perf_begin_record(struct text *buffer, enum record_type type,
                        const struct perf_origin *origin, const struct perf_sample *sample);

/* Appends the chunks of a sample's callchain, registers and stack, if it has a callchain. */
void perf_add_stack(struct text *buffer, const struct perf_origin *origin,
                    const struct perf_sample *sample);

/* The sample_regs_user that unwinding needs on this machine. */
uint64_t perf_unwinding_registers(void);

/* The ABI of the sampled task, if the sample has user registers; else the kernel's. */
enum abi perf_sample_abi(const struct perf_origin *origin, const struct perf_sample *sample);

void perf_read_registers(const struct perf_origin *origin, const struct perf_sample *sample,
                         struct user_registers *registers);
