"""A model whose logits are a table's line for a hash of all its tokens, for Transformers' `generate` to search."""

import torch
from transformers import GenerationMixin, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, Seq2SeqLMOutput

VOCABULARY = 37
START_TOKEN = 3
END_TOKENS = [1, 2, 5]


def make_table(seed: int) -> torch.Tensor:
    """Some tokens are likely everywhere, so that sequences repeat themselves and end at many lengths."""
    generator = torch.Generator().manual_seed(seed)
    table = 1.5 * torch.randn(101, VOCABULARY, generator=generator) - 2
    table[:, :8] += 2
    return table


class Encoder(torch.nn.Module):
    main_input_name = "input_ids"

    def forward(self, input_ids, **_):
        return BaseModelOutput(last_hidden_state=input_ids[..., None])


class ToyModel(PreTrainedModel, GenerationMixin):
    config_class = PreTrainedConfig

    def __init__(self, table: torch.Tensor, encoder_decoder: bool) -> None:
        super().__init__(PreTrainedConfig(vocab_size=VOCABULARY, is_encoder_decoder=encoder_decoder))
        self.table = torch.nn.Parameter(table)
        self.encoder = Encoder()

    def forward(self, input_ids=None, attention_mask=None, decoder_input_ids=None, encoder_outputs=None, **_):
        if self.config.is_encoder_decoder:
            input_ids = torch.cat([encoder_outputs.last_hidden_state[..., 0], decoder_input_ids], dim=1)
        lines = [self.line_of(row) for row in input_ids.tolist()]
        return Seq2SeqLMOutput(logits=self.table[lines][:, None])

    def line_of(self, tokens: list[int]) -> int:
        # Were the line the whole state, two beams could take the same steps in another order, and tie.
        state = 0
        for token in tokens:
            state = (state * 8191 + token + 1) % 1000003
        return state % len(self.table)

    def new_tokens(self, prompt: list[int], **settings) -> list[int]:
        ids = torch.tensor([prompt])
        fixed = {"use_cache": False, "pad_token_id": 0, "decoder_start_token_id": START_TOKEN}
        (sequence,) = self.generate(ids, attention_mask=torch.ones_like(ids), **fixed, **settings).tolist()
        return sequence[1 if self.config.is_encoder_decoder else len(prompt) :]
