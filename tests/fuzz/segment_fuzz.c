/*
 * A damaged segment, as recovery reads it. A real one is too large to mutate blindly, so the input
 * is a list of edits to one that this program records when it starts.
 */
#include "recorder/live/harvest.h"
#include "recorder/live/live_dir.h"
#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <unistd.h>

struct plan {
    uint8_t period, sequence; /* The last that the store has. */
    uint8_t is_alive;
    uint8_t kept_share; /* Of the file, in 255ths. 0 keeps all of it. */
};

struct edit {
    uint16_t target;
    uint8_t neighbour, how;
    uint32_t value;
};

static struct hst_view original;
static HST_ARRAY(uint32_t) targets; /* The 32-bit words that are in use. */

static int copy_segment(struct hst_found_segment *segment, void *context)
{
    (void)context;
    original.size = segment->view.size;
    REQUIRE(segment->is_sound && (original.header = aligned_alloc(HST_ALIGNMENT, original.size)));
    memcpy(original.header, segment->view.header, original.size);
    return 0;
}

static void record_some_of_everything(void)
{
    hst_counter_add(hst_counter_get("bytes", "peer=a"), UINT64_C(1) << 40);
    hst_counter_describe(hst_counter_get("bytes", "peer=a"), "B", "what was sent");
    hst_gauge_set(hst_gauge_get("depth", NULL), 2.5);
    hst_op *op = hst_op_get("get", NULL);
    for (int i = 0; i < 70000; i++) /* So that a bucket carries. */
        hst_op_record(op, 1000, HST_OK);
    hst_op_count(op, HST_FULL);
    for (uint64_t id = 0; id < 4; id++)
        hst_end(hst_begin_id(op, id), HST_FAIL);
    hst_async_end(hst_async_begin(op, 7), HST_TIMEOUT);
    const struct hst_field fields[] = {hst_field_text("type", "cube"), hst_field_real("share", 0.5),
                                       hst_field_signed("offset", -3)};
    struct hst_activity activity = {.size = sizeof(activity),
                                    .kind = HST_ACTIVITY_KERNEL,
                                    .name = "gemm",
                                    .category = "cuda",
                                    .start_ns = 1,
                                    .end_ns = 9,
                                    .correlation = 4,
                                    .fields = fields,
                                    .field_count = HST_LENGTH(fields)};
    for (activity.flags = 0; activity.flags < HST_ACTIVITY_MAY_WAIT; activity.flags++)
        hst_activity_record(&activity);
    hst_async_begin(op, 8);
    hst_begin(op);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void record_original(void)
{
    char folder[] = "/tmp/hindstat-fuzz-XXXXXX";
    char db[64];
    REQUIRE(mkdtemp(folder));
    snprintf(db, sizeof(db), "%s/fuzz.db", folder);
    struct hst_options options = {.size = sizeof(options),
                                  .db = db,
                                  .live_dir = folder,
                                  .period_ms = 3600000,
                                  .ring_bytes = 65536};
    REQUIRE(hst_start(&options) == 0);
    record_some_of_everything();
    REQUIRE(hst_flush() == 0);
    record_some_of_everything();
    hst_trigger("fuzz");

    struct hst_live_dir dir;
    struct hst_error err;
    REQUIRE(hst_live_dir_open(folder, geteuid(), false, &dir, &err) == 0);
    hst_live_dir_each(&dir, copy_segment, NULL);
    hst_live_dir_close(&dir);
    REQUIRE(hst_stop() == 0 && original.header);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);

    for (uint32_t i = 0; i < original.size / sizeof(uint32_t); i++)
        if (((const uint32_t *)original.header)[i])
            REQUIRE(hst_array_push(&targets, i));
}

static void apply(const struct edit *edit, struct hst_view *view)
{
    uint32_t *words = (uint32_t *)view->header;
    size_t at = targets.items[edit->target % targets.count] + edit->neighbour % 32;
    uint32_t other = targets.items[edit->value % targets.count];
    const uint32_t *before = (const uint32_t *)original.header;
    if (at >= view->size / sizeof(*words))
        return;
    const uint32_t values[] = {edit->value, words[at] + (int8_t)edit->value, before[other],
                               (uint32_t)view->size - edit->value % 256 * HST_ALIGNMENT};
    words[at] = values[edit->how % HST_LENGTH(values)];
}

static bool declares(const struct hst_snapshot *snapshot, uint32_t number,
                     enum hst_series_type type)
{
    int times = 0;
    hst_array_each (series, &snapshot->series)
        times += series->number == number && series->type == type;
    return times == 1;
}

static void check_series(const struct hst_snapshot *snapshot)
{
    hst_array_each (row, &snapshot->counters)
        REQUIRE(declares(snapshot, row->series, HST_COUNTER));
    hst_array_each (row, &snapshot->gauges)
        REQUIRE(declares(snapshot, row->series, HST_GAUGE));
    hst_array_each (row, &snapshot->ops)
        REQUIRE(declares(snapshot, row->series, HST_OP));
    hst_array_each (span, &snapshot->open_spans)
        REQUIRE(declares(snapshot, span->series, HST_OP));
}

/* Whatever the segment holds, the rows must be ones that a reader of the store accepts. */
static void check_rows(const struct hst_snapshot *snapshot)
{
    REQUIRE(snapshot->slice.duration_ns >= 0);
    hst_array_each (row, &snapshot->counters)
        REQUIRE(row->delta >= 0 && row->total >= row->delta);
    hst_array_each (row, &snapshot->gauges)
        REQUIRE(row->min <= row->mean && row->mean <= row->max);
    hst_array_each (row, &snapshot->ops) {
        struct hst_histogram histogram = {0};
        REQUIRE(row->count >= 0 && row->calls >= row->count);
        REQUIRE(!row->count ||
                hst_histogram_merge_blob(&histogram, row->histogram, row->histogram_size) == 0);
        REQUIRE(hst_saturate(histogram.count) == row->count);
        hst_histogram_free(&histogram);
    }
}

static void harvest_and_check(struct hst_view view, const struct plan *plan)
{
    struct hst_harvest harvest;
    struct hst_snapshot snapshot = {0};
    hst_harvest_start(&harvest, view, plan->is_alive % 2 ? HST_OWNER_LIVE : HST_OWNER_DEAD,
                      plan->period % 4, plan->period % 4 + plan->sequence % 2);
    REQUIRE(hst_harvest_other(&harvest, "/live", hst_harvest_last_alive(&harvest), &snapshot) == 0);
    check_rows(&snapshot);
    if (harvest.owner == HST_OWNER_DEAD) /* Only that is stored. */
        check_series(&snapshot);
    hst_snapshot_free(&snapshot);
    hst_harvest_free(&harvest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!original.header)
        record_original();
    struct plan plan;
    if (size < sizeof(plan))
        return 0;
    memcpy(&plan, data, sizeof(plan));

    struct hst_view view = {.size =
                                original.size * (plan.kept_share ? plan.kept_share : 255) / 255};
    REQUIRE(posix_memalign((void **)&view.header, HST_ALIGNMENT, view.size) == 0);
    memcpy(view.header, original.header, view.size);
    for (size_t at = sizeof(plan); at + sizeof(struct edit) <= size; at += sizeof(struct edit)) {
        struct edit edit;
        memcpy(&edit, data + at, sizeof(edit));
        apply(&edit, &view);
    }
    if (view.size >= sizeof(*view.header))
        view.header->checksum = hst_facts_checksum(&view.header->facts);
    if (hst_view_is_sound(&view))
        harvest_and_check(view, &plan);
    free(view.header);
    return 0;
}
