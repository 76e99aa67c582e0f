#pragma once

#include "store/base/bytes.h"

/* Appends a C++ or Rust name as its source spells it, and any other as it is. */
void hst_demangle(struct hst_buffer *out, const char *name);
/* Appends a name that fits a table: a long one loses its template arguments and parameters. */
void hst_abbreviate(struct hst_buffer *out, const char *name);
/* The length of a demangled name without its parameters: that of "a::f" for "a::f(int) const". */
size_t hst_length_without_parameters(const char *name);
