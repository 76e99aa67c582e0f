#include "query/review/review.h"

#include "query/stores/hints.h"
#include "query/stores/stores.h"
#include "query/task/output_options.h"
#include "store/base/calendar.h"
#include "store/base/text.h"

#include <strings.h>
#include <sys/stat.h>

enum form { PAGE = 1, FOLDER = 2 };

static const struct hst_option options[] = {
    {"output", "PATH", "FILE.html for the page, or FOLDER/ for CSV files", 'o'},
    {"stragglers-by", "K,...", "what is compared with its peers (default: node)", 0},
    {"time-unit", "UNIT", "of durations in tables: ns, us, ms or s", 0},
    {"title", "TEXT", "page: its heading", 0},
    {"every", "DURATION", "page: the time buckets of its charts", 0},
    {"excel", NULL, "folder: CSV as a spreadsheet wants it, with local times", 0},
    {"delimiter", "MARK", "folder: between the fields: ';', tab", 0},
    {"decimal-comma", NULL, "folder: 0,25 for 0.25, and ; between fields", 0},
    {0},
};

static int choose_form(struct hst_task *task, const char *path)
{
    if (!path || !*path)
        return hst_fail(&task->err, HST_EINVAL,
                        "report needs -o FILE.html for a page, or -o FOLDER/ for CSV files");
    struct stat status;
    bool exists = stat(path, &status) == 0;
    const char *ending = strrchr(strrchr(path, '/') ?: path, '.');
    if (hst_ends_with(path, "/") || (exists && S_ISDIR(status.st_mode)))
        return FOLDER;
    if (strcmp(path, "-") == 0 ||
        (ending && (strcasecmp(ending, ".html") == 0 || strcasecmp(ending, ".htm") == 0)))
        return PAGE;
    if (!ending && !exists)
        return FOLDER;
    return hst_fail(&task->err, HST_EINVAL,
                    "-o: %.200s is neither FILE.html nor a folder, whose name ends with /", path);
}

static int apply_options(struct hst_task *task, enum form form)
{
    static const struct {
        const char *name;
        unsigned forms;
        int (*apply)(const char *value, struct hst_task *task);
    } uses[] = {
        {"time-unit", PAGE | FOLDER, hst_set_time_unit},
        {"title", PAGE, NULL},
        {"every", PAGE, hst_set_buckets},
        {"excel", FOLDER, hst_set_excel},
        {"delimiter", FOLDER, hst_set_delimiter},
        {"decimal-comma", FOLDER, hst_set_decimal_comma},
    };
    for (size_t i = 0; i < HST_LENGTH(uses); i++) {
        const char *value = hst_option_value(task, uses[i].name);
        if (value && !(uses[i].forms & form))
            return hst_fail(&task->err, HST_EINVAL, "--%s is for %s", uses[i].name,
                            form == PAGE ? "CSV files: -o FOLDER/" : "the page: -o FILE.html");
        if (value && uses[i].apply && uses[i].apply(value, task) < 0)
            return hst_fail_in(&task->err, "--%s", uses[i].name);
    }
    return 0;
}

/* With patterns, runs that have no such series are not what was asked about. */
static bool has_data(const struct hst_review *review)
{
    return review->extents[HST_NEW].runs ||
           (!review->task->filter.patterns.count && review->has_runs);
}

static void note_coverage(struct hst_review *review)
{
    const struct hst_result *notes = &review->tables[HST_REVIEW_NOTES].result;
    for (size_t row = review->notes_told; row < hst_result_rows(notes); row++)
        if (hst_value_is(notes, row, "topic", hst_review_names[HST_REVIEW_COVERAGE]))
            hst_note(review->task, "%s", hst_value_in(notes, row, "note").text);
}

static int write_review(struct hst_review *review, enum form form, const char *path)
{
    struct hst_task *task = review->task;
    int rc;
    if ((rc = hst_open_stores(task)) < 0 || (rc = hst_note_unmatched_patterns(task, ~0U)) < 0 ||
        (rc = hst_review_choose_windows(review)) < 0 || (rc = hst_review_gather(review)) < 0)
        return rc;
    if (!has_data(review))
        return hst_explain_no_data(
            task, hst_arena_printf(&task->arena, "ops or counters from %.19s to %.19s",
                                   hst_format_local(task->filter.since_ns).text,
                                   hst_format_local(task->filter.until_ns).text)
                      ?: "series");
    rc = (form == PAGE ? hst_write_review_page : hst_write_review_folder)(review, path);
    if (rc == 0)
        note_coverage(review);
    return rc;
}

static int run(struct hst_task *task)
{
    const char *path = hst_option_value(task, "output");
    int form = choose_form(task, path);
    int rc = form < 0 ? form : apply_options(task, (enum form)form);
    struct hst_review review = {.task = task};
    if (rc == 0)
        rc = write_review(&review, (enum form)form, path);
    hst_review_free(&review);
    return rc;
}

const struct hst_command hst_command_report = {
    .name = "report",
    .summary = "The weekly review, as one web page or a folder of CSV files",
    .description =
        "Latency, failures and counters against the window before, with regressions, stragglers,\n"
        "deaths, incidents and coverage. The page needs no network, and adds charts and a flame\n"
        "graph. Without --since and --until, the window is the 7 days up to the newest record.",
    .examples = "report -d fleet/ -o review.html\n"
                "report --since 2026-03-02 --until 2026-03-09 --excel -o week10/\n"
                "report 'kv.*' --since 1d --where role=decode --title Decode -o decode.html\n",
    .takes = HST_TAKES_STORES | HST_TAKES_SERVER | HST_TAKES_FILTER | HST_TAKES_PATTERNS |
             HST_TAKES_OUTPUT,
    .options = options,
    .run = run,
};
