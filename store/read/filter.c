#include "store/read/filter.h"

#include "store/base/text.h"

#include <inttypes.h>
#include <stdio.h>

static const char *label_value(const char *json, const char *key, struct hst_key_scratch *scratch)
{
    struct hst_error ignored; /* Labels are checked when they are read from a store. */
    if (hst_labels_parse_json(json, &scratch->labels, &ignored) < 0)
        return NULL;
    return hst_labels_get(&scratch->labels, key);
}

static const char *series_value(const struct hst_series *series, enum hst_builtin_key key,
                                struct hst_key_scratch *scratch)
{
    switch (key) {
    case HST_KEY_NAME:
        return series->name;
    case HST_KEY_FAMILY:
        snprintf(scratch->text, sizeof(scratch->text), "%.*s", (int)hst_family_length(series->name),
                 series->name);
        return scratch->text;
    case HST_KEY_TYPE:
        return hst_type_names[series->type];
    case HST_KEY_KIND:
        return series->type == HST_OP ? hst_kind_names[series->kind] : NULL;
    default:
        return NULL;
    }
}

const char *hst_subject_value(const struct hst_subject *subject, const char *key,
                              struct hst_key_scratch *scratch)
{
    enum hst_builtin_key builtin = hst_word_index(hst_builtin_keys, key);
    switch (builtin) {
    case HST_KEY_NODE:
        return subject->run->node;
    case HST_KEY_PID:
        snprintf(scratch->text, sizeof(scratch->text), "%" PRId64, subject->run->pid);
        return scratch->text;
    case HST_KEY_RUN:
        return subject->run->id;
    case HST_KEY_OUTCOME:
        return subject->outcome >= 0 ? hst_outcome_names[subject->outcome] : NULL;
    case HST_KEY_LABEL: {
        const char *own =
            subject->series ? label_value(subject->series->labels, key, scratch) : NULL;
        return own ? own : label_value(subject->run->labels, key, scratch);
    }
    default:
        return subject->series ? series_value(subject->series, builtin, scratch) : NULL;
    }
}

bool hst_pattern_matches(const struct hst_pattern *pattern, const char *name)
{
    return pattern->is_exact ? strcmp(pattern->text, name) == 0
                             : hst_glob_matches(pattern->text, name);
}

bool hst_filter_matches_name(const struct hst_filter *filter, const char *name)
{
    hst_array_each (pattern, &filter->patterns)
        if (hst_pattern_matches(pattern, name))
            return true;
    return filter->patterns.count == 0;
}

static bool names_value(const struct hst_condition *condition, const char *value)
{
    if (!value)
        return false;
    if (strcmp(condition->key, "run") == 0 && *condition->value &&
        hst_starts_with(value, condition->value))
        return true;
    return hst_glob_matches(condition->value, value);
}

static bool holds(const struct hst_filter *filter, const struct hst_condition *condition,
                  const struct hst_subject *subject)
{
    struct hst_key_scratch scratch;
    const char *value = hst_subject_value(subject, condition->key, &scratch);
    if (condition->negated)
        return !names_value(condition, value);
    hst_array_each (choice, &filter->conditions)
        if (!choice->negated && strcmp(choice->key, condition->key) == 0 &&
            names_value(choice, value))
            return true;
    return false;
}

bool hst_filter_may_match_run(const struct hst_filter *filter, const struct hst_run *run)
{
    const struct hst_subject subject = {.run = run, .outcome = -1};
    hst_array_each (condition, &filter->conditions) {
        int key = hst_word_index(hst_builtin_keys, condition->key);
        if ((key == HST_KEY_NODE || key == HST_KEY_PID || key == HST_KEY_RUN) &&
            !holds(filter, condition, &subject))
            return false;
    }
    return true;
}

bool hst_filter_matches(const struct hst_filter *filter, const struct hst_subject *subject)
{
    if (filter->patterns.count &&
        !(subject->series && hst_filter_matches_name(filter, subject->series->name)))
        return false;
    hst_array_each (condition, &filter->conditions)
        if (!holds(filter, condition, subject))
            return false;
    return true;
}

unsigned hst_filter_outcomes(const struct hst_filter *filter, const struct hst_run *run,
                             const struct hst_series *series)
{
    bool asks_outcome = false;
    hst_array_each (condition, &filter->conditions)
        asks_outcome |= strcmp(condition->key, "outcome") == 0;

    struct hst_subject subject = {.run = run, .series = series, .outcome = -1};
    if (series->type != HST_OP || !asks_outcome)
        return hst_filter_matches(filter, &subject) ? (1U << HST_OUTCOMES) - 1 : 0;
    unsigned outcomes = 0;
    for (subject.outcome = 0; subject.outcome < HST_OUTCOMES; subject.outcome++)
        outcomes |= (unsigned)hst_filter_matches(filter, &subject) << subject.outcome;
    return outcomes;
}
