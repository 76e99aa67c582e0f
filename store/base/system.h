/* The few system calls that every folder needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum { HST_ID_LENGTH = 16 }; /* A run's or a store's id: hexadecimal digits. */

int64_t hst_wall_ns(void);
int64_t hst_monotonic_ns(void);
struct timespec hst_timespec(int64_t ns);
void hst_sleep_ns(int64_t ns);
void hst_random_id(char id[HST_ID_LENGTH + 1]);

/* The file name of a command's program, in UTF-8, without any arguments that follow it. */
void hst_program_name(const char *command, char *name, size_t size);

/*
 * Moves a new descriptor off 0, 1 and 2, where a host that closed its streams would still print.
 * Passes -1 on.
 */
int hst_off_streams(int fd);

/* Reads what fits of a small file, such as those in /proc, and adds a NUL. Allocates nothing. */
bool hst_read_small_file(const char *path, char *text, size_t size);
