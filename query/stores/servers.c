#include "query/stores/servers.h"

#include "store/base/text.h"
#include "store/fleet/server.h"

/* These ask for cells alone, so they do without a list of the fleet's runs. */
static const char *const scanning[] = {"latency", "failures", "deltas", "gauges",
                                       "slowest", "pmu",      NULL};
static const char *const listing[] = {"set",   "shell", "runs",       "series", "incidents",
                                      "trend", "diff",  "stragglers", "report", NULL};

int hst_add_server(struct hst_task *task, const char *url)
{
    struct hst_catalog *catalog = &task->catalog;
    const char *name = task->command ? task->command->name : "shell";
    catalog->is_for_scans = hst_word_index(scanning, name) >= 0;
    bool is_exact = hst_option_value(task, "exact");
    if (is_exact || (!catalog->is_for_scans && hst_word_index(listing, name) < 0))
        return hst_fail(&task->err, HST_EINVAL,
                        "%s%s needs a local store, and cannot work on a server; name the node's "
                        "file with -d",
                        name, is_exact ? " --exact" : "");
    size_t at = 0;
    hst_option_next(task, "db", &at);
    if (hst_option_next(task, "db", &at))
        return hst_fail(&task->err, HST_EINVAL,
                        "a server must be the only -d; push the other stores to it");
    int rc = hst_server_open(url, &catalog->server, &task->err);
    if (rc < 0)
        return rc;
    snprintf(task->config.db, sizeof(task->config.db), "%s", url);
    return hst_array_push(&catalog->paths, url) ? 0 : hst_fail_memory(&task->err);
}
