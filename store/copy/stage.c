#include "store/copy/stage.h"

#include "store/file/connection.h"
#include "store/file/schema.h"
#include "store/upkeep/step.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

int hst_stage_open(const char *folder, struct hst_store **out, struct hst_error *err)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof(path), "%s/.hindstat-stage-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return hst_fail_errno(err, "cannot make a temporary file in %s", folder);
    close(fd);
    struct hst_store *stage = hst_store_new(strdup(path));
    if (stage)
        hst_store_connect(stage, path, SQLITE_OPEN_READWRITE);
    unlink(path);
    if (!stage)
        return hst_fail_memory(err);

    if (stage->db) /* That mode insists on a journal, which needs the file's name. */
        sqlite3_db_config(stage->db, SQLITE_DBCONFIG_DEFENSIVE, 0, NULL);
    /* One transaction lasts as long as it does, so a small import never reaches the disk. */
    hst_script(stage, "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF;"
                      "PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF;"
                      "PRAGMA cache_size = -2048; BEGIN");
    stage->max_bytes = stage->options.max_bytes = INT64_MAX;
    hst_schema_migrate(stage, 0);
    int rc = hst_store_status(stage, err);
    if (rc < 0)
        hst_store_close(stage);
    else
        *out = stage;
    return rc;
}

int hst_stage_add(struct hst_store *stage, const char *staged_id,
                  const struct hst_snapshot *snapshot, struct hst_error *err)
{
    struct hst_snapshot renamed = *snapshot;
    const struct hst_run *run = &snapshot->run;
    snprintf(renamed.run.id, sizeof(renamed.run.id), "%s", staged_id);
    int rc = hst_store_add(stage, &renamed, err);
    if (rc < 0 || run->state == HST_RUNNING)
        return rc;
    /* A second run with that id keeps the staged one, and so is never copied. */
    hst_run_sql(stage,
                "UPDATE OR IGNORE run_rows SET id = ?, node = ?, pid = ?, program = ?, labels = ?"
                " WHERE id = ?",
                sql_text(run->id), sql_text(run->node), sql_int(run->pid), sql_text(run->program),
                sql_text(run->labels), sql_text(staged_id));
    return hst_store_status(stage, err);
}

/* A run that is there may have periods of another length, so the two copies must not be merged. */
static int find_present(struct hst_store *target, struct hst_staged_run *runs, size_t count,
                        struct hst_error *err)
{
    int rc = hst_store_begin(target, HST_PATIENCE_NS, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct hst_progress progress;
        rc = hst_store_progress(target, runs[i].id, &progress, err);
        runs[i].was_present = progress.sequence;
    }
    return hst_store_end(target, rc, err);
}

int hst_stage_publish(struct hst_store *stage, struct hst_staged_run *runs, size_t count,
                      struct hst_store *target, void (*report)(void *context, int64_t bytes),
                      void *context, struct hst_error *err)
{
    struct hst_merge *merge = NULL;
    int rc;
    while ((rc = hst_upkeep_step(stage, &(struct hst_upkeep_options){.only_rollups = true}, err)) >
           0)
        report(context, 0);
    if (rc < 0 || (rc = hst_merge_start(target, &merge, err)) < 0)
        return rc;
    hst_merge_watch(merge, report, context);
    rc = find_present(target, runs, count, err);
    for (size_t i = 0; rc == 0 && i < count; i++) {
        struct hst_merge_outcome outcome = {0};
        if (!runs[i].was_present)
            rc = hst_merge_run(merge, stage, runs[i].id, NULL, &outcome, err);
        runs[i].was_present = outcome.verdict != HST_MERGE_NEW;
    }
    return hst_merge_finish(merge, rc, err);
}
