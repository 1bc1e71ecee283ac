import { LOST_KEY } from "../loss.js";

/** The layout of the keys below, kept in `META`. */
export const LAYOUT = "1";
/** Each entry is a string under this prefix, with Redis's own expiry. */
export const ENTRY = "handleguard:entry:";
/** A sorted set of all keys, since Redis cannot list a prefix in order. */
const INDEX = "handleguard:index";
/** The keys that will expire, by time, so that they can be taken out of `INDEX`. */
const EXPIRY = "handleguard:expiry";
/** A hash of `layout`, and of `steps`, which counts the steps that wrote. */
const META = "handleguard:meta";

/** Gives the layout, after setting it if there is none. */
export const OPEN = `
redis.call('HSETNX', '${META}', 'layout', '${LAYOUT}')
return redis.call('HGET', '${META}', 'layout')`;

/**
 * KEYS: the keys to read, then those to change. ARGV: the last count of steps seen, the number to read, then
 * expectation, value and lifetime for each change. In those, '' is "any" or "leave", '-' is nothing, and
 * text follows '='. Gives the time, 1 if it committed, the count of steps, and the values.
 */
export const STEP = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local seen, reads = tonumber(ARGV[1]), tonumber(ARGV[2])
local function whole(number) return string.format('%.0f', number) end

-- Fewer steps than the caller has seen: Redis is back from an older snapshot, or a replica took over.
local steps = tonumber(redis.call('HGET', '${META}', 'steps') or 0)
if steps < seen then
  steps = seen
  redis.call('SET', '${ENTRY}${LOST_KEY}', whole(now))
  redis.call('ZADD', '${INDEX}', 0, '${LOST_KEY}')
  redis.call('HSETNX', '${META}', 'layout', '${LAYOUT}')
  redis.call('HSET', '${META}', 'steps', whole(steps))
end

local reply = { now, 0, steps }
for i = 1, reads do reply[i + 3] = redis.call('GET', KEYS[i]) end
for i = 1, #KEYS - reads do
  local expect = ARGV[3 * i]
  if expect ~= '' then
    local held = redis.call('GET', KEYS[reads + i])
    if expect ~= (held and '=' .. held or '-') then return reply end
  end
end
reply[2] = 1

local written = 0
for i = 1, #KEYS - reads do
  local entry, value, ttl = KEYS[reads + i], ARGV[3 * i + 1], tonumber(ARGV[3 * i + 2])
  local key = entry:sub(${ENTRY.length + 1})
  if value == '-' then
    redis.call('DEL', entry)
    redis.call('ZREM', '${INDEX}', key)
    redis.call('ZREM', '${EXPIRY}', key)
  elseif value ~= '' then
    if ttl then
      redis.call('SET', entry, value:sub(2), 'PXAT', whole(now + ttl))
      redis.call('ZADD', '${EXPIRY}', whole(now + ttl), key)
    else
      redis.call('SET', entry, value:sub(2))
      redis.call('ZREM', '${EXPIRY}', key)
    end
    redis.call('ZADD', '${INDEX}', 0, key)
  end
  if value ~= '' then written = written + 1 end
end
if written == 0 then return reply end

-- Each step tidies more than it adds, so no timer is needed.
for _, key in ipairs(redis.call('ZRANGEBYSCORE', '${EXPIRY}', 0, whole(now - 1), 'LIMIT', 0, written + 16)) do
  redis.call('ZREM', '${INDEX}', key)
  redis.call('ZREM', '${EXPIRY}', key)
end
reply[3] = redis.call('HINCRBY', '${META}', 'steps', 1)
return reply`;

/** ARGV: from, to, limit. Gives pairs of key and value, where the value of an expired key is nothing. */
export const PAGE = `
local page = {}
for i, key in ipairs(redis.call('ZRANGEBYLEX', '${INDEX}', ARGV[1], ARGV[2], 'LIMIT', 0, ARGV[3])) do
  page[i] = { key, redis.call('GET', '${ENTRY}' .. key) }
end
return page`;
