// `sprat explain`: the stages and steps of a run, its memory plan, and what declined to help.
#include "explain.hpp"

#include <map>

#include "feed.hpp"
#include "files.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

void print_steps(const sprat_stage& stage) {
  Table table("rlllllll");
  table.add({"Step", "Operation", "Kernel", "Runs", "Output", "Layout", "Memory", "Nodes"});
  for (size_t i = 0; i < stage.step_count; ++i) {
    const sprat_planned_step& step = *stage.steps[i];
    table.add({std::to_string(i), step.operation, *step.kernel != 0 ? step.kernel : "-", work_of(step), step.output,
               step.layout, home_of(step), nodes_of(step)});
  }
  table.print("  ");
}

void print_buffers(const sprat_stage& stage) {
  if (stage.buffer_count == 0) return;
  Table table("rrl");
  table.add({"Offset", "Bytes", "Alive in steps"});
  for (const sprat_buffer& buffer : buffers_of(stage)) {
    table.add({std::to_string(buffer.offset), std::to_string(buffer.bytes),
               text("{} to {}", buffer.first_step, buffer.last_step)});
  }
  print();
  table.print("  ");
}

void print_list(std::string_view heading, const std::vector<std::string>& lines) {
  if (lines.empty()) return;
  print();
  print(heading);
  for (const std::string& line : lines) print("  " + line);
}

}  // namespace

std::string heading_of(const sprat_stage& stage, size_t index) {
  std::string heading = text("Stage {} on {}", index, to_string(static_cast<Device>(stage.device)));
  if (stage.runs > 1) heading += text(", run {} times", stage.runs);
  if (stage.arena_bytes == 0) return heading;
  return text("{}: an arena of {}, with at most {} alive", heading, in_units(stage.arena_bytes),
              in_units(stage.live_bytes));
}

std::string work_of(const sprat_planned_step& step) { return *step.tasks != 0 ? step.tasks : "nothing"; }

std::string home_of(const sprat_planned_step& step) {
  return step.offset < 0 ? step.memory : text("{}+{}", step.memory, step.offset);
}

std::string nodes_of(const sprat_planned_step& step) {
  return join({origins_of(step).begin(), origins_of(step).end()});
}

std::vector<std::string> refusal_lines(const Explanation& explanation) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> nodes;
  for (const sprat_refusal* refusal : explanation.refusals()) {
    nodes[{refusal->by, refusal->reason}].emplace_back(refusal->node);
  }
  std::vector<std::string> lines;
  lines.reserve(nodes.size());
  for (const auto& [cause, names] : nodes)
    lines.push_back(text("{}: {}, at {}", cause.first, cause.second, join(names)));
  return lines;
}

void explain(const Request& request) {
  const Model model = Model::load(request.model, request.options);
  const Feed feed = single_feed(model, request);
  // An explanation takes no deadline, so a plain run must first show that it ends.
  if (request.timeout) showing_inputs(feed, [&] { model.run(feed.inputs(), request.run_options()); });
  const Explanation explanation = showing_inputs(feed, [&] { return Explanation(model, feed.inputs()); });
  if (!request.output_file.empty()) write_file(request.output_file, to_picture(explanation));

  print(text("Inputs: {}", feed.describe()));
  print(text("Weights: {}", in_units(model.memory_use().weight_bytes)));
  for (size_t i = 0; i < explanation.stages().size(); ++i) {
    const sprat_stage& stage = *explanation.stages()[i];
    print();
    print(heading_of(stage, i));
    print_steps(stage);
    print_buffers(stage);
  }
  std::vector<std::string> rules;
  for (const auto& [name, count] : explanation.rules()) rules.push_back(text("{}: {}", name, count));
  print_list("Rules that applied", rules);
  print_list("Declined", refusal_lines(explanation));
}

}  // namespace sprat::command
