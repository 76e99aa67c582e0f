/*
 * A peer is a module that calls_bench loads, to time one of its loops in turns with one of ours.
 * Each uses its library as that library's manual advises, with every handle got in advance.
 */
#pragma once

#include <stdint.h>

enum { DURATIONS = 4096 };

struct peer_loop {
    void (*start)(const uint64_t durations[DURATIONS]);
    void (*run)(long calls); /* On any number of threads at once. */
    uint64_t (*count)(void); /* The calls that it has kept. NULL if its files tell that. */
};

#ifdef __cplusplus
#define PEER_LOOP extern "C" __attribute__((visibility("default"))) const struct peer_loop
#else
#define PEER_LOOP __attribute__((visibility("default"))) const struct peer_loop
#endif
