/* What the fuzz targets share. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that must hold for every input. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* The input up to its first NUL, in a block of its own so that reading past it shows. Free it. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);
    REQUIRE(text);
    return text;
}
