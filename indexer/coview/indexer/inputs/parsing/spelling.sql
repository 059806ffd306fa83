-- The ways in which people write values. Each macro gives NULL for text that it cannot read.

-- Text that starts and ends with visible ASCII, as nearly all does, skips the slower trim.
CREATE MACRO trimmed(v) AS CASE
    WHEN v BETWEEN '!' AND '~' AND v[-1] BETWEEN '!' AND '~' THEN v
    WHEN v IS NOT NULL THEN nullif(trim(v, E' \t\r\n' || chr(160) || chr(12288)), '') END;

-- "NULL" in an optional column means nothing, and would otherwise be one very busy host.
CREATE MACRO optional(v) AS CASE
    WHEN strlen(v) > 5 OR v BETWEEN '0' AND '9' THEN trimmed(v)
    WHEN lower(v) NOT IN (
        'null', 'none', 'nan', 'nat', 'n/a', '#n/a', 'na', '<na>', '\n', '-', '–', '—'
    ) THEN trimmed(v) END;

-- Ids

-- A number that was written with an exponent or as a float, and may have lost digits on the way.
-- R's 1e+05 has lost none, and neither has 1.02e+02.
CREATE MACRO is_rounded(v) AS CASE
    WHEN contains(v, '+') AND regexp_full_match(v, '\d([.,]\d+)?[eE]\+\d+')
        THEN NOT coalesce(try_cast(v AS DOUBLE) < 1e15 AND (
            regexp_full_match(v, '\de\+\d+')
            OR try_cast(split_part(v, '+', 2) AS INTEGER) <= strpos(v, '+') - 4), false)
    WHEN contains(v, '.') AND regexp_full_match(v, '\d+\.0|\d\.\d+E\d+')
        THEN coalesce(try_cast(v AS DOUBLE) >= 2 ** 53, true)
    ELSE false END;

-- JSON, a Python dict, or what JavaScript makes of an object. {4F2A-77} and [New] are mere text.
CREATE MACRO is_structure(v) AS CASE WHEN starts_with(v, '{') OR starts_with(v, '[')
    THEN json_valid(v) OR regexp_full_match(v, '(?s)[{[]\s*[{''"].*[]}]|\[object Object\]')
    ELSE false END;

-- ="007" is how an export keeps a spreadsheet from reading an id as a number.
-- 102.0 is how a data frame writes 102 once its column has a gap.
CREATE MACRO read_id(v, max_bytes) AS CASE
    WHEN strlen(v) > max_bytes OR is_structure(v) THEN NULL
    WHEN starts_with(v, '="') AND ends_with(v, '"') THEN nullif(v[3:-2], '')
    WHEN NOT (contains(v, '.') OR contains(v, '+')) THEN v
    WHEN is_rounded(v) THEN NULL
    WHEN regexp_full_match(v, '-?(0|[1-9]\d*)\.0+') THEN split_part(v, '.', 1)
    WHEN regexp_full_match(v, '\d(\.\d+)?[eE]\+\d+|\d\.\d+E\d+') AND try_cast(v AS DOUBLE) % 1 = 0
        THEN try_cast(try_cast(v AS DOUBLE) AS BIGINT)::VARCHAR
    ELSE v END;

-- What is left of an id that became a number or a UUID on the way. Other ids have no loose form.
CREATE MACRO loose_id(v) AS CASE
    WHEN regexp_full_match(v, '''?(\d+|\d{1,3}([,.''’\pZ]\d{3})+)(,00?)?')
        THEN ltrim(regexp_replace(v, ',00?$|\D', '', 'g'), '0')
    WHEN regexp_full_match(v, '\{?([[:xdigit:]]-?){24,32}\}?') THEN lower(translate(v, '{-}', ''))
    END;

-- What trackers and databases write where they have no id.
CREATE MACRO is_no_id(v) AS CASE WHEN v BETWEEN '1' AND ':' THEN false ELSE regexp_full_match(v,
    '(?i)-(1|9+)|0{8}[-0]*|\?+|[(<[]?(undefined|unknown|unassigned|not[ _]?set|n[./]a\.?|nan|nil'
        || '|null|none|empty|blank|missing|false|tbd|default|anonymous|guest)[])>]?') END;

CREATE MACRO is_no_market(v) AS
    regexp_full_match(v, '(?i)null|\\n|#?n/a|<na>|undefined|unknown|\(not set\)|[-–—]');

-- Flags

CREATE MACRO read_flag(v, yes, no) AS CASE
    WHEN v = 't' THEN true
    WHEN v = 'f' THEN false
    WHEN lower(v) IN ('true', '1', 't', 'yes', 'y', '1.0', 'wahr', 'vrai', 'verdadero', 'ja')
        OR lower(v) IN yes THEN true
    WHEN lower(v) IN ('false', '0', 'f', 'no', 'n', '0.0', 'falsch', 'faux', 'falso', 'nein')
        OR lower(v) IN no THEN false END;

-- Numbers

-- For quantities that never reach a thousand, so that a comma can only be a decimal mark.
CREATE MACRO read_decimal(v) AS CASE WHEN v IS NOT NULL THEN coalesce(
    try_cast(v AS DOUBLE),
    try_cast(regexp_replace(translate(v, ',−', '.-'), '^''|°$', '') AS DOUBLE)) END;

CREATE MACRO mark_in(v) AS CASE WHEN v LIKE '%,%' THEN 'comma' WHEN v LIKE '%.%' THEN 'point' END;

-- 1,125 can only be whole if its comma marks thousands. 2.000 may be two, as a database writes it.
CREATE MACRO whole_is_unclear(v) AS regexp_full_match(v, '[1-9]\d{0,2}[.,]000');

CREATE MACRO mark_of_whole(v) AS CASE
    WHEN whole_is_unclear(v) THEN NULL
    WHEN regexp_full_match(v, '\d+\.00?|[1-9]\d{0,2}(,\d{3})+') THEN 'point'
    WHEN regexp_full_match(v, '\d+,00?|[1-9]\d{0,2}(\.\d{3})+') THEN 'comma' END;

CREATE MACRO read_whole(v, mark) AS CASE
    WHEN v IS NULL THEN NULL
    WHEN try_cast(v AS BIGINT)::VARCHAR = v THEN v::BIGINT
    WHEN whole_is_unclear(v) AND mark IN ('', mark_in(v))
        THEN CASE WHEN mark <> '' THEN v[:-5]::BIGINT END
    WHEN regexp_full_match(v, '\+?(\d+|\d{1,3}([.,''’\pZ]\d{3})+)([.,]00?)?')
        THEN try_cast(regexp_replace(v, '[.,]00?$|\D', '', 'g') AS BIGINT)
    WHEN read_decimal(v) % 1 = 0 THEN try_cast(read_decimal(v) AS BIGINT)
    ELSE try_cast(
        regexp_extract(v, '(?i)^(\d+) ?(night|day|guest|room|unit)s?$', 1) AS BIGINT) END;

-- "$1,250.00" and "1 250,00 kr" without their currency and spaces.
CREATE MACRO amount(v) AS regexp_replace(
    regexp_extract(
        v,
        '^(?:\pL{0,3}\p{Sc}|\pL{1,3}\.?)?\pZ*(\d[\d.,''’\pZ]*?)(?:[.,][-–]+)?'
            || '\pZ*(?:\pL{0,2}\p{Sc}|\pL{2,3}\.?)?(?:\pZ*(?:/|per )\pZ*night)?$',
        1),
    '[''’\pZ]', '', 'g');

CREATE MACRO unsigned(v) AS rtrim(ltrim(v, '-−+'), '% ' || chr(160) || chr(8239));

CREATE MACRO code_in(v) AS CASE WHEN v >= 'A' OR v[-1] > '9'
    THEN nullif(regexp_extract(v, '[A-Z]{3}'), '') END;

CREATE MACRO mark_is_unclear(n) AS regexp_full_match(n, '[1-9]\d{0,2}[.,]\d{3}');

-- The decimal mark that a number shows by its shape alone.
CREATE MACRO mark_shown(n) AS CASE
    WHEN regexp_full_match(n, '\d+') OR mark_is_unclear(n) THEN NULL
    WHEN regexp_full_match(n, '(\d+|\d{1,3}(,\d{2,3})*,\d{3})(\.\d+)?') THEN 'point'
    WHEN regexp_full_match(n, '(\d+|\d{1,3}(\.\d{3})+)(,\d+)?') THEN 'comma' END;

CREATE MACRO read_amount(n, mark) AS
    CASE CASE WHEN mark_is_unclear(n) THEN mark ELSE coalesce(mark_shown(n), 'none') END
        WHEN 'point' THEN try_cast(replace(n, ',', '') AS DOUBLE)
        WHEN 'comma' THEN try_cast(translate(n, ',.', '.') AS DOUBLE)
        WHEN 'none' THEN try_cast(n AS DOUBLE) END;

CREATE MACRO read_price(v, mark) AS CASE
    WHEN v IS NULL THEN NULL
    -- A calendar has millions of these, and the general rule is slow.
    WHEN regexp_full_match(v, '\$?(\d+|\d+(,\d{3})*\.\d\d)')
        THEN try_cast(replace(ltrim(v, '$'), ',', '') AS DOUBLE)
    WHEN try_cast(v AS DOUBLE) IS NOT NULL AND NOT mark_is_unclear(v) THEN v::DOUBLE
    ELSE [read_amount(n, mark) FOR n IN [amount(v)]][1] END;

-- Half up, as the decimal was written: a float's own rounding would take 1.00005 down.
CREATE MACRO rounded(x, places) AS CASE WHEN round(x * 10 ** places) / 10 ** places = x THEN x
    ELSE round(try_cast(x::VARCHAR AS DECIMAL(38, 20)), places)::VARCHAR::DOUBLE END;

-- 0.15, 0,15 or 15%.
CREATE MACRO read_fraction(v) AS CASE WHEN ends_with(v, '%')
    THEN rounded(read_decimal(trimmed(rtrim(v, '%' || chr(8239)))), 4) / 100 ELSE read_decimal(v) END;

-- Dates and times

-- Seconds, or milli-, micro- or nanoseconds, told apart by their size.
CREATE MACRO read_epoch(n) AS CASE
    WHEN n < 0 THEN NULL
    WHEN n < 1e11 THEN (n * 1000000)::BIGINT
    WHEN n < 1e14 THEN (n * 1000)::BIGINT
    WHEN n < 1e17 THEN n::BIGINT
    WHEN n < 9e18 THEN (n // 1000)::BIGINT END;

-- Parquet names a zone, or an offset such as +05:30.
CREATE MACRO local_time(t, zone) AS CASE WHEN zone[1] IN ('+', '-')
    THEN timezone('UTC', t) + try_cast(ltrim(zone, '+') AS INTERVAL) ELSE timezone(zone, t) END;

-- The date of a Parquet time. A plain date that went through UTC is at midnight there.
CREATE MACRO day_in_zone(t, zone) AS
    CASE WHEN epoch_us(t) % 86400000000 = 0 THEN t::DATE ELSE local_time(t, zone)::DATE END;

-- The start and the end of time, in databases and languages that cannot leave a date out.
CREATE MACRO is_no_time(v) AS regexp_matches(v,
    '^(0000-00-00|0001-01-01|1753-01-01|1899-12-3|1900-01-01|1969-12-31|1970-01-01|9999-12-31'
        || '|(-1|0)(\.0)?$|-?infinity$)');

-- A zone's short name as its offset. DuckDB knows few, and takes BST for Bangladesh.
CREATE MACRO zone_offset(name) AS coalesce(MAP {
    'WET': '+00', 'WEST': '+01', 'BST': '+01', 'CET': '+01', 'CEST': '+02', 'EET': '+02',
    'EEST': '+03', 'MSK': '+03', 'SGT': '+08', 'HKT': '+08', 'JST': '+09', 'KST': '+09',
    'AEST': '+10', 'AEDT': '+11', 'NZST': '+12', 'NZDT': '+13', 'BRT': '-03', 'EDT': '-04',
    'EST': '-05', 'CDT': '-05', 'MDT': '-06', 'MST': '-07', 'PDT': '-07', 'PST': '-08',
    'HST': '-10'}[name], name);

-- The times that languages print by default, as a date, a clock and at most one zone.
CREATE MACRO plain_time(v) AS regexp_replace(regexp_replace(regexp_replace(v,
    -- After an offset: JavaScript's (Central European Time), Java's [Europe/Berlin], Go's CET m=+1.
    '(:\d\d[\d.,]*\s*(?:GMT|UTC)?(?:Z|[-+][\d:]+))'
        || '(?: ?\(.*\)|\[.*\]| (?:[A-Z]+|[-+]\d+)(?: m=.*)?)$', '\1'),
    -- C, Java's Date and `date` put the year last: Wed Jun 30 17:33:37 CEST 2027.
    '^(\pL{3} \pL{3} +\d\d?) (\d\d:\d\d.*) (\d{4})$', '\1 \3 \2'),
    -- Web servers: 30/Jun/2027:17:33:37 +0200.
    '^\[?(\d\d/\pL{3}/\d{4}):([^]]*)\]?$', '\1 \2');

-- "Thu, 1st July 2027 10:00" as "1 July 2027".
CREATE MACRO day_words(v) AS trim(regexp_replace(
    regexp_replace(
        v,
        '(?i)^(?:mon|tue|wed|thu|fri|sat|sun)\pL*|(\d)(?:st|nd|rd|th)\b|(sep)t\b'
            || '|(?:[ T,]|\bat)+\d\d?:\d\d.*$',
        '\1\2', 'g'),
    '[-./,''\pZ]+', ' ', 'g'));

CREATE MACRO day_first(w) AS CASE WHEN regexp_full_match(w, '\d\d? \d\d? (\d\d|\d{4})')
    THEN try_strptime(w, ['%d %m %y', '%d %m %Y'])::DATE END;

CREATE MACRO month_first(w) AS CASE WHEN regexp_full_match(w, '\d\d? \d\d? (\d\d|\d{4})')
    THEN try_strptime(w, ['%m %d %y', '%m %d %Y'])::DATE END;

CREATE MACRO order_is_unclear(w) AS day_first(w) <> month_first(w);

CREATE MACRO order_shown(w) AS CASE
    WHEN month_first(w) IS NULL AND day_first(w) IS NOT NULL THEN 'day-first'
    WHEN day_first(w) IS NULL AND month_first(w) IS NOT NULL THEN 'month-first' END;

-- A spreadsheet counts days since 1899-12-30. These are the years from 1982 to 2119.
CREATE MACRO could_count_days(v) AS regexp_full_match(v, '[3-7]\d{4}([.,]\d+)?');

CREATE MACRO counting_shown(v) AS
    CASE WHEN try_cast(v AS DOUBLE) > 0 AND NOT could_count_days(v) THEN 'seconds' END;

CREATE MACRO read_day_words(w, date_order) AS CASE
    WHEN regexp_full_match(w, '\d{4} \d\d? \d\d?|\d{8}')
        THEN try_strptime(w, ['%Y %m %d', '%Y%m%d'])::DATE
    WHEN could_count_days(replace(w, ' ', '.')) THEN DATE '1899-12-30' + w[:5]::INTEGER
    WHEN regexp_matches(w, '\pL') THEN try_strptime(w, [
        '%d %b %y', '%d %b %Y', '%d %B %Y', '%b %d %y', '%b %d %Y', '%B %d %Y', '%Y %b %d'])::DATE
    WHEN date_order = 'day-first' THEN day_first(w)
    WHEN date_order = 'month-first' THEN month_first(w)
    WHEN order_is_unclear(w) THEN NULL
    ELSE coalesce(day_first(w), month_first(w)) END;

-- DuckDB's own cast would take 01/07/27 for a day of the year 1.
CREATE MACRO starts_with_year(v) AS v LIKE '____-__-%';

CREATE MACRO read_spelled_day(v, date_order) AS
    [read_day_words(w, date_order) FOR w IN [day_words(v)]][1];

-- A time with no separators: 20270630T153337Z, a count from 1970, or .NET's /Date(1813000000000)/.
CREATE MACRO read_counted(v) AS coalesce(
    CASE WHEN strlen(v) IN (8, 14, 15, 16) AND starts_with(v, '20') THEN epoch_us(try_strptime(
        v, ['%Y%m%d', '%Y%m%d%H%M%S', '%Y%m%dT%H%M%S', '%Y%m%dT%H%M%SZ'])) END,
    read_epoch(try_cast(
        CASE WHEN starts_with(v, '/Date(') THEN regexp_extract(v, '\d+') ELSE v END AS DOUBLE)));

-- Whether a date is an instant: it has an offset, or it counts from 1970.
CREATE MACRO is_instant(v) AS CASE WHEN v LIKE '____-__-__' THEN false ELSE regexp_matches(v,
    '(?i)\d:\d\d[\d:.,]*\pZ*([AP]M\pZ*)?([-+]\d|Z|UTC|GMT|\pL+/)'
        || '|T\d{6}Z$|^\d{10}(\d{3}){0,3}(\.\d+)?$|^/Date') END;

-- Data frames and drivers write a plain date as its midnight.
CREATE MACRO is_midnight(v) AS coalesce(
    read_counted(v) % 86400000000 = 0,
    regexp_matches(v, '(?i)[ T](0?0:00(:00([.,]0+)?)?([^\d:.,]|$)|12:00(:00)?\pZ*AM)'));

-- The day as it is written, whatever time and offset follow it.
CREATE MACRO read_day(v, date_order) AS CASE WHEN v IS NOT NULL THEN coalesce(
    CASE WHEN starts_with_year(v) THEN try_cast(v AS DATE) END,
    [read_spelled_day(plain, date_order) FOR plain IN [plain_time(v)]][1],
    CASE WHEN is_instant(v) THEN make_timestamp(read_counted(v))::DATE END) END;

CREATE MACRO clock_parts(v) AS regexp_extract(
    upper(v), '(\d\d?)(:\d\d[\d:.,]*)\pZ*([AP]M)?\pZ*(?:GMT|UTC)?(.*)$',
    ['hour', 'rest', 'half', 'zone']);

CREATE MACRO iso_zone(zone) AS CASE WHEN regexp_matches(zone, '^[-+]|^Z?$') THEN zone
    ELSE ' ' || zone END;

CREATE MACRO iso_clock(c) AS CASE WHEN c.hour = '' THEN '' ELSE
    ' ' || CASE c.half
        WHEN 'AM' THEN c.hour::INTEGER % 12
        WHEN 'PM' THEN c.hour::INTEGER % 12 + 12
        ELSE c.hour::INTEGER END
    || replace(c.rest, ',', '.') || [iso_zone(zone) FOR zone IN [zone_offset(c.zone)]][1] END;

CREATE MACRO with_clock_of(day, v) AS
    [epoch_us(try_cast(day || iso_clock(c) AS TIMESTAMPTZ)) FOR c IN [clock_parts(v)]][1];

CREATE MACRO instant_on(day, v) AS coalesce(read_counted(v), with_clock_of(day, plain_time(v)));

-- ISO, or a count from 1970. DuckDB would misread a zone's short name, which ends in T.
CREATE MACRO read_usual_moment(v) AS CASE
    WHEN starts_with_year(v) THEN CASE WHEN NOT ends_with(v, 'T')
        THEN epoch_us(try_cast(v AS TIMESTAMPTZ)) END
    WHEN strlen(v) >= 10 AND starts_with(v, '1') AND NOT contains(v, '+')
        THEN read_epoch(try_cast(v AS DOUBLE)) END;

-- Microseconds since 1970. A time is UTC unless it is marked.
CREATE MACRO read_moment(v, date_order, counting) AS CASE
    WHEN v IS NULL OR contains(v, '+') AND is_rounded(v) THEN NULL
    WHEN (v LIKE '_____' OR v LIKE '_____.%' OR v LIKE '_____,%') AND could_count_days(v)
        THEN CASE counting
            WHEN 'days' THEN read_epoch(round((read_decimal(v) - 25569) * 86400))
            WHEN 'seconds' THEN read_epoch(read_decimal(v)) END
    ELSE coalesce(
        read_usual_moment(v),
        read_counted(v),
        [with_clock_of(read_spelled_day(p, date_order), p) FOR p IN [plain_time(v)]][1]) END;

-- Lists

-- JSON, Python's ['a', 'b'], PostgreSQL's {a,"b c"}, or names with separators between them.
CREATE MACRO read_names(v) AS CASE
    WHEN starts_with(v, '[') THEN coalesce(
        try(from_json(v, '["VARCHAR"]')), try_cast(v AS VARCHAR[]))
    WHEN regexp_matches(v, '^\{\s*"[^"]*"\s*:') THEN NULL
    WHEN NOT starts_with(v, '{') AND regexp_matches(v, '[;|\n]')
        THEN string_split_regex(v, '[;|\n]')
    ELSE [
        regexp_replace(name, '^\s*"(.*)"$', '\1')
        FOR name IN regexp_extract_all(trim(v, '{}'), '\s*"(?:[^"\\]|\\.)*"|[^,]+')
    ] END;

CREATE MACRO read_vector(v) AS coalesce(
    try_cast(v AS FLOAT[]),
    try_cast(string_split_regex(trim(v, '[]{}() '), '[\s,;]+') AS FLOAT[]));
