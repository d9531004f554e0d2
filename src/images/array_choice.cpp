#include "images/array_choice.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "images/names.hpp"

namespace shape::images {
namespace {

using Words = std::vector<std::string>;
using WordList = std::span<const std::string_view>;

constexpr std::string_view kImages[] = {"images", "image",   "imgs",   "img",    "x",
                                        "data",   "latents", "latent", "samples"};
constexpr std::string_view kLabels[] = {"labels", "label", "y", "targets", "target", "classes"};
constexpr std::string_view kStatistics[] = {"mean", "std"};
constexpr std::string_view kFiller[] = {"idx",   "idx1", "idx3", "idx4",
                                        "ubyte", "npy",  "gz",   "fine"};

/// In lower case, without those that say nothing of the contents.
Words words_of(std::string_view name) {
  Words words(1);
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) || letter >= 0x80) {
      words.back() += lower(letter);
    } else {
      words.emplace_back();
    }
  }
  std::erase_if(words, [](const auto& word) { return word.empty() || is_one_of(word, kFiller); });
  return words;
}

bool names_a_split(std::string_view word) {
  return is_one_of(word, kTraining) || is_one_of(word, kHeldOut);
}

bool has_word(std::string_view name, WordList list) {
  return std::ranges::any_of(words_of(name), [&](auto& word) { return is_one_of(word, list); });
}

std::string_view leaf_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view own_name(const Array& array) {
  return array.member.empty() ? leaf_of(array.file->name) : array.member;
}

/// The file or the folder that an array shares with its labels and its rivals.
std::string scope_of(const Array& array) {
  const std::string& path = array.file->name;
  return array.member.empty() ? path.substr(0, path.rfind('/') + 1) : path;
}

bool is_called(const Array& array, std::string_view name) {
  const std::string_view own = own_name(array);
  return own == name || (array.member.empty() && own.substr(0, own.find('.')) == name);
}

/// Such as `x`, `train_images` and `latents_007`.
bool is_well_known(const Array& array) {
  Words words = words_of(leaf_of(own_name(array)));
  std::erase_if(words, [](const std::string& word) {
    return names_a_split(word) || word.find_first_not_of("0123456789") == std::string::npos;
  });
  return words.size() == 1 && is_one_of(words[0], kImages);
}

/// The word, such as `train`, that puts an array in a split; or "".
std::string split_word(const Array& array) {
  Words words;
  for (const auto& folder : std::filesystem::path(array.file->name).parent_path()) {
    words.push_back(folder);
  }
  for (const auto name : {std::string_view(array.member), leaf_of(array.file->name)}) {
    std::ranges::move(words_of(name), std::back_inserter(words));
  }
  const auto found = std::ranges::find_if(words, names_a_split);
  return found == words.end() ? "" : *found;
}

std::string listing(const Arrays& arrays) {
  constexpr size_t kMostShown = 12;
  Words lines;
  for (const Array* array : std::span(arrays).first(std::min(arrays.size(), kMostShown))) {
    lines.push_back(fmt::format("{} ({})", own_name(*array), fmt::join(array->shape, ", ")));
  }
  return fmt::format("{}{}", fmt::join(lines, ", "), arrays.size() > kMostShown ? ", ..." : "");
}

Arrays those(const Arrays& arrays, const auto& holds) {
  Arrays kept = arrays;
  std::erase_if(kept, [&](const Array* array) { return !holds(*array); });
  return kept;
}

void prefer(Arrays& arrays, const auto& holds) {
  if (Arrays better = those(arrays, holds); !better.empty()) arrays = std::move(better);
}

void require_numbers(const Array& array) {
  if (array.type.is_number()) return;
  if (array.type.kind == ElementType::Kind::pickle) {
    throw InputError(
        "{} holds pickled Python objects, which are never loaded; save an array of numbers",
        array.name());
  }
  throw InputError("{} holds neither booleans, integers, nor floats of 16, 32 or 64 bits",
                   array.name());
}

/// Of one file's arrays, those that are the same but for their split.
Arrays choose_members(const Container& container, Arrays members) {
  prefer(members, [](const Array& array) { return array.type.is_number(); });
  prefer(members, [](const Array& array) { return array.shape.size() > 2; });
  prefer(members, is_well_known);
  std::set<Words> kinds;
  for (const Array* array : members) {
    Words words = words_of(array->member);
    std::erase_if(words, names_a_split);
    kinds.insert(words);
  }
  if (kinds.size() == 1) return members;
  throw InputError(
      "{} has several arrays that could be the images: {}. Add one to the path, as :{}",
      container.describe(*members[0]->file), listing(members), members[0]->member);
}

Arrays guess_images(const Container& container, const Arrays& all, Remarks& remarks) {
  Arrays fit = those(all, [](const Array& array) { return array.shape.size() >= 2; });
  prefer(fit, [](const Array& array) {
    const std::string_view name = leaf_of(own_name(array));
    const bool is_table = array.shape.size() == 2 && is_named_as_labels(name);
    const bool is_statistic = words_of(name).size() == 1 && has_word(name, kStatistics);
    return !is_table && !is_statistic;
  });

  Arrays images;
  for (auto first = fit.begin(); first != fit.end();) {
    const auto end =
        std::find_if(first, fit.end(), [&](auto* a) { return a->file != (*first)->file; });
    std::ranges::copy(choose_members(container, {first, end}), std::back_inserter(images));
    first = end;
  }
  prefer(images, [](const Array& array) { return !array.member.empty() || is_well_known(array); });

  std::set<const Entry*> used;
  for (const Array* array : images) used.insert(array->file);
  const Arrays left = those(all, [&](const Array& array) {
    const bool are_labels = array.shape.size() <= 2 && is_named_as_labels(own_name(array));
    return !used.contains(array.file) && !are_labels;
  });
  if (!images.empty() && !left.empty()) {
    remarks.warn("leaving out {} of the arrays in {}: {}", left.size(), container.path().string(),
                 listing(left));
  }
  return images;
}

Arrays keep_split(const Arrays& images, const Reading& reading) {
  if (reading.split == Split::whole) return images;
  const auto marked = [&](WordList words) {
    return those(images, [&](const Array& array) { return is_one_of(split_word(array), words); });
  };
  Arrays training = marked(kTraining);
  if (training.empty()) {
    training = those(images, [](const Array& array) { return split_word(array).empty(); });
  }
  const Arrays held_out = marked(kHeldOut);
  const bool is_split = !training.empty() && !held_out.empty();

  if (reading.split == Split::test) {
    Arrays test;
    for (size_t i = 0; is_split && test.empty(); ++i) test = marked({&kHeldOut[i], 1});
    return test;
  }
  if (is_split) {
    reading.remarks.info("not training on {} or the like: test images are for final scores alone",
                         held_out[0]->name());
  } else if (!held_out.empty()) {
    reading.remarks.warn("training on what look like test images, such as {}", held_out[0]->name());
  }
  return is_split ? training : images;
}

/// What a name has beside the words for images and labels.
Words rest_of(const Array& array) {
  Words words = words_of(own_name(array));
  std::erase_if(words,
                [](auto& word) { return is_one_of(word, kImages) || is_one_of(word, kLabels); });
  return words;
}

}  // namespace

bool is_named_as_labels(std::string_view name) { return has_word(name, kLabels); }

Arrays choose_images(const Container& container, std::span<const Array> all,
                     const ArrayHints& hints, const Reading& reading) {
  Arrays arrays;
  for (const Array& array : all) arrays.push_back(&array);
  const bool is_named = !hints.images.empty();
  Arrays images = is_named ? those(arrays, [&](auto& a) { return is_called(a, hints.images); })
                           : guess_images(container, arrays, reading.remarks);
  if (images.empty()) {
    for (const Array& array : all) {
      if (!is_named && array.type.kind == ElementType::Kind::pickle) require_numbers(array);
    }
    throw InputError("{} has no array {}{}{}", reading.options.path,
                     is_named ? "called " + hints.images : "of images", all.empty() ? "" : ", but ",
                     listing(arrays));
  }
  images = keep_split(images, reading);
  for (const Array* array : images) require_numbers(*array);
  return images;
}

Arrays choose_labels(std::span<const Array> all, const Arrays& images, const ArrayHints& hints) {
  std::map<std::pair<std::string, Words>, Arrays> offered;
  for (const Array& array : all) {
    if (!hints.labels.empty()) {
      if (is_called(array, hints.labels)) offered[{scope_of(array), {}}].push_back(&array);
    } else if (array.member == "arr_1" && array.shape.size() == 1) {  // of np.savez(x, y)
      offered[{scope_of(array), {}}].push_back(&array);
    } else if (array.shape.size() <= 2 && is_named_as_labels(own_name(array))) {
      offered[{scope_of(array), rest_of(array)}].push_back(&array);
    }
  }

  Arrays labels;
  std::set<const Array*> taken;
  const Array* unlabelled = nullptr;
  for (const Array* array : images) {
    const Words rest = rest_of(*array);
    Words split = rest;
    std::erase_if(split, std::not_fn(names_a_split));
    auto found = offered.end();
    for (const Words& words : {rest, split, Words()}) {
      if (found == offered.end()) found = offered.find({scope_of(*array), words});
    }
    if (found == offered.end() || !taken.insert(found->second[0]).second) {
      if (unlabelled == nullptr) unlabelled = array;
      continue;
    }
    if (found->second.size() > 1) {
      throw InputError("several arrays could be the labels of {}: {}. Add :labels=NAME to the path",
                       array->name(), listing(found->second));
    }
    require_numbers(*found->second[0]);
    labels.push_back(found->second[0]);
  }
  const bool are_expected = !labels.empty() || !hints.labels.empty();
  if (unlabelled != nullptr && are_expected) {
    throw InputError("data.labels is on, but {} has no array {} of its own", unlabelled->name(),
                     hints.labels.empty() ? "of labels" : hints.labels);
  }
  return labels;
}

}  // namespace shape::images
