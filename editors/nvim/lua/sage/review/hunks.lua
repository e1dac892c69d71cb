--- Where a diff's hunks lie in the two sides of a file.
local M = {}

---@alias sage.Side "before"|"after"

---@class sage.Span lines from 1
---@field top integer with the context
---@field bottom integer
---@field first integer the changed lines. Where there are none, the line above
---@field last integer

---@class sage.Hunk
---@field id string
---@field patch string
---@field before? sage.Span a change of name, mode or bytes has no lines
---@field after? sage.Span

local function span(start, count, leading, trailing)
  local top = math.max(assert(tonumber(start)), 1)
  local bottom = math.max(top + (tonumber(count) or 1) - 1, 1)
  local last = math.max(bottom - trailing, 1)
  return { top = top, bottom = bottom, first = math.min(top + leading, last), last = last }
end

--- Give each hunk its span on either side.
---@param hunks sage.Hunk[]
function M.locate(hunks)
  for _, hunk in ipairs(hunks) do
    local old, old_count, new, new_count, body =
      hunk.patch:match("^@@ %-(%d+),?(%d*) %+(%d+),?(%d*) @@[^\n]*\n(.*)")
    if old then
      local signs = body:gsub("(.)[^\n]*\n?", "%1"):gsub("\\", "")
      local leading, trailing = #signs:match("^ *"), #signs:reverse():match("^ *")
      hunk.before = span(old, old_count, leading, trailing)
      hunk.after = span(new, new_count, leading, trailing)
    end
  end
end

--- The hunks that touch some lines. If no hunk has lines, any line stands for them all.
---@param hunks sage.Hunk[]
---@param side sage.Side
---@param first integer
---@param last integer
---@return sage.Hunk[]
function M.within(hunks, side, first, last)
  local lined = vim.tbl_filter(function(hunk)
    return hunk[side] ~= nil
  end, hunks)
  return #lined == 0 and hunks
    or vim.tbl_filter(function(hunk)
      return hunk[side].top <= last and hunk[side].bottom >= first
    end, lined)
end

--- The line of the other side that faces a line of this one.
---@param hunks sage.Hunk[]
---@param side sage.Side
---@param line integer
---@return integer
function M.facing(hunks, side, line)
  local found = line
  for _, hunk in ipairs(hunks) do
    local here, there = hunk[side], hunk[side == "after" and "before" or "after"]
    if here and there and line > here.last then
      found = line - here.bottom + there.bottom
    elseif here and there and line >= here.top then
      found = math.min(line - here.top + there.top, there.last)
    end
  end
  return math.max(found, 1)
end

return M
