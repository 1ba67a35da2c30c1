/* The rule `columns`. It is an ordinary custom rule; the next commit gives it its functions. */
#include "merge/rules/builtin.h"

const hudic_rule hudic_columns_rule = {.struct_size = sizeof(hudic_rule), .name = "columns"};
