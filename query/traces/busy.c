#include "query/traces/busy.h"

#include "query/traces/walk.h"
#include "store/base/buckets.h"
#include "store/base/calendar.h"

struct hst_busy hst_busy_start(const struct hst_grouping *grouping)
{
    return (struct hst_busy){.grouping = grouping,
                             .devices.item_size = sizeof(struct hst_device),
                             .shares.item_size = sizeof(struct hst_share),
                             .rows.item_size = sizeof(struct hst_busy_row)};
}

static void *get(struct hst_busy *busy, struct hst_groups *groups, bool *is_new)
{
    size_t known = groups->items.count;
    void *item = busy->failure.code ? NULL : hst_groups_get(groups);
    if (!item && !busy->failure.code)
        (void)hst_fail_memory(&busy->failure);
    *is_new = item && groups->items.count > known;
    return item;
}

struct hst_device *hst_busy_device(struct hst_busy *busy)
{
    bool is_new;
    struct hst_device *device = get(busy, &busy->devices, &is_new);
    if (is_new)
        device->compute_until_ns = device->busy_until_ns = INT64_MIN;
    return device;
}

struct hst_share *hst_busy_share(struct hst_busy *busy, struct hst_device *device)
{
    bool is_new;
    struct hst_share *share = get(busy, &busy->shares, &is_new);
    if (is_new) {
        share->device = device;
        share->now_ns = share->busy_until_ns = share->comm_until_ns = INT64_MIN;
    }
    return share;
}

struct hst_busy_row *hst_busy_row(struct hst_busy *busy, struct hst_share *share, int64_t time_ns)
{
    int64_t every_ns = busy->grouping->every_ns;
    struct hst_busy_row *row = share->row;
    if (row && (!every_ns || (time_ns >= row->group.time_ns && time_ns < row->end_ns)))
        return row;
    hst_check_bucket_rows(busy->rows.items.count, 0, every_ns, &busy->failure);
    hst_groups_begin(&busy->rows, every_ns ? hst_time_bucket(time_ns, every_ns) : 0);
    for (size_t i = 0; i < busy->grouping->keys.count; i++)
        hst_groups_add_key(&busy->rows, share->group.keys[i]);
    bool is_new;
    row = share->row = get(busy, &busy->rows, &is_new);
    if (row)
        row->end_ns = every_ns ? hst_bucket_end(time_ns, every_ns) : INT64_MAX;
    return row;
}

static hst_int128 length_of(int64_t start_ns, int64_t end_ns)
{
    return end_ns > start_ns ? (hst_int128)end_ns - start_ns : 0;
}

static void advance(struct hst_busy *busy, struct hst_share *share, int64_t to_ns)
{
    int64_t last_ns = HST_MIN(to_ns, share->busy_until_ns);
    hst_check_bucket_rows(0, hst_subtract(last_ns, share->now_ns), busy->grouping->every_ns,
                          &busy->failure);
    struct hst_busy_row *row;
    for (int64_t at_ns = share->now_ns; at_ns < last_ns && (row = hst_busy_row(busy, share, at_ns));
         at_ns = row->end_ns) {
        int64_t end_ns = HST_MIN(last_ns, row->end_ns);
        int64_t comm_end_ns = HST_MIN(end_ns, share->comm_until_ns);
        row->busy_ns += length_of(at_ns, end_ns);
        row->comm_ns += length_of(at_ns, comm_end_ns);
        row->exposed_ns += length_of(HST_MAX(at_ns, share->device->compute_until_ns), comm_end_ns);
    }
    share->now_ns = to_ns;
}

static void add_compute(struct hst_busy *busy, struct hst_device *device, struct hst_interval when)
{
    size_t kept = 0;
    hst_array_each (listed, &device->communicating) {
        struct hst_share *share = *listed;
        advance(busy, share, when.start_ns);
        if ((share->is_listed = share->comm_until_ns > when.start_ns))
            device->communicating.items[kept++] = share;
    }
    device->communicating.count = kept;
    device->compute_until_ns = HST_MAX(device->compute_until_ns, when.end_ns);
}

void hst_busy_add(struct hst_busy *busy, const struct hst_activity *activity,
                  struct hst_interval when)
{
    struct hst_device *device = activity->device;
    struct hst_share *share = activity->share;
    if (activity->work == HST_COMPUTE)
        add_compute(busy, device, when);
    if (!share)
        return;
    device->busy_ns += length_of(HST_MAX(when.start_ns, device->busy_until_ns), when.end_ns);
    device->busy_until_ns = HST_MAX(device->busy_until_ns, when.end_ns);
    advance(busy, share, when.start_ns);
    share->busy_until_ns = HST_MAX(share->busy_until_ns, when.end_ns);
    if (activity->work != HST_COMMUNICATION)
        return;
    share->has_comm = true;
    share->comm_until_ns = HST_MAX(share->comm_until_ns, when.end_ns);
    if (!share->is_listed && !(share->is_listed = hst_array_push(&device->communicating, share)))
        (void)hst_fail_memory(&busy->failure);
}

static void remove_overlaps(struct hst_device *device)
{
    int64_t reached_ns = INT64_MIN;
    hst_array_sort(&device->covered, hst_compare_intervals);
    hst_array_each (interval, &device->covered) {
        interval->start_ns = HST_MAX(interval->start_ns, reached_ns);
        reached_ns = HST_MAX(reached_ns, interval->end_ns);
        device->covered_ns += length_of(interval->start_ns, interval->end_ns);
    }
}

static void cover(struct hst_busy *busy, struct hst_share *share, struct hst_interval interval)
{
    struct hst_busy_row *row;
    for (int64_t at_ns = interval.start_ns;
         at_ns < interval.end_ns && (row = hst_busy_row(busy, share, at_ns)); at_ns = row->end_ns) {
        row->covered_ns += length_of(at_ns, HST_MIN(interval.end_ns, row->end_ns));
        row->has_comm |= share->has_comm;
    }
}

int hst_busy_finish(struct hst_busy *busy, struct hst_error *err)
{
    hst_array_each (device, &busy->devices.items)
        remove_overlaps(*device);
    hst_array_each (item, &busy->shares.items) {
        struct hst_share *share = *item;
        advance(busy, share, INT64_MAX);
        hst_array_each (interval, &share->device->covered)
            cover(busy, share, *interval);
    }
    if (!busy->failure.code)
        return 0;
    *err = busy->failure;
    return hst_error_code(err);
}

void hst_busy_free(struct hst_busy *busy)
{
    hst_array_each (item, &busy->devices.items) {
        struct hst_device *device = *item;
        hst_array_free(&device->covered);
        hst_array_free(&device->communicating);
    }
    hst_groups_free(&busy->devices);
    hst_groups_free(&busy->shares);
    hst_groups_free(&busy->rows);
}
