#include "support/text.hpp"

#include "tests/helpers.hpp"

namespace cplab {
namespace {

TEST(Text, SizesUsePowersOfTwo) {
  EXPECT_THAT(parse_sizes("n", "7, 4k,1M,2g"), ElementsAre(7, 4096, 1048576, int64_t{2} << 30));
  EXPECT_THAT(parse_sizes("n", "[0, 8, 24]"), ElementsAre(0, 8, 24));
  for (const char* bad : {"", "k", "4kb", "1.5", "4x", "4?", "1,,2", "0x10"}) {
    EXPECT_THAT(refusal([&] { parse_sizes("--seq-len", bad); }), HasSubstr("--seq-len is")) << bad;
  }
  EXPECT_THAT(refusal([] { parse_size("n", "9999999999999999g"); }), HasSubstr("past the limit"));
  EXPECT_THAT(refusal([] { parse_sizes("n", "500,000"); }), HasSubstr("500000"));
}

TEST(Text, ARangeDoubles) {
  EXPECT_THAT(parse_sizes("n", "3..13, 1k..2k"), ElementsAre(3, 6, 12, 1024, 2048));
  for (const char* bad : {"0..4", "4..2", "..4", "4..", "1..2..4"})
    EXPECT_THAT(refusal([&] { parse_sizes("--cp", bad); }), HasSubstr("--cp")) << bad;
}

TEST(Text, AShellTakesALineBackAsItsWords) {
  EXPECT_EQ(shell_line({"cplab", "cp=3", "", "a b", "$(it's)"}), R"sh(cplab cp=3 '' 'a b' '$(it'\''s)')sh");
}

TEST(Text, NumbersAreReadable) {
  EXPECT_EQ(with_commas(83626), "83,626");
  EXPECT_EQ(with_commas(-100000), "-100,000");
  EXPECT_EQ(counted(16, "microbatch"), "16 microbatches");
  EXPECT_EQ(format_bytes(1.5 * 1048576), "1.50 MiB");
  EXPECT_EQ(format_seconds(0.9999), "1.00 s");
  EXPECT_EQ(format_rate(12345), "12.3 k");
}

TEST(Text, ATerminalObeysNothingInPrintableText) {
  EXPECT_EQ(printable("a\x1b[2J\r\xff\xc2\x9b é"), "a\\x1b[2J\\x0d\\xff\\xc2\\x9b é");
}

TEST(Text, AnUnknownChoiceGetsTheNearest) {
  EXPECT_EQ(parse_choice("x", "All_Gather", {"ring", "all-gather"}), 1);
  EXPECT_THAT(refusal([] { parse_choice("x", "zigzg", {"striped", "zigzag"}); }),
              HasSubstr("Did you mean \"zigzag\""));
}

TEST(Text, JsonIsHeldToItsLimits) {
  EXPECT_THAT(refusal([] { parse_json(R"({"a": {"b": 1}, "b": 2, "a": 3})"); }),
              HasSubstr("\"a\" is given twice"));
  EXPECT_TRUE(parse_json(std::string(64, '[') + std::string(64, ']')).is_array());
  EXPECT_THAT(refusal([] { parse_json(std::string(65, '[') + std::string(65, ']')); }),
              HasSubstr("64 levels"));
  EXPECT_THAT(refusal([] { parse_json("{\n\"a\": 1,\n}"); }), HasSubstr("line 3"));
}

}  // namespace
}  // namespace cplab
