/* Running a report as a part of a review: on the review's open stores, with its notes kept. */
#include "query/review/review.h"

#include "query/task/printing.h"
#include "store/base/text.h"

enum { WORDS_MAX = 8 };

struct hst_task hst_part_start(struct hst_review *review, const struct hst_filter *filter)
{
    struct hst_task *task = review->task;
    struct hst_task part = {
        .command = task->command,
        .now_ns = task->now_ns,
        .filter = *filter,
        .config = task->config,
        .catalog = task->catalog,
        .is_part = true,
    };
    memcpy(&part.sightings, &task->sightings, sizeof(part.sightings));
    return part;
}

int hst_part_end(struct hst_review *review, struct hst_task *part, int rc)
{
    struct hst_task *task = review->task;
    if (rc == 0 && (part->arena.failed || part->notes.failed))
        rc = hst_fail_memory(&part->err);
    if (rc < 0)
        task->err = part->err;
    task->catalog = part->catalog;
    part->catalog = (struct hst_catalog){0};
    part->filter = HST_FILTER_ALL;
    memset(&part->sightings, 0, sizeof(part->sightings));
    hst_task_free(part);
    return rc;
}

/* Every report says what it covers, and the review does so once. */
static bool is_known(const struct hst_result *notes, const char *topic, const char *note)
{
    if (topic == hst_review_names[HST_REVIEW_COVERAGE])
        return false;
    for (size_t row = 0; row < hst_result_rows(notes); row++) {
        const char *known = hst_value_in(notes, row, "note").text;
        if (hst_starts_with(note, "warning: ") && hst_ends_with(known, note + strlen("warning: ")))
            return true;
    }
    return hst_glob_matches("*covers * period* of * run*, from *", note);
}

/* Advice to try --by is about the part's command, which the reader did not run. */
static const char *name_command(struct hst_task *part, const char *note)
{
    const char *option = strstr(note, "`--by ");
    return option ? hst_arena_printf(&part->arena, "%.*s`hindstat %s %s", (int)(option - note),
                                     note, part->command->name, option + 1)
                        ?: ""
                  : note;
}

void hst_review_take_notes(struct hst_review *review, struct hst_task *part, const char *topic)
{
    struct hst_result *notes = &review->tables[HST_REVIEW_NOTES].result;
    char *rest = hst_arena_text(&part->arena, hst_buffer_text(&part->notes));
    for (char *note; (note = strsep(&rest, "\n"));) {
        char *extent = hst_starts_with(note, "no data: ") ? strstr(note, "; the store") : NULL;
        if (extent) /* Coverage has that. */
            *extent = '\0';
        if (*(note = hst_trim(note)) && !is_known(notes, topic, note))
            hst_put(notes, hst_text(topic), hst_text(name_command(part, note)));
    }
    part->notes.size = 0;
}

static int run_part(struct hst_task *part, const char *const *words)
{
    char *argv[WORDS_MAX];
    int argc = 0;
    for (; argc < WORDS_MAX && words[argc + 1]; argc++)
        argv[argc] = (char *)words[argc + 1];
    if (!(part->command = hst_command_find(words[0], &part->err)))
        return HST_EINVAL;
    part->keys = part->command->keys;
    int rc;
    if ((rc = hst_parse_arguments(part, argc, argv)) < 0 ||
        (rc = hst_apply_common_options(part)) < 0 || (rc = part->command->run(part)) < 0)
        return rc;
    return hst_arrange_result(part);
}

int hst_review_ask(struct hst_review *review, const struct hst_filter *filter,
                   const char *const *words, const char *topic, struct hst_review_table *out)
{
    struct hst_task part = hst_part_start(review, filter);
    int rc = run_part(&part, words);
    if (rc == 0) {
        if (topic)
            hst_review_take_notes(review, &part, topic);
        *out = (struct hst_review_table){part.result, part.exit_status == HST_EXIT_NO_DATA};
        part.result = (struct hst_result){0};
    }
    return hst_part_end(review, &part, rc);
}
