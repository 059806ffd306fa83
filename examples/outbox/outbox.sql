-- Every change to a stay writes its event in the same transaction, so none can be lost.
-- Change `stays`, in two places, and the columns in coview_event. It needs PostgreSQL 14 or later.
begin;

-- PostgreSQL checks these columns now, so a mistake fails this script and not a booking.
create function public.coview_event(stay stays) returns jsonb language sql
return jsonb_build_object(
    'listing_id', stay.home_id,
    'block', jsonb_build_object(
        'block_id', stay.id,
        'check_in', stay.arrives,
        'check_out', stay.leaves,
        'cancelled', stay.cancelled is true));

create table public.coview_outbox (
    id bigint generated always as identity primary key,
    event jsonb not null,
    -- Why the event was refused. Alert on any row that has one.
    error text
);

-- It runs with its owner's rights, so the roles that make bookings need no right to the outbox.
create function public.queue_coview_event() returns trigger language plpgsql
security definer set search_path = public, pg_temp as $$
declare
    earlier jsonb := case when tg_op <> 'INSERT' then coview_event(old) end;
    later jsonb := case when tg_op <> 'DELETE' then coview_event(new) end;
begin
    -- A stay that is deleted, or moved to another home, frees the home that it had.
    if later is null or earlier -> 'listing_id' <> later -> 'listing_id' then
        insert into coview_outbox (event) values (jsonb_build_object(
            'listing_id', earlier -> 'listing_id',
            'block', jsonb_build_object('block_id', earlier #> '{block,block_id}', 'cancelled', true)));
    end if;
    if later is not null then
        insert into coview_outbox (event) values (later);
    end if;
    notify coview_outbox;
    return null;
end $$;
revoke all on function public.queue_coview_event from public;

create trigger queue_coview_event after insert or update or delete on stays
    for each row execute function public.queue_coview_event();

commit;
