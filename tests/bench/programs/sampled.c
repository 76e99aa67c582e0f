/*
 * A server in miniature, to be sampled: `sampled_bench THREADS SECONDS`.
 *
 * Each request takes one of 256 routes, some far more often than others, through 8 to 23 calls,
 * and then does the same work in one of 8 functions. So a batch's median request, which no sample
 * interrupts, tells what the batch would have taken undisturbed, however the machine's speed
 * drifts. For each second of each thread, it prints that time and the CPU time, in seconds.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUTES = 256, LAYERS = 32, KERNELS = 8, TURNS = 400, BATCH = 501 };

static uint64_t mix(uint64_t word)
{
    word *= 0x9e3779b97f4a7c15;
    return word ^ word >> 29;
}

#define EIGHT(DO, n) DO(n##0) DO(n##1) DO(n##2) DO(n##3) DO(n##4) DO(n##5) DO(n##6) DO(n##7)
#define ALL_LAYERS(DO) EIGHT(DO, 1) EIGHT(DO, 2) EIGHT(DO, 3) EIGHT(DO, 4)

/* Unrolled, so that samples fall on many addresses. */
#define STEP(n) word = mix(word + (n));
#define FOUR_STEPS(n) STEP(n##0) STEP(n##1) STEP(n##2) STEP(n##3)
#define KERNEL(n)                                                                                  \
    static uint64_t compute_##n(uint64_t word)                                                     \
    {                                                                                              \
        for (int turn = 0; turn < TURNS; turn++) {                                                 \
            FOUR_STEPS(n##0) FOUR_STEPS(n##1) FOUR_STEPS(n##2) FOUR_STEPS(n##3)                    \
        }                                                                                          \
        return word;                                                                               \
    }
#define KERNEL_NAME(n) compute_##n,
EIGHT(KERNEL, 1)
static uint64_t (*const kernels[KERNELS])(uint64_t word) = {EIGHT(KERNEL_NAME, 1)};

static uint64_t (*const layers[LAYERS])(uint64_t route, int depth);
#define LAYER(n)                                                                                   \
    static uint64_t handle_##n(uint64_t route, int depth)                                          \
    {                                                                                              \
        route = mix(route);                                                                        \
        return (n) + (depth ? layers[route % LAYERS](route, depth - 1)                             \
                            : kernels[route % KERNELS](route));                                    \
    }
#define LAYER_NAME(n) handle_##n,
ALL_LAYERS(LAYER)
static uint64_t (*const layers[LAYERS])(uint64_t route, int depth) = {ALL_LAYERS(LAYER_NAME)};

struct worker {
    pthread_t thread;
    long seconds;
};

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t time_request(uint64_t request)
{
    uint64_t luck = mix(mix(request));
    uint64_t route = mix(1 + (luck >> 32) % ((uint64_t)ROUTES >> luck % 8));
    int64_t start_ns = now_ns(CLOCK_MONOTONIC);
    volatile uint64_t answer = layers[0](route, 7 + (int)(route % 16));
    (void)answer;
    return now_ns(CLOCK_MONOTONIC) - start_ns;
}

static int compare_times(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

static double time_batch_undisturbed(uint64_t *requests)
{
    int64_t times_ns[BATCH];
    for (int i = 0; i < BATCH; i++)
        times_ns[i] = time_request(++*requests);
    qsort(times_ns, BATCH, sizeof(times_ns[0]), compare_times);
    int64_t median_ns = times_ns[BATCH / 2];
    return BATCH * (double)median_ns / 1e9;
}

static void *serve(void *argument)
{
    const struct worker *worker = argument;
    uint64_t requests = 0;
    double cpu_seconds = 0;
    for (long second = 1; second <= worker->seconds; second++) {
        double start = cpu_seconds;
        double undisturbed = 0;
        while ((cpu_seconds = (double)now_ns(CLOCK_THREAD_CPUTIME_ID) / 1e9) < (double)second)
            undisturbed += time_batch_undisturbed(&requests);
        printf("%f %f\n", undisturbed, cpu_seconds - start);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[64];
    long threads = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > 64)
        return 2;
    for (long i = 0; i < threads; i++) {
        workers[i].seconds = strtol(argv[2], NULL, 10);
        if (pthread_create(&workers[i].thread, NULL, serve, &workers[i]) != 0)
            return 1;
    }
    for (long i = 0; i < threads; i++)
        pthread_join(workers[i].thread, NULL);
    return 0;
}
