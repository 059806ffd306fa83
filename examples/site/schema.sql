create table if not exists homes (listing_id text primary key, name text);

-- The columns are those of coview's table of interactions.
create table if not exists interactions (
    listing_id text not null,
    kind text not null,
    session_id text not null,
    visitor_id text not null,
    timestamp text not null,
    check_in text,
    check_out text,
    guests integer,
    request_id text
);

-- Each change raises `revision`. `sent_revision` is the last one that coview acknowledged.
create table if not exists bookings (
    block_id text primary key,
    listing_id text not null,
    check_in text not null,
    check_out text not null,
    visitor_id text not null,
    cancelled boolean not null default false,
    revision integer not null default 1,
    sent_revision integer not null default 0
);
