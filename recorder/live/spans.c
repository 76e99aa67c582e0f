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

/* The words of the opaque values. PLACE is the op, with the depth or the async slot above it. */
enum { PLACE, START, ID };
enum { PLACE_SHIFT = 32, ASYNC_LACKS_ID = 1 << 16, ASYNC_PROBES = 64 };

static inline hst_span push_frame(const struct hst_thread *thread, uint32_t op, uint64_t id,
                                  bool has_id, uint64_t start)
{
    struct hst_thread_slot *slot = thread->slot;
    uint32_t depth = HST_GET(slot->depth);
    if (HST_LIKELY(depth < HST_STACK_DEPTH)) {
        struct hst_open_frame *frame = &slot->stack[depth];
        HST_SET(frame->start, 0);
        HST_RELEASE(frame->op, op);
        HST_RELEASE(frame->has_id, has_id);
        if (has_id)
            HST_RELEASE(frame->id, id);
        HST_RELEASE(frame->start, start);
        HST_RELEASE(slot->depth, depth + 1);
    }
    return (hst_span){{[PLACE] = (uint64_t)depth << PLACE_SHIFT | op, [START] = start}};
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
    uint64_t multiplier = hst_clock_multiplier;
    if (HST_LIKELY(hst_thread_knows(thread, HST_OP, op) && HST_GET(thread->ops[op].offsets) &&
                   thread->has_traced && multiplier))
        return push_frame(thread, op, id, has_id, hst_clock_read(multiplier));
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

static HST_INLINE void trace(const struct hst_thread *thread, const struct hst_call *call,
                             uint64_t start, uint64_t flags)
{
    if (!HST_LIKELY(thread->ring)) {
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

/* Takes the span off the stack, with any that were left open inside it, and fills in its id. */
static inline void pop_frame(const struct hst_thread *thread, hst_span span, struct hst_call *call)
{
    struct hst_thread_slot *slot = thread->slot;
    uint64_t depth = span.opaque[PLACE] >> PLACE_SHIFT;
    if (!HST_LIKELY(depth < HST_STACK_DEPTH))
        return;
    const struct hst_open_frame *frame = &slot->stack[depth];
    if (!HST_LIKELY(HST_GET(frame->start) == span.opaque[START]))
        return;
    call->has_id = HST_GET(frame->has_id);
    call->id = HST_GET(frame->id);
    if (HST_LIKELY(depth < HST_GET(slot->depth)))
        HST_SET(slot->depth, (uint32_t)depth);
}

static inline struct hst_call call_of(uint64_t place, uint64_t start, uint64_t end,
                                      enum hst_outcome outcome)
{
    return (struct hst_call){
        .op = (uint16_t)place, .outcome = outcome, .duration = hst_elapsed(start, end), .end = end};
}

static inline uint64_t depth_flags(hst_span span)
{
    return (uint64_t)hst_frame_depth(span.opaque[PLACE]) << HST_RING_DEPTH_SHIFT;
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
    pop_frame(thread, span, &call);
    const struct hst_segment *segment = thread->segment;
    if (hst_op_file(&call) && thread->segment == segment)
        trace(thread, &call, start, depth_flags(span));
}

void hst_end(hst_span span, enum hst_outcome outcome)
{
    const struct hst_thread *thread = hst_self;
    uint64_t multiplier = hst_clock_multiplier;
    uint64_t start = span.opaque[START];
    uint64_t end = 0;
    if (HST_LIKELY(multiplier && thread->has_traced && start >= thread->run_start)) {
        end = hst_clock_read(multiplier);
        struct hst_call call = call_of(span.opaque[PLACE], start, end, outcome);
        if (hst_op_file_quickly(thread, call.op, outcome, call.duration)) {
            pop_frame(thread, span, &call);
            trace(thread, &call, start, depth_flags(span));
            return;
        }
    }
    end_slowly(span, outcome, end);
}

static struct hst_open_frame *async_frames(const struct hst_thread *thread)
{
    uint32_t offset = HST_ACQUIRE(thread->segment->header->async_frames);
    return offset ? hst_segment_at(thread->segment, offset) : NULL;
}

/* Returns HST_ASYNC_SLOTS if none is free: the span is then timed, but not seen while open. */
static uint32_t claim_async_slot(struct hst_thread *thread, uint32_t op)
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
        uint32_t is_free = 0;
        if (!HST_GET(frames[slot].op) && HST_SWAP_IF(frames[slot].op, &is_free, op))
            return slot;
    }
    return HST_ASYNC_SLOTS;
}

static void show_async(const struct hst_thread *thread, uint32_t slot, uint64_t id, bool has_id,
                       uint64_t start)
{
    if (slot == HST_ASYNC_SLOTS)
        return;
    struct hst_open_frame *frame = &async_frames(thread)[slot];
    HST_RELEASE(frame->id, id);
    HST_RELEASE(frame->has_id, has_id);
    HST_RELEASE(frame->tid, HST_GET(thread->slot->tid));
    HST_RELEASE(frame->start, start);
}

static void free_async_slot(const struct hst_thread *thread, uint64_t slot, uint64_t start)
{
    struct hst_open_frame *frames = async_frames(thread);
    if (frames && slot < HST_ASYNC_SLOTS && HST_GET(frames[slot].start) == start) {
        HST_SET(frames[slot].start, 0);
        HST_RELEASE(frames[slot].op, 0);
    }
}

static inline hst_async begin_async(hst_op *op, uint64_t id, bool has_id)
{
    struct hst_thread *thread = hst_op_open(hst_index_of(op));
    if (!thread)
        return (hst_async){{0}};
    uint32_t slot = claim_async_slot(thread, hst_index_of(op));
    uint64_t start = hst_now();
    show_async(thread, slot, id, has_id, start);
    uint64_t place = (uint64_t)slot << PLACE_SHIFT | (has_id ? 0 : ASYNC_LACKS_ID);
    return (hst_async){{[PLACE] = place | hst_index_of(op), [START] = start, [ID] = id}};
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
    call.has_id = !(span.opaque[PLACE] & ASYNC_LACKS_ID);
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
    free_async_slot(thread, span.opaque[PLACE] >> PLACE_SHIFT, start);
}

uint64_t hst_frame_open(struct hst_thread *thread, const struct hst_call *call, uint64_t start,
                        bool is_async)
{
    if (!is_async)
        return push_frame(thread, call->op, call->id, call->has_id, start).opaque[PLACE];
    uint32_t slot = claim_async_slot(thread, call->op);
    show_async(thread, slot, call->id, call->has_id, start);
    return (uint64_t)slot << PLACE_SHIFT | call->op;
}

void hst_frame_close(const struct hst_thread *thread, uint64_t place, uint64_t start, bool is_async)
{
    struct hst_call unused;
    if (is_async)
        free_async_slot(thread, place >> PLACE_SHIFT, start);
    else
        pop_frame(thread, (hst_span){{[PLACE] = place, [START] = start}}, &unused);
}
