// The command line: each verb with its help and its own flags. CLI11 compiles slowly, so only this folder includes it.
#include <cstdio>

#include "arguments/completion.hpp"
#include "arguments/flags.hpp"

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

CLI::App& add_verb(CLI::App& app, Request& request, void (*action)(const Request&), const std::string& name,
                   const std::string& help) {
  CLI::App& verb = *app.add_subcommand(name, help);
  verb.callback([&request, action] { request.verb = action; });
  verb.add_option("MODEL", request.model, "An ONNX or a compiled file")->required()->type_name("");
  verb.add_flag("-v,--verbose", request.verbose, "Log what the library does to standard error");
  return verb;
}

void add_output_flag(CLI::App& verb, Request& request) {
  verb.add_option("-o,--output", request.output_file, "The file to write")->required()->type_name("FILE");
}

void add_timing_flags(CLI::App& verb, Request& request) {
  add_invention_flags(verb, request);
  verb.add_flag("--json", request.json, "Print one JSON object");
}

void add_run(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, run, "run", "Run a model on files or folders, and show or save its outputs");
  verb.footer(R"(Given a folder, -i runs the model on each file in it. For a model with several inputs, give a
folder for each, whose files match by name, or one folder with a sub-folder for each run.

Examples:
  sprat run model.onnx -i input.npy
  sprat run bert.onnx -i input_ids=ids.npy -i attention_mask=mask.npy -o outputs
  sprat run resnet50.onnx -i cat.jpg --size 224 --crop 0.875 --imagenet --top 5 --softmax --labels labels.txt
  sprat run resnet50.onnx -i photos --size 224 --imagenet --top 1 --json
  sprat run bert.onnx -i input_ids=ids -i attention_mask=masks -o outputs)");
  add_input_flags(verb, request);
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
  add_running_flags(verb, request);
}

void add_bench(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, bench, "bench", "Time a model");
  verb.footer(R"(Inputs that are not given are invented.

Examples:
  sprat bench resnet50.onnx --dim batch=8 --threads 4
  sprat bench bert.onnx --dim length=120,128,136 --callers 2 --json)");
  add_timing_flags(verb, request);
  verb.add_option("--seconds", request.seconds, "How long to time, after warming up [2]")
      ->type_name("S")
      ->check(number_that_is("from 0 to 3600", [](double x) { return x >= 0 && x <= 3600; }));
  verb.add_option("--callers", request.callers, "Threads that call the one model at once [1]")
      ->type_name("N")
      ->check(between(1, SPRAT_MAX_THREADS));
  add_running_flags(verb, request);
}

void add_profile(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, profile, "profile", "Time each step of a model");
  verb.footer(R"(Inputs that are not given are invented.

Examples:
  sprat profile resnet50.onnx -i cat.jpg --size 224 --imagenet
  sprat profile bert.onnx --dim length=128 --trace trace.json)");
  add_timing_flags(verb, request);
  verb.add_option("--runs", request.runs, "Take each step's median over N runs [15]")
      ->type_name("N")
      ->check(between(1, 10'000));
  verb.add_option("--trace", request.trace, "Write a trace that Perfetto opens")->type_name("FILE");
  add_running_flags(verb, request);
}

void add_verify(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, verify, "verify", "Check the answers, and trace a difference to its cause");
  verb.footer(R"(Inputs that are not given are invented. The exit status is 1 on a difference.

Examples:
  sprat verify model.onnx -i input.npy
  sprat verify model.onnx --device cuda --precision f16
  sprat verify model.onnx -i input_0.pb --expect output_0.pb)");
  add_invention_flags(verb, request);
  add_repeatable(verb, "--expect", request.expected, "[NAME=]FILE",
                 "Compare with this file instead of the plain run. NAME is an output or an inner tensor. Without it, a "
                 ".pb file goes by the name that it carries, and other files by position");
  verb.add_flag("--reference", request.reference, "In the plain run, use the slow reference operators, not kernels");
  verb.add_option("--tolerance", request.tolerance,
                  "The largest error, as a share of a tensor's largest magnitude [0.001; f16 0.02; bf16 0.1]")
      ->type_name("X")
      ->check(number_that_is("0 or more", [](double x) { return x >= 0; }));
  add_running_flags(verb, request);
}

void add_explain(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, explain, "explain", "Show fusions, kernels, layouts and the memory plan");
  verb.footer("Inputs that are not given are invented.");
  add_invention_flags(verb, request);
  verb.add_option("--svg", request.output_file, "Also draw the steps and the memory plan")->type_name("FILE");
  add_running_flags(verb, request);
}

void add_optimize(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, optimize, "optimize", "Write the optimized graph as ONNX, to look at");
  add_output_flag(verb, request);
  add_model_flags(verb, request);
}

void add_compile(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, compile, "compile", "Write a model as a file that loads at once");
  verb.footer(R"(The model runs once, to pack and tune for those sizes; free dimensions stay free.
Inputs that are not given are invented.

Examples:
  sprat compile resnet50.onnx -o resnet50.sprat
  sprat compile bert.onnx -o bert.sprat --tune --dim length=128,512)");
  add_output_flag(verb, request);
  add_invention_flags(verb, request);
  add_running_flags(verb, request);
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

void add_quantize(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, quantize, "quantize", "Write a model with 8-bit or 4-bit weights");
  verb.footer(
      R"(The static mode calibrates on --data. The others leave Conv in float, and use --data only to measure the error:
the norm of the difference from float32, as a share of the output's.

Examples:
  sprat quantize resnet50.onnx --data photos --size 224 --crop 0.875 --imagenet -o resnet50.int8.onnx
  sprat quantize bert.onnx --mode dynamic --data sentences --max-error 0.05 -o bert.int8.onnx
  sprat quantize llama.onnx --mode int4 -o llama.int4.onnx)");
  verb.get_option("MODEL")->description("An ONNX file of float32 weights");
  add_output_flag(verb, request);
  QuantizeOptions& options = request.quantizing;
  add_repeatable(verb, "--data", request.inputs, "[NAME=]PATH",
                 "A folder of samples, laid out as for `run -i`, or a file that all share");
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
      ->check(positive());
  add_repeatable(verb, "--keep", options.keep, "NODE", "Keep this layer in float");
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

  add_run(app, request);
  add_bench(app, request);
  add_profile(app, request);
  add_verb(app, request, inspect, "inspect", "Show a model's inputs, outputs, weights and operators");
  add_verify(app, request);
  add_explain(app, request);
  add_optimize(app, request);
  add_compile(app, request);
  add_quantize(app, request);
  app.add_subcommand("ops", "List the operators, with their opsets and backends")->callback([&] {
    request.verb = list_operators;
  });
  add_completion(app, request);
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
  if (request.verb == quantize) check_quantize_flags(*app.get_subcommand("quantize"), request.quantizing);
  return request;
}

}  // namespace sprat::command
