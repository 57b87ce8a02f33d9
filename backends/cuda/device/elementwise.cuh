// Maps a generated formula over strided views of any types. A thread makes `Passes` vectors of N elements.
#pragma once

#include "backends/cuda/device/elementwise.hpp"
#include "backends/cuda/device/walk.cuh"

namespace sprat::cuda {

// How the elements of an input's vector lie.
enum class Access { packed, repeated, strided };

template <int Number, class T, Access How>
struct Input {
  template <int N, int Passes>
  struct Held {
    Loaded<T, N> vectors[Passes];
  };

  template <int N, int Passes, int Views, class Arguments>
  static SPRAT_DEVICE Held<N, Passes> read(const Arguments& arguments, const Offsets<Views> (&places)[Passes],
                                           const bool (&exists)[Passes]) {
    Held<N, Passes> held;
    SPRAT_UNROLL for (int pass = 0; pass < Passes; ++pass) {
      held.vectors[pass] = exists[pass] ? read_one<N>(arguments, places[pass].of[1 + Number]) : Loaded<T, N>{};
    }
    return held;
  }

  template <int N, class Arguments>
  static SPRAT_DEVICE Loaded<T, N> read_one(const Arguments& arguments, int offset) {
    const T* first = static_cast<const T*>(arguments.inputs[Number]) + offset;
    if constexpr (How == Access::packed) {
      return read_vector<T, N>(first, 0);
    } else if constexpr (How == Access::repeated) {
      return Loaded<T, N>::all(read_global(first));
    } else {
      Pack<T, N> pack;
      SPRAT_UNROLL for (int i = 0; i < N; ++i) pack.values[i] = read_global(first + i * arguments.steps[Number]);
      return {as_words(pack)};
    }
  }
};

template <class Formula, class Target, int N, int Passes, class... Inputs, class Arguments>
SPRAT_DEVICE void elementwise(const Arguments& arguments) {
  Offsets<1 + Arguments::max_inputs> places[Passes];
  bool exists[Passes];
  SPRAT_UNROLL for (int pass = 0; pass < Passes; ++pass) {
    const unsigned number = (blockIdx.x * Passes + pass) * blockDim.x + threadIdx.x;
    exists[pass] = number < static_cast<unsigned>(arguments.walk.passes);
    places[pass] = offsets_at(arguments.walk, exists[pass] ? static_cast<int>(number) : 0);
  }
  const auto write = [&](const auto&... inputs) {
    SPRAT_UNROLL for (int pass = 0; pass < Passes; ++pass) {
      if (!exists[pass]) return;
      Target results[N];
      SPRAT_UNROLL for (int i = 0; i < N; ++i) {
        results[i] = stored_as<Target>(Formula::apply(arguments.fault, inputs.vectors[pass][i]...));
      }
      write_vector<Target>(arguments.target, places[pass].of[0], results);
    }
  };
  write(Inputs::template read<N>(arguments, places, exists)...);
}

}  // namespace sprat::cuda
