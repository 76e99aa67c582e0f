#include "store/model/trace_texts.h"

/* Before these comes a column for each field, which names the pattern of each of its texts. */
enum { PATTERNS = HST_TEXT_FIELDS, NUMBERS };
enum { PLACE = '0', DIGITS_MAX = 19 };

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* A leading zero is a number of its own, so each text comes back as it was. */
static inline uint64_t take_number(const char **text)
{
    const char *at = *text;
    uint64_t number = (uint64_t)(*at++ - '0');
    for (; number && is_digit(*at) && at - *text < DIGITS_MAX; at++)
        number = number * 10 + (uint64_t)(*at - '0');
    *text = at;
    return number;
}

static bool cut(struct hst_text_packer *packer, const char *text, size_t length)
{
    packer->cut_text.size = packer->cut_numbers.count = 0;
    char *out = (char *)hst_buffer_room(&packer->cut_text, length);
    if (!out || !hst_array_reserve(&packer->cut_numbers, length))
        return false;
    uint64_t *number = packer->cut_numbers.items;
    while (*text) {
        if (is_digit(*text)) {
            *number++ = take_number(&text);
            *out++ = PLACE;
        } else {
            *out++ = *text++;
        }
    }
    packer->cut_text.size = (size_t)(out - (char *)packer->cut_text.data);
    packer->cut_numbers.count = (size_t)(number - packer->cut_numbers.items);
    return true;
}

static struct hst_text_pattern *pattern_of_cut(struct hst_text_packer *packer)
{
    const uint8_t *text = packer->cut_text.data;
    size_t length = packer->cut_text.size;
    struct hst_text_pattern *pattern = hst_map_get(&packer->by_text, text, length);
    if (pattern || !(pattern = hst_arena_alloc(&packer->arena, sizeof(*pattern))))
        return pattern;
    *pattern = (struct hst_text_pattern){
        .text = hst_arena_copy(&packer->arena, text, length),
        .index = packer->patterns.count,
        .length = length,
        .places = packer->cut_numbers.count,
    };
    bool kept = pattern->text && hst_array_push(&packer->patterns, pattern) &&
                hst_map_put(&packer->by_text, pattern->text, length, pattern);
    return kept ? pattern : NULL;
}

static inline bool has_room_for_a_use(struct hst_text_pattern *pattern)
{
    return pattern &&
           hst_array_reserve(&pattern->numbers, pattern->numbers.count + pattern->places);
}

/* Most texts have the pattern of the one before. Returns the end of such a one, or else NULL. */
static const char *add_numbers_if_alike(struct hst_text_pattern *pattern, const char *text)
{
    uint64_t *number = pattern->numbers.items + pattern->numbers.count;
    for (const char *shape = pattern->text; *shape; shape++) {
        if (*shape == PLACE && is_digit(*text))
            *number++ = take_number(&text);
        else if (*shape != *text++)
            return NULL;
    }
    if (*text)
        return NULL;
    pattern->numbers.count += pattern->places;
    return text;
}

static struct hst_text_pattern *add_numbers(struct hst_text_packer *packer, const char *text,
                                            size_t length)
{
    struct hst_text_pattern *pattern = cut(packer, text, length) ? pattern_of_cut(packer) : NULL;
    if (!has_room_for_a_use(pattern))
        return NULL;
    for (size_t i = 0; i < pattern->places; i++)
        pattern->numbers.items[pattern->numbers.count++] = packer->cut_numbers.items[i];
    return pattern;
}

void hst_texts_add(struct hst_text_packer *packer, enum hst_text_field field, const char *text)
{
    struct hst_text_pattern *pattern = packer->latest[field];
    const char *end = has_room_for_a_use(pattern) ? add_numbers_if_alike(pattern, text) : NULL;
    size_t length = end ? (size_t)(end - text) : strlen(text);
    packer->bytes += length + 1;
    if (packer->bytes > HST_TEXTS_MAX || (!end && !(pattern = add_numbers(packer, text, length)))) {
        packer->failed = true;
        return;
    }
    packer->latest[field] = pattern;
    pattern->uses++;
    hst_column_put(&packer->columns[field], pattern->index);
}

/* Differences spread values that merely repeat, so they must save two bits a number. */
static bool wants_differences(const struct hst_text_pattern *pattern, size_t place)
{
    int64_t saved = 0;
    uint64_t previous = 0;
    for (size_t i = place; i < pattern->numbers.count; i += pattern->places) {
        uint64_t number = pattern->numbers.items[i];
        saved += __builtin_clzll(hst_zigzag(number - previous) | 1) - __builtin_clzll(number | 1);
        previous = number;
    }
    return saved > 2 * (int64_t)pattern->uses;
}

static void put_place(struct hst_buffer *column, const struct hst_text_pattern *pattern,
                      size_t place)
{
    bool as_differences = pattern->uses > 1 && wants_differences(pattern, place);
    if (pattern->uses > 1)
        hst_column_put(column, as_differences);
    uint64_t previous = 0;
    for (size_t i = place; i < pattern->numbers.count; i += pattern->places) {
        uint64_t number = pattern->numbers.items[i];
        hst_column_put(column, as_differences ? hst_zigzag(number - previous) : number);
        previous = number;
    }
}

bool hst_texts_pack(struct hst_text_packer *packer, struct ZSTD_CCtx_s *compressor,
                    struct hst_buffer *out)
{
    if (packer->failed || !packer->bytes)
        return !packer->failed;
    hst_array_each (pattern, &packer->patterns) {
        hst_buffer_add(&packer->columns[PATTERNS], (*pattern)->text, (*pattern)->length + 1);
        for (size_t place = 0; place < (*pattern)->places; place++)
            put_place(&packer->columns[NUMBERS], *pattern, place);
    }
    return hst_columns_pack(compressor, packer->bytes, packer->columns, HST_TEXT_COLUMNS, out);
}

void hst_texts_clear(struct hst_text_packer *packer)
{
    hst_array_each (pattern, &packer->patterns)
        hst_array_free(&(*pattern)->numbers);
    packer->patterns.count = packer->bytes = 0;
    packer->failed = false;
    memset(packer->latest, 0, sizeof(packer->latest));
    hst_map_free(&packer->by_text);
    hst_arena_free(&packer->arena);
    hst_buffer_clear(&packer->cut_text);
    for (int i = 0; i < HST_TEXT_COLUMNS; i++)
        hst_buffer_clear(&packer->columns[i]);
}

void hst_texts_free(struct hst_text_packer *packer)
{
    hst_texts_clear(packer);
    hst_array_free(&packer->patterns);
    hst_array_free(&packer->cut_numbers);
    hst_buffer_free(&packer->cut_text);
    for (int i = 0; i < HST_TEXT_COLUMNS; i++)
        hst_buffer_free(&packer->columns[i]);
}

static int read_patterns(struct hst_text_unpacker *unpacker)
{
    struct hst_reader *column = &unpacker->columns.readers[PATTERNS];
    while (column->at < column->end) {
        const uint8_t *end = memchr(column->at, '\0', (size_t)(column->end - column->at));
        if (!end || unpacker->patterns.count > UINT16_MAX * 2)
            return HST_EFORMAT;
        struct hst_text_pattern pattern = {.text = (const char *)column->at,
                                           .length = (size_t)(end - column->at)};
        for (; column->at <= end; column->at++)
            pattern.places += *column->at == PLACE;
        if (!hst_array_push(&unpacker->patterns, pattern))
            return HST_ENOMEM;
    }
    return 0;
}

static bool count_uses(struct hst_text_unpacker *unpacker)
{
    uint64_t least_bytes = 0;
    for (int field = 0; field < HST_TEXT_FIELDS; field++) {
        for (struct hst_reader column = unpacker->columns.readers[field]; column.at < column.end;) {
            uint64_t index = hst_read_varint(&column);
            if (column.failed || index >= unpacker->patterns.count)
                return false;
            unpacker->patterns.items[index].uses++;
            least_bytes += unpacker->patterns.items[index].length + 1;
        }
    }
    return least_bytes <= unpacker->columns.total && unpacker->columns.total <= HST_TEXTS_MAX;
}

/* Leaves `numbers.count` at 0: from here on it counts those that were used. */
static int read_numbers(struct hst_reader *column, struct hst_text_pattern *pattern)
{
    size_t count = pattern->uses * pattern->places;
    if (count && !hst_array_reserve(&pattern->numbers, count))
        return HST_ENOMEM;
    for (size_t place = 0; place < pattern->places; place++) {
        bool as_differences = pattern->uses > 1 && hst_read_varint(column);
        uint64_t number = 0;
        for (size_t i = place; i < count; i += pattern->places) {
            uint64_t stored = hst_read_varint(column);
            number = as_differences ? number + hst_unzigzag(stored) : stored;
            pattern->numbers.items[i] = number;
        }
    }
    return column->failed ? HST_EFORMAT : 0;
}

int hst_texts_open(struct hst_text_unpacker *unpacker, struct hst_reader *packed)
{
    int rc = hst_columns_open(packed, HST_TEXT_COLUMNS, &unpacker->columns);
    if (rc == 0)
        rc = read_patterns(unpacker);
    if (rc == 0 && !count_uses(unpacker))
        rc = HST_EFORMAT;
    for (size_t i = 0; rc == 0 && i < unpacker->patterns.count; i++)
        rc = read_numbers(&unpacker->columns.readers[NUMBERS], &unpacker->patterns.items[i]);
    return rc;
}

static bool write_number(struct hst_text_unpacker *unpacker, uint64_t number)
{
    char digits[DIGITS_MAX + 1];
    size_t count = 0;
    do
        digits[sizeof(digits) - ++count] = (char)('0' + number % 10);
    while (number /= 10);
    if (count > (size_t)(unpacker->end - unpacker->at))
        return false;
    unpacker->at = mempcpy(unpacker->at, digits + sizeof(digits) - count, count);
    return true;
}

const char *hst_texts_next(struct hst_text_unpacker *unpacker, enum hst_text_field field)
{
    struct hst_reader *column = &unpacker->columns.readers[field];
    if (column->at == column->end)
        return NULL;
    struct hst_text_pattern *pattern = &unpacker->patterns.items[hst_read_varint(column)];
    const char *text = unpacker->at;
    for (size_t i = 0; i <= pattern->length; i++) {
        if (unpacker->at == unpacker->end)
            return NULL;
        if (pattern->text[i] != PLACE)
            *unpacker->at++ = pattern->text[i];
        else if (!write_number(unpacker, pattern->numbers.items[pattern->numbers.count++]))
            return NULL;
    }
    return text;
}

void hst_texts_close(struct hst_text_unpacker *unpacker)
{
    hst_array_each (pattern, &unpacker->patterns)
        hst_array_free(&pattern->numbers);
    hst_array_free(&unpacker->patterns);
    free(unpacker->columns.plain);
}
