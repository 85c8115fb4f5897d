#include "store/auxtrace_info.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "proc/pmu.h"
#include "source/perf/opener.h"

#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)

enum decoder {
    DECODER_INTEL_PT = 1,
    DECODER_INTEL_BTS,
    DECODER_CORESIGHT,
    DECODER_ARM_SPE,
};

/* Which records tell Intel PT's decoder of context switches. An AUX recording always has some. */
enum {
    SWITCHES_OF_TASKS = 2,
    SWITCHES_OF_CPUS = 3,
};

enum {
    NO_PMU = INT32_MAX,
    MAX_CORESIGHT_CPUS = 700, /* what fits in one record */
    ETE_ARCHITECTURE = 0x5a13,
    ETM_TIMESTAMP = 28, /* the bit of ETMCR, and of the config that every driver takes */
    ETM3_OPTIONS = 1 << 12 | 1 << 14 | 1 << ETM_TIMESTAMP | 1 << 29,
};

/* Turns the hardware's counter into perf's clock. */
struct time_conversion {
    uint64_t shift, multiplier, zero, cycles, mask;
    uint8_t has_zero, is_short, reserved[6];
};

static struct time_conversion read_time_conversion(void)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
    };
    struct time_conversion conversion = {.multiplier = 1}; /* perf divides by it regardless */
    size_t size = (size_t)getpagesize();
    int fd = perf_open(&attributes, 0, -1, 0);
    struct perf_event_mmap_page *page = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

    if (page != MAP_FAILED && page->cap_user_time_zero)
        conversion = (struct time_conversion){
            .shift = page->time_shift,
            .multiplier = page->time_mult,
            .zero = page->time_zero,
            .cycles = page->time_cycles,
            .mask = page->time_mask,
            .has_zero = true,
            .is_short = page->cap_user_time_short,
        };
    if (page != MAP_FAILED)
        munmap(page, size);
    if (fd >= 0)
        close(fd);
    return conversion;
}

/* Gives the numbers in a file such as "config:14-17", "0x28000ea1" or "200:2". */
static int read_numbers(const char *pmu, const char *file, uint64_t numbers[2])
{
    AUTO_FREE char *text = file_read(NULL, PMU_DIRECTORY "/%s/%s", pmu, file);
    char *next = text;
    int count = 0;

    numbers[0] = numbers[1] = 0;
    /* Only the first can have a sign: a later '-' makes a range. */
    for (; next && count < 2 && *(next += *next == '-' && !count ? 0 : strcspn(next, "0123456789"));
         count++)
        numbers[count] = strtoull(next, &next, 0);
    return count;
}

static uint64_t read_number(const char *pmu, const char *file)
{
    uint64_t numbers[2];

    read_numbers(pmu, file, numbers);
    return numbers[0];
}

static uint64_t read_term_mask(const char *pmu, const char *file)
{
    uint64_t bits[2];
    int count = read_numbers(pmu, file, bits);
    uint64_t last = count == 2 ? bits[1] : bits[0];

    if (count == 0 || last > 63 || bits[0] > last)
        return 0;
    return UINT64_MAX >> (63 - last) >> bits[0] << bits[0];
}

static void put_time_conversion(struct text *out, const struct time_conversion *conversion)
{
    put_u64(out, conversion->shift);
    put_u64(out, conversion->multiplier);
    put_u64(out, conversion->zero);
    put_u64(out, conversion->has_zero);
}

static void put_crystal_ratio(struct text *out, const char *pmu)
{
    uint64_t ratio[2];

    if (read_numbers(pmu, "tsc_art_ratio", ratio) < 2) {
#ifdef __x86_64__
        unsigned registers[4] = {0};

        __get_cpuid(0x15, &registers[0], &registers[1], &registers[2], &registers[3]);
        ratio[0] = registers[1];
        ratio[1] = registers[0];
#endif
    }
    put_u64(out, ratio[0]);
    put_u64(out, ratio[1]);
}

static void put_intel_pt(struct text *out, const struct aux_setup *setup,
                         const struct time_conversion *conversion)
{
    put_u64(out, DECODER_INTEL_PT);
    put_u64(out, setup->attributes->type);
    put_time_conversion(out, conversion);
    put_u64(out, read_term_mask(setup->pmu, "format/tsc"));
    put_u64(out, read_term_mask(setup->pmu, "format/noretcomp"));
    put_u64(out, setup->system_wide ? SWITCHES_OF_CPUS : SWITCHES_OF_TASKS);
    put_u64(out, setup->snapshot);
    put_u64(out, true); /* one buffer for each CPU */
    put_u64(out, read_term_mask(setup->pmu, "format/mtc"));
    put_u64(out, read_term_mask(setup->pmu, "format/mtc_period"));
    put_crystal_ratio(out, setup->pmu);
    put_u64(out, read_term_mask(setup->pmu, "format/cyc"));
    put_u64(out, read_number(setup->pmu, "max_nonturbo_ratio"));
    put_u64(out, 0); /* the length of an address filter */
}

/* TRCCONFIGR, as the driver sets it from the event's config. */
static uint64_t etm4_configuration(uint64_t config)
{
    static const struct {
        uint8_t term, bit;
    } bits[] = {{8, 3}, {12, 4}, {14, 6}, {15, 7}, {15, 15}, {ETM_TIMESTAMP, 11}, {29, 12}};
    uint64_t value = 0;

    for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
        value |= (config >> bits[i].term & 1) << bits[i].bit;
    return value;
}

static bool read_register(const char *pmu, long cpu, const char *name, uint64_t *value)
{
    char file[64];
    uint64_t numbers[2];

    snprintf(file, sizeof(file), "cpu%ld/%s", cpu, name);

    bool exists = read_numbers(pmu, file, numbers) > 0;

    *value = numbers[0];
    return exists;
}

/* False if the CPU has no tracer. */
static bool put_coresight_cpu(struct text *out, const struct aux_setup *setup, long cpu)
{
    static const char *const etm3[] = {"mgmt/etmccer", "mgmt/etmidr"};
    static const char *const etm4[] = {"trcidr/trcidr0", "trcidr/trcidr1",     "trcidr/trcidr2",
                                       "trcidr/trcidr8", "mgmt/trcauthstatus", "mgmt/trcdevarch"};
    uint64_t value;
    bool is_etm4 = read_register(setup->pmu, cpu, etm4[0], &value);

    if (!is_etm4 && !read_register(setup->pmu, cpu, etm3[0], &value))
        return false;

    bool is_ete = read_register(setup->pmu, cpu, "mgmt/trcdevarch", &value) &&
                  (value & 0xffff) == ETE_ARCHITECTURE;
    size_t count = is_etm4 ? ARRAY_SIZE(etm4) - !is_ete : ARRAY_SIZE(etm3);
    uint64_t config = setup->attributes->config;

    /* Newer drivers have the term in other bits, where it also gives an interval. */
    if (config & read_term_mask(setup->pmu, "format/timestamp"))
        config |= 1U << ETM_TIMESTAMP;
    put_u64(out, !is_etm4 ? ETM3_MAGIC : is_ete ? ETE_MAGIC : ETM4_MAGIC);
    put_u64(out, (uint64_t)cpu);
    put_u64(out, 2 + count + is_etm4);
    put_u64(out, is_etm4 ? etm4_configuration(config) : config & ETM3_OPTIONS);
    put_u64(out, 0x10 + 2 * (uint64_t)cpu); /* the trace id, unless the kernel announces one */
    for (size_t i = 0; i < count; i++) {
        read_register(setup->pmu, cpu, is_etm4 ? etm4[i] : etm3[i], &value);
        put_u64(out, value);
    }
    if (is_etm4) /* -1 stands for unknown, also in sysfs. */
        put_u64(out, read_register(setup->pmu, cpu, "ts_source", &value) ? value : UINT64_MAX);
    return true;
}

static void put_coresight(struct text *out, const struct aux_setup *setup)
{
    SCOPED(text_free) struct text cpus = {0};
    uint64_t count = 0;

    for (long cpu = 0; cpu < MAX_CORESIGHT_CPUS; cpu++)
        count += put_coresight_cpu(&cpus, setup, cpu);
    put_u64(out, DECODER_CORESIGHT);
    put_u64(out, 1); /* the version of this layout */
    put_u64(out, (uint64_t)setup->attributes->type << 32 | count);
    put_u64(out, setup->snapshot);
    text_add_bytes(out, cpus.data, cpus.length);
}

void auxtrace_info_put(struct text *out, const struct aux_setup *setup)
{
    struct time_conversion conversion = read_time_conversion();
    size_t start;

    if (conversion.has_zero) {
        start = file_record_begin(out, FILE_RECORD_TIME_CONVERSION, 0);
        text_add_bytes(out, &conversion, sizeof(conversion));
        file_record_end(out, start);
    }
    start = file_record_begin(out, FILE_RECORD_AUXTRACE_INFO, 0);
    if (strcmp(setup->pmu, "intel_pt") == 0) {
        put_intel_pt(out, setup, &conversion);
    } else if (strcmp(setup->pmu, "cs_etm") == 0) {
        put_coresight(out, setup);
    } else if (starts_with(setup->pmu, "arm_spe")) {
        put_u64(out, DECODER_ARM_SPE);
        put_u64(out, setup->attributes->type);
        put_u64(out, true); /* one buffer for each CPU */
    } else {
        /* perf stops at AUX data without a decoder. BTS's is idle if no event has its PMU. */
        put_u64(out, DECODER_INTEL_BTS);
        put_u64(out, strcmp(setup->pmu, "intel_bts") == 0 ? setup->attributes->type : NO_PMU);
        put_time_conversion(out, &conversion);
        put_u64(out, setup->snapshot);
    }
    file_record_end(out, start);
}

uint64_t auxtrace_reference(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}
