#include "query/formats/export/prometheus/exposition.h"

#include "query/output/spelling.h"
#include "store/base/text.h"

/* 1, 2.5 and 5 in each decade, from 1 us to 100 s. */
static int64_t bound_ns(size_t index)
{
    static const int64_t steps[] = {1000, 2500, 5000};
    int64_t ns = steps[index % 3];
    for (size_t decade = 0; decade < index / 3; decade++)
        ns *= 10;
    return ns;
}

/* `escaped` has the signs that take a backslash, beside a new line. */
static void add_escaped(struct hst_buffer *out, const char *text, const char *escaped)
{
    while (*text) {
        uint32_t code;
        size_t length = hst_utf8_next(text, &code);
        if (!length)
            hst_buffer_add_text(out, "\xef\xbf\xbd");
        else if (*text == '\n' || strchr(escaped, *text))
            hst_buffer_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
        else if (code < ' ' || (code >= 0x7f && code < 0xa0)) /* The format has no escape for it. */
            hst_buffer_printf(out, "\\\\x%02x", code);
        else
            hst_buffer_add(out, text, length);
        text += HST_MAX(length, 1);
    }
}

void hst_exposition_label(struct hst_exposition *exposition, const char *name, const char *value)
{
    struct hst_buffer *labels = &exposition->labels;
    if (!value || !*value)
        return;
    hst_buffer_printf(labels, "%s%s=\"", labels->size ? "," : "", name);
    add_escaped(labels, value, "\\\"");
    hst_buffer_add_char(labels, '"');
}

struct hst_metric_sample *hst_exposition_sample(struct hst_exposition *exposition,
                                                const struct hst_metric *metric)
{
    struct hst_arena *arena = &exposition->arena;
    const char *key =
        hst_arena_printf(arena, "%s %s", metric->name, hst_buffer_text(&exposition->labels));
    exposition->labels.size = 0;
    if (!key || exposition->labels.failed)
        return NULL;
    struct hst_metric_sample *sample = hst_map_get(&exposition->by_key, key, strlen(key));
    if (sample || !(sample = hst_arena_alloc(arena, sizeof(*sample))))
        return sample;
    sample->metric = *metric;
    sample->labels = key + strlen(metric->name) + 1;
    sample->level_ns = INT64_MIN;
    return hst_map_put(&exposition->by_key, key, strlen(key), sample) &&
                   hst_array_push(&exposition->samples, sample)
               ? sample
               : NULL;
}

/* The bucket that holds a bound counts as below it, unless even the fastest call was above. */
void hst_metric_add_durations(struct hst_metric_sample *sample, const struct hst_histogram *timed)
{
    hst_int128 below = 0;
    uint32_t bucket = timed->first;
    for (size_t i = 0; i < HST_METRIC_BOUNDS; i++) {
        for (; bucket < timed->end && hst_bucket_lowest(bucket) <= bound_ns(i); bucket++)
            below += timed->buckets[bucket - timed->first];
        sample->below[i] += timed->min <= bound_ns(i) ? below : 0;
    }
    sample->below[HST_METRIC_BOUNDS] += timed->count;
}

static void add_number(struct hst_buffer *out, struct hst_value value, bool is_in_ns)
{
    static const struct hst_column column = {.name = "_ns"};
    if (value.kind == HST_VALUE_REAL && !__builtin_isfinite(value.real))
        hst_buffer_add_text(out, value.real > 0 ? "+Inf" : value.real < 0 ? "-Inf" : "NaN");
    else
        hst_spell_field(out, &column, &value, (struct hst_time_unit){"s", is_in_ns ? 9 : 0});
}

static void add_line(struct hst_buffer *out, const struct hst_metric_sample *sample,
                     const char *ending, struct hst_value value, bool is_in_ns)
{
    hst_buffer_printf(out, "%s%s{%s} ", sample->metric.name, ending, sample->labels);
    add_number(out, value, is_in_ns);
    hst_buffer_add_char(out, '\n');
}

static void add_histogram(struct hst_buffer *out, const struct hst_metric_sample *sample)
{
    for (size_t i = 0; i <= HST_METRIC_BOUNDS; i++) {
        hst_buffer_printf(out, "%s_bucket{%s,le=\"", sample->metric.name, sample->labels);
        add_number(out,
                   i < HST_METRIC_BOUNDS ? hst_integer(bound_ns(i)) : hst_real(__builtin_inf()),
                   true);
        hst_buffer_add_text(out, "\"} ");
        add_number(out, hst_integer(sample->below[i]), false);
        hst_buffer_add_char(out, '\n');
    }
    add_line(out, sample, "_sum", hst_integer(sample->total), true);
    add_line(out, sample, "_count", hst_integer(sample->below[HST_METRIC_BOUNDS]), false);
}

static void add_heading(struct hst_buffer *out, const struct hst_metric *metric)
{
    static const char *const types[] = {"counter", "gauge", "histogram"};
    hst_buffer_printf(out, "# HELP %s ", metric->name);
    add_escaped(out, metric->help, "\\");
    hst_buffer_printf(out, "\n# TYPE %s %s\n", metric->name, types[metric->type]);
}

static int compare_samples(const void *left, const void *right)
{
    const struct hst_metric_sample *a = *(struct hst_metric_sample *const *)left;
    const struct hst_metric_sample *b = *(struct hst_metric_sample *const *)right;
    return strcmp(a->metric.name, b->metric.name) ?: strcmp(a->labels, b->labels);
}

void hst_exposition_write(struct hst_exposition *exposition, struct hst_buffer *out)
{
    const char *family = "";
    hst_array_sort(&exposition->samples, compare_samples);
    hst_array_each (each, &exposition->samples) {
        const struct hst_metric_sample *sample = *each;
        if (strcmp(family, sample->metric.name) != 0)
            add_heading(out, &sample->metric);
        family = sample->metric.name;
        if (sample->metric.type == HST_METRIC_HISTOGRAM)
            add_histogram(out, sample);
        else
            add_line(out, sample, "",
                     sample->level != 0 ? hst_real(sample->level + (double)sample->total)
                                        : hst_integer(sample->total),
                     sample->metric.is_in_ns);
    }
}

void hst_exposition_free(struct hst_exposition *exposition)
{
    hst_array_free(&exposition->samples);
    hst_map_free(&exposition->by_key);
    hst_buffer_free(&exposition->labels);
    hst_arena_free(&exposition->arena);
}
