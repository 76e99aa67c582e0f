#include "recorder/config/choice.h"

#include "store/base/text.h"

#include <stdio.h>
#include <string.h>

_Static_assert(HST_ACTIVITY_ALL == (1 << HST_ACTIVITY_KINDS) - 1 &&
                   HST_ACTIVITY_MARKER == 1 << (HST_KIND_MARKER - HST_KIND_API),
               "the kinds of activity are the last kinds of op, in their order");

static const char *const *const kind_names = &hst_kind_names[HST_KIND_API];

struct list {
    char copy[HST_FILTER_BYTES];
    char *rest;
};

static int open_list(struct list *list, const char *text, struct hst_error *err)
{
    list->rest = list->copy;
    if (snprintf(list->copy, sizeof(list->copy), "%s", text) >= HST_FILTER_BYTES)
        return hst_fail(err, HST_EINVAL, "longer than the limit of %d bytes", HST_FILTER_BYTES - 1);
    return 0;
}

/* The next item that is not empty, or NULL. */
static char *next_item(struct list *list)
{
    for (char *item; (item = strsep(&list->rest, ","));)
        if (*(item = hst_trim(item)))
            return item;
    return NULL;
}

int hst_kinds_parse(const char *text, uint32_t *kinds, struct hst_error *err)
{
    const char *words[HST_ACTIVITY_KINDS + 3] = {[HST_ACTIVITY_KINDS] = "all", "none"};
    memcpy(words, kind_names, HST_ACTIVITY_KINDS * sizeof(*words));
    struct list list;
    int rc = open_list(&list, text, err);
    uint32_t found = 0;
    for (const char *word; rc >= 0 && (word = next_item(&list));)
        if ((rc = hst_choose(words, word, "kind", err)) >= 0 && rc <= HST_ACTIVITY_KINDS)
            found |= rc < HST_ACTIVITY_KINDS ? 1U << rc : HST_ACTIVITY_ALL;
    if (rc < 0)
        return rc;
    *kinds = found;
    return 0;
}

void hst_kinds_spell(struct hst_buffer *out, uint32_t kinds)
{
    const char *separator = "";
    for (unsigned i = 0; i < HST_ACTIVITY_KINDS; i++) {
        if (kinds >> i & 1) {
            hst_buffer_printf(out, "%s%s", separator, kind_names[i]);
            separator = ",";
        }
    }
    if (!*separator)
        hst_buffer_add_text(out, "none");
}

int hst_kinds_check(const char *text, struct hst_error *err)
{
    uint32_t kinds;
    return hst_kinds_parse(text, &kinds, err);
}

struct rule {
    uint32_t kinds;
    bool excludes;
    const char *glob;
};

static int parse_rule(char *item, struct rule *rule, struct hst_error *err)
{
    rule->kinds = HST_ACTIVITY_ALL;
    char *equals = item + strspn(item, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ ");
    if (*equals == '=') {
        *equals = '\0';
        int kind = hst_choose(kind_names, hst_trim(item), "kind", err);
        if (kind < 0)
            return kind;
        rule->kinds = 1U << kind;
        item = hst_trim(equals + 1);
    }
    rule->excludes = *item == '-';
    rule->glob = item + rule->excludes;
    return *rule->glob ? 0
                       : hst_fail(err, HST_EINVAL,
                                  "expected [KIND=][-]GLOB, as in kernel=gemm*,api=-cudaGet*");
}

int hst_name_filter_check(const char *filter, struct hst_error *err)
{
    struct list list;
    struct rule rule;
    int rc = open_list(&list, filter, err);
    for (char *item; rc == 0 && (item = next_item(&list));)
        rc = parse_rule(item, &rule, err);
    return rc;
}

bool hst_name_filter_passes(const char *filter, uint32_t kind, const char *name)
{
    struct list list;
    struct rule rule;
    struct hst_error ignored;
    bool needs_match = false;
    bool has_match = false;
    open_list(&list, filter, &ignored);
    for (char *item; (item = next_item(&list));) {
        if (parse_rule(item, &rule, &ignored) < 0 || !(rule.kinds & kind))
            continue;
        bool matches = hst_glob_matches(rule.glob, name);
        if (rule.excludes && matches)
            return false;
        needs_match |= !rule.excludes;
        has_match |= matches;
    }
    return has_match || !needs_match;
}
