#pragma once

#include "npulab/template_keys.h"
