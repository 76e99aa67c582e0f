/* Ops, by rules (4), (5) and (7) of layout.h. */
#include "recorder/live/harvest.h"

/* For all of one harvest. A writer that was preempted inside a call is the usual cause. */
#define MARK_WAIT_NS (250 * HST_MS)

struct hst_bank_reader {
    uint64_t counts[HST_BUCKETS]; /* Of one bank, from `first` up to `end`. */
    uint32_t first, end;
    struct hst_histogram merged;
    struct hst_buffer blob;
    int64_t deadline_ns;
};

/* A bank's timed calls. */
struct timed {
    uint64_t count, sum, min, max;
    uint32_t latest;         /* The bucket that lacks a call. */
    struct hst_op_row calls; /* Only its slowest are used. */
};

void hst_bank_reader_free(struct hst_bank_reader *reader)
{
    if (!reader)
        return;
    hst_histogram_free(&reader->merged);
    hst_buffer_free(&reader->blob);
    free(reader);
}

static uint16_t *narrow_counts(struct hst_view *view, const struct hst_bank *bank, uint32_t octave)
{
    return hst_view_at(view, HST_ACQUIRE(bank->octaves[octave]),
                       HST_OCTAVE_BUCKETS * sizeof(uint16_t));
}

static inline uint64_t *carried_counts(struct hst_view *view, const struct hst_bank *bank,
                                       uint32_t octave)
{
    const uint32_t *pages =
        hst_view_at(view, HST_ACQUIRE(bank->carries), HST_OCTAVES * sizeof(*pages));
    return pages ? hst_view_at(view, HST_ACQUIRE(pages[octave]),
                               HST_OCTAVE_BUCKETS * sizeof(uint64_t))
                 : NULL;
}

/* They are scattered, and in no cache of this core. */
static void prefetch_buckets(const struct hst_view *view, const struct hst_bank *bank)
{
    for (uint32_t octave = 0; octave < HST_OCTAVES; octave++) {
        uint32_t offset = HST_GET(bank->octaves[octave]);
        for (size_t at = 0; offset && at < HST_OCTAVE_BUCKETS * sizeof(uint16_t);
             at += HST_ALIGNMENT)
            __builtin_prefetch((const void *)((uintptr_t)view->header + offset + at));
    }
}

static void widen_range(struct hst_bank_reader *reader, uint32_t first, uint32_t end)
{
    reader->first = reader->end ? HST_MIN(reader->first, first) : first;
    reader->end = HST_MAX(reader->end, end);
}

/* Gives their sum. They are loaded four at a time, and the loop after that is vectorized. */
static uint64_t copy_narrow(uint64_t *counts, const uint16_t *narrow)
{
    typedef uint64_t __attribute__((may_alias)) four_counts;
    union {
        uint64_t fours[HST_OCTAVE_BUCKETS / 4];
        uint16_t counts[HST_OCTAVE_BUCKETS];
    } copy;
    for (size_t i = 0; i < HST_LENGTH(copy.fours); i++)
        copy.fours[i] = HST_GET(((const four_counts *)narrow)[i]);
    uint32_t total = 0;
    for (int i = 0; i < HST_OCTAVE_BUCKETS; i++) {
        counts[i] = copy.counts[i];
        total += copy.counts[i];
    }
    return total;
}

/*
 * Copies the buckets into the reader, with the latest call, narrows its range to those in use, and
 * returns their sum.
 */
static uint64_t copy_buckets(struct hst_harvest *harvest, const struct hst_bank *bank,
                             const struct timed *timed)
{
    struct hst_bank_reader *reader = harvest->bank_reader;
    memset(reader->counts + reader->first, 0, (reader->end - reader->first) * sizeof(uint64_t));
    reader->first = reader->end = 0;
    uint64_t total = 0;
    for (uint32_t octave = 0; octave < HST_OCTAVES; octave++) {
        const uint16_t *narrow = narrow_counts(&harvest->view, bank, octave);
        if (!narrow)
            continue;
        uint32_t first = octave * HST_OCTAVE_BUCKETS;
        widen_range(reader, first, first + HST_OCTAVE_BUCKETS);
        total = hst_add_unsigned(total, copy_narrow(reader->counts + first, narrow));
        const uint64_t *carried = carried_counts(&harvest->view, bank, octave);
        for (uint32_t i = 0; carried && i < HST_OCTAVE_BUCKETS; i++) {
            uint64_t count = HST_GET(carried[i]);
            reader->counts[first + i] += count;
            total = hst_add_unsigned(total, count);
        }
    }
    while (reader->first < reader->end && !reader->counts[reader->end - 1])
        reader->end--;
    while (reader->first < reader->end && !reader->counts[reader->first])
        reader->first++;
    if (!total)
        reader->first = reader->end = 0;
    if (!timed->count)
        return total;
    reader->counts[timed->latest]++;
    widen_range(reader, timed->latest, timed->latest + 1);
    return hst_add_unsigned(total, 1);
}

static struct timed read_timed(const struct hst_harvest *harvest, const struct hst_bank *bank)
{
    uint64_t calls = HST_ACQUIRE(bank->calls);
    struct timed timed = {.count = calls >> HST_LATEST_BITS,
                          .latest = HST_MIN((uint32_t)calls & HST_LATEST_MASK, HST_BUCKETS - 1)};
    timed.sum = HST_GET(bank->sum);
    timed.min = HST_GET(bank->min);
    for (int i = 0; i < HST_SLOWEST_KEPT; i++) {
        const struct hst_bank_call *kept = &bank->slowest[i];
        uint64_t rank = HST_ACQUIRE(kept->rank);
        uint64_t end = HST_GET(kept->end);
        if (!rank)
            continue;
        timed.max = HST_MAX(timed.max, rank - 1);
        hst_op_row_offer(&timed.calls, &(struct hst_slow_call){
                                           .duration_ns = (int64_t)(rank - 1),
                                           .time_ns = hst_harvest_wall_ns(harvest, end >> 1),
                                           .id = {(int64_t)HST_GET(kept->id), end & 1},
                                       });
    }
    return timed;
}

/* The writer died or was halted after it had touched a bucket, so its call is finished for it. */
static void complete_call(struct hst_bank_reader *reader, const struct hst_bank *bank,
                          uint64_t *in_buckets, int64_t time_ns, struct timed *timed)
{
    uint64_t duration = HST_GET(bank->mark) - 1;
    if (duration > INT64_MAX)
        return;
    /* That bucket may be half-way through a carry, so it is set from the others. */
    uint64_t *touched = &reader->counts[timed->latest];
    uint64_t others = *in_buckets - *touched;
    if (*in_buckets < timed->count || others >= timed->count)
        return;
    *touched = timed->count - others;
    uint32_t bucket = hst_bucket_of(duration);
    reader->counts[bucket]++;
    widen_range(reader, bucket, bucket + 1);
    timed->min = HST_MIN(timed->min, duration);
    timed->max = HST_MAX(timed->max, duration);
    timed->sum = HST_GET(bank->noted_sum);
    *in_buckets = ++timed->count;
    for (size_t i = 0; i < timed->calls.slowest_count; i++)
        if (timed->calls.slowest[i].duration_ns == (int64_t)duration)
            return;
    hst_op_row_offer(&timed->calls,
                     &(struct hst_slow_call){.duration_ns = (int64_t)duration, .time_ns = time_ns});
}

static bool is_consistent(const struct hst_bank_reader *reader, uint64_t in_buckets,
                          const struct timed *timed)
{
    if (in_buckets != timed->count || !timed->count)
        return in_buckets == timed->count;
    if (timed->min > timed->max || timed->max > INT64_MAX || timed->count > INT64_MAX ||
        hst_bucket_of(timed->min) != reader->first || hst_bucket_of(timed->max) != reader->end - 1)
        return false;
    hst_uint128 least = 0;
    hst_uint128 most = 0;
    for (uint32_t bucket = reader->first; bucket < reader->end; bucket++) {
        least += (hst_uint128)reader->counts[bucket] * (uint64_t)hst_bucket_lowest(bucket);
        most += (hst_uint128)reader->counts[bucket] * (uint64_t)hst_bucket_highest(bucket);
    }
    return timed->sum <= most && (timed->sum >= least || timed->sum == UINT64_MAX);
}

/* A live writer has moved on since the copy, so the copied buckets are taken as the truth. */
static void trust_buckets(struct hst_bank_reader *reader, uint64_t in_buckets, struct timed *timed)
{
    if (timed->count && in_buckets > timed->count && reader->counts[timed->latest] > 1) {
        reader->counts[timed->latest]--; /* The writer has added that call too. */
        in_buckets--;
    }
    timed->count = in_buckets;
    if (!in_buckets)
        return;
    if (timed->min > INT64_MAX || hst_bucket_of(timed->min) != reader->first)
        timed->min = (uint64_t)hst_bucket_lowest(reader->first);
    if (timed->max > INT64_MAX || timed->max < timed->min ||
        hst_bucket_of(timed->max) != reader->end - 1)
        timed->max = (uint64_t)hst_bucket_highest(reader->end - 1);
}

static bool writer_leaves(const struct hst_bank_reader *reader, const struct hst_bank *bank)
{
    for (int spins = 0; HST_ACQUIRE(bank->mark); spins++) {
        if (spins < 100)
            continue;
        if (hst_monotonic_ns() > reader->deadline_ns)
            return false;
        hst_sleep_ns(50 * HST_US);
    }
    return true;
}

/*
 * For the owner: takes a bank for this period, unless it is empty. One whose writer stays inside is
 * left for a later period, if there will be one and an earlier try has not stamped it.
 */
static int stamp_bank(struct hst_harvest *harvest, struct hst_bank *bank, bool is_last,
                      bool *is_taken)
{
    if (!HST_GET(bank->stamp) && !writer_leaves(harvest->bank_reader, bank) && !is_last)
        return 0;
    if (!HST_GET(bank->calls) && !HST_GET(bank->untimed))
        return 0;
    if (!HST_GET(bank->stamp) && !hst_array_push(&harvest->stamped, bank))
        return HST_ENOMEM;
    HST_SET(bank->stamp, harvest->period + 1);
    *is_taken = true;
    return 0;
}

static int add_bank(struct hst_harvest *harvest, struct hst_bank *bank, bool is_last,
                    int64_t end_ns, struct hst_op_row *row)
{
    struct hst_bank_reader *reader = harvest->bank_reader;
    hst_bank_prefetch(bank);
    int64_t stamp = HST_GET(bank->stamp);
    bool is_taken = harvest->owner != HST_OWNER_SELF && (stamp == 0 || stamp > harvest->period);
    int rc = harvest->owner == HST_OWNER_SELF ? stamp_bank(harvest, bank, is_last, &is_taken) : 0;
    if (!is_taken)
        return rc;

    prefetch_buckets(&harvest->view, bank);
    uint64_t in_buckets;
    struct timed timed;
    do { /* At a run's end the active bank is read too, and a last call may come into it. */
        timed = read_timed(harvest, bank);
        in_buckets = copy_buckets(harvest, bank, &timed);
    } while (harvest->owner == HST_OWNER_SELF && in_buckets != timed.count &&
             hst_monotonic_ns() < reader->deadline_ns);
    if (harvest->owner != HST_OWNER_LIVE && in_buckets != timed.count)
        complete_call(reader, bank, &in_buckets, end_ns, &timed);
    if (harvest->owner == HST_OWNER_DEAD && !is_consistent(reader, in_buckets, &timed)) {
        harvest->damaged_rows++;
        return 0;
    }
    trust_buckets(reader, in_buckets, &timed);

    row->calls = hst_saturate((hst_int128)row->calls + timed.count + HST_GET(bank->untimed));
    if (!timed.count)
        return 0;
    row->total_ns = hst_harvest_saturate(harvest, (hst_int128)row->total_ns + timed.sum);
    for (size_t i = 0; i < timed.calls.slowest_count; i++)
        hst_op_row_offer(row, &timed.calls.slowest[i]);
    return hst_histogram_add_buckets(&reader->merged, reader->counts, (int64_t)timed.min,
                                     (int64_t)timed.max);
}

static struct hst_op_banks *banks_of(struct hst_view *view, uint32_t thread, uint32_t index,
                                     int outcome)
{
    struct hst_thread_slot *slot = hst_view_thread(view, thread);
    const struct hst_op_offsets *offsets =
        slot ? hst_view_entry(view, slot->op_pages, index, sizeof(*offsets)) : NULL;
    return offsets ? hst_view_at(view, HST_ACQUIRE(offsets->outcomes[outcome]),
                                 sizeof(struct hst_op_banks))
                   : NULL;
}

static int add_row(struct hst_harvest *harvest, const struct hst_period_end *end, uint32_t index,
                   struct hst_op_row row, struct hst_snapshot *snapshot)
{
    struct hst_bank_reader *reader = harvest->bank_reader;
    hst_histogram_clear(&reader->merged);
    int rc = 0;
    for (uint32_t i = 0, count = hst_view_thread_count(&harvest->view); rc == 0 && i < count; i++) {
        struct hst_op_banks *banks = banks_of(&harvest->view, i, index, (int)row.outcome);
        for (unsigned bank = 0; banks && rc == 0 && bank < 2; bank++)
            if (end->banks >> bank & 1)
                rc = add_bank(harvest, &banks->banks[bank], end->banks == HST_BOTH_BANKS,
                              snapshot->slice.end_ns, &row);
    }
    if (rc < 0 || !row.calls)
        return rc;

    row.count = hst_saturate(reader->merged.count);
    row.min_ns = reader->merged.min;
    row.max_ns = reader->merged.max;
    hst_buffer_clear(&reader->blob);
    hst_histogram_encode(&reader->merged, &reader->blob);
    row.histogram_size = reader->blob.size;
    row.histogram = hst_arena_copy(&snapshot->arena, reader->blob.data, reader->blob.size);
    return !reader->blob.failed && row.histogram && hst_array_push(&snapshot->ops, row)
               ? 0
               : HST_ENOMEM;
}

int hst_harvest_ops(struct hst_harvest *harvest, const struct hst_period_end *end,
                    struct hst_snapshot *snapshot)
{
    if (!harvest->bank_reader && !(harvest->bank_reader = calloc(1, sizeof(*harvest->bank_reader))))
        return HST_ENOMEM;
    harvest->bank_reader->deadline_ns = hst_monotonic_ns() + MARK_WAIT_NS;
    int rc = 0;
    const struct hst_series_record *record;
    for (uint32_t index = 0;
         rc == 0 && (record = hst_harvest_next_record(harvest, HST_OP, &index));)
        for (enum hst_outcome outcome = 0; rc == 0 && outcome <= HST_EMPTY; outcome++)
            rc = add_row(harvest, end, index,
                         (struct hst_op_row){.series = record->number, .outcome = outcome},
                         snapshot);
    return rc;
}

bool hst_harvest_op_has_more(struct hst_harvest *harvest, uint32_t index)
{
    for (uint32_t i = 0, count = hst_view_thread_count(&harvest->view); i < count; i++) {
        for (int outcome = 0; outcome < HST_OUTCOMES; outcome++) {
            const struct hst_op_banks *banks = banks_of(&harvest->view, i, index, outcome);
            for (int number = 0; banks && number < 2; number++) {
                const struct hst_bank *bank = &banks->banks[number];
                if (!HST_GET(bank->stamp) &&
                    (HST_ACQUIRE(bank->mark) || HST_GET(bank->calls) || HST_GET(bank->untimed)))
                    return true;
            }
        }
    }
    return false;
}

/* The mark is the writer's: it may be there for a moment, to find that the bank is not active. */
static void zero_bank(struct hst_view *view, struct hst_bank *bank)
{
    prefetch_buckets(view, bank);
    for (uint32_t octave = 0; octave < HST_OCTAVES; octave++) {
        uint16_t *narrow = narrow_counts(view, bank, octave);
        uint64_t *carried = narrow ? carried_counts(view, bank, octave) : NULL;
        if (narrow) /* GCC makes a memset of this size a string instruction, which starts slowly. */
            explicit_bzero(narrow, HST_OCTAVE_BUCKETS * sizeof(*narrow));
        if (carried)
            memset(carried, 0, HST_OCTAVE_BUCKETS * sizeof(*carried));
    }
    bank->sum = bank->calls = bank->min = bank->notable = bank->untimed = 0;
    memset(bank->slowest, 0, sizeof(bank->slowest));
    HST_RELEASE(bank->stamp, 0);
}

void hst_harvest_zero_banks(struct hst_harvest *harvest)
{
    struct hst_bank **banks = harvest->stamped.items;
    for (size_t i = 0, count = harvest->stamped.count; i < count; i++) {
        hst_bank_prefetch(banks[HST_MIN(i + 1, count - 1)]);
        zero_bank(&harvest->view, banks[i]);
    }
    harvest->stamped.count = 0;
}
