-- Topic sets to filter the largest views by: of each corpus, the smallest, and themes last.
select topic_set
from topic_sets
qualify row_number() over (partition by source_corpus, method like 'theme%' order by topics, topic_set) = 1
order by method like 'theme%', topics, topic_set
