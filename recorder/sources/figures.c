#include "recorder/sources/figures.h"

#include "recorder/base/proc.h"
#include "store/base/numbers.h"

/* clang-format off */
static const struct {
    const char *name, *labels, *unit, *help;
} descriptions[HST_FIGURES] = {
    [HST_USER_NS] = {"process.cpu_ns", "mode=user", "ns", "CPU time"},
    [HST_SYSTEM_NS] = {"process.cpu_ns", "mode=system", "ns", "CPU time"},
    [HST_MINOR_FAULTS] = {"process.page_faults", "cost=minor", NULL, "page faults that needed no I/O"},
    [HST_MAJOR_FAULTS] = {"process.page_faults", "cost=major", NULL, "page faults that waited for I/O"},
    [HST_VOLUNTARY_SWITCHES] = {"process.context_switches", "cause=waited", NULL, "times that a thread gave up its CPU"},
    [HST_PREEMPTIONS] = {"process.context_switches", "cause=preempted", NULL, "times that a thread lost its CPU"},
    [HST_READ_BYTES] = {"process.read_bytes", NULL, "bytes", "read from files, pipes and the like"},
    [HST_WRITTEN_BYTES] = {"process.written_bytes", NULL, "bytes", "written to files, pipes and the like"},
    [HST_DISK_READ_BYTES] = {"process.disk_read_bytes", NULL, "bytes", "read from storage"},
    [HST_DISK_WRITTEN_BYTES] = {"process.disk_written_bytes", NULL, "bytes", "sent to storage"},
    [HST_CGROUP_OOM_KILLS] = {"cgroup.oom_kills", NULL, NULL, "processes of the cgroup that were killed for memory"},
    [HST_CGROUP_THROTTLES] = {"cgroup.throttles", NULL, NULL, "times that the cgroup used up its CPU quota"},
    [HST_CGROUP_THROTTLED_NS] = {"cgroup.throttled_ns", NULL, "ns", "time that the cgroup waited for CPU quota"},
    [HST_FLUSHER_CPU_NS] = {"hindstat.flusher_cpu_ns", NULL, "ns", "CPU time of the flusher, with the hooks"},
    [HST_COMMITS] = {"hindstat.commits", NULL, NULL, "transactions committed"},
    [HST_COMMIT_NS] = {"hindstat.commit_ns", NULL, "ns", "time spent on commits, with the wait for the lock"},
    [HST_RSS_BYTES] = {"process.rss_bytes", NULL, "bytes", "resident memory"},
    [HST_PEAK_RSS_BYTES] = {"process.peak_rss_bytes", NULL, "bytes", "the most resident memory so far"},
    [HST_THREADS] = {"process.threads", NULL, NULL, "threads"},
    [HST_DESCRIPTORS] = {"process.descriptors", NULL, NULL, "open file descriptors"},
    [HST_CGROUP_BYTES] = {"cgroup.memory_bytes", NULL, "bytes", "memory charged to the cgroup"},
    [HST_CGROUP_LIMIT_BYTES] = {"cgroup.memory_limit_bytes", NULL, "bytes", "the cgroup's limit of memory"},
    [HST_SEGMENT_BYTES] = {"hindstat.segment_bytes", NULL, "bytes", "size of the live segment"},
};
/* clang-format on */

static bool is_level(enum hst_figure figure)
{
    return figure >= HST_RSS_BYTES;
}

static void *get_handle(enum hst_figure figure)
{
    const char *name = descriptions[figure].name;
    if (is_level(figure)) {
        hst_gauge *gauge = hst_gauge_get(name, descriptions[figure].labels);
        hst_gauge_describe(gauge, descriptions[figure].unit, descriptions[figure].help);
        return gauge;
    }
    hst_counter *counter = hst_counter_get(name, descriptions[figure].labels);
    hst_counter_describe(counter, descriptions[figure].unit, descriptions[figure].help);
    return counter;
}

void hst_figures_record(struct hst_figure_series *series, const struct hst_figures *figures)
{
    for (enum hst_figure figure = 0; figure < HST_FIGURES; figure++) {
        struct hst_optional now = figures->of[figure];
        struct hst_optional *previous = &series->previous.of[figure];
        if (!now.present)
            continue;
        if (!series->handles[figure])
            series->handles[figure] = get_handle(figure);
        if (is_level(figure))
            hst_gauge_set(series->handles[figure], (double)now.value);
        else if (previous->present && now.value <= previous->value)
            continue; /* A sum over processes dips while one of them is being reaped. */
        else if (previous->present)
            hst_counter_add(series->handles[figure], (uint64_t)(now.value - previous->value));
        *previous = now;
    }
}

void hst_figures_release(struct hst_figure_series *series)
{
    for (enum hst_figure figure = 0; figure < HST_FIGURES; figure++) {
        if (is_level(figure))
            hst_gauge_release(series->handles[figure]);
        else
            hst_counter_release(series->handles[figure]);
    }
    *series = (struct hst_figure_series){0};
}

void hst_figures_add(struct hst_figures *figures, enum hst_figure figure, struct hst_optional value,
                     int64_t scale)
{
    if (value.present)
        figures->of[figure] =
            hst_present(hst_saturate(figures->of[figure].value + (hst_int128)value.value * scale));
}

static struct hst_optional microseconds(struct timeval time)
{
    return hst_present(time.tv_sec * 1000000 + time.tv_usec);
}

void hst_figures_add_usage(struct hst_figures *figures, const struct rusage *usage)
{
    hst_figures_add(figures, HST_USER_NS, microseconds(usage->ru_utime), HST_US);
    hst_figures_add(figures, HST_SYSTEM_NS, microseconds(usage->ru_stime), HST_US);
    hst_figures_add(figures, HST_MINOR_FAULTS, hst_present(usage->ru_minflt), 1);
    hst_figures_add(figures, HST_MAJOR_FAULTS, hst_present(usage->ru_majflt), 1);
    hst_figures_add(figures, HST_VOLUNTARY_SWITCHES, hst_present(usage->ru_nvcsw), 1);
    hst_figures_add(figures, HST_PREEMPTIONS, hst_present(usage->ru_nivcsw), 1);
}

void hst_figures_add_io(struct hst_figures *figures, const char *text, int sign)
{
    hst_figures_add(figures, HST_READ_BYTES, hst_number_after(text, "rchar:"), sign);
    hst_figures_add(figures, HST_WRITTEN_BYTES, hst_number_after(text, "wchar:"), sign);
    hst_figures_add(figures, HST_DISK_READ_BYTES, hst_number_after(text, "read_bytes:"), sign);
    hst_figures_add(figures, HST_DISK_WRITTEN_BYTES, hst_number_after(text, "write_bytes:"), sign);
}
