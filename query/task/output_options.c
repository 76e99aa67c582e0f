/* The options that say how a result is written. */
#include "query/task/output_options.h"

#include "store/base/text.h"

#include <ctype.h>
#include <strings.h>

int hst_set_format_by_ending(const char *path, struct hst_task *task)
{
    const char *ending = strrchr(path, '.');
    task->format = hst_format_of_file(path);
    task->dialect.delimiter = ending && strcasecmp(ending, ".tsv") == 0 ? '\t' : '\0';
    return 0;
}

int hst_set_format(const char *text, struct hst_task *task)
{
    int format = hst_choose(hst_format_names, text, "format", &task->err);
    task->format = (enum hst_format)HST_MAX(format, 0);
    return HST_MIN(format, 0);
}

/* An option of CSV chooses it, unless another format was asked for. */
static int want_csv(struct hst_task *task)
{
    if (task->format == HST_TABLE && !hst_option_value(task, "format"))
        task->format = HST_CSV;
    return task->format == HST_CSV ? 0
                                   : hst_fail(&task->err, HST_EINVAL, "it is for CSV, not for %s",
                                              hst_format_names[task->format]);
}

int hst_set_excel(const char *none, struct hst_task *task)
{
    (void)none;
    task->dialect.for_excel = true;
    return want_csv(task);
}

int hst_set_decimal_comma(const char *none, struct hst_task *task)
{
    (void)none;
    task->dialect.has_decimal_comma = true;
    return want_csv(task);
}

int hst_set_delimiter(const char *text, struct hst_task *task)
{
    if (strcasecmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        text = "\t";
    bool is_mark = ispunct((unsigned char)*text) || *text == '\t' || *text == ' ';
    if (!is_mark || text[1] || *text == '"' || *text == '\'')
        return hst_fail(&task->err, HST_EINVAL,
                        "'%.64s' is not one mark such as , ; or |, nor the word tab", text);
    task->dialect.delimiter = *text;
    return want_csv(task);
}

int hst_set_time_unit(const char *text, struct hst_task *task)
{
    static const char *const names[] = {"ns", "us", "ms", "s", NULL};
    bool is_micro = strcmp(text, "µs") == 0 || strcmp(text, "μs") == 0;
    int unit = hst_choose(names, is_micro ? "us" : text, "unit", &task->err);
    if (unit >= 0)
        task->dialect.unit = (struct hst_time_unit){names[unit], 3 * unit};
    return HST_MIN(unit, 0);
}
