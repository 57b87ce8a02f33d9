// Answers a request, given as protobuf's text, with a model.
#include <google/protobuf/text_format.h>
#include <re2/re2.h>

#include <iostream>
#include <sprat/sprat.hpp>

#include "request.pb.h"

namespace {

Reply answer(const sprat::Model& model, const Request& request) {
  const auto outputs = model.run({{"x", sprat::view(request.x().data(), {1, 2, 1, 1, request.x_size() / 2})},
                                  {"word", sprat::Tensor::of_strings({request.word()}, {1})}});
  Reply reply;
  for (const float value : outputs["y"].values<float>()) reply.add_y(value);
  reply.set_model_matched(outputs["matched"].values<bool>()[0]);
  reply.set_service_matched(RE2::FullMatch(request.word(), "s.*t"));
  return reply;
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  if (argc != 3 || !google::protobuf::TextFormat::ParseFromString(argv[2], &request)) return 2;
  try {
    std::cout << answer(sprat::Model::load(argv[1]), request).ShortDebugString() << '\n';
  } catch (const sprat::Error& error) {
    std::cout << "refused: " << error.what() << '\n';
  }
}
