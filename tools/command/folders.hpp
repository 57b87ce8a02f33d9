// `sprat run` over folders.
#pragma once

#include "feed.hpp"
#include "results.hpp"

namespace sprat::command {

// Runs the model on each sample in the feed's folders, going on past those that fail. Throws at the end if any did.
void run_folders(const Model& model, const Feed& feed, const Results& results, const Request& request, double load_ms);

}  // namespace sprat::command
