/*
 * Spans: timed here, filed in their op, and written to the thread's ring.
 *
 * (1) The caller's value holds the op and the start, so a span is counted rightly even if it is
 *     nested too deep for the stack, or ends out of order. The frame only adds the id, and shows
 *     the span to readers while it is open.
 * (2) A span that began before the run did, as in a parent before fork, is not the run's.
 */
#include "recorder/live/clock.h"
#include "recorder/live/frames.h"

#undef hst_begin
#undef hst_begin_id
#undef hst_end

/*
 * The words of the opaque values. PLACE has the op, the depth and HST_RING_HAS_ID where a ring has
 * them, and below those an async span's slot.
 */
enum { PLACE, START, ID };
enum { ASYNC_PROBES = 64 };

static inline uint64_t place_of(uint32_t op, bool has_id)
{
    return (uint64_t)op << HST_RING_OP_SHIFT | (has_id ? HST_RING_HAS_ID : 0);
}

static inline hst_span push_frame(const struct hst_thread *thread, uint32_t op, uint64_t id,
                                  bool has_id, uint64_t start)
{
    struct hst_thread_slot *slot = thread->slot;
    uint64_t depth = slot->depth;
    uint64_t place = place_of(op, has_id) | depth << HST_RING_DEPTH_SHIFT;
    if (HST_LIKELY(depth < HST_STACK_DEPTH)) {
        struct hst_open_frame *frame = &slot->stack[depth];
        HST_SET(frame->start, 0);
        HST_RELEASE(frame->fields, place);
        if (has_id)
            HST_RELEASE(frame->id, id);
        HST_RELEASE(frame->start, start);
        HST_RELEASE(slot->depth, (uint32_t)depth + 1);
    }
    return (hst_span){{[PLACE] = place, [START] = start}};
}

static struct hst_thread *open_for_spans(uint32_t op)
{
    struct hst_thread *thread = hst_op_open(op);
    if (thread && !thread->has_traced)
        hst_thread_start_tracing(thread);
    return thread;
}

__attribute__((noinline)) static hst_span begin_slowly(uint32_t op, uint64_t id, bool has_id)
{
    const struct hst_thread *thread = open_for_spans(op);
    return thread ? push_frame(thread, op, id, has_id, hst_now()) : (hst_span){{0}};
}

static inline hst_span begin(uint32_t op, uint64_t id, bool has_id)
{
    const struct hst_thread *thread = hst_self;
    if (HST_LIKELY(hst_thread_knows(thread, HST_OP, op) && HST_GET(thread->ops[op].offsets) &&
                   thread->clock_multiplier))
        return push_frame(thread, op, id, has_id, hst_clock_scale(thread->clock_multiplier));
    return begin_slowly(op, id, has_id);
}

hst_span hst_begin(hst_op *op)
{
    return begin(hst_index_of(op), 0, false);
}

hst_span hst_begin_id(hst_op *op, uint64_t id)
{
    return begin(hst_index_of(op), id, true);
}

static void trace(const struct hst_thread *thread, const struct hst_call *call, uint64_t start,
                  uint64_t flags)
{
    if (!thread->ring) {
        if (thread->ring_mask)
            hst_tally(thread->segment, HST_LOST_TRACE_EVENTS, 1);
        return;
    }
    flags |= (uint64_t)call->op << HST_RING_OP_SHIFT |
             (uint64_t)call->outcome << HST_RING_OUTCOME_SHIFT | (uint32_t)call->duration;
    if (call->has_id)
        flags |= HST_RING_HAS_ID | HST_RING_EXTENDED;
    else if (call->duration >> 32)
        flags |= HST_RING_EXTENDED;
    hst_ring_append(thread, (struct hst_ring_slot){start, flags},
                    (struct hst_ring_slot){call->id, HST_RING_EXTENSION | call->duration}, 1);
}

/* Its frame, or NULL if it was nested too deep or another span has taken that. */
static inline const struct hst_open_frame *frame_of(const struct hst_thread_slot *slot,
                                                    hst_span span)
{
    uint32_t depth = hst_ring_depth(span.opaque[PLACE]);
    return HST_LIKELY(depth < HST_STACK_DEPTH && slot->stack[depth].start == span.opaque[START])
               ? &slot->stack[depth]
               : NULL;
}

/* Takes a span that has its frame off the stack, with any that were left open inside it. */
static inline void pop_frame(struct hst_thread_slot *slot, uint64_t place)
{
    if (HST_LIKELY(hst_ring_depth(place) < slot->depth))
        HST_SET(slot->depth, hst_ring_depth(place));
}

static inline struct hst_call call_of(uint64_t place, uint64_t start, uint64_t end,
                                      enum hst_outcome outcome)
{
    return (struct hst_call){.op = hst_ring_op(place),
                             .outcome = outcome,
                             .duration = hst_elapsed(start, end),
                             .end = end};
}

/* Takes the span off the stack, and fills in its id. */
static void close_frame(const struct hst_thread *thread, hst_span span, struct hst_call *call)
{
    const struct hst_open_frame *frame = frame_of(thread->slot, span);
    if (!frame)
        return;
    call->has_id = span.opaque[PLACE] & HST_RING_HAS_ID;
    call->id = frame->id;
    pop_frame(thread->slot, span.opaque[PLACE]);
}

/* `end` is 0 if the clock has not been read. */
__attribute__((noinline)) static void end_slowly(hst_span span, enum hst_outcome outcome,
                                                 uint64_t end)
{
    uint64_t start = span.opaque[START];
    /* In a forked child, ending the parent's span is no reason to start a run. */
    if (!span.opaque[PLACE] || HST_GET(hst_live.start_in_child))
        return;
    struct hst_call call =
        call_of(span.opaque[PLACE], start, end ? end : hst_now(), hst_known_outcome(outcome));
    const struct hst_thread *thread = open_for_spans(call.op);
    if (!thread || start < thread->run_start)
        return;
    close_frame(thread, span, &call);
    const struct hst_segment *segment = thread->segment;
    if (hst_op_file(&call) && thread->segment == segment)
        trace(thread, &call, start,
              (uint64_t)hst_ring_depth(span.opaque[PLACE]) << HST_RING_DEPTH_SHIFT);
}

/* For a span that has its frame. `fields` are all that its slot will hold. */
__attribute__((noinline)) static void trace_slowly(const struct hst_thread *thread, uint64_t start,
                                                   uint64_t fields)
{
    struct hst_call call = {.duration = (uint32_t)fields,
                            .id = thread->slot->stack[hst_ring_depth(fields)].id,
                            .has_id = fields & HST_RING_HAS_ID};
    trace(thread, &call, start, fields);
}

static HST_INLINE void trace_quickly(const struct hst_thread *thread, uint64_t start,
                                     uint64_t fields)
{
    const uint64_t one_span = UINT64_C(1) << 32;
    struct hst_thread_slot *slot = thread->slot;
    uint64_t head = slot->ring_head;
    /* The last two slots of a part need a closer look, as do all if there is no ring. */
    if (!HST_LIKELY((((uint32_t)head + 2) & thread->part_mask) > 1)) {
        if (thread->ring_mask)
            trace_slowly(thread, start, fields);
        return;
    }
    struct hst_ring_slot *next = &thread->ring[(uint32_t)head & thread->ring_mask];
    if (HST_LIKELY(!(fields & HST_RING_HAS_ID))) {
        hst_ring_put(next, (struct hst_ring_slot){start, fields});
        HST_RELEASE(slot->ring_head, head + one_span + 1);
        return;
    }
    hst_ring_put(next, (struct hst_ring_slot){start, fields | HST_RING_EXTENDED});
    hst_ring_put(next + 1, (struct hst_ring_slot){slot->stack[hst_ring_depth(fields)].id,
                                                  HST_RING_EXTENSION | (uint32_t)fields});
    HST_RELEASE(slot->ring_head, head + one_span + 2);
}

_Static_assert(HST_ORDINARY_NS - 1 <= UINT32_MAX, "an ordinary span's duration must fit its slot");

/* A span that has its frame began in this run. One that ends before it began is not ordinary. */
void hst_end(hst_span span, enum hst_outcome outcome)
{
    const struct hst_thread *thread = hst_self;
    uint64_t place = span.opaque[PLACE];
    uint64_t start = span.opaque[START];
    struct hst_op_banks *banks = hst_known_banks(thread, hst_ring_op(place), outcome);
    if (!HST_LIKELY(banks && thread->clock_multiplier && frame_of(thread->slot, span))) {
        end_slowly(span, outcome, 0);
        return;
    }
    uint64_t duration = hst_clock_scale(thread->clock_multiplier) - start;
    if (!HST_LIKELY(hst_banks_file_quickly(thread, banks, duration))) {
        end_slowly(span, outcome, start + duration);
        return;
    }
    pop_frame(thread->slot, place);
    trace_quickly(thread, start, place | (uint64_t)outcome << HST_RING_OUTCOME_SHIFT | duration);
}

static struct hst_open_frame *async_frames(const struct hst_thread *thread)
{
    uint32_t offset = HST_ACQUIRE(thread->segment->header->async_frames);
    return offset ? hst_segment_at(thread->segment, offset) : NULL;
}

/* Returns HST_ASYNC_SLOTS if none is free: the span is then timed, but not seen while open. */
static uint32_t claim_async_slot(struct hst_thread *thread, uint64_t place)
{
    if (!async_frames(thread)) {
        uint32_t none = 0; /* If two threads race here, one's allocation goes unused. */
        HST_SWAP_IF(thread->segment->header->async_frames, &none,
                    hst_segment_allocate_optional(thread->segment,
                                                  HST_ASYNC_SLOTS * sizeof(struct hst_open_frame)));
    }
    struct hst_open_frame *frames = async_frames(thread);
    for (int i = 0; frames && i < ASYNC_PROBES; i++) {
        uint32_t slot = thread->async_cursor++ % HST_ASYNC_SLOTS;
        uint64_t is_free = 0;
        if (!HST_GET(frames[slot].fields) && HST_SWAP_IF(frames[slot].fields, &is_free, place))
            return slot;
    }
    return HST_ASYNC_SLOTS;
}

static void show_async(const struct hst_thread *thread, uint32_t slot, uint64_t id, uint64_t start)
{
    if (slot == HST_ASYNC_SLOTS)
        return;
    struct hst_open_frame *frame = &async_frames(thread)[slot];
    HST_RELEASE(frame->id, id);
    HST_RELEASE(frame->tid, HST_GET(thread->slot->tid));
    HST_RELEASE(frame->start, start);
}

static void free_async_slot(const struct hst_thread *thread, uint32_t slot, uint64_t start)
{
    struct hst_open_frame *frames = async_frames(thread);
    if (frames && slot < HST_ASYNC_SLOTS && HST_GET(frames[slot].start) == start) {
        HST_SET(frames[slot].start, 0);
        HST_RELEASE(frames[slot].fields, 0);
    }
}

static inline hst_async begin_async(hst_op *op, uint64_t id, bool has_id)
{
    struct hst_thread *thread = hst_op_open(hst_index_of(op));
    if (!thread)
        return (hst_async){{0}};
    uint64_t place = place_of(hst_index_of(op), has_id);
    uint32_t slot = claim_async_slot(thread, place);
    uint64_t start = hst_now();
    show_async(thread, slot, id, start);
    return (hst_async){{[PLACE] = place | slot, [START] = start, [ID] = id}};
}

hst_async hst_async_begin(hst_op *op, uint64_t id)
{
    return begin_async(op, id, true);
}

hst_async hst_async_begin_without_id(hst_op *op)
{
    return begin_async(op, 0, false);
}

void hst_async_end(hst_async span, enum hst_outcome outcome)
{
    uint64_t start = span.opaque[START];
    if (!span.opaque[PLACE] || HST_GET(hst_live.start_in_child))
        return;
    struct hst_call call =
        call_of(span.opaque[PLACE], start, hst_now(), hst_known_outcome(outcome));
    call.id = span.opaque[ID];
    call.has_id = span.opaque[PLACE] & HST_RING_HAS_ID;
    const struct hst_thread *thread = open_for_spans(call.op);
    if (!thread || start < thread->run_start)
        return;
    const struct hst_segment *segment = thread->segment;
    bool is_filed =
        hst_op_file_quickly(thread, call.op, call.outcome, call.duration) || hst_op_file(&call);
    if (thread->segment != segment)
        return; /* The run ended during this call. */
    if (is_filed)
        trace(thread, &call, start, HST_RING_ASYNC);
    free_async_slot(thread, (uint32_t)span.opaque[PLACE], start);
}

uint64_t hst_frame_open(struct hst_thread *thread, const struct hst_call *call, uint64_t start,
                        bool is_async)
{
    if (!is_async)
        return push_frame(thread, call->op, call->id, call->has_id, start).opaque[PLACE];
    uint64_t place = place_of(call->op, call->has_id);
    uint32_t slot = claim_async_slot(thread, place);
    show_async(thread, slot, call->id, start);
    return place | slot;
}

void hst_frame_close(const struct hst_thread *thread, uint64_t place, uint64_t start, bool is_async)
{
    if (is_async)
        free_async_slot(thread, (uint32_t)place, start);
    else if (frame_of(thread->slot, (hst_span){{[PLACE] = place, [START] = start}}))
        pop_frame(thread->slot, place);
}
