// Joins the inputs of jobs, runs the model once, and gives each job its rows of the outputs.
#include "batch.hpp"

#include <algorithm>
#include <stdexcept>

namespace server {
namespace {

Values run(const sprat::Model& model, const Values& values, const sprat::RunOptions& options) {
  std::vector<sprat::Input> inputs;
  for (const Value& value : values) inputs.emplace_back(value.name, value.view);
  const auto tensors = std::make_shared<const sprat::Outputs>(model.run(inputs, options));
  Values outputs;
  for (size_t at = 0; at < tensors->size(); ++at)
    outputs.push_back({model.outputs()[at].name, (*tensors)[at], tensors});
  return outputs;
}

Values join_inputs(std::span<const Job> jobs) {
  Values joined;
  for (size_t input = 0; input < jobs.front().inputs.size(); ++input) {
    std::vector<const Value*> parts;
    for (const Job& job : jobs) parts.push_back(&job.inputs[input]);
    joined.push_back(join_rows(parts));
  }
  return joined;
}

bool differ_only_in_rows(const Value& one, const Value& other) {
  std::vector<int64_t> shape = one.view.shape();
  shape[0] = rows_of(other.view);
  return one.name == other.name && shape == other.view.shape();
}

}  // namespace

void require_batch_axis(const sprat::Model& model) {
  std::vector<sprat::Port> ports = model.inputs();
  std::erase_if(ports, [](const sprat::Port& port) { return port.has_default; });
  ports.insert(ports.end(), model.outputs().begin(), model.outputs().end());
  std::string axis;
  for (const sprat::Port& port : ports) {
    const bool is_free = is_served(port) && port.shape && !port.shape->empty() && !port.shape->front().size;
    const std::string name = is_free ? port.shape->front().name : "";
    if (axis.empty()) axis = name;
    if (is_free && (name.empty() || name == axis)) continue;
    throw std::runtime_error("--batch needs one free first axis in all inputs and outputs, but '" + port.name +
                             "' is " + to_string(port));
  }
}

int64_t batch_rows(const sprat::Model& model, const Values& inputs) {
  if (inputs.empty()) return 0;
  const int64_t rows = rows_of(inputs.front().view);
  for (const Value& input : inputs) {
    // An input with a default, such as a weight, has no rows to join.
    const bool has_default = std::ranges::find(model.inputs(), input.name, &sprat::Port::name)->has_default;
    if (has_default || rows_of(input.view) != rows) return 0;
  }
  return rows;
}

bool can_join(const Job& one, const Job& other) {
  return one.rows > 0 && other.rows > 0 && std::ranges::equal(one.inputs, other.inputs, differ_only_in_rows);
}

Outcome run_alone(const sprat::Model& model, const Job& job) {
  try {
    const sprat::CancelToken token;
    const std::stop_callback cancel(job.client_left, [&] { token.cancel(); });
    return {.outputs = run(model, job.inputs, {.deadline = job.deadline, .cancel = token})};
  } catch (...) {
    return {.failure = std::current_exception()};
  }
}

std::optional<std::vector<Values>> run_together(const sprat::Model& model, std::span<const Job> jobs) try {
  // If one job makes the run endless, the others must have time left to run alone.
  const Clock::time_point deadline =
      halfway(Clock::now(), std::ranges::min_element(jobs, {}, &Job::deadline)->deadline);
  const Values inputs = join_inputs(jobs);
  const Values outputs = run(model, inputs, {.deadline = deadline});
  for (const Value& output : outputs) {
    if (rows_of(output.view) != rows_of(inputs.front().view)) return std::nullopt;
  }
  std::vector<Values> shares;
  int64_t first_row = 0;
  for (const Job& job : jobs) {
    Values& share = shares.emplace_back();
    for (const Value& output : outputs) share.push_back(slice_rows(output, first_row, job.rows));
    first_row += job.rows;
  }
  return shares;
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace server
