#pragma once

#include "recorder/config/config.h"

/* Applies a YAML file. An error names the file and the line. */
int hst_config_read_file(const char *path, struct hst_config *config, struct hst_error *err);
