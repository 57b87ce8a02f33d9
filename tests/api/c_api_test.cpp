// What only the C API has: null arguments and size-prefixed structs.
#include <array>

#include "tests/api/checks.hpp"
#include "tests/api/models.hpp"

extern "C" float first_difference_from_c(const void* bytes, size_t size);

namespace sprat::test {
namespace {

const std::string model_bytes = sum_and_difference();

void check_c_error(ErrorCode code, const std::string& words, sprat_error* error) {
  check_error(code, words, [&] { detail::check(error); });
}

detail::Owned<sprat_model> load(const void* options) {
  return detail::make<sprat_model>(sprat_model_load_bytes, model_bytes.data(), model_bytes.size(),
                                   static_cast<const sprat_options*>(options));
}

TEST_CASE("A C program runs a model") {
  CHECK(first_difference_from_c(model_bytes.data(), model_bytes.size()) == 4);
  CHECK(first_difference_from_c(model_bytes.data(), model_bytes.size() / 2) == -1);
}

TEST_CASE("A null argument is named, and results are left null") {
  const auto model = load(nullptr);
  sprat_model* result = model.get();
  check_c_error(ErrorCode::invalid, "'path'", sprat_model_load(nullptr, nullptr, &result));
  CHECK(result == nullptr);
  check_c_error(ErrorCode::invalid, "'model'", sprat_model_load("model.onnx", nullptr, nullptr));
  check_c_error(ErrorCode::invalid, "'bytes'", sprat_model_load_bytes(nullptr, 1, nullptr, &result));

  std::array<sprat_tensor*, 2> outputs{};
  check_c_error(ErrorCode::invalid, "'model'", sprat_model_run(nullptr, nullptr, 0, outputs.data(), 2));
  check_c_error(ErrorCode::invalid, "'inputs'", sprat_model_run(model.get(), nullptr, 2, outputs.data(), 2));
  check_c_error(ErrorCode::invalid, "'outputs'", sprat_model_run(model.get(), nullptr, 0, nullptr, 2));
  check_c_error(ErrorCode::invalid, "the model has 2", sprat_model_run(model.get(), nullptr, 0, outputs.data(), 1));
  check_c_error(ErrorCode::invalid, "'outputs'", sprat_model_run_into(model.get(), nullptr, 0, nullptr, 2, nullptr));
  check_c_error(ErrorCode::invalid, "'model'", sprat_model_run_into(nullptr, nullptr, 0, nullptr, 0, nullptr));
  check_c_error(ErrorCode::invalid, "'profile'", sprat_model_profile(model.get(), nullptr, 0, nullptr));
  check_c_error(ErrorCode::invalid, "'use'", sprat_model_memory_use(model.get(), nullptr));
  check_c_error(ErrorCode::invalid, "'summary'", sprat_summary_read("model.onnx", nullptr));
  check_c_error(ErrorCode::invalid, "'path'", sprat_tensor_read(nullptr, outputs.data()));
  check_c_error(ErrorCode::invalid, "'view'", sprat_tensor_write("tensor.npy", nullptr, nullptr));
  check_c_error(ErrorCode::invalid, "'view'", sprat_tensor_copy(nullptr, SPRAT_FLOAT32, outputs.data()));
  const sprat_log_sink mute{sizeof mute};
  check_c_error(ErrorCode::invalid, "'sink->write'", sprat_set_log_sink(&mute));
}

TEST_CASE("A null handle has empty properties") {
  CHECK(sprat_error_code(nullptr) == SPRAT_OK);
  CHECK(std::string(sprat_error_message(nullptr)).empty());
  CHECK(sprat_model_summary(nullptr) == nullptr);
  CHECK(sprat_model_threads(nullptr) == 0);
  CHECK(std::string(sprat_model_device(nullptr)).empty());
  CHECK(sprat_tensor_view(nullptr).element == SPRAT_UNKNOWN);
  CHECK(std::string(sprat_element_name(-7)) == "unknown");
  CHECK(sprat_element_size(1000) == 0);
}

TEST_CASE("A malformed view is refused") {
  const float value = 0;
  sprat_tensor* copy = nullptr;
  const auto refuses = [&](const std::string& words, const sprat_view& view) {
    check_c_error(ErrorCode::invalid, words, sprat_tensor_copy(&view, SPRAT_FLOAT32, &copy));
  };
  refuses("the rank is 33", {&value, SPRAT_FLOAT32, 33});
  refuses("the rank is -1", {&value, SPRAT_FLOAT32, -1});
  refuses("the device is 7", {&value, SPRAT_FLOAT32, 0, {}, 7});
  refuses("no memory can hold", {&value, SPRAT_FLOAT32, 1, {int64_t{1} << 62}});
}

TEST_CASE("Options from an older or a newer header are understood") {
  const sprat_options older{offsetof(sprat_options, flags), 3, ~0U};
  CHECK(sprat_model_threads(load(&older).get()) == 3);

  struct {
    sprat_options known;
    uint64_t added;
  } newer{{sizeof newer, 3, 0}, 0};
  CHECK(sprat_model_threads(load(&newer).get()) == 3);
  newer.added = 1;
  check_error(ErrorCode::unsupported, "does not have", [&] { load(&newer); });

  const sprat_options unsized{};
  check_error(ErrorCode::invalid, "options->size is 0", [&] { load(&unsized); });
  const sprat_options unknown_flag{sizeof unknown_flag, 0, 1U << 20};
  check_error(ErrorCode::unsupported, "no flag 0x100000", [&] { load(&unknown_flag); });
}

TEST_CASE("A result is written only as far as the caller's struct goes") {
  sprat_memory_use older{offsetof(sprat_memory_use, live_bytes), 7, 7, 7};
  REQUIRE(sprat_model_memory_use(load(nullptr).get(), &older) == nullptr);
  CHECK(older.weight_bytes == 0);
  CHECK(older.live_bytes == 7);
}

}  // namespace
}  // namespace sprat::test
