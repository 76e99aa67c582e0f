#include "query/statistics/outliers.h"

#include "query/statistics/noise.h"
#include "store/base/numbers.h"

#include <math.h>

/* Fewer at one time are held against the usual level, unless they are all that there are. */
enum { COMPANY_LEAST = 5 };

#define WORSE_SHARE_LEAST 0.7

struct lead {
    struct hst_reading reading;
    double amount; /* Over the median of its time. */
};

struct standing {
    const struct lead *leads;
    size_t count;
    double level, lead;
    double variance; /* Of its lead, from the variation between its readings. */
};

/* Of the standings within reach of a median: their count, and their distances from it. */
struct spread {
    double median, count, sum, squares;
};

struct field {
    struct lead *leads;
    size_t count;
    double *numbers; /* Room for `count`. */
    struct standing *standings;
    size_t members;
    struct spread spread; /* The last one taken. Nearly all members have the same median. */
};

static int compare_by_member(const void *left, const void *right)
{
    const struct hst_reading *a = left;
    const struct hst_reading *b = right;
    return HST_COMPARE(a->member, b->member) ?: HST_COMPARE(a->time_ns, b->time_ns);
}

static int compare_by_time(const void *left, const void *right)
{
    return HST_COMPARE(((const struct hst_reading *)left)->time_ns,
                       ((const struct hst_reading *)right)->time_ns);
}

static int compare_standings(const void *left, const void *right)
{
    return HST_COMPARE(((const struct standing *)left)->lead,
                       ((const struct standing *)right)->lead);
}

/* The leads from `first` on that compare equal. Their levels are left in `numbers`. */
static size_t gather(struct field *field, size_t first, int (*compare)(const void *, const void *))
{
    size_t count = 0;
    for (const struct lead *lead = field->leads + first;
         first + count < field->count && compare(lead, lead + count) == 0; count++)
        field->numbers[count] = lead[count].reading.level;
    return count;
}

/* The mean without the outer tenths, which one bad period cannot move, and its variance (Yuen). */
static double trimmed_mean(double *numbers, size_t count, double *variance)
{
    hst_sort_numbers(numbers, count);
    size_t cut = (count + 5) / 10;
    size_t kept = count - 2 * cut;
    double sum = 0;
    for (size_t i = cut; i < cut + kept; i++)
        sum += numbers[i];
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(numbers[HST_MIN(HST_MAX(i, cut), cut + kept - 1)] - sum / (double)kept, 2);
    *variance = squares / (double)(kept * HST_MAX(kept - 1, 1));
    return sum / (double)kept;
}

static void take_leads(struct field *field)
{
    size_t members = 0;
    qsort(field->leads, field->count, sizeof(*field->leads), compare_by_member);
    for (size_t i = 0; i < field->count; i++) {
        field->numbers[i] = field->leads[i].reading.level;
        members += !i || field->leads[i].reading.member != field->leads[i - 1].reading.member;
    }
    double usual = hst_median(field->numbers, field->count);
    qsort(field->leads, field->count, sizeof(*field->leads), compare_by_time);
    for (size_t first = 0, count; first < field->count; first += count) {
        count = gather(field, first, compare_by_time);
        double median =
            count >= HST_MIN(members, COMPANY_LEAST) ? hst_median(field->numbers, count) : usual;
        for (size_t i = first; i < first + count; i++)
            field->leads[i].amount = field->leads[i].reading.level - median;
    }
    qsort(field->leads, field->count, sizeof(*field->leads), compare_by_member);
}

static int compare_members_alone(const void *left, const void *right)
{
    return HST_COMPARE(((const struct hst_reading *)left)->member,
                       ((const struct hst_reading *)right)->member);
}

/* Of each member, from the last `1 / part` of its readings. In the order of their leads. */
static void take_standings(struct field *field, size_t part)
{
    field->members = 0;
    field->spread.median = NAN;
    for (size_t first = 0, count; first < field->count; first += count) {
        count = gather(field, first, compare_members_alone);
        size_t skipped = count - count / part;
        struct standing standing = {.leads = field->leads + first + skipped, .count = count / part};
        if (standing.count < HST_READINGS_LEAST)
            continue;
        standing.level = trimmed_mean(field->numbers + skipped, standing.count, &standing.variance);
        for (size_t i = 0; i < standing.count; i++)
            field->numbers[i] = standing.leads[i].amount;
        standing.lead = trimmed_mean(field->numbers, standing.count, &standing.variance);
        field->standings[field->members++] = standing;
    }
    qsort(field->standings, field->members, sizeof(*field->standings), compare_standings);
}

static double median_of_others(const struct field *field, size_t own)
{
    size_t low = (field->members - 2) / 2;
    size_t high = (field->members - 1) / 2;
    return (field->standings[low + (low >= own)].lead +
            field->standings[high + (high >= own)].lead) /
           2;
}

/* What is usual in the field, and not moved by a few outliers. */
struct usual {
    struct hst_noise of_periods;
    double reach; /* A member that is further from the median is left out of the peers' spread. */
};

static struct usual usual_of(struct field *field, double assumed_spread)
{
    double median = field->standings[field->members / 2].lead / 2 +
                    field->standings[(field->members - 1) / 2].lead / 2;
    double freedom = 0;
    for (size_t i = 0; i < field->members; i++) {
        field->numbers[i] = field->standings[i].variance;
        freedom += (double)field->standings[i].count / 2;
    }
    /* The median of their time has taken up part of each member's variation. */
    double variance = hst_median(field->numbers, field->members) * (1 + 2 / (double)field->members);
    for (size_t i = 0; i < field->members; i++)
        field->numbers[i] = fabs(field->standings[i].lead - median);
    double spread = fmax(1.5 * hst_median(field->numbers, field->members),
                         sqrt(variance + assumed_spread * assumed_spread));
    return (struct usual){{variance, freedom}, 4 * spread};
}

static void add_distance(struct spread *spread, double lead, double reach, double weight)
{
    double distance = lead - spread->median;
    if (fabs(distance) <= reach) {
        spread->count += weight;
        spread->sum += weight * distance;
        spread->squares += weight * distance * distance;
    }
}

static struct hst_noise spread_of_others(struct field *field, size_t own, double reach)
{
    double median = median_of_others(field, own);
    if (field->spread.median != median) {
        field->spread = (struct spread){.median = median};
        for (size_t i = 0; i < field->members; i++)
            add_distance(&field->spread, field->standings[i].lead, reach, 1);
    }
    struct spread others = field->spread;
    add_distance(&others, field->standings[own].lead, reach, -1);
    double count = others.count;
    double squares = fmax(others.squares - others.sum * others.sum / count, 0);
    return count > 1 ? (struct hst_noise){squares / (count - 1), count - 1} : (struct hst_noise){0};
}

static bool is_listed(const hst_outlier_list *list, size_t first, size_t member)
{
    for (size_t i = first; i < list->count; i++)
        if (list->items[i].member == member)
            return true;
    return false;
}

static bool is_outlier(struct field *field, size_t own, struct usual usual,
                       struct hst_noise assumed, double risk, struct hst_outlier *out)
{
    const struct standing *standing = &field->standings[own];
    double peers = median_of_others(field, own);
    double lead = standing->lead - peers;
    *out = (struct hst_outlier){.member = standing->leads->reading.member,
                                .level = standing->level,
                                .peers_level = standing->level - lead,
                                .readings = standing->count,
                                .since_ns = standing->leads->reading.time_ns};
    for (size_t i = 0; i < standing->count; i++)
        out->worse += standing->leads[i].amount > peers;
    if ((double)out->worse < WORSE_SHARE_LEAST * (double)standing->count ||
        lead <= sqrt(usual.of_periods.variance))
        return false;
    struct hst_noise noise =
        hst_noise_blend(usual.of_periods, assumed, spread_of_others(field, own, usual.reach));
    noise.variance *= 1 + 1.5 / (double)(field->members - 1); /* The peers' median is noisy too. */
    noise.variance += fmax(standing->variance - 2 * usual.of_periods.variance, 0); /* Erratic. */
    return lead > hst_noise_margin(noise, risk);
}

/* A member that has only lately fallen behind shows in the last half, or the last quarter. */
static bool search_field(struct field *field, struct hst_outlier_search *search,
                         hst_outlier_list *out)
{
    static const double risk_shares[] = {0.8, 0.1, 0.1};
    struct hst_noise assumed = {pow(search->assumed_spread, 2), HST_ASSUMED_FREEDOM};
    size_t first = out->count;
    take_leads(field);
    for (size_t look = 0; look < HST_LENGTH(risk_shares); look++) {
        take_standings(field, (size_t)1 << look);
        if (field->members < 2)
            break;
        for (size_t i = 0; i < field->members; i++)
            search->has_judged = search->is_judged[field->standings[i].leads->reading.member] =
                true;
        struct usual usual = usual_of(field, search->assumed_spread);
        double risk = search->risk * risk_shares[look] / (double)field->members;
        struct hst_outlier outlier;
        for (size_t i = field->members / 2; i < field->members; i++)
            if (is_outlier(field, i, usual, assumed, risk, &outlier) &&
                !is_listed(out, first, outlier.member) && !hst_array_push(out, outlier))
                return false;
    }
    return true;
}

bool hst_find_outliers(const struct hst_reading *readings, size_t count,
                       struct hst_outlier_search *search, hst_outlier_list *out)
{
    struct field field = {
        .leads = calloc(count + 1, sizeof(*field.leads)),
        .count = count,
        .numbers = calloc(count + 1, sizeof(*field.numbers)),
        .standings = calloc(count / HST_READINGS_LEAST + 1, sizeof(*field.standings)),
    };
    bool kept = field.leads && field.numbers && field.standings;
    for (size_t i = 0; kept && i < count; i++)
        field.leads[i].reading = readings[i];
    kept = kept && search_field(&field, search, out);
    free(field.leads);
    free(field.numbers);
    free(field.standings);
    return kept;
}
