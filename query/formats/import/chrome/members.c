/* Picking an event's members out of its object. This is where an import spends most of its time. */
#include "query/formats/import/chrome/reader.h"

#define WORD(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)
#define RARE(name)                                                                                 \
    {                                                                                              \
#name, sizeof(#name) - 1, offsetof(struct hst_chrome_event, rare.name)                     \
    }

static const struct {
    char key[16];
    size_t size, offset;
} rare_members[] = {
    RARE(id),       RARE(id2),         RARE(scope),   RARE(s),
    RARE(bp),       RARE(bind_id),     RARE(flow_in), RARE(flow_out),
    RARE(hst_kind), RARE(hst_outcome), RARE(hst_id),  RARE(hst_labels),
};

static struct hst_json_value *rare_member(struct hst_chrome_event *event, const char *key,
                                          size_t size)
{
    for (size_t i = 0; i < HST_LENGTH(rare_members); i++) {
        if (rare_members[i].size == size && *rare_members[i].key == *key &&
            memcmp(rare_members[i].key, key, size) == 0) {
            event->has_rare = true;
            return (struct hst_json_value *)((char *)event + rare_members[i].offset);
        }
    }
    return NULL;
}

static inline struct hst_json_value *member(struct hst_chrome_event *event, const char *key,
                                            size_t size)
{
    switch (size > 4 ? 0 : hst_json_load(key) & ((UINT64_C(1) << 8 * size) - 1)) {
    case WORD('p', 'h', 0, 0):
        return &event->ph;
    case WORD('n', 'a', 'm', 'e'):
        return &event->name;
    case WORD('c', 'a', 't', 0):
        return &event->cat;
    case WORD('p', 'i', 'd', 0):
        return &event->pid;
    case WORD('t', 'i', 'd', 0):
        return &event->tid;
    case WORD('t', 's', 0, 0):
        return &event->ts;
    case WORD('d', 'u', 'r', 0):
        return &event->dur;
    case WORD('a', 'r', 'g', 's'):
        return &event->args;
    default:
        return rare_member(event, key, size);
    }
}

static struct hst_json_value *member_of_escaped_key(struct hst_chrome_event *event,
                                                    struct hst_json_value key)
{
    enum { WRITTEN_MAX = 6 * sizeof(rare_members->key) };
    uint8_t decoded[4 * WRITTEN_MAX] = {0}; /* So much that the buffer never grows. */
    struct hst_buffer text = {.data = decoded, .capacity = sizeof(decoded)};
    if (key.size > WRITTEN_MAX)
        return NULL;
    hst_json_add_decoded(&text, &key);
    return member(event, (const char *)decoded, text.size);
}

static inline void clear(struct hst_chrome_event *event)
{
    event->ph = event->name = event->cat = event->pid = event->tid = event->ts = event->dur =
        event->args = (struct hst_json_value){0};
    if (event->has_rare)
        memset(&event->rare, 0, sizeof(event->rare));
    event->has_rare = false;
}

/* Reads the key, and all up to the value. Notes them in `guess` if they fit in a word. */
static const char *read_key(struct hst_json_scanner *scanner, const char *at,
                            struct hst_chrome_event *event, struct hst_chrome_guess *guess,
                            struct hst_json_value **value)
{
    struct hst_json_value key;
    const char *stop = hst_json_scan_key(scanner, at, &key);
    if (!stop)
        return NULL;
    *value = key.is_rough ? member_of_escaped_key(event, key) : member(event, key.text, key.size);
    size_t size = (size_t)(stop - at) + (*stop == ' ');
    if (size <= sizeof(uint64_t)) {
        uint64_t mask = UINT64_MAX >> 8 * (sizeof(uint64_t) - size);
        bool is_rare = *value && (void *)*value >= (void *)&event->rare;
        *guess = (struct hst_chrome_guess){hst_json_load(at) & mask, mask, size, *value, is_rare};
    }
    return stop;
}

const char *hst_chrome_scan_event(struct hst_json_scanner *scanner, const char *at,
                                  struct hst_chrome_event *event)
{
    struct hst_json_value unused;
    clear(event);
    if (*at != '{')
        return hst_json_scan_value(scanner, at, &unused);
    if (*(at = hst_json_skip_space(at + 1)) == '}')
        return at + 1;
    for (size_t i = 0;; i++, at = hst_json_skip_space(at + 1)) {
        struct hst_chrome_guess *guess = &event->guesses[i % HST_LENGTH(event->guesses)];
        struct hst_json_value *value = guess->member;
        if (guess->size && (hst_json_load(at) & guess->mask) == guess->word) {
            at += guess->size;
            event->has_rare |= guess->is_rare;
        } else if (!(at = read_key(scanner, at, event, guess, &value))) {
            return NULL;
        }
        if (!(at = hst_json_scan_value(scanner, hst_json_skip_space(at), value ?: &unused)))
            return NULL;
        if (*at != ',' && *(at = hst_json_skip_space(at)) != ',')
            return *at == '}' ? at + 1 : hst_json_fault(scanner, at, "',' or '}'");
    }
}
