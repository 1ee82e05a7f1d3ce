// Questions about AMD's machine code.
#pragma once

#include "backends/amd_disassembly.hpp"

namespace dynreduce::test {

/// Whether the kernel asks for the address of its dispatch packet or of its queue.
bool reads_host_memory(const Binary& binary);

/// The most bytes that a thread loads before it waits for the first of them, on any way through the
/// branches. Only loads of `load_bytes` count, or all if that is 0. The search ends at `enough`.
int most_bytes_in_flight(const AmdListing& listing, int load_bytes, int enough);

}  // namespace dynreduce::test
