/*
 * (1) A block is a frame of columns of numbers, then a frame of texts if its events have any.
 * (2) Times, tracks and ids are differences from the event before, so they stay short.
 * (3) Spans arrive as they end. A parent ends soon after its last child, and any other span starts
 *     soon after the one before it ended, so that is the difference that is kept.
 * (4) What a plain span lacks is announced in EXTRAS. That column stops after the last event that
 *     has any, so a block of plain spans pays nothing for it.
 */
#include "store/model/trace_block.h"

#include <endian.h>
#include <math.h>
#include <zstd.h>

enum { SERIES, SHAPE, DURATION, EXTRAS, TRACK, TIME, ID, DEVICE, STREAM, CORRELATION, VALUE };
enum { SHAPE_OUTCOME = 7, SHAPE_HAS_ID = 8, SHAPE_ASYNC = 16, SHAPE_DEPTH_SHIFT = 5 };

enum {
    EXTRA_TYPE = 15,
    EXTRA_CATEGORY = 1 << 4,
    EXTRA_ID_TEXT = 1 << 5,
    EXTRA_ARGS = 1 << 6,
    EXTRA_DEVICE = 1 << 7,
    EXTRA_STREAM = 1 << 8,
    EXTRA_CORRELATION = 1 << 9,
    EXTRA_SCOPE_SHIFT = 10,
    EXTRA_END_TICK_SHIFT = 12,
    EXTRA_START_TICK_SHIFT = EXTRA_END_TICK_SHIFT + HST_EVENT_TICK_BITS,
};

/* Whether an event's time is counted to its end, and not to its start; see (3). */
static inline bool ends_nearby(uint8_t previous_depth, uint8_t depth, bool is_async)
{
    return (depth < previous_depth) | is_async | (depth == HST_DEPTH_UNKNOWN);
}

static inline uint64_t wrapping_end(const struct hst_trace_event *event)
{
    return (uint64_t)event->start_ns + (uint64_t)event->duration_ns;
}

static inline void put_difference(struct hst_buffer *column, int64_t *previous, int64_t value)
{
    hst_column_put(column, hst_zigzag((uint64_t)value - (uint64_t)*previous));
    *previous = value;
}

/* A whole number is an even varint. Any other value is 1, then its bits with the low byte last. */
static void put_value(struct hst_buffer *column, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    if (fabs(value) < 0x1p53 && (double)(int64_t)value == value) {
        hst_column_put(column, hst_zigzag((uint64_t)(int64_t)value) << 1);
    } else {
        hst_column_put(column, 1);
        hst_column_put(column, __builtin_bswap64(bits));
    }
}

static inline unsigned extras_of(const struct hst_trace_event *event)
{
    return event->type | (unsigned)event->scope << EXTRA_SCOPE_SHIFT |
           (unsigned)event->end_tick << EXTRA_END_TICK_SHIFT |
           (unsigned)event->start_tick << EXTRA_START_TICK_SHIFT |
           (event->category ? EXTRA_CATEGORY : 0U) | (event->id_text ? EXTRA_ID_TEXT : 0U) |
           (event->args ? EXTRA_ARGS : 0U) | (event->device.present ? EXTRA_DEVICE : 0U) |
           (event->stream.present ? EXTRA_STREAM : 0U) |
           (event->correlation.present ? EXTRA_CORRELATION : 0U);
}

static void add_extras(struct hst_block_builder *builder, const struct hst_trace_event *event,
                       unsigned extras)
{
    struct hst_buffer *columns = builder->columns;
    struct hst_trace_event *previous = &builder->previous;
    while (builder->events_with_extras++ < builder->events)
        hst_column_put(&columns[EXTRAS], 0);
    hst_column_put(&columns[EXTRAS], extras);
    if (event->device.present)
        put_difference(&columns[DEVICE], &previous->device.value, event->device.value);
    if (event->stream.present)
        put_difference(&columns[STREAM], &previous->stream.value, event->stream.value);
    if (event->correlation.present)
        put_difference(&columns[CORRELATION], &previous->correlation.value,
                       event->correlation.value);
    if (hst_event_has_value(event))
        put_value(&columns[VALUE], event->value);
    if (event->category)
        hst_texts_add(&builder->texts, HST_TEXT_CATEGORY, event->category);
    if (event->id_text)
        hst_texts_add(&builder->texts, HST_TEXT_ID, event->id_text);
    if (event->args)
        hst_texts_add(&builder->texts, HST_TEXT_ARGS, event->args);
}

/* For a column whose numbers vary in length at random, where a branch on each byte mispredicts. */
static inline uint8_t *put_uneven(uint8_t *at, uint64_t value)
{
    if (__builtin_expect(value >= 1 << 14, 0))
        return hst_put_varint(at, value);
    unsigned is_long = value > 0x7f;
    at[0] = (uint8_t)(value | is_long << 7);
    at[1] = (uint8_t)(value >> 7);
    return at + 1 + is_long;
}

static inline uint8_t *open_column(struct hst_buffer *column, size_t count)
{
    return column->capacity - column->size >= count * HST_VARINT_MAX
               ? column->data + column->size
               : hst_buffer_room(column, count * HST_VARINT_MAX);
}

static inline void close_column(struct hst_buffer *column, const uint8_t *end)
{
    column->size = (size_t)(end - column->data);
}

/* Each of these loops is small enough to keep all that it needs in registers. */
static inline void put_names(struct hst_buffer *columns, const struct hst_plain_event *events,
                             size_t count)
{
    uint8_t *series = open_column(&columns[SERIES], count);
    uint8_t *shapes = open_column(&columns[SHAPE], count);
    if (!series || !shapes)
        return;
    for (const struct hst_plain_event *event = events; event < events + count; event++) {
        /* An unknown depth wraps to 0, and so is as short as the shallow ones. */
        unsigned shape = (unsigned)(uint8_t)(event->depth + 1) << SHAPE_DEPTH_SHIFT |
                         event->outcome | event->is_async * (unsigned)SHAPE_ASYNC |
                         event->has_id * (unsigned)SHAPE_HAS_ID;
        series = put_uneven(series, event->series);
        shapes = put_uneven(shapes, shape);
    }
    close_column(&columns[SERIES], series);
    close_column(&columns[SHAPE], shapes);
}

static inline void put_times(struct hst_block_builder *builder,
                             const struct hst_plain_event *events, size_t count)
{
    uint8_t *durations = open_column(&builder->columns[DURATION], count);
    uint8_t *times = open_column(&builder->columns[TIME], count);
    if (!durations || !times)
        return;
    uint64_t previous_end = wrapping_end(&builder->previous);
    uint8_t previous_depth = builder->previous.depth;
    int64_t first_ns = builder->events ? builder->first_ns : INT64_MAX;
    int64_t last_ns = builder->events ? builder->last_ns : INT64_MIN;
    for (const struct hst_plain_event *next = events; next < events + count; next++) {
        const struct hst_plain_event event = *next;
        uint64_t end = (uint64_t)event.start_ns + (uint64_t)event.duration_ns;
        uint64_t time = ends_nearby(previous_depth, event.depth, event.is_async)
                            ? end
                            : (uint64_t)event.start_ns;
        durations = put_uneven(durations, (uint64_t)event.duration_ns);
        times = put_uneven(times, hst_zigzag(time - previous_end));
        previous_end = end;
        previous_depth = event.depth;
        first_ns = HST_MIN(first_ns, event.start_ns);
        last_ns = HST_MAX(last_ns, hst_add(event.start_ns, event.duration_ns));
    }
    close_column(&builder->columns[DURATION], durations);
    close_column(&builder->columns[TIME], times);
    builder->first_ns = first_ns;
    builder->last_ns = last_ns;
    builder->previous.start_ns = events[count - 1].start_ns;
    builder->previous.duration_ns = events[count - 1].duration_ns;
    builder->previous.depth = previous_depth;
}

static inline void add_plain(struct hst_block_builder *builder, int64_t tid,
                             const struct hst_plain_event *events, size_t count)
{
    struct hst_buffer *columns = builder->columns;
    put_names(columns, events, count);
    put_times(builder, events, count);
    for (size_t i = 0; i < count; i++)
        if (events[i].has_id)
            put_difference(&columns[ID], &builder->previous.id.value, events[i].id);
    put_difference(&columns[TRACK], &builder->previous.tid, tid);
    static const uint8_t same_track[HST_PLAIN_EVENTS_MAX];
    if (count > 1)
        hst_buffer_add(&columns[TRACK], same_track, count - 1);
    builder->events += (int64_t)count;
}

void hst_block_add_plain(struct hst_block_builder *builder, int64_t tid,
                         const struct hst_plain_event *events, size_t count)
{
    if (count)
        add_plain(builder, tid, events, count);
}

__attribute__((flatten)) void hst_block_add(struct hst_block_builder *builder,
                                            const struct hst_trace_event *event)
{
    unsigned extras = extras_of(event);
    if (extras)
        add_extras(builder, event, extras);
    add_plain(builder, event->tid,
              &(struct hst_plain_event){event->start_ns, event->duration_ns, event->id.value,
                                        event->series, event->outcome, event->depth,
                                        event->is_async, event->id.present},
              1);
}

/* Measured times seldom repeat, so a small table finds as much in them, and sooner. */
static void fit_compressor(struct hst_block_builder *builder)
{
    if (!builder->compressor && !(builder->compressor = ZSTD_createCCtx()))
        return;
    bool is_plain = !builder->events_with_extras;
    ZSTD_CCtx_reset(builder->compressor, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(builder->compressor, ZSTD_c_hashLog, is_plain ? 10 : 0);
    ZSTD_CCtx_setParameter(builder->compressor, ZSTD_c_minMatch, is_plain ? 7 : 0);
}

int hst_block_finish(struct hst_block_builder *builder, struct hst_snapshot *snapshot)
{
    if (!builder->events)
        return 0;
    struct hst_block_row row = {
        .first_ns = builder->first_ns, .last_ns = builder->last_ns, .events = builder->events};
    fit_compressor(builder);
    if (hst_columns_pack(builder->compressor, (uint64_t)builder->events, builder->columns,
                         HST_BLOCK_COLUMNS, &builder->packed) &&
        hst_texts_pack(&builder->texts, builder->compressor, &builder->packed)) {
        row.size = builder->packed.size;
        row.data = hst_arena_copy(&snapshot->arena, builder->packed.data, row.size);
    }
    for (int i = 0; i < HST_BLOCK_COLUMNS; i++)
        hst_buffer_clear(&builder->columns[i]);
    hst_texts_clear(&builder->texts);
    hst_buffer_clear(&builder->packed);
    builder->previous = (struct hst_trace_event){0};
    builder->events = builder->events_with_extras = 0;
    return row.data && hst_array_push(&snapshot->blocks, row) ? 0 : HST_ENOMEM;
}

void hst_block_builder_free(struct hst_block_builder *builder)
{
    for (int i = 0; i < HST_BLOCK_COLUMNS; i++)
        hst_buffer_free(&builder->columns[i]);
    hst_texts_free(&builder->texts);
    hst_buffer_free(&builder->packed);
    ZSTD_freeCCtx(builder->compressor);
    *builder = (struct hst_block_builder){0};
}

/* The columns that every reading needs. */
struct essentials {
    uint64_t series, shape, duration, extras;
};

/* For a column whose numbers vary in length at random, where a branch on each byte mispredicts. */
static inline uint64_t read_uneven(struct hst_reader *column)
{
    uint64_t word;
    if (column->end - column->at < (ptrdiff_t)sizeof(word))
        return hst_read_varint(column);
    memcpy(&word, column->at, sizeof(word));
    word = le64toh(word);
    uint64_t last_bytes = ~word & 0x80808080;
    if (!last_bytes)
        return hst_read_varint(column);
    column->at += __builtin_ctzll(last_bytes) / 8 + 1;
    word &= last_bytes ^ (last_bytes - 1);
    return (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0x1fc000) | (word >> 3 & 0xfe00000);
}

static inline bool read_essentials(struct hst_reader *columns, struct essentials *out)
{
    out->series = read_uneven(&columns[SERIES]);
    out->shape = hst_read_varint(&columns[SHAPE]);
    out->duration = read_uneven(&columns[DURATION]);
    out->extras = columns[EXTRAS].at < columns[EXTRAS].end ? hst_read_varint(&columns[EXTRAS]) : 0;
    return out->series <= UINT32_MAX && out->shape >> SHAPE_DEPTH_SHIFT <= UINT8_MAX &&
           (out->shape & SHAPE_OUTCOME) < HST_OUTCOMES && out->duration <= INT64_MAX &&
           (out->extras & EXTRA_TYPE) < HST_EVENT_TYPES && out->extras <= UINT32_MAX;
}

static inline struct hst_optional read_difference(struct hst_reader *column, int64_t *previous)
{
    *previous = (int64_t)((uint64_t)*previous + hst_unzigzag(hst_read_varint(column)));
    return hst_present(*previous);
}

static double read_value(struct hst_reader *column)
{
    uint64_t bits = hst_read_varint(column);
    double value = (double)(int64_t)hst_unzigzag(bits >> 1);
    if (bits & 1) {
        bits = __builtin_bswap64(hst_read_varint(column));
        memcpy(&value, &bits, sizeof(value));
    }
    return value;
}

struct decoding {
    struct hst_columns numbers;
    struct hst_text_unpacker texts;
    bool wants_texts;
    struct hst_trace_event previous;
};

static bool read_extras(struct decoding *decoding, uint64_t extras, struct hst_trace_event *event)
{
    struct hst_reader *columns = decoding->numbers.readers;
    struct hst_trace_event *previous = &decoding->previous;
    event->type = extras & EXTRA_TYPE;
    event->scope = extras >> EXTRA_SCOPE_SHIFT & 3;
    event->end_tick = extras >> EXTRA_END_TICK_SHIFT & ((1U << HST_EVENT_TICK_BITS) - 1);
    event->start_tick = (uint16_t)(extras >> EXTRA_START_TICK_SHIFT);
    if (extras & EXTRA_DEVICE)
        event->device = read_difference(&columns[DEVICE], &previous->device.value);
    if (extras & EXTRA_STREAM)
        event->stream = read_difference(&columns[STREAM], &previous->stream.value);
    if (extras & EXTRA_CORRELATION)
        event->correlation = read_difference(&columns[CORRELATION], &previous->correlation.value);
    if (hst_event_has_value(event))
        event->value = read_value(&columns[VALUE]);

    const char **texts[HST_TEXT_FIELDS] = {&event->category, &event->id_text, &event->args};
    for (unsigned field = 0; decoding->wants_texts && field < HST_TEXT_FIELDS; field++)
        if (extras & (unsigned)EXTRA_CATEGORY << field &&
            !(*texts[field] = hst_texts_next(&decoding->texts, field)))
            return false;
    return true;
}

static bool read_event(struct decoding *decoding, struct hst_trace_event *event)
{
    struct hst_reader *columns = decoding->numbers.readers;
    struct hst_trace_event *previous = &decoding->previous;
    struct essentials read;
    if (!read_essentials(columns, &read))
        return false;
    *event = (struct hst_trace_event){
        .series = (uint32_t)read.series,
        .outcome = read.shape & SHAPE_OUTCOME,
        .depth = (uint8_t)((read.shape >> SHAPE_DEPTH_SHIFT) + UINT8_MAX),
        .is_async = read.shape & SHAPE_ASYNC,
        .tid = read_difference(&columns[TRACK], &previous->tid).value,
        .duration_ns = (int64_t)read.duration,
    };
    uint64_t time = wrapping_end(previous) + hst_unzigzag(read_uneven(&columns[TIME]));
    bool is_end = ends_nearby(previous->depth, event->depth, event->is_async);
    event->start_ns = (int64_t)(is_end ? time - read.duration : time);
    if (read.shape & SHAPE_HAS_ID)
        event->id = read_difference(&columns[ID], &previous->id.value);
    previous->depth = event->depth;
    previous->start_ns = event->start_ns;
    previous->duration_ns = event->duration_ns;
    return !read.extras || read_extras(decoding, read.extras, event);
}

static int read_events(struct decoding *decoding, hst_trace_events *events)
{
    size_t count = decoding->numbers.total;
    size_t text_bytes = decoding->texts.columns.total;
    if (!hst_array_reserve(events, count + text_bytes / sizeof(events->items[0]) + 1))
        return HST_ENOMEM;
    decoding->texts.at = (char *)(events->items + count);
    decoding->texts.end = decoding->texts.at + text_bytes;
    for (size_t i = 0; i < count; i++)
        if (!read_event(decoding, &events->items[i]))
            return HST_EFORMAT;
    if (!hst_columns_used_up(&decoding->numbers) || !hst_columns_used_up(&decoding->texts.columns))
        return HST_EFORMAT;
    events->count = count;
    return 0;
}

static int open_numbers(struct hst_reader *packed, struct hst_columns *out)
{
    int rc = hst_columns_open(packed, HST_BLOCK_COLUMNS, out);
    return rc == 0 && out->total > HST_BLOCK_EVENTS_MAX ? HST_EFORMAT : rc;
}

static int decode(struct hst_reader packed, bool wants_texts, hst_trace_events *events)
{
    struct decoding decoding = {.wants_texts = wants_texts};
    events->count = 0;
    int rc = open_numbers(&packed, &decoding.numbers);
    if (rc == 0 && wants_texts && packed.at < packed.end)
        rc = hst_texts_open(&decoding.texts, &packed);
    if (rc == 0)
        rc = wants_texts && packed.at < packed.end ? HST_EFORMAT : read_events(&decoding, events);
    hst_texts_close(&decoding.texts);
    free(decoding.numbers.plain);
    return rc;
}

int hst_block_decode(const void *data, size_t size, hst_trace_events *events)
{
    return decode(hst_reader_of(data, size), true, events);
}

int hst_block_decode_without_texts(const void *data, size_t size, hst_trace_events *events)
{
    return decode(hst_reader_of(data, size), false, events);
}

static int read_durations(struct hst_columns numbers, hst_span_durations *durations)
{
    if (!hst_array_reserve(durations, numbers.total))
        return HST_ENOMEM;
    struct hst_span_duration *next = durations->items;
    for (size_t i = 0; i < numbers.total; i++) {
        struct essentials read;
        if (!read_essentials(numbers.readers, &read))
            return HST_EFORMAT;
        *next = (struct hst_span_duration){(uint32_t)read.series, read.shape & SHAPE_OUTCOME,
                                           (int64_t)read.duration};
        next += (read.extras & EXTRA_TYPE) == HST_EVENT_SPAN;
    }
    numbers.count = EXTRAS + 1;
    if (!hst_columns_used_up(&numbers))
        return HST_EFORMAT;
    durations->count = (size_t)(next - durations->items);
    return 0;
}

int hst_block_decode_durations(const void *data, size_t size, hst_span_durations *durations)
{
    struct hst_reader packed = hst_reader_of(data, size);
    struct hst_columns numbers;
    durations->count = 0;
    int rc = open_numbers(&packed, &numbers);
    if (rc == 0)
        rc = read_durations(numbers, durations);
    free(numbers.plain);
    return rc;
}
