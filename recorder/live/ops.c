#include "recorder/live/ops.h"

#include "recorder/live/clock.h"
#include "recorder/live/incidents.h"

struct hst_thread *hst_op_open(uint32_t op)
{
    struct hst_thread *thread = hst_self;
    if (hst_thread_knows(thread, HST_OP, op) && HST_GET(thread->ops[op].offsets))
        return thread;
    return hst_thread_open(HST_OP, op);
}

/* Whether the call is one of the first, which are left out. */
static bool take_ignored(const struct hst_thread *thread, struct hst_entry *entry)
{
    for (uint64_t ignored = HST_GET(entry->ignored); ignored < HST_GET(entry->ignore_first);) {
        if (HST_SWAP_IF(entry->ignored, &ignored, ignored + 1)) {
            hst_tally(thread->segment, HST_TALLY_IGNORED_CALLS, 1);
            return true;
        }
    }
    return false;
}

static bool needs_each_call(const struct hst_entry *entry)
{
    return HST_GET(entry->period_calls) || HST_GET(entry->ignored) < HST_GET(entry->ignore_first);
}

/*
 * Another thread may be changing a setting, and then closing the way. Both exchange, so either
 * that comes after this, or the new setting is seen here.
 */
static void open_quick_way(struct hst_op_banks **way, struct hst_op_banks *banks,
                           const struct hst_entry *entry)
{
    (void)__atomic_exchange_n(way, banks, __ATOMIC_ACQ_REL);
    if (needs_each_call(entry))
        HST_SET(*way, NULL);
}

/* The banks for one call, or NULL if it is not to be recorded. */
static struct hst_op_banks *open_banks(uint32_t op, enum hst_outcome outcome)
{
    struct hst_op_banks *banks = hst_known_banks(hst_self, op, outcome);
    const struct hst_thread *thread = banks ? NULL : hst_op_open(op);
    if (!thread)
        return banks;
    struct hst_entry *entry = hst_registry_entry(HST_OP, op);
    struct hst_op_offsets *offsets = HST_GET(thread->ops[op].offsets);
    if (!offsets || take_ignored(thread, entry))
        return NULL;
    uint32_t *offset = &offsets->outcomes[outcome];
    if (!*offset)
        HST_RELEASE(*offset, hst_thread_allocate(thread, sizeof(*banks)));
    if (!*offset)
        return NULL;
    banks = hst_segment_at(thread->segment, *offset);
    if (!needs_each_call(entry))
        open_quick_way(&thread->ops[op].outcomes[outcome], banks, entry);
    return banks;
}

/* After the call is filed, so that it is in the period that it ends. */
static void count_toward_period_end(uint32_t op)
{
    struct hst_entry *entry = hst_registry_entry(HST_OP, op);
    uint64_t calls = HST_GET(entry->period_calls);
    if (calls && (HST_INCREASE(entry->calls_in_period, 1) + 1) % calls == 0)
        hst_ask_period_end();
}

static struct hst_bank *enter(struct hst_op_banks *banks, uint64_t mark)
{
    struct hst_bank *bank;
    while (!(bank = hst_bank_enter(banks, mark))) {
    }
    return bank;
}

/* What `*offset` names, which is allocated if it is missing. NULL if there is no room. */
static void *follow(const struct hst_thread *thread, uint32_t *offset, size_t size)
{
    if (!HST_GET(*offset))
        HST_RELEASE(*offset, hst_thread_allocate(thread, size));
    return *offset ? thread->base + *offset : NULL;
}

static bool add_to_bucket(const struct hst_thread *thread, struct hst_bank *bank, uint32_t bucket)
{
    uint32_t octave = bucket >> HST_OCTAVE_BITS;
    uint32_t place = bucket % HST_OCTAVE_BUCKETS;
    uint16_t *counts = follow(thread, &bank->octaves[octave], HST_OCTAVE_BUCKETS * sizeof(*counts));
    if (!counts)
        return false;
    uint16_t count = HST_GET(counts[place]);
    if (count == HST_BUCKET_FULL) {
        uint32_t *pages = follow(thread, &bank->carries, HST_OCTAVES * sizeof(*pages));
        uint64_t *carries =
            pages ? follow(thread, &pages[octave], HST_OCTAVE_BUCKETS * sizeof(*carries)) : NULL;
        if (!carries)
            return false;
        HST_SET(carries[place], HST_GET(carries[place]) + count);
        count = 0;
    }
    HST_IN_ORDER();
    HST_SET(counts[place], (uint16_t)(count + 1));
    return true;
}

static struct hst_bank_call *fastest_kept(struct hst_bank *bank)
{
    struct hst_bank_call *fastest = &bank->slowest[0];
    for (int i = 1; i < HST_SLOWEST_KEPT; i++)
        if (HST_GET(bank->slowest[i].rank) < HST_GET(fastest->rank))
            fastest = &bank->slowest[i];
    return fastest;
}

static void update_extremes(struct hst_bank *bank, const struct hst_call *call, uint64_t slow_ns)
{
    if (!HST_GET(bank->calls) || call->duration < HST_GET(bank->min))
        HST_SET(bank->min, call->duration);
    struct hst_bank_call *kept = fastest_kept(bank);
    if (call->duration >= HST_GET(kept->rank)) {
        HST_SET(kept->rank, 0);
        HST_IN_ORDER();
        HST_SET(kept->end, (call->end ? call->end : hst_now()) << 1 | call->has_id);
        HST_SET(kept->id, call->id);
        HST_RELEASE(kept->rank, call->duration + 1);
    }
    uint64_t rank = HST_GET(fastest_kept(bank)->rank);
    uint64_t ordinary = HST_GET(bank->noted_sum) > INT64_MAX ? 0 : HST_ORDINARY_NS;
    HST_SET(bank->notable, HST_MIN(HST_MIN(rank, slow_ns), ordinary));
}

bool hst_op_file(const struct hst_call *given)
{
    struct hst_call call = *given;
    struct hst_op_banks *banks = open_banks(call.op, hst_known_outcome(call.outcome));
    if (!banks)
        return false;
    hst_bank_prefetch(&banks->banks[HST_GET(hst_live.active_bank) != 0]);
    const struct hst_thread *thread = hst_self;
    if (call.duration > INT64_MAX) {
        call.duration = INT64_MAX;
        hst_tally(thread->segment, HST_LOST_SATURATED, 1);
    }
    struct hst_entry *entry = hst_registry_entry(HST_OP, call.op);
    uint64_t slow_ns = HST_GET(entry->slow_ns);

    struct hst_bank *bank = enter(banks, call.duration + 1);
    uint64_t sum = hst_add_unsigned(HST_GET(bank->sum), call.duration);
    uint64_t calls = HST_GET(bank->calls);
    HST_SET(bank->noted_sum, sum);
    HST_IN_ORDER();
    if (calls && !add_to_bucket(thread, bank, calls & HST_LATEST_MASK)) {
        HST_RELEASE(bank->mark, 0);
        return false;
    }
    HST_IN_ORDER();
    update_extremes(bank, &call, slow_ns);
    hst_bank_count_and_leave(bank, calls, sum, call.duration);

    if (call.duration > slow_ns)
        hst_raise_incident(thread, &entry->last_incident,
                           &(struct hst_incident){
                               .kind = HST_INCIDENT_SLOW,
                               .name = entry->texts,
                               .duration_ns = hst_present((int64_t)call.duration),
                               .id = {.value = (int64_t)call.id, .present = call.has_id},
                           });
    count_toward_period_end(call.op);
    return true;
}

HST_COLD static void record_slowly(const hst_op *op, uint64_t duration, enum hst_outcome outcome,
                                   uint64_t id, bool has_id)
{
    hst_op_file(&(struct hst_call){.op = hst_index_of(op),
                                   .outcome = outcome,
                                   .duration = duration,
                                   .id = id,
                                   .has_id = has_id});
}

void hst_op_record(hst_op *op, uint64_t duration_ns, enum hst_outcome outcome)
{
    if (!hst_op_file_quickly(hst_self, hst_index_of(op), outcome, duration_ns))
        record_slowly(op, duration_ns, outcome, 0, false);
}

void hst_op_record_id(hst_op *op, uint64_t duration_ns, enum hst_outcome outcome, uint64_t id)
{
    if (!hst_op_file_quickly(hst_self, hst_index_of(op), outcome, duration_ns))
        record_slowly(op, duration_ns, outcome, id, true);
}

static inline void count_untimed(struct hst_op_banks *banks)
{
    struct hst_bank *bank = enter(banks, HST_MARK_UNTIMED);
    HST_SET(bank->untimed, HST_GET(bank->untimed) + 1);
    HST_RELEASE(bank->mark, 0);
}

void hst_op_count(hst_op *op, enum hst_outcome outcome)
{
    struct hst_op_banks *banks = hst_known_banks(hst_self, hst_index_of(op), outcome);
    if (HST_LIKELY(banks)) {
        count_untimed(banks);
    } else if ((banks = open_banks(hst_index_of(op), hst_known_outcome(outcome)))) {
        count_untimed(banks);
        count_toward_period_end(hst_index_of(op));
    }
}
