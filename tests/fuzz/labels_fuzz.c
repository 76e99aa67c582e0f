/* Labels that are accepted, in either spelling, are written in a way that reads back the same. */
#include "store/model/labels.h"
#include "tests/fuzz/fuzz.h"

struct spelling {
    int (*parse)(const char *text, struct hst_labels *out, struct hst_error *err);
    void (*add)(struct hst_buffer *out, const struct hst_labels *labels);
};

static const struct spelling typed = {hst_labels_parse, hst_labels_add_text};
static const struct spelling json = {hst_labels_parse_json, hst_labels_add_json};

static void check_round_trip(const struct hst_labels *labels, const struct spelling *spelling)
{
    struct hst_buffer text = {0};
    struct hst_labels again;
    struct hst_error err;
    spelling->add(&text, labels);
    REQUIRE(spelling->parse(hst_buffer_text(&text), &again, &err) == 0);
    REQUIRE(again.count == labels->count);
    for (size_t i = 0; i < labels->count; i++) {
        REQUIRE(strcmp(hst_labels_key(&again, i), hst_labels_key(labels, i)) == 0);
        REQUIRE(strcmp(hst_labels_value(&again, i), hst_labels_value(labels, i)) == 0);
        REQUIRE(i == 0 || strcmp(hst_labels_key(labels, i - 1), hst_labels_key(labels, i)) < 0);
    }
    hst_buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    struct hst_labels labels;
    struct hst_error err;
    if (typed.parse(text, &labels, &err) == 0) {
        check_round_trip(&labels, &typed);
        check_round_trip(&labels, &json);
    }
    if (json.parse(text, &labels, &err) == 0)
        check_round_trip(&labels, &json);
    free(text);
    return 0;
}
