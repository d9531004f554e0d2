#include "features/weight_file.hpp"

#include <ATen/ops/tensor.h>
#include <gmock/gmock.h>

#include "base/files.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"
#include "support/weights.hpp"

namespace shape::features {
namespace {

using namespace shape::testing;
using namespace std::string_literals;

std::string replaced(std::string bytes, std::string_view old, std::string_view with) {
  return bytes.replace(bytes.find(old), old.size(), with);
}

/// A sound file, but that its third pickle starts with `opcodes`.
std::string legacy_starting_with(const std::string& opcodes) {
  return replaced(old_state_dict(), "}U\x0dlittle", opcodes + "}U\x0dlittle");
}

/// Of a safetensors file with one number.
std::function<void()> parsing_header(const std::string& header) {
  return [=] { parse_safetensors(raw(header.size()) + header + raw(1.F)); };
}

const std::pair<std::string, StoredTensors (*)(std::string_view)> kExamples[] = {
    {old_state_dict(), parse_legacy_torch}, {small_safetensors(), parse_safetensors}};

TEST(WeightFile, GivesTensorsByNameAndShape) {
  const ScratchFolder scratch;
  for (const auto& [bytes, parse] : kExamples) {
    publish_bytes(scratch / "net", bytes);
    const WeightFile file(scratch / "net", parse);
    EXPECT_TRUE(
        file.get("w", {2, WeightFile::kAny}).equal(at::tensor({1.F, 3.F, 2.F, 4.F}).view({2, 2})));
    EXPECT_THAT([&] { file.get("w", {4}); }, is_refused_with("/net", "[2, 2] instead of [4]"));
    EXPECT_THAT([&] { file.get("n", {}); }, is_refused_with("/net", "no float32 tensor n"));
  }
}

TEST(WeightFile, RefusesAFileThatIsCutOffAnywhere) {
  for (const auto& [bytes, parse] : kExamples) {
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_THROW(parse(bytes.substr(0, size)), InputError) << size;
    }
  }
}

TEST(WeightFile, SaysWhatIsWrong) {
  const ScratchFolder scratch;
  const auto expect = [&](const std::string& bytes, auto parse, const char* cause) {
    publish_bytes(scratch / "net", bytes);
    EXPECT_THAT([&] { WeightFile(scratch / "net", parse); }, is_refused_with("/net", cause));
  };
  const std::string legacy = old_state_dict();
  expect("PK\x03\x04", parse_legacy_torch, "non-zip");
  expect(legacy.substr(0, legacy.size() - 1), parse_legacy_torch, "cut off");
  expect(replaced(legacy, "NtQK\x01", "NtQK\x02"), parse_legacy_torch, "does not fit");
  expect(legacy, parse_safetensors, "not in the safetensors format");
  expect(replaced(small_safetensors(), "[2,2]", "[2,3]"), parse_safetensors, "does not fit");
  expect(replaced(small_safetensors(), "[4,20]", "[4,20}"), parse_safetensors, "header");
}

TEST(WeightFile, RefusesAPickleThatNamesAnyOtherFunction) {
  const ScratchFolder scratch;
  const std::string command = "touch " + (scratch / "ran").string();
  for (const std::string name : {"os.system", "posix.system", "subprocess.Popen", "builtins.eval",
                                 "torch.load", "collections.Counter"}) {
    const std::string call = fmt::format("c{}\nX{}{}\x85R", replaced(name, ".", "\n"),
                                         raw<uint32_t>(command.size()), command);
    EXPECT_THAT([&] { parse_legacy_torch(legacy_starting_with(call)); }, is_refused_with(name));
  }
  // These are the other ways to name a function: INST, STACK_GLOBAL and EXT1.
  for (const char* call : {"(ios\nsystem\n", "U\x02osU\x06system\x93", "\x82\x01"}) {
    EXPECT_THAT([&] { parse_legacy_torch(legacy_starting_with(call)); }, is_refused_with("opcode"));
  }
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST(WeightFile, BoundsWhatAPickleCanBuild) {
  const auto parsing = [](const std::string& opcodes) {
    return [=] { parse_legacy_torch(legacy_starting_with(opcodes)); };
  };
  EXPECT_NO_THROW(parsing("N" + std::string(999'000, '\x85'))());
  EXPECT_NO_THROW(parsing("Nr\xff\xff\xff\xff")());
  for (const char opcode : {'\x85', 'N', '(', 'q'}) {
    EXPECT_THAT(parsing("N" + std::string(2'000'000, opcode)), is_refused_with("1000000 opcodes"));
  }
  EXPECT_NO_THROW(parsing("X" + raw(4096) + std::string(4096, 'x'))());
  EXPECT_THAT(parsing("X" + raw(4097) + std::string(4097, 'x')), is_refused_with("4096 bytes"));
}

TEST(WeightFile, RefusesTensorsThatOutgrowTheirFile) {
  // The sizes become 30,000 × 30,000, and the strides 0.
  const std::string expanded =
      replaced(old_state_dict(), "\x8a\x01\x02\x8a\x01\x02\x86K\x01K\x02", "M0uM0u\x86K\0K\0"s);
  EXPECT_THAT([&] { parse_legacy_torch(expanded); }, is_refused_with("does not fit"));

  const std::string whole = R"({"dtype":"F32","shape":[1],"data_offsets":[0,4]})";
  EXPECT_THAT(parsing_header(R"({"a":)" + whole + R"(,"b":)" + whole + "}"),
              is_refused_with("overlap"));
}

TEST(WeightFile, RefusesOutlandishHeaders) {
  const auto with_shape = [](const std::string& shape) {
    return parsing_header(R"({"a":{"dtype":"F32","data_offsets":[0,4],"shape":)" + shape + "}}");
  };
  EXPECT_NO_THROW(with_shape("[1,1,1,1,1,1,1,1]")());
  EXPECT_THAT(with_shape("[1,1,1,1,1,1,1,1,1]"), is_refused_with("8 dimensions"));
  EXPECT_THAT(with_shape("[4294967296,4294967296]"), is_refused_with("does not fit"));
  const std::string nested = std::string(900'000, '[') + std::string(900'000, ']');
  for (const std::string& shape : {"[1e300]"s, "[1.5]"s, "[-1]"s, "1"s, nested}) {
    EXPECT_THAT(with_shape(shape), is_refused_with("damaged"));
  }
  EXPECT_THAT(with_shape(std::string(2'000'000, ' ') + "[1]"), is_refused_with("2 MB"));
}

TEST(WeightFile, RefusesAHugeFileUnread) {
  const ScratchFolder scratch;
  publish_bytes(scratch / "net", small_safetensors());
  std::filesystem::resize_file(scratch / "net", 10'000'000'001);
  EXPECT_THAT([&] { WeightFile(scratch / "net", parse_safetensors); }, is_refused_with("10 GB"));
}

}  // namespace
}  // namespace shape::features
