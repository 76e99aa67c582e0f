/*
 * HdrHistogram's interval logs. A line is [Tag=NAME,]START,LENGTH,MAX,HISTOGRAM, in seconds.
 *
 * (1) A tag becomes an op. The intervals of several tags that start together become one period.
 * (2) Lines may come in any order, so all are held, as our own blobs, until the end.
 */
#include "query/formats/import/hlog/decode.h"
#include "query/formats/import/import.h"
#include "store/base/text.h"

#include <ctype.h>

#define UNTAGGED_NAME "latency"
#define YEAR_NS (365 * HST_DAY)
#define HELD_BYTES_MAX (2 * (size_t)HST_GIB)

enum { FIELDS = 4 };

struct interval {
    int64_t start_ns, end_ns, total_ns;
    uint32_t series, size;
    size_t offset; /* Of its blob. */
};

struct log {
    struct hst_import *import;
    struct hst_hlog_decoder decoder;
    struct hst_optional start_ns, base_ns; /* As the header before these lines has them. */
    bool is_past_header;
    HST_ARRAY(struct interval) intervals;
    struct hst_buffer blobs, merged;
};

static bool scan_seconds(const char **text, int64_t *ns)
{
    *text += strspn(*text, " \t");
    bool is_negative = **text == '-';
    *text += is_negative;
    if (!hst_scan_decimal(text, HST_SECOND, ns))
        return false;
    *ns = is_negative ? -*ns : *ns;
    return true;
}

static bool parse_seconds(const char *text, int64_t *ns)
{
    return scan_seconds(&text, ns) && !*text;
}

/* Logs that were joined into one file have a header each. */
static int read_comment(struct log *log, const char *line)
{
    bool is_start = hst_starts_with(line, "#[StartTime:");
    if (!is_start && !hst_starts_with(line, "#[BaseTime:"))
        return 0;
    if (log->is_past_header)
        log->start_ns.present = log->base_ns.present = log->is_past_header = false;
    struct hst_optional *time = is_start ? &log->start_ns : &log->base_ns;
    const char *at = strchr(line, ':') + 1;
    time->present = scan_seconds(&at, &time->value);
    return time->present ? 0
                         : hst_fail(log->import->err, HST_EFORMAT,
                                    "'%.40s' has no time in seconds since 1970", line);
}

/* With no BaseTime, a time that is over a year before the StartTime counts from it. */
static int place_interval(struct log *log, char **fields, struct interval *interval)
{
    int64_t start_ns;
    int64_t length_ns;
    if (!parse_seconds(fields[0], &start_ns) || !parse_seconds(fields[1], &length_ns) ||
        length_ns < 0)
        return hst_fail(log->import->err, HST_EFORMAT,
                        "'%.32s,%.32s' is not a start and a length in seconds", fields[0],
                        fields[1]);
    if (start_ns > YEAR_NS && length_ns >= start_ns) /* Some writers give the end. */
        length_ns -= start_ns;
    if (!log->base_ns.present) {
        bool is_relative =
            log->start_ns.present && start_ns < hst_subtract(log->start_ns.value, YEAR_NS);
        log->base_ns = hst_present(is_relative ? log->start_ns.value : 0);
    }
    log->is_past_header = true;
    interval->start_ns = hst_add(log->base_ns.value, start_ns);
    interval->end_ns = hst_add(interval->start_ns, length_ns);
    return 0;
}

static int name_series(struct log *log, const char *tag, uint32_t *number)
{
    char name[HST_NAME_MAX + 8]; /* One that is too long stays so. */
    hst_utf8_copy(name, sizeof(name), *tag ? tag : UNTAGGED_NAME);
    struct hst_series series = {.type = HST_OP, .name = name, .labels = "{}"};
    return hst_import_series(log->import, &series, number);
}

/* A spreadsheet may have put it in quotes. */
static char *next_field(char **rest)
{
    char *field = hst_trim(strsep(rest, ","));
    size_t length = strlen(field);
    if (length < 2 || field[0] != '"' || field[length - 1] != '"')
        return field;
    field[length - 1] = '\0';
    return field + 1;
}

static int read_interval(struct log *log, char *rest)
{
    struct hst_error *err = log->import->err;
    const char *tag = hst_starts_with(rest + (*rest == '"'), "Tag=") ? next_field(&rest) : "Tag=";
    char *fields[FIELDS];
    size_t count = 0;
    while (rest && count < FIELDS)
        fields[count++] = next_field(&rest);
    if (count < FIELDS || (rest && rest[strspn(rest, ", ")]))
        return hst_fail(err, HST_EFORMAT, "expected [Tag=NAME,]START,LENGTH,MAX,HISTOGRAM");

    struct interval interval = {.offset = log->blobs.size};
    int rc;
    if ((rc = place_interval(log, fields, &interval)) < 0 ||
        (rc = hst_hlog_decode(&log->decoder, fields[FIELDS - 1], err)) < 0 ||
        (rc = name_series(log, strchr(tag, '=') + 1, &interval.series)) < 0)
        return rc;
    hst_histogram_encode(&log->decoder.histogram, &log->blobs);
    interval.size = (uint32_t)(log->blobs.size - interval.offset);
    interval.total_ns = log->decoder.total_ns;
    if (log->blobs.size + log->intervals.count * sizeof(interval) > HELD_BYTES_MAX)
        return hst_fail(err, HST_EINVAL, "its histograms pass the limit of 2 GiB; split the log");
    return !log->blobs.failed && hst_array_push(&log->intervals, interval) ? 0
                                                                           : hst_fail_memory(err);
}

static int read_line(struct log *log, char *line)
{
    line = hst_trim(line + (hst_starts_with(line, "\xef\xbb\xbf") ? 3 : 0));
    const char *text = line + (*line == '"');
    if (!line[strspn(line, ",")] || hst_starts_with(text, "StartTimestamp"))
        return 0;
    int rc = *text == '#' ? read_comment(log, text) : read_interval(log, line);
    if (rc != HST_EFORMAT || !hst_import_line_is_unended(log->import) || !log->intervals.count)
        return rc;
    hst_import_cut_short(log->import);
    hst_import_skip(log->import, "cut_interval", "intervals that were cut short", 1);
    return 0;
}

static int compare_starts(const void *left, const void *right)
{
    const struct interval *a = left;
    const struct interval *b = right;
    return HST_COMPARE(a->start_ns, b->start_ns) ?: HST_COMPARE(a->end_ns, b->end_ns);
}

static int compare_series(const void *left, const void *right)
{
    return HST_COMPARE(((const struct interval *)left)->series,
                       ((const struct interval *)right)->series);
}

static int add_row(struct log *log, uint32_t series, int64_t total_ns)
{
    const struct hst_histogram *histogram = &log->decoder.histogram;
    struct hst_snapshot *rows = hst_import_rows(log->import);
    if (histogram->count > INT64_MAX)
        return hst_fail(log->import->err, HST_EFORMAT, "a period counts more than 2^63 values");
    hst_buffer_clear(&log->merged);
    hst_histogram_encode(histogram, &log->merged);
    struct hst_op_row row = {
        .series = series,
        .calls = (int64_t)histogram->count,
        .count = (int64_t)histogram->count,
        .total_ns = total_ns,
        .min_ns = histogram->min,
        .max_ns = histogram->max,
        .histogram = hst_arena_copy(&rows->arena, log->merged.data, log->merged.size),
        .histogram_size = log->merged.size,
    };
    return !log->merged.failed && row.histogram && hst_array_push(&rows->ops, row)
               ? 0
               : hst_fail_memory(log->import->err);
}

static int add_rows(struct log *log, struct interval *first, struct interval *end)
{
    struct hst_histogram *histogram = &log->decoder.histogram;
    qsort(first, (size_t)(end - first), sizeof(*first), compare_series);
    int rc = 0;
    for (const struct interval *at = first; rc == 0 && at < end;) {
        uint32_t series = at->series;
        int64_t total_ns = 0;
        hst_histogram_clear(histogram);
        for (; at < end && at->series == series; at++) {
            total_ns = hst_add(total_ns, at->total_ns);
            if (at->size &&
                hst_histogram_merge_blob(histogram, log->blobs.data + at->offset, at->size) < 0)
                return hst_fail_memory(log->import->err);
        }
        rc = histogram->count ? add_row(log, series, total_ns) : 0;
    }
    return rc;
}

/* Intervals that start up to this time join the period that `first` opens. */
static int64_t last_start_of(const struct log *log, const struct interval *first)
{
    int64_t period_ns = log->import->period_ns;
    if (hst_option_value(log->import->task, "period"))
        return hst_add(hst_floor_to(first->start_ns, period_ns), period_ns - 1);
    return first->start_ns + hst_subtract(first->end_ns, first->start_ns) / 2;
}

static int64_t mean_length_ns(const struct interval *all, size_t count)
{
    hst_int128 sum_ns = 0;
    for (size_t i = 0; i < count; i++)
        sum_ns += hst_subtract(all[i].end_ns, all[i].start_ns);
    return hst_saturate(sum_ns / count);
}

static int close_periods(struct log *log)
{
    hst_array_sort(&log->intervals, compare_starts);
    struct interval *all = log->intervals.items;
    size_t count = log->intervals.count;
    if (count && !hst_option_value(log->import->task, "period"))
        log->import->period_ns = HST_MAX(mean_length_ns(all, count), 1);
    int rc = 0;
    for (size_t first = 0, end = 0; rc == 0 && first < count; first = end) {
        int64_t start_ns = all[first].start_ns;
        int64_t end_ns = start_ns;
        for (int64_t last_ns = last_start_of(log, all + first);
             end < count && all[end].start_ns <= last_ns; end++)
            end_ns = HST_MAX(end_ns, all[end].end_ns);
        if ((rc = add_rows(log, all + first, all + end)) == 0)
            rc = hst_import_close_period(log->import, start_ns,
                                         end < count ? HST_MIN(end_ns, all[end].start_ns) : end_ns);
    }
    return rc;
}

static int parse_unit(struct hst_import *import, int64_t *ns)
{
    const char *unit = hst_option_value(import->task, "unit") ?: "ns";
    char text[64];
    snprintf(text, sizeof(text), "%s%.60s", isdigit((unsigned char)*unit) ? "" : "1", unit);
    if (hst_parse_duration(text, ns, import->err) < 0 || *ns <= 0)
        return hst_fail(import->err, HST_EINVAL,
                        "--unit: '%.60s' is not ns, us, ms, s or a duration", unit);
    return 0;
}

static int read_log(struct hst_import *import)
{
    struct log log = {.import = import};
    int rc = parse_unit(import, &log.decoder.unit_ns);
    for (char *line; rc == 0 && (rc = hst_import_line(import, &line)) > 0;)
        for (rc = 0; rc == 0 && line;)
            rc = read_line(&log, strsep(&line, "\r"));
    if (rc == 0)
        rc = close_periods(&log);
    hst_hlog_decoder_free(&log.decoder);
    hst_array_free(&log.intervals);
    hst_buffer_free(&log.blobs);
    hst_buffer_free(&log.merged);
    return rc;
}

/* By its header, or by the first line after the comments. */
static bool recognises(const struct hst_import *import)
{
    const char *line = import->head + strspn(import->head, " \t\r\n");
    for (; *line == '#' || hst_starts_with(line, "\"#"); line += strspn(line, " \t\r\n")) {
        if (hst_starts_with(line, "#[Histogram log format") ||
            hst_starts_with(line, "#[StartTime:"))
            return true;
        line += strcspn(line, "\n");
    }
    const char *text = line + (*line == '"');
    if (hst_starts_with(text, "StartTimestamp"))
        return true;
    if (!isdigit((unsigned char)*text) && !hst_starts_with(text, "Tag="))
        return false;
    const char *last = memrchr(line, ',', strcspn(line, "\n"));
    return last && hst_hlog_is_histogram(last + 1 + strspn(last + 1, " \""));
}

const struct hst_importer hst_importer_hlog = {
    .name = "hlog",
    .description = "HdrHistogram interval logs",
    .recognises = recognises,
    .read = read_log,
};
