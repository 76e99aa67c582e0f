#include "query/output/chart_axes.h"

#include "store/base/buckets.h"
#include "store/base/calendar.h"

#include <float.h>
#include <math.h>
#include <time.h>

struct unit {
    double size;
    const char *name;
};

/* The largest unit of the style that is not above the value. */
static struct unit unit_for(double value, enum hst_style style)
{
    static const struct unit durations[] = {
        {1, " ns"}, {1e3, " us"}, {1e6, " ms"}, {1e9, " s"}, {0, NULL}};
    static const struct unit sizes[] = {{1, " B"},        {0x1p10, " KiB"}, {0x1p20, " MiB"},
                                        {0x1p30, " GiB"}, {0x1p40, " TiB"}, {0, NULL}};
    static const struct unit amounts[] = {{1, ""},    {1e3, "k"},  {1e6, "M"},
                                          {1e9, "G"}, {1e12, "T"}, {0, NULL}};
    if (style == HST_RATIO)
        return (struct unit){0.01, "%"};
    const struct unit *unit = style == HST_DURATION ? durations
                              : style == HST_BYTES  ? sizes
                                                    : amounts;
    while (unit[1].name && unit[1].size <= fabs(value))
        unit++;
    return *unit;
}

struct hst_chart_scale hst_chart_scale(double low, double high, int steps, enum hst_style style)
{
    static const double round_steps[] = {1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8};
    bool is_level = low > 0 && high - low < high / 10 && high - low > high / 1e6 && steps > 1;
    low = is_level ? low - (high - low) / 8 : fmin(low, 0);
    high = high > low ? high : low < 0 ? 0 : unit_for(0, style).size * steps;
    double unit = unit_for(fmax(high, -low), style).size;
    for (int tens = 0; tens < 3; tens++) {
        double power = unit * pow(10, tens + floor(log10((high - low) / steps / unit)));
        for (size_t i = 0; i < HST_LENGTH(round_steps); i++) {
            double step = round_steps[i] * power;
            double grain = is_level || steps == 1 ? power : step;
            double bottom = floor(low / grain) * grain;
            if (bottom + step * steps >= high - step * 1e-9 && isfinite(bottom + step * steps))
                return (struct hst_chart_scale){bottom, bottom + step * steps, step};
        }
    }
    return (struct hst_chart_scale){fmax(low, -DBL_MAX), fmin(high, DBL_MAX), DBL_MAX};
}

struct hst_short_text hst_chart_label(const struct hst_chart_scale *scale, double share,
                                      enum hst_style style)
{
    struct unit unit = unit_for(fmax(scale->high, -scale->low), style);
    double value = scale->low * (1 - share) + scale->high * share;
    struct hst_short_text out = {"0"};
    if (fabs(value) > scale->step * 1e-9)
        snprintf(out.text, sizeof(out.text), "%.9g%s", value / unit.size, unit.name);
    return out;
}

static struct hst_short_text spell_time(int64_t ns, const char *format, bool with_milliseconds)
{
    time_t seconds = hst_floor_to(ns, HST_SECOND) / HST_SECOND;
    struct tm date = {0};
    localtime_r(&seconds, &date);
    struct hst_short_text out;
    size_t used = strftime(out.text, sizeof(out.text), format, &date);
    if (with_milliseconds)
        snprintf(out.text + used, sizeof(out.text) - used, ".%03d",
                 (int)((ns - hst_floor_to(ns, HST_SECOND)) / HST_MS));
    return out;
}

static const char *clock_format(int64_t length_ns)
{
    return length_ns % HST_MINUTE ? "%H:%M:%S" : "%H:%M";
}

static int64_t span_of(const struct hst_chart *chart)
{
    return hst_subtract(chart->starts_ns.items[chart->starts_ns.count - 1],
                        *chart->starts_ns.items);
}

static const char *date_format(const struct hst_chart *chart)
{
    return span_of(chart) > 300 * HST_DAY ? "%Y-%m-%d" : "%b %-d";
}

struct hst_short_text hst_chart_moment(const struct hst_chart *chart, size_t bucket)
{
    bool has_clock = chart->every_ns % HST_DAY != 0;
    bool has_date = !has_clock || span_of(chart) >= 23 * HST_HOUR;
    char format[32];
    snprintf(format, sizeof(format), "%s%s%s", has_date ? date_format(chart) : "",
             has_date && has_clock ? " " : "", has_clock ? clock_format(chart->every_ns) : "");
    return spell_time(chart->starts_ns.items[bucket], format, chart->every_ns % HST_SECOND != 0);
}

struct hst_short_text hst_chart_tick(const struct hst_chart *chart, int64_t ns, int64_t length_ns)
{
    if (length_ns % HST_SECOND == 0 && hst_time_bucket(ns, HST_DAY) == ns)
        return spell_time(ns, date_format(chart), false);
    return spell_time(ns, clock_format(length_ns), length_ns % HST_SECOND != 0);
}

/* A tick stands on each bar in which a round stretch of time starts. */
static void lay_ticks(const struct hst_chart *chart, struct hst_chart_columns *columns)
{
    const int64_t *starts_ns = chart->starts_ns.items;
    double per_character =
        (double)chart->every_ns * (double)columns->buckets_each / (double)columns->width;
    double characters = per_character < 1e8    ? 15
                        : per_character < 5e9  ? 11
                        : per_character < 3e14 ? 8
                                               : 12;
    int64_t length_ns = hst_round_length((int64_t)fmin(per_character * characters, 4e18));
    size_t used = 0;
    memset(columns->times, ' ', HST_CHART_WIDTH_MAX);
    for (size_t i = 0; i < chart->starts_ns.count; i++) {
        int64_t end_ns = hst_next_bucket(starts_ns[i], chart->every_ns);
        int64_t tick_ns = hst_time_bucket(end_ns - 1, length_ns);
        size_t place = i / columns->buckets_each * columns->width;
        bool is_last_chance = !used && i + 1 == chart->starts_ns.count;
        if ((tick_ns < starts_ns[i] && !is_last_chance) || (used && place <= used))
            continue;
        struct hst_short_text time = tick_ns < starts_ns[i]
                                         ? hst_chart_moment(chart, i)
                                         : hst_chart_tick(chart, tick_ns, length_ns);
        if (place + strlen(time.text) > columns->room)
            break;
        used = place + strlen(time.text);
        memcpy(columns->times + place, time.text, used - place);
        columns->has_tick[place] = true;
    }
    columns->times[used] = '\0';
}

void hst_chart_lay_out(const struct hst_chart *chart, size_t room, size_t bar_width_max,
                       struct hst_chart_columns *out)
{
    size_t buckets = chart->starts_ns.count;
    out->room = room;
    out->buckets_each = (buckets + room - 1) / room;
    out->count = (buckets + out->buckets_each - 1) / out->buckets_each;
    out->width = HST_MIN(room / out->count, bar_width_max);
    lay_ticks(chart, out);
}
