/* A head, the numbers that are present, and the texts that are, each with its NUL. */
#include "query/formats/import/frame/packed_event.h"

enum { NUMBERS = 4, TEXTS = 3, HAS_VALUE = 1 << (NUMBERS + TEXTS) };

struct __attribute__((packed)) head {
    uint32_t series, track;
    uint8_t type, scope, outcome, depth;
    bool is_async;
    uint8_t present; /* A bit for each number, then for each text, then for the value. */
};

#define NUMBERS_OF(event)                                                                          \
    {                                                                                              \
        &(event)->id, &(event)->device, &(event)->stream, &(event)->correlation                    \
    }
#define TEXTS_OF(event)                                                                            \
    {                                                                                              \
        &(event)->category, &(event)->id_text, &(event)->args                                      \
    }

void *hst_sort_packed_event(struct hst_sorter *sorter, struct hst_sort_key key, size_t own_bytes,
                            const struct hst_trace_event *event)
{
    const struct hst_optional *numbers[NUMBERS] = NUMBERS_OF(event);
    const char *const *texts[TEXTS] = TEXTS_OF(event);
    size_t sizes[TEXTS];
    unsigned present = hst_event_has_value(event) ? HAS_VALUE : 0;
    size_t size = own_bytes + sizeof(struct head) + (present ? sizeof(event->value) : 0);
#pragma GCC unroll 4
    for (int i = 0; i < NUMBERS; i++) {
        present |= (unsigned)numbers[i]->present << i;
        size += numbers[i]->present * sizeof(int64_t);
    }
#pragma GCC unroll 3
    for (int i = 0; i < TEXTS; i++) {
        present |= (unsigned)(*texts[i] != NULL) << (NUMBERS + i);
        size += sizes[i] = *texts[i] ? strlen(*texts[i]) + 1 : 0;
    }

    char *record = hst_sorter_add(sorter, key, size);
    if (!record)
        return NULL;
    struct head *head = (struct head *)(record + own_bytes);
    *head = (struct head){event->series,  (uint32_t)event->tid, event->type,     event->scope,
                          event->outcome, event->depth,         event->is_async, (uint8_t)present};
    char *at = (char *)(head + 1);
    if (present & HAS_VALUE)
        at = mempcpy(at, &event->value, sizeof(event->value));
#pragma GCC unroll 4
    for (int i = 0; i < NUMBERS; i++)
        if (numbers[i]->present)
            at = mempcpy(at, &numbers[i]->value, sizeof(int64_t));
#pragma GCC unroll 3
    for (int i = 0; i < TEXTS; i++)
        if (*texts[i])
            at = mempcpy(at, *texts[i], sizes[i]);
    return record;
}

void hst_unpack_event(const void *packed, struct hst_trace_event *event)
{
    struct hst_optional *numbers[NUMBERS] = NUMBERS_OF(event);
    const char **texts[TEXTS] = TEXTS_OF(event);
    const struct head *head = packed;
    const char *at = (const char *)(head + 1);
    *event = (struct hst_trace_event){.series = head->series,
                                      .tid = head->track,
                                      .type = head->type,
                                      .scope = head->scope,
                                      .outcome = head->outcome,
                                      .depth = head->depth,
                                      .is_async = head->is_async};
    if (head->present & HAS_VALUE) {
        memcpy(&event->value, at, sizeof(event->value));
        at += sizeof(event->value);
    }
#pragma GCC unroll 4
    for (int i = 0; i < NUMBERS; i++) {
        *numbers[i] = (struct hst_optional){.present = head->present >> i & 1};
        if (numbers[i]->present) {
            memcpy(&numbers[i]->value, at, sizeof(int64_t));
            at += sizeof(int64_t);
        }
    }
#pragma GCC unroll 3
    for (int i = 0; i < TEXTS; i++) {
        *texts[i] = head->present >> (NUMBERS + i) & 1 ? at : NULL;
        if (*texts[i] && i < TEXTS - 1)
            at += strlen(at) + 1;
    }
}
