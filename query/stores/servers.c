#include "query/stores/servers.h"

#include "store/fleet/server.h"

static int refuse(struct hst_task *task, const char *what)
{
    return hst_fail(&task->err, HST_EINVAL,
                    "%s needs a local store, and cannot work on a server; name the node's file "
                    "with -d",
                    what);
}

int hst_add_server(struct hst_task *task, const char *url)
{
    struct hst_catalog *catalog = &task->catalog;
    const struct hst_command *command = task->command;
    if (command && !(command->takes & HST_TAKES_SERVER))
        return refuse(task, command->name);
    catalog->is_for_scans = command && command->takes & HST_ONLY_SCANS;
    if (hst_option_value(task, "exact"))
        return refuse(task, "latency --exact");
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
