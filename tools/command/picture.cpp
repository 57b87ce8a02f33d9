// An explanation as SVG: a row for each step and, beside the rows, each buffer at its place in the arena.
#include <algorithm>

#include "explain.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

constexpr int margin = 16;
constexpr int row_height = 18;
constexpr int letter_width = 7;
constexpr int arena_width = 360;

constexpr std::string_view style =
    "text{font:11.5px monospace;fill:#222}.heading{font-weight:bold}.cpu{fill:#dbeafe}.cuda{fill:#d1fae5}"
    ".free{fill:#f5f5f5}.slow{fill:#fed7aa}.arena{fill:none;stroke:#999}.buffer{fill:#7c3aed55;stroke:#6d28d9}";

struct Column {
  std::string_view title;
  size_t letters;
  std::string (*cell)(const sprat_planned_step& step);
};

constexpr Column columns[] = {
    {"Operation", 28, [](const sprat_planned_step& step) { return std::string(step.operation); }},
    {"Runs", 18, work_of},
    {"Output", 28, [](const sprat_planned_step& step) { return std::string(step.output); }},
    {"Layout", 24, [](const sprat_planned_step& step) { return std::string(step.layout); }},
    {"Nodes", 48, nodes_of},
};

constexpr int table_width = [] {
  size_t letters = 0;
  for (const Column& column : columns) letters += column.letters + 1;
  return static_cast<int>(letters) * letter_width;
}();
constexpr int arena_left = (2 * margin) + table_width;
constexpr int width = arena_left + arena_width + margin;

// Names in a model can hold anything, but must stay text.
std::string escaped(std::string_view raw) {
  std::string safe;
  for (const char letter : printable(raw)) {
    const bool is_markup = letter == '<' || letter == '>' || letter == '&';
    safe += is_markup ? text("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

std::string shortened(const std::string& line, size_t letters) {
  return line.size() <= letters ? line : line.substr(0, letters - 1) + "…";
}

std::string_view shade_of(const sprat_planned_step& step, const sprat_stage& stage) {
  if (*step.tasks == 0) return "free";
  if (std::string_view(step.tasks).ends_with("reference")) return "slow";
  return stage.device == SPRAT_CUDA ? "cuda" : "cpu";
}

class Picture {
 public:
  void add_line(const std::string& line, std::string_view kind = "") {
    label(margin, line, (width - (2 * margin)) / letter_width, kind);
    top_ += row_height;
  }

  void add_stage(const sprat_stage& stage, size_t index) {
    add_line(heading_of(stage, index), "heading");
    if (stage.arena_bytes > 0) label(arena_left, "Arena: offset across, steps down", arena_width / letter_width);
    add_row([](const Column& column) { return std::string(column.title); });
    add_arena(stage);
    for (const sprat_planned_step* step : steps_of(stage)) {
      box(margin, top_, table_width, row_height - 1, shade_of(*step, stage), home_of(*step));
      add_row([&](const Column& column) { return column.cell(*step); });
    }
    top_ += row_height;
  }

  std::string finish() const {
    return text(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}"><style>{2}</style>)"
        R"(<rect width="100%" height="100%" fill="white"/>)"
        "\n{3}</svg>\n",
        width, top_ + margin, style, body_);
  }

 private:
  // Pointing at it shows the whole line.
  void label(int left, const std::string& line, size_t letters, std::string_view kind = "") {
    body_ += text(R"(<text x="{}" y="{}" class="{}">{}<title>{}</title></text>{})", left + 3, top_ + row_height - 5,
                  kind, escaped(shortened(line, letters)), escaped(line), '\n');
  }

  void box(double left, int64_t top, double across, int64_t down, std::string_view kind, const std::string& title) {
    body_ += text(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" class="{}"><title>{}</title></rect>{})", left,
                  top, across, down, kind, escaped(title), '\n');
  }

  void add_row(const auto& cell_of) {
    int left = margin;
    for (const Column& column : columns) {
      label(left, cell_of(column), column.letters);
      left += static_cast<int>(column.letters + 1) * letter_width;
    }
    top_ += row_height;
  }

  void add_arena(const sprat_stage& stage) {
    if (stage.arena_bytes == 0) return;
    const auto scaled = [&](size_t bytes) { return arena_width * static_cast<double>(bytes) / stage.arena_bytes; };
    box(arena_left, top_, arena_width, row_height * std::ssize(steps_of(stage)), "arena", in_units(stage.arena_bytes));
    for (const auto [offset, bytes, first, last] : buffers_of(stage)) {
      box(arena_left + scaled(offset), top_ + (row_height * first), std::max(scaled(bytes), 0.5),
          row_height * (last - first + 1), "buffer", text("{} at {}", in_units(bytes), offset));
    }
  }

  std::string body_;
  int64_t top_ = margin;
};

}  // namespace

std::string to_picture(const Explanation& explanation) {
  Picture picture;
  for (size_t i = 0; i < explanation.stages().size(); ++i) picture.add_stage(*explanation.stages()[i], i);
  if (!explanation.refusals().empty()) picture.add_line("Declined", "heading");
  for (const std::string& line : refusal_lines(explanation)) picture.add_line(line);
  return picture.finish();
}

}  // namespace sprat::command
