#include "store/fleet/plan.h"

#include <inttypes.h>

/* clang-format off */
static const struct hst_sql_piece pieces[] = {
    /* Old servers have no window functions, and their lambdas cannot name a column. */
    {"but_last", "arrayPopBack($)"},
    {"before_each", "arrayConcat(arraySlice($, 1, 1), {but_last:$})"},
    {"running_max",
     "arrayMap((x, lag) -> x + lag, $,"
     " arrayCumSumNonNegative(arrayMap((x, y) -> y - x, $, {before_each:$})))"},

    {"fits_slice", "0"}, {"too_coarse", "1"}, {"encloses", "2"}, {"is_cut", "3"}, {"is_over", "4"},
    {"fits",
     "(NOT is_inexact AND (period = last_period OR ({takes_rollups} AND latest_start_ns < {until}"
     " AND {slot:start_ns} = {slot:latest_start_ns})))"},
    {"role_of_slice",
     "multiIf(start_ns >= {since}, if({fits}, {fits_slice}, {too_coarse}),"
     " end_ns <= {since} OR latest_start_ns < {since}, {is_over},"
     " {until} > {since} AND {until} - 1 <= last_moment_ns, {encloses}, {is_cut})"},
    {"slice",
     "(period, last_period, tier, frame, start_ns, end_ns, duration_ns, elapsed_ns, generation,"
     " {slot:greatest(start_ns, {since})}, {role_of_slice})"},
    {"period", "$.1"}, {"last_period", "$.2"}, {"tier", "$.3"}, {"frame", "$.4"}, {"start", "$.5"},
    {"end", "$.6"}, {"duration", "$.7"}, {"elapsed", "$.8"}, {"generation", "$.9"},
    {"slot_of", "$.10"}, {"role", "$.11"},

    {"is_loose",
     "(tier, frame, run) IN (SELECT toUInt8(loose_tier), loose_frame, run FROM {here:run_rows} FINAL"
     " ARRAY JOIN loose_tiers AS loose_tier, loose_frames AS loose_frame)"},
    {"is_wanted_run", "run IN (SELECT run FROM {here:series_rows} WHERE {wanted})"},
    /* An old server analyses a subquery again for each level above it, so there are few levels. */
    {"candidates",
     "SELECT run, arraySort(s -> ({period:s}, -{last_period:s}, -{tier:s}), groupArray({slice}))"
     " AS found FROM {here:slices}"
     " WHERE {in_reach} AND ({at_edge} OR {is_loose}) AND {is_wanted_run} AND start_ns < {until}"
     " AND if(start_ns >= {since}, is_leaf OR {fits}, is_leaf AND last_moment_ns >= {since})"
     " GROUP BY run"},
    {"taken",
     "arrayFilter((s, reached) -> {period:s} > reached, found,"
     " arrayPushFront({but_last:{running_max:{last_period:found}}}, toInt64(0)))"},
    {"is_bare",
     "arrayResize(emptyArrayUInt8(), length({taken}),"
     " NOT arrayExists(s -> {role:s} < {encloses}, {taken}))"},
    {"chosen", "arrayFilter((s, bare) -> {role:s} < {encloses} + bare, {taken}, {is_bare})"},
    {"choice",
     "SELECT run, {chosen} AS chosen, arrayFilter((s, bare) -> {role:s} >= {encloses} + bare"
     " AND {role:s} < {is_over}, {taken}, {is_bare}) AS cut FROM ({candidates})"},
    {"is_chosen",
     "{in_reach} AND (tier, frame, run, period, last_period) IN"
     " (SELECT {tier:s}, {frame:s}, run, {period:s}, {last_period:s} FROM ({candidates})"
     " ARRAY JOIN {chosen} AS s)"},

    /* The wall clock places only the first slice, and each that comes after missing periods. */
    {"passed", "arrayCumSum({duration:chosen})"},
    {"follows",
     "arrayMap((p, b) -> p = b + 1, {period:chosen}, {before_each:{last_period:chosen}})"},
    {"anchors",
     "arrayMap((s, f, p, origin) -> if(f, origin, {start:s} + {duration:s} - p), chosen, {follows},"
     " {passed}, arrayResize(emptyArrayInt64(), length(chosen), arraySum(arraySlice({start:chosen}, 1, 1))))"},
    {"ends", "arrayMap((a, p) -> a + p, {running_max:{anchors}}, {passed})"},
    {"opens",
     "arrayMap((f, slot, b) -> NOT (f AND {takes_rollups} AND slot = b), {follows},"
     " {slot_of:chosen}, {before_each:{slot_of:chosen}})"},
    {"closes", "arrayPushBack(arrayPopFront({opens}), 1)"},
    {"stretches",
     "SELECT run, {period:head} AS period, {last_period:tail} AS last_period,"
     " {slot_of:head} AS bucket, {start:head} AS start_ns, {generation:head} AS generation,"
     " {elapsed:head} AS elapsed_ns, head_end - {duration:head} AS opens_ns, closes_ns,"
     " {end:tail} AS end_ns, {start:tail} + {duration:tail} - closes_ns AS drift_ns"
     " FROM (SELECT run, {chosen} AS chosen FROM ({candidates}) WHERE notEmpty(chosen))"
     " ARRAY JOIN arrayFilter((s, o) -> o, chosen, {opens}) AS head,"
     " arrayFilter((s, c) -> c, chosen, {closes}) AS tail,"
     " arrayFilter((e, o) -> o, {ends}, {opens}) AS head_end,"
     " arrayFilter((e, c) -> c, {ends}, {closes}) AS closes_ns"},
};
/* clang-format on */

/* In terms of the tables' key, so that the server's index finds them. */
static void add_edges(struct hst_buffer *out, const struct hst_question *question,
                      enum hst_tier tier)
{
    const struct hst_filter *filter = question->filter;
    hst_buffer_printf(out, "%s(tier = %d", tier ? " OR " : "(", tier);
    if (!question->by_period && tier < HST_TIERS - 1) {
        hst_buffer_add_text(out, " AND (frame < {since} OR frame > ");
        hst_sql_add_integer(out, hst_subtract(filter->until_ns, hst_frame_length(tier)));
        hst_buffer_printf(out, " OR {cuts_frames%d:frame})", tier);
    }
    hst_buffer_add_text(out, tier < HST_TIERS - 1 ? ")" : "))");
}

void hst_define_plan(struct hst_question *question)
{
    struct hst_sql *sql = &question->sql;
    for (size_t i = 0; i < HST_LENGTH(pieces); i++)
        hst_sql_define(sql, pieces[i].name, pieces[i].text);
    hst_sql_define(sql, "takes_rollups", question->by_period ? "0" : "1");

    struct hst_buffer text = {0};
    for (enum hst_tier tier = HST_TIER_FINE; tier < HST_TIERS; tier++)
        add_edges(&text, question, tier);
    hst_sql_define_from(sql, "at_edge", &text);
    hst_sql_define_integer(sql, "first_day", hst_floor_to(question->filter->since_ns, HST_DAY));
    hst_sql_define(sql, "in_reach", "frame >= {first_day} AND frame < {until}");
}
