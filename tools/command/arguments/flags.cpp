#include "arguments/flags.hpp"

#include <charconv>
#include <cmath>
#include <utility>

namespace sprat::command {
namespace {

// Whole numbers with `separator` between them; none unless all are well formed and not negative.
std::optional<std::vector<int64_t>> parse_sizes(std::string_view list, char separator) {
  std::vector<int64_t> sizes;
  const char* const end = list.data() + list.size();
  for (const char* next = list.data();; ++next) {
    const auto [rest, error] = std::from_chars(next, end, sizes.emplace_back());
    if (error != std::errc() || sizes.back() < 0) return std::nullopt;
    if (rest == end) return sizes;
    if (*rest != separator) return std::nullopt;
    next = rest;
  }
}

void add_dim(DimSizes& dims, const std::string& argument) {
  const size_t equals = argument.rfind('=');
  const auto sizes = equals == std::string::npos ? std::nullopt : parse_sizes(argument.substr(equals + 1), ',');
  if (!sizes) fail<UsageError>("--dim {}: expected NAME=N or NAME=N,N,...", argument);
  const std::string name = argument.substr(0, equals);
  if (!dims.emplace(name, *sizes).second) fail<UsageError>("--dim {} is given twice", name);
}

ImageSize parse_image_size(const std::string& argument) {
  const auto sizes = parse_sizes(argument, 'x');
  if (!sizes || sizes->size() > 2 || !is_within_limits({sizes->front(), sizes->back()})) {
    fail<UsageError>("--size {}: expected N or WIDTHxHEIGHT, with {}", argument, image_limits());
  }
  return {sizes->front(), sizes->back()};
}

void add_layout_flag(CLI::App& verb, Options& options) {
  add_choice(verb, "--layout", options.layout,
             {{"auto", Layout::automatic},
              {"nchw", Layout::nchw},
              {"nhwc", Layout::nhwc},
              {"nchw4", Layout::nchw4},
              {"nc1hwc0", Layout::nc1hwc0}},
             "How images lie in memory between steps [auto]");
}

void set_device(Options& options, const std::string& argument) {
  if (argument == "cpu") return;
  constexpr std::string_view numbered = "cuda:";
  options.device = Device::cuda;
  if (argument == "cuda") return;
  const auto number =
      argument.starts_with(numbered) ? parse_sizes(argument.substr(numbered.size()), ',') : std::nullopt;
  if (!number || number->size() != 1 || !std::in_range<int>(number->front())) {
    fail<UsageError>("--device {}: expected cpu, cuda or cuda:N", argument);
  }
  options.gpu = static_cast<int>(number->front());
}

void add_names(CLI::App& verb, const std::string& flag, std::string& names, const std::string& help) {
  const auto store = [&names](const std::vector<std::string>& lists) { names = join(lists, ","); };
  verb.add_option_function<std::vector<std::string>>(flag, store, help)
      ->option_text("NAME,...")
      ->allow_extra_args(false);
}

void add_device_flags(CLI::App& verb, Options& options) {
  static const std::map<std::string, Element> precisions{
      {"f32", Element::f32}, {"f16", Element::f16}, {"bf16", Element::bf16}};
  const auto choose_device = [&](const std::string& device) { set_device(options, device); };
  const auto set_precision = [&](const std::string& name) { options.precision = precisions.at(name); };
  const auto set_workspace = [&](int megabytes) { options.workspace_bytes = size_t{1'000'000} * megabytes; };
  verb.add_option_function<std::string>("--device", choose_device, "Where the model runs [cpu]")
      ->type_name("cpu|cuda|cuda:N");
  verb.add_option_function<std::string>("--precision", set_precision,
                                        "How float32 tensors are multiplied; f16 needs a GPU [f32]")
      ->option_text("f32|f16|bf16")
      ->check(CLI::IsMember(precisions));
  verb.add_option_function<int>("--workspace", set_workspace, "The most that one library call on a GPU may use [268]")
      ->type_name("MB")
      ->check(between(0, 1'000'000));
}

void add_limit_flags(CLI::App& verb, Request& request) {
  const auto set_timeout = [&](double seconds) { request.timeout.emplace(seconds); };
  const auto set_memory = [&](int megabytes) { request.options.memory_limit = size_t{1'000'000} * megabytes; };
  verb.add_option_function<double>("--timeout", set_timeout, "Fail a run that takes longer [no limit]")
      ->type_name("S")
      ->check(positive());
  verb.add_option_function<int>("--memory-limit", set_memory,
                                "Fail a run that needs more of the CPU's memory, beside weights and inputs [no limit]")
      ->type_name("MB")
      ->check(between(1, 1'000'000'000));
}

void add_per_channel(CLI::App& verb, const std::string& flag, Channels& values, const CLI::Validator& check,
                     const std::string& help) {
  const auto store = [&values, flag](const std::vector<float>& given) {
    if (given.size() != 1 && given.size() != 3) fail<UsageError>("{}: expected one value or three", flag);
    for (size_t channel = 0; channel < 3; ++channel) values[channel] = given[channel % given.size()];
  };
  verb.add_option_function<std::vector<float>>(flag, store, help)
      ->option_text("X[,X,X]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(check);
}

}  // namespace

CLI::Validator number_that_is(const std::string& description, bool (*holds)(double)) {
  const auto check = [=](const std::string& argument) {
    double value = 0;
    const bool fits = CLI::detail::lexical_cast(argument, value) && std::isfinite(value) && holds(value);
    return fits ? "" : text("'{}' is not {}", argument, description);
  };
  return {check, ""};
}

CLI::Validator positive() {
  return number_that_is("a positive number", [](double x) { return x > 0; });
}

CLI::Validator between(int least, int most) { return CLI::Range(least, most).description(""); }

CLI::Option* add_repeatable(CLI::App& verb, const std::string& flag, std::vector<std::string>& values,
                            const std::string& placeholder, const std::string& help) {
  return verb.add_option(flag, values, help)->option_text(placeholder)->allow_extra_args(false);
}

void add_threads_flag(CLI::App& verb, int& threads) {
  verb.add_option("--threads", threads, "Threads that share a run [every available core]")
      ->type_name("N")
      ->check(between(0, SPRAT_MAX_THREADS));
}

void add_input_flags(CLI::App& verb, Request& request) {
  add_repeatable(verb, "-i,--input", request.inputs, "[NAME=]FILE",
                 "A .npy, .pb, JPEG or PNG file for one input. Without NAME, a .pb file that carries an input's name "
                 "feeds that input, and other files go by position");
  add_repeatable(verb, "--text", request.texts, "[NAME=]STRING",
                 "One string of an input of strings; without NAME, of the first. Repeat it for more");
}

void add_invention_flags(CLI::App& verb, Request& request) {
  const auto set_dims = [&](const std::vector<std::string>& arguments) {
    for (const std::string& argument : arguments) add_dim(request.dims, argument);
  };
  add_input_flags(verb, request);
  verb.add_option_function<std::vector<std::string>>(
          "--dim", set_dims,
          "The size of a free dimension of the invented inputs; INPUT:AXIS stands for one without a name. Successive "
          "calls of bench cycle through a list")
      ->option_text("NAME=N[,N...]")
      ->allow_extra_args(false);
}

void add_model_flags(CLI::App& verb, Request& request) {
  Options& options = request.options;
  verb.option_defaults()->group("Model");
  add_threads_flag(verb, options.threads);
  add_device_flags(verb, options);
  add_layout_flag(verb, options);
  verb.add_flag_callback("--no-optimize", [&] { options.optimize = false; }, "Run the graph as the file has it");
  verb.add_flag("--plain-arithmetic", options.plain_arithmetic,
                "Use no algorithm, such as Winograd's, that rounds otherwise than a plain sum of products");
  verb.add_flag("--tune", options.tune,
                "In the first run at each size, time the ways to do each step and keep the fastest");
  add_names(verb, "--disable", options.disabled,
            "Passes, rules, kernels or features to do without. An unknown name lists them");
  add_names(verb, "--enable", options.enabled, "Features that are off by default. An unknown name lists them");
  verb.add_flag("--copy-file", options.copy_file, "Copy a compiled file and check all of it, instead of mapping it");
  add_repeatable(verb, "--tap", options.taps, "NAME", "Make this inner tensor of the file one more output");
}

void add_image_flags(CLI::App& verb, ImageOptions& image) {
  const auto set_size = [&](const std::string& size) { image.size = parse_image_size(size); };
  const auto set_imagenet = [&] {
    image.mean = {0.485F, 0.456F, 0.406F};
    image.deviation = {0.229F, 0.224F, 0.225F};
  };
  verb.option_defaults()->group("Images");
  verb.add_option_function<std::string>("--size", set_size, "Resize to this [the model's size, else the image's]")
      ->type_name("N|WxH");
  verb.add_option("--crop", image.crop, "Crop instead of stretching, and keep this share of the centre, as in 0.875")
      ->type_name("SHARE")
      ->check(number_that_is("above 0 and at most 1", [](double x) { return x > 0 && x <= 1; }));
  verb.add_option("--white", image.white, "The value of white [1 for a float input, 255 for an integer one]")
      ->type_name("X")
      ->check(positive());
  add_per_channel(verb, "--mean", image.mean, number_that_is("a number", [](double) { return true; }),
                  "Then subtract this from each channel [0]");
  add_per_channel(verb, "--std", image.deviation, positive(), "Then divide each channel by this [1]");
  verb.add_flag_callback("--imagenet", set_imagenet, "Short for --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225")
      ->option_text(" ")
      ->excludes("--mean", "--std");
  verb.add_flag("--bgr", image.bgr, "Order the channels blue, green, red");
}

void add_running_flags(CLI::App& verb, Request& request) {
  add_model_flags(verb, request);
  add_limit_flags(verb, request);
  add_image_flags(verb, request.image);
}

}  // namespace sprat::command
