// The .npy files of --output and --output-indices, and the raw dumps of -o.
#pragma once

#include <string>
#include <vector>

#include "host/driver_online/online/request.hpp"
#include "host/driver_online/output_files.hpp"

namespace dynreduce::driver {

/// Refuses, before the run, any file that could not be written after it.
void check_result_files(const Request& request);

void write_npy_results(const Request& request, const Workload& workload, OutputFiles& files);

/// Returns the names of the files.
std::vector<std::string> write_dumps(const Workload& workload, OutputFiles& files);

}  // namespace dynreduce::driver
