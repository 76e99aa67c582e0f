#include "query/formats/export/export.h"

#include "query/output/destination.h"
#include "query/stores/stores.h"
#include "query/traces/walk.h"
#include "store/base/text.h"

#include <strings.h>

enum { FORMATS_MAX = 16 };

static const struct hst_option options[] = {
    {"format", "FORMAT", "one of those above (default: by the ending of -o)", 0},
    /* Each of the rest is for the formats that name it. */
    {"by", "K,...", "folded, flamegraph: outermost frames; prometheus: its labels", 0},
    {"base", "SIDE", "folded, flamegraph: compare with K=V[,K=V], or a window FROM..TO", 0},
    {"new", "SIDE", "folded, flamegraph: the side that is compared with --base", 0},
    {"symbols", "PATH", "folded, flamegraph: a binary, a debug file or a folder of them", 0},
    {"flat", NULL, "sqlite: add plain tables of trace events and percentiles", 0},
    {0},
};

/* `words` has a space between two words, and may be NULL. */
static bool has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; at && *at; at += strspn(at, " ")) {
        size_t found = strcspn(at, " ");
        if (found == length && strncasecmp(at, word, length) == 0)
            return true;
        at += found;
    }
    return false;
}

static const struct hst_exporter *choose_format(struct hst_task *task)
{
    const char *asked = hst_option_value(task, "format");
    const char *ending = strrchr(hst_option_value(task, "output") ?: "", '.');
    const char *names[FORMATS_MAX + 1] = {0};
    for (size_t i = 0; i < FORMATS_MAX && hst_exporters[i]; i++) {
        if (!asked && ending && has_word(hst_exporters[i]->endings, ending))
            return hst_exporters[i];
        names[i] = hst_exporters[i]->name;
    }
    if (!asked) {
        hst_error_set(&task->err, HST_EINVAL, "export needs --format; see `hindstat help export`");
        return NULL;
    }
    int chosen = hst_choose(names, asked, "format", &task->err);
    return chosen < 0 ? NULL : hst_exporters[chosen];
}

static int check_options(struct hst_task *task, const struct hst_exporter *format)
{
    for (const struct hst_option *option = options + 1; option->name; option++)
        if (hst_option_value(task, option->name) && !has_word(format->options, option->name))
            return hst_fail(&task->err, HST_EINVAL, "the format %s has no option --%s",
                            format->name, option->name);
    const char *path = hst_option_value(task, "output");
    if (format->write_file && (!path || strcmp(path, "-") == 0))
        return hst_fail(&task->err, HST_EINVAL, "the format %s needs a file: add -o FILE",
                        format->name);
    return 0;
}

static int write_stream(struct hst_task *task, const struct hst_exporter *format)
{
    struct hst_destination destination;
    int rc = hst_destination_open(hst_option_value(task, "output"), &destination, &task->err);
    if (rc < 0)
        return rc;
    rc = format->write(task, destination.stream);
    if (rc < 0 || task->exit_status != HST_EXIT_NO_DATA)
        return hst_destination_close(&destination, rc, &task->err);
    hst_destination_close(&destination, HST_EINVAL, &task->err); /* Discards the empty file. */
    return 0;
}

static int run(struct hst_task *task)
{
    const struct hst_exporter *format = choose_format(task);
    int rc = format ? check_options(task, format) : HST_EINVAL;
    task->keys = format && format->keys ? format->keys : task->keys;
    if (rc < 0 || (rc = hst_open_stores(task)) < 0)
        return rc;
    return format->write ? write_stream(task, format)
                         : format->write_file(task, hst_option_value(task, "output"));
}

#define LINE_OF_HELP(name, help) "  " #name help "\n"

/* clang-format off */
const struct hst_command hst_command_export = {
    .name = "export",
    .summary = "Write what was recorded in another tool's format",
    .description =
        "Writes what the patterns and the options choose, in one of these formats:\n"
        HST_EXPORTERS(LINE_OF_HELP)
    ,
    .examples =
        "export --since 03:10 --until 03:12 -o trace.json\n"
        "export --format lanes --where run=3fa9 --where class=cube\n"
        "export --base release=2.4.0 --new release=2.4.1 -o flame.svg\n"
        "export -o /var/lib/prometheus/node-exporter/hindstat.prom\n"
        "export --since 1h --where node=gpu7 --flat -o ticket.db\n"
    ,
    .takes = HST_TAKES_STORES | HST_TAKES_FILTER | HST_TAKES_PATTERNS | HST_TAKES_OUTPUT |
             HST_TAKES_TERMINAL,
    .keys = hst_event_keys,
    .options = options,
    .run = run,
};
/* clang-format on */
