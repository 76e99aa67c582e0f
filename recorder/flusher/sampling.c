/* What the flusher reads from outside the segment: /proc, the cgroup, the PMU and its own cost. */
#include "recorder/flusher/flusher.h"

#include "recorder/activity/switches.h"
#include "recorder/live/clock.h"
#include "recorder/live/thread.h"
#include "recorder/sources/process.h"

/* The wall clock is followed only past this, so that slewing does not pull nested spans apart. */
#define WALL_DRIFT_NS HST_MS

void hst_flusher_open_sources(struct hst_flusher *flusher)
{
    const struct hst_config *config = &flusher->plan.config;
    flusher->gauges_sampled_at = hst_now();
    hst_flusher_read_figures(flusher, true);
    struct hst_pmu_options options = {
        .events = config->pmu_events,
        .sample = config->pmu_sample,
        .syscalls = config->pmu_syscalls,
        .per = config->pmu_per,
        .target = flusher->plan.target,
        .child = hst_plan_attaches(&flusher->plan) ? 0 : flusher->plan.watched_pid,
    };
    bool has_own = !flusher->leaves_totals_to_watcher &&
                   (config->pmu_events[0] || config->pmu_sample[0] || config->pmu_syscalls[0]);
    if (hst_collectors_begin_run(has_own ? &options : NULL, &flusher->failure) < 0)
        hst_tally(flusher->segment, HST_LOST_NO_ROOM, 1);
}

void hst_flusher_tick(struct hst_flusher *flusher)
{
    struct hst_segment_header *header = flusher->segment->header;
    uint64_t now = hst_now();
    int64_t offset_ns = hst_wall_ns() - (int64_t)now;
    bool was_not_preempted = hst_elapsed(now, hst_now()) < WALL_DRIFT_NS / 10;
    if (was_not_preempted && llabs(offset_ns - header->wall_offset_ns) > WALL_DRIFT_NS)
        HST_SET(header->wall_offset_ns, offset_ns);
    HST_SET(header->last_seen.time, now);

    hst_harvest_sample_gauges(&flusher->harvest, hst_elapsed(flusher->gauges_sampled_at, now));
    flusher->gauges_sampled_at = now;
    hst_threads_refresh_names();
    hst_switches_follow(header);
    struct hst_pmu_losses losses;
    hst_collectors_poll(&losses);
    hst_tally(flusher->segment, HST_LOST_PMU_SAMPLES, losses.samples);
    hst_tally(flusher->segment, HST_LOST_PMU_THROTTLES, losses.throttles);
    hst_tally(flusher->segment, HST_LOST_PMU_THREADS, losses.threads);
}

static void note_seen(uint64_t *word, struct hst_optional figure)
{
    if (figure.present)
        HST_SET(*word, (uint64_t)figure.value + 1);
}

static void add_own_cost(const struct hst_flusher *flusher, struct hst_figures *figures)
{
    struct timespec cpu = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    figures->of[HST_FLUSHER_CPU_NS] = hst_present(cpu.tv_sec * HST_SECOND + cpu.tv_nsec);
    figures->of[HST_COMMITS] = hst_present(flusher->commits);
    figures->of[HST_COMMIT_NS] = hst_present(flusher->commit_ns);
    figures->of[HST_SEGMENT_BYTES] = hst_present((int64_t)HST_GET(flusher->segment->ready));
}

void hst_flusher_read_figures(struct hst_flusher *flusher, bool all)
{
    struct hst_figures figures = {0};
    const struct hst_run_plan *plan = &flusher->plan;
    if (plan->target.pids)
        hst_read_family_levels(plan->target.pids, &figures, all);
    else if (!hst_plan_attaches(plan))
        (plan->watched_pid ? hst_read_descendant_figures : hst_read_own_figures)(&figures, all);
    hst_cgroup_read(&flusher->cgroup, &figures);

    struct hst_last_seen *seen = &flusher->segment->header->last_seen;
    note_seen(&seen->rss_bytes, figures.of[HST_RSS_BYTES]);
    note_seen(&seen->cgroup_bytes, figures.of[HST_CGROUP_BYTES]);
    note_seen(&seen->cgroup_limit_bytes, figures.of[HST_CGROUP_LIMIT_BYTES]);
    /* A watcher outlives the kill, and must keep the count from before it. */
    if (!flusher->plan.watched_pid || !HST_GET(flusher->segment->header->was_stopped))
        note_seen(&seen->oom_kills, figures.of[HST_CGROUP_OOM_KILLS]);

    for (int total = 0; flusher->leaves_totals_to_watcher && total < HST_FLUSHER_CPU_NS; total++)
        figures.of[total].present = false;
    if (all)
        add_own_cost(flusher, &figures);
    hst_figures_record(&flusher->figures, &figures);
}
