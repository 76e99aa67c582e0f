#include "query/formats/export/prometheus/names.h"

#include "store/base/map.h"
#include "store/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { STEM_MAX = 160, ROOM = STEM_MAX + 64 };

/* Words in lower case, with one _ between two. "kvCache.Hits" becomes "kv_cache_hits". */
static void spell_stem(const char *text, char stem[ROOM])
{
    size_t length = 0;
    unsigned char before = 0;
    for (; *text && length < STEM_MAX; before = (unsigned char)*text++) {
        unsigned char letter = (unsigned char)*text;
        if (!isalnum(letter))
            continue;
        if (length && (!isalnum(before) || (islower(before) && isupper(letter))))
            stem[length++] = '_';
        stem[length++] = (char)tolower(letter);
    }
    stem[length] = '\0';
}

static bool is_among(const char *words, const char *word, size_t length)
{
    for (const char *at = words; *at; at += strcspn(at, " ") + 1)
        if (strcspn(at, " ") == length && strncmp(at, word, length) == 0)
            return true;
    return false;
}

/* The words that promtool takes for a type, or for a unit that is not a base unit. */
static bool is_frowned_on(const char *word, size_t length)
{
    static const char plain[] =
        "counter gauge histogram summary s ms us ns sec b kb mb gb tb pb m h d ";
    static const char base_units[] =
        "amperes bytes celsius grams joules kelvin meters metres seconds volts ";
    static const char other_units[] = "minutes hours days weeks kelvins fahrenheit rankine inches "
                                      "yards miles bits calories pounds ounces ";
    static const char prefixes[] =
        "pico nano micro milli centi deci deca hecto kilo kibi mega mebi "
        "mibi giga gibi tera tebi peta pebi ";
    for (size_t cut = 1; cut < length; cut++)
        if (is_among(prefixes, word, cut) && (is_among(base_units, word + cut, length - cut) ||
                                              is_among(other_units, word + cut, length - cut)))
            return true;
    return is_among(plain, word, length) || is_among(other_units, word, length);
}

/* Each such word is joined to the one before it. The first has none, and gets an x. */
static void join_frowned_words(char *stem)
{
    for (char *word = stem; *word;) {
        size_t length = strcspn(word, "_");
        if (!is_frowned_on(word, length)) {
            word += length + (word[length] == '_');
            continue;
        }
        if (word == stem) {
            memmove(stem + 1, stem, strlen(stem) + 1);
            *stem = 'x';
        } else {
            memmove(word - 1, word, strlen(word) + 1);
        }
        word = stem;
    }
}

static const char *unit_ending(char *stem, const char *unit)
{
    if (unit && strcmp(unit, "ns") == 0) {
        (void)(hst_cut_suffix(stem, "_ns") || hst_cut_suffix(stem, "_seconds"));
        return "_seconds";
    }
    return unit && strcmp(unit, "bytes") == 0 && !strstr(stem, "bytes") ? "_bytes" : "";
}

static bool is_taken(const char *metric, enum hst_series_type type)
{
    static const char *const ours[] = {HST_METRIC_CALLS, HST_METRIC_DURATIONS, HST_METRIC_EVENTS,
                                       HST_METRIC_FRESHNESS, NULL};
    static const char *const endings[] = {"_total", "_count", "_sum", "_bucket", "_created"};
    for (size_t i = 0; type == HST_GAUGE && i < sizeof(endings) / sizeof(*endings); i++)
        if (hst_ends_with(metric, endings[i]))
            return true;
    return hst_word_index(ours, metric) >= 0;
}

const char *hst_metric_name(const char *name, enum hst_series_type type, const char *unit,
                            struct hst_arena *arena)
{
    char stem[ROOM];
    spell_stem(name + (hst_starts_with(name, "hindstat.") ? strlen("hindstat.") : 0), stem);
    if (!*stem)
        snprintf(stem, sizeof(stem), "unnamed");
    const char *total = type == HST_COUNTER ? "_total" : "";
    hst_cut_suffix(stem, total);
    const char *ending = unit_ending(stem, unit);
    join_frowned_words(stem);
    const char *metric = hst_arena_printf(arena, "hindstat_%s%s%s", stem, ending, total);
    return metric && is_taken(metric, type)
               ? hst_arena_printf(arena, "hindstat_%s%s_value%s", stem, ending, total)
               : metric;
}

static const char *label_name(const char *key, struct hst_arena *arena)
{
    static const char *const taken[] = {"name", "outcome",  "le", "quantile",
                                        "job",  "instance", NULL};
    char stem[ROOM];
    spell_stem(key, stem);
    bool gives_way = !islower((unsigned char)*stem) || hst_word_index(taken, stem) >= 0;
    return hst_arena_printf(arena, "%s%s",
                            !*stem      ? "label"
                            : gives_way ? "label_"
                                        : "",
                            stem)
               ?: "";
}

/* Of keys that clash, one that is a name already keeps it. No plain name has two _ in a row. */
void hst_label_names(const char *const *keys, size_t count, const char **names,
                     struct hst_arena *arena)
{
    const char **plain = hst_arena_alloc(arena, (count + 1) * sizeof(*plain));
    for (size_t i = 0; plain && i < count; i++)
        plain[i] = label_name(keys[i], arena);
    for (size_t i = 0; plain && i < count; i++) {
        bool clashes = false;
        for (size_t other = 0; other < count; other++)
            clashes |= other != i && strcmp(plain[other], plain[i]) == 0;
        names[i] = clashes && strcmp(plain[i], keys[i]) != 0
                       ? hst_arena_printf(arena, "%s__%012" PRIx64, plain[i],
                                          hst_hash(keys[i], strlen(keys[i])) >> 16)
                       : plain[i];
    }
}
