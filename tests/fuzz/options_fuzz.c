/*
 * Whatever is typed for an option gives an answer or an error. An input is a command and its words,
 * each on a line. Only options that name no file are let through.
 */
#include "store/base/text.h"
#include "tests/fuzz/full_store.h"

static const char *const commands[] = {
    "latency", "failures", "deltas",  "gauges", "slowest",    "hotspots",
    "spans",   "activity", "queues",  "trend",  "diff",       "runs",
    "series",  "stuck",    "compact", "export", "stragglers", NULL,
};

static const char *const options[] = {
    "where",       "by",           "since",       "until",     "every", "sort",     "limit",
    "format",      "time-unit",    "delimiter",   "excel",     "tz",    "base",     "new",
    "stat",        "fail-if",      "skip-warmup", "within",    "mark",  "callers",  "id",
    "percentiles", "min-duration", "older-than",  "histogram", "keep",  "max-size", NULL,
};

/* An option must be written as --NAME=VALUE or --NAME, and a zone must stay in its folder. */
static bool is_harmless(char *line)
{
    if (line[0] != '-')
        return true;
    line[strcspn(line, "=")] = '\0';
    return line[1] == '-' && hst_word_index(options, line + 2) >= 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    char *copy = text_of(data, size);
    char *rest = copy;
    bool is_run = hst_word_index(commands, strsep(&rest, "\n")) >= 0 && !strstr(text, "../");
    while (is_run && rest)
        is_run = is_harmless(strsep(&rest, "\n"));
    if (is_run) {
        const struct hst_buffer *store = full_store();
        enter_own_folder();
        write_file("store.db", store->data, store->size);
        run_words(text, '\n');
    }
    free(copy);
    free(text);
    return 0;
}
