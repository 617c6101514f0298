#include "step/generator.h"

#include <ATen/ATen.h>

#include <map>
#include <numeric>

#include "engine/parameter_store.h"
#include "models/block_call.h"
#include "step/stages.h"

namespace ckpt {
namespace {

using Kind = GenerationPass::Kind;

/// The cache slots that one row attends to.
struct Row {
  std::vector<int32_t> own_slots;
  int32_t first_encoder_slot = 0, encoder_slots = 0;
};

std::vector<int32_t> counting_from(int32_t first, size_t count) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

ops::KeyLists upload_lists(const std::vector<Row>& rows, const std::function<std::vector<int32_t>(const Row&)>& list_of,
                           c10::Device device) {
  std::vector<std::vector<int32_t>> lists;
  std::vector<int32_t> lengths;
  lengths.reserve(rows.size());
  for (const Row& row : rows) lengths.push_back(static_cast<int32_t>(lists.emplace_back(list_of(row)).size()));
  const int32_t longest = std::ranges::max(lengths);
  std::vector<int32_t> slots(rows.size() * longest);
  for (size_t row = 0; row < rows.size(); ++row) std::ranges::copy(lists[row], &slots[row * longest]);
  return {upload(slots, device).view({-1, longest}), upload(lengths, device)};
}

/// fp32 [rows, 2 * count + 1]: the best logits, their ids, and the log of the softmax's denominator.
at::Tensor summarize(const at::Tensor& logits, int64_t count) {
  const at::Tensor wide = logits.to(at::kFloat);
  const auto [best, ids] = count == 1 ? wide.max(1, /*keepdim=*/true) : wide.topk(count, 1);
  const at::Tensor largest = best.narrow(1, 0, 1);
  return at::cat({best, ids.to(at::kFloat), (wide - largest).exp_().sum(1, /*keepdim=*/true).log_().add_(largest)}, 1);
}

Candidates to_candidates(const at::Tensor& summary, int64_t count) {
  Candidates candidates{count, {}, {}, {}};
  if (!backend_of(summary.device()).computes()) return candidates;
  const std::vector<float> host = read_back<float>(summary);
  std::vector<std::pair<float, float>> ranked(count);
  for (int64_t row = 0; row < summary.size(0); ++row) {
    const float* figures = host.data() + row * summary.size(1);
    for (int64_t index = 0; index < count; ++index) ranked[index] = {-figures[index], figures[count + index]};
    if (!std::isfinite(figures[2 * count])) throw RunError("the model's logits are not finite; check its weights");
    std::ranges::sort(ranked);  // topk leaves equal logits in no particular order.
    for (const auto& [negated_logit, id] : ranked) {
      candidates.logits.push_back(-negated_logit);
      candidates.ids.push_back(static_cast<int32_t>(id));
    }
    candidates.log_sums.push_back(figures[2 * count]);
  }
  return candidates;
}

}  // namespace

struct Generator::Parts {
  Parts(const Model& described, at::ScalarType compute_type, GenerationLayout chosen, Collectives& job)
      : model(described),
        type(compute_type),
        layout(chosen),
        split(layout == GenerationLayout::kSplit),
        ranks(job),
        alone({}, nullptr, job.device(), job.activity()),
        stage(model, split ? job.rank() : 0, split ? job.size() : 1),
        schedule(model, std::vector(model.parameters.size(), false), {}) {}

  StoreOptions frozen_stage() const { return {type, std::vector(stage.holds.size(), false), stage.holds}; }

  /// Runs this rank's blocks, and returns the rows' candidates.
  Candidates run(const DeviceBatch& batch, int64_t count) {
    const c10::InferenceMode no_autograd;
    const at::TensorOptions options = at::TensorOptions(type).device(ranks.device());
    std::vector<at::Tensor> outputs(model.blocks.size());
    const bool is_first = batch.generation.value().kind == Kind::kPrompts;
    for (BlockId block = is_first ? 0 : model.first_decoder_block; block < outputs.size(); ++block) {
      store->fetch(schedule.visits(false).subspan(block));
      if (stage.runs[block] && is_first) allocate_states(block, batch, options);
      if (stage.runs[block]) outputs[block] = run_block(block, batch, outputs);
      for (const BlockId input : model.blocks[block].inputs) {
        if (schedule.facts[input].last_reader == block) outputs[input].reset();
      }
      if (!stage.is_sent[block]) continue;
      const DeviceTokens& tokens = block < model.first_decoder_block ? batch.encoder : batch.decoder;
      const int64_t width = model.blocks[block].width > 0 ? model.blocks[block].width : model.width;
      if (!stage.runs[block]) outputs[block] = at::empty({tokens.ids.size(0), width}, options);
      ranks.broadcast(outputs[block], stage.rank_of[block]).wait();
    }
    ++ranks.activity().progress;

    count = std::min(count, model.inputs.vocab_size);
    const at::Tensor summary =
        stage.runs.back() ? summarize(outputs.back(), count)
                          : at::empty({batch.labels.positions.size(0), 2 * count + 1}, options.dtype(at::kFloat));
    // Ranks whose arithmetic differs must still choose the same tokens, to make the same exchanges.
    if (layout != GenerationLayout::kWhole) ranks.broadcast(summary, stage.rank_of.back()).wait();
    return to_candidates(summary, count);
  }

  void allocate_states(BlockId block, const DeviceBatch& batch, const at::TensorOptions& options) {
    using enum DecodingState::Slots;
    for (DecodingStateId id = 0; id < states.size(); ++id) {
      const DecodingState& state = model.decoding_states[id];
      if (state.owner != block) continue;
      int64_t slots = state.is_by_row() ? std::ssize(rows) : 0;
      if (state.slots == kDecoderTokens || state.slots == kAllTokens) slots += capacity;
      if (state.slots == kEncoderTokens || state.slots == kAllTokens) slots += batch.encoder.ids.size(0);
      states[id] = at::empty({slots, state.width}, state.slots == kFp32Rows ? options.dtype(at::kFloat) : options);
    }
  }

  /// Gives each new row a copy of its parent's slot, in the states that have a slot for each row.
  void follow_parents(const std::vector<int32_t>& parents) {
    const c10::InferenceMode no_autograd;
    at::Tensor listed;
    for (DecodingStateId id = 0; id < states.size(); ++id) {
      if (!model.decoding_states[id].is_by_row() || !states[id].defined()) continue;
      if (!listed.defined()) listed = upload(parents, ranks.device());
      states[id] = states[id].index_select(0, listed);
    }
  }

  std::vector<int32_t> visible_slots(const Row& row, VisibleKeys visible) const {
    std::vector<int32_t> slots(row.own_slots.end() - std::min<int64_t>(visible.own, std::ssize(row.own_slots)),
                               row.own_slots.end());
    // A state with the keys of both sides has the encoder's after the decoder's.
    const auto first = static_cast<int32_t>(row.first_encoder_slot + (visible.own > 0 ? capacity : 0));
    for (int32_t index = 0; visible.encoder && index < row.encoder_slots; ++index) slots.push_back(first + index);
    return slots;
  }

  /// Runs a row's first `length` tokens again as one sequence, into the slots that they have. Beams that share a slot
  /// all reach that length in the same pass.
  void refill(const Row& row, int64_t length) {
    const std::vector<int64_t> slots(row.own_slots.begin(), row.own_slots.begin() + length);
    PackedBatch packed{{{}, {0}}, {{}, {0, static_cast<int32_t>(length)}}, {0}, {}};
    for (const int64_t slot : slots) packed.decoder.ids.push_back(token_in_slot[slot]);
    DeviceBatch batch = upload(packed, ranks.device());
    batch.generation = {.kind = Kind::kRefill, .states = states, .refilled_slots = upload(slots, ranks.device())};
    run(batch, 1);
  }

  /// The last block gives the logits.
  at::Tensor run_block(BlockId block, const DeviceBatch& batch, const std::vector<at::Tensor>& outputs) const {
    ops::Tape tape(ops::Pass::kEvaluate, {});
    std::vector<ops::Value> inputs;
    for (const BlockId input : model.blocks[block].inputs) inputs.push_back({outputs[input], {}});
    const BlockCall call(model, block, tape, batch, inputs, store->weights());
    at::Tensor output = model.blocks[block].forward(call).data;
    return block + 1 == outputs.size() ? ops::logits_at(output, model.head(call), batch.labels.positions) : output;
  }

  const Model& model;
  at::ScalarType type;
  GenerationLayout layout;
  bool split;
  Collectives& ranks;
  Collectives alone;
  Stage stage;
  BlockSchedule schedule;
  std::optional<ParameterStore> own_store;
  ParameterStore* store = nullptr;  ///< That one, or a training run's.

  std::vector<at::Tensor> states;  ///< By DecodingStateId.
  std::vector<Row> rows;
  int64_t most_rows = 0, most_new_tokens = 0, capacity = 0;
  std::vector<int32_t> token_in_slot;  ///< For the decoder's slots that are in use.
};

Generator::Generator(const Model& model, const Settings& settings, const Policy& policy, Collectives& ranks)
    : parts_(std::make_unique<Parts>(model, holds_bf16(settings.train.precision) ? at::kBFloat16 : at::kFloat,
                                     policy.generation, ranks)) {
  StoreOptions options = parts_->frozen_stage();
  const bool streams = policy.generation == GenerationLayout::kStreamed;
  if (streams) {
    options.offload = policy.offload;
    options.keep_gathered = false;
    options.disk = {settings.offload_folder(), policy.host_state_bytes};
  }
  parts_->store = &parts_->own_store.emplace(model, streams ? ranks : parts_->alone, std::move(options));
}

Generator::Generator(const Model& model, ParameterStore& source, GenerationLayout layout, Collectives& ranks)
    : parts_(std::make_unique<Parts>(model, source.compute_type(), layout, ranks)) {
  parts_->store = &source;
  if (layout == GenerationLayout::kStreamed) return;
  if (!source.all_resident()) parts_->store = &parts_->own_store.emplace(model, parts_->alone, parts_->frozen_stage());
  for (std::span<const Visit> upcoming = parts_->schedule.visits(false); !upcoming.empty();
       upcoming = upcoming.subspan(1)) {
    source.fetch(upcoming);
    if (parts_->own_store) parts_->own_store->copy_block(upcoming.front().block, source);
  }
}

Generator::~Generator() = default;

bool Generator::works_alone() const {
  return parts_->layout == GenerationLayout::kWhole;
}

ElementRange Generator::owned(ParameterId id) const {
  return parts_->own_store.value().owned(id);
}

void Generator::write(ParameterId id, int64_t first, std::span<const float> piece) {
  parts_->own_store.value().write(id, StatePart::weights(), first, piece);
}

StateBytes Generator::state_on_host() const {
  return parts_->own_store.value().memory().bytes_in(Tier::kHost);
}

StateBytes Generator::state_on_disk() const {
  return parts_->own_store.value().memory().bytes_in(Tier::kDisk);
}

void Generator::reserve(int64_t rows, int64_t new_tokens) {
  parts_->most_rows = rows;
  parts_->most_new_tokens = new_tokens;
}

Candidates Generator::start(std::span<const std::vector<int32_t>> prompts, int64_t count) {
  Parts& parts = *parts_;
  const ModelInputs& inputs = parts.model.inputs;
  PackedBatch packed{{{}, {0}}, {{}, {0}}, {}, {}};
  const auto append = [](PackedSequences& to, const std::vector<int32_t>& ids) {
    to.ids.insert(to.ids.end(), ids.begin(), ids.end());
    to.offsets.push_back(static_cast<int32_t>(to.ids.size()));
  };
  parts.states.assign(parts.model.decoding_states.size(), {});
  parts.rows.clear();
  for (const std::vector<int32_t>& prompt : prompts) {
    const std::vector<int32_t> decoded = inputs.encoder_decoder ? std::vector{inputs.decoder_start_id} : prompt;
    parts.rows.push_back({counting_from(packed.decoder.offsets.back(), decoded.size()), packed.encoder.offsets.back(),
                          static_cast<int32_t>(prompt.size())});
    if (inputs.encoder_decoder) append(packed.encoder, prompt);
    append(packed.decoder, decoded);
    packed.label_positions.push_back(packed.decoder.offsets.back() - 1);
  }
  parts.token_in_slot = packed.decoder.ids;
  parts.capacity = std::ssize(parts.token_in_slot) + parts.most_rows * parts.most_new_tokens;
  DeviceBatch batch = upload(packed, parts.ranks.device());
  batch.generation = {Kind::kPrompts, parts.states};
  return parts.run(batch, count);
}

Candidates Generator::extend(std::span<const Continuation> rows, int64_t count) {
  Parts& parts = *parts_;
  const c10::Device device = parts.ranks.device();
  GenerationPass pass{Kind::kNextToken, parts.states, std::ssize(parts.token_in_slot)};
  std::vector<Row> extended;
  std::vector<int32_t> parents;
  std::vector<int32_t> ids;
  std::vector<int32_t> positions;
  for (const auto [parent, token] : rows) {
    std::vector<int32_t>& slots = extended.emplace_back(parts.rows[parent]).own_slots;
    parents.push_back(parent);
    ids.push_back(token);
    positions.push_back(static_cast<int32_t>(slots.size()));
    slots.push_back(static_cast<int32_t>(parts.token_in_slot.size()));
    parts.token_in_slot.push_back(token);
    // A rehearsal stands for the last pass.
    if (!backend_of(device).computes()) slots.resize(slots.size() + parts.most_new_tokens);
    // This pass takes the row past the limit, or in a rehearsal any pass would.
    const std::optional<int64_t>& limit = parts.model.short_context;
    if (limit && positions.back() <= *limit && std::ssize(slots) > *limit) parts.refill(extended.back(), *limit + 1);
  }
  parts.rows = std::move(extended);
  parts.follow_parents(parents);
  std::map<VisibleKeys, ops::KeyLists> lists;  // Each is uploaded once, when a layer first asks for it.
  pass.key_lists = [&](VisibleKeys visible) -> const ops::KeyLists& {
    if (!lists.contains(visible)) {
      lists[visible] =
          upload_lists(parts.rows, [&](const Row& row) { return parts.visible_slots(row, visible); }, device);
    }
    return lists[visible];
  };
  DeviceBatch batch;
  batch.decoder.ids = upload(ids, device);
  batch.decoder.positions = upload(positions, device);
  batch.labels.positions = upload(counting_from(0, rows.size()), device);
  batch.generation = pass;
  return parts.run(batch, count);
}

}  // namespace ckpt
