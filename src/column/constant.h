/* Runs of one value in a flat column. */
#ifndef HUDIC_COLUMN_CONSTANT_H
#define HUDIC_COLUMN_CONSTANT_H

#include "column/column.h"

/* Whether there are values, and all have the same bytes. `width` is 0 for text and binary. It does
 * not look at `valid`. */
bool hudic_column_is_constant(const hudic_column *column, size_t width);

/* Appends a value `count` times. The rows and their bytes must be reserved. */
void hudic_column_repeat(hudic_column *column, hudic_bytes value, size_t count);

#endif
