/* Types and columns from text, for tables of cases. A mistake fails the test. */
#ifndef HUDIC_TESTS_SPELLED_H
#define HUDIC_TESTS_SPELLED_H

#include "column/column.h"

/* A type as hudic_field_describe() spells it, without blanks: `struct<a:int32,b:list<string>>`.
 * Beyond that, `timestamp[us/ms]` holds microseconds but is declared as milliseconds, a member
 * `new@old:int32` is stored as `old`, and `new@:int32` is not stored. */
hudic_field *spelled_type(hudic_arena *arena, const char *text);

/* A column from a JSON array, in which ' may stand for ". Structs are arrays of their members, and
 * maps are arrays of pairs. Flat values are read by hudic_column_append_parsed(). */
hudic_column spelled_column(hudic_arena *arena, const hudic_field *field, const char *json);

/* The rows as JSON with commas between them, and ' for ". */
const char *spell_rows(hudic_arena *arena, const hudic_column *column);

#endif
