#include "support/text.hpp"

#include "support/byte_count.hpp"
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

TEST(Text, MemoryTakesDecimalAndBinaryUnits) {
  EXPECT_EQ(parse_byte_count("n", "141GB"), 141'000'000'000);
  EXPECT_EQ(parse_byte_count("n", "1.5 tb"), 1'500'000'000'000);
  EXPECT_EQ(parse_byte_count("n", "9223372036854775807"), INT64_MAX);
  for (const char* same : {"80g", "80G", "80Gi", "80 GiB", "81920MiB", "85899345920B"})
    EXPECT_EQ(parse_byte_count("n", same), int64_t{80} << 30) << same;
  for (const char* bad : {"", "GB", "0", "0GB", "-1g", "79.5", "80GBs", "1e30", "inf"})
    EXPECT_THAT(refusal([&] { parse_byte_count("--memory-limit", bad); }), HasSubstr("--memory-limit"))
        << bad;
}

TEST(Text, ARangeDoubles) {
  EXPECT_THAT(parse_sizes("n", "3..13, 1k..2k"), ElementsAre(3, 6, 12, 1024, 2048));
  for (const char* bad : {"0..4", "4..2", "..4", "4..", "1..2..4"})
    EXPECT_THAT(refusal([&] { parse_sizes("--cp", bad); }), HasSubstr("--cp")) << bad;
}

TEST(Text, AShellTakesALineBackAsItsWords) {
  EXPECT_EQ(shell_line({"cplab", "cp=3", "", "a b", "$(it's)"}), R"sh(cplab cp=3 '' 'a b' '$(it'\''s)')sh");
  EXPECT_EQ(shell_line({"a\t1'\n", "\xe9"}), R"sh($'a\0111\047\012' $'\351')sh");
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

TEST(Text, OnlyUtf8ThatXmlAllowsIsPrintable) {
  EXPECT_EQ(printable("\u00a0日本\U0010FFFF\n"), "\u00a0日本\U0010FFFF\n");
  EXPECT_EQ(printable("\xc0\xaf \xe0\x83\xa9"), R"(\xc0\xaf \xe0\x83\xa9)");          // Overlong forms.
  EXPECT_EQ(printable("\xed\xa0\x80 \xef\xbf\xbe"), R"(\xed\xa0\x80 \xef\xbf\xbe)");  // U+D800, U+FFFE.
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");                    // U+110000.
  EXPECT_EQ(printable("\x7f \xe6\x97 \xe6\x97"), R"(\x7f \xe6\x97 \xe6\x97)");        // Cut short.
}

TEST(Text, AnUnknownChoiceGetsTheNearest) {
  EXPECT_EQ(parse_choice("x", "All_Gather", {"ring", "all-gather"}), 1);
  EXPECT_THAT(refusal([] { parse_choice("x", "zigzg", {"striped", "zigzag"}); }),
              HasSubstr("Did you mean \"zigzag\""));
}

TEST(Text, JsonIsReadAsTheLibraryReadsIt) {
  const char* text =
      R"({"z": [1, -2, 3.5, {"": null}, [], {}], "a": {"b": [true, "\u00e9"]}, "m": 18446744073709551615})";
  EXPECT_EQ(parse_json(text).dump(), Json::parse(text).dump());
}

TEST(Text, AnObjectHasAtMostTwoToTheTwentyKeys) {
  std::string members = R"({"first":0)";
  for (int i = 1; i < 1 << 20; ++i) members += ",\"" + std::to_string(i) + "\":0";
  EXPECT_EQ(parse_json(members + "}").size(), 1 << 20);
  EXPECT_THAT(refusal([&] { parse_json(members + R"(,"last":0})"); }), HasSubstr("1,048,576 keys"));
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
