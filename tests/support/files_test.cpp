#include <c10/util/ScopeExit.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "support/length_list.hpp"
#include "support/utf16.hpp"
#include "support/yaml.hpp"
#include "tests/helpers.hpp"

namespace cplab {
namespace {

using Refusals = std::vector<std::pair<std::string, std::string>>;  // A text, and why it is refused.

Ints lengths_in(const std::string& text) {
  const std::string path = testing::TempDir() + "cplab-lengths-" + std::to_string(getpid());
  std::ofstream(path) << text;
  const auto remove = c10::make_scope_exit([&] { std::filesystem::remove(path); });
  return read_length_list(path);
}

TEST(LengthList, IsReadAsPeopleSaveIt) {
  for (const char* text :
       {"5\n1024\n", "5,1k", "5.0000e+00\n1.0240e+03", "id,length\na,5\nb,1024\nTotal,1029", "[5,\n 1024]",
        "\n# Tokens\r\n5\r\n\r\n1024", "\xef\xbb\xbfLength\n5\n1024.0\n",
        "Export of 3 May\n\nid;Num_Tokens;note\n7;5;\"a;\nb\"\n;;\n8;1024\n", "id\tseq len\n1\t5\n2\t1024"})
    EXPECT_THAT(lengths_in(text), ElementsAre(5, 1024)) << text;
}

TEST(LengthList, WhatCouldBeMisreadIsRefused) {
  for (const auto& [text, cause] : Refusals{{"1,5\n2,9\n", "no header says which"},
                                            {"length\n5\n1,024\n", "line 3 has 2 cells"},
                                            {"5\n1.29E+04\n", "line 2"},
                                            {"5\n12.000\n", "line 2"},
                                            {"len,tokens\n1,2\n", "two columns"},
                                            {"5\n\nfive\n", "line 3"},
                                            {"length\n5\n-1\n", "line 3"},
                                            {"length\n\"5\n", "never closed"},
                                            {"0\n0\n", "no tokens"},
                                            {">chr1\nACGT\n", "neither a list"}})
    EXPECT_THAT(refusal(std::bind_front(lengths_in, text)), HasSubstr(cause)) << text;
}

TEST(Utf16, DecodesAtAnySplitAndReplacesUnpairedSurrogates) {
  // Big-endian: a byte-order mark, "é", U+1F600, a lone low surrogate, a lone high one, and "a".
  const std::string bytes("\xfe\xff\x00\xe9\xd8\x3d\xde\x00\xde\x00\xd8\x3d\x00\x61", 14);
  for (size_t split_at = 0; split_at < bytes.size(); ++split_at) {
    Utf16Decoder decoder;
    std::string text(decoder.decode(bytes.substr(0, split_at)));
    EXPECT_EQ(decoder.is_inside_character(), split_at % 2 == 1 || split_at == 6 || split_at == 12)
        << split_at;
    text += decoder.decode(bytes.substr(split_at));
    EXPECT_EQ(text, "é\U0001F600\uFFFD\uFFFDa") << split_at;
  }
}

TEST(Yaml, GivesWhatJsonWould) {
  EXPECT_EQ(parse_yaml("a: &a {n: 4, k: 4k, no: no}\nb: {<<: *a, n: '4'}\nc: [True, ~]"),
            parse_json(R"({"a": {"n": 4, "k": "4k", "no": "no"}, "b": {"n": "4", "k": "4k", "no": "no"},
                           "c": [true, null]})"));
}

TEST(Yaml, AMapsOwnKeysWinOverMergedOnes) {
  EXPECT_EQ(parse_yaml("a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}").at("b"), parse_json(R"({"y": 2, "x": 1})"));
}

TEST(Yaml, IsHeldToTheLimitsOfJson) {
  std::string aliases = "k0: &k0 " + std::string(100'000, 'x') + "\n";
  for (int i = 1; i < 40; ++i) aliases += fmt::format("k{0}: &k{0} [*k{1}, *k{1}]\n", i, i - 1);
  std::string merges = "k0: &k0 {n: 1}\n";
  for (int i = 1; i < 40; ++i)
    merges += fmt::format("k{0}: &k{0} {{<<: *k{1}, in{0}: {{<<: *k{1}}}}}\n", i, i - 1);
  for (const auto& [text, cause] : Refusals{{aliases, "limit of 64 MiB"},
                                            {merges, "limit of 64 MiB"},
                                            {std::string(65, '[') + std::string(65, ']'), "64 levels"},
                                            {std::string(100'000, '['), "64 levels"},
                                            {"&a [*a]", "64 levels"},
                                            {"a: 1\na: 2", "given twice"},
                                            {"a: 1\n---\na: 2", "several YAML documents"}})
    EXPECT_THAT(refusal(std::bind_front(parse_yaml, text)), HasSubstr(cause)) << text.substr(0, 40);
}

}  // namespace
}  // namespace cplab
