// The high-level library: calls that stand for many instructions, and take scratch.
#pragma once

#include "routines.h"
#include "rows.h"
#include "softmax.h"
