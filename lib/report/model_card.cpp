#include "report/model_card.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "base/visible_text.h"

// Users' text reaches the card only as a string literal or inside a code span, and always on one line. It is kept out
// of tables, since Markdown renderers disagree about a "|" in a cell's code span.

namespace ckpt {
namespace {

constexpr std::string_view kDatasetPrefix = "hf://datasets/";
constexpr size_t kMostListed = 12;

using Texts = std::vector<std::string>;

/// Null if it is not set.
Json setting(const ModelCardFacts& facts, const char* pointer) {
  const Json::json_pointer place(pointer);
  return facts.settings.contains(place) ? facts.settings.at(place) : Json();
}

std::string text_setting(const ModelCardFacts& facts, const char* pointer) {
  const Json value = setting(facts, pointer);
  return value.is_string() ? value.get<std::string>() : "";
}

std::string join(const Texts& texts, std::string_view separator) {
  std::string joined;
  for (const std::string& text : texts) joined.append(joined.empty() ? "" : separator).append(text);
  return joined;
}

std::string short_list(Texts items) {
  if (items.size() <= kMostListed) return join(items, ", ");
  const size_t rest = items.size() - kMostListed;
  items.resize(kMostListed);
  return concat(join(items, ", "), " and ", rest, " more");
}

/// A run of at least that many backticks which the text does not hold.
std::string fence_for(std::string_view text, size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

std::string code_span(std::string_view text) {
  const std::string shown = text.empty() ? string_literal(text) : visible(text);
  const std::string fence = fence_for(shown, 1);
  const char* padding = fence.size() > 1 ? " " : "";
  return concat(fence, padding, shown, padding, fence);
}

/// Empty for null.
std::string shown(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return code_span(value.get<std::string>());
  if (value.is_array()) {
    Texts items;
    std::transform(value.begin(), value.end(), std::back_inserter(items), shown);
    return short_list(std::move(items));
  }
  const std::string text = value.dump();
  if (!value.is_number()) return code_span(escape_invisible(text));
  return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
}

std::string python_literal(const Json& value) {
  if (value.is_null()) return "None";
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  if (value.is_string()) return string_literal(value.get<std::string>());
  if (value.is_number()) return value.dump();
  Texts items;
  for (const auto& [key, item] : value.items()) {
    items.push_back((value.is_object() ? string_literal(key) + ": " : "") + python_literal(item));
  }
  return value.is_object() ? '{' + join(items, ", ") + '}' : '[' + join(items, ", ") + ']';
}

/// A list item, or nothing if there is no value.
std::string item(std::string_view title, const std::string& value) {
  return value.empty() ? "" : concat("- ", title, ": ", value, '\n');
}

/// The value between two texts, or nothing if there is no value.
std::string around(std::string_view before, const std::string& value, std::string_view after = "") {
  return value.empty() ? "" : concat(before, value, after);
}

bool is_hub_id(std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
  return !name.empty() && name.find_first_not_of(kLetters) == std::string_view::npos && name.find_first_of("./") != 0 &&
         std::ranges::count(name, '/') <= 1;
}

std::string last_component(const std::filesystem::path& path) {
  const std::filesystem::path normal = path.lexically_normal();
  return (normal.has_filename() ? normal : normal.parent_path()).filename();
}

std::string base_name(const ModelCardBase& base) {
  return code_span(is_hub_id(base.name) ? base.name : last_component(base.name));
}

std::string path_of(const Json& source) {
  return (source.is_object() ? source.at("path") : source).get<std::string>();
}

/// The sources of data.train or data.eval.
Json sources(const ModelCardFacts& facts, const char* pointer) {
  Json value = setting(facts, pointer);
  return value.is_array() || value.is_null() ? std::move(value) : Json::array({value});
}

std::string source_list(const ModelCardFacts& facts, const char* pointer) {
  Texts items;
  for (const Json& source : sources(facts, pointer)) {
    const std::string path = path_of(source);
    items.push_back(code_span(path.starts_with(kDatasetPrefix) ? path : last_component(path)));
    if (!source.contains("weight")) continue;
    items.back() +=
        concat(" (weight ", shown(source["weight"]), around(" to ", shown(source.value("final_weight", Json()))), ')');
  }
  return short_list(std::move(items));
}

/// Those that are Hub ids, each once and quoted.
Texts quoted_hub_ids(const Texts& names) {
  Texts ids;
  for (const std::string& name : names) {
    if (is_hub_id(name) && std::ranges::count(ids, string_literal(name)) == 0) ids.push_back(string_literal(name));
  }
  return ids;
}

Texts dataset_names(const ModelCardFacts& facts) {
  Texts names;
  for (const Json& source : sources(facts, "/data/train")) {
    const std::string path = path_of(source);
    if (!path.starts_with(kDatasetPrefix)) continue;
    const std::string rest = path.substr(kDatasetPrefix.size());
    names.push_back(rest.substr(0, rest.find_first_of("@/", rest.find('/') + 1)));
  }
  return names;
}

std::string front_matter(const ModelCardFacts& facts) {
  const bool is_adapter = facts.weights == WeightsKind::kAdapter;
  const auto list = [](const char* key, const Texts& items) {
    return around(concat(key, ":\n- "), join(items, "\n- "), "\n");
  };
  std::string yaml = concat("---\nlibrary_name: ", is_adapter ? "peft" : "transformers", '\n');

  Texts names;
  std::ranges::transform(facts.bases, std::back_inserter(names), &ModelCardBase::name);
  if (const Texts bases = quoted_hub_ids(names); !bases.empty()) {
    yaml += bases.size() == 1 ? concat("base_model: ", bases.front(), '\n') : list("base_model", bases);
    // The Hub's relation "merge" is for models that are made of several, not for a merged adapter.
    yaml += concat("base_model_relation: ", is_adapter ? "adapter" : "finetune", '\n');
  }
  yaml += list("datasets", quoted_hub_ids(dataset_names(facts)));

  Texts tags{"ckpt-train"};
  // Transformers 5 has no pipeline for encoder-decoders.
  if (facts.encoder_decoder) {
    tags.emplace_back("text2text-generation");
  } else {
    yaml += "pipeline_tag: text-generation\n";
  }
  if (facts.prompt == PromptKind::kChat) tags.emplace_back("conversational");
  if (facts.weights != WeightsKind::kFull) tags.emplace_back("lora");
  return yaml + list("tags", tags) + "---\n";
}

std::string introduction(const ModelCardFacts& facts) {
  Texts names, origins;
  for (const ModelCardBase& base : facts.bases) {
    names.push_back(base_name(base));
    origins.push_back(base.commit.empty() ? names.back() : names.back() + " at commit " + code_span(base.commit));
  }
  if (origins.size() == 2) origins = {"the encoder " + origins[0], "the decoder " + origins[1]};

  const bool is_adapter = facts.weights == WeightsKind::kAdapter;
  const std::string title = names.empty() ? (is_adapter ? "LoRA adapter" : "Model trained from scratch")
                                          : (is_adapter ? "LoRA adapter for " : "Fine-tuned ") + join(names, " and ");
  return concat("# ", title, "\n\nTrained with ckpt-train from ",
                origins.empty() ? "random weights" : join(origins, " and "), '.',
                facts.weights == WeightsKind::kMergedAdapter ? " Its LoRA adapter is merged into the weights." : "",
                text_setting(facts, "/model/quantize").empty()
                    ? ""
                    : " Training and its evaluations had the base in 4 bits (bitsandbytes' NF4), so on the unquantised "
                      "base, as here, the figures differ a little.",
                '\n');
}

/// What goes before a prompt. Rows of plain text get no prefix.
std::string prefix_of(const ModelCardFacts& facts) {
  return facts.prompt == PromptKind::kText ? "" : text_setting(facts, "/data/source_prefix");
}

std::string loading_code(const ModelCardFacts& facts) {
  const bool is_adapter = facts.weights == WeightsKind::kAdapter;
  std::string loader =
      concat(is_adapter ? "AutoPeftModelFor" : "AutoModelFor", facts.encoder_decoder ? "Seq2SeqLM" : "CausalLM");
  if (!facts.class_name.empty()) loader = is_adapter ? "AutoPeftModel" : facts.class_name;
  Texts imported;
  if (!is_adapter) imported.push_back(loader);
  if (facts.has_tokenizer) imported.emplace_back("AutoTokenizer");
  if (is_adapter && facts.has_tokenizer) imported.emplace_back("GenerationConfig");
  return concat(
      is_adapter ? "from peft import " + loader + '\n' : "",
      around("from transformers import ", join(imported, ", "), "\n"),
      "\npath = \".\"  # This folder, or its Hub id.\n", "model = ", loader, ".from_pretrained(path",
      facts.needs_eager_attention ? R"(, attn_implementation="eager")" : "", ")\n",
      facts.needs_untying ? "model.config.tie_word_embeddings = False  # Or Transformers 5 scales the logits.\n" : "",
      facts.has_tokenizer ? "tokenizer = AutoTokenizer.from_pretrained(path)\n" : "");
}

std::string generating_code(const ModelCardFacts& facts) {
  const bool has_template = !text_setting(facts, "/data/source_template").empty();
  std::string code = concat("\ntext = ", has_template ? R"("The prompt template, filled in")" : R"("Your text")", '\n');
  const std::string prefix = prefix_of(facts);
  const std::string prompt = prefix.empty() ? "text" : string_literal(prefix) + " + text";
  if (facts.prompt == PromptKind::kChat) {
    const std::string system = text_setting(facts, "/data/system_prompt");
    const Json variables = setting(facts, "/data/chat_variables");
    code += "messages = [\n";
    if (!system.empty()) code += concat(R"(    {"role": "system", "content": )", string_literal(system), "},\n");
    code += concat(R"(    {"role": "user", "content": )", prompt, "},\n]\n");
    code += concat("inputs = tokenizer.apply_chat_template(\n",
                   R"(    messages, add_generation_prompt=True, return_dict=True, return_tensors="pt")",
                   variables.empty() ? "" : ", **" + python_literal(variables), "\n)\n");
  } else {
    code += concat("inputs = tokenizer(", prompt, ", return_tensors=\"pt\")\n");
  }
  // PEFT would go by the base model's length and end tokens.
  const bool is_adapter = facts.weights == WeightsKind::kAdapter;
  if (is_adapter) code += "config = GenerationConfig.from_pretrained(path)\n";
  return concat(code, "output = model.generate(input_ids=inputs.input_ids, attention_mask=inputs.attention_mask",
                is_adapter ? ", generation_config=config" : "", ")[0]\n", "print(tokenizer.decode(",
                facts.encoder_decoder ? "output" : "output[inputs.input_ids.shape[1] :]",
                ", skip_special_tokens=True))\n");
}

std::string prompt_description(const ModelCardFacts& facts) {
  if (!facts.has_tokenizer) return "The model has no tokenizer: it takes and gives token ids.\n";
  if (facts.prompt == PromptKind::kText) return "The model continues plain text.\n";
  const bool is_chat = facts.prompt == PromptKind::kChat;
  const auto exact = [](const std::string& text) { return text.empty() ? "" : code_span(string_literal(text)); };
  std::string details = item("Prefix of each prompt", exact(prefix_of(facts))) +
                        item("Prompt template, in Jinja", exact(text_setting(facts, "/data/source_template")));
  if (is_chat) {
    const Json variables = setting(facts, "/data/chat_variables");
    details += item("System prompt", exact(text_setting(facts, "/data/system_prompt")));
    details += item("Chat template variables", variables.empty() ? "" : shown(variables));
  }
  return concat(is_chat ? "The model answers conversations in its tokenizer's chat template.\n"
                        : "The model answers a prompt in plain text, without a chat template.\n",
                around("\n", details));
}

std::string usage_section(const ModelCardFacts& facts) {
  std::string text = "## Use\n\n" + prompt_description(facts);
  if (facts.weights == WeightsKind::kAdapter) {
    if (facts.bases.size() != 1) {
      return text + "\nThe adapter has no single base model to load. `ckpt-train export --merge-lora` writes the " +
             "whole model from its run.\n";
    }
    if (!is_hub_id(facts.bases.front().name)) {
      text +=
          "\nThe base model is a local folder. On another machine, set `base_model_name_or_path` in "
          "`adapter_config.json` to your copy.\n";
    }
  }
  const std::string code = loading_code(facts) + (facts.has_tokenizer ? generating_code(facts) : "");
  const std::string fence = fence_for(code, 3);
  return concat(text, '\n', fence, "python\n", code, fence, '\n');
}

std::string training_section(const ModelCardFacts& facts) {
  const auto at = [&](const char* pointer) { return shown(setting(facts, pointer)); };
  const std::string steps = at("/train/steps");
  const std::string epochs = at("/train/epochs");
  const std::string lora = around("rank ", at("/model/lora/rank")) + around(", alpha ", at("/model/lora/alpha")) +
                           around(", dropout ", at("/model/lora/dropout")) + around(", on ", at("/model/lora/targets"));

  std::string text = "## Training\n\n" + item("Data", source_list(facts, "/data/train"));
  if (facts.training_rows) text += item("Rows", concat(*facts.training_rows));
  text += steps.empty() ? item("Epochs", epochs.empty() ? "1" : epochs) : item("Steps", steps);
  text += item("Exported step", concat(facts.step));
  text += item("Batch size", at("/train/batch_size"));
  if (at("/train/objective").find("dpo") != std::string::npos) text += item("DPO beta", at("/train/dpo_beta"));
  text += item("Optimizer", at("/optimizer/name"));
  text += item("Learning rate", at("/optimizer/learning_rate"));
  text += item("Schedule", at("/optimizer/schedule") + around(", warm-up steps ", at("/optimizer/warmup_steps")) +
                               around(", warm-up ratio ", at("/optimizer/warmup_ratio")));
  if (facts.encoder_decoder) {
    text += item("Most tokens in a source", at("/data/max_source_length"));
    text += item("Most tokens in a target", at("/data/max_target_length"));
  } else {
    text += item("Most tokens in a row", at("/data/max_length"));
  }
  text += item("LoRA", lora);
  text += item("Quantisation of the base", at("/model/quantize"));
  text += item("Frozen", at("/model/freeze"));
  text += item("Added tokens", at("/model/add_tokens"));
  text += item("Precision", at("/train/precision"));
  return text + item("Seed", at("/train/seed"));
}

std::string evaluation_section(const ModelCardFacts& facts) {
  std::string figures;
  for (const auto& [key, value] : facts.evaluation.items()) {
    if (!key.starts_with("eval_") || key == "eval_label_tokens" || !value.is_number()) continue;
    figures += item(code_span(key), format_fixed(value.get<double>(), 4));
  }
  if (figures.empty()) return "";
  const std::string share = shown(setting(facts, "/data/eval_fraction"));
  const std::string rows = share.empty() ? source_list(facts, "/data/eval") : "a held-out " + share + " of the data";
  return concat("## Evaluation\n\nAt step ", facts.step, around(", on ", rows), ":\n\n", figures);
}

}  // namespace

std::string model_card(const ModelCardFacts& facts) {
  return concat(front_matter(facts), '\n', introduction(facts), '\n', usage_section(facts), '\n',
                training_section(facts), around("\n", evaluation_section(facts)));
}

}  // namespace ckpt
