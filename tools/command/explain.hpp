// What the text and the picture of `sprat explain` share.
#pragma once

#include <sprat/inside.hpp>
#include <string>

namespace sprat::command {

// "Stage 1 on cpu: an arena of 3.2 MB, with at most 3.1 MB alive"
std::string heading_of(const sprat_stage& stage, size_t index);
// What runs, such as "winograd" or "nothing".
std::string work_of(const sprat_planned_step& step);
// Where the output lies, such as "arena+4096".
std::string home_of(const sprat_planned_step& step);
std::string nodes_of(const sprat_planned_step& step);

// One line for each reason, with the nodes that it applies to.
std::vector<std::string> refusal_lines(const Explanation& explanation);

// Self-contained SVG.
std::string to_picture(const Explanation& explanation);

}  // namespace sprat::command
