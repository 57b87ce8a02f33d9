// A progress bar on standard error, if that is a terminal.
#pragma once

#include <memory>
#include <sstream>

namespace indicators {
class ProgressBar;
}

namespace sprat::command {

class Progress {
 public:
  Progress(size_t total, bool is_wanted, std::string_view title = {});
  ~Progress();

  // `done` is less than the total.
  void show(size_t done);
  // Clears the line for other text.
  void hide() const;

 private:
  size_t total_;
  std::ostringstream drawing_;
  std::unique_ptr<indicators::ProgressBar> bar_;  // Null if nothing is to be shown.
};

}  // namespace sprat::command
