#include "store/model/hits.h"

#include "store/base/error.h"
#include "store/base/numbers.h"

static int compare_hits(const void *left, const void *right)
{
    const struct hst_hit *a = left;
    const struct hst_hit *b = right;
    return HST_COMPARE(a->address, b->address);
}

static int64_t merge(hst_hit_list *hits)
{
    int64_t total = 0;
    size_t kept = 0;
    hst_array_sort(hits, compare_hits);
    hst_array_each (hit, hits) {
        hit->weight = HST_MIN(hit->weight, INT64_MAX - total);
        total += hit->weight;
        if (kept && hits->items[kept - 1].address == hit->address)
            hits->items[kept - 1].weight += hit->weight;
        else
            hits->items[kept++] = *hit;
    }
    hits->count = kept;
    return total;
}

static int64_t common_factor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

int64_t hst_hits_encode(hst_hit_list *hits, struct hst_buffer *blob)
{
    int64_t total = merge(hits);
    int64_t unit = 0;
    hst_array_each (hit, hits)
        unit = common_factor(hit->weight, unit);
    uint64_t before = 0;
    hst_buffer_clear(blob);
    hst_array_each (hit, hits) {
        hst_buffer_add_varint(blob, hit->address - before);
        hst_buffer_add_varint(blob, unit ? (uint64_t)(hit->weight / unit) : 1);
        before = hit->address;
    }
    return total;
}

int hst_hits_decode(const void *blob, size_t size, int64_t weight, hst_hit_list *hits)
{
    size_t first = hits->count;
    int64_t shares = 0;
    uint64_t address = 0;
    for (struct hst_reader reader = hst_reader_of(blob, size); reader.at < reader.end;) {
        address += hst_read_varint(&reader);
        uint64_t share = hst_read_varint(&reader);
        if (reader.failed || share > (uint64_t)(INT64_MAX - shares))
            return HST_EFORMAT;
        shares += (int64_t)share;
        if (!hst_array_push(hits, (struct hst_hit){address, (int64_t)share}))
            return HST_ENOMEM;
    }
    if (!shares || weight < 0 || weight % shares)
        return HST_EFORMAT;
    for (size_t i = first; i < hits->count; i++)
        hits->items[i].weight *= weight / shares;
    return 0;
}
