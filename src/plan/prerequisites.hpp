#pragma once

#include <span>

#include "store/run.hpp"

namespace shape::plan {

struct Stages {
  bool search = false;
  bool target = false;
  bool sample = false;
  bool evaluate = false;
  bool hessian = false;
  bool transfer = false;

  static Stages all() { return {true, true, true, true, true, true}; }
  Stages operator&(Stages other) const {
    return {search && other.search,     target && other.target,   sample && other.sample,
            evaluate && other.evaluate, hessian && other.hessian, transfer && other.transfer};
  }

  bool trains_proxies(const Settings& settings) const {
    return search && settings.search.command.empty();
  }
  bool trains_targets() const { return target || transfer; }
  bool uses_targets() const { return trains_targets() || sample || evaluate || hessian; }
  bool needs_images(const Settings& settings) const {
    return trains_proxies(settings) || uses_targets();
  }
  bool scores_samples(const Settings& settings) const {
    return evaluate || (transfer && settings.transfer.candidates > 0);
  }
};

/// Throws InputError unless what each stage builds on is in the run, or comes earlier in this job.
void check_prerequisites(const store::Run& run, const Settings& settings, Stages stages,
                         std::span<const store::Subject> targets);

}  // namespace shape::plan
