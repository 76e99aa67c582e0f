/*
 * What a collector hands out: series and rows for the store, and counts for the program.
 *
 * (1) The store and the program each have their own baseline in a part's total.
 * (2) Baselines move, and stacks are dropped, only once the snapshot has all its rows.
 * (3) A series that may be freed before the snapshot is stored is declared along with each row.
 */
#include "recorder/sources/pmu/state.h"

#include "store/base/numbers.h"

#include <locale.h>
#include <stdio.h>

/* One part of one event, perhaps that of a thread. */
struct share {
    struct hst_event *event;
    struct hst_part *part;
    struct hst_followed *thread;
};

static void set_number(struct hst_labels *labels, const char *key, int number)
{
    char text[16];
    struct hst_error ignored; /* There is room for ours: see hst_pmu_open. */
    snprintf(text, sizeof(text), "%d", number);
    if (number >= 0)
        hst_labels_set(labels, key, text, &ignored);
}

static void add_labels(const struct hst_pmu *pmu, struct share share, size_t variant,
                       struct hst_buffer *json)
{
    const struct hst_event *event = share.event;
    struct hst_labels labels = pmu->labels;
    struct hst_error ignored;
    set_number(&labels, "cpu", share.part->where.cpu);
    set_number(&labels, "core", share.part->where.core);
    set_number(&labels, "socket", share.part->where.socket);
    set_number(&labels, "numa", share.part->where.numa);
    if (share.thread) {
        hst_followed_read_name(share.thread);
        set_number(&labels, "thread", share.thread->tid);
        set_number(&labels, "process", share.thread->pid);
        if (share.thread->name[0])
            hst_labels_set(&labels, "thread_name", share.thread->name, &ignored);
        share.thread->keeps_name = true;
    }
    if (event->role == HST_OFF_CPU && event->status == HST_EVENT_OK)
        hst_labels_set(&labels, "state", variant == HST_BLOCKED_PART ? "blocked" : "preempted",
                       &ignored);
    if (event->code.scale[0])
        hst_labels_set(&labels, HST_SCALE_LABEL, event->code.scale, &ignored);
    hst_labels_add_json(json, &labels);
}

static int declare(struct hst_pmu *pmu, struct share share, struct hst_snapshot *snapshot)
{
    static const char *const endings[] = {"", ".taken", ".mispredicted"};
    const struct hst_event *event = share.event;
    size_t index = share.thread ? 0 : (size_t)(share.part - event->meter.parts.items);
    size_t variant = index % hst_event_parts_in_a_run(event);
    const char *ending = event->role == HST_SAMPLED ? endings[variant] : "";
    char name[sizeof(event->name) + 16];
    snprintf(name, sizeof(name), "%s%s", event->name, ending);
    struct hst_buffer labels = {0};
    add_labels(pmu, share, variant, &labels);
    if (!share.part->number)
        share.part->number = pmu->next_series_number();
    struct hst_series series = {
        .number = share.part->number,
        .type = hst_event_has_counts(event) ? HST_PMU_COUNT : HST_PMU_SAMPLE,
        .name = name,
        .labels = hst_buffer_text(&labels),
        .unit = *ending ? NULL : hst_event_unit(event),
        .status = hst_event_status_names[event->status],
        .detail = event->detail[0] ? event->detail : NULL,
    };
    int rc = labels.failed ? HST_ENOMEM : hst_snapshot_declare(snapshot, &series);
    hst_buffer_free(&labels);
    return rc;
}

/* Takes back all that we added since `before` was copied. */
static int roll_back(struct hst_snapshot *snapshot, const struct hst_snapshot *before)
{
    snapshot->series.count = before->series.count;
    snapshot->ended_series.count = before->ended_series.count;
    snapshot->threads.count = before->threads.count;
    snapshot->pmu_counts.count = before->pmu_counts.count;
    snapshot->frames.count = before->frames.count;
    snapshot->samples.count = before->samples.count;
    snapshot->arena.failed = before->arena.failed;
    return HST_ENOMEM;
}

int hst_pmu_declare(struct hst_pmu *pmu, struct hst_snapshot *snapshot)
{
    struct hst_snapshot before = *snapshot;
    hst_array_each (event, &pmu->events)
        hst_array_each (part, &event->meter.parts)
            if (event->role != HST_CALL_ENTRY &&
                declare(pmu, (struct share){event, part, NULL}, snapshot) < 0)
                return roll_back(snapshot, &before);
    return 0;
}

static struct hst_pmu_row change_since(const struct hst_part *part, struct hst_reading baseline)
{
    return (struct hst_pmu_row){
        .series = part->number,
        .value = hst_saturate(part->total.value - baseline.value),
        .enabled_ns = hst_saturate(part->total.enabled_ns - baseline.enabled_ns),
        .running_ns = hst_saturate(part->total.running_ns - baseline.running_ns),
    };
}

static bool add_row(struct hst_pmu *pmu, struct share share, bool even_if_idle,
                    struct hst_snapshot *snapshot)
{
    struct hst_part *part = share.part;
    struct hst_pmu_row row = change_since(part, part->stored);
    if (hst_event_has_counts(share.event) && (row.value || row.enabled_ns || even_if_idle)) {
        if (share.thread && declare(pmu, share, snapshot) < 0)
            return false;
        row.series = part->number;
        if (!hst_array_push(&snapshot->pmu_counts, row))
            return false;
    }
    bool ends = pmu->has_stopped || (share.thread && share.thread->has_exited);
    return !ends || !part->number || hst_array_push(&snapshot->ended_series, part->number);
}

static bool add_rows(struct hst_pmu *pmu, size_t index, struct hst_snapshot *snapshot)
{
    struct hst_event *event = &pmu->events.items[index];
    bool was_read = hst_event_has_counts(event) && hst_pmu_refresh(pmu, index);
    bool room = true;
    hst_array_each (part, &event->meter.parts)
        room = room && add_row(pmu, (struct share){event, part, NULL},
                               was_read && event->meter.parts.count == 1, snapshot);
    hst_each_followed (thread, &pmu->threads)
        hst_array_each (part, &thread->meters[index].parts)
            room = room && add_row(pmu, (struct share){event, part, thread}, false, snapshot);
    return room;
}

static void renumber(const struct hst_pmu *pmu, struct hst_sample_row *row)
{
    const struct hst_event *event = pmu->events.items + pmu->events.count - 1;
    while (event->first_local > row->series)
        event--;
    row->series = event->meter.parts.items[row->series - event->first_local].number;
}

static void commit_meter(struct hst_meter *meter, bool forgets_numbers)
{
    hst_array_each (part, &meter->parts) {
        part->stored = part->total;
        part->number = forgets_numbers ? 0 : part->number;
    }
}

static void commit(struct hst_pmu *pmu, bool forgets_numbers)
{
    hst_array_each (event, &pmu->events)
        commit_meter(&event->meter, forgets_numbers);
    hst_each_followed (thread, &pmu->threads)
        for (size_t i = 0; i < thread->meter_count; i++)
            commit_meter(&thread->meters[i], forgets_numbers);
    hst_followed_drop_exited(&pmu->threads, &pmu->events);
    hst_sampler_commit(&pmu->sampler);
}

int hst_pmu_collect(struct hst_pmu *pmu, struct hst_snapshot *snapshot)
{
    struct hst_snapshot before = *snapshot;
    bool room = !pmu->has_stopped || hst_pmu_declare(pmu, snapshot) == 0;
    for (size_t i = 0; room && i < pmu->events.count; i++)
        room = add_rows(pmu, i, snapshot);
    if (!room || hst_sampler_end_period(&pmu->sampler) < 0 ||
        hst_stacks_add_rows(&pmu->sampler.stacks, snapshot) < 0)
        return roll_back(snapshot, &before);
    for (size_t i = before.samples.count; i < snapshot->samples.count; i++)
        renumber(pmu, &snapshot->samples.items[i]);
    commit(pmu, false);
    return 0;
}

void hst_pmu_restart(struct hst_pmu *pmu)
{
    struct hst_pmu_losses ignored;
    pmu->sampler.is_discarding = true;
    hst_pmu_poll(pmu);
    pmu->sampler.is_discarding = false;
    hst_sampler_forget_threads(&pmu->sampler);
    hst_pmu_take_losses(pmu, &ignored);
    for (size_t i = 0; i < pmu->events.count; i++)
        hst_pmu_refresh(pmu, i);
    commit(pmu, true);
}

/* The host may have set a locale with a decimal comma. */
static double parse_scale(const char *text)
{
    locale_t plain = *text ? newlocale(LC_NUMERIC_MASK, "C", (locale_t)0) : (locale_t)0;
    if (!plain)
        return 1;
    double scale = strtod_l(text, NULL, plain);
    freelocale(plain);
    return scale;
}

static int64_t estimate(const struct hst_event *event, const struct hst_pmu_row *row)
{
    if (event->status != HST_EVENT_OK || !hst_event_has_counts(event))
        return HST_NOT_COUNTED;
    if (row->running_ns >= row->enabled_ns)
        return row->value;
    return row->running_ns
               ? hst_saturate((hst_int128)row->value * row->enabled_ns / row->running_ns)
               : HST_NOT_COUNTED;
}

static void add_count(struct hst_pmu *pmu, struct share share)
{
    const struct hst_event *event = share.event;
    struct hst_part *part = share.part;
    bool is_counted = hst_event_has_counts(event);
    struct hst_pmu_row row = is_counted ? change_since(part, part->read) : (struct hst_pmu_row){0};
    struct hst_topology where = is_counted ? part->where : HST_NOWHERE;
    part->read = part->total;
    pmu->counts.items[pmu->counts.count++] = (struct hst_count){
        .size = sizeof(struct hst_count),
        .name = event->name,
        .status = hst_event_status_names[event->status],
        .detail = event->detail,
        .value = estimate(event, &row),
        .raw = row.value,
        .enabled_ns = row.enabled_ns,
        .running_ns = row.running_ns,
        .unit = hst_event_unit(event) ?: "",
        .scale = parse_scale(event->code.scale),
        .thread = share.thread ? share.thread->tid : -1,
        .cpu = where.cpu,
        .core = where.core,
        .socket = where.socket,
        .numa = where.numa,
    };
}

int hst_pmu_read(struct hst_pmu *pmu, bool is_collected)
{
    pmu->counts.count = 0;
    if (pmu->per_thread && hst_follow_threads(&pmu->threads, &pmu->events, &pmu->opening) < 0)
        return HST_ENOMEM;
    size_t most = 0;
    hst_array_each (event, &pmu->events)
        most += event->meter.parts.count + pmu->threads.count;
    if (!hst_array_reserve(&pmu->counts, most))
        return HST_ENOMEM;
    for (size_t i = 0; i < pmu->events.count; i++) {
        struct hst_event *event = &pmu->events.items[i];
        if (hst_event_has_counts(event))
            hst_pmu_refresh(pmu, i);
        hst_array_each (part, &event->meter.parts)
            if (hst_event_has_counts(event) ||
                (event->role != HST_CALL_ENTRY && part == event->meter.parts.items))
                add_count(pmu, (struct share){event, part, NULL});
        hst_each_followed (thread, &pmu->threads)
            hst_array_each (part, &thread->meters[i].parts)
                add_count(pmu, (struct share){event, part, thread});
    }
    if (!is_collected)
        hst_followed_drop_exited(&pmu->threads, &pmu->events);
    return 0;
}

const struct hst_count *hst_pmu_count(const struct hst_pmu *pmu, uint64_t index)
{
    return index < pmu->counts.count ? &pmu->counts.items[index] : NULL;
}
