/*
 * What the parts of the review's page share.
 *
 * (1) The page is whole without its script, which adds sorting and filtering.
 * (2) Users' text goes in through hst_markup_add_text alone, as the content of elements.
 * (3) It refers to nothing outside itself, and its policy forbids the browser to fetch anything.
 */
#pragma once

#include "query/output/markup.h"
#include "query/review/review.h"

/* Appends `<tag attributes>text</tag>`. `opening` is the tag with its attributes. */
void hst_page_element(struct hst_buffer *out, const char *opening, const char *text);
/* For people, in the task's arena. */
const char *hst_page_spelt(struct hst_review *review, struct hst_value value, enum hst_style style);

/* table.c: appends nothing for a result with no rows. */
void hst_page_table(struct hst_buffer *out, const struct hst_result *result,
                    const struct hst_dialect *dialect);
/* summary.c: the heading, and a tile for each question that a review answers. */
void hst_page_summary(struct hst_buffer *out, struct hst_review *review);
/* charts.c: appends nothing if no op was timed. */
int hst_page_charts(struct hst_buffer *out, struct hst_review *review);

/* summary.c: the time that the page is about, in words that need no escaping. */
const char *hst_page_time(struct hst_review *review);

static inline const char *hst_page_title(const struct hst_review *review)
{
    return hst_option_value(review->task, "title") ?: "Performance review";
}
