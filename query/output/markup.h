/* Users' text, in XML and HTML. */
#pragma once

#include "store/base/bytes.h"

/* Appends text that stays text in an element or a quoted attribute, spelt as for a terminal. */
void hst_markup_add_text(struct hst_buffer *out, const char *text);
