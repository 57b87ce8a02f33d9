// The tensors that the command gives a model: read from files, or invented.
#pragma once

#include <memory>
#include <vector>

#include "request.hpp"

namespace sprat::command {

std::optional<size_t> find_input(const std::vector<Port>& ports, std::string_view name);
// "'a', 'b'"
std::string names_of(const std::vector<Port>& ports);

// A folder that `-i` gives in place of a file.
struct InputFolder {
  std::filesystem::path path;
  size_t position;  // Of the input that it feeds.
  bool is_named;    // Whether the argument named that input.
};

// The inputs of one call.
class Feed {
 public:
  // Reads the request's `-i` files and `--text` strings. The feed must not outlive the model's inputs.
  Feed(const std::vector<Port>& ports, const Request& request);
  Feed(const Model& model, const Request& request) : Feed(model.inputs(), request) {}

  // Null if the model's input at `position` has no tensor.
  const Tensor* at(size_t position) const { return tensors_[position].get(); }
  void set(size_t position, Tensor tensor);
  // Throws if the input has a tensor already.
  void read(size_t position, const std::filesystem::path& file, const ImageOptions& options);

  // The `-i` files that were read, and the folders, which were not.
  const std::vector<std::filesystem::path>& files() const { return files_; }
  const std::vector<InputFolder>& folders() const { return folders_; }
  // By a tensor or by a folder.
  bool is_fed(size_t position) const;

  std::vector<Input> inputs() const;
  // "image float32[1, 3, 224, 224]" for each input that is fed.
  std::string describe() const;

 private:
  const std::vector<Port>* ports_;
  std::vector<std::shared_ptr<const Tensor>> tensors_;
  std::vector<std::filesystem::path> files_;
  std::vector<InputFolder> folders_;
};

// The request's files, completed with invented inputs: one feed for each turn of its `--dim` lists.
std::vector<Feed> complete_feeds(const Model& model, const Request& request);
// The same, for a verb that takes no such lists.
Feed single_feed(const Model& model, const Request& request);

// Runs `call`. If it fails, the error also says which inputs the model got, since some may be invented.
template <class Call>
auto showing_inputs(const Feed& feed, const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    throw Error(error.code(), error.what() + (" (the inputs were " + feed.describe() + "; -i and --dim set them)"));
  }
}

}  // namespace sprat::command
