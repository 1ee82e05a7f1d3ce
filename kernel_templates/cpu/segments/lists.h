// Reduces the tensors of a list. One launch leaves a state for each piece of a tensor, which is the
// part that lies in one chunk, and a later one joins the pieces.
//
// Tensors a, b and c in three chunks, and their slots in the workspace:
//
//   a a b b   b b b b   b c c
//   0   1     2         3 4        a piece's slot is its tensor's number plus its chunk's
#pragma once

#include "kernel_templates/cpu/segments/geometry.h"
#include "kernel_templates/cpu/segments/runs.h"
#include "kernel_templates/segments/store.h"

namespace dynreduce::kernels::cpu {

template <class Config>
class ListKernel {
 public:
  using Geometry = ListGeometry;
  using Reducer = typename Config::Reducer;
  using Bound = typename Reducer::Bound;

  DR_FUNCTION static void run(const Bound& bound, const Geometry& geometry, u32 task) {
    ListKernel kernel(bound, geometry);
    if (geometry.step == ListStep::join_all)
      return kernel.join(0, geometry.slots, geometry.count, 0);
    const i64 chunk = task;
    DR_ROLLED for (i64 i = 0; i < geometry.tensors && kernel.first_chunk_of(i) <= chunk; ++i) {
      if (kernel.first_chunk_of(i + 1) < chunk) continue;
      if (geometry.step == ListStep::reduce) {
        kernel.reduce_piece(i, chunk);
      } else if (kernel.first_chunk_of(i) == chunk) {
        kernel.join(kernel.slot_of(i, chunk), kernel.first_chunk_of(i + 1) - chunk + 1,
                    geometry.table[i].count, geometry.table[i].number);
      }
    }
  }

 private:
  using State = typename Reducer::State;
  using Stored = typename Config::Stored;
  template <int>
  using Pointer = const Stored*;

  DR_FUNCTION ListKernel(const Bound& bound, const Geometry& geometry)
      : bound_(bound),
        geometry_(geometry),
        slots_{static_cast<u8*>(bound.buffers.workspace), geometry.slot_pitch} {}

  [[nodiscard]] DR_FUNCTION i64 first_chunk_of(i64 tensor) const {
    return geometry_.table[tensor].work_before >> geometry_.chunk_bits;
  }
  [[nodiscard]] DR_FUNCTION i64 slot_of(i64 tensor, i64 chunk) const {
    return geometry_.first_slot + tensor + chunk;
  }

  DR_SHARED void reduce_piece(i64 number, i64 chunk) {
    const ListEntry& tensor = geometry_.table[number];
    const auto start_of_chunk = [&](i64 which) {
      const i64 work = (which << geometry_.chunk_bits) - tensor.work_before;
      return smaller(larger<i64>(work, 0), tensor.count);
    };
    const RowRange whole = geometry_.each != 0 ? RowRange{0, tensor.count}
                                               : RowRange{-tensor.elements_before,
                                                          geometry_.count - tensor.elements_before};
    const auto window_onto = [&](i64 row, i64 count, i64 readable) DR_LAMBDA {
      const auto* const data = reinterpret_cast<const Stored*>(tensor.address);
      const bool is_in_place = tensor.axes == 0 && row + readable <= tensor.count;
      return PerArray<Pointer, 1>{is_in_place ? data + row : copied(tensor, data, row, count)};
    };
    const States<State> block =
        reduce_run(cascade_, {start_of_chunk(chunk), start_of_chunk(chunk + 1)}, whole,
                   geometry_.finishing.backwards != 0, Reducer::parameters_of(bound_), window_onto);
    slots_.set(slot_of(number, chunk), fold_blocks<Reducer>(block, 1).get(0));
  }

  DR_SHARED const Stored* copied(const ListEntry& tensor, const Stored* data, i64 row, i64 count) {
    if (tensor.axes == 0) {
      platform::copy_bytes(copies_, data + row, count * sizeof(Stored));
      return copies_;
    }
    const ListAxis* const axes = geometry_.axes + tensor.first_axis;
    DR_ROLLED for (i64 done = 0; done < count;) {
      i64 offset = 0;
      DR_ROLLED for (i64 i = 0, rest = row + done; i < tensor.axes; rest /= axes[i++].length)
        offset += rest % axes[i].length * axes[i].stride;
      const i64 run = smaller(axes[0].length - (row + done) % axes[0].length, count - done);
      copy_strided(copies_ + done, data + offset, axes[0].stride, run);
      done += run;
    }
    return copies_;
  }

  DR_SHARED void join(i64 first_slot, i64 slots, i64 count, i64 output) {
    cascade_.start(1);
    const States<State> total = cascade_.lowest();
    DR_ROLLED for (i64 slot = first_slot; slot < first_slot + slots; ++slot) {
      cascade_.make_room();
      total.set(0, Reducer::merge(total.get(0), slots_.get(slot)));
    }
    cascade_.settle();
    segments::store<Reducer>(total.get(0), bound_, geometry_.finishing,
                             {0, static_cast<u64>(count)},
                             {output * geometry_.value_stride, output * geometry_.index_stride});
  }

  const Bound& bound_;
  const Geometry& geometry_;
  States<State> slots_;
  Cascade<Reducer> cascade_;
  alignas(64) Stored copies_[window_rows];
};

}  // namespace dynreduce::kernels::cpu
