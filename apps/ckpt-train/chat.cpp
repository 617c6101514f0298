#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <iostream>

#include "base/limits.h"
#include "base/log.h"
#include "commands.h"
#include "data/readers/text_file.h"
#include "eval/shown_text.h"
#include "generate/observed_tokens.h"
#include "generate/text_stream.h"

namespace ckpt {
namespace {

constexpr int64_t kDefaultHistoryTokens = 4096;
constexpr int64_t kDefaultAnswerTokens = 1024;

std::atomic<bool> interrupted;

class AnswerStopped : public std::exception {};

/// While one lives, Ctrl-C stops the answer and not the program.
class InterruptCatcher {
 public:
  InterruptCatcher() : usual_(std::signal(SIGINT, [](int /*signal*/) { interrupted = true; })) {}
  ~InterruptCatcher() {
    std::signal(SIGINT, usual_);
    interrupted = false;
  }
  InterruptCatcher(const InterruptCatcher&) = delete;
  InterruptCatcher& operator=(const InterruptCatcher&) = delete;

 private:
  void (*usual_)(int);
};

/// Like std::getline on standard input, but it gives up on a line that never ends.
bool read_line(std::string& line, size_t most_bytes) {
  line.clear();
  for (int byte = 0; (byte = std::getchar()) != '\n'; line += static_cast<char>(byte)) {
    if (byte == EOF) return !line.empty();
    if (line.size() >= most_bytes) {
      throw InputError("standard input: a message is over the limit of ", format_bytes(data::kMaxRowBytes),
                       "; send shorter ones, one a line");
    }
  }
  return true;
}

/// The user's next message, in which a backslash at a line's end goes on to the next line. Empty at the input's end.
std::string read_message() {
  const bool is_typed = isatty(STDIN_FILENO) == 1;
  std::string message;
  for (std::string line;;) {
    if (is_typed) std::cerr << (message.empty() ? "> " : ". ");
    if (!read_line(line, data::kMaxRowBytes - message.size())) break;
    if (line.ends_with('\r')) line.pop_back();
    if (message.empty() && data::is_blank(line)) continue;
    message += line;
    if (!line.ends_with('\\')) return message;
    message.back() = '\n';
  }
  if (is_typed) std::cerr << '\n';
  return message;
}

/// A model that does not say how it was prompted converses if it has a template, or is given a format.
PromptForm form_for(const Inference& model, const InferenceRequest& request) {
  const bool has_format =
      !model.tokenizer().chat_settings().chat_template.empty() || model.data().chat_format.style != ChatStyle::kAuto;
  const bool is_open = !model.remembers_prompts() && !request.as_chat && !model.inputs().encoder_decoder;
  return is_open && has_format ? PromptForm::kUserTurn : model.form();
}

/// The plan is made before any message, so it is for the longest that there can be.
void require_within_limit(const GenerationBounds& bounds, int64_t longest_prompt, const ModelInputs& model) {
  const int64_t tokens = std::min(longest_prompt + bounds.new_tokens, model.position_limit.value_or(INT64_MAX));
  if (bounds.beams * tokens <= limits::kMostTokensAtOnce) return;
  throw InputError(bounds.beams, " beam(s) of up to ", tokens,
                   " tokens, message and answer together, are over the limit of ", limits::kMostTokensAtOnce,
                   " in all; lower --max-new-tokens, --num-beams or, with --set, ",
                   model.encoder_decoder ? "data.max_source_length" : "data.max_length");
}

/// Every rank holds the same conversation and computes the same answers. Only the leader reads and prints.
class Chat {
 public:
  Chat(const InferenceRequest& request, Ranks& ranks)
      : ranks_(ranks), model_(request), form_(form_for(model_, request)), search_(model_.search_for(form_)) {
    const ModelInputs& inputs = model_.inputs();
    DataSettings data = model_.data();
    if (form_ != PromptForm::kUserTurn && !data.system_prompt.empty()) {
      throw InputError("this model takes no conversations, and so no system prompt; leave that out");
    }
    const int64_t positions = inputs.position_limit.value_or(INT32_MAX);
    if (!search_.max_new_tokens) search_.max_new_tokens = std::min(kDefaultAnswerTokens, positions);
    const int64_t answer_room = std::min(*search_.max_new_tokens, positions / 2);
    if (!data.max_length) data.max_length = std::min(kDefaultHistoryTokens, positions - answer_room);
    encoder_.emplace(data, inputs, model_.tokenizer(), form_);

    const std::vector longest{inputs.encoder_decoder ? data.max_source_length : *data.max_length};
    const GenerationBounds bounds{[=](int64_t /*rows*/) { return RowSizes{longest, longest, {}}; }, search_.num_beams,
                                  std::min(*search_.max_new_tokens, positions)};
    require_within_limit(bounds, longest[0], inputs);
    generator_ = model_.load(bounds, 1, ranks).generator;
    log::info(form_ == PromptForm::kUserTurn ? "/new starts another conversation"
                                             : "this model takes no conversations, so each message stands alone",
              "; Ctrl-C stops an answer, and Ctrl-D or /exit leaves");
  }

  /// Returns whether the conversation goes on.
  bool take_turn() {
    std::string message;
    {
      const StallExemption typing;
      message = ranks_.channel().broadcast(ranks_.leads() ? read_message() : "");
    }
    if (message.empty() || message == "/exit" || message == "/quit") return false;
    if (message == "/new") {
      history_.clear();
      return true;
    }
    const auto is_letter = [](unsigned char byte) { return std::isalpha(byte) != 0; };
    if (message.starts_with('/') && std::all_of(message.begin() + 1, message.end(), is_letter)) {
      log::info("the commands are /new and /exit; start with a space to send a word with a slash");
      return true;
    }
    try {
      data::require_utf8(message);
      reply_to(message);
    } catch (const InputError& error) {
      log::warning(error.what());  // One bad message is no reason to lose the conversation.
    }
    return true;
  }

 private:
  void reply_to(const std::string& message) {
    const data::Row row = encoder_->parse(model_.line_rules().source_in(message));
    const auto* exchange = std::get_if<data::Conversation>(&row);
    const EncodedPrompt prompt = exchange != nullptr ? with_history(*exchange) : encoder_->encode(row);
    if (prompt.truncated) log::warning("the message is too long, and was cut");
    const std::string answer = stream_answer(prompt.ids);
    if (exchange == nullptr) return;
    history_.push_back(exchange->turns.back());
    history_.push_back({.role = data::kAssistant, .content = answer});
  }

  /// `exchange` is any system turn and the new message. The oldest exchanges go until the rest fits.
  EncodedPrompt with_history(const data::Conversation& exchange) {
    for (bool has_forgotten = false;; has_forgotten = true) {
      data::Conversation whole = exchange;
      whole.turns.insert(whole.turns.end() - 1, history_.begin(), history_.end());
      EncodedPrompt prompt;
      try {
        prompt = encoder_->encode(whole);
      } catch (const InputError&) {
        // The markers of many turns can fill the limit by themselves.
        if (history_.empty()) throw;
        prompt.truncated = true;
      }
      if (!prompt.truncated || history_.empty()) {
        if (has_forgotten) log::info("the conversation is longer than data.max_length, so its start is left out");
        return prompt;
      }
      history_.erase(history_.begin(), history_.begin() + 2);
    }
  }

  std::string stream_answer(const TokenIds& prompt) {
    // One rank alone cannot leave a computation that the others share.
    std::optional<InterruptCatcher> catcher;
    if (ranks_.size() == 1) catcher.emplace();
    const DecoderTraits decoder = decoder_traits(model_.inputs());
    generator_->reserve(search_.num_beams, new_token_limit(search_, decoder, std::ssize(prompt), "the message"));
    TokenIds output;
    TextStream stream;
    ObservedTokens observed(*generator_, [&](std::span<const Continuation> rows) {
      if (interrupted) throw AnswerStopped();
      if (search_.num_beams > 1) return;  // Which beam wins is known only at the end.
      output.push_back(rows.front().token);
      print(stream.advance(shown_text(model_.tokenizer(), output)));
    });
    bool was_cut = false;
    try {
      const int64_t sample = answers_++;
      output = generate_tokens(observed, decoder, search_, std::span(&prompt, 1), std::span(&sample, 1)).front();
      was_cut = !has_ended(output, search_);
    } catch (const AnswerStopped&) {
      was_cut = false;
    }
    std::string answer = shown_text(model_.tokenizer(), without_end_token(output, search_.eos_token_ids));
    print(stream.finish(answer) + '\n');
    if (was_cut) log::info("the answer was cut at ", output.size(), " tokens; --max-new-tokens N allows more");
    return answer;
  }

  void print(const std::string& text) const {
    if (ranks_.leads()) std::cout << text << std::flush;
  }

  Ranks& ranks_;
  Inference model_;
  PromptForm form_;
  GenerationSettings search_;
  std::optional<PromptEncoder> encoder_;
  std::unique_ptr<Generator> generator_;
  std::vector<data::Turn> history_;  ///< A user's turn and an assistant's for each exchange.
  int64_t answers_ = 0;
};

}  // namespace

void chat_command(const InferenceRequest& request, Ranks& ranks) {
  auto loading = std::make_unique<StallExemption>();
  Chat chat(request, ranks);
  loading.reset();
  while (chat.take_turn()) {
  }
}

}  // namespace ckpt
