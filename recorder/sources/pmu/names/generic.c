/*
 * The events that the kernel names for every CPU.
 *
 * (1) Generic names come first: `branch-misses` would also read as a cache event.
 */
#include "recorder/sources/pmu/names/kinds.h"

#include "store/base/numbers.h"

#include <stdio.h>
#include <strings.h>

enum { ALIASES = 4 };

static const struct generic_event {
    uint32_t type;
    uint64_t config;
    const char *names[ALIASES];
} generic_events[] = {
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, {"cycles", "cpu-cycles"}},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, {"instructions"}},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, {"cache-references"}},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, {"cache-misses"}},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, {"branches", "branch-instructions"}},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, {"branch-misses"}},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, {"bus-cycles"}},
    {PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
     {"stalled-cycles-frontend", "idle-cycles-frontend"}},
    {PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
     {"stalled-cycles-backend", "idle-cycles-backend"}},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, {"ref-cycles"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, {"cpu-clock"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, {"task-clock"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, {"page-faults", "faults"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, {"minor-faults"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, {"major-faults"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, {"context-switches", "cs"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, {"cpu-migrations", "migrations"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES, {"cgroup-switches"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS, {"alignment-faults"}},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS, {"emulation-faults"}},
};

static const char *const caches[][ALIASES] = {
    [PERF_COUNT_HW_CACHE_L1D] = {"L1-dcache", "l1-d", "l1d", "L1-data"},
    [PERF_COUNT_HW_CACHE_L1I] = {"L1-icache", "l1-i", "l1i", "L1-instruction"},
    [PERF_COUNT_HW_CACHE_LL] = {"LLC", "L2"},
    [PERF_COUNT_HW_CACHE_DTLB] = {"dTLB", "d-tlb", "Data-TLB"},
    [PERF_COUNT_HW_CACHE_ITLB] = {"iTLB", "i-tlb", "Instruction-TLB"},
    [PERF_COUNT_HW_CACHE_BPU] = {"branch", "bpu", "btb", "bpc"},
    [PERF_COUNT_HW_CACHE_NODE] = {"node"},
};

static const char *const operations[][ALIASES] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = {"load", "loads", "read"},
    [PERF_COUNT_HW_CACHE_OP_WRITE] = {"store", "stores", "write"},
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = {"prefetch", "prefetches", "speculative-read",
                                         "speculative-load"},
};

static const char *const results[][ALIASES] = {
    [PERF_COUNT_HW_CACHE_RESULT_ACCESS] = {"refs", "reference", "ops", "access"},
    [PERF_COUNT_HW_CACHE_RESULT_MISS] = {"misses", "miss"},
};

static bool find_generic(const char *name, struct hst_device_code *code)
{
    for (size_t i = 0; i < HST_LENGTH(generic_events); i++) {
        const struct generic_event *event = &generic_events[i];
        for (size_t j = 0; j < ALIASES && event->names[j]; j++) {
            if (strcasecmp(event->names[j], name) == 0) {
                code->type = event->type;
                code->config[0] = event->config;
                return true;
            }
        }
    }
    return false;
}

/* If a word of the table comes next, moves past it and its dash, and sets `*row`. */
static bool take_word(const char **at, const char *const table[][ALIASES], size_t rows,
                      uint64_t *row)
{
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < ALIASES && table[i][j]; j++) {
            size_t length = strlen(table[i][j]);
            if (strncasecmp(*at, table[i][j], length) != 0)
                continue;
            const char *rest = *at + length;
            if (!rest[0] || (rest[0] == '-' && rest[1])) {
                *at = rest[0] ? rest + 1 : rest;
                *row = i;
                return true;
            }
        }
    }
    return false;
}

static bool find_cache(const char *name, struct hst_device_code *code)
{
    uint64_t cache;
    uint64_t operation = PERF_COUNT_HW_CACHE_OP_READ;
    uint64_t result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
    if (!take_word(&name, caches, HST_LENGTH(caches), &cache))
        return false;
    take_word(&name, operations, HST_LENGTH(operations), &operation);
    take_word(&name, results, HST_LENGTH(results), &result);
    code->type = PERF_TYPE_HW_CACHE;
    code->config[0] = cache | operation << 8 | result << 16;
    return !*name;
}

bool hst_generic_find(const char *name, struct hst_device_code *code)
{
    return find_generic(name, code) || find_cache(name, code);
}

void hst_generic_each(bool with_aliases, hst_name_visitor *visit, void *context)
{
    for (size_t i = 0; i < HST_LENGTH(generic_events); i++) {
        const struct generic_event *event = &generic_events[i];
        for (size_t j = 0; j < (with_aliases ? ALIASES : 1) && event->names[j]; j++)
            visit(event->names[j], event->type == PERF_TYPE_SOFTWARE ? "software" : "hardware",
                  NULL, context);
    }
    for (size_t i = 0; i < HST_LENGTH(caches); i++) {
        for (size_t j = 0; j < HST_LENGTH(operations); j++) {
            char name[32];
            snprintf(name, sizeof(name), "%s-%s", caches[i][0], operations[j][1]);
            visit(name, "cache", NULL, context);
            snprintf(name, sizeof(name), "%s-%s-misses", caches[i][0], operations[j][0]);
            visit(name, "cache", NULL, context);
        }
    }
}
