#include "query/stores/store_paths.h"

static const struct hst_column columns[] = {
    {"key", .help = "as in the YAML file"},
    {"value", .help = "in force"},
    {"origin", .help = "default, the file and line, or the variable"},
    {"variable", .help = "that overrules the file; not in tables", .audience = HST_FOR_PROGRAMS},
    {"help", .help = "what it does", .fit = HST_WRAPS},
    {0},
};

static int run(struct hst_task *task)
{
    if (task->operands.count > 1)
        return hst_fail(&task->err, HST_EINVAL, "config takes one file");
    int rc = hst_load_settings(task, task->operands.count ? task->operands.items[0] : NULL);
    if (rc < 0)
        return rc;
    hst_result_add_columns(&task->result, columns);
    struct hst_buffer value = {0};
    for (size_t i = 0; i < HST_SETTINGS; i++) {
        const struct hst_setting *setting = &hst_settings[i];
        char variable[64];
        hst_setting_variable(setting, variable);
        value.size = 0;
        hst_setting_show(setting, &task->config, &value);
        hst_put(&task->result, hst_text(setting->key),
                hst_text(value.size ? hst_buffer_text(&value) : NULL),
                hst_text(task->config.origins[i]), hst_text(variable), hst_text(setting->help));
    }
    rc = value.failed ? hst_fail_memory(&task->err) : 0;
    hst_buffer_free(&value);
    return rc;
}

const struct hst_command hst_command_config = {
    .name = "config",
    .summary = "Check a config file, and print the settings in force",
    .operands = "[FILE]",
    .description = "Reads FILE, or else HINDSTAT_CONFIG, and then the environment, as a recorder\n"
                   "would. It cannot see the hst_options of a program.",
    .examples = "config\n"
                "config /etc/hindstat.yaml\n",
    .takes = HST_TABULATES,
    .columns = columns,
    .run = run,
};
