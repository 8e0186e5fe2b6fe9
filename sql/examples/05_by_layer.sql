-- How much of each layer is explained?
select run, layer, label_score, activation_score, predicted_share, fires_topic_share, writes_topic_share
from explanation_summary
order by run, layer
