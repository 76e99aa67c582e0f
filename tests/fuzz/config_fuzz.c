/* A YAML config file is refused with a message, or gives settings that can be shown and used. */
#include "recorder/config/config.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

static void use(const struct hst_config *config)
{
    struct hst_buffer shown = {0};
    for (size_t i = 0; i < HST_SETTINGS; i++)
        hst_setting_show(&hst_settings[i], config, &shown);
    hst_buffer_free(&shown);
    hst_config_records(config, "cache.get");
    REQUIRE(hst_config_slow_ns(config, "cache.get") >= 0);
    REQUIRE(config->db[0] == '/' && config->period_ns > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("config", 0);
    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

    static struct hst_config config;
    struct hst_error err = {0};
    if (hst_config_load(NULL, path, &config, &err) == 0)
        use(&config);
    else
        REQUIRE(err.code < 0 && err.message[0]);
    close(fd);
    return 0;
}
