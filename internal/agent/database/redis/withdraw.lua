-- This takes the arguments of RESTORE, and removes the key if it is what RESTORE makes of them.
local key, trial = KEYS[1], 'belay:restore-trial:' .. redis.sha1hex(KEYS[1])
if redis.call('EXISTS', key) == 0 or redis.call('EXISTS', trial) == 1 then return end

local function same()
  redis.call('RESTORE', trial, ARGV[1], ARGV[2], 'ABSTTL')
  local left, trialLeft = redis.call('PTTL', key), redis.call('PTTL', trial)
  if (left < 0) ~= (trialLeft < 0) or math.abs(left - trialLeft) > 1 then return false end
  local dump, trialDump = redis.call('DUMP', key), redis.call('DUMP', trial)
  if dump == trialDump or #dump ~= #trialDump then return dump == trialDump end
  -- The order of a hash table depends on its history, and changes with a restart.
  if redis.call('TYPE', key).ok == 'set' then
    return #redis.call('SDIFF', key, trial) + #redis.call('SDIFF', trial, key) == 0
  end
  local fields = redis.call('HGETALL', key)
  for i = 1, #fields, 2 do
    if redis.call('HGET', trial, fields[i]) ~= fields[i + 1] then return false end
  end
  return #fields == 2 * redis.call('HLEN', trial)
end

-- A script that has begun with a write may go on above maxmemory.
redis.call('DEL', trial)
local compared, ours = pcall(same)
redis.call('DEL', trial)
if compared and ours then redis.call('DEL', key) end
