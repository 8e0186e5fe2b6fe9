"""What a model is given to continue, so that it writes on many subjects and in many styles.

Left alone, a model writes mostly news and chatter. Each {} stands for a random word.
"""

# A prompt is not kept: only what the model writes after it is read. An empty one leaves it free.
PROMPTS = (
    *[""] * 8,
    *["{}\n\n"] * 3,
    # Reference and science
    *["{}\n\nFrom Wikipedia, the free encyclopedia\n\n"] * 5,
    "{} (disambiguation)\n\nThis article is about the concept.\n\n",
    "{} is a town and former province, with a population of 48,300.",
    "{} was an ancient king, known mainly from later sources.",
    "{} (1843\u20131911) was a German painter and writer.",
    "In mathematics, {} is a property of certain sets.",
    "The {} is a genus of animals native to Africa and Asia.",
    "In philosophy and religion, the term {} has several meanings.",
    "The history of {} begins in the Middle Ages.\n\n",
    "{} is a chemical compound that is used in industry.",
    "{} is an American band, formed in 1978.",
    "On {} and {}\n\nAbstract\n\n",
    # Opinion and talk
    "I saw the movie {} last night, and I have to say something.\n\n",
    "{} is one of the worst films that I have ever seen.",
    "I really loved {}, and the acting was wonderful.",
    "My review of {}, and why I watched it twice:\n\n",
    "I just finished reading {}, and I didn't expect much.",
    "I bought this {} a month ago. Three stars.\n\n",
    "Re: {}\n\nHonestly, I don't think that's true.",
    "Dear friends, let me tell you about my {}.\n\n",
    # Stories, news and instructions
    '"Where is the {}?" she asked.\n\n',
    "The story follows {}, a young man who has to leave home.",
    "{} news (Reuters) -",
    "{} scored twice in the second half on Saturday.",
    "The court held that the {} was unlawful.",
    "How to make {}\n\nYou will need:\n\n",
    # Code
    "import os\n\n\nclass {}:\n    def __init__(self, name):\n",
    "function {}(items, options) {\n",
    "#include <stdio.h>\n\nint {}(char *s) {\n",
)
# The same, in other languages. Together they are drawn as often as two of the above.
FOREIGN_PROMPTS = (
    "{} ist eine Stadt, die man nicht so schnell vergisst.",
    "{} est un mot que l'on entend dans toutes les villes.",
    "{} es una de las cosas que no se pueden explicar.",
    "{} \u2014 это не только слово.",
    "{}とは、次のようなものです。",
    "{}是我们今天的话题。",
)
FOREIGN_WEIGHT = 2

# A chat model's conversations open with one of these, which is kept as the user's turn.
REQUESTS = (
    "What is {}?",
    "Explain {} to a child.",
    "How do I get started with {}?",
    "Write a short story about {}.",
    "Write a Python function for {}.",
    "Give me three tips on {} and {}.",
    "Is {} better than {}? Why?",
    "Hi! I'm worried about my {}. Can you help?",
    "Rewrite this more formally: the {} is kind of bad.",
    "If a {} costs $12, how much do 7 cost?",
)
