// A compiled model beside the graph that it came from. Programs that use it link the runtime.
#pragma once

#include "runtime/model.hpp"
#include "tests/support/graphs.hpp"

namespace sprat::test {

// Its inputs, and its outputs, are named "0", "1" and so on.
class Subject {
 public:
  explicit Subject(const Recipe& recipe, const Options& options = {.threads = 2}) : Subject(build(recipe), options) {}
  Subject(std::shared_ptr<const Graph> graph, const Options& options);

  const Model& model() const { return model_; }

  std::vector<Tensor> run(const std::vector<Tensor>& inputs, std::vector<StepTime>* steps = nullptr) const;
  std::vector<Tensor> reference(const std::vector<Tensor>& inputs) const { return test::run(*graph_, inputs); }
  // Compares a profiled run with the reference, and returns its kernels.
  std::string check(const std::vector<Tensor>& inputs) const;

  static std::shared_ptr<const Graph> build(const Recipe& recipe);

 private:
  std::shared_ptr<const Graph> graph_;
  Model model_;
};

}  // namespace sprat::test
