// Draws the progress bar with `indicators`.
#include "progress.hpp"

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <indicators/progress_bar.hpp>

#include "text.hpp"

namespace sprat::command {

namespace option = indicators::option;

Progress::Progress(size_t total, bool is_wanted, std::string_view title) : total_(total) {
  if (!is_wanted || isatty(STDERR_FILENO) == 0) return;
  bar_ = std::make_unique<indicators::ProgressBar>(option::BarWidth{30}, option::MaxProgress{total},
                                                   option::ShowElapsedTime{true}, option::ShowRemainingTime{true},
                                                   option::Stream{drawing_});
  if (!title.empty()) bar_->set_option(option::PrefixText{text("{} ", title)});
}

Progress::~Progress() = default;

void Progress::show(size_t done) {
  if (!bar_) return;
  drawing_.str("");
  bar_->set_option(option::PostfixText{text("{}/{}", done, total_)});
  bar_->set_progress(done);
  // In one write, and with wrapping off: in a narrow window, `hide` must still find it all on one line.
  std::fprintf(stderr, "\x1b[?7l%s\x1b[?7h", drawing_.str().c_str());
}

void Progress::hide() const {
  if (bar_) std::fputs("\r\x1b[K", stderr);
}

}  // namespace sprat::command
