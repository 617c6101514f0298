#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/stopwatch.h"
#include "commands.h"
#include "eval/shown_text.h"

namespace ckpt {
namespace {

/// Only the leader reads the input, since standard input can be read but once.
std::vector<PlacedPrompt> read_and_share(const PromptFile& file, const Inference& model, Channel& ranks) {
  std::vector<PlacedPrompt> prompts;
  Json shared = Json::array();
  if (ranks.leads()) {
    const PromptEncoder encoder(model.data(), model.inputs(), model.tokenizer(), model.form());
    prompts = read_prompts(file, encoder, model.line_rules(),
                           model.inputs().encoder_decoder ? "data.max_source_length" : "data.max_length");
  }
  if (ranks.size() == 1) return prompts;
  for (const PlacedPrompt& each : prompts) shared.push_back({each.prompt.ids, each.prompt.is_conversation});
  shared = Json::parse(ranks.broadcast(shared.dump()));
  if (ranks.leads()) return prompts;
  for (const Json& each : shared) {
    prompts.push_back({{.ids = each[0].get<TokenIds>(), .is_conversation = each[1].get<bool>()}, "a prompt"});
  }
  return prompts;
}

}  // namespace

void generate_command(const GenerateRequest& request, Ranks& ranks) {
  auto loading = std::make_unique<StallExemption>();
  Inference model(request.inference);
  const std::vector<PlacedPrompt> prompts = read_and_share(request.input, model, ranks.channel());
  const bool has_conversations =
      std::ranges::any_of(prompts, [](const PlacedPrompt& each) { return each.prompt.is_conversation; });
  if (!has_conversations && !model.remembers_prompts() && !request.inference.as_chat &&
      !model.tokenizer().chat_settings().chat_template.empty()) {
    log::info("the prompts are continued as plain text; with --chat they are answered in the model's chat template");
  }
  const GenerationSettings search = model.search_for(has_conversations ? PromptForm::kUserTurn : PromptForm::kSource);
  Generation generation(model.inputs(), search);
  for (const auto& [prompt, place] : prompts) generation.add_prompt(prompt.ids, place);
  const auto [generator, batch_size] =
      model.load(generation.bounds(), std::min(request.batch_size, generation.most_at_once()), ranks);
  loading.reset();

  const Stopwatch watch;
  size_t tokens = 0;
  size_t cut_outputs = 0;
  const auto print = [&](size_t index, const TokenIds& output) {
    tokens += output.size();
    const bool ended = has_ended(output, search) && !generation.was_forced_to_end(index, output);
    cut_outputs += ended ? 0 : 1;
    const Json line{{"prompt", prompts[index].prompt.text},
                    {"output", shown_text(model.tokenizer(), without_end_token(output, search.eos_token_ids))},
                    {"output_ids", output},
                    {"finish", ended ? "end" : "length"}};
    if (ranks.leads()) std::cout << line.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  };
  generation.run(*generator, batch_size, ranks.channel(), print, [] { return false; });
  log::info("generated ", tokens, " tokens in ", format_fixed(watch.seconds(), 3), " s");
  if (cut_outputs == 0) return;
  // A limit that the user has just set is no surprise.
  log::write(request.inference.search.max_new_tokens ? log::Level::kInfo : log::Level::kWarning,
             concat(cut_outputs, " of ", prompts.size(), " outputs were cut at the length limit; --max-new-tokens N ",
                    "allows more, within the model's positions"));
}

}  // namespace ckpt
