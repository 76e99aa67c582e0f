/*
 * No address, and no answer of a server, harms a command. An input's first line is the address.
 * The second has the number of a command and an HTTP status, and the rest is `server_answers`.
 */
#include "tests/fuzz/full_store.h"

#define AT_SERVER " -d " SERVER

static const char *const commands[] = {
    "latency --by node --every 1d" AT_SERVER,
    "failures --by outcome" AT_SERVER,
    "slowest --by node" AT_SERVER,
    "deltas" AT_SERVER,
    "gauges --by node" AT_SERVER,
    "pmu --by node" AT_SERVER,
    "runs" AT_SERVER,
    "series" AT_SERVER,
    "incidents" AT_SERVER,
    PUSH,
};

static void check_address(const char *url)
{
    struct hst_arena arena = {0};
    struct hst_address address;
    struct hst_error err;
    if (hst_address_parse(url, &arena, &address, &err) == 0) {
        const char *host = strstr(address.endpoint, "://") + 3;
        REQUIRE(host[strcspn(host, "/@?#\\ ")] == '/' && !strchr(host, '/')[1]);
        REQUIRE(*address.database && !strpbrk(address.database, "`'\\/{}$ "));
    }
    hst_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size);
    char *rest = text;
    check_address(strsep(&rest, "\n"));
    char *numbers = strsep(&rest, "\n");
    if (rest) {
        const char *command = commands[strtoul(numbers, &numbers, 10) % HST_LENGTH(commands)];
        const struct hst_buffer *store = full_store();
        enter_own_folder();
        if (!strstr(command, AT_SERVER))
            write_file("store.db", store->data, store->size);
        server_status = strtol(numbers, NULL, 10) ?: 200;
        server_answers = rest;
        run_command(command);
    }
    free(text);
    return 0;
}
