// Writes the command's syntax in the languages of bash, zsh and fish.
#include "arguments/completion.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <ranges>

#include "text.hpp"

namespace sprat::command {
namespace {

// A help's first sentence without its default, and without the characters that some shell gives a meaning.
std::string brief(const std::string& help) {
  std::string sentence = help.substr(0, std::min(help.find(". "), help.find(" [")));
  std::erase_if(sentence, [](char letter) { return std::strchr("\"\\$`[]", letter) != nullptr; });
  return sentence;
}

std::string bash_words(const std::vector<std::string>& words) {
  return text(R"(COMPREPLY=($(compgen -W "{}" -- "$word")))", join(words, " "));
}

// Readline's own completion of paths quotes them, and begins after the = of NAME=FILE.
std::string bash_action(const ValueSyntax& value) {
  return value.is_path ? "compopt -o default" : value.choices.empty() ? ":" : bash_words(value.choices);
}

// Cases for "VERB PREVIOUS WORD": a flag's value, then a flag, then the operand.
std::string bash_cases(const VerbSyntax& verb, const std::string& pattern) {
  std::string cases;
  std::vector<std::string> names;
  for (const FlagSyntax& flag : verb.flags) {
    for (const std::string& name : flag.names) {
      names.push_back(name);
      if (flag.takes_value) cases += text("    {}\\ {}\\ *) {} ;;\n", pattern, name, bash_action(flag.value));
    }
  }
  return cases +
         text("    {0}\\ *\\ -*) {1} ;;\n    {0}\\ *) {2} ;;\n", pattern, bash_words(names), bash_action(verb.operand));
}

std::string bash_script(VerbSyntax command) {
  std::string cases;
  for (const VerbSyntax& verb : command.verbs) {
    cases += bash_cases(verb, verb.name);
    command.operand.choices.push_back(verb.name);
  }
  return text(R"(_sprat() {{
  local verb= previous=${{COMP_WORDS[COMP_CWORD - 1]}} word=$2
  ((COMP_CWORD > 1)) && verb=${{COMP_WORDS[1]}}
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  COMPREPLY=()
  case "$verb $previous $word" in
{}{}  esac
}}
complete -F _sprat sprat
)",
              cases, bash_cases(command, "''"));
}

std::string zsh_action(const ValueSyntax& value) {
  return value.is_path ? "_sprat_path" : value.choices.empty() ? " " : text("({})", join(value.choices, " "));
}

// Arguments for `_arguments`. A star lets a flag repeat.
std::string zsh_flags(const VerbSyntax& verb) {
  std::string specs;
  for (const FlagSyntax& flag : verb.flags) {
    for (const std::string& name : flag.names) {
      const std::string_view joint = !flag.takes_value ? "" : name.starts_with("--") ? "=" : "+";
      const std::string value = flag.takes_value ? ":value:" + zsh_action(flag.value) : "";
      specs += text(" \\\n      \"*{}{}[{}]{}\"", name, joint, brief(flag.help), value);
    }
  }
  return specs;
}

// It works both from a folder of $fpath, where the file is the body of `_sprat`, and when it is sourced.
std::string zsh_script(const VerbSyntax& command) {
  std::string verbs;
  std::string cases;
  for (const VerbSyntax& verb : command.verbs) {
    verbs += text("    \"{}:{}\"\n", verb.name, brief(verb.help));
    cases += text("    {}) _arguments \"1:operand:{}\"{} ;;\n", verb.name, zsh_action(verb.operand), zsh_flags(verb));
  }
  return text(R"(#compdef sprat
_sprat_path() {{
  compset -P '*='
  _files
}}
_sprat() {{
  local -a verbs=(
{}  )
  if ((CURRENT == 2)); then
    _arguments "1:verb:{{_describe verb verbs}}"{}
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _sprat ]]; then _sprat "$@"; else compdef _sprat sprat; fi
)",
              verbs, zsh_flags(command), cases);
}

std::string fish_action(const ValueSyntax& value) {
  return value.is_path ? "-F" : text("-f -a \"{}\"", join(value.choices, " "));
}

std::string fish_lines(const VerbSyntax& verb, const std::string& start) {
  std::string lines = text("{} {}\n", start, fish_action(verb.operand));
  for (const FlagSyntax& flag : verb.flags) {
    lines += start;
    for (const std::string& name : flag.names) {
      lines += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    }
    lines += text("{} -d \"{}\"\n", flag.takes_value ? " -r " + fish_action(flag.value) : "", brief(flag.help));
  }
  return lines;
}

std::string fish_script(const VerbSyntax& command) {
  const std::string before_verb = "complete -c sprat -n __fish_use_subcommand";
  std::string script = fish_lines(command, before_verb);
  for (const VerbSyntax& verb : command.verbs) {
    script += text("{} -a {} -d \"{}\"\n", before_verb, verb.name, brief(verb.help));
    script += fish_lines(verb, text("complete -c sprat -n \"__fish_seen_subcommand_from {}\"", verb.name));
  }
  return script;
}

}  // namespace

ValueSyntax parse_placeholder(const std::string& placeholder) {
  ValueSyntax value;
  for (const char* path : {"FILE", "DIR", "PATH", "MODEL"}) value.is_path |= placeholder.ends_with(path);
  for (const auto part : std::views::split(placeholder, '|')) {
    const std::string word(part.begin(), part.end());
    const auto is_plain = [](unsigned char letter) { return std::islower(letter) != 0 || std::isdigit(letter) != 0; };
    if (std::ranges::all_of(word, is_plain)) value.choices.push_back(word);
  }
  return value;
}

std::string completion_script(const std::string& shell, const VerbSyntax& command) {
  if (shell == "bash") return bash_script(command);
  return shell == "zsh" ? zsh_script(command) : fish_script(command);
}

}  // namespace sprat::command
