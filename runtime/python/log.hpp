// The library's log, for one of Python's loggers.
#pragma once

namespace sprat::python {

// Hands the logger what has been logged since the last call. It needs the GIL.
void deliver_log() noexcept;

}  // namespace sprat::python
