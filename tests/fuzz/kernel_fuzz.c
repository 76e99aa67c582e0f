/*
 * What the kernel tells: perf's records, and the files of /proc and of cgroups. An input is the
 * text of every file that is read, then a NUL, then the bytes of two rings. No real file is opened.
 */
#include "recorder/base/proc.h"
#include "recorder/sources/cgroup.h"
#include "recorder/sources/pmu/host.h"
#include "recorder/sources/pmu/sampler.h"
#include "store/base/numbers.h"
#include "store/base/text.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RING_BYTES = 4096, RINGS = 2, PID = 0x7f7f7f7f }; /* Beyond any real pid. */

static char *file_text;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
FILE *__real_fopen(const char *path, const char *mode);
int __real_open(const char *path, int flags, mode_t mode);

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return file_text ? fmemopen(file_text, strlen(file_text), "r") : __real_fopen(path, mode);
}

int __wrap_open(const char *path, int flags, mode_t mode)
{
    errno = ENOENT;
    return file_text ? -1 : __real_open(path, flags, mode);
}

bool __wrap_hst_read_small_file(const char *path, char *text, size_t size)
{
    (void)path;
    snprintf(text, size, "%s", file_text);
    return true;
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void read_files(void)
{
    struct hst_proc_stat status;
    struct hst_figures figures = {0};
    struct hst_cgroup cgroup = {"usage", "limit", "oom", "cpu"};
    hst_proc_read_stat(PID, &status);
    hst_figures_add_io(&figures, file_text, -1);
    hst_cgroup_read(&cgroup, &figures);
    hst_cgroup_find(file_text, "/nowhere", &cgroup);
    REQUIRE(!*cgroup.usage_file || hst_starts_with(cgroup.usage_file, "/nowhere/"));

    hst_id_list ids = {0};
    if (hst_id_list_parse(file_text, &ids) == 0)
        for (size_t i = 1; i < ids.count; i++)
            REQUIRE(ids.items[i - 1] < ids.items[i]);
    hst_array_free(&ids);
}

/* The first byte chooses what the ring is for, and where in it the records start. */
static void add_ring(struct hst_sampler *sampler, const uint8_t *data, size_t size)
{
    static const enum hst_event_role roles[] = {HST_SAMPLED, HST_OFF_CPU, HST_CALL_ENTRY,
                                                HST_CALL_EXIT};
    size_t page = (size_t)getpagesize();
    uint8_t *memory =
        mmap(NULL, page + RING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct hst_event_ring source = {
        .ring = {(void *)memory, memory + page, RING_BYTES, .tail = RING_BYTES - data[0] / 8 * 8},
        .series = 1,
        .role = roles[data[0] % 4],
        .has_branches = data[0] & 4};
    REQUIRE(memory != MAP_FAILED && hst_array_push(&sampler->rings.all, source));
    uint64_t head = source.ring.tail;
    for (size_t i = 1; i < HST_MIN(size, RING_BYTES); i++)
        memory[page + head++ % RING_BYTES] = data[i];
    source.ring.control->data_head = head;
}

static void read_rings(const uint8_t *data, size_t size)
{
    struct hst_sampler sampler = {.only_pid = PID,
                                  .calls = {.number_offset = 4, .result_offset = 12}};
    struct hst_snapshot rows = {0};
    struct hst_error err;
    REQUIRE(hst_array_reserve(&sampler.rings.heap, RINGS) &&
            hst_calls_choose(&sampler.calls, "all", &err) == 1);
    const uint8_t *second = memmem(data, size, "RING", 4);
    add_ring(&sampler, data, second ? (size_t)(second - data) : size);
    if (second && second + 4 < data + size)
        add_ring(&sampler, second + 4, (size_t)(data + size - second - 4));

    REQUIRE(hst_sampler_end_period(&sampler) == 0 &&
            hst_stacks_add_rows(&sampler.stacks, &rows) == 0);
    hst_array_each (source, &sampler.rings.all)
        REQUIRE(source->ring.tail == source->ring.control->data_head);
    hst_array_each (row, &rows.samples) {
        REQUIRE(row->samples > 0 && row->weight >= 0);
        for (size_t i = 0; i < row->depth; i++)
            REQUIRE(row->stack[i] < rows.frames.count);
    }
    hst_array_each (frame, &rows.frames)
        REQUIRE(hst_utf8_valid(frame->function) && hst_utf8_valid(frame->module));
    hst_sampler_commit(&sampler);
    hst_sampler_free(&sampler);
    hst_snapshot_free(&rows);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file_text = text_of(data, size);
    size_t used = strlen(file_text) + 1;
    read_files();
    if (used < size)
        read_rings(data + used, size - used);
    free(file_text);
    file_text = NULL;
    return 0;
}
