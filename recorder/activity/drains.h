/* How the recorder asks its adapters for the records that their vendors' libraries still hold. */
#pragma once

void hst_adapters_add_drain(void (*drain)(void));
/* Calls each, unless this thread is one that they would wait for. */
void hst_adapters_drain(void);
