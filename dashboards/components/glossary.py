"""The terms that pages use, each explained where the pointer rests on it."""

from topicscope.dashboards.components.markup import Html, tag
from topicscope.warehouse.query import wording
from topicscope.warehouse.rows import Row

PATHS = {
    "fires": "The words that an MLP neuron fires on",
    "hi-c": "An MLP neuron, carried through every later block",
    "hi-i": "An MLP neuron, read out at once",
    "lo-c": "A residual neuron, carried through its block and every later one",
    "lo-i": "A residual neuron, read out after its block",
    "direction": "A row of a matrix that was given to mine",
    "random": "Pools of random tokens: what the method finds in any words",
}
POLARITIES = {"pos": "Promotes", "neg": "Suppresses"}
SITES = {"fi": "MLP neuron", "hi": "MLP neuron", "lo": "residual neuron", "di": "direction"}
METHODS = {
    "zstm": "Neuron topics",
    "attention-context": "Attention by context",
    "attention-position": "Attention by position",
    "kmeans-context": "k-means by context",
    "kmeans-position": "k-means by position",
    "attention-uniform": "Uniform attention",
    "random": "Random words",
    "lda": "LDA",
    "nmf": "NMF",
    "kmeans": "k-means",
    "prodlda": "ProdLDA",
    "ctm": "CTM",
    "bertopic": "BERTopic",
    "imported": "Imported",
}
CONCEPT_KINDS = {
    "token": "True at this token.",
    "class": "True at any of these like tokens.",
    "phrase": "True where the text so far ends with these tokens.",
    "after": "True just after its part was true.",
    "context": "True where its part has been true earlier in the text.",
    "pair": "True where both of its parts are.",
    "position": "True by how many tokens have passed since the start, or since its part was true.",
    "repetition": "True where the last tokens repeat earlier ones.",
    "enclosure": "True from an opening token up to its closing one.",
}

TERMS = {
    "NPMI": "Coherence: how much more often a topic's words occur together in the corpus than "
    "if they were independent, from -1 (never) through 0 (independent) to 1 (always).",
    "c_v": "A coherence score that compares the company that each word keeps. Words that never "
    "meet can score well, so read it beside NPMI.",
    "uniqueness": "Distinct words as a share of all the top words of a set. 1: no topic repeats "
    "another's words.",
    "stability": "The share of a topic's first ten words that another seed finds again.",
    "label NMI": "How well each document's strongest topic agrees with its label: normalised "
    "mutual information, from 0 (unrelated) to 1 (the same).",
    "label purity": "The share of documents that have the commonest label of their topic. It rises "
    "with the number of topics.",
    "coverage": "The share of a topic's words that the scoring corpus holds.",
    "path": "A route from a neuron to the model's output. hi starts in the MLP and lo in the "
    "residual stream; c goes through every later block and i skips them. fires leads the other "
    "way, to the words that the neuron fires on.",
    "pool": "The tokens that a neuron promotes most, or those that it suppresses most. On the "
    "path fires, the words that it fires on most.",
    "pattern": "A concept and a weight. A neuron's activation is predicted by adding the weights "
    "of the patterns that hold at a token.",
    "strength": "In standard deviations: how far a topic's words lift the neuron on held-out text, "
    "or how far the neuron moves their logits.",
    "score": "The correlation between what the neuron's patterns predict and its real activation, "
    "on held-out text. 1 is a perfect prediction.",
    "theme": "A group of supported topics, of many neurons, that share their words.",
    "supported": "A topic that a neuron fires on must hold on held-out text. One that it writes "
    "must be better than chance: stronger than the topics of random directions.",
    "loss": "How surprised the model is by a text, in nats a token.",
    "contribution": "An estimate of how far it pushes toward the word, beyond what it does on the "
    "twin text or on plain English. In logits.",
    "measured": "What the word really loses when this alone gets its twin or usual value.",
    "word set": "A group of a pool's words that occur together. A topic is its most coherent part.",
    "topic": "A few words of a pool that occur together in the corpus.",
    "stop topic": "A topic made of words that turn up in the topics of very many neurons.",
    "q-value": "The share of false discoveries among all the run's pools with a p-value this low.",
    "effect size": "How a path's best topics rank against those of random pools: 1 if each beats "
    "them all, 0 if they are level, -1 if none does.",
    "uniform attention": "A control in which every word attends equally to the others of its "
    "sentence. What it finds is plain co-occurrence, and owes nothing to the model.",
    "LDA": "Latent Dirichlet allocation, the classic topic model.",
    "frequency": "How many windows of the scoring corpus hold the word.",
    "activation": "The value that a neuron takes at a token.",
    "residual stream": "The vector that each block reads and adds to, and that ends as the logits.",
    "write": "The length of the vector that the neuron adds to the residual stream.",
    "logit": "The score that the model gives a token as the next one.",
}


def term(name: str, text: str | None = None) -> Html:
    return tag("abbr", text or name, title=TERMS[name])


def pool_verb(pool: Row) -> str:
    """What a neuron does with the words of a pool or topic, to start a heading with."""
    return wording.verb(pool["path"], pool["polarity"], pool.get("is_gated", False)).capitalize()


def site(path: str) -> str:
    return SITES[path[:2]]
