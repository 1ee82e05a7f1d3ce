// What a simulated kernel and the test program that loads it export to each other.
#pragma once

#define DR_EXPORTED extern "C" __attribute__((visibility("default")))

namespace dynreduce::simulation {

struct KernelFacts {
  unsigned long argument_bytes;
  /// The loaded binary, which holds the kernel's constants.
  const char* image_begin;
  const char* image_end;
  unsigned max_threads;
};

}  // namespace dynreduce::simulation

DR_EXPORTED unsigned simulated_thread_index();
DR_EXPORTED unsigned simulated_block_threads();
DR_EXPORTED unsigned simulated_block_index();
DR_EXPORTED unsigned simulated_grid_blocks();
DR_EXPORTED unsigned simulated_split_index();
DR_EXPORTED unsigned char* simulated_shared_memory();
DR_EXPORTED void simulated_barrier();
DR_EXPORTED unsigned simulated_exchange(unsigned word, unsigned distance);
DR_EXPORTED unsigned simulated_count_in_wave(bool holds);
DR_EXPORTED void simulated_raise_flag(unsigned char* flag);
DR_EXPORTED unsigned simulated_add_to_counter(unsigned* counter, unsigned more);
DR_EXPORTED void simulated_copy_to_shared(unsigned char* to, const unsigned char* from);
DR_EXPORTED void simulated_await_copies();
DR_EXPORTED void simulated_await_earlier_work();
DR_EXPORTED void simulated_open_inbox(unsigned inbox, unsigned expected_bytes);
DR_EXPORTED void simulated_await_open_inboxes();
DR_EXPORTED void simulated_send_to_inbox(unsigned block, unsigned inbox, unsigned place,
                                         unsigned word);
DR_EXPORTED void simulated_await_inbox(unsigned inbox);
