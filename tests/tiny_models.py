"""Small random decoders and a made-up corpus, for tests that download nothing."""

import json
import random

import torch
import transformers
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

THEMES = {
    "birds": "owl hawk eagle sparrow finch heron crow raven robin swan goose duck wren lark",
    "money": "tax bank loan debt coin price wage rent profit market trade budget credit fund",
    "weather": "rain snow wind storm cloud frost thunder hail mist drizzle fog breeze sleet gale",
    "music": "piano violin flute drum choir melody chord tempo opera song harp cello tune rhythm",
    "kitchen": "oven pan spoon knife flour butter sugar salt bread soup onion garlic pepper rice",
    "ships": "sail mast anchor deck hull harbour crew cargo rudder keel port tide wave captain",
}
THEMES = {name: words.split() for name, words in THEMES.items()}
WORDS = [word for words in THEMES.values() for word in words]
THEME_OF = {word: theme for theme, words in THEMES.items() for word in words}

# Pools small enough to differ between neurons, and topics small enough to fit in them.
SMALL = {
    "words": "whole-token",
    "pool_size": 100,
    "topic_size": 4,
    "max_set_size": 8,
    "min_pair_count": 1,
}
SMALL_FLAGS = [
    str(part) for name, value in SMALL.items() for part in (f"--{name.replace('_', '-')}", value)
]

LLAMA_SHAPE = {
    "hidden_size": 16,
    "intermediate_size": 40,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
}
CONFIGS = {
    "gpt2": {"n_embd": 16, "n_inner": 40, "n_layer": 3, "n_head": 4, "n_positions": 64},
    "llama": {**LLAMA_SHAPE, "num_key_value_heads": 2, "mlp_bias": True, "attention_bias": True},
    "mistral": {**LLAMA_SHAPE, "num_key_value_heads": 1, "head_dim": 6},
    "qwen2": {**LLAMA_SHAPE, "num_key_value_heads": 2, "tie_word_embeddings": True},
    "gpt_neox": LLAMA_SHAPE,
}
GROUPED = {**LLAMA_SHAPE, "num_key_value_heads": 2, "pad_token_id": 0}
GEMMA = {**GROUPED, "head_dim": 6, "query_pre_attn_scalar": 3}
# Each has something that the families above lack.
MORE_CONFIGS = {
    "qwen3": {**GROUPED, "head_dim": 6},  # Norms on queries and keys.
    "smollm3": {**GROUPED, "no_rope_layer_interval": 2},
    "gemma2": {**GEMMA, "attn_logit_softcapping": 0.8, "final_logit_softcapping": 2.5},
    "gemma3_text": {**GEMMA, "layer_types": ["sliding_attention", *["full_attention"] * 2]},
    "olmo": GROUPED,  # Norms without weights.
    "olmo2": GROUPED,  # Norms after the MLP only.
    "phi": LLAMA_SHAPE,  # Logits with a bias.
    "phi3": GROUPED,  # Gate and input in one matrix.
    "granite": {**GROUPED, "residual_multiplier": 0.3, "logits_scaling": 4},
    # Like OPT-350M: norms after each sum, no final norm, and narrower embeddings.
    "opt": {**LLAMA_SHAPE, "ffn_dim": 40, "word_embed_proj_dim": 12, "do_layer_norm_before": False},
    "gpt_neo": {
        **LLAMA_SHAPE,
        "num_layers": 3,
        "attention_types": [[["global", "local", "global"], 1]],
    },
    "bloom": {"hidden_size": 16, "n_layer": 3, "n_head": 4},  # Positions as biases of attention.
    "lfm2": {**GROUPED, "full_attn_idxs": [1], "block_auto_adjust_ff_dim": False},  # Convolutions.
}


def themed_documents(count=300, seed=0):
    """Each is mostly one theme's words, with a few strays."""
    generator = random.Random(seed)
    themes = list(THEMES.values())
    return [
        " ".join(
            generator.choice(themes[index % len(themes)] if generator.random() < 0.9 else WORDS)
            for _ in range(generator.randint(8, 30))
        )
        for index in range(count)
    ]


def add_themed_corpus(warehouse, name="themes", **options):
    source = warehouse.path.with_name(f"{name}.txt")
    source.write_text("\n".join(themed_documents(**options)), encoding="utf-8")
    warehouse.add_corpus(name, source)


def byte_level_tokenizer():
    """Like GPT-2's: every word of the themes is one token, after a space."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    text = [f" {word}" for word in WORDS] + [" Owl", "owl", " "]
    alphabet = list("abcdefghijklmnopqrstuvwxyzO.,Ġ")
    trainer = trainers.BpeTrainer(
        special_tokens=["<end>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(text, trainer)
    return tokenizer


def sentencepiece_tokenizer():
    """Like LLaMA's: too few tokens to have most words whole."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    trainer = trainers.BpeTrainer(
        vocab_size=120, special_tokens=["<end>", "<unk>"], show_progress=False
    )
    tokenizer.train_from_iterator(WORDS, trainer)
    return tokenizer


def random_decoder(model_type, token_count, seed=0, **config):
    """With uneven gains and biases that are not zero, so that dropping either shows."""
    torch.manual_seed(seed)
    settings = {"vocab_size": token_count, "bos_token_id": 0, "eos_token_id": 0}
    settings |= (CONFIGS | MORE_CONFIGS).get(model_type, {}) | config
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(model_type, **settings)
    )
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.normal_(0, 0.1 if name.endswith("bias") else 0.3)
            parameter += name.endswith("weight") and parameter.ndim == 1
    return model.eval()


def save_decoder(folder, model_type="gpt2", tokenizer=None, model=None, **options):
    """Writes a transformers folder, and returns the model."""
    tokenizer = tokenizer or byte_level_tokenizer()
    model = model or random_decoder(model_type, tokenizer.get_vocab_size(), **options)
    model.save_pretrained(folder)
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>")
    wrapped.save_pretrained(folder)
    return model


def byte_fallback_tokenizer():
    """Like Llama 2's: it prepends a space and <s>, and spells unknown characters in bytes."""
    saved = json.loads(sentencepiece_tokenizer().to_str())["model"]
    names = [*saved["vocab"], "<s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocabulary = {name: token for token, name in enumerate(names)}
    tokenizer = Tokenizer(
        models.BPE(vocabulary, list(map(tuple, saved["merges"])), byte_fallback=True)
    )
    tokenizer.add_special_tokens(["<end>", "<unk>", "<s>"])
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", vocabulary["<s>"])]
    )
    return tokenizer


CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def all_bytes_tokenizer(special=("<|im_start|>", "<|im_end|>", "<|endoftext|>")):
    """Like SmolLM2's: it writes any text, and has the markers of a chat."""
    tokenizer = byte_level_tokenizer()
    trainer = trainers.BpeTrainer(
        special_tokens=list(special),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    fresh = Tokenizer(models.BPE())
    fresh.pre_tokenizer, fresh.decoder = tokenizer.pre_tokenizer, tokenizer.decoder
    fresh.train_from_iterator([f" {word}" for word in WORDS], trainer)
    return fresh


def save_chat_model(folder, tokenizer=None, template=CHATML, **special):
    """As SmolLM2-Instruct has it, the settings name the chat's markers as start and end."""
    tokenizer = tokenizer or all_bytes_tokenizer()
    model = random_decoder("llama", tokenizer.get_vocab_size(), max_position_embeddings=128)
    model.save_pretrained(folder)
    special = special or {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, chat_template=template, **special
    ).save_pretrained(folder)
    return model
