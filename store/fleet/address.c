#include "store/fleet/address.h"

#include "store/base/system.h"
#include "store/base/text.h"

#include <stdlib.h>
#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define PASSWORD "HINDSTAT_CLICKHOUSE_PASSWORD"

enum { NAME_LENGTH_MAX = 128, PASSWORD_MAX = 4096, PORT = 8123, SECURE_PORT = 8443 };

bool hst_is_server_url(const char *text)
{
    return strncasecmp(text, "clickhouse://", strlen("clickhouse://")) == 0 ||
           strncasecmp(text, "clickhouses://", strlen("clickhouses://")) == 0;
}

bool hst_is_plain_name(const char *name)
{
    size_t length = strspn(name, ALPHANUMERIC "_-");
    return length && length <= NAME_LENGTH_MAX && !name[length];
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int read_credentials(struct hst_address *address, struct hst_arena *arena,
                            struct hst_error *err)
{
    address->user = hst_arena_text(arena, variable("HINDSTAT_CLICKHOUSE_USER"));
    address->password = hst_arena_text(arena, variable(PASSWORD));
    address->ca_file = hst_arena_text(arena, variable("HINDSTAT_CLICKHOUSE_CA_FILE"));
    const char *path = variable(PASSWORD "_FILE");
    if (!path)
        return 0;
    if (address->password)
        return hst_fail(err, HST_EINVAL, "set " PASSWORD " or " PASSWORD "_FILE, not both");
    char content[PASSWORD_MAX];
    if (!hst_read_small_file(path, content, sizeof(content)))
        return hst_fail_errno(err, "cannot read the file that " PASSWORD "_FILE names");
    const char *line = hst_starts_with(content, "\xEF\xBB\xBF") ? content + 3 : content;
    address->password = hst_arena_copy(arena, line, strcspn(line, "\r\n"));
    return 0;
}

/* 0 if there is none. */
static size_t host_length(const char *host)
{
    if (*host != '[')
        return strspn(host, ALPHANUMERIC "._-");
    size_t length = 1 + strspn(host + 1, "0123456789abcdefABCDEF:.");
    return host[length] == ']' ? length + 1 : 0;
}

static int refuse_form(struct hst_error *err)
{
    return hst_fail(err, HST_EINVAL,
                    "a server is named clickhouse://HOST:PORT/DATABASE, or clickhouses:// for TLS; "
                    "a database's name has letters, digits, _ and -");
}

int hst_address_parse(const char *url, struct hst_arena *arena, struct hst_address *out,
                      struct hst_error *err)
{
    if (strpbrk(url, "@?"))
        return hst_fail(err, HST_EINVAL,
                        "a server's URL takes no user, password or parameters; set "
                        "HINDSTAT_CLICKHOUSE_USER, and " PASSWORD " or " PASSWORD "_FILE");
    if (!hst_is_server_url(url))
        return refuse_form(err);
    bool is_secure = url[strlen("clickhouse")] != ':';
    const char *host = strstr(url, "://") + 3;
    size_t length = host_length(host);
    char *rest = (char *)host + length;
    long port = is_secure ? SECURE_PORT : PORT;
    if (*rest == ':' && strspn(rest + 1, "0123456789"))
        port = strtol(rest + 1, &rest, 10);
    if (!length || port < 1 || port > UINT16_MAX || *rest++ != '/')
        return refuse_form(err);

    struct hst_address address = {
        .url = hst_arena_text(arena, url),
        .endpoint = hst_arena_printf(arena, "http%s://%.*s:%ld/", is_secure ? "s" : "", (int)length,
                                     host, port),
        .database = hst_arena_copy(arena, rest, strlen(rest) - hst_ends_with(rest, "/")),
    };
    int rc = read_credentials(&address, arena, err);
    if (rc < 0 || arena->failed)
        return rc < 0 ? rc : hst_fail_memory(err);
    if (!hst_is_plain_name(address.database))
        return refuse_form(err);
    *out = address;
    return 0;
}
