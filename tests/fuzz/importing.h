/* Runs bytes through an import, with no store, and sums up what came of them. */
#pragma once

#include "query/formats/import/frame/frame.h"
#include "store/base/text.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

struct imported {
    int rc;
    const char *format; /* NULL if no importer took it. */
    int64_t records, skipped;
    uint64_t digest; /* Of the run's id, its series and its blocks. */
    struct hst_error err;
};

static inline void digest_bytes(uint64_t *digest, const void *data, size_t size)
{
    *digest = *digest * 31 + hst_hash(data, size);
}

static inline int digest_snapshot(void *context, const char *staged_id,
                                  const struct hst_snapshot *snapshot, struct hst_error *err)
{
    (void)staged_id, (void)err;
    REQUIRE(snapshot->slice.start_ns <= snapshot->slice.end_ns);
    hst_array_each (series, &snapshot->series) {
        REQUIRE(hst_utf8_valid(series->name));
        digest_bytes(context, series->name, strlen(series->name));
    }
    hst_array_each (track, &snapshot->tracks)
        digest_bytes(context, track->name, strlen(track->name ?: ""));
    hst_array_each (block, &snapshot->blocks)
        digest_bytes(context, block->data, block->size);
    hst_array_each (frame, &snapshot->frames)
        REQUIRE(hst_utf8_valid(frame->function) && hst_utf8_valid(frame->module));
    hst_array_each (sample, &snapshot->samples)
        for (size_t i = 0; i < sample->depth; i++)
            REQUIRE(sample->stack[i] < snapshot->frames.count && sample->weight >= 0);
    if (snapshot->run.state == HST_IMPORTED)
        digest_bytes(context, snapshot->run.id, HST_ID_LENGTH);
    return 0;
}

/* With `step_bytes` and `sort_bytes` of 0, it reads and sorts as the command does. */
static inline struct imported import_bytes(const void *data, size_t size, size_t step_bytes,
                                           size_t sort_bytes)
{
    static const struct hst_command command = {.name = "import"};
    struct imported result = {0};
    struct hst_task task = {.command = &command};
    struct hst_import_plan plan = {.task = &task,
                                   .folder = getenv("TMPDIR") ?: "/tmp",
                                   .node = "node",
                                   .period_ns = HST_SECOND,
                                   .step_bytes = step_bytes,
                                   .sort_bytes = sort_bytes,
                                   .meter.due_ns = INT64_MAX,
                                   .sink = digest_snapshot,
                                   .context = &result.digest};
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    struct hst_import_summary summary;
    result.rc = hst_import_file(&plan, fd, "input", &summary);
    result.format = summary.format;
    result.records = summary.records;
    result.skipped = summary.skipped;
    result.err = task.err;
    REQUIRE(result.rc == 0 || *task.err.message);
    close(fd);
    hst_buffer_free(&task.notes);
    hst_arena_free(&task.arena);
    return result;
}
