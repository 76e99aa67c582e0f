#include "query/stores/hints.h"
#include "query/stores/store_paths.h"
#include "store/file/sniff.h"
#include "store/read/verify.h"

static const struct hst_column columns[] = {
    {"store", .help = "the file"},
    {"subject", .help = "what was verified"},
    {"checked", HST_AMOUNT, .help = "how many of those"},
    {"faults", HST_AMOUNT, .help = "how many were wrong"},
    {"first_fault", .help = "what was wrong with the first", .is_optional = true, .fit = HST_WRAPS},
    {0},
};

static void put_finding(struct hst_task *task, const char *path, const char *subject,
                        int64_t checked, int64_t faults, const char *first_fault)
{
    hst_put(&task->result, hst_text(path), hst_text(subject), hst_integer(checked),
            hst_integer(faults), hst_text(faults ? first_fault : NULL));
    if (faults)
        task->exit_status = HST_EXIT_FOUND;
}

static int check_store(struct hst_task *task, const char *path)
{
    struct hst_store *store;
    int rc = hst_store_open_reader(path, &store, &task->err);
    if (rc == HST_EFORMAT && hst_sniff_file(path) == HST_STORE_FILE) {
        put_finding(task, path, "opening", 1, 1, task->err.message);
        return 0;
    }
    if (rc < 0)
        return rc;
    struct hst_verification found[HST_VERIFICATIONS];
    rc = hst_store_verify(store, found, &task->err);
    hst_store_close(store);
    for (size_t i = 0; rc == 0 && i < HST_VERIFICATIONS; i++)
        put_finding(task, path, found[i].subject, found[i].checked, found[i].faults,
                    found[i].first_fault);
    return rc;
}

static int run(struct hst_task *task)
{
    hst_result_add_columns(&task->result, columns);
    int rc = hst_find_stores(task);
    hst_array_each (path, &task->catalog.paths)
        rc = rc < 0 ? rc : check_store(task, *path);
    if (rc < 0 || !task->catalog.paths.count)
        return rc < 0 ? rc : hst_explain_no_data(task, "stores");
    hst_note(task, task->exit_status ? "faults were found" : "no fault was found");
    return 0;
}

const struct hst_command hst_command_check = {
    .name = "check",
    .summary = "Verify a store, to the last count",
    .description =
        "Runs SQLite's integrity check, decodes every blob, and checks that deltas add up\n"
        "to totals. It changes nothing, and exits with 1 if it finds a fault.",
    .examples = "check -d stores/\n",
    .takes = HST_TABULATES,
    .columns = columns,
    .run = run,
};
