// MIOpenDriver's output lines. Scripts match their spelling.
#pragma once

#include "host/driver_online/miopen/commands.hpp"

namespace dynreduce::driver::miopen {

void print_times(const Order& order, const Timings& timings);

/// A result passes if it keeps both MIOpen's tolerance and our own accuracy rules.
bool print_verification(const Order& order, const Workload::Result& result,
                        const reference::Verdict& verdict);

}  // namespace dynreduce::driver::miopen
