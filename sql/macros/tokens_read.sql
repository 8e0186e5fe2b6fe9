create or replace macro tokens_read(parameters, report) as
case
    -- A model writes about its budget, a little more or less with each seed. A corpus can run out.
    when json_type(parameters, 'corpus') = 'NULL' then (parameters ->> 'token_budget')::bigint
    else least((parameters ->> 'token_budget')::bigint, (report ->> 'tokens')::bigint)
end;

comment on macro tokens_read is 'How much text a row of runs rests on: its token budget, or less where its corpus ran out. NULL for a run that reads no text.';
