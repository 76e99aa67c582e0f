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
    /* It is ops[op].outcomes[outcome], for which compilers take four more instructions. */
    enum { WAY_WORDS = sizeof(struct hst_op_way) / sizeof(void *) };
    return HST_LIKELY(hst_thread_knows(thread, HST_OP, op) && (unsigned)outcome < HST_OUTCOMES)
               ? HST_GET(((struct hst_op_banks **)thread->ops)[op * WAY_WORDS + outcome])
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

/* `calls` is what the bank had before this one. */
static inline void hst_bank_count_and_leave(struct hst_bank *bank, uint64_t calls, uint64_t sum,
                                            uint64_t duration)
{
    HST_IN_ORDER();
    HST_SET(bank->sum, sum);
    HST_RELEASE(bank->calls, (calls | HST_LATEST_MASK) + 1 + hst_bucket_of(duration));
    HST_RELEASE(bank->mark, 0);
}

/* While a bank's sum is below 2^63, calls below this fill a bucket before the sum can wrap. */
#define HST_ORDINARY_NS (UINT64_C(1) << 32)

/* False, with nothing changed, unless the call is an ordinary one. Then use hst_op_file. */
static HST_INLINE bool hst_banks_file_quickly(const struct hst_thread *thread,
                                              struct hst_op_banks *banks, uint64_t duration)
{
    struct hst_bank *bank = hst_bank_enter(banks, duration + 1);
    if (!HST_LIKELY(bank))
        return false;
    /* An empty bank finds all notable. Loads are plain: nobody else stores to an active bank. */
    if (HST_LIKELY(duration < bank->notable && duration >= bank->min)) {
        uint64_t calls = bank->calls;
        size_t octave = bank->octaves[(calls & HST_LATEST_MASK) >> HST_OCTAVE_BITS];
        uint16_t *cell = (uint16_t *)(thread->base + octave) + calls % HST_OCTAVE_BUCKETS;
        uint16_t count;
        if (HST_LIKELY(octave && !__builtin_add_overflow(*cell, (uint16_t)1, &count))) {
            uint64_t sum = bank->sum + duration;
            HST_SET(bank->noted_sum, sum);
            HST_IN_ORDER();
            HST_SET(*cell, count);
            hst_bank_count_and_leave(bank, calls, sum, duration);
            return true;
        }
    }
    HST_RELEASE(bank->mark, 0);
    return false;
}

static HST_INLINE bool hst_op_file_quickly(const struct hst_thread *thread, uint32_t op,
                                           enum hst_outcome outcome, uint64_t duration)
{
    struct hst_op_banks *banks = hst_known_banks(thread, op, outcome);
    return HST_LIKELY(banks) && hst_banks_file_quickly(thread, banks, duration);
}
