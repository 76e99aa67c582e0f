/*
 * A ClickHouse server, alone or as the way into a cluster.
 *
 * (1) A statement succeeds only if every shard has done its part.
 * (2) An error may follow HTTP 200, even in the middle of a row. So each row ends with a mark, and
 *     whatever lacks it is the error.
 * (3) Errors name the server and never hold the password. HST_EBUSY means that another try may
 *     succeed, and HST_ESTATE that a database or table is missing.
 */
#pragma once

#include "store/fleet/fields.h"
#include "store/fleet/http.h"
#include "store/fleet/sql.h"

/* The last column of each SELECT whose rows come back; see (2). */
#define HST_ROW_END ", '.' AS row_end"

struct hst_server {
    struct hst_address address;
    struct hst_http *http;
    const char *settings; /* That go with each statement. */
    /*
     * {here:TABLE} is a table of the shard that runs the query, and {all:TABLE} that of all shards.
     * {halves:COLUMN} is its sum, for hst_field_sum.
     */
    struct hst_sql sql;
    struct hst_arena arena;
};

/* Returns 0, HST_ENOMEM or HST_EFORMAT. It must read all the fields. */
typedef int hst_row_visitor(struct hst_fields *row, void *context);

/* Does not connect yet. */
int hst_server_open(const char *url, struct hst_server **out, struct hst_error *err);
void hst_server_close(struct hst_server *server);
/* Asks which settings the server has. (1) holds only after this. */
int hst_server_agree_settings(struct hst_server *server, struct hst_error *err);

/* `sql` is the server's own, or has it as its outer. If this fails, the rows seen are not all. */
int hst_server_select(struct hst_server *server, const struct hst_sql *sql, const char *statement,
                      hst_row_visitor *visit, void *context, struct hst_error *err);
/* For a whole statement that gives no rows, with any data after it. */
int hst_server_send(struct hst_server *server, const struct hst_buffer *statement,
                    struct hst_error *err);
