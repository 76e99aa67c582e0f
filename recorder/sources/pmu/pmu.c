/*
 * The life of a collector that is open.
 *
 * (1) Events and their arrays of descriptors are fixed once open returns, so a forked child can
 *     close them whatever call the fork interrupted.
 * (2) A group's leader is started last and paused first, so all its members cover the same time.
 *     Single threads start after the whole and pause before it, so they lie within it.
 */
#include "recorder/sources/pmu/state.h"

#include <sys/ioctl.h>

bool hst_pmu_refresh(struct hst_pmu *pmu, size_t index)
{
    return pmu->per_thread ? hst_followed_refresh(&pmu->threads, &pmu->events, index)
                           : hst_meter_refresh(&pmu->events.items[index].meter);
}

/* The kernel tells of a loss in the next record that fits, and there may never be one. */
static void ask_for_losses(struct hst_pmu *pmu)
{
    if (!pmu->sampler.rings.was_full)
        return;
    pmu->sampler.rings.was_full = false;
    uint64_t dropped = 0;
    hst_array_each (event, &pmu->events) {
        if (!hst_event_has_rings(event))
            continue;
        hst_meter_refresh(&event->meter);
        hst_array_each (part, &event->meter.parts)
            dropped += part->total.lost;
    }
    hst_sampler_note_dropped(&pmu->sampler, dropped);
}

/* What these cannot take for lack of memory waits for the next call. */
void hst_pmu_drain(struct hst_pmu *pmu)
{
    hst_sampler_drain(&pmu->sampler);
    ask_for_losses(pmu);
}

void hst_pmu_poll(struct hst_pmu *pmu)
{
    if (pmu->has_stopped)
        return;
    hst_sampler_poll(&pmu->sampler);
    ask_for_losses(pmu);
    if (pmu->per_thread)
        hst_follow_threads(&pmu->threads, &pmu->events, &pmu->opening);
}

bool hst_pmu_is_hasty(const struct hst_pmu *pmu)
{
    hst_array_each (event, &pmu->events)
        if (event->meter.descriptors.count && hst_event_has_rings(event) && !event->attr.freq)
            return true;
    return false;
}

void hst_pmu_ignore_thread(struct hst_pmu *pmu, pid_t tid)
{
    pmu->sampler.ignored_tid = tid;
}

void hst_pmu_take_losses(struct hst_pmu *pmu, struct hst_pmu_losses *out)
{
    *out = (struct hst_pmu_losses){
        .samples = pmu->sampler.lost,
        .throttles = pmu->sampler.throttles,
        .threads = pmu->missed_threads,
    };
    pmu->sampler.lost = pmu->sampler.throttles = pmu->missed_threads = 0;
    hst_array_each (event, &pmu->events) {
        out->threads += event->meter.evictions;
        event->meter.evictions = 0;
    }
}

static void start(struct hst_pmu *pmu)
{
    hst_spaces_mark_stale(&pmu->sampler.spaces); /* A paused event tells of no mappings. */
    for (size_t i = pmu->events.count; i-- > 0;)
        hst_meter_control(&pmu->events.items[i].meter, PERF_EVENT_IOC_ENABLE, NULL);
    hst_each_followed (thread, &pmu->threads)
        for (size_t i = thread->meter_count; i-- > 0;)
            hst_meter_control(&thread->meters[i], PERF_EVENT_IOC_ENABLE, NULL);
}

static void disable(struct hst_pmu *pmu)
{
    hst_each_followed (thread, &pmu->threads)
        for (size_t i = 0; i < thread->meter_count; i++)
            hst_meter_control(&thread->meters[i], PERF_EVENT_IOC_DISABLE, NULL);
    hst_array_each (event, &pmu->events)
        hst_meter_control(&event->meter, PERF_EVENT_IOC_DISABLE, NULL);
}

/* The end of a wait or a call that is under way will not be seen. */
static void end_timings(struct hst_pmu *pmu)
{
    hst_sampler_end_period(&pmu->sampler);
    ask_for_losses(pmu);
    hst_sampler_forget_threads(&pmu->sampler);
}

void hst_pmu_switch(struct hst_pmu *pmu, bool on)
{
    pmu->opening.is_paused = !on;
    (on ? start : disable)(pmu);
    if (!on && hst_pmu_is_hasty(pmu))
        end_timings(pmu);
}

bool hst_pmu_has_ended(struct hst_pmu *pmu)
{
    return hst_target_has_ended(&pmu->target);
}

size_t hst_pmu_each_trouble(const struct hst_pmu *pmu,
                            void (*tell)(const char *name, const char *status, const char *detail))
{
    size_t working = 0;
    hst_array_each (event, &pmu->events) {
        if (event->role == HST_CALL_ENTRY)
            continue;
        working += event->status == HST_EVENT_OK;
        if (event->status != HST_EVENT_OK)
            tell(event->name, hst_event_status_names[event->status], event->detail);
        else if (event->is_stand_in)
            tell(event->name, NULL, event->detail);
    }
    return working;
}

static void close_descriptors(struct hst_pmu *pmu)
{
    hst_followed_close(&pmu->threads);
    hst_array_each (event, &pmu->events)
        hst_meter_close(&event->meter);
}

void hst_pmu_stop(struct hst_pmu *pmu)
{
    disable(pmu);
    end_timings(pmu);
    for (size_t i = 0; i < pmu->events.count; i++)
        hst_pmu_refresh(pmu, i);
    hst_rings_free(&pmu->sampler.rings);
    close_descriptors(pmu);
    pmu->has_stopped = true;
}

/* A fork does not copy the rings, and something else may lie at their addresses by now. */
void hst_pmu_close_in_child(struct hst_pmu *pmu)
{
    if (pmu)
        close_descriptors(pmu);
}

void hst_pmu_close(struct hst_pmu *pmu)
{
    if (!pmu)
        return;
    hst_sampler_free(&pmu->sampler);
    hst_followed_free(&pmu->threads);
    hst_array_each (event, &pmu->events)
        hst_event_free(event);
    hst_array_free(&pmu->events);
    hst_array_free(&pmu->counts);
    hst_target_free(&pmu->target);
    free(pmu);
}
