// Reading, changing and storing the constants of a GPU's planner.
#pragma once

#include "core/calibration.hpp"
#include "jit/stored_calibration.hpp"
