/*
 * The output of `perf stat -I -x`.
 *
 * (1) perf prints counts that it has scaled up. The store keeps raw ones, so they are scaled down
 *     again, with an enabled time that gives perf's figure back.
 * (2) A summary repeats the intervals, and is left out.
 * (3) An event that one interval has twice was asked for twice. The second is another series.
 */
#include "query/formats/import/import.h"
#include "query/formats/import/perf_stat/line.h"
#include "store/base/map.h"
#include "store/base/text.h"

#include <time.h>

#define STARTED "# started on "

enum { FULL_SHARE = 10000, LINES_TO_RECOGNISE = 200, REPEATS_MAX = 256 };

struct tally {
    struct hst_series series;
    int64_t interval; /* The last that had it. */
    bool has_row;
    hst_int128 estimate, enabled_ns, running_ns;
};

struct reading {
    struct hst_import *import;
    char separator[8];
    struct hst_map tallies;
    HST_ARRAY(struct tally *) by_number, with_rows;
    struct hst_buffer key;

    int64_t merged_ns; /* The length of the periods that were asked for, or 0. */
    int64_t base_ns;   /* When perf last started. */
    int64_t time_ns;   /* The end of the interval, since then. */
    int64_t interval;  /* From 1. */
    bool has_period, has_start, has_untimed, has_other;
    int64_t start_ns, end_ns; /* Of the period being filled. */
};

static bool recognises(const struct hst_import *import)
{
    const char *at = import->head;
    for (int i = 0; i < LINES_TO_RECOGNISE && *at; i++) {
        char text[HST_LINE_BYTES_MAX];
        char separator[8] = "";
        struct hst_interval_line line;
        snprintf(text, sizeof(text), "%.*s", (int)HST_MIN(strcspn(at, "\r\n"), sizeof(text)), at);
        if (hst_interval_line_parse(text, separator, &line) != HST_LINE_OTHER ||
            (i == 0 && hst_starts_with(text, STARTED)))
            return true;
        at += strcspn(at, "\n");
        at += *at != '\0';
    }
    return false;
}

static struct hst_pmu_row row_of(const struct tally *tally)
{
    struct hst_pmu_row row = {.series = tally->series.number,
                              .value = hst_saturate(tally->estimate),
                              .enabled_ns = hst_saturate(tally->enabled_ns),
                              .running_ns = hst_saturate(tally->running_ns)};
    if (!row.value || !row.running_ns || row.running_ns >= row.enabled_ns)
        return row;
    hst_int128 estimate = row.value;
    row.value =
        (int64_t)HST_MAX((estimate * row.running_ns + row.enabled_ns / 2) / row.enabled_ns, 1);
    row.enabled_ns = hst_saturate((estimate * row.running_ns + row.value / 2) / row.value);
    return row;
}

static int close_period(struct reading *reading)
{
    if (!reading->has_period)
        return 0;
    struct hst_snapshot *rows = hst_import_rows(reading->import);
    hst_array_each (each, &reading->with_rows) {
        struct tally *tally = *each;
        if (!hst_array_push(&rows->pmu_counts, row_of(tally)))
            return hst_fail_memory(reading->import->err);
        *tally = (struct tally){.series = tally->series, .interval = tally->interval};
    }
    reading->with_rows.count = 0;
    reading->has_period = false;
    return hst_import_close_period(reading->import, reading->start_ns, reading->end_ns);
}

/* The date is the local time of the machine that wrote it, to the second. */
static void start_session(struct reading *reading, const char *date)
{
    struct tm when = {.tm_isdst = -1};
    bool has_date = date && strptime(date, "%a %b %d %H:%M:%S %Y", &when) && when.tm_year < 300;
    int64_t start_ns = has_date ? HST_MAX(mktime(&when), 0) * HST_SECOND : 0;
    if (!has_date && !reading->has_start) {
        start_ns = reading->import->modified_ns;
        hst_import_warn(reading->import,
                        "it has no `# started on` line, so it starts at the file's "
                        "time; perf writes that line with -o");
    }
    reading->base_ns = reading->interval ? HST_MAX(start_ns, reading->end_ns) : start_ns;
    reading->time_ns = 0;
    reading->has_start = true;
}

static int start_interval(struct reading *reading, int64_t time_ns)
{
    if (!reading->has_start || time_ns < reading->time_ns)
        start_session(reading, NULL);
    int64_t start_ns = hst_add(reading->base_ns, reading->time_ns);
    int64_t merged_ns = reading->merged_ns;
    bool goes_on = merged_ns && start_ns == reading->end_ns &&
                   hst_floor_to(start_ns, merged_ns) == hst_floor_to(reading->start_ns, merged_ns);
    int rc = goes_on ? 0 : close_period(reading);
    reading->start_ns = reading->has_period ? reading->start_ns : start_ns;
    reading->end_ns = hst_add(reading->base_ns, time_ns);
    reading->has_period = true;
    reading->time_ns = time_ns;
    reading->interval++;
    return rc;
}

static bool is_in_milliseconds(const struct hst_interval_line *line)
{
    return line->unit.length ? line->unit.length == 4 && strncasecmp(line->unit.at, "msec", 4) == 0
                             : line->decimals && (hst_starts_with(line->event.at, "task-clock") ||
                                                  hst_starts_with(line->event.at, "cpu-clock"));
}

static int set_label(struct hst_labels *labels, const char *key, const char *at, size_t length,
                     struct hst_error *err)
{
    char raw[HST_LINE_BYTES_MAX];
    char value[HST_LINE_BYTES_MAX];
    snprintf(raw, sizeof(raw), "%.*s", (int)length, at);
    hst_utf8_copy(value, sizeof(value), raw);
    return length ? hst_labels_set(labels, key, value, err) : 0;
}

/* A core or a cache keeps its whole name, since its number repeats in each socket. */
static int add_scope(const struct hst_interval_line *line, struct hst_labels *labels,
                     struct hst_error *err)
{
    const char *at = line->scope_name.at;
    size_t length = (size_t)line->scope_name.length;
    const char *dash = memrchr(at, '-', length);
    if (line->scope == HST_SCOPE_ALL)
        return 0;
    if (line->scope == HST_SCOPE_CPU)
        return set_label(labels, "cpu", at + 3, length - 3, err);
    if (line->scope == HST_SCOPE_THREAD)
        return set_label(labels, "thread_name", at, (size_t)(dash - at), err)
                   ?: set_label(labels, "thread", dash + 1, length - (size_t)(dash + 1 - at), err);
    const char *first_dash = memchr(at, '-', length);
    int rc = set_label(labels, *at == 'N' ? "numa" : "socket", at + 1,
                       (first_dash ? (size_t)(first_dash - at) : length) - 1, err);
    if (rc < 0 || !dash)
        return rc;
    return set_label(labels,
                     hst_starts_with(dash, "-CLS") ? "cluster"
                     : dash[1] == 'C'              ? "core"
                     : dash[1] == 'D'              ? "die"
                                                   : "cache",
                     at, length, err);
}

static const char *clean_text(struct hst_arena *arena, struct hst_line_text text, int repeats)
{
    char *raw = repeats ? hst_arena_printf(arena, "%.*s#%d", text.length, text.at, repeats + 1)
                        : hst_arena_copy(arena, text.at, (size_t)text.length);
    char *clean = raw ? hst_arena_alloc(arena, strlen(raw) + 1) : NULL;
    if (clean)
        hst_utf8_copy(clean, strlen(raw) + 1, raw);
    return clean;
}

static int describe(struct reading *reading, const struct hst_interval_line *line, int repeats,
                    struct hst_series *series)
{
    struct hst_import *import = reading->import;
    struct hst_labels labels = {0};
    char scale[16];
    snprintf(scale, sizeof(scale), "1e-%d", line->decimals);
    int rc = add_scope(line, &labels, import->err);
    if (rc == 0)
        rc =
            set_label(&labels, "cgroup", line->cgroup.at, (size_t)line->cgroup.length, import->err);
    if (rc == 0 && line->decimals && !is_in_milliseconds(line))
        rc = hst_labels_set(&labels, HST_SCALE_LABEL, scale, import->err);
    struct hst_buffer json = {0};
    hst_labels_add_json(&json, &labels);
    bool is_supported = line->state != HST_LINE_NOT_SUPPORTED;
    *series = (struct hst_series){
        .type = HST_PMU_COUNT,
        .name = clean_text(&import->arena, line->event, repeats),
        .labels = hst_arena_text(&import->arena, hst_buffer_text(&json)),
        .unit = is_in_milliseconds(line) ? "ns"
                : line->unit.length      ? clean_text(&import->arena, line->unit, 0)
                                         : NULL,
        .status = is_supported ? "ok" : "unsupported",
        .detail = is_supported ? NULL
                               : "perf could not open it; count it on a machine that has the event",
    };
    if (rc == 0 && (json.failed || import->arena.failed))
        rc = hst_fail_memory(import->err);
    hst_buffer_free(&json);
    return rc < 0 ? rc : hst_import_series(import, series, &series->number);
}

/* Two spellings may come to one series, and must then share a row. */
static int add_tally(struct reading *reading, const struct hst_interval_line *line, int repeats,
                     struct tally **out)
{
    struct hst_import *import = reading->import;
    struct tally *tally = hst_arena_alloc(&import->arena, sizeof(*tally));
    void *key = hst_arena_copy(&import->arena, reading->key.data, reading->key.size);
    int rc = tally && key ? describe(reading, line, repeats, &tally->series)
                          : hst_fail_memory(import->err);
    if (rc < 0)
        return rc;
    while (reading->by_number.count <= tally->series.number)
        if (!hst_array_push(&reading->by_number, tally))
            return hst_fail_memory(import->err);
    *out = reading->by_number.items[tally->series.number];
    return hst_map_put(&reading->tallies, key, reading->key.size, *out)
               ? 0
               : hst_fail_memory(import->err);
}

static int find_tally(struct reading *reading, const struct hst_interval_line *line,
                      struct tally **out)
{
    struct hst_import *import = reading->import;
    struct hst_buffer *key = &reading->key;
    for (int repeats = 0; repeats < REPEATS_MAX; repeats++) {
        const char form[] = {(char)repeats, (char)line->decimals};
        const struct hst_line_text texts[] = {line->scope_name, line->event, line->cgroup};
        hst_buffer_clear(key);
        hst_buffer_add(key, form, sizeof(form));
        for (size_t i = 0; i < HST_LENGTH(texts); i++) {
            hst_buffer_add(key, texts[i].at, (size_t)texts[i].length);
            hst_buffer_add_char(key, '\0');
        }
        if (key->failed)
            return hst_fail_memory(import->err);
        *out = hst_map_get(&reading->tallies, key->data, key->size);
        int rc = *out ? 0 : add_tally(reading, line, repeats, out);
        if (rc < 0 || (*out)->interval != reading->interval)
            return rc;
    }
    return hst_fail(import->err, HST_EFORMAT, "one interval has an event more than %d times",
                    REPEATS_MAX);
}

static hst_int128 value_of(const struct hst_interval_line *line)
{
    hst_int128 value = line->digits * (is_in_milliseconds(line) ? HST_MS : 1);
    for (int i = 0; is_in_milliseconds(line) && i < line->decimals; i++)
        value /= 10;
    return hst_saturate(value);
}

static int take_count(struct reading *reading, const struct hst_interval_line *line)
{
    struct hst_import *import = reading->import;
    struct tally *tally;
    bool is_new = !reading->has_period || !reading->has_start || line->time_ns != reading->time_ns;
    int rc = is_new ? start_interval(reading, line->time_ns) : 0;
    if (rc < 0 || (rc = find_tally(reading, line, &tally)) < 0)
        return rc;
    tally->interval = reading->interval;
    if (line->state != HST_LINE_COUNTED)
        return 0;
    if (tally->series.detail) {
        tally->series.status = "ok";
        tally->series.detail = NULL;
        rc = hst_snapshot_declare(hst_import_rows(import), &tally->series);
    }
    if (rc < 0 || (!tally->has_row && !hst_array_push(&reading->with_rows, tally)))
        return hst_fail_memory(import->err);
    tally->has_row = true;
    tally->estimate += value_of(line);
    tally->running_ns += line->running_ns;
    tally->enabled_ns +=
        (hst_int128)line->running_ns * FULL_SHARE / HST_MAX(line->running_share, 1);
    return 0;
}

/* perf quotes nothing, but a program that wrote its file again may have quoted every field. */
static void drop_quotes(char *text)
{
    char *out = text;
    for (; *text; text++)
        if (*text != '"')
            *out++ = *text;
    *out = '\0';
}

static int take_line(struct reading *reading, char *text)
{
    struct hst_interval_line line;
    if (*text == '"')
        drop_quotes(text);
    if (hst_starts_with(text, STARTED))
        start_session(reading, text + strlen(STARTED));
    if (*text == '#' || !text[strspn(text, " \t")])
        return 0;
    enum hst_line_sort sort = hst_interval_line_parse(text, reading->separator, &line);
    reading->has_untimed |= sort == HST_LINE_UNTIMED;
    if (sort == HST_LINE_COUNT)
        return take_count(reading, &line);
    if (sort == HST_LINE_OTHER && hst_import_line_is_unended(reading->import))
        hst_import_cut_short(reading->import);
    if (sort == HST_LINE_OTHER)
        hst_import_skip(reading->import, "other_lines", "lines that are not perf's counts", 1);
    reading->has_other |= sort != HST_LINE_COUNT;
    return 0;
}

static int read_file(struct hst_import *import)
{
    struct reading reading = {.import = import,
                              .merged_ns =
                                  hst_option_value(import->task, "period") ? import->period_ns : 0};
    int rc = 0;
    for (char *text; rc == 0 && (rc = hst_import_line(import, &text)) > 0;) {
        /* Fields after the percentage are ignored, so a lone CR would hide the lines after it. */
        for (rc = 0; rc == 0 && text;)
            rc = take_line(&reading, strsep(&text, "\r"));
    }
    if (rc == 0)
        rc = close_period(&reading);
    if (rc == 0 && !reading.interval && reading.has_other)
        rc = hst_fail(import->err, HST_EFORMAT, "%s; record with `perf stat -I 1000 -x,`%s",
                      reading.has_untimed ? "its counts have no times"
                                          : "it has no counts in fields",
                      reading.has_untimed ? ""
                                          : ", without --metric-only or -j, and import the file as "
                                            "perf wrote it, not as a spreadsheet saved it");
    hst_map_free(&reading.tallies);
    hst_array_free(&reading.by_number);
    hst_array_free(&reading.with_rows);
    hst_buffer_free(&reading.key);
    return rc;
}

const struct hst_importer hst_importer_perf_stat = {
    .name = "perf-stat",
    .description = "the output of `perf stat -I -x`",
    .recognises = recognises,
    .read = read_file,
};
