/*
 * (1) Events and their descriptors are fixed once open returns, so a forked child can close them
 *     whatever call the fork interrupted.
 * (2) Baselines move, and stacks are dropped, only once the snapshot has all its rows.
 * (3) Counted events open first: they need the fewest descriptors.
 */
#include "recorder/sources/pmu/pmu.h"

#include "recorder/sources/pmu/attach.h"
#include "recorder/sources/pmu/count.h"
#include "recorder/sources/pmu/host.h"
#include "recorder/sources/pmu/sampler.h"

#include <unistd.h>

struct hst_pmu {
    HST_ARRAY(struct hst_event) events;
    struct hst_sampler sampler;
    uint64_t missed_threads;
};

static int check_list(const char *text, bool sampled, struct hst_error *err)
{
    hst_event_list list = {0};
    int rc = hst_event_list_parse(text, sampled, &list, err);
    hst_array_free(&list);
    return rc;
}

int hst_pmu_check_events(const char *events, struct hst_error *err)
{
    return check_list(events, false, err);
}

int hst_pmu_check_sample(const char *sample, struct hst_error *err)
{
    return check_list(sample, true, err);
}

static int add_events(struct hst_pmu *pmu, const char *text, bool sampled, struct hst_error *err)
{
    hst_event_list list = {0};
    int rc = hst_event_list_parse(text, sampled, &list, err);
    hst_array_each (spec, &list)
        if (rc == 0 && !hst_array_push(&pmu->events, (struct hst_event){.spec = *spec}))
            rc = hst_fail_memory(err);
    hst_array_free(&list);
    return rc;
}

static int open_events(struct hst_pmu *pmu, const struct hst_pmu_options *options)
{
    size_t budget = pmu->events.count ? hst_host_descriptor_budget() : 0;
    hst_array_each (event, &pmu->events) {
        event->series = options->next_series_number();
        hst_attr_choose(event, options->child);
        if (event->status == HST_EVENT_OK && hst_event_attach(event, options->child, budget) < 0)
            return HST_ENOMEM;
        if (event->status == HST_EVENT_OK && event->spec.hz &&
            hst_sampler_add(&pmu->sampler, event) < 0)
            return HST_ENOMEM;
        budget -= event->descriptors.count;
        pmu->missed_threads += event->missed_threads;
    }
    return 0;
}

int hst_pmu_open(const struct hst_pmu_options *options, struct hst_pmu **out, struct hst_error *err)
{
    struct hst_pmu *pmu = calloc(1, sizeof(*pmu));
    if (!pmu)
        return hst_fail_memory(err);
    pmu->sampler.only_pid = options->child ? 0 : getpid();

    int rc = add_events(pmu, options->events, false, err);
    if (rc == 0)
        rc = add_events(pmu, options->sample, true, err);
    if (rc == 0 && open_events(pmu, options) < 0)
        rc = hst_fail_memory(err);
    if (rc < 0) {
        hst_pmu_close(pmu);
        return rc;
    }
    *out = pmu;
    return 0;
}

void hst_pmu_poll(struct hst_pmu *pmu)
{
    hst_sampler_poll(&pmu->sampler); /* What it cannot take now waits in the rings. */
}

void hst_pmu_take_losses(struct hst_pmu *pmu, struct hst_pmu_losses *out)
{
    *out = (struct hst_pmu_losses){
        .samples = pmu->sampler.lost,
        .throttles = pmu->sampler.throttles,
        .threads = pmu->missed_threads,
    };
    pmu->sampler.lost = pmu->sampler.throttles = pmu->missed_threads = 0;
}

/* Takes back all that we added since `before` was copied. */
static int roll_back(struct hst_snapshot *snapshot, const struct hst_snapshot *before)
{
    snapshot->series.count = before->series.count;
    snapshot->threads.count = before->threads.count;
    snapshot->pmu_counts.count = before->pmu_counts.count;
    snapshot->frames.count = before->frames.count;
    snapshot->samples.count = before->samples.count;
    snapshot->arena.failed = before->arena.failed;
    return HST_ENOMEM;
}

int hst_pmu_declare(const struct hst_pmu *pmu, struct hst_snapshot *snapshot)
{
    struct hst_snapshot before = *snapshot;
    hst_array_each (event, &pmu->events)
        if (hst_event_declare(event, snapshot) < 0)
            return roll_back(snapshot, &before);
    return 0;
}

int hst_pmu_collect(struct hst_pmu *pmu, struct hst_snapshot *snapshot)
{
    struct hst_snapshot before = *snapshot;
    hst_array_each (event, &pmu->events)
        if (!event->spec.hz && hst_count_add_row(event, snapshot) < 0)
            return roll_back(snapshot, &before);
    if (hst_sampler_poll(&pmu->sampler) < 0 ||
        hst_stacks_add_rows(&pmu->sampler.stacks, snapshot) < 0)
        return roll_back(snapshot, &before);

    hst_array_each (event, &pmu->events)
        hst_count_commit(event);
    hst_sampler_commit(&pmu->sampler);
    return 0;
}

void hst_pmu_close_in_child(struct hst_pmu *pmu)
{
    /* A fork does not copy the rings, and something else may lie at their addresses by now. */
    if (pmu)
        hst_array_each (event, &pmu->events)
            hst_event_close_descriptors(event);
}

void hst_pmu_close(struct hst_pmu *pmu)
{
    if (!pmu)
        return;
    hst_sampler_free(&pmu->sampler);
    hst_array_each (event, &pmu->events) {
        hst_event_close_descriptors(event);
        hst_array_free(&event->descriptors);
    }
    hst_array_free(&pmu->events);
    free(pmu);
}
