#include "query/analysis/collectives.h"
#include "query/analysis/grouped.h"
#include "query/reports/stragglers/fleet.h"
#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "store/base/text.h"

#include <math.h>

static const char *const finding_names[] = {"silent", "idle", "failing", "slow", "late"};

static const struct hst_column columns[] = {
    {"name", .help = "the op; missing for a member that is silent or idle"},
    {"ratio", HST_AMOUNT, .help = "its value over its peers'; if late, their wait over its own"},
    {"finding", .help = "silent, idle (no calls), failing, slow, or late for a collective"},
    {"role", .help = "in which it was compared", .is_optional = true},
    {"stat", .help = "that was compared", .is_optional = true},
    {"value", .help = "in its usual stretch of time", .is_optional = true},
    {"peers", .help = "theirs, at the same times", .is_optional = true},
    {"worse", HST_AMOUNT, .help = "the stretches in which it was worse", .is_optional = true},
    {"stretches", HST_AMOUNT, .help = "that were compared", .is_optional = true},
    {"since", HST_TIME, .help = "the start of those, or when it was last heard of"},
    {0},
};

static int compare_suspects(const void *left, const void *right)
{
    const struct hst_suspect *a = left;
    const struct hst_suspect *b = right;
    if (!a->contest || !b->contest)
        return HST_COMPARE(a->finding, b->finding) ?: HST_COMPARE(a->since_ns, b->since_ns)
                                                   ?: HST_COMPARE(a->member->index, b->member->index);
    return HST_COMPARE(b->ratio, a->ratio) ?: strcmp(a->contest->name, b->contest->name)
                                           ?: HST_COMPARE(a->member->index, b->member->index);
}

static void put_suspect(struct hst_task *task, const struct hst_suspect *suspect)
{
    const struct hst_contest *contest = suspect->contest;
    struct hst_result *result = &task->result;
    hst_put_group(task, suspect->member->keys, 0);
    hst_put(result, hst_text(contest ? contest->name : NULL),
            contest ? hst_finite(suspect->ratio) : HST_MISSING,
            hst_text(finding_names[suspect->finding]), hst_text(suspect->member->role),
            hst_text(contest ? contest->stat->name : NULL));
    const double values[] = {suspect->value, suspect->peers};
    for (size_t i = 0; i < HST_LENGTH(values); i++)
        hst_put(result, !contest ? HST_MISSING
                        : suspect->finding == HST_FAILING
                            ? hst_styled(hst_real(values[i]), HST_RATIO)
                            : hst_styled(hst_integer((hst_int128)round(values[i])), HST_DURATION));
    hst_put(result, contest ? hst_integer(suspect->worse) : HST_MISSING,
            contest ? hst_integer(suspect->readings) : HST_MISSING, hst_integer(suspect->since_ns));
}

static const char *keys_text(struct hst_task *task)
{
    const char *text = "";
    hst_array_each (key, &task->grouping.keys)
        text = hst_arena_printf(&task->arena, "%s%s%s", text, *text ? "," : "", *key) ?: "";
    return text;
}

/* One late rank among eight hardly shows in its node's figures. */
static bool has_hidden_ranks(const struct hst_fleet *fleet)
{
    const struct hst_stored_run *before = NULL;
    struct hst_key_scratch scratch;
    struct hst_cells group = {0};
    hst_array_each (key, &fleet->grouping.keys)
        if (hst_word_index((const char *const[]){"rank", "pid", "run", NULL}, *key) >= 0)
            return false;
    for (; hst_next_group(&fleet->survey.scan, fleet->survey.run_key, &group); before = NULL) {
        hst_array_each (cell, &group) {
            const struct hst_stored_run *run = hst_surveyed_run(&fleet->survey, *cell);
            if (!hst_run_value(&run->run, "rank", &scratch))
                continue;
            if (before && before->run.start_ns < run->end_ns && run->run.start_ns < before->end_ns)
                return true;
            before = run;
        }
    }
    return false;
}

static void note_outcome(struct hst_fleet *fleet)
{
    struct hst_task *task = fleet->task;
    size_t judged = 0;
    size_t present = 0;
    hst_array_each (member, &fleet->members) {
        judged += fleet->is_judged[(*member)->index];
        present += (*member)->is_in_window;
    }
    hst_note_coverage(task, &fleet->survey.scan.coverage);
    if (has_hidden_ranks(fleet))
        hst_note(task, "several ranks are taken together here; `--by rank` tells them apart");
    if (!judged && !fleet->suspects.count) {
        (void)hst_no_data(task,
                          "nothing to compare by %s: that takes two in one role, with calls of one "
                          "op in %d periods (`import --period` cuts a trace into more)",
                          keys_text(task), HST_READINGS_LEAST);
        return;
    }
    hst_note(task, "compared %zu by %s%s", judged, keys_text(task),
             fleet->suspects.count ? "" : ": none stands out");
    if (judged < present)
        hst_note(task, "warning: %zu more could not be compared, for want of peers or of periods",
                 present - judged);
    if (fleet->contests_held < fleet->contests.count)
        hst_note(task, "%zu of %zu statistics of ops had too few peers or periods",
                 fleet->contests.count - fleet->contests_held, fleet->contests.count);
}

static int choose_keys(struct hst_fleet *fleet)
{
    struct hst_task *task = fleet->task;
    const char *role = hst_option_value(task, "within") ?: "role";
    bool kept = task->grouping.keys.count || hst_array_push(&task->grouping.keys, "node");
    fleet->role_key = task->grouping.keys.count;
    hst_array_each (key, &task->grouping.keys) {
        if (strcmp(*key, "period") == 0 || strcmp(*key, "outcome") == 0)
            return hst_fail(&task->err, HST_EINVAL, "--by: there are no stragglers by %s", *key);
        if (strcmp(*key, role) == 0)
            fleet->role_key = fleet->grouping.keys.count;
        kept = kept && hst_array_push(&fleet->grouping.keys, *key);
    }
    if (fleet->role_key == task->grouping.keys.count)
        kept = kept && hst_array_push(&fleet->grouping.keys, role);
    else if (task->grouping.keys.count == 1)
        return hst_fail(&task->err, HST_EINVAL,
                        "--by: peers are compared within one %.64s; choose what tells them apart, "
                        "such as node or rank",
                        role);
    return kept ? 0 : hst_fail_memory(&task->err);
}

static int search(struct hst_fleet *fleet)
{
    struct hst_task *task = fleet->task;
    const char *within = hst_option_value(task, "within");
    int rc;
    if ((rc = hst_parse_compared(task, "p50,failure_ratio", &fleet->stats)) < 0 ||
        (rc = hst_option_duration(task, "skip-warmup", &task->filter.warmup_ns)) < 0 ||
        (rc = choose_keys(fleet)) < 0 || (rc = hst_open_stores(task)) < 0 ||
        (within && (rc = hst_note_unknown_key(task, within)) < 0) ||
        (rc = hst_note_unmatched_patterns(task, 1U << HST_OP)) < 0 ||
        (rc = hst_list_members(fleet)) < 0)
        return rc;
    hst_declare_columns(task, columns);
    hst_buffer_clear(&task->order); /* The worst come first. */
    if (!fleet->members.count)
        return hst_explain_no_data(
            task, hst_arena_printf(&task->arena, "ops by %s", keys_text(task)) ?: "ops");
    if ((rc = hst_take_readings(fleet)) < 0)
        return rc;
    if (!hst_hold_contests(fleet) || !hst_find_silent(fleet))
        return hst_fail_memory(&task->err);
    hst_array_sort(&fleet->suspects, compare_suspects);
    hst_array_each (suspect, &fleet->suspects)
        put_suspect(task, suspect);
    note_outcome(fleet);
    return 0;
}

static int run(struct hst_task *task)
{
    struct hst_fleet fleet = {.task = task};
    int rc = search(&fleet);
    hst_array_each (contest, &fleet.contests)
        hst_array_free(&(*contest)->readings);
    hst_array_free(&fleet.grouping.keys);
    hst_survey_free(&fleet.survey);
    hst_array_free(&fleet.members);
    hst_array_free(&fleet.contests);
    hst_map_free(&fleet.members_by_key);
    hst_map_free(&fleet.contests_by_key);
    hst_buffer_free(&fleet.key);
    hst_array_free(&fleet.suspects);
    return rc;
}

static const struct hst_option options[] = {
    {"stat", "STAT,...", "pN, mean, failure_ratio (default: p50,failure_ratio)", 0},
    {"within", "KEY", "peers share its value (default: role)", 0},
    HST_COLLECTIVE_OPTION,
    {"skip-warmup", "DURATION", "leave out the periods that start this early in their run", 0},
    {0},
};

const struct hst_command hst_command_stragglers = {
    .name = "stragglers",
    .summary = "Nodes or ranks that lag behind their peers",
    .description =
        "Compares each node, or each value of --by, with the others of its role, period after\n"
        "period. Those that fell silent come first, and then the worst. In a collective it names\n"
        "whoever waits least, since that one came last.",
    .examples = "stragglers -d fleet/ --since 1h\n"
                "stragglers --by node,rank --collective 'step.sync'\n"
                "stragglers 'kv.*' --by peer --stat p99\n",
    .takes = HST_LISTS | HST_TAKES_BY | HST_TAKES_SERVER,
    .options = options,
    .columns = columns,
    .run = run,
};
