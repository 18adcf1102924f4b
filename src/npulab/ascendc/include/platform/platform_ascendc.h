#pragma once
#include "npulab/platform.h"
