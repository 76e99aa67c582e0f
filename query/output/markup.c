#include "query/output/markup.h"

#include "query/output/spelling.h"
#include "store/base/text.h"

#include <string.h>

void hst_markup_add_text(struct hst_buffer *out, const char *text)
{
    struct hst_buffer safe = {0};
    hst_spell_safely(&safe, text);
    for (const char *at = hst_buffer_text(&safe); *at;) {
        uint32_t code;
        size_t length = hst_utf8_next(at, &code);
        if (code == 0xfffe || code == 0xffff) /* XML has no way to write these. */
            hst_buffer_printf(out, "\\u%04x", code);
        else if (strchr("<>&\"'", *at))
            hst_buffer_printf(out, "&#%u;", code);
        else
            hst_buffer_add(out, at, length);
        at += length;
    }
    out->failed |= safe.failed;
    hst_buffer_free(&safe);
}
