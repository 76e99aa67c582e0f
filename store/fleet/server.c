#include "store/fleet/server.h"

#include "store/base/text.h"

enum { LINE_BYTES_MAX = 64 << 20, COMPLAINT_BYTES = 16384, HTTP_OK = 200 };

/* A profile on the server must not turn a missing shard or a limit into a shorter answer. */
static const char settings[] =
    "default_format=TabSeparated&insert_distributed_sync=1&skip_unavailable_shards=0"
    "&distributed_group_by_no_merge=0&read_overflow_mode=throw&group_by_overflow_mode=throw"
    "&sort_overflow_mode=throw&result_overflow_mode=throw&timeout_overflow_mode=throw"
    "&set_overflow_mode=throw&join_overflow_mode=throw&distinct_overflow_mode=throw&extremes=0"
    "&max_query_size=16777216&max_ast_elements=1000000&max_expanded_ast_elements=10000000";

/* The same for later settings, which a server refuses if it does not know them. */
static const struct {
    const char *name, *value;
} later_settings[] = {
    {"wait_for_async_insert", "1"},     /* Else rows are acknowledged before they are stored. */
    {"prefer_global_in_and_join", "0"}, /* Else one shard's tables choose the rows of all. */
    {"limit", "0"},
    {"read_overflow_mode_leaf", "throw"},
    {"timeout_overflow_mode_leaf", "throw"},
    {"use_query_cache", "0"},
    {"prefer_column_name_to_alias", "0"},
    {"aggregate_functions_null_for_empty", "0"},
};

struct answer {
    hst_row_visitor *visit;
    void *context;
    int rc;                 /* Of the visitor. */
    struct hst_buffer text; /* The line so far, or else all of the complaint. */
    bool is_complaint;
};

int hst_server_open(const char *url, struct hst_server **out, struct hst_error *err)
{
    struct hst_server *server = calloc(1, sizeof(*server));
    if (!server)
        return hst_fail_memory(err);
    int rc = hst_address_parse(url, &server->arena, &server->address, err);
    if (rc < 0 || (rc = hst_http_open(&server->address, &server->http, err)) < 0) {
        hst_server_close(server);
        return rc;
    }
    server->settings = settings;
    hst_sql_define(&server->sql, "database", server->address.database);
    hst_sql_define(&server->sql, "here", "`{database}`.$");
    hst_sql_define(&server->sql, "all", "{here:$}");
    hst_sql_define(&server->sql, "halves",
                   "sum(bitShiftRight($, 32)), sum(toUInt64(bitAnd($, 4294967295)))");
    *out = server;
    return 0;
}

void hst_server_close(struct hst_server *server)
{
    if (!server)
        return;
    hst_http_close(server->http);
    hst_sql_free(&server->sql);
    hst_arena_free(&server->arena);
    free(server);
}

static void take_line(struct answer *answer)
{
    static const char mark[] = "\t.\n";
    char *line = (char *)hst_buffer_text(&answer->text);
    answer->is_complaint = !answer->visit || !hst_ends_with(line, mark);
    if (answer->is_complaint)
        return;
    line[strlen(line) - strlen(mark) + 1] = '\0';
    struct hst_fields row = {.at = line};
    answer->rc = answer->visit(&row, answer->context);
    if (answer->rc == 0 && (row.failed || *row.at))
        answer->rc = HST_EFORMAT;
    hst_buffer_clear(&answer->text);
}

static bool receive(const char *data, size_t size, long status, void *context)
{
    struct answer *answer = context;
    answer->is_complaint |= status != HTTP_OK;
    for (const char *end = data + size; data < end && answer->rc == 0;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        const char *next = newline ? newline + 1 : end;
        hst_buffer_add(&answer->text, data, (size_t)(next - data));
        if (answer->text.failed)
            answer->rc = HST_ENOMEM;
        else if (newline && !answer->is_complaint)
            take_line(answer);
        data = next;
    }
    return answer->rc == 0 &&
           answer->text.size < (answer->is_complaint ? COMPLAINT_BYTES : LINE_BYTES_MAX);
}

/* On one line, from the server's code on. */
static const char *tidy_complaint(struct hst_buffer *complaint, const char *password)
{
    hst_buffer_text(complaint);
    if (complaint->failed)
        return "";
    char *text = (char *)complaint->data;
    for (char *at = text; password && *password && (at = strstr(at, password));) {
        memset(at, '*', strlen(password));
        at += strlen(password);
    }
    text = strstr(text, "Code: ") ?: text;
    const char *boilerplate = "e.displayText() = DB::";
    char *cut = strstr(text, boilerplate);
    if (cut)
        memmove(cut, cut + strlen(boilerplate), strlen(cut + strlen(boilerplate)) + 1);
    for (char *at = text; (at = strpbrk(at, "\r\n\t"));)
        *at = ' ';
    if ((cut = strstr(text, ", e.what() = ")))
        *cut = '\0';
    return hst_trim(text);
}

static int explain(const char *complaint, long status, struct hst_error *err)
{
    long code = hst_starts_with(complaint, "Code: ") ? strtol(complaint + 6, NULL, 10) : 0;
    switch (code) {
    case 192:
    case 193:
    case 194:
    case 516:
        return hst_fail(err, HST_EACCESS,
                        "the server refused the account; see HINDSTAT_CLICKHOUSE_USER and "
                        "HINDSTAT_CLICKHOUSE_PASSWORD: %.500s",
                        complaint);
    case 164:
        return hst_fail(err, HST_EACCESS,
                        "the account is read-only; reports need readonly=2, and push 0: %.500s",
                        complaint);
    case 60:
    case 81:
        return hst_fail(err, HST_ESTATE, "%.500s", complaint);
    case 32:
    case 209:
    case 210:
    case 279:
        return hst_fail(err, HST_EBUSY, "a shard is down, or lacks the tables: %.500s", complaint);
    default:
        break;
    }
    if (status == HTTP_OK)
        return hst_fail(err, HST_EBUSY, "the answer broke off: %.500s", complaint);
    bool may_pass = status >= 500 || status == 408 || status == 429;
    return hst_fail(err, may_pass ? HST_EBUSY : HST_EACCESS, "HTTP %ld: %.500s", status, complaint);
}

static int exchange(struct hst_server *server, const struct hst_buffer *statement,
                    struct answer *answer, struct hst_error *err)
{
    struct hst_http_request request = {server->settings, statement->data, statement->size, receive,
                                       answer};
    long status = 0;
    int rc = statement->failed ? hst_fail_memory(err)
                               : hst_http_post(server->http, &request, &status, err);
    if (answer->rc == HST_ENOMEM)
        rc = hst_fail_memory(err);
    else if (answer->text.size >= LINE_BYTES_MAX)
        rc = hst_fail(err, HST_EFORMAT, "the answer has a row that passes the limit of 64 MiB");
    else if (answer->rc < 0)
        rc = hst_fail(err, HST_EFORMAT, "the answer has a row that makes no sense");
    else if (answer->text.size || (status && status != HTTP_OK))
        rc = explain(tidy_complaint(&answer->text, server->address.password), status, err);
    hst_buffer_free(&answer->text);
    return rc < 0 ? hst_fail_in(err, "%s", server->address.url) : 0;
}

int hst_server_select(struct hst_server *server, const struct hst_sql *sql, const char *statement,
                      hst_row_visitor *visit, void *context, struct hst_error *err)
{
    struct hst_buffer text = {0};
    hst_sql_expand(sql, statement, &text);
    int rc = exchange(server, &text, &(struct answer){visit, .context = context}, err);
    hst_buffer_free(&text);
    return rc;
}

int hst_server_send(struct hst_server *server, const struct hst_buffer *statement,
                    struct hst_error *err)
{
    return exchange(server, statement, &(struct answer){0}, err);
}

static int take_known_settings(struct hst_fields *row, void *context)
{
    struct hst_server *server = context;
    const char *chosen = settings;
    for (size_t i = 0; chosen && i < HST_LENGTH(later_settings); i++)
        if (hst_field_integer(row))
            chosen = hst_arena_printf(&server->arena, "%s&%s=%s", chosen, later_settings[i].name,
                                      later_settings[i].value);
    server->settings = chosen ?: settings;
    return chosen ? 0 : HST_ENOMEM;
}

/* The answer is one row, so that a profile's `limit` cannot cut it. */
int hst_server_agree_settings(struct hst_server *server, struct hst_error *err)
{
    struct hst_buffer statement = {0};
    for (size_t i = 0; i < HST_LENGTH(later_settings); i++)
        hst_buffer_printf(&statement, "%s countIf(name = '%s')", i ? "," : "SELECT",
                          later_settings[i].name);
    hst_buffer_add_text(&statement, HST_ROW_END " FROM system.settings");
    server->settings = settings;
    int rc =
        exchange(server, &statement, &(struct answer){take_known_settings, .context = server}, err);
    hst_buffer_free(&statement);
    return rc;
}
