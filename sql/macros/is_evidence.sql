create or replace macro is_evidence(path, is_supported, strength) as
coalesce(is_supported and (path <> 'fires' or strength >= 3), false);

comment on macro is_evidence is 'Whether a topic says something of its neuron. It must be supported, and one that the neuron fires on must lift it by 3 standard deviations: on enough text, nearly any lift is supported.';
