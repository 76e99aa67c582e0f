/*
 * One histogram of an HdrHistogram log: base64 of a zlib stream, in the encodings V0 to V2.
 *
 * (1) A value counts as the top of its bucket, which is what HdrHistogram gives for a percentile.
 * (2) The sum is taken from the middles, as its mean is.
 */
#pragma once

#include "store/base/error.h"
#include "store/model/histogram.h"

/* Zero it, and set the unit. It may decode any number of histograms. */
struct hst_hlog_decoder {
    int64_t unit_ns;
    struct hst_histogram histogram; /* The last one, in nanoseconds. */
    int64_t total_ns;
    struct hst_buffer packed, plain;
};

/* Whether a text starts as such a histogram does. */
bool hst_hlog_is_histogram(const char *text);
int hst_hlog_decode(struct hst_hlog_decoder *decoder, const char *text, struct hst_error *err);
void hst_hlog_decoder_free(struct hst_hlog_decoder *decoder);
