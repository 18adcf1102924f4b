// Ascend C for the virtual core, written from the API's documented names and behaviour.
// No call here does arithmetic. Each appends a record, which `npulab.ascendc` executes.
#pragma once

#include "npulab/copies.h"
#include "npulab/filling.h"
#include "npulab/kernel_tiling.h"
#include "npulab/library.h"
#include "npulab/pipe.h"
#include "npulab/rearranging.h"
#include "npulab/reductions.h"
#include "npulab/scalars.h"
#include "npulab/selection.h"
#include "npulab/system.h"
#include "npulab/vector.h"
