/*
 * Where a ClickHouse server is, and who we are to it.
 *
 * (1) A URL holds no credentials, so it may be shown. One that is refused is never repeated.
 */
#pragma once

#include "store/base/arena.h"
#include "store/base/error.h"

struct hst_address {
    const char *url;      /* As it was given. */
    const char *endpoint; /* http://HOST:PORT/, or https. */
    const char *database;
    const char *user, *password, *ca_file; /* Each may be NULL. */
};

bool hst_is_server_url(const char *text);
/* Whether it may stand in SQL as the name of a database or a cluster. */
bool hst_is_plain_name(const char *name);
/* Takes the credentials from the environment. Texts go to `arena`. */
int hst_address_parse(const char *url, struct hst_arena *arena, struct hst_address *out,
                      struct hst_error *err);
