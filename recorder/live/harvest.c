/* The order of a harvest, and what concerns all of its parts: series, slices and sequence. */
#include "recorder/live/harvest.h"

#include "recorder/live/clock.h"

void hst_harvest_start(struct hst_harvest *harvest, struct hst_view view, enum hst_owner owner,
                       int64_t period, int64_t sequence)
{
    *harvest = (struct hst_harvest){
        .view = view,
        .owner = owner,
        .period = period,
        .sequence = sequence,
        .incidents_taken = HST_GET(view.header->incidents_taken[sequence & 1]),
    };
    harvest->view.reads_whole_tables = owner == HST_OWNER_DEAD;
}

void hst_harvest_free(struct hst_harvest *harvest)
{
    hst_array_free(&harvest->cursors);
    hst_array_free(&harvest->stamped);
    hst_array_free(&harvest->listed_twice);
    hst_array_free(&harvest->ring_copy);
    hst_buffer_free(&harvest->details.args);
    hst_block_builder_free(&harvest->blocks);
    hst_bank_reader_free(harvest->bank_reader);
    harvest->bank_reader = NULL;
}

int64_t hst_harvest_saturate(struct hst_harvest *harvest, hst_int128 value)
{
    harvest->saturated += value > INT64_MAX;
    return hst_saturate(value);
}

static int compare_numbers(const void *left, const void *right)
{
    return HST_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* A damaged offset may name another whole record. Nothing says which of the two is right. */
static int find_listed_twice(struct hst_harvest *harvest)
{
    HST_ARRAY(uint32_t) numbers = {0};
    bool kept = true;
    for (enum hst_series_type type = 0; type <= HST_OP; type++) {
        const struct hst_series_record *record;
        for (uint32_t index = 0; (record = hst_view_next_record(&harvest->view, type, &index));)
            if (hst_harvest_trusts(harvest, type, record))
                kept = kept && hst_array_push(&numbers, record->number);
    }
    hst_array_sort(&numbers, compare_numbers);
    for (size_t i = 1; i < numbers.count; i++)
        if (numbers.items[i] == numbers.items[i - 1])
            kept = kept && hst_array_push(&harvest->listed_twice, numbers.items[i]);
    hst_array_free(&numbers);
    return kept ? 0 : HST_ENOMEM;
}

bool hst_harvest_trusts(struct hst_harvest *harvest, enum hst_series_type type,
                        const struct hst_series_record *record)
{
    if (harvest->owner == HST_OWNER_SELF)
        return true;
    if (harvest->listed_twice.count &&
        bsearch(&record->number, harvest->listed_twice.items, harvest->listed_twice.count,
                sizeof(record->number), compare_numbers))
        return false;
    size_t room = harvest->view.size - (size_t)(record->texts - (const char *)harvest->view.header);
    uint32_t size = record->size;
    return size <= room && record->checksum == hst_record_checksum(record, type, size);
}

struct hst_series_record *hst_harvest_next_record(struct hst_harvest *harvest,
                                                  enum hst_series_type type, uint32_t *index)
{
    struct hst_series_record *record;
    while ((record = hst_view_next_record(&harvest->view, type, index))) {
        int64_t ended = HST_GET(record->ended_period);
        if ((ended <= 0 || ended > harvest->period) && hst_harvest_trusts(harvest, type, record))
            break;
    }
    return record;
}

int hst_harvest_declare(struct hst_harvest *harvest, bool all, struct hst_snapshot *snapshot)
{
    for (enum hst_series_type type = 0; type <= HST_OP; type++) {
        struct hst_series_record *record;
        for (uint32_t index = 0; (record = hst_view_next_record(&harvest->view, type, &index));) {
            uint8_t level = HST_GET(record->description) ? 2 : 1;
            if (!all && record->declared >= level)
                continue;
            int rc = hst_harvest_trusts(harvest, type, record)
                         ? hst_view_declare(&harvest->view, type, record, snapshot)
                         : HST_EFORMAT;
            if (rc == HST_ENOMEM)
                return rc;
            harvest->damaged_series += rc < 0;
            if (!all)
                record->declared = level;
        }
    }
    return hst_harvest_declare_tallies(snapshot);
}

static bool is_open(const struct hst_snapshot *snapshot, uint32_t series)
{
    hst_array_each (span, &snapshot->open_spans)
        if (span->series == series)
            return true;
    return false;
}

/* A released series ends once nothing of it is left behind. */
static int end_retiring_series(struct hst_harvest *harvest, struct hst_snapshot *snapshot)
{
    for (enum hst_series_type type = 0; type <= HST_OP; type++) {
        struct hst_series_record *record;
        for (uint32_t index = 0; (record = hst_harvest_next_record(harvest, type, &index));) {
            if (!HST_GET(record->is_retiring) ||
                (type == HST_OP && !record->ended_period &&
                 (hst_harvest_op_has_more(harvest, index) || is_open(snapshot, record->number))))
                continue;
            if (!hst_array_push(&snapshot->ended_series, record->number))
                return HST_ENOMEM;
            HST_SET(record->ended_period, harvest->period + 1);
        }
    }
    return 0;
}

static void fill_slice(const struct hst_harvest *harvest, const struct hst_period_end *end,
                       struct hst_slice *slice)
{
    const struct hst_period_start *start =
        &harvest->view.header->period_starts[harvest->period & 1];
    *slice = (struct hst_slice){
        .period = harvest->period + 1,
        .last_period = harvest->period + 1,
        .generation = start->generation,
        .start_ns = start->time_wall_ns,
        .duration_ns = (int64_t)hst_elapsed(start->time, end->time),
    };
    slice->end_ns = harvest->owner == HST_OWNER_SELF ? end->time_wall_ns
                                                     : hst_add(slice->start_ns, slice->duration_ns);
}

int hst_harvest_period(struct hst_harvest *harvest, const struct hst_period_end *end,
                       struct hst_snapshot *snapshot)
{
    snapshot->counters.count = snapshot->gauges.count = snapshot->ops.count = 0;
    snapshot->open_spans.count = snapshot->ended_series.count = 0;
    harvest->saturated = 0;
    fill_slice(harvest, end, &snapshot->slice);

    int rc = hst_harvest_counters(harvest, end, snapshot);
    if (rc == 0)
        rc = hst_harvest_gauges(harvest, snapshot);
    if (rc == 0)
        rc = hst_harvest_ops(harvest, end, snapshot);
    if (rc == 0)
        rc = hst_harvest_open_spans(harvest, end->time, snapshot);
    if (rc == 0)
        rc = hst_harvest_tallies(harvest, end, snapshot);
    if (rc == 0 && harvest->owner == HST_OWNER_SELF) {
        struct hst_period_start *next = &harvest->view.header->period_starts[~harvest->period & 1];
        next->generation = snapshot->slice.generation + end->resets;
        next->time = end->time;
        next->time_wall_ns = end->time_wall_ns;
        rc = end_retiring_series(harvest, snapshot);
    }
    snapshot->closes_period = rc == 0;
    return rc;
}

int hst_harvest_seal(struct hst_harvest *harvest, const char *live_dir,
                     struct hst_snapshot *snapshot)
{
    struct hst_segment_header *header = harvest->view.header;
    const struct hst_segment_facts *facts = &header->facts;
    struct hst_run run = {
        .node = facts->node,
        .pid = facts->pid,
        .program = facts->program,
        .labels = facts->labels,
        .live_dir = live_dir,
        .start_ns = facts->start_wall_ns,
        .period_ns = facts->period_ns,
        .from_outside = facts->from_outside,
    };
    memcpy(run.id, facts->run_id, HST_ID_LENGTH);
    if (hst_run_copy(&snapshot->run, &run, &snapshot->arena) < 0)
        return HST_ENOMEM;
    snapshot->slice.period = snapshot->slice.last_period = harvest->period + 1;
    snapshot->sequence = ++harvest->sequence;
    harvest->period += snapshot->closes_period;
    if (harvest->owner != HST_OWNER_SELF)
        return 0;

    for (uint32_t i = 0; i < harvest->cursors.count; i++)
        hst_view_thread(&harvest->view, i)->cursors[harvest->sequence & 1] =
            harvest->cursors.items[i];
    harvest->has_unsaved_ring = false;
    HST_SET(header->incidents_taken[harvest->sequence & 1], harvest->incidents_taken);
    HST_RELEASE(header->closed_period, harvest->period);
    return 0;
}

void hst_harvest_committed(struct hst_harvest *harvest)
{
    struct hst_segment_header *header = harvest->view.header;
    HST_RELEASE(header->committed_period, harvest->period);
    HST_RELEASE(header->committed_sequence, harvest->sequence);
    HST_RELEASE(header->committed_checksum, hst_committed_checksum(header));
    HST_RELEASE(header->incidents_committed, header->incidents_taken[harvest->sequence & 1]);
    hst_harvest_zero_banks(harvest);
}

int hst_harvest_other(struct hst_harvest *harvest, const char *live_dir, uint64_t end_time,
                      struct hst_snapshot *snapshot)
{
    int rc = harvest->owner == HST_OWNER_DEAD ? find_listed_twice(harvest) : 0;
    if (rc == 0 && harvest->owner == HST_OWNER_DEAD &&
        (rc = hst_harvest_incidents(harvest, snapshot)) == 0) {
        harvest->pinned_from = 0; /* A death keeps all that the rings still hold. */
        harvest->pinned_to = UINT64_MAX;
        rc = hst_harvest_rings(harvest, 1, snapshot);
    }
    if (rc == 0)
        rc = hst_harvest_period(
            harvest, &(struct hst_period_end){.time = end_time, .banks = HST_BOTH_BANKS}, snapshot);
    if (rc == 0)
        rc = hst_harvest_declare(harvest, true, snapshot);
    snapshot->self_contained = true;
    return rc < 0 ? rc : hst_harvest_seal(harvest, live_dir, snapshot);
}
