// Embeds sprat in a program: loads an image classifier, and prints the class that it gives a grey picture.
#include <algorithm>
#include <iostream>
#include <sprat/sprat.hpp>
#include <vector>

// A model never changes, so any number of threads may call this at once.
ptrdiff_t classify(const sprat::Model& model, const std::vector<float>& pixels) {
  const auto outputs = model.run({{"image", sprat::view(pixels, {1, 3, 224, 224})}});
  const auto scores = outputs["logits"].values<float>();
  return std::max_element(scores.begin(), scores.end()) - scores.begin();
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: classify MODEL.onnx\n";
    return 2;
  }
  try {
    const auto model = sprat::Model::load(argv[1], {.threads = 4});
    const std::vector<float> pixels(3 * 224 * 224, 0.5F);
    std::cout << "class " << classify(model, pixels) << '\n';
  } catch (const std::exception& error) {  // A sprat::Error names the file, node or input at fault.
    std::cerr << error.what() << '\n';
    return 1;
  }
}
