/*
 * Filing a call in its op's bank, by rule (4) of layout.h. The usual call is done inline; any
 * other is handed over whole, so that the usual one needs no stack frame.
 */
#pragma once

#include "recorder/live/registry.h"
#include "recorder/live/thread.h"

/* A call that has ended. */
struct hst_call {
    uint32_t op;
    enum hst_outcome outcome;
    uint64_t duration;
    uint64_t end; /* 0 for now. */
    uint64_t id;
    bool has_id;
};

/* The thread, ready to use the op, or NULL. Takes the lock only on its first use of the op. */
struct hst_thread *hst_op_open(uint32_t op);
/* False if the call was not recorded, as when it is one of the first that are ignored. */
bool hst_op_file(const struct hst_call *call);

static inline enum hst_outcome hst_known_outcome(enum hst_outcome outcome)
{
    return (unsigned)outcome < HST_OUTCOMES ? outcome : HST_FAIL;
}

static inline struct hst_op_banks *hst_known_banks(const struct hst_thread *thread, uint32_t op,
                                                   enum hst_outcome outcome)
{
    return HST_LIKELY(hst_thread_knows(thread, HST_OP, op) && (unsigned)outcome < HST_OUTCOMES)
               ? HST_GET(thread->ops[op].outcomes[outcome])
               : NULL;
}

/* Marks the active bank. NULL, with no mark left, if the flusher flipped the banks just then. */
static inline struct hst_bank *hst_bank_enter(struct hst_op_banks *banks, uint64_t mark)
{
    uint64_t active = HST_GET(hst_live.active_bank);
    struct hst_bank *bank = (struct hst_bank *)((char *)banks + active);
    HST_SET(bank->mark, mark);
    HST_IN_ORDER(); /* hst_live_flip_banks makes this a full fence when it matters. */
    if (HST_LIKELY(HST_ACQUIRE(hst_live.active_bank) == active))
        return bank;
    HST_RELEASE(bank->mark, 0);
    return NULL;
}

static inline void hst_bank_count_and_leave(struct hst_bank *bank, uint64_t sum)
{
    HST_IN_ORDER();
    HST_SET(bank->sum, sum);
    HST_RELEASE(bank->count, HST_GET(bank->count) + 1);
    HST_RELEASE(bank->mark, 0);
}

/* Durations below this are exact in a double. */
#define HST_EXACT_NS (UINT64_C(1) << 53)

/*
 * hst_bucket_of, for such a duration: a double's exponent and first bits are its bucket. The
 * instruction that finds the highest bit on any x86-64 is slow on AMD's.
 */
static inline uint32_t hst_bucket_of_exact(uint64_t duration)
{
    enum { FRACTION_BITS = 52, FIRST_EXPONENT = 1023 + HST_OCTAVE_BITS - 1 };
    uint64_t bits = hst_bits_of((double)(int64_t)duration) >> (FRACTION_BITS - HST_OCTAVE_BITS);
    return (uint32_t)(duration < HST_OCTAVE_BUCKETS ? duration
                                                    : bits - (FIRST_EXPONENT << HST_OCTAVE_BITS));
}

/* False, with nothing changed, unless the call is an ordinary one. Then use hst_op_file. */
static HST_INLINE bool hst_op_file_quickly(const struct hst_thread *thread, uint32_t op,
                                           enum hst_outcome outcome, uint64_t duration)
{
    struct hst_op_banks *banks = hst_known_banks(thread, op, outcome);
    struct hst_bank *bank = banks ? hst_bank_enter(banks, duration + 1) : NULL;
    if (!HST_LIKELY(bank))
        return false;
    /* An empty bank finds every duration notable, and none that is too large is below it. */
    uint64_t sum;
    if (HST_LIKELY(duration < HST_GET(bank->notable) && duration >= HST_GET(bank->min) &&
                   !__builtin_add_overflow(HST_GET(bank->sum), duration, &sum))) {
        uint32_t bucket = hst_bucket_of_exact(duration);
        uint32_t octave = HST_GET(bank->octaves[bucket >> HST_OCTAVE_BITS]);
        uint16_t *cell = (uint16_t *)(thread->base + octave) + bucket % HST_OCTAVE_BUCKETS;
        uint16_t count = HST_GET(*cell);
        if (HST_LIKELY(octave && count != HST_BUCKET_FULL)) {
            HST_SET(bank->noted_sum, sum);
            HST_IN_ORDER();
            HST_SET(*cell, (uint16_t)(count + 1));
            hst_bank_count_and_leave(bank, sum);
            return true;
        }
    }
    HST_RELEASE(bank->mark, 0);
    return false;
}
