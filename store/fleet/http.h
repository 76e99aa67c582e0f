/*
 * POST requests to one server, through libcurl, which is loaded on first use.
 *
 * (1) It connects to the address alone: no proxy is used, and no redirect followed.
 * (2) A TLS certificate and its host name are always verified.
 * (3) An answer that was cut off, or whose end cannot be told from a cut, is an error.
 */
#pragma once

#include "store/fleet/address.h"

struct hst_http;

struct hst_http_request {
    const char *parameters; /* What follows the ? of the URL. */
    const void *body;
    size_t size;
    /* Gets the answer piece by piece, whatever its status. False ends the transfer. */
    bool (*receive)(const char *data, size_t size, long status, void *context);
    void *context;
};

/* The address must outlive it. */
int hst_http_open(const struct hst_address *address, struct hst_http **out, struct hst_error *err);
void hst_http_close(struct hst_http *http);
/* Sets `*status` if one came, even on failure. HST_EBUSY if another try may succeed. */
int hst_http_post(struct hst_http *http, const struct hst_http_request *request, long *status,
                  struct hst_error *err);
