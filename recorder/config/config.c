/* Lays the sources of settings over each other, and fills in what depends on the machine. */
#include "recorder/config/config.h"

#include "recorder/config/config_file.h"
#include "store/base/numbers.h"
#include "store/base/text.h"
#include "store/base/units.h"
#include "store/file/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An empty variable is one that is not set. */
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

int hst_copy_sized(void *ours, size_t our_size, const void *theirs, const char *type,
                   struct hst_error *err)
{
    enum { SIZE_MAX_BYTES = 4096 };
    uint64_t size = *(const uint64_t *)theirs;
    if (size < sizeof(size) || size > SIZE_MAX_BYTES)
        return hst_fail(err, HST_EINVAL, "%s.size must be sizeof(struct %s)", type, type);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return hst_fail(err, HST_EINVAL, "%s sets a field that this version lacks", type);
    memcpy(ours, theirs, HST_MIN(size, our_size));
    return 0;
}

static int apply_option(const char *key, const char *value, struct hst_config *config,
                        struct hst_error *err)
{
    const struct hst_setting *setting = hst_setting_find(key, err);
    if (value && *value && hst_setting_apply(setting, value, "hst_options", config, err) < 0)
        return hst_fail_in(err, "hst_options: %s", key);
    return 0;
}

static int apply_options(const struct hst_options *options, struct hst_config *config,
                         struct hst_error *err)
{
    const struct {
        const char *key, *text;
        uint64_t number; /* If there is no text. */
        const char *unit;
    } fields[] = {
        {"db", .text = options->db},
        {"node", .text = options->node},
        {"labels", .text = options->labels},
        {"live_dir", .text = options->live_dir},
        {"trace", .text = options->trace},
        {"families", .text = options->families},
        {"pmu.events", .text = options->pmu_events},
        {"pmu.sample", .text = options->pmu_sample},
        {"period", .number = options->period_ms, .unit = "ms"},
        {"ring_size", .number = options->ring_bytes, .unit = ""},
        {"ignore_first", .number = options->ignore_first, .unit = ""},
        {"period_calls", .number = options->period_calls, .unit = ""},
    };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < HST_LENGTH(fields); i++) {
        char number[32] = "";
        if (fields[i].number)
            snprintf(number, sizeof(number), "%" PRIu64 "%s", fields[i].number, fields[i].unit);
        rc = apply_option(fields[i].key, fields[i].text ? fields[i].text : number, config, err);
    }
    return rc;
}

/* Scripts set HINDSTAT_ variables of their own, so only a near miss of ours is refused. */
static int refuse_misspelt_variables(struct hst_error *err)
{
    char known[HST_SETTINGS + 1][64] = {[HST_SETTINGS] = "HINDSTAT_CONFIG"};
    for (size_t i = 0; i < HST_SETTINGS; i++)
        hst_setting_variable(&hst_settings[i], known[i]);
    for (char **entry = environ; entry && *entry; entry++) {
        if (!hst_starts_with(*entry, "HINDSTAT_"))
            continue;
        char name[64];
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(*entry, "="), *entry);
        struct hst_nearest nearest = {.typed = name};
        bool is_known = false;
        for (size_t i = 0; i < HST_LENGTH(known); i++)
            is_known |= strcmp(name, known[i]) == 0;
        for (size_t i = 0; !is_known && i < HST_LENGTH(known); i++)
            hst_nearest_offer(&nearest, known[i]);
        size_t allowed = strlen(name) > strlen("HINDSTAT_") + 6 ? 2 : 1;
        if (nearest.best && nearest.distance <= allowed && variable(name))
            return hst_fail_unknown(err, "variable", &nearest);
    }
    return 0;
}

static int apply_variable(const struct hst_setting *setting, struct hst_config *config,
                          struct hst_error *err)
{
    char name[64];
    hst_setting_variable(setting, name);
    if (variable(name) && hst_setting_apply(setting, variable(name), name, config, err) < 0)
        return hst_fail_in(err, "%s", name);
    return 0;
}

static int add_rank(struct hst_config *config, struct hst_error *err)
{
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < HST_LENGTH(names) && !hst_labels_get(&config->labels, "rank"); i++) {
        const char *rank = variable(names[i]);
        if (rank && hst_labels_set(&config->labels, "rank", rank, err) < 0)
            return hst_fail_in(err, "%s", names[i]);
    }
    return 0;
}

/* Makes a path absolute, since the program may change its folder, and replaces ~ and %n. */
static int expand_path(char path[PATH_MAX], const char *node, struct hst_error *err)
{
    struct hst_buffer full = {0};
    const char *at = path;
    char folder[PATH_MAX];
    if (hst_starts_with(at, "~/") && variable("HOME")) {
        hst_buffer_add_text(&full, variable("HOME"));
        at++;
    } else if (*at != '/') {
        if (!getcwd(folder, sizeof(folder)))
            return hst_fail_errno(err, "cannot find the current folder, to place %s", path);
        hst_buffer_printf(&full, "%s/", folder[1] ? folder : "");
    }
    for (; *at; at++) {
        bool is_escaped = hst_starts_with(at, "%%n");
        at += is_escaped;
        if (is_escaped || !hst_starts_with(at, "%n")) {
            hst_buffer_add_char(&full, *at);
            continue;
        }
        for (const char *letter = node; *letter; letter++)
            hst_buffer_add(&full, *letter == '/' ? "_" : letter, 1);
        at++;
    }
    int rc = 0;
    const char *text = hst_buffer_text(&full);
    if (full.failed)
        rc = hst_fail_memory(err);
    else if (full.size >= PATH_MAX - 64) /* Room for the names of side files and segments. */
        rc = hst_fail(err, HST_EINVAL, "the path %.80s... is too long", text);
    else
        memcpy(path, text, full.size + 1);
    hst_buffer_free(&full);
    return rc;
}

static int finish(struct hst_config *config, struct hst_error *err)
{
    char node[HST_NODE_BYTES] = "";
    if (config->node[0])
        memcpy(node, config->node, sizeof(node));
    else
        gethostname(node, sizeof(node) - 1);
    hst_utf8_copy(config->node, sizeof(config->node), node);

    int64_t ring_bytes = 1;
    while (ring_bytes < config->ring_bytes)
        ring_bytes *= 2;
    config->ring_bytes = ring_bytes;
    if (!config->live_dir[0])
        hst_live_dir_default(config->live_dir);

    /* It is not repeated, as it may hold a password. */
    if (hst_starts_with(config->db + strcspn(config->db, ":/"), "://"))
        return hst_fail(err, HST_EINVAL,
                        "the store to record into is a local file, and no URL; `hindstat push` "
                        "sends it to a server");
    int rc = add_rank(config, err);
    if (rc == 0)
        rc = expand_path(config->db, config->node, err);
    return rc < 0 ? rc : expand_path(config->live_dir, config->node, err);
}

int hst_config_load(const struct hst_options *options, const char *file, struct hst_config *out,
                    struct hst_error *err)
{
    memset(out, 0, sizeof(*out));
    for (size_t i = 0; i < HST_SETTINGS; i++) {
        snprintf(out->origins[i], HST_ORIGIN_BYTES, "default");
        if (hst_settings[i].initial)
            hst_setting_apply(&hst_settings[i], hst_settings[i].initial, "default", out, err);
    }
    struct hst_options given = {0};
    int rc = options ? hst_copy_sized(&given, sizeof(given), options, "hst_options", err) : 0;
    if (rc == 0)
        rc = apply_options(&given, out, err);
    if (!file)
        file = variable("HINDSTAT_CONFIG") ? variable("HINDSTAT_CONFIG") : given.config;
    if (rc == 0 && file && *file)
        rc = hst_config_read_file(file, out, err);
    for (size_t i = 0; rc == 0 && i < HST_SETTINGS; i++)
        rc = apply_variable(&hst_settings[i], out, err);
    if (rc == 0)
        rc = refuse_misspelt_variables(err);
    return rc < 0 ? rc : finish(out, err);
}

bool hst_config_is_switched_off(void)
{
    const char *value = variable("HINDSTAT_ENABLED");
    bool on = true;
    struct hst_error ignored;
    return value && hst_parse_switch(value, &on, &ignored) == 0 && !on;
}

bool hst_config_is_same(const struct hst_config *a, const struct hst_config *b)
{
    struct hst_buffer shown[2] = {0};
    for (size_t i = 0; i < 2 * (size_t)HST_SETTINGS; i++) {
        hst_setting_show(&hst_settings[i / 2], i % 2 ? b : a, &shown[i % 2]);
        hst_buffer_add_char(&shown[i % 2], '\n');
    }
    bool is_same = strcmp(hst_buffer_text(&shown[0]), hst_buffer_text(&shown[1])) == 0 &&
                   !shown[0].failed && !shown[1].failed;
    hst_buffer_free(&shown[0]);
    hst_buffer_free(&shown[1]);
    return is_same;
}

void hst_live_dir_default(char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "/dev/shm/" HST_PRIVATE_FOLDER, geteuid());
}

int hst_config_resolve_store(struct hst_config *config, struct hst_error *err)
{
    char *path;
    int rc = hst_store_resolve_path(config->db, &path, err);
    if (rc == 0) {
        snprintf(config->db, sizeof(config->db), "%s", path);
        free(path);
    }
    return rc;
}
