#pragma once

#include <set>

#include "experiment/study.hpp"
#include "plan/parts.hpp"

// A study as jobs that can run side by side, with the work that several need done by the first.
namespace shape::experiment {

/// What the tasks before it leave a task to do.
struct Work {
  int proxies = 0;
  int steps = 0;
  bool samples = false;
  bool scores = false;
  bool hessian = false;
};

/// One part of one variant's run.
struct Task {
  size_t variant = 0;
  plan::Part part;
  Settings settings;  ///< its method's
  Work work;
  std::set<size_t> after;  ///< the earlier tasks that it needs, or takes work from
};

/// They follow from the settings alone, so a task keeps its number as the study gets on.
std::vector<Task> tasks_of(const Study& study);

/// Tasks of one kind, none of which needs another.
struct Wave {
  std::string name;
  std::vector<size_t> tasks;
  std::set<std::string> after;
};

/// Each comes after those that it needs.
std::vector<Wave> waves_of(std::span<const Task> tasks);

/// How many proxies a search trains.
int count_proxies(const SearchSettings& search);

}  // namespace shape::experiment
