#pragma once

#include "npulab/operator_definition.h"
