/* Folded stacks: "main;run;work 42", as stackcollapse, py-spy and async-profiler write them. */
#include "query/formats/import/stacks/gathering.h"
#include "store/base/text.h"

#define DIGITS "0123456789"

static bool is_number(const char *text)
{
    size_t whole = strspn(text, DIGITS);
    const char *end =
        text + whole + (text[whole] == '.' ? 1 + strspn(text + whole + 1, DIGITS) : 0);
    return whole && !*end;
}

/* Cuts the number off the end of a line, and gives it. NULL if it ends in none. */
static char *cut_number(char *line)
{
    char *end = line + strlen(line);
    while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
        *--end = '\0';
    char *start = end;
    while (start > line && start[-1] != ' ' && start[-1] != '\t')
        start--;
    if (start == line || !is_number(start))
        return NULL;
    start[-1] = '\0';
    return start;
}

static bool is_blank_or_comment(const char *line)
{
    line += strspn(line, " \t");
    return !*line || strcmp(line, "#") == 0 || hst_starts_with(line, "# ") ||
           hst_starts_with(line, "// ");
}

struct votes {
    size_t lines, with_number, with_calls, with_two_numbers;
};

static bool vote(void *context, char *line)
{
    struct votes *votes = context;
    if (is_blank_or_comment(line))
        return true;
    votes->lines++;
    if (cut_number(line)) {
        votes->with_number++;
        votes->with_calls += strchr(line, ';') != NULL;
        votes->with_two_numbers += cut_number(line) != NULL;
    }
    return true;
}

static bool recognises(const struct hst_import *import)
{
    struct votes votes = {0};
    hst_each_head_line(import, vote, &votes);
    if (!votes.lines) /* The first stack may be longer than the head. */
        return strlen(import->head) == import->head_size && !strchr(import->head, '\n') &&
               strchr(import->head, ';');
    return votes.with_number == votes.lines ||
           (votes.with_calls && 2 * votes.with_number >= votes.lines);
}

/* The stackcollapse scripts mark a frame in the kernel, or in code from a JIT compiler. */
static const char *module_of(const char *frame)
{
    return hst_ends_with(frame, "_[k]")                                   ? "[kernel]"
           : hst_ends_with(frame, "_[j]") || hst_ends_with(frame, "_[i]") ? "[jit]"
                                                                          : "";
}

struct reader {
    struct hst_gathering gathering;
    uint32_t series;
    bool has_rounded;
};

static int read_weight(struct reader *reader, const char *text, int64_t *weight)
{
    struct hst_import *import = reader->gathering.import;
    const char *fraction = text + strspn(text, DIGITS);
    hst_int128 value = *fraction && fraction[1] >= '5';
    hst_int128 whole = 0;
    for (const char *digit = text; digit < fraction && whole <= INT64_MAX; digit++)
        whole = whole * 10 + (*digit - '0');
    if ((value += whole) > INT64_MAX)
        return hst_fail(import->err, HST_EFORMAT, "the weight %.40s is past the limit of 2^63-1",
                        text);
    if (fraction[strspn(fraction, ".0")] && !reader->has_rounded) {
        hst_import_warn(import, "weights such as %.40s were rounded to whole numbers", text);
        reader->has_rounded = true;
    }
    *weight = (int64_t)value;
    return 0;
}

static int read_line(struct reader *reader, char *line)
{
    struct hst_gathering *gathering = &reader->gathering;
    if (is_blank_or_comment(line))
        return 0;
    const char *number = cut_number(line);
    if (!number) {
        hst_import_skip(gathering->import, "no_weight", "lines that do not end in a weight", 1);
        return 0;
    }
    int64_t weight = 0;
    int rc = read_weight(reader, number, &weight);
    if (rc < 0 || !weight)
        return rc;
    rc = hst_gather_start(gathering, gathering->import->modified_ns, reader->series, 0);
    line = hst_trim(line);
    for (const char *frame; rc == 0 && (frame = strsep(&line, ";"));)
        rc = hst_gather_frame(gathering, frame, module_of(frame));
    return rc < 0 ? rc : hst_gather_weight(gathering, weight, weight);
}

static int read_folded(struct hst_import *import)
{
    struct votes votes = {0};
    hst_each_head_line(import, vote, &votes);
    if (votes.lines > 1 && votes.with_two_numbers == votes.lines)
        return hst_fail(import->err, HST_EFORMAT,
                        "each line ends in two numbers, as those of a comparison do; import each "
                        "side's own file, with a --label");
    struct reader reader = {.gathering.import = import};
    int rc = hst_declare_sampled(import, "samples", NULL, &reader.series);
    for (char *line; rc == 0 && (rc = hst_stack_line(import, &line)) > 0;)
        rc = read_line(&reader, line);
    return hst_gather_end(&reader.gathering, rc);
}

const struct hst_importer hst_importer_folded = {
    .name = "folded",
    .description = "folded stacks",
    .recognises = recognises,
    .read = read_folded,
};
