#include "recorder/sources/process.h"

#include "recorder/base/proc.h"
#include "recorder/sources/pmu/host.h"
#include "store/base/numbers.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

struct process {
    pid_t pid, parent;
};

typedef HST_ARRAY(struct process) process_list;

/* Returns the process's peak of resident memory, in KiB. */
static struct hst_optional add_levels(struct hst_figures *figures, pid_t pid, bool all)
{
    char status[8192];
    hst_proc_read(pid, "status", status, sizeof(status));
    hst_figures_add(figures, HST_RSS_BYTES, hst_number_after(status, "VmRSS:"), HST_KIB);
    hst_figures_add(figures, HST_THREADS, hst_number_after(status, "Threads:"), 1);
    if (all)
        hst_figures_add(figures, HST_DESCRIPTORS, hst_proc_count_descriptors(pid), 1);
    return hst_number_after(status, "VmHWM:");
}

/* Returns the bytes that this took to read. */
static int64_t add_io(struct hst_figures *figures, pid_t pid, const char *file, int sign)
{
    char text[512];
    hst_proc_read(pid, file, text, sizeof(text));
    hst_figures_add_io(figures, text, sign);
    return (int64_t)strlen(text);
}

void hst_read_own_figures(struct hst_figures *figures, bool all)
{
    hst_figures_add(figures, HST_PEAK_RSS_BYTES, add_levels(figures, 0, all), HST_KIB);
    /* Totals too, each time: else a period that ends in a kill would show no CPU time at all. */
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        hst_figures_add_usage(figures, &usage);
    add_io(figures, 0, "io", 1);
}

bool hst_is_last_thread(void)
{
    struct hst_proc_stat main_thread;
    return hst_proc_read_stat(0, &main_thread) && main_thread.state == 'Z' &&
           main_thread.fields[HST_STAT_THREADS] == 2;
}

static void list_process(pid_t pid, void *list)
{
    struct hst_proc_stat status;
    if (hst_proc_read_stat(pid, &status))
        (void)hst_array_push((process_list *)list,
                             (struct process){pid, (pid_t)status.fields[HST_STAT_PARENT]});
}

/* Keeps the first `kept`, their descendants and those of `root`, each after its parent. */
static void keep_descendants(process_list *list, size_t kept, pid_t root)
{
    for (size_t next = 0; next <= kept; next++) {
        pid_t parent = next ? list->items[next - 1].pid : root;
        for (size_t i = kept; i < list->count; i++) {
            struct process process = list->items[i];
            if (process.parent == parent) {
                list->items[i] = list->items[kept];
                list->items[kept++] = process;
            }
        }
    }
    list->count = kept;
}

static void add_switches(pid_t tid, void *figures)
{
    char status[8192];
    hst_proc_read(tid, "status", status, sizeof(status));
    hst_figures_add(figures, HST_VOLUNTARY_SWITCHES,
                    hst_number_after(status, "voluntary_ctxt_switches:"), 1);
    hst_figures_add(figures, HST_PREEMPTIONS,
                    hst_number_after(status, "nonvoluntary_ctxt_switches:"), 1);
}

static void add_totals(struct hst_figures *figures, pid_t pid)
{
    struct hst_proc_stat status;
    if (!hst_proc_read_stat(pid, &status))
        return;
    int64_t tick_ns = HST_SECOND / sysconf(_SC_CLK_TCK);
    for (int reaped = 0; reaped < 2; reaped++) {
        const int64_t *fields = status.fields;
        hst_figures_add(figures, HST_USER_NS, hst_present(fields[HST_STAT_USER_TICKS + 2 * reaped]),
                        tick_ns);
        hst_figures_add(figures, HST_SYSTEM_NS,
                        hst_present(fields[HST_STAT_SYSTEM_TICKS + 2 * reaped]), tick_ns);
        hst_figures_add(figures, HST_MINOR_FAULTS,
                        hst_present(fields[HST_STAT_MINOR_FAULTS + reaped]), 1);
        hst_figures_add(figures, HST_MAJOR_FAULTS,
                        hst_present(fields[HST_STAT_MAJOR_FAULTS + reaped]), 1);
    }
    add_io(figures, pid, "io", 1);
    char threads[32];
    snprintf(threads, sizeof(threads), "/proc/%d/task", pid);
    hst_proc_each_id(threads, add_switches, figures);
}

static int64_t subtract_thread_io(struct hst_figures *figures, pid_t tid)
{
    char file[32];
    snprintf(file, sizeof(file), "task/%d/io", tid);
    return add_io(figures, 0, file, -1);
}

static void subtract_other_thread_io(pid_t tid, void *figures)
{
    if (tid != syscall(SYS_gettid))
        subtract_thread_io(figures, tid);
}

/* The kernel adds the I/O of reaped children to a process, but to none of its threads. */
static void add_reaped_io(struct hst_figures *figures)
{
    hst_proc_each_id("/proc/self/task", subtract_other_thread_io, figures);
    int64_t just_read = subtract_thread_io(figures, (pid_t)syscall(SYS_gettid));
    if (add_io(figures, 0, "io", 1))
        hst_figures_add(figures, HST_READ_BYTES, hst_present(just_read), -1);
}

/*
 * Reaping moves a process's totals to its parent. Parents are read first, so one that is reaped
 * meanwhile is missed this time, and is never counted twice.
 */
void hst_read_descendant_figures(struct hst_figures *figures, bool all)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    if (all) {
        hst_figures_add_usage(figures, &usage);
        add_reaped_io(figures);
    }
    process_list list = {0};
    hst_proc_each_id("/proc", list_process, &list);
    keep_descendants(&list, 0, getpid());
    int64_t peak_kib = usage.ru_maxrss;
    hst_array_each (process, &list) {
        int64_t own_peak_kib = add_levels(figures, process->pid, all).value;
        peak_kib = HST_MAX(peak_kib, own_peak_kib);
        if (all)
            add_totals(figures, process->pid);
    }
    hst_figures_add(figures, HST_PEAK_RSS_BYTES, (struct hst_optional){peak_kib, peak_kib > 0},
                    HST_KIB);
    hst_array_free(&list);
}

void hst_read_family_levels(const char *pids, struct hst_figures *figures, bool all)
{
    hst_id_list roots = {0};
    process_list list = {0};
    if (hst_id_list_parse(pids, &roots) == 0)
        hst_proc_each_id("/proc", list_process, &list);
    size_t kept = 0;
    hst_array_each (each, &list) {
        struct process process = *each;
        if (hst_id_list_has(&roots, process.pid)) {
            *each = list.items[kept];
            list.items[kept++] = process;
        }
    }
    keep_descendants(&list, kept, -1);
    hst_array_each (process, &list)
        if (process->pid != getpid())
            add_levels(figures, process->pid, all);
    hst_array_free(&list);
    hst_array_free(&roots);
}
