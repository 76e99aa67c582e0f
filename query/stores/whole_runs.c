#include "query/stores/whole_runs.h"

#include "store/base/text.h"
#include "store/compact/compact.h"
#include "store/file/permissions.h"

#include <sys/stat.h>
#include <unistd.h>

static bool some_run_has(const struct hst_task *task, const char *key)
{
    struct hst_key_scratch scratch;
    if (strcmp(key, "state") == 0 && hst_has_own_key(task, key))
        return true;
    hst_array_each (stored, &task->catalog.runs)
        if (hst_run_value(&(*stored)->run, key, &scratch))
            return true;
    return false;
}

/* With a mistyped label, != would match every run. */
int hst_require_whole_runs(struct hst_task *task, const char *doing)
{
    const char *wrong = task->filter.patterns.count ? "a pattern" : NULL;
    hst_array_each (condition, &task->filter.conditions)
        if (hst_word_index(hst_builtin_keys, condition->key) > HST_KEY_RUN ||
            (condition->negated && task->catalog.runs.count && !some_run_has(task, condition->key)))
            wrong = hst_arena_printf(&task->arena, "'%.200s'", condition->key) ?: "that";
    return wrong
               ? hst_fail(&task->err, HST_EINVAL,
                          "%s whole runs; choose them by node, pid, run or their labels, not by %s",
                          doing, wrong)
               : 0;
}

int hst_joint_policy(struct hst_task *task, struct hst_policy *out)
{
    for (size_t i = 0; i < task->catalog.paths.count; i++) {
        struct hst_store *store;
        struct hst_holdings holdings;
        int rc = hst_catalog_store(&task->catalog, i, &store, &task->err);
        if (rc < 0 || (rc = hst_store_holdings(store, &holdings, &task->err)) < 0)
            return rc;
        const struct hst_policy *policy = &holdings.usage.policy;
        if (i == 0)
            *out = *policy;
        else
            out->max_bytes = hst_add(out->max_bytes, policy->max_bytes);
        for (int share = 0; share < HST_AGEING_SHARES; share++) {
            struct hst_optional *keep_ns = &out->keep_ns[share];
            keep_ns->value = HST_MAX(keep_ns->value, policy->keep_ns[share].value);
            keep_ns->present &= policy->keep_ns[share].present;
        }
    }
    return 0;
}

mode_t hst_joint_mode(const struct hst_task *task)
{
    mode_t mode = HST_FILE_MODE;
    hst_array_each (path, &task->catalog.paths) {
        struct stat status;
        if (stat(*path, &status) == 0)
            mode &= status.st_gid == getegid() ? status.st_mode
                                               : hst_mode_for_another_group(status.st_mode);
    }
    return mode | S_IRUSR | S_IWUSR;
}

void hst_note_left_out(struct hst_task *task, const struct hst_stored_run *copy,
                       enum hst_merge_verdict verdict)
{
    const char *path = task->catalog.paths.items[copy->store];
    if (verdict == HST_MERGE_OPEN)
        hst_note(task, "left out run %s of %s: its trace is still open, and may be rolled back",
                 copy->run.id, path);
    if (verdict != HST_MERGE_CONFLICT)
        return;
    hst_note(task,
             "error: left out run %s of %s: another copy of it was imported or rolled up at other "
             "periods, and "
             "joining them would lose some; keep both files",
             copy->run.id, path);
    task->exit_status = HST_EXIT_ERROR;
}
