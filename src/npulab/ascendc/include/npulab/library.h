// The high-level library: calls that stand for many instructions, and take scratch.
#pragma once

#include "softmax.h"
