/*
 * The YAML file. A key may be nested (`pmu:` then `events:`) or dotted (`pmu.events:`). Each value
 * is turned into the text that its variable would hold, so both are parsed by the same code.
 */
#include "recorder/config/config_file.h"

#include "store/base/array.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <stdio.h>
#include <yaml.h>

enum { FILE_BYTES_MAX = 64 * 1024, DEPTH_MAX = 16, ITEMS_SEARCHED = 256 };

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

struct item {
    size_t end;
    const yaml_node_t *node;
};

/* A value as its variable would hold it, and the place in the file of each item of that text. */
struct value {
    struct hst_buffer text;
    HST_ARRAY(struct item) items;
};

static void end_item(struct value *value, const yaml_node_t *node)
{
    value->text.failed |= !hst_array_push(&value->items, ((struct item){value->text.size, node}));
}

/* Appends a single value, or a mapping of them as pairs. */
static bool add_items(struct reading *reading, const struct hst_setting *setting,
                      const yaml_node_t *node, struct value *out)
{
    struct hst_buffer *text = &out->text;
    if (scalar_of(node)) {
        hst_buffer_printf(text, "%s%s", text->size ? "," : "", scalar_of(node));
        end_item(out, node);
        return true;
    }
    if (node->type != YAML_MAPPING_NODE || !hst_setting_is_pairs(setting))
        return false;
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top && text->size < FILE_BYTES_MAX; pair++) {
        const char *key = scalar_of(node_at(reading, pair->key));
        const char *value = scalar_of(node_at(reading, pair->value));
        if (!key || !value)
            return false;
        hst_buffer_add_text(text, text->size ? "," : "");
        hst_labels_add_escaped(text, key);
        hst_buffer_add_char(text, '=');
        hst_labels_add_escaped(text, value);
        end_item(out, node_at(reading, pair->key));
    }
    return true;
}

static bool add_value(struct reading *reading, const struct hst_setting *setting,
                      const yaml_node_t *node, struct value *out)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return add_items(reading, setting, node, out);
    const yaml_node_item_t *item = node->data.sequence.items.start;
    const yaml_node_item_t *end = node->data.sequence.items.top;
    if (!hst_setting_is_list(setting) && end - item != 1)
        return false;
    /* Aliases could repeat a long value many times. */
    for (; item < end && out->text.size < FILE_BYTES_MAX; item++)
        if (!add_items(reading, setting, node_at(reading, *item), out))
            return false;
    return true;
}

static int apply_start(struct reading *reading, const struct hst_setting *setting,
                       struct value *value, size_t size, struct hst_error *err)
{
    char origin[HST_ORIGIN_BYTES];
    snprintf(origin, sizeof(origin), "%s:%zu", reading->path,
             reading->set_on_line[setting - hst_settings]);
    const char *whole = hst_buffer_text(&value->text);
    char *text = value->text.failed ? NULL : strndup(whole, size);
    int rc = text ? hst_setting_apply(setting, hst_trim(text), origin, reading->config, err)
                  : hst_fail_memory(err);
    free(text);
    return rc;
}

/* The first item with which the value fails as the whole does. An item alone may mean nothing. */
static const yaml_node_t *find_culprit(struct reading *reading, const struct hst_setting *setting,
                                       struct value *value, const yaml_node_t *key)
{
    for (size_t i = 0; i < HST_MIN(value->items.count, ITEMS_SEARCHED); i++) {
        struct hst_error err;
        if (apply_start(reading, setting, value, value->items.items[i].end, &err) < 0 &&
            strcmp(err.message, reading->err->message) == 0)
            return value->items.items[i].node;
    }
    return key;
}

static int apply_value(struct reading *reading, const struct hst_setting *setting,
                       const yaml_node_t *key, const yaml_node_t *node)
{
    struct value value = {0};
    const yaml_node_t *culprit = NULL;
    if (!add_value(reading, setting, node, &value)) {
        hst_error_set(reading->err, HST_EINVAL, "expected %s",
                      hst_setting_is_pairs(setting)  ? "lines of `key: value`"
                      : hst_setting_is_list(setting) ? "a value or a list of values"
                                                     : "a single value");
        culprit = key;
    } else if (apply_start(reading, setting, &value, value.text.size, reading->err) < 0) {
        culprit = find_culprit(reading, setting, &value, key);
    }
    hst_buffer_free(&value.text);
    hst_array_free(&value.items);
    if (!culprit)
        return 0;
    hst_error_prefix(reading->err, "%s", setting->key);
    return fail_at(reading, culprit);
}

/* A key with keys below it may be a mistyped section, too. */
static void name_nearest_section(const char *name, struct hst_error *err)
{
    struct hst_nearest nearest = {.typed = name};
    char sections[HST_SETTINGS][32];
    for (size_t i = 0; i < HST_SETTINGS; i++) {
        const char *key = hst_settings[i].key;
        snprintf(sections[i], sizeof(sections[i]), "%.*s", (int)strcspn(key, "."), key);
        hst_nearest_offer(&nearest, sections[i]);
        hst_nearest_offer(&nearest, key);
    }
    hst_fail_unknown(err, "key", &nearest);
}

static int read_setting(struct reading *reading, const char *name, const yaml_node_t *key,
                        const yaml_node_t *value)
{
    const struct hst_setting *setting = hst_setting_find(name, reading->err);
    if (!setting && value->type == YAML_MAPPING_NODE)
        name_nearest_section(name, reading->err);
    if (!setting)
        return fail_at(reading, key);
    size_t *line = &reading->set_on_line[setting - hst_settings];
    if (*line) {
        hst_error_set(reading->err, HST_EINVAL, "'%s' is already set on line %zu", name, *line);
        return fail_at(reading, key);
    }
    *line = key->start_mark.line + 1;
    return is_null(value) ? 0 : apply_value(reading, setting, key, value);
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
    /* The problem alone may say as little as "second occurrence", or lie at the file's end. */
    char context[128] = "";
    if (parser->context && !may_be_tab)
        snprintf(context, sizeof(context), "%s on line %zu: ", parser->context,
                 parser->context_mark.line + 1);
    return hst_fail(reading->err, HST_EINVAL, "%s:%zu: not valid YAML: %s%s%s", reading->path,
                    parser->problem_mark.line + 1, context, parser->problem,
                    may_be_tab ? " (indent with spaces, and quote a value that starts with @ or %)"
                               : "");
}

/* Refuses what would be cut short unseen, and nesting, for which libyaml takes quadratic time. */
static int screen(struct reading *reading, yaml_parser_t *parser)
{
    int depth = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_parser(reading, parser);
        type = event.type;
        depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
        bool has_nul = type == YAML_SCALAR_EVENT &&
                       memchr(event.data.scalar.value, 0, event.data.scalar.length);
        size_t line = event.start_mark.line + 1;
        yaml_event_delete(&event);
        if (has_nul || depth > DEPTH_MAX)
            return hst_fail(reading->err, HST_EINVAL, "%s:%zu: %s", reading->path, line,
                            has_nul ? "a text holds a NUL character" : "nested too deeply");
    }
    return 0;
}

static int read_documents(struct reading *reading, yaml_parser_t *parser)
{
    int rc = 0;
    for (bool has_more = true; rc == 0 && has_more;) {
        if (!yaml_parser_load(parser, &reading->document))
            return fail_parser(reading, parser);
        const yaml_node_t *root = yaml_document_get_root_node(&reading->document);
        has_more = root != NULL;
        rc = read_mapping(reading, "", root);
        yaml_document_delete(&reading->document);
    }
    return rc;
}

static int parse(struct reading *reading, const char *text, size_t size,
                 int (*pass)(struct reading *reading, yaml_parser_t *parser))
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return hst_fail_memory(reading->err);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    int rc = pass(reading, &parser);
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
    struct reading reading = {.path = path, .config = config, .err = err};
    int rc;
    if (!file || ferror(file))
        rc = hst_fail_errno(err, "cannot read the config file %s", path);
    else if (size > FILE_BYTES_MAX)
        rc = hst_fail(err, HST_EINVAL, "%s is larger than the limit of 64 KiB for a config file",
                      path);
    else if ((rc = parse(&reading, text, size, screen)) == 0)
        rc = parse(&reading, text, size, read_documents);
    if (file)
        fclose(file);
    free(text);
    return rc;
}
