// Puts off Ctrl-C and its like, so that the file in hand is finished first.
#pragma once

namespace sprat::command {

// While it lives, the first SIGINT, SIGTERM or SIGHUP is only noted, and a second of its kind ends the process at once.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  // Ends the process with the signal that was noted, which tells a shell to stop its loop too.
  ~Interruption();

  static bool has_come();
};

}  // namespace sprat::command
