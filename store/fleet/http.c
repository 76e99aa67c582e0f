#include "store/fleet/http.h"

#if defined(HST_WITHOUT_CURL) || !__has_include(<curl/curl.h>)

int hst_http_open(const struct hst_address *address, struct hst_http **out, struct hst_error *err)
{
    (void)address;
    (void)out;
    return hst_fail(err, HST_EINVAL, "this hindstat was built without libcurl, which servers need");
}

void hst_http_close(struct hst_http *http)
{
    (void)http;
}

int hst_http_post(struct hst_http *http, const struct hst_http_request *request, long *status,
                  struct hst_error *err)
{
    (void)request;
    *status = 0;
    return hst_http_open(NULL, &http, err);
}

#else

#include "store/base/bytes.h"
#include "store/base/library.h"
#include "store/base/numbers.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

enum { CONNECT_SECONDS = 10, SILENCE_SECONDS = 600 };

/* clang-format off */
#define EACH_SYMBOL(DO)                                                                            \
    DO(curl_easy_init) DO(curl_easy_setopt) DO(curl_easy_perform) DO(curl_easy_getinfo)            \
    DO(curl_easy_cleanup) DO(curl_easy_strerror)
/* clang-format on */
/* These are also macros, which would not take a pointer. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

struct hst_http {
    struct {
        EACH_SYMBOL(HST_POINTER_TO)
    } library;
    CURL *handle;
    const struct hst_address *address;
    struct hst_buffer url;
    char reason[CURL_ERROR_SIZE];

    /* Of the request under way. */
    const struct hst_http_request *request;
    bool has_known_end;
};

static int load_library(struct hst_http *http, struct hst_error *err)
{
    return hst_load_library((const char *[]){"libcurl.so.4", "libcurl-gnutls.so.4", NULL},
                            (const char *[]){EACH_SYMBOL(HST_NAME_OF) NULL}, &http->library, err);
}

static bool begins(const char *line, size_t size, const char *text)
{
    return size >= strlen(text) && strncasecmp(line, text, strlen(text)) == 0;
}

static size_t take_header(const char *line, size_t one, size_t size, void *context)
{
    struct hst_http *http = context;
    http->has_known_end |=
        begins(line, size, "content-length:") || begins(line, size, "transfer-encoding: chunked");
    return one * size;
}

static size_t take_body(const char *data, size_t one, size_t size, void *context)
{
    struct hst_http *http = context;
    long status = 0;
    http->library.curl_easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &status);
    return http->request->receive(data, size, status, http->request->context) ? one * size : 0;
}

#define SET(option, value)                                                                         \
    (http->library.curl_easy_setopt(http->handle, CURLOPT_##option, value) == CURLE_OK)

static bool configure(struct hst_http *http)
{
    /* Waiting for "100 Continue" would add a round trip to each batch. */
    static struct curl_slist content_type = {"Content-Type: application/octet-stream", NULL};
    static struct curl_slist headers = {"Expect:", &content_type};
    const struct hst_address *address = http->address;
    bool has_account = address->user || address->password;
    /* Else the system's folder of certificates is trusted too. Some builds have no such option. */
    if (address->ca_file)
        (void)SET(CAPATH, NULL);
    return SET(PROXY, "") && SET(FOLLOWLOCATION, 0L) && SET(SSL_VERIFYPEER, 1L) &&
           SET(SSL_VERIFYHOST, 2L) && (!address->ca_file || SET(CAINFO, address->ca_file)) &&
           (!has_account || (SET(USERNAME, address->user ?: "default") &&
                             SET(PASSWORD, address->password ?: ""))) &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(HTTPHEADER, &headers) &&
           SET(USERAGENT, "hindstat/" HST_VERSION) && SET(ERRORBUFFER, http->reason) &&
           SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS) && SET(LOW_SPEED_LIMIT, 1L) &&
           SET(LOW_SPEED_TIME, (long)SILENCE_SECONDS) && SET(TCP_KEEPALIVE, 1L) &&
           SET(HEADERFUNCTION, take_header) && SET(HEADERDATA, http) &&
           SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, http);
}

int hst_http_open(const struct hst_address *address, struct hst_http **out, struct hst_error *err)
{
    struct hst_http *http = calloc(1, sizeof(*http));
    if (!http)
        return hst_fail_memory(err);
    http->address = address;
    int rc = load_library(http, err);
    if (rc == 0 && !((http->handle = http->library.curl_easy_init()) && configure(http)))
        rc = hst_fail(err, HST_EINVAL, "libcurl cannot be set up for HTTP and TLS");
    if (rc < 0)
        hst_http_close(http);
    else
        *out = http;
    return rc;
}

void hst_http_close(struct hst_http *http)
{
    if (!http)
        return;
    if (http->handle)
        http->library.curl_easy_cleanup(http->handle);
    hst_buffer_free(&http->url);
    free(http);
}

static int explain(const struct hst_http *http, CURLcode code, struct hst_error *err)
{
    const char *reason = *http->reason ? http->reason : http->library.curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return hst_fail(err, HST_EACCESS,
                        "%s; HINDSTAT_CLICKHOUSE_CA_FILE names the authority to trust", reason);
    if (code == CURLE_PARTIAL_FILE)
        return hst_fail(err, HST_EBUSY, "the answer was cut off");
    return hst_fail(err, HST_EBUSY, "%s", reason);
}

int hst_http_post(struct hst_http *http, const struct hst_http_request *request, long *status,
                  struct hst_error *err)
{
    *status = 0;
    http->request = request;
    http->has_known_end = false;
    hst_buffer_clear(&http->url);
    hst_buffer_printf(&http->url, "%s?%s", http->address->endpoint, request->parameters);
    const char *url = hst_buffer_text(&http->url);
    if (http->url.failed || !SET(URL, url) ||
        !SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->size) || !SET(POSTFIELDS, request->body))
        return hst_fail_memory(err);
    CURLcode code = http->library.curl_easy_perform(http->handle);
    http->library.curl_easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, status);
    if (code != CURLE_OK)
        return explain(http, code, err);
    return http->has_known_end
               ? 0
               : hst_fail(err, HST_EFORMAT,
                          "the answer has neither a length nor chunks, so a cut would go unseen; "
                          "a proxy must speak HTTP/1.1");
}

#endif
