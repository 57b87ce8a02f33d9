// Walks the `-i` folders, and groups their files into samples.
#include "samples.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "text.hpp"

namespace sprat::command {
namespace {

namespace fs = std::filesystem;

// N, if the name is as in ONNX's test data: `prefix`, N and ".pb".
std::optional<size_t> test_data_number(const fs::path& file, std::string_view prefix) {
  const std::string name = file.filename();
  if (!name.starts_with(prefix)) return std::nullopt;
  size_t number = 0;
  const auto [rest, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  return error == std::errc() && std::string_view(rest) == ".pb" ? std::optional(number) : std::nullopt;
}

// Why a file or folder is no input, if its name or kind shows it. A broken link is kept, to be reported when read.
std::string_view reason_to_skip(const fs::path& path, fs::file_status status) {
  if (path.filename().native().starts_with('.')) return "it is hidden";
  if (fs::is_directory(status)) return {};
  if (fs::is_other(status)) return "it is not a regular file";
  if (test_data_number(path, "output_")) return "it is an expected output";
  return is_image(path) || has_extension(path, {".npy", ".pb"}) ? "" : "it is no .npy, .pb, JPEG or PNG file";
}

class Lister {
 public:
  Lister(const std::vector<Port>& ports, const Feed& feed, const Request& request)
      : ports_(ports), feed_(feed), request_(request) {}

  Listing list() && {
    choose_layout();
    for (const fs::path& file : feed_.files()) protect(file);
    for (const InputFolder& folder : feed_.folders()) walk(folder);
    if (listing_.samples.empty()) refuse_emptiness();
    if (feed_.folders().size() > 1) find_lone_files();
    return std::move(listing_);
  }

 private:
  // A lone folder without a name must feed every input that is still open.
  void choose_layout() {
    const auto& folders = feed_.folders();
    for (size_t i = 0; i < ports_.size(); ++i) {
      if (feed_.is_fed(i) || ports_[i].has_default) continue;
      if (folders.size() > 1 || folders[0].is_named) fail("input '{}' is not given", ports_[i].name);
      listing_.has_folder_for_each = true;
    }
  }

  [[noreturn]] void refuse_emptiness() const {
    const std::string folder = feed_.folders()[0].path;
    if (!listing_.has_folder_for_each)
      fail("{}: no .npy, .pb, JPEG or PNG files; {} skipped", folder, listing_.skipped);
    fail(
        "{}: no file is named after an input; the model has {}. Give each run a sub-folder with NAME.npy for each "
        "input, or give each input a folder of its own, as NAME=FOLDER",
        folder, names_of(ports_));
  }

  void walk(const InputFolder& folder) {
    // Links may lead in a circle, and the folders of the outputs and of other inputs may lie inside this one.
    std::set seen{id_of(request_.output_folder)};
    if (seen.contains(id_of(folder.path))) {
      fail<UsageError>("-o {}: the inputs are there; give the outputs a folder of their own, which may lie inside it",
                       request_.output_folder.string());
    }
    for (const InputFolder& each : feed_.folders()) seen.insert(id_of(each.path));
    // Breadth first, so that a folder with several paths goes by the shortest.
    std::vector<fs::path> folders(1);
    for (size_t next = 0; next < folders.size(); ++next) {
      for (const fs::path& name : names_in(folder.path, folders[next])) {
        const fs::path path = folder.path / name;
        std::error_code ignored;
        const fs::file_status status = fs::status(path, ignored);
        if (const std::string_view reason = reason_to_skip(name, status); !reason.empty()) {
          skip(path, reason);
        } else if (!fs::is_directory(status)) {
          add(folder, name);
        } else if (seen.insert(id_of(path)).second) {
          folders.push_back(name);
        }
      }
    }
  }

  // Sorted, and relative to `root`. A sub-folder that cannot be read counts as a sample that fails.
  std::vector<fs::path> names_in(const fs::path& root, const fs::path& folder) {
    std::vector<fs::path> names;
    try {
      for (const auto& entry : fs::directory_iterator(root / folder)) names.push_back(folder / entry.path().filename());
    } catch (const fs::filesystem_error& error) {
      const std::string problem = text("cannot read {}: {}", (root / folder).string(), error.code().message());
      if (folder.empty()) fail("{}", problem);
      listing_.samples[folder].problem = problem;
    }
    std::ranges::sort(names, {}, &fs::path::native);
    return names;
  }

  void add(const InputFolder& folder, const fs::path& name) {
    const fs::path file = folder.path / name;
    const auto position = listing_.has_folder_for_each ? input_named_by(name) : folder.position;
    if (!position) return skip(file, "it is not named after an input");
    Sample& sample = listing_.samples[sample_of(name)];
    if (const auto [other, is_new] = sample.files.emplace(*position, file); !is_new) {
      sample.problem =
          text("{} and {} would both feed input '{}'; keep one", other->second, file.string(), ports_[*position].name);
    }
    protect(file);
  }

  std::string sample_of(fs::path name) const {
    if (listing_.has_folder_for_each) return name.has_parent_path() ? name.parent_path() : ".";
    return feed_.folders().size() > 1 ? name.replace_extension() : name;
  }

  std::optional<size_t> input_named_by(const fs::path& file) const {
    if (const auto position = find_input(ports_, file.stem().native())) return position;
    const auto number = test_data_number(file, "input_");
    return number < ports_.size() ? number : std::nullopt;
  }

  void find_lone_files() {
    for (auto& [name, sample] : listing_.samples) {
      for (const InputFolder& folder : feed_.folders()) {
        if (!sample.problem.empty() || sample.files.contains(folder.position)) continue;
        sample.problem =
            text("{} has no file of this name for input '{}'", folder.path.string(), ports_[folder.position].name);
      }
    }
  }

  void protect(const fs::path& file) {
    if (const auto id = id_of(file)) listing_.inputs.insert(*id);
  }

  void skip(const fs::path& path, std::string_view reason) {
    ++listing_.skipped;
    if (request_.verbose) report(text("skipping {}: {}", path.string(), reason));
  }

  const std::vector<Port>& ports_;
  const Feed& feed_;
  const Request& request_;
  Listing listing_;
};

}  // namespace

bool NaturalOrder::operator()(const std::string& a, const std::string& b) const {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

Listing list_samples(const std::vector<Port>& ports, const Feed& feed, const Request& request) {
  return Lister(ports, feed, request).list();
}

Feed read_sample(Feed feed, const Sample& sample, const ImageOptions& image) {
  if (!sample.problem.empty()) fail("{}", sample.problem);
  for (const auto& [position, file] : sample.files) feed.read(position, file, image);
  return feed;
}

}  // namespace sprat::command
