/* A report of two windows, side by side. A name that one of them lacks has missing values there. */
#include "query/review/review.h"

#include "query/statistics/stat.h"
#include "store/base/map.h"

#include <math.h>

struct pair {
    const struct hst_value *rows[HST_SIDES];
    const char *verdicts[HST_COMPARED_MAX]; /* By the place in `compared`. */
};

struct join {
    const struct hst_compared_column *compared;
    const struct hst_result *model; /* Has the columns of both sides. */
    HST_ARRAY(struct pair *) pairs;
    struct hst_map by_name;
    struct hst_arena arena;
};

static const struct hst_compared_column *find_compared(const struct join *join, const char *name)
{
    for (const struct hst_compared_column *each = join->compared; each->name; each++)
        if (strcmp(each->name, name) == 0)
            return each;
    return NULL;
}

static void add_column(struct hst_result *out, const char *first, const char *second,
                       enum hst_style style, bool is_shown)
{
    char name[64];
    snprintf(name, sizeof(name), "%s_%s", first, second);
    hst_result_add_column(
        out, &(struct hst_column){name, style, .is_optional = true,
                                  .audience = is_shown ? HST_FOR_ALL : HST_FOR_PROGRAMS});
}

static void declare(const struct join *join, struct hst_result *out)
{
    hst_array_each (column, &join->model->columns) {
        const struct hst_compared_column *compared = find_compared(join, column->name);
        hst_result_add_column(out, column);
        if (compared)
            add_column(out, "previous", column->name, column->style, compared->shows_previous);
        if (compared && compared->stem)
            add_column(out, compared->stem, "change_ratio", HST_CHANGE, true);
        if (compared && compared->stat)
            add_column(out, compared->stem, "verdict", HST_PLAIN, false);
    }
}

static bool add_side(struct join *join, const struct hst_result *result, enum hst_side_name side)
{
    for (size_t row = 0; row < hst_result_rows(result); row++) {
        const char *name = hst_value_in(result, row, "name").text;
        struct pair *pair = hst_map_get(&join->by_name, name, strlen(name));
        if (!pair && (!(pair = hst_arena_alloc(&join->arena, sizeof(*pair))) ||
                      !hst_map_put(&join->by_name, name, strlen(name), pair) ||
                      !hst_array_push(&join->pairs, pair)))
            return false;
        pair->rows[side] = hst_result_row(result, row);
    }
    return true;
}

static void add_verdicts(struct join *join, const struct hst_result *changes)
{
    for (size_t row = 0; row < hst_result_rows(changes); row++) {
        const char *name = hst_value_in(changes, row, "name").text;
        struct pair *pair = hst_map_get(&join->by_name, name, strlen(name));
        for (size_t i = 0; pair && join->compared[i].name; i++)
            if (join->compared[i].stat &&
                hst_value_is(changes, row, "stat", join->compared[i].stat))
                pair->verdicts[i] = hst_value_in(changes, row, "verdict").text;
    }
}

/* As in `diff`, a rise from 0 has no ratio. */
static struct hst_value change_of(struct hst_value previous, struct hst_value value)
{
    double base = hst_number_of(previous);
    double new = hst_number_of(value);
    return hst_finite(base > 0 ? (new - base) / base : base == new ? 0 : NAN);
}

static void put_pair(const struct join *join, const struct pair *pair, struct hst_result *out)
{
    const struct hst_value *base = pair->rows[HST_BASE];
    const struct hst_value *new = pair->rows[HST_NEW];
    for (size_t i = 0; i < join->model->columns.count; i++) {
        const char *column = join->model->columns.items[i].name;
        const struct hst_compared_column *compared = find_compared(join, column);
        struct hst_value previous = base ? base[i] : HST_MISSING;
        struct hst_value value = new ? new[i] : HST_MISSING;
        hst_put(out, !new &&strcmp(column, "name") == 0 ? previous : value);
        if (compared)
            hst_put(out, previous);
        if (compared && compared->stem)
            hst_put(out, change_of(previous, value));
        if (compared && compared->stat)
            hst_put(out, hst_text(pair->verdicts[compared - join->compared]));
    }
}

void hst_join_windows(const struct hst_review_table sides[HST_SIDES],
                      const struct hst_compared_column *compared, const struct hst_result *changes,
                      struct hst_result *out)
{
    struct join join = {compared, .model = &sides[HST_NEW].result};
    declare(&join, out);
    if (add_side(&join, &sides[HST_NEW].result, HST_NEW) &&
        add_side(&join, &sides[HST_BASE].result, HST_BASE)) {
        add_verdicts(&join, changes);
        hst_array_each (pair, &join.pairs)
            put_pair(&join, *pair, out);
    } else {
        (void)hst_fail_memory(&out->failure);
    }
    hst_array_free(&join.pairs);
    hst_map_free(&join.by_name);
    hst_arena_free(&join.arena);
}
