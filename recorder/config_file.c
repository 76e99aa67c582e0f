/*
 * The YAML file. A key may be nested (`pmu:` then `events:`) or dotted (`pmu.events:`). Each value
 * is turned into the text that its variable would hold, so both are parsed by the same code.
 */
#include "recorder/config_file.h"

#include "store/base/text.h"

#include <stdio.h>
#include <yaml.h>

enum { FILE_BYTES_MAX = 64 * 1024 };

struct reading {
    const char *path;
    yaml_document_t document;
    struct hst_config *config;
    size_t set_on_line[HST_SETTINGS];
    struct hst_error *err;
};

static yaml_node_t *node_at(struct reading *reading, int index)
{
    return yaml_document_get_node(&reading->document, index);
}

static int fail_at(struct reading *reading, const yaml_node_t *node)
{
    return hst_fail_in(reading->err, "%s:%zu", reading->path, node->start_mark.line + 1);
}

/* NULL if the node is not a single value. */
static const char *scalar_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    return scalar_of(node) && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           hst_word_index(nulls, scalar_of(node)) >= 0;
}

/* Appends a single value, or a mapping of them as pairs. */
static bool add_item(struct reading *reading, const struct hst_setting *setting,
                     const yaml_node_t *node, struct hst_buffer *text)
{
    if (scalar_of(node)) {
        hst_buffer_printf(text, "%s%s", text->size ? "," : "", scalar_of(node));
        return true;
    }
    if (node->type != YAML_MAPPING_NODE || !hst_setting_is_pairs(setting))
        return false;
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const char *key = scalar_of(node_at(reading, pair->key));
        const char *value = scalar_of(node_at(reading, pair->value));
        if (!key || !value)
            return false;
        hst_buffer_add_text(text, text->size ? "," : "");
        hst_labels_add_escaped(text, key);
        hst_buffer_add_char(text, '=');
        hst_labels_add_escaped(text, value);
    }
    return true;
}

static bool add_value(struct reading *reading, const struct hst_setting *setting,
                      const yaml_node_t *node, struct hst_buffer *text)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return add_item(reading, setting, node, text);
    const yaml_node_item_t *item = node->data.sequence.items.start;
    const yaml_node_item_t *end = node->data.sequence.items.top;
    if (!hst_setting_is_list(setting) && end - item != 1)
        return false;
    /* Aliases could repeat a long value many times. */
    for (; item < end && text->size < FILE_BYTES_MAX; item++)
        if (!add_item(reading, setting, node_at(reading, *item), text))
            return false;
    return true;
}

static int read_setting(struct reading *reading, const char *name, const yaml_node_t *key,
                        const yaml_node_t *value)
{
    const struct hst_setting *setting = hst_setting_find(name, reading->err);
    if (!setting)
        return fail_at(reading, key);
    size_t *line = &reading->set_on_line[setting - hst_settings];
    if (*line) {
        hst_error_set(reading->err, HST_EINVAL, "'%s' is already set on line %zu", name, *line);
        return fail_at(reading, key);
    }
    *line = key->start_mark.line + 1;
    if (is_null(value))
        return 0;

    struct hst_buffer text = {0};
    hst_buffer_printf(&text, "%s:%zu", reading->path, *line);
    char origin[HST_ORIGIN_BYTES];
    hst_utf8_copy(origin, sizeof(origin), hst_buffer_text(&text));
    text.size = 0;

    int rc;
    if (!add_value(reading, setting, value, &text))
        rc = hst_fail(reading->err, HST_EINVAL, "expected %s",
                      hst_setting_is_pairs(setting)  ? "lines of `key: value`"
                      : hst_setting_is_list(setting) ? "a value or a list of values"
                                                     : "a single value");
    else if (!*hst_buffer_text(&text) && text.failed)
        rc = hst_fail_memory(reading->err);
    else
        rc = hst_setting_apply(setting, hst_trim((char *)text.data), origin, reading->config,
                               reading->err);
    hst_buffer_free(&text);
    if (rc == 0)
        return 0;
    hst_error_prefix(reading->err, "%s", name);
    return fail_at(reading, key);
}

static bool is_section(const char *name, const yaml_node_t *value)
{
    size_t length = strlen(name);
    bool has_members = false;
    for (size_t i = 0; i < HST_SETTINGS; i++)
        has_members |=
            strncmp(hst_settings[i].key, name, length) == 0 && hst_settings[i].key[length] == '.';
    return has_members && (value->type == YAML_MAPPING_NODE || is_null(value));
}

/* NOLINTNEXTLINE(misc-no-recursion): sections do not nest, so it goes one level deep. */
static int read_mapping(struct reading *reading, const char *section, const yaml_node_t *mapping)
{
    if (!mapping || is_null(mapping))
        return 0;
    if (mapping->type != YAML_MAPPING_NODE) {
        hst_error_set(reading->err, HST_EINVAL,
                      "expected lines of `key: value`, such as `period: 10s`");
        return fail_at(reading, mapping);
    }
    int rc = 0;
    for (yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         rc == 0 && pair < mapping->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(reading, pair->key);
        const yaml_node_t *value = node_at(reading, pair->value);
        char name[128];
        snprintf(name, sizeof(name), "%.32s%s%.64s", section, *section ? "." : "",
                 scalar_of(key) ? scalar_of(key) : "");
        rc = is_section(name, value) ? read_mapping(reading, name, value)
                                     : read_setting(reading, name, key, value);
    }
    return rc;
}

static int fail_parser(const struct reading *reading, const yaml_parser_t *parser)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return hst_fail_memory(reading->err);
    if (parser->error == YAML_READER_ERROR)
        return hst_fail(reading->err, HST_EINVAL, "%s: at byte %zu: %s; save it as UTF-8",
                        reading->path, parser->problem_offset, parser->problem);
    bool may_be_tab = strstr(parser->problem, "cannot start any token");
    return hst_fail(reading->err, HST_EINVAL, "%s:%zu: not valid YAML: %s%s", reading->path,
                    parser->problem_mark.line + 1, parser->problem,
                    may_be_tab ? " (indent with spaces, and quote a value that starts with @ or %)"
                               : "");
}

static int read_documents(struct reading *reading, const char *text, size_t size)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return hst_fail_memory(reading->err);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    int rc = 0;
    for (bool has_more = true; rc == 0 && has_more;) {
        if (!yaml_parser_load(&parser, &reading->document)) {
            rc = fail_parser(reading, &parser);
            break;
        }
        const yaml_node_t *root = yaml_document_get_root_node(&reading->document);
        has_more = root != NULL;
        rc = read_mapping(reading, "", root);
        yaml_document_delete(&reading->document);
    }
    yaml_parser_delete(&parser);
    return rc;
}

int hst_config_read_file(const char *path, struct hst_config *config, struct hst_error *err)
{
    char *text = malloc(FILE_BYTES_MAX + 1);
    if (!text)
        return hst_fail_memory(err);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, FILE_BYTES_MAX + 1, file) : 0;
    int rc;
    if (!file || ferror(file))
        rc = hst_fail_errno(err, "cannot read the config file %s", path);
    else if (size > FILE_BYTES_MAX)
        rc = hst_fail(err, HST_EINVAL, "%s is larger than the limit of 64 KiB for a config file",
                      path);
    else
        rc = read_documents(&(struct reading){.path = path, .config = config, .err = err}, text,
                            size);
    if (file)
        fclose(file);
    free(text);
    return rc;
}
