-- What makes this neuron fire?
select rank, kind, name, in_label, round(weight, 2) as weight, round(share, 2) as share
from neuron_patterns
where model = 'openai-community/gpt2' and layer = 0 and neuron = 245
order by rank
