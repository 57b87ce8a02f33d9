// Scripts with which a shell completes the command line.
#pragma once

#include <string>
#include <vector>

namespace sprat::command {

// What a flag or an operand takes.
struct ValueSyntax {
  bool is_path = false;
  std::vector<std::string> choices;
};

// From the placeholder in the help: FILE, DIR, PATH and MODEL are paths, and the plain words of "a|b|N" are choices.
ValueSyntax parse_placeholder(const std::string& placeholder);

struct FlagSyntax {
  std::vector<std::string> names;  // "-i", "--input"
  std::string help;
  bool takes_value = false;
  ValueSyntax value;
};

struct VerbSyntax {
  std::string name;
  std::string help;
  std::vector<FlagSyntax> flags;
  ValueSyntax operand;
  std::vector<VerbSyntax> verbs;  // Only the command itself has any.
};

// `shell` is bash, zsh or fish.
std::string completion_script(const std::string& shell, const VerbSyntax& command);

}  // namespace sprat::command
