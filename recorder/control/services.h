/*
 * What an adapter may ask of the recorder in its process.
 *
 * (1) A program may hold the library as a static copy that exports no symbol. So each copy says
 *     where its services are in an ELF note, and adapters use the first that they find.
 * (2) The table only grows at its end, and then gets a new version, which is the note's type. An
 *     installed adapter, such as the Python module, must work with every later library.
 */
#pragma once

#include "recorder/control/calls.h"

#include <hindstat/activity.h>
#include <stdbool.h>

#define HST_SERVICES_NOTE "hindstat"
#define HST_SERVICES_VERSION 1

struct hst_services {
    /* Starts a run if there is none. False if nothing will be recorded. */
    bool (*start)(void);
    /* `drain` is called before the program ends a period, and around a change of its choice. */
    void (*add_drain)(void (*drain)(void));
    /* Stores, as a loss, that an adapter could not do its work, and why. */
    void (*fail)(const char *adapter, const char *reason);
    void (*count_invalid)(uint64_t records);

    void (*record)(const struct hst_activity *activity);
    void (*begin)(struct hst_activity *activity);
    void (*end)(struct hst_activity *activity);
    void (*dropped)(uint64_t records);
    uint32_t (*kinds)(void);

    const struct hst_calls *calls;
};

extern const struct hst_services hst_services;
