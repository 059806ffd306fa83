-- From ARGV[2] on: session ids. Returns their memories.
local memories = {}
for place = 2, #ARGV do
  memories[place - 1] = redis.call('HGET', prefix .. 'session:' .. ARGV[place], 'memory')
end
return memories
