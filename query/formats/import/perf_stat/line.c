/*
 * perf quotes nothing. The separator may also lie inside an event's terms, a thread's name, and, as
 * a decimal comma, inside a number. So fields are told by their shape, and not by their place.
 */
#include "query/formats/import/perf_stat/line.h"

#include "store/base/text.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"

enum { FIELDS_MAX = 128, VALUE_DIGITS_MAX = 28, DECIMALS_MAX = 9, TIME_DECIMALS = 9 };

struct fields {
    struct hst_line_text all[FIELDS_MAX];
    size_t count, next;
    const char *separator;
};

static const char *const states[] = {
    [HST_LINE_NOT_COUNTED] = "<not counted>", [HST_LINE_NOT_SUPPORTED] = "<not supported>"};

static void split(const char *text, struct fields *out)
{
    size_t step = strlen(out->separator);
    for (out->count = out->next = 0; text && out->count < FIELDS_MAX;) {
        const char *end = strstr(hst_starts_with(text, "<not ") ? text + 5 : text, out->separator);
        struct hst_line_text field = {text, (int)(end ? (size_t)(end - text) : strlen(text))};
        for (; field.length && *field.at == ' '; field.length--)
            field.at++;
        while (field.length && field.at[field.length - 1] == ' ')
            field.length--;
        out->all[out->count++] = field;
        text = end ? end + step : NULL;
    }
}

static struct hst_line_text field_at(const struct fields *fields, size_t index)
{
    return index < fields->count ? fields->all[index] : (struct hst_line_text){"", 0};
}

static struct hst_line_text joined(const struct fields *fields, size_t first, size_t last)
{
    struct hst_line_text start = field_at(fields, first);
    struct hst_line_text end = last < fields->count ? field_at(fields, last) : start;
    return (struct hst_line_text){start.at, (int)(end.at - start.at) + end.length};
}

static int leading(struct hst_line_text text, const char *set)
{
    int count = 0;
    while (count < text.length && strchr(set, text.at[count]))
        count++;
    return count;
}

static bool is_whole(struct hst_line_text text)
{
    return text.length && leading(text, DIGITS) == text.length;
}

static bool is_text(struct hst_line_text text, const char *other)
{
    return (size_t)text.length == strlen(other) && memcmp(text.at, other, strlen(other)) == 0;
}

/* Reads "12", "12.50", "12,50", or that in two fields. Returns how many fields it takes. */
static size_t read_number(const struct fields *fields, size_t index, bool needs_decimals,
                          hst_int128 *digits, int *decimals)
{
    struct hst_line_text text = field_at(fields, index);
    size_t used = 1;
    if (strcmp(fields->separator, ",") == 0 && is_whole(text) &&
        is_whole(field_at(fields, index + 1)))
        text = joined(fields, index, index + used++);
    int whole = leading(text, DIGITS);
    *decimals = whole < text.length ? text.length - whole - 1 : 0;
    if (!whole || text.length > VALUE_DIGITS_MAX || *decimals > DECIMALS_MAX ||
        (needs_decimals && *decimals != 2))
        return 0;
    if (whole < text.length && (!strchr(".,", text.at[whole]) ||
                                !is_whole((struct hst_line_text){text.at + whole + 1, *decimals})))
        return 0;
    *digits = 0;
    for (int i = 0; i < text.length; i++)
        *digits = i == whole ? *digits : *digits * 10 + (text.at[i] - '0');
    return used;
}

static bool take_value(struct fields *fields, struct hst_interval_line *line)
{
    for (line->state = HST_LINE_NOT_SUPPORTED; line->state != HST_LINE_COUNTED; line->state--) {
        if (is_text(field_at(fields, fields->next), states[line->state])) {
            fields->next++;
            return true;
        }
    }
    size_t used = read_number(fields, fields->next, false, &line->digits, &line->decimals);
    fields->next += used;
    return used;
}

/* "S0", "S0-D0-C3", "S0-D0-L3-ID0", "S0-D0-CLS2" or "N1". */
static bool is_topology(struct hst_line_text text)
{
    if (text.length < 2 || !strchr("SN", text.at[0]) || !isdigit((unsigned char)text.at[1]))
        return false;
    for (int i = 0; i + 1 < text.length; i++)
        if (text.at[i] == '-' && !strchr("DCLI", text.at[i + 1]))
            return false;
    return leading(text, "SNDCLI-" DIGITS) == text.length;
}

static bool ends_with_tid(struct hst_line_text text)
{
    int at = text.length;
    while (at > 0 && isdigit((unsigned char)text.at[at - 1]))
        at--;
    return at > 0 && at < text.length && text.at[at - 1] == '-';
}

static void take_scope(struct fields *fields, struct hst_interval_line *line)
{
    struct hst_line_text first = field_at(fields, 0);
    line->scope_name = first;
    if (first.length > 3 && hst_starts_with(first.at, "CPU") &&
        is_whole((struct hst_line_text){first.at + 3, first.length - 3})) {
        line->scope = HST_SCOPE_CPU;
        fields->next = 1;
    } else if (is_topology(first) && is_whole(field_at(fields, 1))) {
        line->scope = HST_SCOPE_TOPOLOGY;
        fields->next = 2;
    } else if (first.length && first.at[0] != '<' && leading(first, DIGITS ".,") < first.length) {
        size_t last = 0;
        while (last < fields->count && !ends_with_tid(fields->all[last]))
            last++;
        line->scope = HST_SCOPE_THREAD;
        line->scope_name = last < fields->count ? joined(fields, 0, last) : first;
        fields->next = last + 1;
    } else {
        line->scope_name.length = 0;
    }
}

/* Returns the place of RUNNING, or 0. */
static size_t take_times(const struct fields *fields, struct hst_interval_line *line)
{
    for (size_t at = fields->next + 1; at < fields->count; at++) {
        struct hst_line_text running = fields->all[at];
        hst_int128 share;
        int decimals;
        if (!is_whole(running) || running.length > 19 ||
            !read_number(fields, at + 1, true, &share, &decimals) || share > 100000)
            continue;
        hst_int128 running_ns = 0;
        for (int i = 0; i < running.length; i++)
            running_ns = running_ns * 10 + (running.at[i] - '0');
        line->running_ns = hst_saturate(running_ns);
        line->running_share = (int)HST_MIN(share, 10000);
        return at;
    }
    return 0;
}

static bool has_open_terms(struct hst_line_text event)
{
    int slashes = hst_starts_with(event.at, "mem:") ? 0 : -1;
    for (int i = 0; slashes && i < event.length; i++)
        slashes = event.at[i] == '/' ? -slashes : slashes;
    return slashes > 0;
}

static void take_event(const struct fields *fields, size_t end, struct hst_interval_line *line)
{
    size_t first = fields->next;
    struct hst_line_text variance = fields->all[end - 1];
    if (end - 1 > first && variance.length && variance.at[variance.length - 1] == '%') {
        end--;
        end -= end - 1 > first && leading(variance, DIGITS) == variance.length - 1 &&
               is_whole(fields->all[end - 1]);
    }
    size_t last = first;
    while (last + 1 < end && (has_open_terms(joined(fields, first, last)) ||
                              (strchr(": ", *fields->separator) && fields->all[last + 1].length &&
                               fields->all[last + 1].at[0] != '/')))
        last++;
    line->event = joined(fields, first, last);
    if (last + 1 < end)
        line->cgroup = joined(fields, last + 1, end - 1);
}

static enum hst_line_sort parse_fields(const char *text, const char *separator,
                                       struct hst_interval_line *line)
{
    struct fields fields;
    fields.separator = separator;
    split(text, &fields);
    *line = (struct hst_interval_line){.cgroup.at = "", .time_ns = line->time_ns};
    take_scope(&fields, line);
    if (fields.next + 2 < fields.count && !fields.all[fields.next].length)
        return HST_LINE_METRIC;
    if (!take_value(&fields, line))
        return HST_LINE_OTHER;
    line->unit = field_at(&fields, fields.next++);
    size_t end = take_times(&fields, line);
    if (!end || !fields.all[fields.next].length)
        return HST_LINE_OTHER;
    take_event(&fields, end, line);
    return HST_LINE_COUNT;
}

/* Returns what follows the time, or NULL. */
static const char *take_time(const char *text, int64_t *time_ns)
{
    size_t whole = strspn(text, DIGITS);
    if (!whole || whole > 9 || text[whole] != '.' ||
        strspn(text + whole + 1, DIGITS) != TIME_DECIMALS)
        return NULL;
    *time_ns = 0;
    for (size_t i = 0; i <= whole + TIME_DECIMALS; i++)
        *time_ns = i == whole ? *time_ns : *time_ns * 10 + (text[i] - '0');
    return text + whole + 1 + TIME_DECIMALS;
}

static enum hst_line_sort parse_untimed(const char *text, const char *separator,
                                        struct hst_interval_line *out)
{
    static const char *const usual[] = {",", ";", "\t"};
    if (*separator && hst_starts_with(text, "summary"))
        return HST_LINE_UNTIMED;
    for (size_t i = 0; i < (*separator ? 1 : HST_LENGTH(usual)); i++)
        if (parse_fields(text, *separator ? separator : usual[i], out) == HST_LINE_COUNT)
            return HST_LINE_UNTIMED;
    return HST_LINE_OTHER;
}

enum hst_line_sort hst_interval_line_parse(const char *text, char separator[8],
                                           struct hst_interval_line *out)
{
    if (strnlen(text, HST_LINE_BYTES_MAX) == HST_LINE_BYTES_MAX)
        return HST_LINE_OTHER;
    text += strspn(text, " ");
    out->time_ns = 0;
    const char *rest = take_time(text, &out->time_ns);
    if (!rest)
        return parse_untimed(text, separator, out);
    if (*separator)
        return hst_starts_with(rest, separator)
                   ? parse_fields(rest + strlen(separator), separator, out)
                   : HST_LINE_OTHER;
    enum hst_line_sort sort = HST_LINE_OTHER;
    for (size_t length = 1;
         length < 8 && rest[length - 1] && !isalnum((unsigned char)rest[length - 1]); length++) {
        char tried[8] = "";
        memcpy(tried, rest, length);
        enum hst_line_sort found = parse_fields(rest + length, tried, out);
        if (found == HST_LINE_COUNT) {
            memcpy(separator, tried, sizeof(tried));
            return found;
        }
        sort = length == 1 && *rest != ' ' ? found : sort;
    }
    return sort;
}
