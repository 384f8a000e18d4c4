#include "verify/subjects/subject.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/wait.h>

#include <algorithm>
#include <iostream>
#include <system_error>

#include "support/error.hpp"
#include "support/machine.hpp"

namespace cplab::subjects {
namespace {

constexpr size_t kLongestLine = size_t{1} << 20;
constexpr size_t kKeptOutput = 4096;
constexpr double kEndingSeconds = 1;
constexpr double kRestartSeconds = 10;

/// After one rank's error the others may be waiting for it, or about to give the same.
constexpr double kGraceSeconds = 0.5;

std::string last_line(std::string_view output) {
  const std::string_view text = trim(output);
  return std::string(text.substr(text.find_last_of("\r\n") + 1).substr(0, 300));
}

TrialOutcome outcome_of(const Answer& answer, int rank) {
  const Verdict verdict = answer.status == Status::crashed   ? Verdict::crash
                          : answer.status == Status::refused ? Verdict::refused
                                                             : Verdict::unsupported;
  return {.verdict = verdict, .message = answer.message, .rank = rank, .source = answer.source};
}

bool is_pending(const Answer& answer) {
  return answer.status == Status::waiting;
}

std::string describe_hang(const std::vector<Answer>& answers, double seconds) {
  std::vector<std::string> ranks;
  for (size_t rank = 0; rank < answers.size(); ++rank) {
    const Answer& own = answers[rank];
    ranks.push_back(fmt::format("rank {} {}", rank,
                                !is_pending(own)     ? "has finished"
                                : own.source.empty() ? "is silent"
                                                     : "is at " + own.source));
  }
  return fmt::format("no answer in {:.3g} s{}", seconds,
                     answers.size() > 1          ? fmt::format(": {}", fmt::join(ranks, "; "))
                     : answers[0].source.empty() ? ""
                                                 : ", at " + answers[0].source);
}

}  // namespace

std::vector<std::string> python_command(const std::string& python, const std::string& name) {
  if (name.ends_with(".py")) {
    if (std::error_code ignored; std::filesystem::is_regular_file(name, ignored)) return {python, "--", name};
    throw InputError(fmt::format("there is no file {}.", quote(name)),
                     "Give --subject the path of a Python file.");
  }
  const std::vector<std::string> adapters = adapter_names();
  std::string module = adapters[parse_choice("--subject", name, {adapters.begin(), adapters.end()})];
  std::ranges::replace(module, '-', '_');
  return {python, "-m", "cplab_subject.adapters", module};
}

void Subject::lose(Verdict verdict, const std::string& message, std::optional<int> rank) {
  copies_.clear();
  restart_before_next_use();
  throw Failed({.verdict = verdict, .message = message, .rank = rank, .is_lost = true});
}

void Subject::lose_dead(size_t index, const std::string& when) {
  Copy& copy = copies_[index];
  const int status = copy.process->finish(kEndingSeconds);
  listen(0);
  const std::string words = last_line(copy.output + copy.process->unread());
  const bool is_not_found = WIFEXITED(status) && (WEXITSTATUS(status) == 126 || WEXITSTATUS(status) == 127);
  if (!greeting_ && is_not_found)
    throw InputError("cannot start the subject: " + words, "Give a command that runs in this folder.");
  const char* hint = !greeting_ && status == 0 ? ", which happens when a script never calls serve()" : "";
  lose(Verdict::crash,
       fmt::format("the subject {} {}{}{}", describe_ending(status), when, hint,
                   words.empty() ? "" : ". It last printed: " + words),
       static_cast<int>(index));
}

void Subject::listen(double seconds) {
  std::vector<ChildProcess*> processes;
  for (const Copy& copy : copies_) processes.push_back(copy.process.get());
  ChildProcess::listen(processes, seconds);
  for (Copy& copy : copies_) {
    const std::string errors = copy.process->take_errors();
    if (options_.shows_output) std::cerr << printable(errors);
    copy.output += errors;
    if (copy.output.size() > kKeptOutput) copy.output.erase(0, copy.output.size() - kKeptOutput);
    if (copy.process->unread().size() > kLongestLine)
      lose(Verdict::garbled,
           "the subject printed more than 1 MiB that is not an answer: " + quote(copy.process->unread()));
  }
}

/// Imports print all sorts of things, so until the greeting any line is let pass.
bool Subject::hear_greeting(Copy& copy) {
  while (const std::optional<std::string> line = copy.process->take_line()) {
    if (!trim(*line).starts_with('{') || line->find("\"protocol\"") == std::string::npos) {
      if (options_.shows_output) std::cerr << printable(*line) << '\n';
      copy.output += *line + '\n';
      continue;
    }
    Json message;
    try {
      message = parse_json(*line);
      if (!message.contains("unavailable")) {
        Greeting greeting = parse_greeting(message);
        if (!greeting_) greeting_ = std::move(greeting);
        copy.has_greeted = true;
        return true;
      }
    } catch (const InputError& error) {
      lose(Verdict::garbled,
           fmt::format("the subject's greeting is invalid: {} {}", error.problem(), error.remedy()));
    }
    const Json& why = message["unavailable"];
    const Json& remedy = message["remedy"];
    throw InputError(
        "the subject cannot run here: " + (why.is_string() ? why.get<std::string>() : one_line(why)),
        remedy.is_string() ? remedy.get<std::string>()
                           : "Install what it needs, or name another interpreter with --python.");
  }
  return false;
}

void Subject::launch(size_t count) {
  while (copies_.size() < count) {
    const std::vector<std::string> environment{
        workspace_.python_path(), fmt::format("OMP_NUM_THREADS={}", options_.threads_per_rank),
        "CPLAB_DEVICE=" + options_.device, "CPLAB_MODEL=" + options_.model,
        fmt::format("CPLAB_OFFERS={}", fmt::join(options_.offers, ","))};
    try {
      const ChildProcess::Options how{
          .environment = environment, .is_supervised = true, .scratch_folder = workspace_.folder()};
      copies_.push_back({std::make_unique<ChildProcess>(options_.command, how)});
    } catch (const std::system_error& error) {
      throw InputError(
          fmt::format("cannot start {}: {}.", quote(options_.command.front()), error.code().message()),
          "Give --python the path of an interpreter.");
    }
  }
}

Subject& Subject::reference() {
  if (!reference_) reference_ = std::make_unique<Subject>(options_);
  return *reference_;
}

void Subject::start(size_t count) {
  launch(count);
  std::vector<size_t> awaited;
  for (size_t index = 0; index < count; ++index) {
    if (!copies_[index].has_greeted) awaited.push_back(index);
  }
  const double patience = options_.start_seconds.value_or(std::max(2 * options_.timeout_seconds, 30.0));
  const double deadline = wall_seconds() + patience;
  for (size_t chatter = 0; !awaited.empty();) {
    listen(deadline - wall_seconds());
    for (const size_t index : awaited) chatter += copies_[index].process->unread().size();
    std::erase_if(awaited, [&](size_t index) { return hear_greeting(copies_[index]); });
    for (const size_t index : awaited) {
      if (copies_[index].process->is_silent()) lose_dead(index, "before it greeted cplab");
    }
    if (awaited.empty() || (wall_seconds() < deadline && chatter < count * kLongestLine)) continue;
    const std::string words = last_line(copies_[awaited.front()].output);
    const std::string ending = words.empty() ? "" : " It last printed: " + words;
    if (chatter >= count * kLongestLine)
      lose(Verdict::garbled, "the subject keeps printing, but has sent no greeting." + ending);
    lose(Verdict::hang, fmt::format("no greeting in {:.3g} s. Raise --start-timeout if it needs longer.{}",
                                    patience, ending));
  }
}

const Greeting& Subject::greeting() {
  if (!greeting_) start(1);
  return greeting_.value();
}

void Subject::refresh() {
  ++restarts_;
  std::vector<Copy*> awaited;
  for (Copy& copy : copies_) {
    if (std::exchange(copy.is_used, false)) awaited.push_back(&copy);
  }
  const Json request{{"id", ++last_id_}, {"op", "restart"}};
  bool is_well = awaited.empty() || greeting_.value().restarts;
  for (const Copy* copy : awaited) is_well = is_well && copy->process->send_line(one_line(request));
  const auto has_restarted = [&](Copy* copy) {
    // A late answer to the request that failed may come first.
    while (const std::optional<std::string> line = copy->process->take_line()) {
      try {
        return parse_answer(*line, last_id_).status == Status::ok;
      } catch (const InputError&) {
        continue;
      }
    }
    is_well = is_well && !copy->process->is_silent();
    return false;
  };
  for (const double deadline = wall_seconds() + kRestartSeconds; is_well && !awaited.empty();) {
    listen(1);
    std::erase_if(awaited, has_restarted);
    is_well = is_well && wall_seconds() < deadline;
  }
  if (!is_well) copies_.clear();
}

std::vector<Answer> Subject::collect(size_t count, double timeout_seconds) {
  std::vector<Answer> answers(count, {Status::waiting});
  const auto is_error = [](const Answer& answer) {
    return answer.status != Status::ok && !is_pending(answer);
  };
  for (double deadline = wall_seconds() + timeout_seconds;
       std::ranges::any_of(answers, is_pending) && wall_seconds() < deadline;) {
    listen(deadline - wall_seconds());
    for (size_t rank = 0; rank < count; ++rank) {
      ChildProcess& process = *copies_[rank].process;
      for (std::optional<std::string> line; is_pending(answers[rank]) && (line = process.take_line());) {
        try {
          if (!trim(*line).empty()) answers[rank] = parse_answer(*line, last_id_);
        } catch (const InputError& error) {
          lose(Verdict::garbled, fmt::format("the subject answered {}: {}", quote(*line), error.problem()),
               static_cast<int>(rank));
        }
      }
      if (is_pending(answers[rank]) && process.is_silent())
        lose_dead(rank, count > 1 ? fmt::format("on rank {} without an answer", rank) : "without an answer");
      if (is_error(answers[rank])) deadline = std::min(deadline, wall_seconds() + kGraceSeconds);
    }
  }
  // A rank's own error outranks the hang that it causes.
  const auto gravity = [&](const Answer& answer) {
    return is_error(answer) ? static_cast<int>(answer.status) : 0;
  };
  if (const auto worst = std::ranges::max_element(answers, {}, gravity); is_error(*worst)) {
    if (!std::ranges::all_of(answers, [](const Answer& one) { return one.status == Status::unsupported; }))
      restart_before_next_use();
    throw Failed(outcome_of(*worst, static_cast<int>(worst - answers.begin())));
  }
  if (const auto pending = std::ranges::find_if(answers, is_pending); pending != answers.end()) {
    restart_before_next_use();
    throw Failed({.verdict = Verdict::hang,
                  .message = describe_hang(answers, timeout_seconds),
                  .rank = static_cast<int>(pending - answers.begin()),
                  .is_lost = true});
  }
  return answers;
}

std::vector<Answer> Subject::ask(const std::string& purpose, std::vector<Json> requests,
                                 double timeout_seconds) {
  if (purpose != purpose_) refresh();
  start(requests.size());
  purpose_ = purpose;
  ++last_id_;
  for (size_t rank = 0; rank < requests.size(); ++rank) {
    requests[rank].update({{"id", last_id_},
                           {"device", options_.device},
                           {"timeout", timeout_seconds},
                           {"store", workspace_.file(fmt::format("store-{}", restarts_)).string()}});
    copies_[rank].is_used = true;
    copies_[rank].output.clear();
    copies_[rank].process->send_line(one_line(requests[rank]));  // If it cannot be sent, no answer comes.
  }
  return collect(requests.size(), timeout_seconds);
}

}  // namespace cplab::subjects
