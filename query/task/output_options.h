/* For the table of common options. Each takes an option's value, and returns 0 or an error code. */
#pragma once

#include "query/task/task.h"

int hst_set_format_by_ending(const char *path, struct hst_task *task);
int hst_set_format(const char *text, struct hst_task *task);
int hst_set_excel(const char *none, struct hst_task *task);
int hst_set_decimal_comma(const char *none, struct hst_task *task);
int hst_set_delimiter(const char *text, struct hst_task *task);
int hst_set_time_unit(const char *text, struct hst_task *task);
