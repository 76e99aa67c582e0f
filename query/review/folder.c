/* Every table gets its file, even with no rows, so that none of an earlier review is left. */
#include "query/review/review.h"

#include "query/output/destination.h"
#include "store/file/permissions.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_table(struct hst_review *review, enum hst_review_topic topic,
                       struct hst_destination *file)
{
    struct hst_task *task = review->task;
    const struct hst_result *result = &review->tables[topic].result;
    if (task->dialect.for_excel && hst_result_rows(result) >= HST_EXCEL_ROWS)
        hst_note(task, "warning: of the %zu rows of %s.csv, a spreadsheet shows only the first %d",
                 hst_result_rows(result), hst_review_names[topic], HST_EXCEL_ROWS - 1);
    int rc = hst_print_result(result, HST_CSV, &task->dialect, file->stream, &task->err);
    if (rc == 0 && (fflush(file->stream) != 0 || ferror(file->stream)))
        rc = hst_fail_errno(&task->err, "cannot write %s", file->path);
    return rc;
}

/* No file takes its place until all are whole. */
static int write_tables(struct hst_review *review, const char *folder)
{
    struct hst_task *task = review->task;
    struct hst_destination *files =
        hst_arena_alloc(&task->arena, HST_REVIEW_TOPICS * sizeof(*files));
    int rc = 0;
    int opened = 0;
    for (enum hst_review_topic topic = 0; rc == 0 && topic < HST_REVIEW_TOPICS; topic++) {
        const char *path =
            hst_arena_printf(&task->arena, "%s/%s.csv", folder, hst_review_names[topic]);
        rc = path && files ? hst_destination_open(path, &files[topic], &task->err)
                           : hst_fail_memory(&task->err);
        if (rc == 0)
            rc = write_table(review, topic, &files[opened++]);
    }
    for (int i = 0; i < opened; i++)
        rc = hst_destination_close(&files[i], rc, &task->err);
    return rc;
}

int hst_write_review_folder(struct hst_review *review, const char *path)
{
    bool is_new = mkdir(path, HST_FOLDER_MODE) == 0;
    if (!is_new && errno != EEXIST)
        return hst_fail_errno(&review->task->err, "cannot make the folder %s", path);
    int rc = write_tables(review, path);
    if (rc < 0 && is_new)
        rmdir(path);
    return rc;
}
