/*
 * A thread's name may hold spaces, digits and colons. So a heading is read outward from its one
 * unmistakable word, the time or else the event, and the name is what is left at the start.
 */
#include "query/formats/import/stacks/perf_lines.h"

#include "store/base/numbers.h"
#include "store/base/text.h"
#include "store/base/units.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

enum { WORDS_MAX = 20, PERIOD_WIDTH = 10 };

struct word {
    char *text;
    size_t length;
};

/* The first words of a line. Those after them, and `at[WORDS_MAX]` onward, are empty. */
struct words {
    struct word at[WORDS_MAX + 3];
    size_t count;
};

static struct words split(const char *line)
{
    struct words words = {0};
    for (size_t i = 0; i < HST_LENGTH(words.at); i++) {
        line += strspn(line, BLANKS);
        words.at[i] = (struct word){(char *)line, i < WORDS_MAX ? strcspn(line, BLANKS) : 0};
        line += words.at[i].length;
        words.count += words.at[i].length > 0;
    }
    return words;
}

static bool is_made_of(struct word word, const char *letters)
{
    return word.length && strspn(word.text, letters) >= word.length;
}

static bool is_time(struct word word)
{
    size_t whole = strspn(word.text, DIGITS);
    return whole && word.text[whole] == '.' && word.length >= whole + 3 &&
           whole + strspn(word.text + whole + 1, DIGITS) + 2 == word.length &&
           word.text[word.length - 1] == ':';
}

static bool is_event(struct word word)
{
    return word.length > 1 && word.text[word.length - 1] == ':';
}

static bool is_cpu(struct word word)
{
    return word.length > 2 && word.text[0] == '[' && is_made_of(word, "[]-" DIGITS);
}

/* "4711", "4711/4712", or "-1" for a thread that is exiting. */
static bool is_thread(struct word word)
{
    return is_made_of(word, "/-" DIGITS) && strchr(DIGITS, word.text[word.length - 1]);
}

static size_t find_time(const struct words *words)
{
    size_t at = 0;
    while (at < words->count && !is_time(words->at[at]))
        at++;
    return at;
}

bool hst_perf_line_has_time(const char *line)
{
    struct words words = split(line);
    return find_time(&words) < words.count;
}

bool hst_perf_line_starts_with_address(const char *line)
{
    line += strspn(line, BLANKS);
    size_t length = strspn(line, HEX_DIGITS);
    return length && length <= 16 && (!line[length] || strchr(BLANKS, line[length]));
}

static struct hst_optional number_in(struct word word, int64_t scale)
{
    const char *text = word.text;
    int64_t number;
    return hst_scan_decimal(&text, scale, &number) ? hst_present(number) : (struct hst_optional){0};
}

/* Reads the words before `end`: the name, the thread, and what may follow that. */
static void read_who(const struct words *words, size_t end, struct hst_perf_heading *heading)
{
    const struct word *at = words->at;
    if (end >= 2 && at[end - 2].length == strlen("2026-03-01") && at[end - 2].text[4] == '-' &&
        is_made_of(at[end - 1], ":." DIGITS))
        end -= 2;
    if (end >= 2 && is_made_of(at[end - 1], "KUHGgMESp") && at[end - 1].length <= 2 &&
        (is_cpu(at[end - 2]) || is_thread(at[end - 2])))
        end--;
    end -= end && is_cpu(at[end - 1]);
    if (end && is_thread(at[end - 1])) {
        char *after;
        long first = strtol(at[--end].text, &after, 10);
        heading->tid = hst_present(*after == '/' ? strtol(after + 1, NULL, 10) : first);
        heading->pid = (struct hst_optional){first, *after == '/'};
    }
    if (end) {
        at[end - 1].text[at[end - 1].length] = '\0';
        heading->comm = at[0].text;
    }
}

/* With no event after it, a period differs from an address by the address that follows. */
static bool is_period_after_time(const struct word *at)
{
    return is_made_of(at[0], DIGITS) && (is_event(at[1]) || !at[1].length ||
                                         (is_made_of(at[1], HEX_DIGITS) && at[2].text[0] != '('));
}

/* With no time before it, a period differs from a thread by its wider column. */
static bool is_period_before_event(const struct words *words, size_t at)
{
    const struct word *word = &words->at[at];
    const char *column = at ? word[-1].text + word[-1].length + 1 : word->text;
    return is_made_of(*word, DIGITS) && at && word->text + word->length - column >= PERIOD_WIDTH;
}

static size_t find_event(const struct words *words)
{
    for (size_t at = 0; at < words->count; at++)
        if (is_event(words->at[at]) &&
            (at + 1 == words->count ||
             (at && (is_thread(words->at[at - 1]) || is_cpu(words->at[at - 1])))))
            return at;
    return words->count;
}

struct hst_perf_heading hst_parse_perf_heading(char *line)
{
    struct hst_perf_heading heading = {.comm = "", .event = ""};
    struct words words = split(line);
    size_t who_ends = find_time(&words);
    size_t next = who_ends + 1;
    if (who_ends < words.count) {
        heading.time_ns = number_in(words.at[who_ends], HST_SECOND);
        if (is_period_after_time(&words.at[next]))
            heading.period = number_in(words.at[next++], 1);
    } else {
        next = who_ends = find_event(&words);
        if (who_ends && is_period_before_event(&words, who_ends - 1))
            heading.period = number_in(words.at[--who_ends], 1);
    }
    struct word event = words.at[next];
    if (is_event(event) && !hst_starts_with(event.text, "PERF_RECORD_")) {
        event.text[event.length - 1] = '\0';
        heading.event = event.text;
        next++;
    }
    heading.rest = words.at[next].text;
    read_who(&words, who_ends, &heading);
    heading.is_certain = heading.time_ns.present ? heading.tid.present || heading.event[0]
                                                 : heading.tid.present && heading.event[0];
    return heading;
}

static void cut_offset(char *text)
{
    char *plus = strrchr(text, '+');
    if (plus && plus > text && hst_starts_with(plus, "+0x") &&
        !plus[3 + strspn(plus + 3, HEX_DIGITS)])
        *plus = '\0';
}

/* Cuts " (FILE)" off the end. Both a symbol and a path may have brackets of their own. */
static char *cut_file(char *text)
{
    size_t length = strlen(text);
    if (!length || text[length - 1] != ')')
        return text + length;
    char *at = text + length - 1;
    for (size_t open = 1; open && at > text;) {
        at--;
        open += (size_t)(*at == ')') - (size_t)(*at == '(');
    }
    if (*at != '(' || (at > text && at[-1] != ' '))
        return text + length;
    text[length - 1] = *at = '\0';
    return at + 1;
}

static const char *module_of(char *file)
{
    static const char deleted[] = " (deleted)";
    cut_offset(file);
    if (hst_ends_with(file, deleted))
        file[strlen(file) - strlen(deleted)] = '\0';
    const char *name = basename(file);
    if (hst_starts_with(file, "[kernel.kallsyms]") || hst_starts_with(name, "vmlinux"))
        return "[kernel]";
    if ((hst_starts_with(name, "perf-") && hst_ends_with(name, ".map")) ||
        hst_starts_with(name, "jitted-"))
        return "[jit]";
    return strcmp(file, "[unknown]") == 0 || strcmp(file, "inlined") == 0 ? "" : file;
}

struct hst_perf_frame hst_parse_perf_frame(char *line)
{
    struct hst_perf_frame frame = {.address = strtoull(line, &line, 16)};
    char *instruction = strstr(line, " ilen: ") ?: strstr(line, " insn: ");
    if (instruction)
        *instruction = '\0';
    line = hst_trim(line);
    frame.module = module_of(cut_file(line));
    line = hst_trim(line);
    cut_offset(line);
    frame.function = strcmp(line, "[unknown]") == 0 ? "" : line;
    return frame;
}
