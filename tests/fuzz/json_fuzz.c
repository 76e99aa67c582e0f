/* What the scanner accepts becomes JSON that SQLite accepts, and its numbers are those of strtold.
 */
#include "query/formats/import/json/value.h"
#include "store/base/text.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>
#include <sqlite3.h>

static bool sqlite_accepts(const char *json)
{
    static sqlite3 *db;
    static sqlite3_stmt *query;
    if (!db) {
        REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
        REQUIRE(sqlite3_prepare_v2(db, "SELECT json_valid(?)", -1, &query, NULL) == SQLITE_OK);
    }
    sqlite3_bind_text(query, 1, json, -1, SQLITE_STATIC);
    bool is_valid = sqlite3_step(query) == SQLITE_ROW && sqlite3_column_int(query, 0);
    sqlite3_reset(query);
    return is_valid;
}

static void check_meaning(const struct hst_json_value *value)
{
    struct hst_buffer text = {0};
    hst_json_add_tidy(&text, value);
    REQUIRE(hst_utf8_valid(hst_buffer_text(&text)) && sqlite_accepts(hst_buffer_text(&text)));
    hst_buffer_clear(&text);
    if (value->type == HST_JSON_STRING)
        hst_json_add_decoded(&text, value);
    REQUIRE(hst_utf8_valid(hst_buffer_text(&text)) && strlen(hst_buffer_text(&text)) == text.size);
    hst_buffer_free(&text);

    struct hst_thousandths number;
    bool is_number = hst_json_thousandths(value, &number);
    REQUIRE(is_number || value->type != HST_JSON_NUMBER);
    long double wanted = is_number ? strtold(value->text, NULL) * 1000 : INFINITY;
    if (fabsl(wanted) < 1e35L)
        REQUIRE(fabsl((long double)number.nearest - wanted) <= 0.5L + fabsl(wanted) * 1e-17L);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + sizeof(uint64_t), 1);
    REQUIRE(text);
    memcpy(text, size ? (const void *)data : "", size);
    struct hst_json_scanner scanner = {.end = text + size};
    struct hst_json_value value;
    const char *end = hst_json_scan_value(&scanner, text, &value);
    REQUIRE((end ?: scanner.fault_at) <= scanner.end);
    if (end) {
        check_meaning(&value);
        struct hst_json_value key;
        struct hst_json_value member;
        for (const char *at = NULL; hst_json_next_member(&value, &at, &key, &member);)
            check_meaning(&member);
    }
    free(text);
    return 0;
}
