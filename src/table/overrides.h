/* Options that take the place of the table's own merge settings. */
#ifndef HUDIC_TABLE_OVERRIDES_H
#define HUDIC_TABLE_OVERRIDES_H

#include "table/plan.h"
#include "table/properties.h"

/* Makes the plan's options count where they differ from the table's `stored` properties. A table
 * may name a column that it lacks, which merging ignores as Hudi does, but a user who does so has
 * made a mistake, and is refused. The plan must have its schema. */
hudic_status hudic_overrides_settle(hudic_arena *scratch, const hudic_properties *stored,
                                    hudic_plan *plan, hudic_error *err);

#endif
