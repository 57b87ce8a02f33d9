// What `run` and `quantize` find in folders: the files of each run of the model.
#pragma once

#include <map>
#include <set>
#include <string>

#include "feed.hpp"
#include "files.hpp"

namespace sprat::command {

struct Sample {
  std::map<size_t, std::string> files;  // By the position of the input that each feeds.
  std::string problem;                  // Why it cannot run, if the listing shows that already.
};

// As people count: frame2 comes before frame10. The locale has no say.
struct NaturalOrder {
  bool operator()(const std::string& a, const std::string& b) const;
};

struct Listing {
  // By the path of a sample's file or sub-folder below the folder. With several folders, that has no extension.
  std::map<std::string, Sample, NaturalOrder> samples;
  bool has_folder_for_each = false;  // Whether each sample is a sub-folder.
  std::set<FileId> inputs;           // Every file that will be read.
  size_t skipped = 0;
};

// Searches the feed's folders at any depth, but not the request's output folder. Throws if there is no sample.
Listing list_samples(const std::vector<Port>& ports, const Feed& feed, const Request& request);

// The feed, with the sample's files too.
Feed read_sample(Feed feed, const Sample& sample, const ImageOptions& image);

}  // namespace sprat::command
