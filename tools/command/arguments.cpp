// The command line: its verbs, flags and help. CLI11 compiles slowly, so only this file includes it.
#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <utility>

#include "completion.hpp"
#include "request.hpp"
#include "text.hpp"

namespace sprat::command {
namespace {

constexpr const char* general_help = R"(Examples:
  sprat inspect model.onnx
  sprat run model.onnx -i input.npy -o outputs
  sprat compile model.onnx -o model.sprat
  sprat quantize model.onnx --data samples -o model.int8.onnx
  sprat bench model.onnx --dim batch=8
  sprat bench model.onnx --device cuda --precision f16
  sprat profile model.onnx --trace trace.json
  sprat verify model.onnx --device cuda
  sprat explain model.onnx --svg plan.svg

`sprat VERB --help` lists a verb's flags.
Exit status: 0 on success, 1 for a bad model or input or for a difference, 2 for bad usage.)";

constexpr const char* run_help =
    R"(Given a folder, -i runs the model on each file in it. For a model with several inputs, give a
folder for each, whose files match by name, or one folder with a sub-folder for each run.

Examples:
  sprat run model.onnx -i input.npy
  sprat run bert.onnx -i input_ids=ids.npy -i attention_mask=mask.npy -o outputs
  sprat run resnet50.onnx -i cat.jpg --size 224 --crop 0.875 --imagenet --top 5 --softmax --labels labels.txt
  sprat run resnet50.onnx -i photos --size 224 --imagenet --top 1 --json
  sprat run bert.onnx -i input_ids=ids -i attention_mask=masks -o outputs)";

constexpr const char* bench_help = R"(Inputs that are not given are invented.

Examples:
  sprat bench resnet50.onnx --dim batch=8 --threads 4
  sprat bench bert.onnx --dim length=120,128,136 --callers 2 --json)";

constexpr const char* profile_help = R"(Inputs that are not given are invented.

Examples:
  sprat profile resnet50.onnx -i cat.jpg --size 224 --imagenet
  sprat profile bert.onnx --dim length=128 --trace trace.json)";

constexpr const char* verify_help = R"(Inputs that are not given are invented. The exit status is 1 on a difference.

Examples:
  sprat verify model.onnx -i input.npy
  sprat verify model.onnx --device cuda --precision f16
  sprat verify model.onnx -i input_0.pb --expect output_0.pb)";

constexpr const char* compile_help =
    R"(The model runs once, to pack and tune for those sizes; free dimensions stay free.
Inputs that are not given are invented.

Examples:
  sprat compile resnet50.onnx -o resnet50.sprat
  sprat compile bert.onnx -o bert.sprat --tune --dim length=128,512)";

constexpr const char* quantize_help =
    R"(The static mode calibrates on --data. The others leave Conv in float, and use --data only to measure the error:
the norm of the difference from float32, as a share of the output's.

Examples:
  sprat quantize resnet50.onnx --data photos --size 224 --crop 0.875 --imagenet -o resnet50.int8.onnx
  sprat quantize bert.onnx --mode dynamic --data sentences --max-error 0.05 -o bert.int8.onnx
  sprat quantize llama.onnx --mode int4 -o llama.int4.onnx)";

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

// Unlike CLI::Range, this refuses NaN.
CLI::Validator number_that_is(const std::string& description, bool (*holds)(double)) {
  const auto check = [=](const std::string& argument) {
    double value = 0;
    const bool fits = CLI::detail::lexical_cast(argument, value) && std::isfinite(value) && holds(value);
    return fits ? "" : text("'{}' is not {}", argument, description);
  };
  return {check, ""};
}

CLI::Validator between(int least, int most) { return CLI::Range(least, most).description(""); }

// A flag that takes one of these names.
template <class T>
CLI::Option* add_choice(CLI::App& verb, const std::string& flag, T& value,
                        const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto store = [=, &value](const std::string& name) {
    value = choices[std::ranges::find(names, name) - names.begin()].second;
  };
  return verb.add_option_function<std::string>(flag, store, help)
      ->option_text(join(names, "|"))
      ->check(CLI::IsMember(names));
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

void add_threads_flag(CLI::App& verb, int& threads) {
  verb.add_option("--threads", threads, "Threads that share a run [every available core]")
      ->type_name("N")
      ->check(between(0, SPRAT_MAX_THREADS));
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
  verb.add_option("--tap", options.taps, "Make this inner tensor of the file one more output")
      ->option_text("NAME")
      ->allow_extra_args(false);
}

void add_limit_flags(CLI::App& verb, Request& request) {
  const auto set_timeout = [&](double seconds) { request.timeout.emplace(seconds); };
  const auto set_memory = [&](int megabytes) { request.options.memory_limit = size_t{1'000'000} * megabytes; };
  verb.add_option_function<double>("--timeout", set_timeout, "Fail a run that takes longer [no limit]")
      ->type_name("S")
      ->check(number_that_is("a positive number", [](double x) { return x > 0; }));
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

void add_image_flags(CLI::App& verb, ImageOptions& image) {
  const CLI::Validator positive = number_that_is("a positive number", [](double x) { return x > 0; });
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
      ->check(positive);
  add_per_channel(verb, "--mean", image.mean, number_that_is("a number", [](double) { return true; }),
                  "Then subtract this from each channel [0]");
  add_per_channel(verb, "--std", image.deviation, positive, "Then divide each channel by this [1]");
  verb.add_flag_callback("--imagenet", set_imagenet, "Short for --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225")
      ->option_text(" ")
      ->excludes("--mean", "--std");
  verb.add_flag("--bgr", image.bgr, "Order the channels blue, green, red");
}

CLI::App& add_verb(CLI::App& app, Request& request, void (*action)(const Request&), const std::string& name,
                   const std::string& help) {
  CLI::App& verb = *app.add_subcommand(name, help);
  verb.callback([&request, action] { request.verb = action; });
  verb.add_option("MODEL", request.model, "An ONNX or a compiled file")->required()->type_name("");
  verb.add_flag("-v,--verbose", request.verbose, "Log what the library does to standard error");
  return verb;
}

void add_input_flag(CLI::App& verb, Request& request) {
  verb.add_option("-i,--input", request.inputs,
                  "A .npy, .pb, JPEG or PNG file for one input. Without NAME, a .pb file that carries an input's name "
                  "feeds that input, and other files go by position")
      ->option_text("[NAME=]FILE")
      ->allow_extra_args(false);
  verb.add_option("--text", request.texts,
                  "One string of an input of strings; without NAME, of the first. Repeat it for more")
      ->option_text("[NAME=]STRING")
      ->allow_extra_args(false);
}

void add_invention_flags(CLI::App& verb, Request& request) {
  const auto set_dims = [&](const std::vector<std::string>& arguments) {
    for (const std::string& argument : arguments) add_dim(request.dims, argument);
  };
  add_input_flag(verb, request);
  verb.add_option_function<std::vector<std::string>>(
          "--dim", set_dims,
          "The size of a free dimension of the invented inputs; INPUT:AXIS stands for one without a name. Successive "
          "calls of bench cycle through a list")
      ->option_text("NAME=N[,N...]")
      ->allow_extra_args(false);
}

void add_timing_flags(CLI::App& verb, Request& request) {
  add_invention_flags(verb, request);
  verb.add_flag("--json", request.json, "Print one JSON object");
}

void add_run_flags(CLI::App& verb, Request& request) {
  add_input_flag(verb, request);
  verb.add_option("-o,--output", request.output_folder, "Write each output to DIR/<index>_<name>.<format>")
      ->type_name("DIR");
  verb.add_option("--format", request.format, "Of the written files [npy]")
      ->option_text("npy|pb")
      ->check(CLI::IsMember({"npy", "pb"}))
      ->needs("--output");
  verb.add_option("--top", request.top, "Print the N highest scores of the first output instead of a summary")
      ->type_name("N")
      ->check(between(1, 1'000'000));
  verb.add_option("--labels", request.labels, "The classes' names, one a line")->option_text("FILE")->needs("--top");
  verb.add_flag("--softmax", request.softmax, "Show the scores as probabilities")->option_text(" ")->needs("--top");
  verb.add_flag("--json", request.json, "Print one line of JSON for each run");
  verb.add_flag("--time", request.time, "Print how long loading and the run took");
}

void add_bench_flags(CLI::App& verb, Request& request) {
  add_timing_flags(verb, request);
  verb.add_option("--seconds", request.seconds, "How long to time, after warming up [2]")
      ->type_name("S")
      ->check(number_that_is("from 0 to 3600", [](double x) { return x >= 0 && x <= 3600; }));
  verb.add_option("--callers", request.callers, "Threads that call the one model at once [1]")
      ->type_name("N")
      ->check(between(1, SPRAT_MAX_THREADS));
}

void add_profile_flags(CLI::App& verb, Request& request) {
  add_timing_flags(verb, request);
  verb.add_option("--runs", request.runs, "Take each step's median over N runs [15]")
      ->type_name("N")
      ->check(between(1, 10'000));
  verb.add_option("--trace", request.trace, "Write a trace that Perfetto opens")->type_name("FILE");
}

void add_verify_flags(CLI::App& verb, Request& request) {
  add_invention_flags(verb, request);
  verb.add_option(
          "--expect", request.expected,
          "Compare with this file instead of the plain run. NAME is an output or an inner tensor. Without it, a "
          ".pb file goes by the name that it carries, and other files by position")
      ->option_text("[NAME=]FILE")
      ->allow_extra_args(false);
  verb.add_flag("--reference", request.reference, "In the plain run, use the slow reference operators, not kernels");
  verb.add_option("--tolerance", request.tolerance,
                  "The largest error, as a share of a tensor's largest magnitude [0.001; f16 0.02; bf16 0.1]")
      ->type_name("X")
      ->check(number_that_is("0 or more", [](double x) { return x >= 0; }));
}

void add_explain_flags(CLI::App& verb, Request& request) {
  add_invention_flags(verb, request);
  verb.add_option("--svg", request.output_file, "Also draw the steps and the memory plan")->type_name("FILE");
}

void add_quantize_flags(CLI::App& verb, Request& request) {
  QuantizeOptions& options = request.quantizing;
  verb.add_option("--data", request.inputs, "A folder of samples, laid out as for `run -i`, or a file that all share")
      ->option_text("[NAME=]PATH")
      ->allow_extra_args(false);
  verb.add_option("--samples", request.most_samples, "Use at most N of them, evenly spread [all]")
      ->type_name("N")
      ->check(between(1, 1'000'000'000));
  add_choice(
      verb, "--mode", options.mode,
      {{"static", QuantizeMode::static_int8}, {"dynamic", QuantizeMode::dynamic_int8}, {"int4", QuantizeMode::int4}},
      "8-bit weights and calibrated activations; 8-bit weights and activations that each run measures; or 4-bit "
      "weights [static]");
  verb.add_option("--max-error", options.max_error,
                  "Keep the most sensitive layers in float until the error is within X")
      ->type_name("X")
      ->check(number_that_is("a positive number", [](double x) { return x > 0; }));
  verb.add_option("--keep", options.keep, "Keep this layer in float")->option_text("NODE")->allow_extra_args(false);
  add_choice(verb, "--range", options.range_method,
             {{"percentile", RangeMethod::percentile}, {"minmax", RangeMethod::minmax}, {"mse", RangeMethod::mse}},
             "How the range of an activation is chosen; mse has the least squared error [percentile]");
  verb.add_option("--percentile", options.percentile, "Where --range percentile clips each end [99.999]")
      ->type_name("P")
      ->check(number_that_is("above 50 and at most 100", [](double x) { return x > 50 && x <= 100; }));
  verb.add_flag("--seven-bit", options.seven_bit_weights,
                "Keep weights within 7 bits, which other runtimes need to be right on processors without VNNI");
  verb.add_flag("--lean", options.lean, "Leave out the roundings that only other runtimes need to be fast");
  add_choice(verb, "--block-size", options.block_size, {{"16", 16}, {"32", 32}, {"64", 64}, {"128", 128}, {"256", 256}},
             "How many 4-bit weights share a scale [32]");
  add_threads_flag(verb, options.threads);
  add_image_flags(verb, request.image);
}

// Refuses a flag that the mode would ignore, and asks for the data that it needs.
void check_quantize_flags(const CLI::App& verb, const QuantizeOptions& options) {
  const auto check = [&](const char* flag, bool applies, const char* need) {
    if (verb.count(flag) > 0 && !applies) fail<UsageError>("{} needs {}", flag, need);
  };
  const bool is_static = options.mode == QuantizeMode::static_int8;
  const bool has_data = verb.count("--data") > 0;
  if (is_static && !has_data) fail<UsageError>("give --data to calibrate on; --mode dynamic and int4 need none");
  for (const char* flag : {"--max-error", "--samples"}) check(flag, has_data, "--data");
  for (const char* flag : {"--range", "--percentile", "--lean"}) check(flag, is_static, "--mode static");
  check("--percentile", options.range_method == RangeMethod::percentile, "--range percentile");
  check("--seven-bit", options.mode != QuantizeMode::int4, "--mode static or dynamic");
  check("--block-size", options.mode == QuantizeMode::int4, "--mode int4");
}

FlagSyntax syntax_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();  // After a colon, it describes the checks.
  const std::string placeholder = !option.get_option_text().empty() ? option.get_option_text()
                                  : option.get_positional()         ? option.get_name()
                                                                    : type.substr(0, type.find(':'));
  FlagSyntax flag{{}, option.get_description(), option.get_items_expected_max() > 0, parse_placeholder(placeholder)};
  for (const std::string& name : option.get_snames()) flag.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) flag.names.push_back("--" + name);
  return flag;
}

VerbSyntax syntax_of(const CLI::App& app) {
  VerbSyntax verb{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional()) {
      verb.operand = syntax_of(*option).value;
    } else {
      verb.flags.push_back(syntax_of(*option));
    }
  }
  for (const CLI::App* each : app.get_subcommands(nullptr)) verb.verbs.push_back(syntax_of(*each));
  return verb;
}

void add_completion(CLI::App& app, Request& request) {
  const auto write_script = [&](const std::string& shell) {
    request.script = completion_script(shell, syntax_of(app));
    request.verb = [](const Request& asked) { std::fputs(asked.script.c_str(), stdout); };
  };
  app.add_subcommand("completion", "Print a script with which a shell completes verbs, flags and values")
      ->footer("Example, for ~/.bashrc:\n  source <(sprat completion bash)")
      ->add_option_function<std::string>("SHELL", write_script, "The shell")
      ->option_text("bash|zsh|fish")
      ->check(CLI::IsMember({"bash", "zsh", "fish"}))
      ->required();
}

[[noreturn]] void ask_for_a_verb(const CLI::App& app) {
  std::vector<std::string> names;
  for (const VerbSyntax& verb : syntax_of(app).verbs) names.push_back(verb.name);
  fail<UsageError>("expected a verb: {} (see --help)", join(names));
}

}  // namespace

std::optional<Request> parse_arguments(int argc, char** argv) {
  Request request;
  CLI::App app("Runs ONNX models fast.", "sprat");
  app.set_version_flag("--version", "sprat " + version());
  app.require_subcommand(0, 1)->get_formatter()->enable_footer_formatting(false);

  CLI::App& running =
      add_verb(app, request, run, "run", "Run a model on files or folders, and show or save its outputs");
  CLI::App& timing = add_verb(app, request, bench, "bench", "Time a model");
  CLI::App& profiling = add_verb(app, request, profile, "profile", "Time each step of a model");
  add_verb(app, request, inspect, "inspect", "Show a model's inputs, outputs, weights and operators");
  CLI::App& verifying =
      add_verb(app, request, verify, "verify", "Check the answers, and trace a difference to its cause");
  CLI::App& explaining =
      add_verb(app, request, explain, "explain", "Show fusions, kernels, layouts and the memory plan");
  CLI::App& optimizing = add_verb(app, request, optimize, "optimize", "Write the optimized graph as ONNX, to look at");
  CLI::App& compiling = add_verb(app, request, compile, "compile", "Write a model as a file that loads at once");
  CLI::App& quantizing = add_verb(app, request, quantize, "quantize", "Write a model with 8-bit or 4-bit weights");
  quantizing.get_option("MODEL")->description("An ONNX file of float32 weights");
  app.add_subcommand("ops", "List the operators, with their opsets and backends")->callback([&] {
    request.verb = list_operators;
  });
  add_completion(app, request);
  add_verify_flags(*verifying.footer(verify_help), request);
  add_explain_flags(*explaining.footer("Inputs that are not given are invented."), request);
  for (CLI::App* verb : {&optimizing, &compiling, &quantizing}) {
    verb->add_option("-o,--output", request.output_file, "The file to write")->required()->type_name("FILE");
  }
  add_invention_flags(*compiling.footer(compile_help), request);
  add_model_flags(optimizing, request);
  add_quantize_flags(*quantizing.footer(quantize_help), request);
  add_run_flags(*running.footer(run_help), request);
  add_bench_flags(*timing.footer(bench_help), request);
  add_profile_flags(*profiling.footer(profile_help), request);
  for (CLI::App* verb : {&running, &timing, &profiling, &verifying, &explaining, &compiling}) {
    add_model_flags(*verb, request);
    add_limit_flags(*verb, request);
    add_image_flags(*verb, request.image);
  }
  app.footer(general_help);  // Last, or the verbs would inherit it.

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    fail<UsageError>("{} (see --help)", error.what());
  }
  if (!request.verb) ask_for_a_verb(app);
  if (quantizing.parsed()) check_quantize_flags(quantizing, request.quantizing);
  return request;
}

}  // namespace sprat::command
