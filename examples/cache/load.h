/* load.h: what the clients ask for. The same seed gives the same requests. */
#ifndef EXAMPLE_LOAD_H
#define EXAMPLE_LOAD_H

#include <stdint.h>
#include <stdlib.h>

struct load {
    unsigned short seed[3];
};

/* Mostly a handful of requests, and now and then a crowd. */
static inline unsigned load_next_burst(struct load *load)
{
    double most = erand48(load->seed) < 0.05 ? 160 : 32;
    return 1 + (unsigned)(most * erand48(load->seed));
}

/* Half of all requests are for the first sixteenth of the files. */
static inline uint32_t load_next_file(struct load *load, uint32_t files)
{
    double x = erand48(load->seed);
    return (uint32_t)(x * x * x * x * files);
}

#endif
