#pragma once

#include "reports/markup.hpp"
#include "reports/sections/sections.hpp"

/// The parts of the page. Each is empty if the report has nothing for it.
namespace cplab::html {

Markup table(const Table& table);
Markup notes(const std::vector<std::string>& notes);

/// Leaves out a title that is the `heading` above it.
Markup sections(const Sections& sections, std::string_view heading = "");

/// `more` are further <dt> and <dd>.
Markup facts(const std::vector<Fact>& facts, const Markup& more = {});

/// A verdict or a status, in its colour.
Markup badge(const std::string& state);

/// "good", "bad" or "mild".
const char* tone_of(const std::string& state);

Markup cases(const Json& report);
Markup benchmarks(const Json& report);
Markup trends(const Json& report);
Markup differences(const Json& report);

/// Which rank holds which tokens: in each `layout` result, and in each way that the rows are laid out.
Markup layouts(const Json& report);

/// The same for a case's scenario, whose documents are padded to `multiple`.
Markup token_map(const Json& scenario, int64_t multiple);

std::string_view stylesheet();

}  // namespace cplab::html
