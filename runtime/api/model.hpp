// The C API's models.
#pragma once

#include "runtime/api/ports.hpp"
#include "runtime/source.hpp"

struct sprat_model {
  sprat_model(sprat::Source source, const sprat::Options& options);

  sprat::api::Few<sprat::Tensor> run(const sprat_input* inputs, size_t count, const sprat::RunOptions& options) const;

  sprat::Model model;
  sprat::api::Ports ports;
  std::string instruction_set;
  std::string device;
};
