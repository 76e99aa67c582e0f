#include "store/fleet/question.h"

#include "store/base/text.h"

static bool is_key(const char *key, enum hst_builtin_key builtin)
{
    return strcmp(key, hst_builtin_keys[builtin]) == 0;
}

/* NULL for a key that is among the labels. */
static const char *column_of(const char *key)
{
    static const char *const columns[] = {[HST_KEY_NODE] = "node",
                                          [HST_KEY_PID] = "toString(pid)",
                                          [HST_KEY_RUN] = "id",
                                          [HST_KEY_NAME] = "name"};
    int builtin = hst_word_index(hst_builtin_keys, key);
    return builtin >= 0 && builtin < (int)HST_LENGTH(columns) ? columns[builtin] : NULL;
}

static void add_presence(struct hst_buffer *out, const char *key)
{
    hst_buffer_add_text(out, "has(label_keys, ");
    hst_sql_add_text(out, key);
    hst_buffer_add_char(out, ')');
}

static void add_value(struct hst_buffer *out, const char *key)
{
    hst_buffer_add_text(out, column_of(key) ?: "label_values[indexOf(label_keys, ");
    if (!column_of(key)) {
        hst_sql_add_text(out, key);
        hst_buffer_add_text(out, ")]");
    }
}

static bool is_glob(const struct hst_pattern *choice)
{
    return !choice->is_exact && strpbrk(choice->text, "*?");
}

/* A run may be named by the start of its id. */
static bool is_start(const char *key, const struct hst_pattern *choice)
{
    return !is_glob(choice) && *choice->text && is_key(key, HST_KEY_RUN);
}

static void add_alternative(struct hst_buffer *expression, const char *key,
                            const struct hst_pattern *choice)
{
    for (const char *at = choice->text; *at; at++) {
        if (!choice->is_exact && (*at == '*' || *at == '?'))
            hst_buffer_add_text(expression, *at == '*' ? ".*" : ".");
        else
            hst_buffer_printf(expression, "%s%c", strchr("\\|()^$.[]+{}*?", *at) ? "\\" : "", *at);
    }
    hst_buffer_add_text(expression, is_start(key, choice) ? ".*" : "");
}

/* What is stored is UTF-8, and so must an expression be. Other choices match nothing. */
static void add_expression(struct hst_buffer *out, const char *key,
                           const struct hst_pattern *choices, size_t count)
{
    struct hst_buffer expression = {0};
    for (const struct hst_pattern *choice = choices; choice < choices + count; choice++) {
        if (hst_utf8_valid(choice->text)) {
            hst_buffer_add_text(&expression, expression.size ? "|" : "(?s)^(");
            add_alternative(&expression, key, choice);
        }
    }
    hst_buffer_add_text(&expression, expression.size ? ")$" : "\xff");
    hst_buffer_add_text(out, expression.size > 1 ? "match(" : "equals(");
    add_value(out, key);
    hst_buffer_add_text(out, ", ");
    hst_sql_add_text(out, hst_buffer_text(&expression));
    hst_buffer_add_char(out, ')');
    out->failed |= expression.failed;
    hst_buffer_free(&expression);
}

static void add_match(struct hst_buffer *out, const char *key, const struct hst_pattern *choice)
{
    if (is_glob(choice) || is_start(key, choice)) {
        add_expression(out, key, choice, 1);
        return;
    }
    hst_buffer_add_text(out, "equals(");
    add_value(out, key);
    hst_buffer_add_text(out, ", ");
    hst_sql_add_text(out, choice->text);
    hst_buffer_add_char(out, ')');
}

/* A few terms can use the index. Thousands keep a server busy for minutes, so they become one. */
static void add_any(struct hst_buffer *out, const char *key, const struct hst_pattern *choices,
                    size_t count)
{
    enum { TERMS_MAX = 4 };
    hst_buffer_add_char(out, '(');
    if (count > TERMS_MAX)
        add_expression(out, key, choices, count);
    for (size_t i = 0; count <= TERMS_MAX && i < count; i++) {
        hst_buffer_add_text(out, i ? " OR " : "");
        add_match(out, key, &choices[i]);
    }
    hst_buffer_add_char(out, ')');
}

static bool are_alike(const struct hst_condition *a, const struct hst_condition *b)
{
    return a->negated == b->negated && strcmp(a->key, b->key) == 0;
}

/* The first of several `=`, or `!=`, on one key brings the others with it. */
static void add_condition(struct hst_buffer *out, const struct hst_filter *filter,
                          const struct hst_condition *condition)
{
    for (const struct hst_condition *other = filter->conditions.items; other < condition; other++)
        if (are_alike(other, condition))
            return;
    HST_ARRAY(struct hst_pattern) choices = {0};
    hst_array_each (other, &filter->conditions)
        if (are_alike(other, condition))
            out->failed |= !hst_array_push(&choices, ((struct hst_pattern){.text = other->value}));
    hst_buffer_add_text(out, condition->negated ? " AND NOT (" : " AND (");
    if (!column_of(condition->key)) {
        add_presence(out, condition->key);
        hst_buffer_add_text(out, " AND ");
    }
    add_any(out, condition->key, choices.items, choices.count);
    hst_buffer_add_char(out, ')');
    hst_array_free(&choices);
}

void hst_define_wanted(struct hst_sql *sql, const struct hst_filter *filter, bool leaves_outcome)
{
    struct hst_buffer text = {0};
    hst_buffer_add_text(&text, "{of_type}");
    if (filter->patterns.count) {
        hst_buffer_add_text(&text, " AND ");
        add_any(&text, "name", filter->patterns.items, filter->patterns.count);
    }
    hst_array_each (condition, &filter->conditions)
        if (!leaves_outcome || !is_key(condition->key, HST_KEY_OUTCOME))
            add_condition(&text, filter, condition);
    hst_sql_define_from(sql, "wanted", &text);
}

static void define_outcomes(struct hst_question *question)
{
    struct hst_filter on_outcomes = {0};
    hst_array_each (condition, &question->filter->conditions)
        if (is_key(condition->key, HST_KEY_OUTCOME))
            question->sql.arena.failed |= !hst_array_push(&on_outcomes.conditions, *condition);
    question->outcomes =
        hst_filter_outcomes(&on_outcomes, NULL, &(struct hst_series){.type = HST_OP});
    hst_array_free(&on_outcomes.conditions);
    hst_sql_define(
        &question->sql, "outcomes",
        hst_arena_printf(&question->sql.arena, "bitTest(%u, outcome)", question->outcomes));
}

static void define_cell(struct hst_question *question, const struct hst_grouping *grouping)
{
    struct hst_buffer text = {0};
    hst_buffer_add_text(&text, "concat(name, ''");
    if (!grouping)
        hst_buffer_add_text(&text, ", '\\0+', labels, '\\0+', id, '\\0+', node,"
                                   " '\\0+', toString(pid), '\\0+', toString(run_start_ns)");
    for (size_t i = 0; grouping && i < grouping->keys.count; i++) {
        const char *key = grouping->keys.items[i];
        question->by_period |= is_key(key, HST_KEY_PERIOD);
        if (column_of(key)) {
            hst_buffer_add_text(&text, ", '\\0+', ");
        } else {
            hst_buffer_add_text(&text, ", if(");
            add_presence(&text, key);
            hst_buffer_add_text(&text, ", '\\0+', '\\0-'), ");
        }
        add_value(&text, key);
    }
    hst_buffer_add_char(&text, ')');
    hst_sql_define_from(&question->sql, "cell", &text);
}

void hst_question_start(struct hst_question *question, const struct hst_catalog *catalog,
                        const struct hst_scan_request *request)
{
    const struct hst_filter *filter = request->filter;
    *question = (struct hst_question){
        .sql.outer = &catalog->server->sql,
        .filter = filter,
        .every_ns = request->grouping ? request->grouping->every_ns : 0,
        .by_period = !request->grouping,
    };
    struct hst_sql *sql = &question->sql;
    hst_sql_define(sql, "type", hst_type_names[request->type]);
    hst_sql_define(sql, "of_type", "type = '{type}'");
    hst_define_wanted(sql, filter, request->type == HST_OP);
    define_outcomes(question);
    define_cell(question, request->grouping);
    hst_sql_define_integer(sql, "until", filter->until_ns);
    hst_sql_define_integer(sql, "window_start", filter->since_ns);
    hst_sql_define_integer(sql, "warmup", HST_MIN(filter->warmup_ns, INT64_MAX / 2));
    hst_sql_define(sql, "since",
                   filter->warmup_ns ? "greatest({window_start}, run_start_ns + {warmup})"
                                     : "{window_start}");
    hst_define_slots(question, &catalog->extent);
}
