/*
 * Libraries that few commands need are loaded when they are used. Each one that is linked would
 * slow the start of every command.
 *
 *     #define EACH_SYMBOL(DO) DO(sin) DO(cos)
 *     static struct { EACH_SYMBOL(HST_POINTER_TO) } libm;
 *     hst_load_library(files, (const char *[]){EACH_SYMBOL(HST_NAME_OF) NULL}, &libm, err);
 */
#pragma once

#include "store/base/error.h"

#define HST_POINTER_TO(symbol)                                                                     \
    __typeof__(symbol) *symbol; /* NOLINT(bugprone-macro-parentheses)                              \
                                 */
#define HST_NAME_OF(symbol) #symbol,

/* Loads the first of `files` that is there, for good. Both lists end with NULL. */
int hst_load_library(const char *const *files, const char *const *symbols, void *pointers,
                     struct hst_error *err);
