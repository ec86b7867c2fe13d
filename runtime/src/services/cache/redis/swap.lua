-- Compare-and-swap on many keys, in one step with the caller's receipt.
--
-- KEYS: the keys, then the receipt's key if there is one.
-- ARGV: the channel, the receipt's sequence number (empty for none), then four for each key: the
-- expected value, the new value, milliseconds to live (empty keeps them, 0 is for ever) and the memo.
-- A value is "=" and its bytes, or empty for a missing key.
-- Returns 1 or 0 for each key.

local channel, sequence = ARGV[1], ARGV[2]
local count = (#ARGV - 2) / 4
local receipt_key = KEYS[count + 1]
local receipt = receipt_key and redis.call("GET", receipt_key)
local is_repeat = receipt and tonumber(string.match(receipt, '^{"sequence":(%d+)')) >= tonumber(sequence)

-- A script that fails is not rolled back, so all reading comes before any writing.
local applied = {}
for index = 1, count do
  local value = redis.pcall("GET", KEYS[index])
  if type(value) == "table" then
    return redis.error_reply(value.err .. " (the key " .. KEYS[index] .. ")")
  end
  applied[index] = (not is_repeat and (value and "=" .. value or "") == ARGV[4 * index - 1]) and 1 or 0
end

local changed, memos = {}, {}
for index = 1, count do
  if applied[index] == 1 then
    table.insert(changed, KEYS[index])
    table.insert(memos, ARGV[4 * index + 2])
  end
end
if #changed == 0 then
  return applied
end

-- A server that is out of memory refuses only a script's first write, and never a DEL.
if receipt_key then
  redis.call("SET", receipt_key, '{"sequence":' .. sequence .. ',"memos":[' .. table.concat(memos, ",") .. "]}")
end
for index = 1, count do
  if applied[index] == 1 then
    local key, new, life = KEYS[index], ARGV[4 * index], ARGV[4 * index + 1]
    if new == "" then
      redis.call("DEL", key)
    elseif life == "" then
      redis.call("SET", key, string.sub(new, 2), "KEEPTTL")
    elseif life == "0" then
      redis.call("SET", key, string.sub(new, 2))
    else
      redis.call("SET", key, string.sub(new, 2), "PX", life)
    end
  end
end
-- For a user who may not publish, polling finds the change.
redis.pcall("PUBLISH", channel, cjson.encode(changed))
return applied
