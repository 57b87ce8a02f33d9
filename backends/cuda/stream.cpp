#include "backends/cuda/stream.hpp"

#include <algorithm>

#include "backends/executor.hpp"

namespace sprat::cuda {
namespace {

// The CPU fills one piece while the last is on its way.
constexpr size_t piece_bytes = size_t{1} << 20;
constexpr size_t most_pinned_bytes = size_t{64} << 20;

}  // namespace

Stream::Stream(Gpu& gpu) : gpu_(gpu), handle_(nullptr, gpu.table().destroy_stream) {
  module::Stream* stream = nullptr;
  gpu.check(gpu.table().create_stream(gpu.device(), &stream));
  handle_.reset(stream);
}

void Stream::begin(std::optional<void*> callers) {
  if (state_ == State::own && !callers) return;
  if (state_ != State::detached) gpu_.check(gpu_.table().detach(handle()));
  state_ = State::detached;
  gpu_.check(gpu_.table().attach(handle(), callers.has_value(), callers.value_or(nullptr)));
  state_ = callers ? State::callers : State::own;
}

void Stream::end() noexcept {
  arriving_.clear();
  if (state_ != State::callers) return;
  // If the order cannot be kept otherwise, the work must be over.
  if (gpu_.table().detach(handle()) != module::Status::ok) gpu_.table().wait(handle());
  state_ = State::detached;
}

std::span<std::byte> Stream::stage(size_t bytes) {
  bytes = std::min(bytes, piece_bytes);
  if (staged_bytes_ + bytes > pinned_bytes_) {
    wait();
    if (pinned_bytes_ < most_pinned_bytes) {
      const size_t wanted = std::min(round_up(2 * (pinned_bytes_ + bytes), 4096), int64_t{most_pinned_bytes});
      rest();
      pinned_ = gpu_.allocate(wanted, true);
      pinned_bytes_ = wanted;
    }
  }
  return {pinned_.get() + std::exchange(staged_bytes_, round_up(staged_bytes_ + bytes, 256)), bytes};
}

void Stream::upload(std::byte* to, std::span<const std::byte> from) {
  for (size_t done = 0; done < from.size();) {
    const std::span<std::byte> piece = stage(from.size() - done);
    std::ranges::copy(from.subspan(done, piece.size()), piece.begin());
    copy(to + done, piece.data(), piece.size());
    done += piece.size();
  }
}

void Stream::download(std::span<std::byte> to, const std::byte* from) {
  for (size_t done = 0; done < to.size();) {
    const std::span<std::byte> piece = stage(to.size() - done);
    copy(piece.data(), from + done, piece.size());
    arriving_.push_back({to.subspan(done, piece.size()), piece.data()});
    done += piece.size();
  }
}

void Stream::copy(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes > 0) gpu_.check(gpu_.table().copy(handle(), to, from, bytes));
}

void Stream::wait() {
  gpu_.check(gpu_.table().wait(handle()));
  for (const auto& [to, pinned] : arriving_) std::copy_n(pinned, to.size(), to.begin());
  arriving_.clear();
  staged_bytes_ = 0;
}

void Stream::rest() noexcept {
  pinned_.reset();
  pinned_bytes_ = staged_bytes_ = 0;
}

}  // namespace sprat::cuda
