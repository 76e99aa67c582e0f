/* Switching adapters on for the programs that we start. */
#pragma once

#include "query/task/task.h"

/*
 * Sets the variables that make a program load the adapters named by --adapters. With no such option
 * that is NVTX's, unless it was not built or another tool has asked for NVTX.
 */
int hst_export_adapters(struct hst_task *task);
/* With the catalog loaded: says why an adapter that was asked for could not do its work. */
void hst_say_adapter_failures(struct hst_task *task);
