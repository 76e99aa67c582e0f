#include "store/fleet/tables.h"

#include "store/base/map.h"
#include "store/base/text.h"

#include <inttypes.h>

enum { VERSION = 1 };

#define COLUMNS(...) ((const struct hst_table_column[]){__VA_ARGS__, {0}})
/* clang-format off */
#define INTEGER(name) {name, "Int64"}
#define INTEGERS(name) {name, "Array(Int64)"}
#define SMALL(name) {name, "UInt8"}
#define KEY(name) {name, "UInt64"}
#define TEXT(name) {name, "String"}
#define SLICE_KEY SMALL("tier"), INTEGER("frame"), KEY("run"), INTEGER("period"), \
    INTEGER("last_period"), {"month", "UInt32"}, INTEGER("start_ns")
#define ROW_KEY SLICE_KEY, KEY("name_key"), {"series", "UInt32"}
/* A sum that is exact in any order: each part counts 2^(32 * place). */
#define EXACT_REAL {"places", "Array(Int16)"}, INTEGERS("parts")
#define BY_MONTH(key) \
    "ReplacingMergeTree() PARTITION BY month ORDER BY (" key ") SETTINGS index_granularity = 1024"
#define DATA_ORDER "name_key, tier, frame, run, period, last_period, series"

const struct hst_table_definition hst_tables[HST_TABLES] = {
    [HST_TABLE_SERIES] = {"series_rows", COLUMNS(
        KEY("run"), {"series", "UInt32"}, KEY("version"), KEY("name_key"),
        TEXT("type"), TEXT("name"), TEXT("labels"), TEXT("kind"), TEXT("unit"), TEXT("help"),
        TEXT("status"), TEXT("detail"),
        TEXT("id"), TEXT("node"), INTEGER("pid"), INTEGER("run_start_ns"),
        /* Its labels, the run's others, and the built-in keys that have no column. */
        {"label_keys", "Array(String)"}, {"label_values", "Array(String)"},
        INTEGER("born_period"), INTEGER("born_elapsed_ns"),
        INTEGER("final_period"), INTEGER("final_elapsed_ns"),
        INTEGER("past_period"), INTEGER("past_generation"), INTEGER("past_total")),
        "ReplacingMergeTree(version) ORDER BY (type, name, run, series)"
        " SETTINGS index_granularity = 1024"},
    [HST_TABLE_COUNTERS] = {"counter_rows", COLUMNS(
        ROW_KEY, INTEGER("generation"), INTEGER("delta"), INTEGER("total")),
        BY_MONTH(DATA_ORDER)},
    /* Reals are integers in the same order, since servers print and parse them inexactly. */
    [HST_TABLE_GAUGES] = {"gauge_rows", COLUMNS(
        ROW_KEY, INTEGER("latest"), INTEGER("lowest"), INTEGER("highest"), INTEGER("weight_ns"),
        INTEGER("turn_ns"), INTEGER("reach_ns"), EXACT_REAL),
        BY_MONTH(DATA_ORDER)},
    /* A bucket's count is in `small_counts` if it fits. That makes a row less than half as big. */
    [HST_TABLE_OPS] = {"op_rows", COLUMNS(
        ROW_KEY, SMALL("outcome"), INTEGER("calls"), INTEGER("timed"), INTEGER("total_ns"),
        INTEGER("min_ns"), INTEGER("max_ns"),
        INTEGERS("slow_ns"), INTEGERS("slow_at"), {"slow_has_id", "Array(UInt8)"},
        INTEGERS("slow_id"),
        {"small_buckets", "Array(UInt16)"}, {"small_counts", "Array(UInt16)"},
        {"big_buckets", "Array(UInt16)"}, {"big_counts", "Array(UInt64)"}),
        BY_MONTH(DATA_ORDER ", outcome")},
    [HST_TABLE_PMU] = {"pmu_rows", COLUMNS(
        ROW_KEY, INTEGER("enabled_ns"), INTEGER("running_ns"), INTEGER("unmeasured_ns"),
        SMALL("is_fractional"), EXACT_REAL),
        BY_MONTH(DATA_ORDER)},
    [HST_TABLE_INCIDENTS] = {"incident_rows", COLUMNS(
        KEY("run"), INTEGER("number"), KEY("version"), TEXT("kind"), TEXT("name"),
        INTEGER("period"), INTEGER("time_ns"), INTEGER("tid"), INTEGER("pin_from_ns"),
        INTEGER("pin_to_ns"), INTEGER("events"), INTEGERS("duration_ns"), INTEGERS("call_id")),
        "ReplacingMergeTree(version) ORDER BY (run, number)"},
    /* A leaf is a slice that the server's finer slices do not cover. */
    [HST_TABLE_SLICES] = {"slices", COLUMNS(
        SLICE_KEY, INTEGER("end_ns"), INTEGER("duration_ns"), INTEGER("elapsed_ns"),
        INTEGER("generation"), INTEGER("latest_start_ns"), INTEGER("last_moment_ns"),
        SMALL("is_leaf"), SMALL("is_inexact"), INTEGER("run_start_ns")),
        BY_MONTH("tier, frame, run, period, last_period")},
    /* A run, and then its ledger; see ledger.h. */
    [HST_TABLE_RUNS] = {"run_rows", COLUMNS(
        KEY("run"), TEXT("id"), TEXT("node"), INTEGER("pid"), TEXT("program"), TEXT("labels"),
        TEXT("state"), TEXT("damage"), INTEGER("start_ns"), INTEGER("end_ns"),
        INTEGER("period_ns"), INTEGER("last_period"), INTEGER("last_sequence"), INTEGER("lag_ns"),
        SMALL("from_outside"), SMALL("caller_timed"), SMALL("clock_went_back"),
        INTEGERS("exit_status"), INTEGERS("signal"), INTEGERS("oom_kills"),
        KEY("version"), INTEGER("series_digest"), INTEGER("incidents_digest"), INTEGERS("held"),
        INTEGERS("loose_tiers"), INTEGERS("loose_frames"), INTEGERS("loose_firsts"),
        INTEGERS("loose_lasts")),
        "ReplacingMergeTree(version) ORDER BY run SETTINGS index_granularity = 256"},
    [HST_TABLE_LAYOUT] = {"layout", COLUMNS(
        INTEGER("version"), TEXT("cluster"), INTEGER("shards")),
        "ReplacingMergeTree() ORDER BY (version, cluster, shards)"},
};
/* clang-format on */

struct layout {
    int64_t version, shards;
    const char *cluster; /* "" for none. */
    int64_t kinds;       /* How many different ones were found. */
    struct hst_arena *arena;
};

struct members {
    int64_t shards, servers;
};

int64_t hst_key_of(const char *text)
{
    return (int64_t)hst_hash(text, strlen(text));
}

int64_t hst_frame_length(enum hst_tier tier)
{
    return hst_tier_lengths_ns[HST_MIN(tier + 1, HST_TIERS - 1)];
}

static int take_layout(struct hst_fields *row, void *context)
{
    struct layout *layout = context;
    layout->kinds++;
    layout->version = hst_field_integer(row);
    layout->cluster = hst_arena_text(layout->arena, hst_field_text(row));
    layout->shards = hst_field_integer(row);
    if (!layout->cluster)
        return HST_ENOMEM;
    return !*layout->cluster || hst_is_plain_name(layout->cluster) ? 0 : HST_EFORMAT;
}

#define SELECT_LAYOUT(table)                                                                       \
    "SELECT version, cluster, shards" HST_ROW_END " FROM " table                                   \
    " GROUP BY version, cluster, shards ORDER BY version"

static int read_layout(struct hst_server *server, const char *statement, struct layout *out,
                       struct hst_error *err)
{
    const char *url = server->address.url;
    *out = (struct layout){.cluster = "", .arena = &server->arena};
    int rc = hst_server_select(server, &server->sql, statement, take_layout, out, err);
    if (rc == HST_ESTATE || (rc == 0 && !out->kinds))
        return hst_fail(err, HST_ESTATE, "%s has no tables of hindstat; `hindstat push` makes them",
                        url);
    if (rc == 0 && out->version != VERSION)
        return hst_fail(err, HST_EFORMAT,
                        "the tables of %s have version %" PRId64 ", and this hindstat knows %d",
                        url, out->version, VERSION);
    if (rc == 0 && out->kinds > 1)
        return hst_fail(err, HST_EFORMAT, "the tables of %s were made for different clusters", url);
    return rc;
}

static int take_members(struct hst_fields *row, void *context)
{
    struct members *members = context;
    members->shards++;
    members->servers += hst_field_integer(row);
    return 0;
}

static int count_shards(struct hst_server *server, const char *cluster, int64_t *shards,
                        struct hst_error *err)
{
    struct members members = {0};
    hst_sql_define(&server->sql, "cluster", cluster);
    int rc = hst_server_select(server, &server->sql,
                               "SELECT count()" HST_ROW_END " FROM system.clusters"
                               " WHERE cluster = '{cluster}' GROUP BY shard_num",
                               take_members, &members, err);
    if (rc == 0 && !members.shards)
        return hst_fail(err, HST_EINVAL, "%s knows no cluster '%s'", server->address.url, cluster);
    if (rc == 0 && members.servers > members.shards)
        return hst_fail(err, HST_EINVAL,
                        "the cluster '%s' has replicas, and hindstat's tables are not replicated; "
                        "name one with a single server in each shard",
                        cluster);
    *shards = members.shards;
    return rc;
}

int hst_tables_find(struct hst_server *server, struct hst_error *err)
{
    struct layout layout;
    int rc = read_layout(server, SELECT_LAYOUT("{here:layout}"), &layout, err);
    if (rc < 0 || (rc = hst_server_agree_settings(server, err)) < 0 || !*layout.cluster)
        return rc;
    int64_t shards = 0;
    if ((rc = count_shards(server, layout.cluster, &shards, err)) < 0)
        return rc;
    if (shards != layout.shards)
        return hst_fail(err, HST_EFORMAT,
                        "the tables of %s were made for %" PRId64 " shards, and the cluster '%s' "
                        "has %" PRId64 "; push to a new database",
                        server->address.url, layout.shards, layout.cluster, shards);
    hst_sql_define(&server->sql, "all", "{here:all_$}");
    rc = read_layout(server, SELECT_LAYOUT("{all:layout}"), &layout, err);
    return rc == HST_ESTATE ? hst_fail(err, HST_EFORMAT,
                                       "a shard of %s lacks the tables; run `hindstat push --init "
                                       "--cluster NAME` on each",
                                       server->address.url)
                            : rc;
}

static int perform(struct hst_server *server, const char *statement, struct hst_error *err)
{
    return hst_server_select(server, &server->sql, statement, NULL, NULL, err);
}

static int create_table(struct hst_server *server, enum hst_table which, bool is_sharded,
                        struct hst_error *err)
{
    const struct hst_table_definition *table = &hst_tables[which];
    struct hst_buffer columns = {0};
    for (const struct hst_table_column *column = table->columns; column->name; column++)
        hst_buffer_printf(&columns, "%s%s %s", columns.size ? ", " : "", column->name,
                          column->type);
    hst_sql_define_from(&server->sql, "columns", &columns);
    hst_sql_define(&server->sql, "table", table->name);
    hst_sql_define(&server->sql, "engine", table->engine);
    hst_sql_define(&server->sql, "shard_key", which == HST_TABLE_LAYOUT ? "" : ", run");
    int rc = perform(
        server, "CREATE TABLE IF NOT EXISTS {here:{table}} ({columns}) ENGINE = {engine}", err);
    if (rc < 0 || !is_sharded)
        return rc;
    return perform(server,
                   "CREATE TABLE IF NOT EXISTS {here:all_{table}} ({columns})"
                   " ENGINE = Distributed('{cluster}', '{database}', '{table}'{shard_key})",
                   err);
}

static int create_tables(struct hst_server *server, const char *cluster, struct hst_error *err)
{
    int64_t shards = 1;
    hst_sql_define(&server->sql, "cluster", "");
    int rc = cluster ? count_shards(server, cluster, &shards, err) : 0;
    if (rc == 0)
        rc = perform(server, "CREATE DATABASE IF NOT EXISTS `{database}`", err);
    for (enum hst_table table = 0; rc == 0 && table < HST_TABLES; table++)
        rc = create_table(server, table, cluster != NULL, err);
    hst_sql_define_integer(&server->sql, "version", VERSION);
    hst_sql_define_integer(&server->sql, "shards", shards);
    return rc < 0 ? rc
                  : perform(server,
                            "INSERT INTO {here:layout} SELECT {version} AS version,"
                            " '{cluster}' AS cluster, {shards} AS shards",
                            err);
}

int hst_tables_create(struct hst_server *server, const char *cluster, struct hst_error *err)
{
    if (cluster && !hst_is_plain_name(cluster))
        return hst_fail(err, HST_EINVAL, "a cluster's name has letters, digits, _ and -");
    struct layout layout;
    int rc = read_layout(server, SELECT_LAYOUT("{here:layout}"), &layout, err);
    if (rc == HST_ESTATE)
        return create_tables(server, cluster, err);
    if (rc == 0 && cluster && strcmp(cluster, layout.cluster) != 0)
        return hst_fail(err, HST_EINVAL, "the tables of %s were not made for the cluster '%s'",
                        server->address.url, cluster);
    return rc;
}
