#include "query/bulk/sorter.h"

#include "tests/unit/basics.h"

struct record {
    struct hst_sort_key key;
    size_t number, size;
};

static int compare_records(const void *left, const void *right)
{
    const struct record *a = left;
    const struct record *b = right;
    for (int i = 0; i < HST_SORT_KEYS; i++)
        if (a->key.of[i] != b->key.of[i])
            return HST_COMPARE(a->key.of[i], b->key.of[i]);
    return HST_COMPARE(a->number, b->number);
}

static uint8_t byte_of(const struct record *record, size_t at)
{
    return (uint8_t)(record->number * 31 + at);
}

static void add_random(struct hst_sorter *sorter, struct record *record, size_t number)
{
    static const int64_t values[] = {INT64_MIN, -1, 0, 7, INT64_MAX};
    *record =
        (struct record){.number = number, .size = random_below(500) ? random_below(20) : 9001};
    for (int i = 0; i < HST_SORT_KEYS; i++)
        record->key.of[i] = values[random_below(HST_LENGTH(values))];
    uint8_t *data = hst_sorter_add(sorter, record->key, record->size);
    assert_non_null(data);
    for (size_t i = 0; i < record->size; i++)
        data[i] = byte_of(record, i);
}

static void compare_with_qsort(struct hst_sorter *sorter, size_t count)
{
    struct record *records = calloc(count + 1, sizeof(*records));
    struct hst_error err;
    struct hst_sorted got;
    for (size_t i = 0; i < count; i++)
        add_random(sorter, &records[i], i);
    qsort(records, count, sizeof(*records), compare_records);
    for (const struct record *wanted = records; wanted < records + count; wanted++) {
        assert_int_equal(hst_sorter_next(sorter, &got, &err), 1);
        assert_memory_equal(&got.key, &wanted->key, sizeof(got.key));
        assert_int_equal(got.size, wanted->size);
        assert_int_equal((uintptr_t)got.data % 8, 0);
        for (size_t i = 0; i < got.size; i++)
            assert_int_equal(((uint8_t *)got.data)[i], byte_of(wanted, i));
    }
    assert_int_equal(hst_sorter_next(sorter, &got, &err), 0);
    assert_int_equal(hst_sorter_next(sorter, &got, &err), 0);
    hst_sorter_free(sorter);
    free(records);
}

static void sorts_stably_in_memory_and_on_disk(void **state)
{
    setenv("TMPDIR", *state, 1);
    const size_t budgets[] = {0, 1, 3000, 100000};
    const size_t counts[] = {0, 1, 2, 3, 64, 5000};
    for (size_t i = 0; i < HST_LENGTH(budgets); i++) {
        struct hst_sorter sorter = {.memory_bytes = budgets[i]};
        for (size_t j = 0; j < HST_LENGTH(counts); j++)
            compare_with_qsort(&sorter, counts[j]);
    }
    unsetenv("TMPDIR");
}

static void a_missing_folder_is_named_once_the_memory_is_full(void **state UNUSED)
{
    setenv("TMPDIR", "absent", 1);
    struct hst_sorter sorter = {.memory_bytes = 1000};
    struct hst_sorted got;
    struct hst_error err;
    assert_non_null(hst_sorter_add(&sorter, (struct hst_sort_key){{1}}, 1000));
    assert_null(hst_sorter_add(&sorter, (struct hst_sort_key){{2}}, 0));
    assert_true(hst_sorter_next(&sorter, &got, &err) < 0);
    assert_contains(err.message, "cannot sort in absent");
    hst_sorter_free(&sorter);
    unsetenv("TMPDIR");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(sorts_stably_in_memory_and_on_disk),
        scratch_test(a_missing_folder_is_named_once_the_memory_is_full),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
