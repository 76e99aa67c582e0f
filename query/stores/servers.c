#include "query/stores/servers.h"

#include "store/base/text.h"
#include "store/fleet/server.h"

enum { KEYS_MAX = 32 };

static int refuse(struct hst_task *task, const char *what)
{
    return hst_fail(&task->err, HST_EINVAL,
                    "%s needs a local store, and cannot work on a server; name the node's file "
                    "with -d",
                    what);
}

/* A server's time to plan a query grows much faster than their number. */
static bool has_too_many_keys(const struct hst_filter *filter)
{
    const char *keys[KEYS_MAX + 1] = {0};
    size_t count = 0;
    hst_array_each (condition, &filter->conditions) {
        if (hst_word_index(keys, condition->key) >= 0)
            continue;
        if (count == KEYS_MAX)
            return true;
        keys[count++] = condition->key;
    }
    return false;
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
    if (has_too_many_keys(&task->filter))
        return hst_fail(&task->err, HST_EINVAL,
                        "--where: on a server, more than the limit of %d different keys", KEYS_MAX);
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
