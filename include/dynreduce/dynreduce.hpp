// The whole C++ API of dynreduce.
#pragma once

#include "dynreduce/buffer.hpp"
#include "dynreduce/engine.hpp"
#include "dynreduce/error.hpp"
#include "dynreduce/log.hpp"
#include "dynreduce/problem.hpp"
#include "dynreduce/shards.hpp"
#include "dynreduce/types.hpp"
