-- Every change to a stay writes its event in the same transaction, so none can be lost.
create table coview_outbox (
    id bigint generated always as identity primary key,
    event jsonb not null,
    -- Why coview refused the event. Alert on any row that has one.
    error text
);

create function queue_coview_event() returns trigger language plpgsql as $$
begin
    -- A stay that is deleted, or moved to another home, frees the home that it had.
    if tg_op = 'DELETE' or old.home_id <> new.home_id then
        insert into coview_outbox (event) values (jsonb_build_object(
            'listing_id', old.home_id,
            'block', jsonb_build_object('block_id', old.id, 'cancelled', true)));
    end if;
    if tg_op <> 'DELETE' then
        insert into coview_outbox (event) values (jsonb_build_object(
            'listing_id', new.home_id,
            'block', jsonb_build_object(
                'block_id', new.id,
                'check_in', new.arrives,
                'check_out', new.leaves,
                'cancelled', new.cancelled)));
    end if;
    notify coview_outbox;
    return null;
end $$;

create trigger queue_coview_event after insert or update or delete on stays
    for each row execute function queue_coview_event();
