#pragma once

/* Another thread may hold AddressSanitizer's allocator at a fork, and the child then hangs in it.
 */
#ifdef __SANITIZE_ADDRESS__
#define MAY_FORK 0
#else
#define MAY_FORK 1
#endif
