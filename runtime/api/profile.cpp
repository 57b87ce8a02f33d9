#include "runtime/api/profile.hpp"

#include "runtime/api/boundary.hpp"
#include "runtime/api/model.hpp"
#include "runtime/api/tensor.hpp"

using namespace sprat;
using namespace sprat::api;

namespace {

sprat_step expose(const StepTime& step, Storage& storage) {
  return {.operation = step.operation.c_str(),
          .kernel = step.kernel.c_str(),
          .output = step.output.c_str(),
          .origins = storage.strings(step.origins),
          .origin_count = step.origins.size(),
          .start_seconds = step.start_seconds,
          .seconds = step.seconds,
          .flops = step.flops,
          .device = device_of(step.place),
          .precision = step.precision.c_str()};
}

}  // namespace

const sprat_profile* sprat::api::hand_out(std::vector<StepTime> times) {
  return make_owned<sprat_profile>([&](Storage& storage) {
    const std::vector<StepTime>& kept = *storage.keep(std::move(times));
    const auto expose_step = [&](const StepTime& step) { return ::expose(step, storage); };
    return sprat_profile{storage.pointers(kept, expose_step), kept.size()};
  });
}

sprat_error* sprat_model_profile(const sprat_model* model, const sprat_input* inputs, size_t input_count,
                                 const sprat_profile** profile) {
  return guarded([&] {
    const sprat_profile*& result = cleared(profile, "profile");
    std::vector<StepTime> times;
    non_null(model, "model")->run(inputs, input_count, {.profile = &times});
    result = hand_out(std::move(times));
  });
}

void sprat_profile_destroy(const sprat_profile* profile) { destroy(profile); }
