-- From ARGV[3] on, pairs of keys: from the first, up to the second. Returns keys and values.
local reply = {}
for place = 3, #ARGV, 2 do
  for _, key in ipairs(redis.call('ZRANGEBYLEX', SORTED, '[' .. ARGV[place], '(' .. ARGV[place + 1])) do
    reply[#reply + 1] = key
    reply[#reply + 1] = string.sub(redis.call('HGET', RECORDS, key), HEADER_BYTES + 1)
  end
end
return reply
