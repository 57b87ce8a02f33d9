// `sprat inspect`: what a model file holds, even if sprat cannot run it.
#include <algorithm>
#include <sprat/inside.hpp>

#include "request.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

void print_section(std::string_view title, const Table& table) {
  print();
  print(title);
  table.print("  ");
}

void print_overview(const Summary& summary) {
  std::vector<std::string> opsets;
  opsets.reserve(summary.opsets.size());
  for (const auto& [domain, version] : summary.opsets) {
    opsets.push_back(text("{} {}", domain.empty() ? "ai.onnx" : domain, version));
  }
  const double megabytes = static_cast<double>(summary.weight_bytes) / 1e6;
  Table table("ll");
  table.add({"Producer", summary.producer.empty() ? "not named" : summary.producer});
  table.add({"IR version", std::to_string(summary.ir_version)});
  table.add({"Opsets", join(opsets)});
  table.add({"Weights", text("{} values, {:.1f} MB", summary.weight_count, megabytes)});
  table.print();
}

void print_compiled(const sprat_compiled& file) {
  const std::string packed = text("{1} in {0} packings, for {2}{3}", file.packing_count, in_units(file.packed_bytes),
                                  file.packed_for, file.suits_this_cpu ? "" : "; this machine packs afresh");
  Table table("ll");
  table.add({"Format", std::to_string(file.format)});
  table.add({"Optimized", file.optimized ? "for " + to_string(static_cast<Device>(file.device)) : "no"});
  table.add({"Packed", file.packing_count > 0 ? packed : "nothing"});
  table.add(
      {"Tuned", file.tuned_count > 0 ? text("{} sets of sizes, for {}", file.tuned_count, file.tuned_for) : "no"});
  print_section("Compiled", table);
}

void print_ports(std::string_view title, const std::vector<Port>& ports) {
  Table table("lll");
  for (const Port& port : ports) table.add({port.name, to_string(port), port.has_default ? "has a default" : ""});
  print_section(title, table);
}

void print_metadata(const Summary& summary) {
  constexpr size_t longest = 80;  // Some models keep a whole vocabulary here.
  Table table("ll");
  for (const auto& [key, value] : summary.metadata) {
    table.add({key, value.size() <= longest ? value : text("{:.{}}... ({} bytes)", value, longest, value.size())});
  }
  print_section("Metadata", table);
}

void print_operators(const Summary& summary) {
  std::vector<std::pair<std::string, int64_t>> counts(summary.operators.begin(), summary.operators.end());
  std::ranges::stable_sort(counts, std::greater(), [](const auto& entry) { return entry.second; });
  Table table("rl");
  for (const auto& [name, count] : counts) table.add({std::to_string(count), name});
  print_section("Operators", table);
}

}  // namespace

void inspect(const Request& request) {
  const Summary summary = summarize(request.model);
  print_overview(summary);
  if (const auto compiled = summarize_compiled(request.model)) print_compiled(*compiled);
  print_ports("Inputs", summary.inputs);
  print_ports("Outputs", summary.outputs);
  if (!summary.metadata.empty()) print_metadata(summary);
  print_operators(summary);
  print();
  const std::vector<std::string>& unsupported = summary.unsupported_operators;
  print(unsupported.empty() ? "All operators are supported." : "Unsupported operators: " + join(unsupported));
}

}  // namespace sprat::command
