// The part of src/core that programs may use: checked problems, plans as data, tables and errors.
#pragma once

#include "core/arithmetic.hpp"
#include "core/computation.hpp"
#include "core/device_info.hpp"
#include "core/errors.hpp"
#include "core/footprint.hpp"
#include "core/function_table.hpp"
#include "core/launch.hpp"
#include "core/operation_table.hpp"
#include "core/reduction.hpp"
#include "core/type_table.hpp"
