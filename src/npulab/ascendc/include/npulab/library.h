// The high-level library: calls that stand for many instructions, and take scratch.
#pragma once

#include "filters.h"
#include "routines.h"
#include "rows.h"
#include "softmax.h"
#include "sorting.h"
